"""Advice against an exhaustive search by Monte Carlo, and its speed against heapq."""

import argparse
from functools import partial

import numpy as np
from timing import best_times, heapq_run
from workloads import gamma, random_law

import sched_theory as st
from sched_theory.model.machines import Machine, QueueRule
from sched_theory.sizing import InfeasibleError
from sched_theory.sizing.goals import Limits, Totals, goal_of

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
        # Each goal: its limit's name, the figure that it limits, and the figure to be made least.
        for name, limited, aim in (
            ("deadline", wall, cost),
            ("budget", cost, time),
            ("max_idle", idle, time),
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


def search(cases, rng):
    """Five requests for each campaign, against the model's own figures on every allowed count."""
    faults, regrets, refused = [], [], 0
    for _ in range(cases):
        _, name, law, draw = random_law(rng)
        times = draw(rng, 400) if rng.random() < 0.4 else law
        per_node = int(rng.choice([8, 32, 56]))
        job = {"tasks": int(per_node * MOST_NODES * 10 ** rng.uniform(-0.3, 1)), "fraction": 1}
        if rng.random() < 0.5:
            job |= {"policy": "longest-first", "correlation": rng.choice([0.8, 1, 1])}
        ends = [
            st.advise(times, workers_per_node=per_node, max_nodes=n, budget=1e12, **job)
            for n in (1, MOST_NODES)
        ]
        slow, quick = (each.walltime for each in ends)
        rules = (
            QueueRule("small", 1, 4, max(slow / 2, 300), min_walltime=300),
            QueueRule(
                "large", 10, MOST_NODES, max((slow / 4 + quick) * 1.01, 300), min_walltime=300
            ),
        )
        job["machine"] = machine = Machine("synthetic", per_node, rules)
        campaign = st.advise(times, **job).campaign.in_jobs(1)
        every = [campaign.figures(n) for n in (1, 2, 3, 4, *range(10, MOST_NODES + 1))]
        every = [f for f in every if machine.queue_for(f.nodes, f.walltime)]
        for names in [], ["deadline"], ["budget"], ["max_idle"], ["max_walltime", "budget"]:
            amounts = [Limits().amounts(every[rng.integers(len(every))]) for _ in names]
            given = {n: a[n] * rng.uniform(0.97, 1.1) for n, a in zip(names, amounts, strict=True)}
            given |= {"max_idle": min(given["max_idle"], 1)} if "max_idle" in given else {}
            limits = Limits(**given)
            feasible = [f for f in every if not limits.broken(f)]
            try:
                a = st.advise(times, **job, **given)
            except InfeasibleError:
                refused += 1
                faults += [("refused", name, given)] * bool(feasible)
                continue
            rule = machine.queue_for(a.nodes, a.walltime)
            if limits.broken(a) or not rule or a.walltime < rule.min_walltime:
                faults.append(("over a limit", name, given))
            rivals = [f.node_hours for f in feasible if f.makespan <= a.total_time]
            regrets.append(a.node_hours / min([*rivals, a.node_hours]) - 1)
            if feasible and not (goal := goal_of(limits)).slack:
                best = min(goal.score(Totals().plus(f)) for f in feasible)
                if goal.score(Totals().plus(a)) > 1.005 * best:
                    faults.append(("0.5% from its goal", name, given))
    print(f"{5 * cases} requests, {refused} refused. Faults: {faults or 'none'}")
    print(
        f"as quick and cheaper: {np.count_nonzero(regrets)} requests, by at most {max(regrets):.2%}"
    )


def speed(rng):
    _, draw = gamma(2220, 0.33)
    durations = draw(rng, 104_448).tolist()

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
            partial(heapq_run, durations),
            repeats=2,
        )
        print(f"pilot {size}, {tasks:,} tasks {goal}: {ours:.2f} s, {ours / peer:.0f} heapq runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "search", "quality"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--cases", type=int, default=40, help="campaigns; a quarter as many for quality"
    )
    options = parser.parse_args()
    parts = {
        "speed": speed,
        "search": partial(search, options.cases),
        "quality": partial(quality, options.cases // 4),
    }
    for part in options.parts:
        parts[part](np.random.default_rng(options.seed))
