"""Fit sched_theory/pilots/calibration.json, and left_out.json: the same without each fold.

The loss is the pinball loss of log(wall time / real time), for 99% and for all of the tasks, at
four confidences. It is averaged over the trials of `some_trial`, and minimised by Adam.

Solving a forecast at each step would take days. So each trial's fluid model is solved once, for a
grid of reaches. The pace only multiplies that, and the time is nearly linear in the reach.
"""

import json
from collections import Counter
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from campaigns import (
    FOLDS,
    FRACTIONS,
    LEFT_OUT,
    LEVELS,
    PILOTS,
    between,
    campaigns,
    campaigns_of_its_source,
    pinball,
    stopped,
    textbook,
    top_killed,
    trial_of,
    using,
)
from scipy.optimize import minimize
from scipy.special import gammaincinv, ndtri
from workloads import galaxy_workloads

import sched_theory as st
from sched_theory.forecasting.allowance import fluid_time
from sched_theory.forecasting.backtests import AT_RANDOM, IN_A_ROW
from sched_theory.laws.curves import of_law
from sched_theory.pilots import calibration
from sched_theory.pilots.calibration import Traits, layers, reach_and_pace
from sched_theory.pilots.features import shared_features
from sched_theory.pilots.observations import Observations, Sampling
from sched_theory.pilots.regression import regress, spreads
from sched_theory.pilots.samples import Sample
from sched_theory.pilots.trends import Doubts

TRIALS, DRAWS, HISTORIES, JOBS = 36_000, 128, 6, 2000
REACHES = np.array([1e-4, 0.03, 0.1, 0.3, 1, 3, 10, 100])
KINDS = {"random": 0.44, "in a row": 0.24, "stated in a row": 0.04, "killed": 0.16, "running": 0.12}
WEIGHTS = {"random": 1, "in a row": 0.25, "stated in a row": 0.3, "killed": 0.8, "running": 1}
"""A stretch that shows no sign widens every pilot's wall time, so stretches count for less."""
LIGHT_WEIGHT = 0.5
"""A pilot of a heavier law can pass for one of a light law, which must not then set its tail."""
LEVEL_WEIGHTS = np.array([0.3, 0.3, 1, 1])
STRICTER = np.array([0, 0.5, 0.5, 0.5])
"""A clear stretch may miss this much less often, to make up for those that show no sign."""
STRICTER_FOR_LAWS = np.array([0, 0, 0.7, 0.7])
"""So may a textbook law. The promise should hold for every one of them, not only on average."""
MISSES = (1 - LEVELS) * np.array([[1, 1, 1, 1], [1, 1, 0.6, 0.6]])
"""By fraction. So may the last task, as new sources surprise it more than those of the fit."""
HIDDEN, STEPS, BATCH, RATE, DECAY = 16, 3000, 192, 0.01, 1.5e-4
STARTS = 4
"""Fits from different starts disagree where trials are few, so their outputs are averaged."""
RANGE = np.array([0.05, 0.95])
EVEN = (np.arange(DRAWS) + 0.5) / DRAWS


class Solved(NamedTuple):
    """A trial, or many. Times are over the real time, by fraction and then by draw."""

    fold: int
    weight: float
    traits: np.ndarray
    fluid: np.ndarray
    """Also by reach."""
    correction: np.ndarray
    """The true model's time less the fluid model's, under the best guess."""


def some_campaign(rng):
    """A source counts by the root of its number of campaigns."""
    shares = campaigns_of_its_source() ** -0.5
    return campaigns()[rng.choice(len(shares), p=shares / shares.sum())]


