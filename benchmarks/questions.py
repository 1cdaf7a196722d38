"""The time of random questions, in runs of the paper's job on a heapq."""

import argparse
import time
from contextlib import suppress
from functools import partial

import numpy as np
from timing import best_times, heapq_run
from workloads import SHARED_LOGS, real_sample

import sched_theory as st

LAWS = [
    "gamma:mean=37m,sd=12m",
    "lognormal:median=20m,sigma=0.8",
    "lognormal:median=10m,sigma=1.5",
    "exponential:mean=5m",
    "uniform:min=10m,max=12m",
    "pareto:shape=2.5,min=2m",
    "0.9*constant:1m + 0.1*uniform:min=10m,max=20m",
]
STAGES = "gamma:mean=7m,sd=2m", "lognormal:median=25m,sigma=0.5"
NAMED = [
    (
        st.advise,
        LAWS[1],
        3000,
        {"workers_per_node": 32, "policy": "longest-first", "correlation": 0.9},
    ),
    (st.advise, LAWS[2], 400, {"workers_per_node": 4}),
    (st.advise, "exactly these pairs", None, {"machine": "aurora", "policy": "two-stage"}),
    (st.advise, LAWS[1], 50_000, {"machine": "polaris", "deadline": "10m"}),
    (st.forecast, "20 stages", 100_000, {"workers": 10_000, "policy": "two-stage"}),
]


def pairs(count, rng):
    first = rng.gamma(12, 35, count)
    return st.pipeline(first, 4 * first * rng.lognormal(0, 0.15, count))


def random_request(ask, rng):
    """A name for the run times, those, the number of tasks, and the other keywords."""
    name, tasks = str(rng.choice(LAWS)), int(10 ** rng.uniform(2, 6))
    times, options, kind = name, {}, rng.integers(10)
    if kind < 4:
        times = st.runtimes(name).sample(rng.choice([200, 1000]), rng=rng)
        times, name = (
            (np.ceil(times), f"whole seconds of {name}")
            if kind < 2
            else (times, f"a pilot of {name}")
        )
    elif kind == 4 and SHARED_LOGS.exists():
        name, times = "Galaxy", rng.choice(real_sample("galaxy"), 1000)
    if (order := rng.integers(10)) < 2:
        options = {"policy": "longest-first", "correlation": float(rng.choice([0.7, 0.9, 1]))}
    elif order == 2:
        options = {"policy": "two-stage"}
        name, times = (
            ("pairs", pairs(500, rng))
            if kind < 5
            else ("two laws", st.pipeline(*STAGES, correlation=0.8))
        )
    options |= [{"launcher": 20}, {"failure": 0.03}, {"overhead": 2}, {}, {}, {}][rng.integers(6)]
    if ask is st.forecast:
        return (
            name,
            times,
            tasks,
            options | {"workers": max(int(tasks / 10 ** rng.uniform(0, 2)), 2)},
        )
    where = [
        {"machine": "aurora"},
        {"machine": "polaris"},
        {"workers_per_node": 32},
        {"workers_per_node": 4},
    ]
    goals = [{}, {}, {"deadline": "12h"}, {"max_idle": 0.1}, {"max_walltime": "6h"}]
    return name, times, tasks, options | where[rng.integers(4)] | goals[rng.integers(5)]


def answer(ask, times, tasks, options):
    """All that the command would print."""
    with suppress(st.InfeasibleError):
        result = ask(times, tasks=tasks, **options)
        return result.makespan(confidence=0.95) if ask is st.forecast else repr(result)


def seconds(ask, *request):
    began = time.perf_counter()
    answer(ask, *request)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--forecasts", type=int, default=300)
    parser.add_argument("--advice", type=int, default=100)
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    (unit,) = best_times(partial(heapq_run, rng.gamma(9.5, 233.5, 104_448).tolist()))
    print(f"one heapq run: {unit * 1e3:.0f} ms")
    made = {
        "exactly these pairs": pairs(104_448, rng),
        "20 stages": st.pipeline(*[STAGES[0]] * 20, correlation=0.8),
    }
    for _ in range(10):  # loads the compiled loops
        answer(st.forecast, *random_request(st.forecast, rng)[1:])
    for ask, name, tasks, options in NAMED:
        took = seconds(ask, made.get(name, name), tasks, options)
        print(f"{took / unit:7.1f}  {ask.__name__} {name} {tasks} {options}", flush=True)
    for ask, count in (st.forecast, given.forecasts), (st.advise, given.advice):
        requests = [random_request(ask, rng) for _ in range(count)]
        took = np.array([seconds(ask, *request[1:]) for request in requests]) / unit
        middle, most, worst = np.quantile(took, [0.5, 0.9, 1])
        print(f"{ask.__name__}: median {middle:.1f}, 90th percentile {most:.1f}, worst {worst:.1f}")
        for n in np.argsort(-took)[:12]:
            print(f"{took[n]:7.1f} ", requests[n][0], *requests[n][2:], flush=True)
