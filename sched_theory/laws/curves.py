"""Many laws at once, in a form that can be changed and solved for all of them together.

Each change takes some `Curves` first and the times last, so `functools.partial` makes new curves.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats
from .law import Law

Curves = Callable[[Floats], tuple[Floats, Floats]]
"""From one time t for each of many laws, to P(run time > t) and E[min(run time, t)]."""
Change = tuple[Callable[..., tuple[Floats, Floats]], tuple[object, ...]]
"""One of the changes below, with the arguments that go between the curves and the times."""


def of_law(law: Law, t: Floats) -> tuple[Floats, Floats]:
    return law.sf(t), law.capped_mean(t)


def changed(curves: Curves, changes: Sequence[Change]) -> Curves:
    """With these changes made in turn."""
    for change, arguments in changes:
        curves = partial(change, curves, *arguments)
    return curves


def mixed(parts: Sequence[Curves], shares: Floats, t: Floats) -> tuple[Floats, Floats]:
    survival, capped = np.tensordot(shares, [part(t) for part in parts], 1)
    return survival, capped


def rescaled(
    curves: Curves, delay: Floats | float, pace: Floats | float, t: Floats
) -> tuple[Floats, Floats]:
    """Each law's times are delayed, and then multiplied by its pace."""
    undelayed = np.maximum(t / pace - delay, 0)
    survival, mean = curves(undelayed)
    return np.where(undelayed > 0, survival, 1), t + pace * (mean - undelayed)


def repeated(curves: Curves, threshold: float, times: int, t: Floats) -> tuple[Floats, Floats]:
    """Tasks that outlast the threshold take this many times as long."""
    survival, mean = curves(np.minimum(t, threshold))
    later, later_mean = curves(np.maximum(t / times, threshold))
    extra = survival * np.clip(t - threshold, 0, (times - 1) * threshold)
    beyond = t > times * threshold
    return np.where(beyond, later, survival), mean + extra + beyond * times * (later_mean - mean)


def bundled(curves: Curves, count: int, t: Floats) -> tuple[Floats, Floats]:
    """The sum of several tasks, taken as the longest of them and the mean of the others."""
    mean = curves(t)[1]
    survival = curves(np.maximum(t - (count - 1) * mean, 0))[0]
    return 1 - (1 - survival) ** count, np.minimum(count * mean, t)


def either(
    one: Curves, other: Curves, first: NDArray[np.bool_], t: Floats
) -> tuple[Floats, Floats]:
    """For each draw, the one law where `first` is true, and else the other."""
    survival, mean = np.where(first, one(t), other(t))
    return survival, mean


def concentrated(curves: Curves, share: float, t: Floats) -> tuple[Floats, Floats]:
    """A bound for any such share of the tasks: it has all the long ones, and all the work."""
    survival, mean = curves(t)
    return np.minimum(survival / share, 1), np.minimum(mean / share, t)


def capped(curves: Curves, limit: float, t: Floats) -> tuple[Floats, Floats]:
    """Tasks are stopped at the limit."""
    survival, mean = curves(np.minimum(t, limit))
    return survival * (t < limit), mean


def enriched(
    curves: Curves, threshold: float, fair: float, long: float, t: Floats
) -> tuple[Floats, Floats]:
    """`fair` times the tasks, and `long` times those that outlast the threshold."""
    survival, mean = curves(t)
    beyond, up_to = _at_one_time(curves, threshold, t.shape[-1])
    long_mean = beyond * np.minimum(t, threshold) + np.maximum(mean - up_to, 0)
    return fair * survival + long * np.minimum(survival, beyond), fair * mean + long * long_mean


def outlasting(
    curves: Curves, ages: Sequence[float], shares: Sequence[float], t: Floats
) -> tuple[Floats, Floats]:
    """These shares of the tasks are known to outlast these ages, and the others are as ever."""
    survival, mean = curves(t)
    total = (1 - sum(shares)) * np.array([survival, mean])
    for age, share in zip(ages, shares, strict=True):
        beyond, up_to = _at_one_time(curves, age, t.shape[-1])
        more = np.array([survival, mean - up_to]) / np.maximum(beyond, 1e-12)
        total += share * np.where(t <= age, [np.ones_like(t), t], [more[0], age + more[1]])
    return total[0], total[1]


@lru_cache(maxsize=16)
def _at_one_time(curves: Curves, t: float, laws: int) -> tuple[Floats, Floats]:
    return curves(np.full(laws, t))


def falling_root(falling: Callable[[Floats], Floats], start: Floats, scale: float) -> Floats:
    """Where a falling function passes zero, from e^-16 to e^16 times the `scale` after `start`.

    The search is by bisection, and is finest near the scale. A call for a few laws costs no less
    than one for many, so they are tried at several times at once.
    """
    parts, rounds = (2, 13) if start.size > 100 else (12, 4)
    low, width = np.full(start.shape, -np.arcsinh(16)), 2 * np.arcsinh(16)
    cuts = np.arange(1, parts)[:, None] if parts > 2 else 1
    for _ in range(rounds):
        width /= parts
        is_early = falling(start + scale * np.exp(np.sinh(low + width * cuts))) > 0
        low += width * (is_early.sum(axis=0) if parts > 2 else is_early)
    return start + scale * np.exp(np.sinh(low + width / 2))
