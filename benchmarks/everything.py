"""Every public function and command on three sizes, beside a baseline, with its peak memory.

Each measurement has a process of its own. `cold` times each command with no compiled code cached.
"""

import heapq
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import best_times

import sched_theory as st

SIZES = (1000, 100_000, 1_000_000)
FRACTIONS = [0.99, 0.999, 0.9999, 1]
PROGRAM = Path(sys.executable).with_name("sched-theory")


def sample(size):
    return 600 * np.random.default_rng(size).weibull(1.7, size)


def functions(size, log):
    times, job = sample(size), {"tasks": size, "workers": size // 5}
    return {
        "runtimes": lambda: st.runtimes(times),
        "residual": lambda: st.residual(times).ppf(FRACTIONS),
        "read_log": lambda: st.read_log(log),
        "schedule": lambda: st.schedule(times, size // 5),
        "forecast": lambda: st.forecast(times, **job).rows(),
        "forecast, 95%": lambda: st.forecast(times, **job).makespan(confidence=0.95),
        "simulate, 100 runs": lambda: st.simulate(times, runs=100, **job).rows(),
        "pipeline": lambda: st.pipeline(times / 4, times),
        "saving_curve": lambda: st.saving_curve(times, **job),
        "advise": lambda: repr(st.advise(times, tasks=size, machine="polaris")),
        "advise_array": lambda: st.advise_array(times, tasks=size, throttle=100),
        "dag.simulate": lambda: st.dag.simulate(st.dag.chain(times / 4, times), size // 5),
        "postmortem": lambda: repr(st.report.postmortem(st.read_log(log))),
        "plots": lambda: st.plots.trace_figure(st.read_log(log)).savefig(os.devnull, format="png"),
    }


def commands(size, log):
    job = ["--tasks", size, "--workers", size // 5]
    return {
        "predict": ["predict", log, *job],
        "simulate": ["simulate", log, *job, "--runs", 100],
        "size": ["size", log, "--tasks", size, "--machine", "polaris"],
        "report": ["report", log],
    }


def time_function(name, size, log):
    durations = sample(size).tolist()

    def with_heapq():
        free = [0.0] * (size // 5)
        for duration in durations:
            heapq.heapreplace(free, free[0] + duration)

    ours, peer = best_times(functions(size, log)[name], with_heapq, repeats=1)
    return ours, peer, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def time_process(*arguments, **environment):
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss


def time_command(name, size, log):
    ours, memory = min(time_process(PROGRAM, *commands(size, log)[name]) for _ in range(2))
    return ours, time_process(sys.executable, "-c", "import scipy.stats")[0], memory


def row(name, measurements):
    cells = [
        f"{ours:.2g} s, {ours / peer:.3g}x, {kib / 1024:.0f} MiB"
        for ours, peer, kib in measurements
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(parts, folder):
    logs = {size: folder / f"{size}.csv" for size in SIZES}
    for size, log in logs.items():
        run = st.schedule(sample(size), size // 5)
        np.savetxt(
            log,
            np.c_[run.start, run.end - run.start],
            "%.3f",
            ",",
            header="start,runtime_s",
            comments="",
        )
    if "functions" in parts:
        print(f"Tasks: {SIZES}. Time, time over one heapq run of the job, peak memory")
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            for name in functions(10, None):
                row(
                    name,
                    [pool.submit(time_function, name, *case).result() for case in logs.items()],
                )
    if "commands" in parts:
        print("Time, time over `import scipy.stats`, peak memory")
        for name in commands(10, None):
            row(name, [time_command(name, *case) for case in logs.items()])
    if "cold" in parts:
        for size in SIZES[:2]:
            for name, arguments in commands(size, logs[size]).items():
                cache = str(folder / f"{name}{size}")
                cold, warm = (
                    time_process(PROGRAM, *arguments, NUMBA_CACHE_DIR=cache)[0] for _ in "cw"
                )
                print(
                    f"{name}, {size:,} tasks: first call {cold:.1f} s, {cold / warm:.1f}x the next"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["functions", "commands", "cold"], Path(scratch))