def some_trial(rng):
    """Four in five are real. Most have the sizes that walltimes.py judges."""
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    if "row" not in kind and rng.random() < 0.28:
        campaign = textbook(rng, "light" if rng.random() < 0.6 else "heavy")
        if rng.random() < 0.6:  # as a log in whole seconds would have it
            seconds = between(rng, 3, 3000) / np.median(campaign.times)
            campaign = campaign._replace(times=np.round(seconds * campaign.times))
    else:
        campaign = some_campaign(rng)
    times, drawn = campaign.times, IN_A_ROW if "row" in kind else AT_RANDOM
    if kind != "running" and rng.random() < 0.7:
        size, share = rng.choice([n for n in PILOTS if 5 * n <= len(times)]), 0.05
        trial = trial_of(times, size, drawn, rng)
    else:
        size, share = int(between(rng, 20, min(len(times) / 2, 3000))), between(rng, 0.003, 0.2)
        trial = trial_of(
            times, size, drawn, rng, (0.5, 10 if kind == "running" else 1000), (1, 150)
        )
    if kind == "killed":
        trial = top_killed(trial, share)
    elif kind == "running":
        workers = int(0.8 * rng.random() ** 1.5 * (size - 10)) + 1
        start = st.schedule(trial.pilot.times, workers).start
        trial = stopped(trial, start[-1] - start + 1e-9)
        trial = replace(trial, pilot=trial.pilot.revised(drawn=Sampling.AT_RANDOM))
    elif kind == "stated in a row":
        trial = replace(trial, pilot=trial.pilot.revised(drawn=Sampling.IN_A_ROW))
    return campaign, kind, trial


def solved(seed):
    rng = np.random.default_rng([0, seed])
    campaign, kind, trial = some_trial(rng)
    real = trial.real_times(FRACTIONS)
    if not (real.all() and trial.pilot.times[trial.pilot.is_completed].any()):
        return None
    sample, levels, inputs = Sample(trial.pilot), rng.permutation(EVEN), len(Traits._fields)
    with using(untrained(np.zeros(inputs), np.ones(inputs), np.random.default_rng(0))):
        forecast = st.forecast(sample, tasks=len(trial.job), workers=trial.workers, method="finite")
        best, laws = partial(of_law, sample.law), forecast.solution.distributions(FRACTIONS, 0.95)
    job, possible, fluid, correction = forecast.job, sample.laws(REACHES[:, None], EVEN**0), [], []
    for rank, law, time in zip(job.ranks(FRACTIONS).tolist(), laws, real, strict=True):
        left, scale = gammaincinv(job.tasks - rank + 1, 1 - levels), law.mean() + job.law.mean()
        fluid.append(
            fluid_time(job, possible, rank, np.tile(left, (len(REACHES), 1)), scale).T / time
        )
        correction.append((law.isf(1 - levels) - fluid_time(job, best, rank, left, scale)) / time)
    return Solved(
        campaign.fold,
        WEIGHTS[kind] * (LIGHT_WEIGHT if campaign.source == "light" else 1),
        np.array(sample.traits),
        np.float32(fluid),
        np.float32(correction),
    )


def untrained(lows, highs, rng):
    """Its outputs are all zero."""
    inputs = len(lows)
    return {
        "lows": lows,
        "highs": highs,
        "inner": rng.normal(0, 0.3, (inputs, HIDDEN)),
        "inner_bias": rng.normal(0, 0.3, HIDDEN),
        "outer": np.zeros((HIDDEN, 6)),
        "direct": np.zeros((inputs, 6)),
        "bias": np.zeros(6),
    }


def log_times(outputs, trials, scores):
    """Of each draw's time over the real time. The draws' axis is last."""
    traits = Traits(*trials.traits.T[..., None, None])
    reach, pace = reach_and_pace(outputs.T[..., None, None], traits, scores)
    cell = (np.searchsorted(REACHES, reach) - 1).clip(0, len(REACHES) - 2)
    low, high = (np.take_along_axis(trials.fluid, cell[..., None] + k, -1)[..., 0] for k in (0, 1))
    fluid = pace * (low + (high - low) * (reach - REACHES[cell]) / np.diff(REACHES)[cell])
    return np.log(np.maximum(fluid + trials.correction, 0.2 * fluid))


def output_gradients(outputs, trials, scores):
    """Of each trial's loss, by differences. Only the draws on either side of a quantile matter."""
    place = LEVELS * DRAWS - 0.5
    beside = np.r_[place, place + 1].astype(int)
    draws = np.argsort(log_times(outputs, trials, scores))[..., beside]
    few = trials._replace(
        fluid=np.take_along_axis(trials.fluid, draws[..., None], 2),
        correction=np.take_along_axis(trials.correction, draws, 2),
    )
    stricter = np.outer(Traits(*trials.traits.T).stretch, STRICTER)
    stricter = np.maximum(stricter, np.outer(trials.fold < 0, STRICTER_FOR_LAWS))
    levels = 1 - MISSES * (1 - stricter[:, None])

    def loss(moved):
        below, above = np.split(log_times(moved, few, np.take_along_axis(scores, draws, 2)), 2, -1)
        return (pinball(below + place % 1 * (above - below), levels) @ LEVEL_WEIGHTS).mean(axis=1)

    return np.transpose([(loss(outputs + h) - loss(outputs - h)) / 2e-3 for h in 1e-3 * np.eye(6)])


