"""Ends a pool's processes once the runner has gone, even if it was killed.

Each process that the runner starts enrols by making a file with its id in a roll, which is a
folder. Run as a script, this waits for the end of its standard input, whose other end only the
runner holds. It imports nothing from the package, so that it starts at once.
"""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROLLS = WORKERS, INTERCHANGE = "workers", "interchange"
_GRACE = 2.0
_CLOCK_SLACK = 2.0


def end_enrolled(roll: Path) -> None:
    """End the enrolled processes and all their descendants, and let no more enrol."""
    if not roll.exists():
        return
    processes: list[psutil.Process] = []
    for entry in roll.rename(roll.with_suffix(".closed")).iterdir():
        with suppress(psutil.Error):
            process = psutil.Process(int(entry.name))
            if process.create_time() <= entry.stat().st_mtime + _CLOCK_SLACK:  # else a reused id
                processes += _frozen_tree(process)
    for send in psutil.Process.terminate, psutil.Process.kill:
        for process in processes:
            with suppress(psutil.Error):
                send(process)
                process.resume()
        deadline = time.monotonic() + _GRACE
        while (processes := [*filter(_is_alive, processes)]) and time.monotonic() < deadline:
            time.sleep(0.01)


def _frozen_tree(root: psutil.Process) -> set[psutil.Process]:
    """A process and its descendants, suspended so that none can start another unseen."""
    frozen: set[psutil.Process] = set()
    with suppress(psutil.Error):
        while found := {root, *root.children(recursive=True)} - frozen:
            frozen |= found
            for process in found:
                with suppress(psutil.Error):
                    process.suspend()
    return frozen


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    sys.stdin.read()
    for name in ROLLS:
        end_enrolled(Path(sys.argv[1], name))
    shutil.rmtree(sys.argv[1])
