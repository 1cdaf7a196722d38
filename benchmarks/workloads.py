"""Synthetic laws, each with a sampler that owes nothing to the product's tables, and real logs."""

import math
from pathlib import Path

import numpy as np

import sched_theory as st

SHARED_LOGS = Path(__file__).resolve().parents[2] / "shared" / "logs"
REAL_LOGS = {
    "galaxy": ("galaxy-stringtie.csv", "runtime"),
    "parallel": ("parallel-lepton-zoo.tsv", "JobRuntime"),
    "nextflow": ("nextflow-rangeland-raw-failures.txt", None),
}
LARGE_LOGS = [
    "galaxy-stringtie.csv",
    "nextflow-rangeland-raw-failures.txt",
    "sacct-fixed-width-10k.txt",
    "swf-hpc2n.swf",
]


def gamma(mean, cv):
    return f"gamma:mean={mean},cv={cv}", lambda rng, n: rng.gamma(cv**-2, mean * cv**2, n)


def lognormal(sigma):
    return f"lognormal:median=100,sigma={sigma}", lambda rng, n: 100 * rng.lognormal(0, sigma, n)


def weibull(shape):
    return f"weibull:shape={shape},scale=100", lambda rng, n: 100 * rng.weibull(shape, n)


def pareto(shape):
    return f"pareto:shape={shape},min=100", lambda rng, n: 100 * (1 + rng.pareto(shape, n))


def uniform(low, high):
    return f"uniform:min={low},max={high}", lambda rng, n: rng.uniform(low, high, n)


def constant(value):
    return f"constant:{value}", lambda rng, n: np.full(n, float(value))


def mix(*parts):
    weights = np.array([weight for weight, _ in parts])

    def draw(rng, n):
        which = np.searchsorted(np.cumsum(weights)[:-1], rng.random(n))
        times = np.empty(n)
        for i, (_, (_, sampler)) in enumerate(parts):
            chosen = which == i
            times[chosen] = sampler(rng, chosen.sum())
        return times

    return " + ".join(f"{weight}*{name}" for weight, (name, _) in parts), draw


def random_law(rng):
    """A kind, and a law of that kind with parameters that depend on the seed."""

    def between(low, high):
        return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.2g}")

    rare, share = between(0.002, 0.05), float(rng.choice([0.1, 0.2, 0.25, 0.5]))
    kinds = {
        "light": [
            gamma(100, between(0.2, 1)),
            weibull(between(1, 4)),
            uniform(between(1, 60), 150),
            lognormal(between(0.2, 0.6)),
        ],
        "heavy": [
            lognormal(between(1, 2)),
            weibull(between(0.4, 0.8)),
            pareto(between(2.1, 3.5)),
            gamma(100, between(1.3, 3)),
        ],
        "narrow": [gamma(100, between(0.002, 0.1)), uniform(100, 100 + between(1, 30))],
        "multi-modal": [
            mix((1 - rare, gamma(100, between(0.03, 0.3))), (rare, gamma(between(300, 2000), 0.1))),
            mix((1 - share, gamma(100, 0.05)), (share, gamma(between(200, 1000), 0.05))),
            mix((1 - share, constant(10)), (share, constant(between(20, 200)))),
            mix((0.5, gamma(10, 0.3)), (0.3, gamma(100, 0.1)), (0.2, lognormal(between(0.3, 1)))),
        ],
    }
    if SHARED_LOGS.exists():
        kinds["real"] = [(name, None) for name in REAL_LOGS]
    kind = list(kinds)[rng.integers(len(kinds))]
    name, draw = kinds[kind][rng.integers(len(kinds[kind]))]
    if draw:
        return kind, name, st.runtimes(name), draw
    sample = real_sample(name)
    return kind, name, st.runtimes(sample, tail=None), lambda rng, n: rng.choice(sample, n)


def real_sample(name):
    file, column = REAL_LOGS[name]
    return st.read_log(SHARED_LOGS / file, column=column).durations


def galaxy_workloads():
    """Twenty logs of 3,000 jobs from the Galaxy Project's public server, in order of submission."""
    paths = sorted((SHARED_LOGS / "galaxy").glob("*.csv"))
    if not paths:
        raise SystemExit("the Galaxy workloads are absent")
    return [st.read_log(path, column="runtime") for path in paths]
