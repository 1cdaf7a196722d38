"""Fit the constants of workflows on real pipelines, and judge each fit on a pipeline left out.

It prints the values for `workflows/spreads.py` and `workflows/remainders.py`. Each fit takes the
narrowest 95% bound that holds in 95% of the trials, with each pipeline counting the same.
"""

import itertools
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from real_workflows import FOLDER, TRACES, pairs_of_runs, pipeline_of, stopped

import sched_theory as st
from sched_theory.pilots.posterior import pace_factors
from sched_theory.workflows.spreads import Luck, Prior, work_and_longest

LEVEL = 0.95
PRIORS = [
    Prior(sd, tasks) for sd in (0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1) for tasks in (1, 2, 4, 8, 16)
]


def fit(name, choices, trials):
    """`trials` has, for each pipeline, weights and a row of bound over truth for each choice."""
    holds = np.array([np.average(ratios >= 1, 0, weights) for weights, ratios in trials.values()])
    widths = np.array([np.average(np.log(ratios), 0, w) for w, ratios in trials.values()])

    def best(sources):
        short = np.maximum(LEVEL - holds[sources].mean(axis=0), 0)
        return np.lexsort((widths[sources].mean(axis=0), short))[0]

    sources = np.arange(len(trials))
    unseen = sources, [best(sources != source) for source in sources]
    held, margins = holds[unseen], np.exp(widths[unseen])
    print(
        f"{name} = {choices[best(sources)]}; on each of {len(trials)} pipelines left out, the "
        f"bound holds in {np.mean(held):.1%}, and is {np.median(margins):.2f} times the truth"
    )


def stage_spreads():
    """From 1 to 50 of a stage's tasks, the work and the longest of up to nine times as many."""
    rng, trials = np.random.default_rng(0), defaultdict(list)
    luck = Luck.drawn(rng)
    for path in *TRACES, FOLDER / "pegasus-soykb-50.json", FOLDER / "pegasus-seismology-1000.json":
        log = st.read_log(path)
        source = path.stem.split("-")[1] if path.suffix == ".json" else pipeline_of(path)
        for kind, seen, _ in itertools.product(np.unique(log.kind), (1, 2, 3, 5, 10, 50), range(4)):
            times = rng.permutation(log.holding[log.kind == kind])
            share, (known, new) = times.sum() / log.holding.sum(), np.split(times, [seen])
            if share < 0.02 or len(times) < 4 * seen or not (known.any() and new[: 9 * seen].any()):
                continue
            new = new[: 9 * seen]
            draws = [work_and_longest(known, len(new), luck, prior) for prior in PRIORS]
            bounds = np.quantile(draws, LEVEL, axis=2).T / [[new.sum()], [new.max()]]
            trials[source] += [(share, ratios) for ratios in bounds]
    fit("PRIOR", PRIORS, {k: tuple(map(np.array, zip(*v, strict=True))) for k, v in trials.items()})


def time_left():
    """On all the pairs of runs that there are, of which most are in part synthetic."""
    rng, trials, sds = np.random.default_rng(0), defaultdict(list), np.arange(1, 17) / 40
    with tempfile.TemporaryDirectory() as folder:
        for _, source, path, earlier in pairs_of_runs(Path(folder), rng):
            for left, truth in stopped(path, earlier, Path(folder)):
                if not left:
                    continue
                runs = left.solution.samples(np.ones(1))[0][:, 0]
                factors = np.array([pace_factors(sd, rng) for sd in sds])
                times = factors * np.resize(runs, factors.shape[1])
                trials[source].append(np.quantile(times, LEVEL, axis=1) / truth)
    fit("TIME_LEFT_SD", sds, {k: (np.ones(len(v)), np.array(v)) for k, v in trials.items()})


if __name__ == "__main__":
    stage_spreads()
    time_left()
