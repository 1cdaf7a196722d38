"""What a log shows of its tasks beyond their run times, which advice must allow for."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..logs import TaskLog

# Less than this is within a forecast's own error, and mostly tasks that crashed at once.
_LEAST_FAILURE = 0.01


class Usage(NamedTuple):
    """Both are averages over the time that the tasks ran."""

    cores: float = 1.0
    failure: float = 0.0
    """The share that went to attempts that failed."""


def largest(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(max, zip(*usages, strict=True)))


def usage_of(log: TaskLog) -> Usage:
    if not (total := log.elapsed.sum()):
        return Usage()
    cores = 1.0 if log.cores is None else float(np.dot(log.elapsed, log.cores) / total)
    failure = float(log.failed.sum() / total)
    return Usage(round(cores, 1), min(round(failure, 3), 0.999) if failure >= _LEAST_FAILURE else 0)
