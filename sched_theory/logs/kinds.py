"""Kinds of task: choosing them by name, and noticing when they differ."""

import re
from collections.abc import Sequence

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import Table
from .._core.units import format_duration

_VERY_DIFFERENT = 3.0
_EXPLAINED_SHARE = 0.25
_MOST_LISTED = 20
_LONGEST_LABEL = 60


def name_pattern(name: str) -> str:
    """A regular expression for a whole name in any case, with the wildcards * and ?."""
    literal = re.sub(r"[\\.+()|\[\]{}^$]", r"\\\g<0>", name)
    return f"(?is)^{literal.replace('*', '.*').replace('?', '.')}$"


def unknown_name(name: str, kinds: Sequence[str]) -> ValueError:
    """The error for a name that no task has."""
    if not kinds:
        return ValueError(f"the log has no names or stages, so no {name!r}: leave the name out")
    listed = ", ".join(map(repr, kinds[:_MOST_LISTED])) + ", ..." * (len(kinds) > _MOST_LISTED)
    return ValueError(f"no task has the name or stage {name!r}: choose from {listed}")


def short_label(name: str) -> str:
    """A name on one line, short enough for a table or a legend."""
    line = " ".join(name.split()) or "(no name)"
    line = line if line.isprintable() else repr(line)[1:-1]
    half = _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[: half - 3]}...{line[-half:]}"


def log_times(durations: Floats) -> Floats:
    """Logarithms of run times, where a time rounded to zero counts as the least of the others."""
    return np.log(np.maximum(durations, durations.min(where=durations > 0, initial=1e100)))


def differ_widely(durations: Floats, kind: Ints) -> bool:
    """Whether typical run times differ threefold, and the kind explains much of their spread."""
    tasks = np.bincount(kind)
    seen = tasks > 0
    if not 2 <= seen.sum() <= len(durations) / 2:
        return False
    logs = log_times(durations)
    means = np.bincount(kind, logs) / np.maximum(tasks, 1)
    far_apart = np.ptp(means[seen]) >= np.log(_VERY_DIFFERENT)
    most_within = (1 - _EXPLAINED_SHARE) * logs.var(ddof=1)
    return bool(far_apart and variance_within(logs, kind) <= most_within)


def variance_within(values: Floats, kind: Ints) -> float:
    """About the mean of each value's own kind."""
    tasks = np.bincount(kind)
    means = np.bincount(kind, values) / np.maximum(tasks, 1)
    return float(np.sum((values - means[kind]) ** 2) / (len(values) - np.count_nonzero(tasks)))


def kind_table(durations: Floats, kind: Ints, kinds: Sequence[str]) -> Table:
    """The kinds that took the most time."""
    work = np.bincount(kind, durations)
    present = np.flatnonzero(np.bincount(kind))
    ranked = present[np.argsort(-work[present], kind="stable")]
    groups = [(short_label(kinds[k]), durations[kind == k]) for k in ranked[:_MOST_LISTED]]
    if len(rest := ranked[_MOST_LISTED:]):
        groups.append((f"({len(rest):,} more)", durations[np.isin(kind, rest)]))
    rows = [
        [
            label,
            f"{len(times):,}",
            *(format_duration(float(measure(times))) for measure in (np.median, np.mean, np.max)),
            f"{times.sum() / (work.sum() or 1):.1%}",
        ]
        for label, times in groups
    ]
    return Table(["kind", "tasks", "median", "mean", "longest", "of the work"], rows)
