"""Side-by-side timing, and the C++ peers."""

import ctypes
import heapq
import subprocess
import tempfile
import time
from pathlib import Path


def heapq_run(durations):
    """On the workers of the paper's job. Its time is the unit for that of an answer."""
    free = [0.0] * 26_112
    for duration in durations:
        heapq.heapreplace(free, free[0] + duration)


def best_times(*functions, repeats=7):
    """The least time of each function, called in turn so that all meet the same machine."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats + 1):
        for i, function in enumerate(functions):
            began = time.perf_counter()
            function()
            best[i] = min(best[i], time.perf_counter() - began)
    return best


def compile_cpp(name):
    """Build a file in this folder at -O3, and load it."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "peer.so"
        source = Path(__file__).with_name(name)
        flags = ["-O3", "-march=native", "-std=c++17", "-shared", "-fPIC"]
        subprocess.run(["g++", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


def command(*arguments):
    """A function that runs this command to its end."""
    return lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
