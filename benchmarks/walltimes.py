"""How often wall times hold on real campaigns, each judged by a fit that never saw its source.

A trial is one of `backtest`'s. Its pilot has 50, 100 or 300 tasks, and its job 4 to 150 times as
many others, at 1.5 to 150 tasks a worker. It asks for 99% and for all of the tasks.
"""

import argparse
from multiprocessing import get_context

import numpy as np
from campaigns import (
    FRACTIONS,
    LEVELS,
    PILOTS,
    campaigns,
    campaigns_of_its_source,
    left_out,
    pinball,
    textbook,
    top_killed,
    trial_of,
)

from sched_theory.forecasting.backtests import AT_RANDOM, IN_A_ROW

KILLED = "top 5% killed"


def cases(repeats, seed):
    """The group, fold, trial and two weights of each: one evens the sources, one the campaigns."""
    rng = np.random.default_rng(seed)

    def cut(times, way):
        size = rng.choice([size for size in PILOTS if 5 * size <= len(times)])
        trial = trial_of(times, size, IN_A_ROW if way == IN_A_ROW else AT_RANDOM, rng)
        return top_killed(trial, 0.05) if way == KILLED else trial

    for way in AT_RANDOM, IN_A_ROW, KILLED:
        for campaign, count in zip(campaigns(), campaigns_of_its_source(), strict=True):
            trials = int(np.ceil(repeats / np.sqrt(count)))
            for _ in range(trials):
                yield way, campaign.fold, cut(campaign.times, way), (1 / trials / count, 1 / trials)
    for kind in "light", "heavy":
        for _ in range(10 * repeats):
            yield f"{kind} laws", -1, cut(textbook(rng, kind).times, AT_RANDOM), (1, 1)


def errors_of(case):
    """log(wall time / real time), by level and by fraction. NaN where the pilot is refused."""
    _, fold, trial, _ = case
    with left_out(fold):
        if not (trial.pilot.times.any() and trial.forecast.supports(0.95)):
            return np.full((len(LEVELS), len(FRACTIONS)), np.nan)
        # Past the refusal of a small pilot, so that every level is judged on the same trials.
        walltimes = [trial.forecast.walltimes(FRACTIONS, level) for level in LEVELS]
    return np.log(np.maximum.accumulate(walltimes, axis=1) / trial.real_times(FRACTIONS)) + 1e-9


def report(trials, errors):
    groups, _, cut, weights = (np.array(column, object) for column in zip(*trials, strict=True))
    sizes, is_answered = np.array([len(t.pilot.times) for t in cut]), ~np.isnan(errors[:, 0, 0])
    print(f"{len(errors):,} trials, {np.sum(~is_answered)} refused")
    for group in dict.fromkeys(groups):
        for evened, weight in zip(("source", "campaign"), weights.astype(float).T, strict=True):
            rows = is_answered & (groups == group)

            def mean(values, rows=rows, weight=weight):
                return np.average(values[rows], weights=weight[rows], axis=0)

            at_95 = errors[:, 2]
            margin = np.quantile(
                at_95[rows], [0.5, 0.9], weights=weight[rows, None] * [1, 1], method="inverted_cdf"
            )
            print(
                f"{group}, by {evened}: held {mean(at_95 >= 0).mean():.1%}, "
                f"loss {mean(pinball(at_95)).mean():.4f}, margin {np.exp(margin).round(2)}\n"
                f"  at {LEVELS}: {mean(errors >= 0).mean(axis=1).round(3)}\n  for p = {FRACTIONS}:",
                *(f"{n} {mean(at_95 >= 0, rows & (sizes == n)).round(3)}" for n in PILOTS),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=50, help="for a source of one campaign")
    options = parser.parse_args()
    trials = list(cases(options.repeats, options.seed))
    with get_context("spawn").Pool(2) as pool:
        report(trials, np.array(pool.map(errors_of, trials, 20)))
