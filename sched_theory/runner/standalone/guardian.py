"""Ends a pool's processes and batch jobs once the runner has gone, even if it was killed.

Each is enrolled as a file, named by its id, in a roll, which is a folder. Run as a script, this
waits for the end of its standard input, whose other end only the runner holds. Its arguments are
the folder of the rolls and, for a cluster, the command that cancels batch jobs.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROLLS = WORKERS, INTERCHANGE, BATCH_JOBS = "workers", "interchange", "batch-jobs"
_GRACE, _POLL = 2.0, 0.02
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
        deadline = time.monotonic() + _GRACE
        # Again and again: a process that is waking may take the signal on a thread that defers it.
        while (processes := [*filter(_is_alive, processes)]) and time.monotonic() < deadline:
            for process in processes:
                with suppress(psutil.Error):
                    send(process)
                    process.resume()
            time.sleep(_POLL)


def _frozen_tree(root: psutil.Process) -> set[psutil.Process]:
    """A process and its descendants, suspended so that none can start another unseen."""
    frozen: set[psutil.Process] = set()
    with suppress(psutil.Error):
        while fresh := {root, *root.children(recursive=True)} - frozen:
            frozen |= fresh
            for process in fresh:
                with suppress(psutil.Error):
                    process.suspend()
    return frozen


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to all of a job
    sys.stdin.read()
    rolls = Path(sys.argv[1])
    for name in WORKERS, INTERCHANGE:
        end_enrolled(rolls / name)
    batch_jobs = os.listdir(rolls / BATCH_JOBS)
    shutil.rmtree(rolls)
    if batch_jobs:  # it complains of those that have ended already
        subprocess.run([sys.argv[2], *batch_jobs], capture_output=True)