def trained(trials, fold, seed):
    """On all but this fold."""
    weights, rng = trials.weight * (trials.fold != fold), np.random.default_rng(seed)
    fitted = untrained(*np.quantile(trials.traits[weights > 0], [0.001, 0.999], axis=0), rng)
    mean, square = dict.fromkeys(fitted, 0), dict.fromkeys(fitted, 0)
    for step, rows in enumerate(
        rng.choice(len(weights), (STEPS, BATCH), p=weights / weights.sum())
    ):
        batch = Solved(*(column[rows] for column in trials))
        inputs, hidden, outputs = layers(batch.traits, fitted)
        scores = rng.permuted(np.tile(ndtri(EVEN), (BATCH, 1, 1)), axis=-1)
        outer = output_gradients(outputs, batch, scores) / BATCH
        inner = outer @ fitted["outer"].T * (1 - hidden**2)
        gradients = {
            "inner": inputs.T @ inner,
            "outer": hidden.T @ outer,
            "direct": inputs.T @ outer,
        }
        gradients = {name: part + 2 * DECAY * fitted[name] for name, part in gradients.items()}
        gradients |= {"inner_bias": inner.sum(axis=0), "bias": outer.sum(axis=0)}
        rate = RATE * min(2 * (1 - step / STEPS), 1) * np.sqrt(1 - 0.99 ** (step + 1))
        for name, gradient in gradients.items():
            mean[name] = 0.9 * mean[name] + 0.1 * gradient
            square[name] = 0.99 * square[name] + 0.01 * gradient**2
            fitted[name] = fitted[name] - rate * mean[name] / (np.sqrt(square[name]) + 1e-8)
    return fitted


def network(trials, fold):
    """The mean of several networks' outputs is one network, with all of their hidden units."""
    fits = [trained(trials, fold, seed) for seed in range(STARTS)]
    parts = {name: [fitted[name] for fitted in fits] for name in fits[0]}
    return {name: np.mean(values, axis=0) for name, values in parts.items()} | {
        "inner": np.hstack(parts["inner"]),
        "inner_bias": np.hstack(parts["inner_bias"]),
        "outer": np.vstack(parts["outer"]) / STARTS,
    }


def histories():
    """Logs with features: those of the campaigns that have any, and twenty of Galaxy."""
    logs = [("galaxy", log) for log in galaxy_workloads()]
    logs += [(c.source, st.read_log(c.path, column="runtime_s")) for c in campaigns()]
    return [(source, log) for source, log in logs if set(log.extra) - {"censored"}]


