"""Real campaigns, the folds of their sources, and trials on them and on textbook laws."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from workloads import SHARED_LOGS, gamma, lognormal, mix, pareto, uniform, weibull

from sched_theory.forecasting.backtests import Trial
from sched_theory.logs import Outcome
from sched_theory.pilots import calibration

LEFT_OUT = Path(__file__).with_name("left_out.json")
FOLDS = (
    ("galaxy", "swf-osc-clust", "sizey", "nrel-eagle"),
    ("swf-ricc", "alibaba-genai", "aslib", "swf-kth-sp2"),
    ("swf-hpc2n", "wfinstances", "swf-ctc-sp2", "tests-pgmpy"),
    ("swf-lanl-cm5", "input-sensitivity", "swf-llnl-atlas"),
    ("swf-llnl-thunder", "expobench", "force-rangeland"),
)
"""The sources, dealt out in turn from the one with the most campaigns. Fixed before any fit."""
PILOTS, FRACTIONS = (50, 100, 300), np.array([0.99, 1.0])
LEVELS = np.array([0.5, 0.8, 0.95, 0.99])


class Campaign(NamedTuple):
    source: str
    times: np.ndarray
    """In the order of the file. A task that a limit stopped counts as ending there."""
    path: Path | None = None

    @property
    def fold(self):
        """-1 for a textbook law, which every fit sees."""
        return next((n for n, sources in enumerate(FOLDS) if self.source in sources), -1)


@cache
def campaigns():
    """Those in which a limit stopped at most 5% of the tasks."""
    if not (folder := SHARED_LOGS / "campaigns").is_dir():
        raise SystemExit("the real campaigns are absent")
    index = pl.read_csv(folder / "index.tsv", separator="\t", infer_schema_length=None)
    return [
        Campaign(
            source, np.loadtxt(folder / file, delimiter=",", skiprows=1, usecols=0), folder / file
        )
        for file, source in index.filter(pl.col("share_censored") <= 0.05)[:, :2].iter_rows()
    ]


def campaigns_of_its_source():
    """For each campaign."""
    counts = Counter(campaign.source for campaign in campaigns())
    return np.array([counts[campaign.source] for campaign in campaigns()])


def between(rng, low, high):
    """Log-uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def burr(c, k):
    """With k = 1, it is the log-logistic law."""
    return "burr", lambda rng, n: 100 * (rng.random(n) ** (-1 / k) - 1) ** (1 / c)


def with_quick_exits(rng):
    share = rng.uniform(0.05, 0.85)
    usual = gamma(between(rng, 30, 10_000), between(rng, 0.03, 0.5))
    return mix((share, uniform(1, between(rng, 1.01, 10))), (1 - share, usual))


def textbook(rng, kind, tasks=50_000):
    """A synthetic campaign of a 'light' or a 'heavy' law."""
    slow = between(rng, 0.01, 0.5)
    laws = {
        "light": [
            gamma(100, between(rng, 0.01, 1)),
            gamma(100, between(rng, 0.15, 1)),
            weibull(between(rng, 1, 4)),
            uniform(between(rng, 1, 90), 150),
            lognormal(between(rng, 0.1, 0.6)),
            lognormal(between(rng, 0.3, 0.6)),
        ],
        "heavy": [
            lognormal(between(rng, 0.6, 2)),
            weibull(between(rng, 0.5, 1)),
            pareto(between(rng, 2, 6)),
            lognormal(between(rng, 0.5, 1)),
            with_quick_exits(rng),
            lognormal(between(rng, 0.4, 0.8)),
            burr(between(rng, 3, 10), 1),
            burr(between(rng, 5, 12), between(rng, 0.4, 1)),
            mix((1 - slow, gamma(100, 0.03)), (slow, gamma(between(rng, 200, 2000), 0.03))),
            mix(
                (1 - slow, gamma(100, between(rng, 0.03, 0.3))),
                (slow, gamma(between(rng, 200, 2000), between(rng, 0.03, 0.3))),
            ),
        ],
    }[kind]
    return Campaign(kind, laws[rng.integers(len(laws))][1](rng, tasks))


def trial_of(times, size, drawn, rng, reach=(4, 150), waves=(1.5, 150)):
    """The job is `reach` times the pilot, if the campaign allows, at `waves` tasks a worker."""
    most = min(reach[1], len(times) / size - 1)
    tasks = max(int(size * between(rng, min(reach[0], most), most)), 1)
    workers = max(round(tasks / between(rng, *waves)), 1)
    return Trial.cut(times, size, drawn, tasks, workers, rng)


def stopped(trial, limits):
    """With each task of the pilot killed at its limit."""
    times = trial.pilot.times
    outcome = np.where(times > limits, Outcome.CENSORED, Outcome.COMPLETED).astype(np.int8)
    seen = replace(trial.pilot, stage_times=np.minimum(times, limits)[:, None], outcome=outcome)
    return replace(trial, pilot=seen)


def top_killed(trial, share):
    return stopped(trial, np.quantile(trial.pilot.times, 1 - share))


def pinball(errors, level=0.95):
    """Of log(wall time / real time). Only the true quantile minimises it."""
    return np.maximum((1 - level) * errors, -level * errors)


def using(parameters):
    """A context in which the product takes these in place of its own."""
    return patch.object(calibration, "parameters", lambda: parameters)


def left_out(fold):
    """A context with the parameters that were fitted without this fold's sources."""
    if fold < 0:
        return using(calibration.parameters())
    fitted = json.loads(LEFT_OUT.read_text())[fold]
    return using({name: np.array(values) for name, values in fitted.items()})
