"""How often a 95% wall time from a pilot holds, and its margin over what the true law needs."""

import argparse
from functools import partial

import numpy as np
from workloads import LARGE_LOGS, SHARED_LOGS, gamma, lognormal, mix, uniform, weibull

import sched_theory as st
from sched_theory.logs import Outcome

LAWS = [
    gamma(100, 0.05),
    gamma(100, 0.33),
    gamma(100, 1),
    uniform(50, 150),
    lognormal(0.5),
    lognormal(1),
    weibull(0.7),
    weibull(1.5),
    mix((0.7, gamma(100, 0.1)), (0.3, gamma(300, 0.1))),
    mix((0.9, gamma(100, 0.3)), (0.1, gamma(400, 0.2))),
]
RARE_MODE = mix((0.975, gamma(100, 0.2)), (0.025, gamma(300, 0.1)))
# Campaign over pilot, and tasks a worker.
SIZES = [(10, 20), (40, 8), (100, 4)]


def killed(sample):
    limit = np.quantile(sample, 0.95)
    outcome = np.where(sample > limit, Outcome.CENSORED, Outcome.COMPLETED).astype(np.int8)
    return st.TaskLog(np.minimum(sample, limit), outcome)


def held_and_margin(law, draw, size, pilots, rng, treat=np.asarray):
    """Each pilot's wall time is set against the same simulated runs of the true law."""
    held, margins = [], []
    for reach, waves in SIZES:
        job = {"tasks": reach * size, "workers": reach * size // waves}
        runs = st.simulate(law, runs=400, rng=rng, **job).makespans()
        for _ in range(pilots):
            walltime = st.forecast(treat(draw(rng, size)), **job).makespan(confidence=0.95)
            held.append(np.mean(runs <= walltime))
            margins.append(walltime / np.quantile(runs, 0.95))
    return np.mean(held), margins


def laws(pilots, rng):
    print(f"{'held %, margin':64}{'200':>13}{'1,000':>13}{'200 killed':>13}{'1,000 killed':>13}")
    held, margins = [], []
    for name, draw in [*LAWS, RARE_MODE]:
        # Killing the longest 5% would leave nothing of the rare mode in the pilot.
        treats = [np.asarray] if name == RARE_MODE[0] else [np.asarray, killed]
        row = [held_and_margin(name, draw, n, pilots, rng, t) for t in treats for n in (200, 1000)]
        print(f"{name:64}" + "".join(f"{100 * h:7.1f}{np.median(m):6.2f}" for h, m in row))
        held += [h for h, _ in row]
        margins += [m for _, m in row]
    print(f"overall {np.mean(held):.1%}, least {min(held):.1%}, margin {np.median(margins):.2f}\n")


def logs(pilots, rng):
    for name in LARGE_LOGS if SHARED_LOGS.exists() else ():
        sample = st.read_log(SHARED_LOGS / name).durations
        cut = partial(cut_from, sample)
        held, margins = held_and_margin(st.runtimes(sample, tail=None), cut, 1000, pilots, rng)
        low, median, high = np.quantile(margins, [0.1, 0.5, 0.9])
        print(f"{name}: held {held:.1%}, margin {median:.2f} (10% {low:.2f}, 90% {high:.2f})")


def cut_from(sample, rng, size):
    return rng.choice(sample, size, replace=False)


def huge(pilots, rng):
    """A pilot of 500 for 2 million tasks, which may hide a 0.1% mode five times slower."""
    for name, draw in gamma(2220, 0.33), lognormal(0.7):
        slow = st.runtimes(name).mean() * 5
        for label, truth in (
            ("plain", name),
            ("slow mode", f"0.999*{name} + 0.001*gamma:mean={slow},cv=0.3"),
        ):
            held, margins = [], []
            for _ in range(pilots):
                a = st.advise(draw(rng, 500), tasks=2_000_000, machine="aurora", launcher="parsl")
                job = {"tasks": a.tasks_per_job, "workers": a.workers, "p": a.fraction}
                mc = st.simulate(truth, runs=4, rng=rng, startup=120, launcher="parsl", **job)
                held.append(np.mean(mc.makespans(a.fraction) <= a.walltime))
                margins.append(a.walltime / mc.makespans(a.fraction).max())
            print(f"{name}, {label}: held {np.mean(held):.1%}, margin {np.median(margins):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["laws", "logs", "huge"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pilots", type=int, default=30, help="for each law and size")
    options = parser.parse_args()
    for part in options.parts:
        {"laws": laws, "logs": logs, "huge": huge}[part](
            options.pilots, np.random.default_rng(options.seed)
        )