def regressed(case):
    """What `spreads` takes for one history, and the logs of the times that followed."""
    seed, times, columns = case
    rng, size = np.random.default_rng([1, seed]), min(300, len(times) // 3)
    rows = rng.permutation(len(times))[:size]
    rows = rng.integers(len(times) - size) + np.arange(size) if seed % 2 else rows
    rest = np.delete(np.arange(len(times)), rows)[:: len(times) // 1500 + 1]
    old, new = ({name: column[part] for name, column in columns.items()} for part in (rows, rest))
    features, logs = (
        shared_features(old, new, None, None),
        np.log(times.clip(times[times > 0].min() / 2)),
    )
    if not (features.used and logs[rows].var() > 1e-9):
        return None
    regression = regress(features, logs[rows], np.zeros(size, bool))
    likeness = Sample(Observations.of(times[rows])).traits.likeness
    return (regression, logs[rows], likeness), logs[rest]


def spread_constants(cases, fold):
    """Those of `estimate`, by the pinball loss of each task's own 95% limit."""
    kept = [(source, *case) for source, case in cases if case and source not in (*FOLDS, ())[fold]]
    counts = Counter(source for source, *_ in kept)

    def loss(logs_of_constants):
        losses = []
        with using({"spreads": np.exp(logs_of_constants)}):
            for source, (regression, old, likeness), new in kept:
                spread, seen = spreads(regression, old, likeness), len(old)
                ratio = np.quantile(
                    (old - regression.centre[:seen]) / spread[:seen], 0.95 + 1 / seen
                )
                limits = regression.centre[seen:] + ratio * spread[seen:]
                losses.append(pinball(limits - new).mean() / np.sqrt(counts[source]))
        return sum(losses) + DECAY * logs_of_constants @ logs_of_constants

    return np.exp(minimize(loss, np.zeros(4), method="Powell", options={"ftol": 1e-5}).x)


def stopped_job(networks, seed):
    """A job part of the way through: its fold and doubts, and the log errors of `eta` without them.

    Half are real campaigns, in their order or sorted. The rest are laws, sorted or on a slope.
    """
    rng = np.random.default_rng([2, seed])
    campaign = (
        some_campaign(rng) if seed % 2 else textbook(rng, rng.choice(["light", "heavy"]), 3000)
    )
    times = campaign.times[:3000].clip(0.01 * campaign.times.mean())
    if rng.random() < (0.3 if seed % 2 else 0.6):
        times = np.sort(times)[:: rng.choice([1, -1])]
    elif campaign.fold < 0:
        times = times * np.linspace(1, between(rng, 0.1, 10), len(times))
    run = st.schedule(times, workers := int(len(times) / between(rng, 6, 150)) + 1)
    now = np.quantile(run.end, rng.uniform(0.2, 0.9))
    begun, running = run.start <= now, run.end[run.start <= now] > now
    ran = (np.minimum(run.end, now) - run.start)[begun]
    log = st.TaskLog(ran, running.astype(np.int8), start=run.start[begun], running=running)
    with using(networks[campaign.fold] | {"trends": np.zeros(len(Doubts._fields))}):
        left = st.eta(log, tasks=len(times), workers=workers, runs=DRAWS)
        (law,) = left.solution.distributions(np.ones(1), 0.5)
    return (
        campaign.fold,
        left.trend.doubts,
        np.log(law.ppf(rng.permutation(EVEN)) / (run.makespan - now)),
    )


def trend_constants(jobs, fold):
    """Those of `eta`, by the pinball loss of both ends of its range.

    A queue that runs shortest first can only end late, so its early end counts for less.
    """
    _, doubts, errors = map(np.array, zip(*(job for job in jobs if job[0] != fold), strict=True))

    def loss(roots):
        doubted = errors + np.outer(doubts @ roots**2, ndtri(EVEN))
        early, late = pinball(np.quantile(doubted, RANGE, axis=1).T, RANGE).T
        return np.mean(late + early * (1 - 0.6 * Doubts(*doubts.T).is_shortest_first))

    return minimize(loss, np.full(len(Doubts._fields), 0.5), method="Powell").x ** 2


def as_json(fitted):
    lines = (
        f'"{name}": {json.dumps(np.round(value, 4).tolist())}' for name, value in fitted.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    sources, logs = zip(*histories(), strict=True)
    tables = [
        (log.elapsed, {n: c for n, c in log.extra.items() if n != "censored"}) for log in logs
    ]
    cuts = [(HISTORIES * n + k, *table) for n, table in enumerate(tables) for k in range(HISTORIES)]
    with get_context("spawn").Pool(2) as pool:
        cases = list(zip(np.repeat(sources, HISTORIES), pool.map(regressed, cuts), strict=True))
        trials = filter(None, pool.map(solved, range(TRIALS), 50))
        trials = Solved(*map(np.array, zip(*trials, strict=True)))
        networks = pool.map(partial(network, trials), range(len(FOLDS) + 1))
        jobs = pool.map(partial(stopped_job, networks), range(JOBS))
    *folds, whole = (
        fitted | {"spreads": spread_constants(cases, fold), "trends": trend_constants(jobs, fold)}
        for fold, fitted in enumerate(networks)
    )
    Path(calibration.__file__).with_suffix(".json").write_text(as_json(whole) + "\n")
    LEFT_OUT.write_text("[" + ", ".join(map(as_json, folds)) + "]\n")


if __name__ == "__main__":
    main()
