"""How many workers some tasks hold, over time."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.checks import Floats, Ints
from ..forecasting.forecasts import Value
from ..logs import TaskLog


class Load:
    """Each task holds `size` workers, or else one, from its start to its end."""

    def __init__(self, start: Floats, end: Floats, size: Ints | Floats | None = None) -> None:
        self._taken, self._freed = _Events(start, size), _Events(end, size)

    @property
    def changes(self) -> Floats:
        """The times at which it rises or falls."""
        return np.concatenate([self._taken.times, self._freed.times])

    def at(self, t: ArrayLike) -> Value:
        """The workers that are held at time t."""
        return self._taken.count(t) - self._freed.count(t)

    def work(self, t: ArrayLike) -> Value:
        """The worker-seconds up to time t."""
        return self._taken.time_since(t) - self._freed.time_since(t)


class _Events:
    def __init__(self, times: Floats, size: Ints | Floats | None) -> None:
        if size is None:
            self.times, self.size = np.sort(times), np.ones(len(times))
        else:
            order = np.argsort(times)
            self.times, self.size = times[order], size[order].astype(float)
        self.counts = np.cumulative_sum(self.size, include_initial=True)

    def count(self, t: ArrayLike) -> Value:
        return self.counts[np.searchsorted(self.times, np.asarray(t), "right")]

    def time_since(self, t: ArrayLike) -> Value:
        """The sum, over the events before t, of the time from each to t."""
        before = np.searchsorted(self.times, times := np.asarray(t, float))
        moments = np.cumulative_sum(self.times * self.size, include_initial=True)
        return self.counts[before] * times - moments[before]


def sizes(log: TaskLog) -> Ints | None:
    """Each task's cores, where they differ and no workers are named: then a worker is a core."""
    differ = log.cores is not None and log.worker is None and np.ptp(log.cores) > 0
    return log.cores if differ else None
