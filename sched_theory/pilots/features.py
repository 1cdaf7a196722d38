"""The columns that a history and a table of new tasks share, as numbers for a model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats
from ..model.needs import memory_size

Columns = Mapping[str, NDArray[Any]]
"""Floats with NaN, or else text with None."""
_MOST_CATEGORIES, _MOST_FEATURES = 16, 200
_IDENTIFIER = re.compile(
    r"(^|_)(id|uuid|hash|seq|index|idx|row)$|^(job|task|run)_?(id|no|number)?$"
)
_AFTER_THE_RUN = re.compile(
    r"^(run_?time|real_?time|wall_?(time|clock)?|elapsed|duration|(total_?|user_?|system_?|ave_?)?cpu_?time"
    r"|total_?cpu|start|end|complete|finish|submit|status|state|exit|signal|host|node_?list|node"
    r"|worker|attempt|[rw]char|io_(in|out)|mean_load|(max|peak|ave)_?(rss|vm\w*|[up]ss|mem\w*)|rss"
    r"|(read|write|output|out)_(bytes|size))(_?(s|sec|seconds|ms|min|h|raw|time|at|code|val|name|[kmg]i?b))?$"
)


@dataclass(frozen=True, eq=False)
class Features:
    """One row a task: the history's first, and then the new ones."""

    matrix: Floats
    amounts: list[Floats]
    """The columns of numbers of zero or more, any of which the run time may grow with."""
    used: tuple[str, ...]
    left_out: dict[str, str]
    is_novel: NDArray[np.bool_]
    """For each new task, whether it has a category that the history lacks."""
    is_blank: NDArray[np.bool_]
    """Likewise, whether it lacks a number that every task of the history has."""


def shared_features(
    history: Columns, new: Columns, names: Sequence[str] | None, target: str | None
) -> Features:
    """By default every shared column that is no identifier, and is known before a task runs."""
    old_names, new_names = ({_plain(name): name for name in table} for table in (history, new))
    wanted = (
        [key for key in new_names if key in old_names] if names is None else [*map(_plain, names)]
    )
    columns, amounts, used, left_out = [], [], [], {}
    is_novel, is_blank = np.zeros((2, len(next(iter(new.values())))), bool)
    for key in sorted(set(wanted)):  # so that the order of the columns cannot matter
        if key == _plain(target or "") and names is not None:
            raise ValueError(f"{target!r} is the run time itself, so no feature: leave it out")
        for known, table in (old_names, "the history"), (new_names, "the table of tasks"):
            if key not in known:
                raise ValueError(f"{table} has no column {key!r}: it has {_some(known.values())}")
        name, written = new_names[key], (history[old_names[key]], new[new_names[key]])
        old, fresh = map(_typed, written)
        if names is None and (why := _unfit(old_names[key], old, fresh, target)):
            left_out[name] = why
            continue
        both = _joined(name, old, fresh)
        used.append(name)
        if both.dtype == float:
            _require_comparable(name, written, old, fresh)
            is_blank |= np.isnan(both[len(old) :]) & ~np.isnan(both[: len(old)]).any()
            # Ranks would hide how far apart values are, and raw sizes span many decades.
            values = np.arcsinh(both / (np.nanmedian(np.r_[np.abs(both[both != 0]), 1e-30]) / 1000))
            columns.append(np.nan_to_num(values, nan=np.nanmin(np.r_[values, 0]) - 5))
            amounts += [np.nan_to_num(both)] * (not (both < 0).any())
        else:
            seen = Counter(both[: len(old)].tolist())
            columns += [both == value for value, _ in seen.most_common(_MOST_CATEGORIES)]
            is_novel |= np.fromiter((cell not in seen for cell in both[len(old) :]), bool)
    if not wanted and names is None:
        raise ValueError(
            f"the history ({_some(history)}) and the table of tasks ({_some(new)}) have no "
            "column in common: give a feature the same name in both, or give only the number of "
            "tasks"
        )
    if len(used) > _MOST_FEATURES:
        raise ValueError(f"there are {len(used):,} features: name at most {_MOST_FEATURES}")
    used.sort(key=lambda name: wanted.index(_plain(name)))
    matrix = np.array(columns, float).T
    return Features(matrix, amounts, tuple(used), left_out, is_novel, is_blank)


def _unfit(name: str, old: NDArray[Any], new: NDArray[Any], target: str | None) -> str | None:
    if name == target or name.startswith("%") or _AFTER_THE_RUN.match(_plain(name)):
        return "known only after the run"
    if _is_empty(new):
        return "empty in the table of tasks"
    if _is_empty(old):
        return "empty in the history"
    distinct = len(np.unique(old) if old.dtype == float else set(old.tolist()))
    if old.dtype == float:
        # Whole numbers with no repeat and few gaps count the tasks.
        span = np.ptp(old) if distinct == len(old) and not (old % 1).any() else np.inf
        is_name = bool(span < 1.5 * (len(old) + len(new))) and len(set(new.tolist())) == len(new)
    else:
        is_name = distinct > max(len(old) / 2, _MOST_CATEGORIES)
    is_named_so = _IDENTIFIER.search(_plain(name)) and distinct > len(old) / 2
    return "an identifier" if is_name or is_named_so else None


def _typed(column: NDArray[Any]) -> NDArray[Any]:
    """Sizes such as 1.5G are numbers."""
    if column.dtype != float:
        with suppress(ValueError):
            return np.fromiter((np.nan if c is None else memory_size(c) for c in column), float)
    return column


def _joined(name: str, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    if old.dtype != new.dtype:
        (numbers, words), where = (old, new), "the table of tasks"
        if new.dtype == float:
            (numbers, words), where = (new, old), "the history"
        if not _is_empty(numbers):
            word = next((c for c in words if c and not re.fullmatch(r"[-+.\deE]+", c)), words[0])
            raise ValueError(
                f"column {name!r} holds words in {where}, such as {word!r}, and numbers in the "
                "other table: write it alike in both, or leave it out with features= (--feature)"
            )
        old, new = (np.full(len(c), None) if c is numbers else c for c in (old, new))
    if old.dtype == float and np.isinf(both := np.r_[old, new]).any():
        raise ValueError(f"column {name!r} holds {both[np.isinf(both)][0]}: give finite numbers")
    return np.concatenate([old, new])


def _require_comparable(
    name: str, written: tuple[NDArray[Any], NDArray[Any]], old: Floats, new: Floats
) -> None:
    """A missing unit would pass for a task far larger or smaller than it is."""
    if written[0].dtype != written[1].dtype and not (_is_empty(old) or _is_empty(new)):
        sized = next(cell for column in written if column.dtype != float for cell in column if cell)
        raise ValueError(
            f"column {name!r} has units in one table, as in {sized!r}, and bare numbers in the "
            "other: write it alike in both"
        )


def _is_empty(column: NDArray[Any]) -> bool:
    return bool(column.dtype == float and np.isnan(column).all())


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", str(name).lower()).strip("_")


def _some(names: Any) -> str:
    listed = list(names)
    return ", ".join(map(repr, listed[:8])) + ", ..." * (len(listed) > 8) or "none but its times"
