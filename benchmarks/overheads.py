"""Theory against Monte Carlo, with random overheads, failures and correlation."""

import argparse
import math
import time
from functools import partial

import numpy as np
from accuracy import error_beyond_noise
from timing import best_times, heapq_run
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


def brute_force(law, job, rng):
    """Means and 95% quantiles of T_p, each with the range that its noise allows (2 sigma)."""
    runs = int(np.clip(1e8 / job["tasks"], 1000, 200_000))
    truth, sides = st.simulate(law, runs=runs, rng=rng, **job), np.array([0, -2, 2])
    levels = 0.95 + sides * math.sqrt(0.95 * 0.05 / runs)
    means = truth.makespan(FRACTIONS) + np.outer(sides, truth.makespan_error(FRACTIONS))
    return means, np.transpose([np.quantile(truth.makespans(p), levels) for p in FRACTIONS])


def errors_of(law, job, method, means, quantiles):
    """In %, beyond noise: a row for the means and one for the 95% times. Also the seconds taken."""
    began = time.perf_counter()
    f = st.forecast(law, method=method, **job)
    answers = f.makespan(FRACTIONS), f.makespan(FRACTIONS, confidence=0.95)
    took = time.perf_counter() - began
    return 100 * np.array(list(map(error_beyond_noise, answers, (means, quantiles)))), took


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=150)
    parser.add_argument("--worst", type=int, default=0)
    options = parser.parse_args()
    rng, errors, times, labels = np.random.default_rng(options.seed), [], [], []
    for _ in range(options.cases):
        name, law, job = random_job(rng)
        truth = brute_force(law, job, rng)
        (auto, took), (finite, _) = (errors_of(law, job, m, *truth) for m in ("auto", "finite"))
        errors.append([*auto, *finite])
        times.append(min(took, errors_of(law, job, "auto", *truth)[1]))  # the first may compile
        load = job["workers"] / job["launcher"] / law.mean()
        labels.append(f"{name} {list(job.values())[:3]} {load=:.2f} {list(job.values())[6:]}")
    errors = np.array(errors)
    print("Error beyond Monte Carlo's noise, %: median, 90th percentile, worst")
    for i, label in enumerate(["auto, mean", "auto, 95%", "finite, mean", "finite, 95%"]):
        print(f"{label:14}", np.quantile(errors[:, i], [0.5, 0.9, 1]).round(2))
    (unit,) = best_times(partial(heapq_run, rng.gamma(9.5, 233.5, 104_448).tolist()))
    print("auto, in heapq runs", (np.quantile(times, [0.5, 0.9, 1]) / unit).round(1))
    for case in np.argsort(-errors[:, :2].max(axis=(1, 2)))[: options.worst]:
        print(labels[case], errors[case, 0].round(1), errors[case, 1].round(1))


if __name__ == "__main__":
    main()
