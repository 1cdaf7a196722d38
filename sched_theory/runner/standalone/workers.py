"""Runs Parsl's pool of workers for one node, with Parsl's own arguments."""

import re
import runpy
import shutil
import signal
import sys
import tempfile
from importlib import import_module
from multiprocessing.util import get_temp_dir
from pathlib import Path


def plain_temporary_folder() -> str:
    """TMPDIR, unless it is too long for a socket's path or would need quotes, which Parsl omits."""
    folder = tempfile.gettempdir()
    return folder if re.fullmatch(r"[\w/.+-]{1,60}", folder, re.ASCII) else "/tmp"


def _end(number: int, frame: object) -> None:
    """Remove multiprocessing's folder, which only an orderly exit would."""
    shutil.rmtree(get_temp_dir(), ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _end)
    tempfile.tempdir = plain_temporary_folder()
    get_temp_dir()  # made here, it is shared by the processes to come; tasks keep their TMPDIR
    sys.path.append(str(Path(__file__).parents[3]))  # in case the package is not installed
    import_module("sched_theory.shell.attempts").adopt_orphans()  # those of a worker that is killed
    runpy.run_module(
        "parsl.executors.high_throughput.process_worker_pool", run_name="__main__", alter_sys=True
    )
