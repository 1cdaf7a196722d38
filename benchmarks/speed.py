"""The kernel, the forecast and the command line, each beside its peer. Needs g++."""

import ctypes
import heapq
import os
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import simpy
from timing import best_times, command, compile_cpp
from workloads import SHARED_LOGS, real_sample

import sched_theory as st

M, N = 104_448, 26_112
LAW = "gamma:mean=37m,sd=12m"
FRACTIONS = [0.99, 0.999, 0.9999, 1]
POLICIES = ["unordered", "longest-first", "shortest-first"]
JOBS = [
    (200, 16),
    (1000, 32),
    (2000, 500),
    (10**4, 100),
    (M, N),
    (10**6, 10**4),
    (2 * 10**6, 10**5),
]
BASELINE = compile_cpp("baseline.cpp")
rng = np.random.default_rng()


def gamma(size):
    return rng.gamma(9.5, 233.5, size)


def cpp(durations, workers):
    start, end, worker = (np.empty(len(durations), kind) for kind in (float, float, np.int64))
    sizes = ctypes.c_int64(len(durations)), ctypes.c_int64(workers)
    BASELINE.schedule(durations.ctypes, *sizes, start.ctypes, end.ctypes, worker.ctypes)
    return start, end, worker


def cpp_runs(rows, workers):
    start, end, worker = (np.empty(rows.shape[1], kind) for kind in (float, float, np.int64))
    sizes = map(ctypes.c_int64, (*rows.shape, workers))
    BASELINE.schedule_each(rows.ctypes, *sizes, start.ctypes, end.ctypes, worker.ctypes)


def with_heapq(durations, workers):
    free = [0.0] * workers
    for duration in durations:
        heapq.heapreplace(free, free[0] + duration)
    return max(free)


def with_simpy(durations, workers):
    environment, queue = simpy.Environment(), iter(durations)

    def worker():
        for duration in queue:
            yield environment.timeout(duration)

    for _ in range(workers):
        environment.process(worker())
    environment.run()
    return environment.now


def kernel():
    inputs = {
        "gamma": gamma,
        "whole s": lambda size: np.ceil(gamma(size) / 100),
        "equal": np.ones,
        "rising": lambda size: np.sort(gamma(size)),
        "falling": lambda size: -np.sort(-gamma(size)),
        "Pareto": lambda size: rng.pareto(1.1, size),
    }
    print("schedule: times faster than C++\n" + " " * 20 + "".join(f"{k:>9}" for k in inputs))
    table = []
    sizes = [(10**5, 10), (10**5, 100), (10**6, 1000), (M, N), (10**6, 250_000), (10**7, 250_000)]
    for tasks, workers in sizes:
        table.append([])
        for make in inputs.values():
            job = make(tasks), workers
            run = st.schedule(*job)
            assert np.array_equal(cpp(*job), [run.start, run.end, run.worker])
            repeats = 3 if tasks > 10**6 else 7
            peer, ours = best_times(partial(cpp, *job), partial(st.schedule, *job), repeats=repeats)
            table[-1].append(peer / ours)
        print(f"{tasks:>11,}{workers:>9,}" + "".join(f"{x:9.1f}" for x in table[-1]))
    print(f"geometric mean {np.exp(np.log(table).mean()):.1f}, least {np.min(table):.1f}\n")


def replications():
    times, runs = gamma(M), 200
    for policy in POLICIES:
        job = partial(st.simulate, LAW, tasks=M, workers=N, policy=policy, runs=runs)
        ours, peer, slow = best_times(
            lambda job=job: job().makespan(FRACTIONS),
            partial(cpp, times, N),
            partial(with_simpy, times.tolist(), N),
            repeats=3,
        )
        each = ours / runs
        print(
            f"simulate {policy}: {each * 1e3:.2f} ms a run with draws; {peer / each:.1f}x C++ "
            f"({peer * 1e3:.1f} ms, without draws), {slow / each:.0f}x SimPy"
        )


