"""Runs Parsl's interchange, enrolled in the guardian's roll that the argument names."""

import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    os.setsid()  # so that it outlives a Ctrl-C, and can help to cancel the batch jobs
    Path(sys.argv.pop(), str(os.getpid())).touch()
    runpy.run_module(
        "parsl.executors.high_throughput.interchange", run_name="__main__", alter_sys=True
    )
