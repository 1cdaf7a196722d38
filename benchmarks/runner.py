"""The runner against the simulator and against bare Parsl, and its memory. Tasks are synthetic.

./dev python benchmarks/runner.py [makespan | rate | memory]

Memory is measured only if it is named.
"""

import contextlib
import resource
import statistics
import sys
import tempfile
import time

import numpy as np
import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import LocalProvider

import sched_theory as st
from sched_theory import runner


def makespan(workers=16, count=48):
    """Pipelines that sleep, whose second stage takes about four times the first."""
    rng = np.random.default_rng(1)
    first = rng.lognormal(0.3, 0.6, count).round(3)
    second = (4 * first * rng.lognormal(0, 0.15, count)).round(3)
    commands = [[f"sleep {a}", f"sleep {b}"] for a, b in zip(first, second, strict=True)]
    whole = first + second
    # For two-stage, the simulator gives its mean over random orders of the first stages.
    simulated = {
        "unordered": st.schedule(whole, workers).makespan,
        "two-stage": st.simulate(
            st.pipeline(first, second), workers=workers, policy="two-stage", rng=0
        ).makespan(),
        "longest-first": st.schedule(whole, workers, predictions=whole).makespan,
    }
    for policy, expected in simulated.items():
        plan = runner.pipelines(commands, estimates=whole if policy == "longest-first" else None)
        took = runner.run(plan.on(runner.Local(workers)), f"{policy}.jsonl", policy=policy).makespan
        print(f"{policy}: {took:.2f} s, simulated {expected:.2f} s, {took / expected - 1:+.1%}")


@parsl.bash_app
def _nothing():
    return "true"


def _bare_rate(workers, count):
    executor = HighThroughputExecutor(
        address="127.0.0.1",
        max_workers_per_node=workers,
        cores_per_worker=0.01,
        provider=LocalProvider(),
    )
    config = parsl.Config([executor], initialize_logging=False, strategy_period=0.2)
    with parsl.load(config):
        _nothing().result()
        began = time.perf_counter()
        for future in [_nothing() for _ in range(count)]:
            future.result()
        return count / (time.perf_counter() - began)


def rate(workers=4, count=2000):
    """Tasks a second for `true`, from the first task on, in turn with Parsl's own bash_app."""
    plan = runner.pipelines(["true"] * count).on(runner.Local(workers))
    bare, ours = [], []
    for turn in range(3):
        bare.append(_bare_rate(workers, count))
        ours.append(count / runner.run(plan, f"rate{turn}.jsonl").makespan)
    bare, ours = statistics.median(bare), statistics.median(ours)
    print(f"bare Parsl {bare:.0f}/s, runner {ours:.0f}/s, {ours / bare:.0%}")


def memory(count=100_000):
    """The runner's peak while it runs all the pipelines, which takes some 15 minutes."""
    plan = runner.pipelines([f"true {n}", f"true {n}"] for n in range(count))
    report = runner.run(plan.on(runner.Local(2)), "memory.jsonl")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} pipelines, {report.completed:,} tasks run: peak {peak:.0f} MiB")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for measure in memory, rate, makespan:
            if measure.__name__ in (sys.argv[1:] or ["rate", "makespan"]):
                measure()
