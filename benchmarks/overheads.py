"""Theory against Monte Carlo, with random overheads, failures and correlation."""

import argparse
import math

import numpy as np
from workloads import random_law

import sched_theory as st

FRACTIONS = np.array([0.5, 0.9, 0.99, 1.0])


def random_job(rng):
    def between(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    _, name, law, _ = random_law(rng)
    workers, mean = round(between(4, 30_000)), law.mean()
    job = {
        "tasks": round(workers * between(1, min(100, 4e5 / workers))),
        "workers": workers,
        "policy": rng.choice(["unordered", "unordered", "longest-first", "shortest-first"]),
        "startup": mean * between(0.001, 0.3),
        "overhead": mean * between(0.001, 0.3),
        "launcher": workers / mean / between(0.01, 5),  # from a light load to five times too slow
        "failure": rng.choice([0, between(0.005, 0.3)]),
        "retries": rng.integers(1, 6),
        "correlation": rng.choice([None, rng.uniform(0.5, 0.99)]),
    }
    if job["policy"] == "unordered":
        del job["correlation"]
    return name, law, job


def errors_of(answers, truth):
    """In %: a row for each answer's mean and for its 95% time."""
    ratios = [
        f.makespan(FRACTIONS, confidence=c) / truth.makespan(FRACTIONS, confidence=c)
        for f in answers
        for c in (None, 0.95)
    ]
    return 100 * (np.array(ratios) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=150)
    parser.add_argument("--worst", type=int, default=0)
    options = parser.parse_args()
    rng, errors, labels = np.random.default_rng(options.seed), [], []
    for _ in range(options.cases):
        name, law, job = random_job(rng)
        runs = int(np.clip(1e8 / job["tasks"], 1000, 200_000))
        answers = [st.forecast(law, method=method, **job) for method in ("auto", "finite")]
        errors.append(errors_of(answers, st.simulate(law, runs=runs, rng=rng, **job)))
        load = job["workers"] / job["launcher"] / law.mean()
        labels.append(f"{name} {list(job.values())[:3]} {load=:.2f} {list(job.values())[6:]}")
    errors = np.array(errors)
    print("Error against Monte Carlo, its noise included, %: median, 90th percentile, worst")
    for i, label in enumerate(["auto, mean", "auto, 95%", "finite, mean", "finite, 95%"]):
        print(f"{label:14}", np.quantile(np.abs(errors[:, i]), [0.5, 0.9, 1]).round(2))
    for case in np.argsort(-np.abs(errors[:, :2]).max(axis=(1, 2)))[: options.worst]:
        print(labels[case], errors[case, 0].round(1), errors[case, 1].round(1))


if __name__ == "__main__":
    main()
