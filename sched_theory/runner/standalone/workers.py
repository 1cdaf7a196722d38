"""Runs Parsl's pool of workers for one node, with Parsl's own arguments."""

import runpy
import shutil
import signal
import sys
from multiprocessing.util import get_temp_dir
from pathlib import Path


def _end(number: int, frame: object) -> None:
    """Remove multiprocessing's folder, which only an orderly exit would."""
    shutil.rmtree(get_temp_dir(), ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _end)
    get_temp_dir()  # made here, it is shared by the processes to come
    sys.path.insert(0, str(Path(__file__).parent))  # for the workers to import `attempts`
    runpy.run_module(
        "parsl.executors.high_throughput.process_worker_pool", run_name="__main__", alter_sys=True
    )
