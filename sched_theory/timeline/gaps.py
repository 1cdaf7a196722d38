"""The pace of a log's launcher."""

import numpy as np

from ..logs import TaskLog
from .occupancy import Occupancy, most_at_once

_SLOWEST_UNEVEN_LAUNCH = 3.0
_LEAST_GAPS = 15


def launch_gap(log: TaskLog) -> float:
    """The seconds between launches while the workers first filled.

    It is 0 unless the launcher held those tasks back: no starts may ever have come much faster.
    """
    if log.start is None or (timed := ~np.isnan(log.start)).sum() < 5:
        return 0.0
    running = Occupancy(log.start[timed], (log.start + log.holding)[timed])
    start = np.sort(running.start)
    gaps, step = np.diff(start), float(not (start % 1).any())
    between = running.at(start[:-1] + gaps / 2)
    is_full = between >= max(0.95 * between.max(), 1)
    ramp = gaps[: np.argmax(np.r_[is_full, True])]
    if len(ramp) < 4 or ramp.sum() < max(3 * step, 0.02):
        return 0.0
    gap = float(ramp.mean())
    # Uneven and slow starts are a queue's, or wait for dependencies.
    if ramp.std() > 0.3 * gap and (len(ramp) < 10 or gap > _SLOWEST_UNEVEN_LAUNCH):
        return 0.0
    window = min(max(10, round(3 * step / gap)), len(ramp))
    fastest = min(np.min(start[window:] - start[:-window] + step) / window, ramp[:4].mean() + step)
    return float(f"{gap:.3g}") if gap <= 4 * fastest else 0.0


def even_gap(log: TaskLog) -> float:
    """The gap at which many starts pile up, if none came much sooner and tasks outlast it."""
    if (start := log.start) is None:
        return 0.0
    gaps = np.sort(np.diff(np.sort(start[np.isfinite(start)])))
    if len(gaps) < _LEAST_GAPS:
        return 0.0
    gap = float(gaps[len(gaps) // 5])
    is_even = gaps[0] > 0.4 * gap and gaps[len(gaps) // 20] > 0.8 * gap
    return gap * bool(is_even and most_at_once(start, start + log.holding) > 1)
