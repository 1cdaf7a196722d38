"""Draw the run times of many runs at once, in the order that the policy launches them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..jobs import Job
from ..laws import Law
from . import kernel

Fill = Callable[[np.random.Generator, Floats], None]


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
    """A function that fills each row of an array with one run's durations."""
    if job.durations is not None:
        return _given_tasks(job.durations, job.policy)
    guide, pieces = quantile_table(job.law)

    def fill(rng: np.random.Generator, runs: Floats) -> None:
        rng.random(out=runs)
        if job.policy != "unordered":
            runs.sort(axis=1)  # rising survival is falling time
        if job.policy == "shortest-first":
            np.subtract(np.nextafter(1, 0), runs, out=runs)
        kernel.invert_in_place(runs.reshape(-1), guide, pieces)

    return fill


def _given_tasks(durations: Floats, policy: str) -> Fill:
    rising = np.sort(durations)

    def fill(rng: np.random.Generator, runs: Floats) -> None:
        runs[:] = rising[::-1] if policy == "longest-first" else rising
        if policy == "unordered":
            rng.permuted(runs, axis=1, out=runs)

    return fill