def sizes():
    laws = {"gamma": LAW, "Pareto": "pareto:shape=1.5,mean=10m", "pilot": np.ceil(gamma(1000))}
    names = "".join(f"{name:>9}" for name in [*laws, *laws])
    print(f"simulate, unordered and then longest-first: times faster than C++\n{names:>72}")
    table = []
    for tasks, workers in JOBS:
        table.append([])
        for policy, law in product(POLICIES[:2], map(st.runtimes, laws.values())):
            runs, turns = 4 * 10**7 // tasks, max(200_000 // tasks, 1)
            job = partial(st.simulate, law, tasks=tasks, workers=workers, runs=runs, policy=policy)
            # Fresh times for each turn, or the processor would learn the peer's branches.
            drawn = law.sample(turns * tasks).reshape(turns, tasks)
            ours, peer = best_times(
                lambda job=job: job().makespan(FRACTIONS),
                partial(cpp_runs, drawn, workers),
                repeats=2,
            )
            table[-1].append(peer / turns / (ours / runs))
        print(f"{tasks:>10,}{workers:>8,}" + "".join(f"{x:9.1f}" for x in table[-1]))
    orders = np.exp(np.log(table).reshape(-1, 2, len(laws)).mean(axis=(0, 2)))
    print(f"geometric mean {np.sqrt(orders.prod()):.1f}, by order {orders.round(1)}\n")


def sweeps():
    """Each starts from the law's name or the pilot's times, so none gains from the one before."""

    def ask(times, tasks, policy, confidence):
        workers = np.geomspace(tasks / 1000, tasks / 2, 200).round().astype(int)
        sweep = st.forecast(times(), tasks=tasks, workers=workers, policy=policy)
        return [f.makespan(confidence=confidence) for f in sweep]

    def named(law):
        return lambda: law.format(rng.uniform(0.99, 1.01))

    laws = {
        "gamma": (named("gamma:mean={}h,cv=0.33"), None),
        "lognormal": (named("lognormal:median={}h,sigma=1"), None),
        "a pilot, at 95%": (lambda: gamma(400), 0.95),
    }
    for (name, (times, confidence)), tasks in product(laws.items(), (M, 20_000, 10**7)):
        *ours, peer = best_times(
            *(partial(ask, times, tasks, policy, confidence) for policy in POLICIES[:2]),
            partial(with_heapq, gamma(M).tolist(), N),
            repeats=1,
        )
        print(
            f"sweep {name}, {tasks:,} tasks: {ours[0] / peer:.1f} heapq runs unordered, and "
            f"{ours[1] / peer:.1f} longest-first ({peer * 1e3:.0f} ms each)"
        )


def forecasts():
    def ask(times, tasks, workers, policy):
        f = st.forecast(times, tasks=tasks, workers=workers, policy=policy)
        return f.makespan(FRACTIONS), f.idle(FRACTIONS)

    laws = {name: name for name in (LAW, "lognormal:median=10m,sigma=1.5")}
    if SHARED_LOGS.exists():
        laws["galaxy"] = st.runtimes(real_sample("galaxy"), tail=None)
    for name, law in laws.items():
        durations = st.runtimes(law).sample(M).tolist()
        for policy in POLICIES:
            usual, huge, peer = best_times(
                partial(ask, law, M, N, policy),
                partial(ask, law, 10**9, 10**6, policy),
                partial(with_heapq, durations, N),
            )
            print(
                f"forecast {name} {policy}: {usual * 1e3:.1f} ms, {usual / peer:.2f} of a heapq "
                f"run; 1e9 tasks take {huge / usual:.2f}x as long"
            )


def command_line():
    program = Path(sys.executable).with_name("sched-theory")
    example = Path(__file__).parents[1] / "examples" / "pilot.csv"
    questions = [
        f"size {example} --tasks 20000 --machine polaris",
        f"size {example} --tasks 20000 --machine polaris --deadline 8h",
        f"size {example} --tasks 104448 --machine aurora",
        f"size {LAW} --tasks 5000 --workers-per-node 32",
        f"predict {LAW} --tasks {M} --workers {N}",
        f"predict {example} --tasks 1000 --workers 32 --confidence 0.95",
        f"predict {example} --tasks 20000 --workers 2000 --policy longest-first",
    ]

    def with_nothing_compiled(run):
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            run()

    for question in questions:
        run = command(program, *question.split())
        warm, cold, peer = best_times(
            run,
            partial(with_nothing_compiled, run),
            command(sys.executable, "-c", "import scipy.stats"),
            repeats=2,
        )
        print(
            f"{question.replace(str(example), example.name)}: {warm:.2f} s, "
            f"{warm / peer:.2f}x scipy.stats; after an install {cold / peer:.2f}x"
        )


if __name__ == "__main__":
    every = kernel, replications, sizes, forecasts, sweeps, command_line
    parts = {part.__name__: part for part in every}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
