"""Advice against an exhaustive search by Monte Carlo, and its speed against heapq."""

import argparse
import heapq

import numpy as np
from timing import best_times
from workloads import gamma, random_law

import sched_theory as st
from sched_theory.sizing import InfeasibleError

OVERHEADS = {"startup": 120, "launcher": 150}
MOST_NODES = 40
RUNS = 10_000


def figures(law, tasks, per_node, nodes, runs, seed):
    """The 95% time, the expected time, node-hours and the idle share."""
    mc = st.simulate(law, tasks=tasks, workers=nodes * per_node, runs=runs, rng=seed, **OVERHEADS)
    time = mc.makespan()
    return mc.makespan(confidence=0.95), time, nodes * time / 3600, mc.idle_fraction()


def exhaustive(law, tasks, per_node, rng):
    seed, every = rng.integers(2**32), range(1, MOST_NODES + 1)
    return np.array([figures(law, tasks, per_node, nodes, RUNS, seed) for nodes in every]).T


def quality(cases, rng):
    regrets, overruns = [], []
    for _ in range(cases):
        _, _, law, _ = random_law(rng)
        per_node = int(rng.choice([8, 32, 56]))
        tasks = int(per_node * MOST_NODES * rng.uniform(1, 4))
        wall, time, cost, idle = exhaustive(law, tasks, per_node, rng)
        job = {"tasks": tasks, "workers_per_node": per_node, "max_nodes": MOST_NODES}
        nodes = np.arange(1.0, MOST_NODES + 1)
        # Each goal: its limit's name, the figure that it limits, and the figure to be made least.
        for name, limited, aim in (
            ("deadline", wall, cost),
            ("budget", cost, time),
            ("max_idle", idle, 1 / nodes),
        ):
            limit = float(np.quantile(limited, rng.uniform(0.2, 0.9)))
            try:
                chosen = st.advise(law, **job, **{name: limit}).nodes - 1
            except InfeasibleError:  # brute force's noise can set a limit that nothing meets
                print(f"refused; the best count needs {limited.min() / limit:.3f} {name}s")
                continue
            # Brute force's own noise decides a count that is within 0.5% of the limit.
            best = aim[limited <= 0.995 * limit].min(initial=aim[chosen])
            regrets.append(aim[chosen] / best - 1)
            overruns.append((limited[chosen] / limit - 1, name, limit, law.description))
    print(
        f"{len(regrets)} requests: worst cost or time above the best {max(regrets):.2%}, ", end=""
    )
    print("the worst of each limit, as exceeded:")
    for name in "deadline", "budget", "max_idle":
        overrun, _, limit, law = max(row for row in overruns if row[1] == name)
        print(f"  {name} {limit:.3g} by {overrun:.2%} of itself, for {law}")


def speed(rng):
    _, draw = gamma(2220, 0.33)
    durations = draw(rng, 104_448).tolist()

    def with_heapq():
        free = [0.0] * 26_112
        for duration in durations:
            heapq.heapreplace(free, free[0] + duration)

    for size, tasks, goal in (
        (2000, 104_448, {}),
        (500, 104_448, {}),
        (500, 5 * 10**6, {"deadline": "20h"}),
    ):
        pilot = draw(rng, size)
        ours, peer = best_times(
            lambda job=(pilot, tasks, goal): repr(
                st.advise(job[0], tasks=job[1], machine="aurora", **job[2])
            ),
            with_heapq,
            repeats=2,
        )
        print(f"pilot {size}, {tasks:,} tasks {goal}: {ours:.2f} s, {ours / peer:.0f} heapq runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=15)
    options = parser.parse_args()
    speed(np.random.default_rng(options.seed))
    if options.cases:
        quality(options.cases, np.random.default_rng(options.seed))
