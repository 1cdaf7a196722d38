"""Forecasts against brute force, on random laws and sizes. A new --seed gives unseen cases."""

import argparse
import math
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from workloads import random_law

import sched_theory as st
from sched_theory.kernels import replicated

FRACTIONS = np.array([0.5, 0.7, 0.9, 0.99, 0.999, 1.0])
POLICIES = ["unordered", "longest-first", "shortest-first"]
TASKS_PER_CASE = 6e7


def random_case(seed, index):
    rng = np.random.default_rng([seed, index])
    kind, name, law, draw = random_law(rng)
    workers = round(math.exp(rng.uniform(math.log(4), math.log(30_000))))
    waves = 100 ** (rng.random() ** 1.5)  # more cases with few waves, which are the hard ones
    whole = round(waves) * workers
    tasks = int(rng.choice([whole, whole + rng.integers(1, 4), waves * workers], p=[0.4, 0.1, 0.5]))
    job = {"tasks": tasks, "workers": workers, "policy": POLICIES[max(index % 4 - 1, 0)]}
    return kind, name, law, draw, job


def brute_force(draw, tasks, workers, policy):
    """Means and 95% quantiles of T_p, each with the range that its noise allows (2 sigma)."""
    rng = np.random.default_rng(tasks)
    ranks = np.ceil(FRACTIONS * tasks - 1e-9).astype(int)
    runs = int(np.clip(TASKS_PER_CASE / tasks, 100, 10**6))
    size, samples = max(10**6 // tasks, 1), []
    for _ in range(math.ceil(runs / size)):
        times = draw(rng, size * tasks).reshape(size, tasks)
        if policy != "unordered":
            times = np.sort(times, axis=1)[:, :: -1 if policy == "longest-first" else 1].copy()
        replicated.finish(times, workers, ranks - 1)
        samples.append(times[:, ranks - 1])
    samples = np.concatenate(samples)
    sides = np.array([0, -2, 2]) / math.sqrt(len(samples))
    means = samples.mean(axis=0) + sides[:, None] * samples.std(axis=0)
    return means, np.quantile(samples, 0.95 + sides * math.sqrt(0.95 * 0.05), axis=0)


def error_beyond_noise(value, truth):
    centre, low, high = truth
    return np.maximum(np.maximum(low - value, value - high), 0) / centre


def truths(seed, cases, cache):
    if cache and cache.exists():
        return pickle.loads(cache.read_bytes())

    def truth(index):
        *_, draw, job = random_case(seed, index)
        return brute_force(draw, **job)

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(truth, range(cases)))
    if cache:
        cache.write_bytes(pickle.dumps(found))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--cache", type=Path, help="keep the brute-force results in this file")
    parser.add_argument("--worst", type=int, default=3, help="cases to list for each method")
    options = parser.parse_args()
    known = truths(options.seed, options.cases, options.cache)
    print(f"{len(known)} cases, p = {FRACTIONS}. Error beyond noise, %: median, 90th pct, worst")
    for method in ["auto", "finite"]:
        rows = []
        for index, (means, quantiles) in enumerate(known):
            kind, name, law, _, job = random_case(options.seed, index)
            began = time.perf_counter()
            f = st.forecast(law, method=method, **job)
            mean = error_beyond_noise(f.makespan(FRACTIONS), means)
            quantile = error_beyond_noise(f.makespan(FRACTIONS, confidence=0.95), quantiles)
            raw = np.abs(f.makespan(FRACTIONS) / means[0] - 1)
            groups = {"all", kind, job["policy"], f"by {f.method}"}
            label = f"{name} {list(job.values())} {f.method} {time.perf_counter() - began:.2f} s"
            rows.append((groups, label, 100 * mean, 100 * quantile, 100 * raw))
        print(f"\n{method:16}{'expected':>20}{'95% quantile':>22}{'expected, with noise':>23}")
        for group in sorted(set().union(*(row[0] for row in rows))):
            errors = np.array([row[2:] for row in rows if group in row[0]])
            figures = np.quantile(errors, [0.5, 0.9, 1], axis=(0, 2)).T.ravel()
            print(f"{group:16}" + "".join(f"{x:7.2f}" for x in figures))
        rows.sort(key=lambda row: -max(row[2].max(), row[3].max() * 0.6))
        for _, label, mean, quantile, _ in rows[: options.worst]:
            print(" ", label, mean.round(1), quantile.round(1))


if __name__ == "__main__":
    main()
