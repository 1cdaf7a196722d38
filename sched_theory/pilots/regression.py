"""Run time from features: a law of growth with size, and extra trees on what that leaves.

log t = log(a + b size ** c) + trees(features) + spread(features) * z. Each task of the history is
predicted by the trees that did not see it, so its z is as large as a new task's will be.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats, Ints
from .._core.threads import pool_size
from ..laws.copula import rank_correlation
from . import calibration
from .features import Features

_MOST_ROWS = 50_000
_BLOCKS = 30
_CHEAP_ROWS, _MOST_MULTIPLE = 40_000, 16
"""More trees make a steadier answer, so a small table gets several times as many."""


class Regression(NamedTuple):
    """One value a task: the history's first, and then the new ones. All are logs."""

    centre: Floats
    spread: Floats
    """1 for the typical task."""
    beyond: Floats
    """How far a task's size exceeds any in the history."""


def regress(features: Features, logs: Floats, is_killed: NDArray[np.bool_]) -> Regression:
    """A killed task is taken to need the mean of the longer errors, as Buckley and James do."""
    seen, bounds = len(logs), logs
    for attempt in range(4 * is_killed.any()):
        growth = _growth(
            [amount[:seen] for amount in features.amounts], logs, is_killed & (attempt == 0), seen
        )[0]
        logs = logs if attempt else np.where(is_killed, np.maximum(growth, bounds), bounds)
        centre = growth + _forest(np.c_[features.matrix[:seen], growth], logs - growth, 16, 4)
        errors = np.sort(np.r_[logs - centre, (bounds - centre).max()])
        longer = np.cumsum(errors[::-1])[::-1] / np.arange(seen + 1, 0, -1)
        logs = np.where(is_killed, centre + longer[errors.searchsorted(bounds - centre)], bounds)
    growth, beyond = _growth(features.amounts, logs, np.zeros(seen, bool), len(features.matrix))
    inputs = np.c_[features.matrix, growth]
    centre = growth + _forest(inputs, logs - growth[:seen], 80, 2)
    errors = np.abs(logs - centre[:seen])
    # What was put in for a killed task is less sure than what was seen.
    errors[is_killed] = np.maximum(errors[is_killed], 2 * errors[~is_killed].mean())
    inputs[:, -1] = centre
    spread = _forest(inputs, errors, 30, max(8, round(seen**0.5 / 2))) / (errors.mean() or 1)
    return Regression(centre, spread, beyond)


def spreads(regression: Regression, logs: Floats, likeness: float) -> Floats:
    """Within limits. A new task gets more past the history's sizes, or after a mere stretch."""
    floor, most, for_size, for_stretch = calibration.parameters()["spreads"]
    seen, spread = len(logs), np.minimum((regression.spread + floor) / (1 + floor), most)
    usual = max(float(np.quantile((logs - regression.centre[:seen]) / spread[:seen], 0.95)), 0.02)
    spread[seen:] += for_size * np.log1p(regression.beyond[seen:]) / usual + for_stretch * likeness
    return spread


def _growth(
    amounts: list[Floats], logs: Floats, is_bound: NDArray[np.bool_], tasks: int
) -> tuple[Floats, Floats]:
    """By the column, or the sum of the large columns, that fits best; and the reach beyond it."""
    from scipy.optimize import least_squares  # slow to import

    seen, fits = len(logs), []
    large = [amount for amount in amounts if amount[:seen].max() > 1000]
    sizes = amounts + [np.sum(large, axis=0)] * (len(large) > 1)
    rising = sorted(
        ((rank_correlation(size[:seen], logs), n) for n, size in enumerate(sizes)), reverse=True
    )
    beyond: Any = 0.0
    most = np.where(is_bound, 0, np.inf)  # a curve above a lower bound has no error there
    for place, (correlation, number) in enumerate(rising):
        if correlation < max(0.15, 3 / seen**0.5):
            break
        size = np.log(sizes[number] / sizes[number][:seen].max() + 1e-12)
        beyond = np.maximum(beyond, size * min(correlation / rising[0][0], 1))
        if place < 3 or number == len(amounts):
            rows = slice(0, seen, 1 + seen // 2000)

            def curve(p: Floats, size: Floats = size[rows]) -> Floats:
                return np.logaddexp(p[0], p[1] + p[2] * size)

            start, bounds = [*np.quantile(logs, [0.1, 0.99]), 1], ([-250, -250, 0.3], [250, 250, 3])
            fit = least_squares(
                lambda p, rows=rows, curve=curve: np.minimum(curve(p) - logs[rows], most[rows]),
                start,
                bounds=bounds,
                loss="soft_l1",
                f_scale=0.3,
                ftol=1e-12,
            )
            fits.append((fit.cost, place, curve(fit.x, size)))
    growth = min(fits)[2] if fits else np.full(tasks, logs.mean())
    return growth, beyond + np.zeros(tasks)


def _forest(inputs: NDArray[Any], target: Floats, trees: int, leaf: int) -> Floats:
    """Predict every row. The first rows have a `target`, and only trees that left them out count.

    Rows are left out in blocks, as neighbours in a history are often near copies.
    """
    from ..kernels.trees import tree_predictions  # loads numba

    inputs, seen = np.ascontiguousarray(inputs, float), len(target)
    block = np.arange(seen) * _BLOCKS // seen
    rng = np.random.default_rng(0)
    trees *= int(np.clip(_CHEAP_ROWS // len(inputs), 1, _MOST_MULTIPLE))
    # Each block is left out of one tree in four.
    left_out = np.concatenate(
        [rng.permutation(_BLOCKS) % 4 == np.arange(4)[:, None] for _ in range(-(-trees // 4))]
    )

    def predict(trees: Ints) -> Floats:
        total = np.zeros(len(inputs))
        for number in trees.tolist():
            is_left_out = left_out[number][block]
            rows = np.random.default_rng(number).permutation(np.flatnonzero(~is_left_out))
            rows = rows[: min(len(rows) * 4 // 5, _MOST_ROWS)]
            wanted = np.flatnonzero(np.r_[is_left_out, np.ones(len(inputs) - seen, bool)])
            total[wanted] += tree_predictions(inputs, target, rows, wanted, leaf, number)
        total[:seen] *= 4
        return total

    # A fixed number of shares, so that the threads cannot change the order of a sum.
    shares = np.array_split(np.arange(len(left_out)), 4)
    with ThreadPoolExecutor(min(pool_size(), len(shares))) as pool:
        totals = list(pool.map(predict, shares))
    return np.sum(np.array(totals), axis=0) / len(left_out)
