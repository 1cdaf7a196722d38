"""How often a 95% wall time holds on flawed synthetic evidence, and on real Galaxy workloads."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from pilots import killed
from workloads import galaxy_workloads

import sched_theory as st

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from situations import SITUATIONS, held_and_margin

CELLS = [(workers, p) for workers in (16, 256) for p in (0.99, 1)]


def situations(pilots, seed):
    with tempfile.TemporaryDirectory() as folder:
        for name in SITUATIONS:
            held, margin = held_and_margin(name, pilots, 20, Path(folder), seed)
            print(f"{name:34} held {held:6.1%}, margin {margin:.2f}", flush=True)


def ratios(pilot, rest):
    """The wall time over the real run's, in each cell."""
    found = []
    for workers in 16, 256:
        forecast = st.forecast(pilot, tasks=len(rest), workers=workers)
        real = np.sort(st.schedule(rest, workers).end)[[int(np.ceil(0.99 * len(rest))) - 1, -1]]
        found += list(forecast.makespan([0.99, 1], confidence=0.95) / real)
    return found


def galaxy(pilots, seed):
    """The other 2,700 tasks, in the order of their submission, are the real run."""
    rng, workloads = np.random.default_rng(seed), [log.durations for log in galaxy_workloads()]

    def at_random(times):
        chosen = rng.choice(len(times), 300, replace=False)
        return ratios(times[chosen], np.delete(times, chosen))

    def cut_short(times):
        chosen = rng.choice(len(times), 300, replace=False)
        return ratios(killed(times[chosen]), np.delete(times, chosen))

    def in_order(times, first):
        return ratios(*np.split(np.roll(times, -first), [300]))

    stretches = np.array([[in_order(t, first) for first in range(0, 3000, 300)] for t in workloads])
    print(f"held, and the median ratio, for (workers, p) in {CELLS}")
    for name, table in (
        ("random 300", np.array([[at_random(t) for _ in range(pilots)] for t in workloads])),
        ("its top 5% killed", np.array([[cut_short(t) for _ in range(10)] for t in workloads])),
        ("first 300", stretches[:, :1]),
        ("any 300 in a row", stretches),
    ):
        for part, rows in ("all", table), ("fitted on", table[::2]), ("the rest", table[1::2]):
            cells = zip((rows >= 1).mean(axis=(0, 1)), np.median(rows, axis=(0, 1)), strict=True)
            shown = "".join(f"{held:8.1%}{margin:6.2f}" for held, margin in cells)
            print(f"{name:18}{part:10}{np.mean(rows >= 1):7.1%} |{shown}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["situations", "galaxy"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pilots", type=int, default=60)
    options = parser.parse_args()
    for part in options.parts:
        {"situations": situations, "galaxy": galaxy}[part](options.pilots, options.seed)
