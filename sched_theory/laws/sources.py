"""`runtimes`: turn whatever describes run times into a law."""

import os
import re
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checks import SHORTEST_MEAN
from ..logs import TaskLog, read_log
from .empirical import Use, from_histogram, from_pilot, from_weighted, mixture
from .law import Law
from .named import parse_law
from .scipy_laws import from_distribution, is_distribution
from .usage import usage_of

Times = Any
"""Anything that `runtimes` takes."""


def runtimes(times: Times, *, weights: ArrayLike | None = None, tail: str | None = "auto") -> Law:
    """Make a law of run times, in seconds.

    Parameters
    ----------
    times
        A sample (numbers, timedeltas or strings with units); a `TaskLog` or the path of a log;
        a law string; a scipy distribution; a histogram as ``(counts, edges)``; or a list of laws
        to mix.
    weights
        One for each value of a sample, or for each law of a mixture.
    tail
        By default a sample is a pilot: longer tasks than any seen will turn up, and a confidence
        allows for its small size. ``None`` takes it as the exact law.

    Examples
    --------
    >>> runtimes("gamma:mean=37m,sd=12m")
    gamma:mean=37m,sd=12m (mean 37m00s, sd 12m00s, median 35m43s)
    >>> runtimes([10, 20], weights=[3, 1]).mean()
    12.5
    """
    if tail not in (None, "auto"):
        raise ValueError(f"tail is {tail!r}: give 'auto' or None")
    return law_of(times, "pilot" if tail else "law", weights)


def law_of(times: Times, use: Use, weights: ArrayLike | None = None) -> Law:
    """`runtimes`, with no more work than this use of a sample needs."""
    law = _law(times, weights, use)
    if not law.mean() >= SHORTEST_MEAN:
        raise ValueError(
            f"the mean of {law.description} is {law.mean():g}: at least some tasks must take time"
        )
    return law


def opened(times: Times) -> Times:
    """The log that a path names; anything else as it is."""
    names_log = isinstance(times, os.PathLike) or (isinstance(times, str) and is_path(times))
    return read_log(times) if names_log else times


def is_path(text: str) -> bool:
    """Whether a string names a log rather than a law."""
    return os.path.exists(text) or bool(re.search(r"[/\\]|^[^:*]*\.[A-Za-z]\w*$", text))


def is_sample(times: Times) -> bool:
    """Whether these are run times themselves, rather than a law, a log or a mixture."""
    described = _is_law(times) or isinstance(times, str | os.PathLike) or _is_histogram(times)
    return not (described or _is_mixture(times))


def _law(times: Times, weights: ArrayLike | None, use: Use) -> Law:
    times = opened(times)
    if isinstance(times, TaskLog):
        if not len(times.durations):
            raise ValueError(f"{times.source} has no completed task: give a log with at least one")
        law = (
            from_pilot(times.durations, times.censored, use)
            if weights is None
            else from_weighted(times.durations, weights)
        )
        description = f"{law.description} from {times.source}"
        return replace(law, description=description, usage=usage_of(times))
    if _is_mixture(times):
        return mixture([_law(part, None, "law") for part in times], weights)
    if is_sample(times):
        return from_pilot(times, (), use) if weights is None else from_weighted(times, weights)
    if weights is not None:
        raise ValueError("weights go with a sample or a list of laws: leave them out")
    if isinstance(times, Law):
        is_exact = use == "law" or (use == "job" and times.observed is not None)
        return times.as_sampled if is_exact else times
    if isinstance(times, str):
        return parse_law(times)
    return from_distribution(times) if is_distribution(times) else from_histogram(*times)


def _is_law(item: object) -> bool:
    named = isinstance(item, str) and re.match(r"([^*]*\*)?\s*[A-Za-z][\w -]*:", item)
    return bool(named) or isinstance(item, Law | TaskLog) or is_distribution(item)


def _is_mixture(item: object) -> bool:
    return isinstance(item, list | tuple) and any(map(_is_law, [*item[:1], *item[-1:]]))


def _is_histogram(item: object) -> bool:
    return (
        isinstance(item, tuple)
        and len(item) == 2
        and not any(isinstance(part, Real | str) or np.ndim(part) != 1 for part in item)
    )
