"""Draw the run times of many runs at once, in the order that the policy launches them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ..checks import Floats
from ..jobs import Job
from ..laws import Law
from ..overheads import Overheads
from . import kernel

Fill = Callable[[np.random.Generator, Floats], None]
BELOW_ONE = np.nextafter(1.0, 0.0)


def quantile_table(law: Law) -> tuple[NDArray[np.uint32], Floats]:
    """The inverse survival function, laid out for a look-up in constant time.

    Each piece is (highest survival, the time there, time gained per survival lost), by rising
    survival. The guide holds the first piece that reaches into each equal slice of [0, 1).
    """
    survival, times = law.survival[::-1], law.times[::-1]
    mass = np.diff(survival)
    drawn = mass > 1e-100
    slope = -np.diff(times)[drawn] / mass[drawn]
    pieces = np.column_stack([survival[1:][drawn], times[1:][drawn], slope])
    slices = 2 ** int(np.log2(len(pieces)) + 3)
    ends = np.ceil(pieces[:, 0] * slices).astype(np.int64)
    guide = np.repeat(np.arange(len(pieces), dtype=np.uint32), np.diff(ends, prepend=0))
    return guide, pieces


def filler(job: Job) -> Fill:
    """A function that fills each row of an array with the times that tasks hold their workers."""
    draw = _from_law(job) if job.durations is None else _given_tasks(job.durations, job)

    def fill(rng: np.random.Generator, runs: Floats) -> None:
        draw(rng, runs)
        add_overheads(rng, runs, job.overheads)

    return fill


def add_overheads(rng: np.random.Generator, times: Floats, overheads: Overheads) -> None:
    """Turn run times into the times that tasks hold their workers, in place."""
    if overheads.overhead:
        times += overheads.overhead
    if overheads.failure:
        attempts = rng.geometric(1 - overheads.failure, times.shape)
        times *= np.minimum(attempts, overheads.retries + 1)


def _from_law(job: Job) -> Fill:
    guide, pieces = quantile_table(job.law)

    def fill(rng: np.random.Generator, runs: Floats) -> None:
        if job.is_mispredicted:
            predicted = np.sort(rng.standard_normal(runs.shape))
            np.minimum(ndtr(_correlated(predicted, job, rng)), BELOW_ONE, out=runs)
        else:
            rng.random(out=runs)
            if job.policy != "unordered":
                runs.sort(axis=1)  # rising survival is falling time
        if job.policy == "shortest-first":
            np.subtract(BELOW_ONE, runs, out=runs)
        kernel.invert_in_place(runs.reshape(-1), guide, pieces)

    return fill


def _given_tasks(durations: Floats, job: Job) -> Fill:
    in_order = np.sort(durations)[:: -1 if job.policy == "longest-first" else 1]

    def fill(rng: np.random.Generator, runs: Floats) -> None:
        runs[:] = in_order
        if job.policy == "unordered":
            rng.permuted(runs, axis=1, out=runs)
        elif job.is_mispredicted:
            scores = np.broadcast_to(ndtri((np.arange(job.tasks) + 0.5) / job.tasks), runs.shape)
            runs[:] = in_order[np.argsort(_correlated(scores, job, rng))]

    return fill


def _correlated(scores: Floats, job: Job, rng: np.random.Generator) -> Floats:
    correlation = job.correlation or 0.0
    return correlation * scores + np.sqrt(1 - correlation**2) * rng.standard_normal(scores.shape)
