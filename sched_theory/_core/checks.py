"""Checks on the numbers that users pass. Each error names the value and the remedy."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .units import LONGEST_TIME, seconds

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_COUNT = 10**12
# Shorter run times would underflow when squared.
SHORTEST_MEAN = 1e-100


def count(value: Any, what: str, *, least: int = 1, most: int = MAX_COUNT) -> int:
    """Return a whole number within limits; 1e9 counts as one."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not number >= least:
        raise ValueError(f"{what} is {_show(value)}: give a whole number of at least {least}")
    if number > most:
        raise ValueError(f"{what} is {value}: give at most {most:,}")
    if number != int(number):
        raise ValueError(f"{what} is {value}: give a whole number")
    return int(number)


def numbers(values: ArrayLike, what: str) -> Floats:
    """Return an array of floats with no NaN."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{what} is {_show(values)}: give a number or an array of them") from None
    if np.isnan(array).any():
        raise ValueError(f"{what} holds nan: give numbers")
    return array


def fractions(values: ArrayLike, what: str = "p") -> Floats:
    """Return fractions in (0, 1]."""
    array = numbers(values, what)
    bad = array[(array <= 0) | (array > 1)]
    if bad.size:
        raise ValueError(f"{what} is {bad[0]:g}: give a fraction in (0, 1], such as 0.99 for 99%")
    return array


def fraction(value: float, what: str) -> float:
    """Return one fraction in (0, 1]."""
    if (share := fractions(value, what)).ndim:
        raise ValueError(f"{what} is {value}: give one fraction")
    return float(share)


def levels(values: ArrayLike) -> Floats:
    """Return the levels of a quantile function, in [0, 1]."""
    array = numbers(values, "the level")
    bad = array[(array < 0) | (array > 1)]
    if bad.size:
        raise ValueError(f"the level is {bad[0]:g}: give a probability in [0, 1]")
    return array


def confidence(value: float) -> float:
    """Return a probability strictly between 0 and 1."""
    level = numbers(value, "confidence")
    if level.ndim or not 0 < level < 1:
        raise ValueError(f"confidence is {value}: give a number between 0 and 1, such as 0.95")
    return float(level)


def correlation(value: float, least: float = 0.0) -> float:
    """Return a rank correlation."""
    number = numbers(value, "correlation")
    if number.ndim or not least <= number <= 1:
        raise ValueError(f"correlation is {value}: give a number from {least:g} to 1")
    return float(number)


def as_array(values: ArrayLike, what: str) -> NDArray[Any]:
    """Return an array of any type."""
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"the {what} values are lists of unequal length: give one list") from None


def times(values: ArrayLike, what: str = "time") -> Floats:
    """Return seconds, from numbers, timedeltas or strings with units."""
    array = as_array(values, what)
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind in "OUT":
        read = [
            item.total_seconds() if hasattr(item, "total_seconds") else seconds(item, what)
            for item in array.ravel().tolist()
        ]
        return np.array(read, dtype=float).reshape(array.shape)
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{what} has type {array.dtype}: give seconds, or strings such as '37m'")
    return array.astype(float, copy=False)


def instants(values: ArrayLike, what: str = "t") -> Floats:
    """Return `times` with no NaN."""
    return numbers(times(values, what), what)


def walltime(value: float | str, what: str) -> float:
    """Return a time limit. Batch systems differ on what a bare "90" means, so text needs a unit."""
    limit = float(times(value, what)) if hasattr(value, "total_seconds") else seconds(value, what)
    if isinstance(value, str) and value.strip().replace(".", "", 1).isdigit():
        raise ValueError(f"{what} {value!r} has no unit: write {value}s, {value}m or {value}h")
    if limit == 0:
        raise ValueError(f"{what} is {value}: give a time above zero")
    return limit


def durations(values: ArrayLike) -> Floats:
    """Return a non-empty vector of finite run times of zero or more."""
    array = times(values.compressed() if np.ma.isMaskedArray(values) else values, "run time")
    if array.size == 0:
        raise ValueError("the sample is empty: give at least one run time")
    if array.size != max(array.shape, default=1):
        raise ValueError(f"the run times have shape {array.shape}: give one list of them")
    array = np.ascontiguousarray(array.ravel())
    if not (array.min() >= 0 and array.max() <= LONGEST_TIME):
        index = int(np.argmin((array >= 0) & (array <= LONGEST_TIME)))
        raise ValueError(
            f"run time at index {index} is {array[index]:g}: run times must be finite and "
            f"zero or more (at most {LONGEST_TIME:g} s), so correct or remove it"
        )
    return array


def predictions(values: ArrayLike, tasks: int) -> Floats:
    """Return one number a task. Only their order matters, so any unit will do."""
    array = as_array(values, "prediction")
    read = times(array, "prediction") if array.dtype.kind in "mOUT" else array
    predicted = numbers(read, "predictions").flatten()
    if len(predicted) != tasks:
        raise ValueError(
            f"there are {len(predicted):,} predictions for {tasks:,} run times: give one each"
        )
    return predicted


def choice(value: str, options: tuple[str, ...], what: str) -> str:
    """Return one of the options, however it is capitalised or hyphenated."""
    name = str(value).strip().lower().replace("_", "-")
    if name not in options:
        raise ValueError(f"unknown {what} {value!r}: use one of {', '.join(options)}")
    return name


def _show(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)
