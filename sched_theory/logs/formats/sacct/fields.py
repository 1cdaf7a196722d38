"""The fields of `sacct --noheader`, as far as their values show them."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import permutations

from ...._core.units import seconds
from ...settings import Settings
from ...sources import Source
from ...tables import Layout, find_layout
from ...values.outcomes import meaning_of

CLOCK = r"(\d{1,6}-)?\d\d:[0-5]\d:[0-5]\d"
STAMP = r"\d{4}-\d\d-\d\dT[\d:]{8}|Unknown|None"
UNCLEAR = "unclear"
"""The name of a column of times that could be any of several fields."""
_JOB_ID = r"\d+(_\d+|_\[.*|\+\d+)?(\.[\w.]*)?\+?"
_ROWS = 50
_ROUND_LIMIT = 300
_Column = tuple[str, ...]


def sacct_layout(source: Source, settings: Settings) -> Layout:
    """The table's layout, with sacct's names for the columns that are known by what they hold."""
    layout = find_layout(source, None)
    if layout.has_header or len(layout.names) < 2:
        return layout
    rows = [layout.cells(line) for line in source.head[layout.first_row :][:_ROWS]]
    columns = list(zip(*(row for row in rows if len(row) == len(layout.names)), strict=True))

    def holding(pattern: str) -> dict[int, _Column]:
        return {i: c for i, c in enumerate(columns) if all(re.fullmatch(pattern, x) for x in c)}

    states = [i for i, c in holding(r"[A-Z_]{4,}.*").items() if meaning_of(c[0]) is not None]
    clocks = {i: [seconds(x) for x in c] for i, c in holding(CLOCK).items()}
    if not (states or (clocks and layout.separator in "| ")):
        return layout
    names = dict.fromkeys([*clocks, *holding(STAMP)], UNCLEAR)
    names |= _times(clocks, holding(STAMP), list(holding(r"[1-9]\d{0,3}").values()))
    if chosen := [i for i, number in enumerate(layout.names) if number == settings.column]:
        names = {i: n for i, n in names.items() if n != "Elapsed"} | {chosen[0]: "Elapsed"}
    names |= dict.fromkeys(states[:1], "State")
    names |= dict.fromkeys([i for i in holding(_JOB_ID) if i not in names][:1], "JobID")
    return replace(layout, names=tuple(names.get(i, n) for i, n in enumerate(layout.names)))


def _times(
    clocks: dict[int, list[float]], stamps: dict[int, _Column], counts: list[_Column]
) -> dict[int, str]:
    """Timelimit and CPUTime look like Elapsed, and Submit like Start, so they must bear it out."""
    pairs = [
        ({a: "Start", b: "End"}, spans)
        for a, b in permutations(stamps, 2)
        if (spans := _spans(stamps[a], stamps[b])) and min(spans.values()) >= 0
    ]
    for names, spans in pairs:
        for i, clock in clocks.items():
            agreeing = sum(abs(clock[row] - span) <= 1 for row, span in spans.items())
            if agreeing >= 0.8 * len(spans) and any(spans.values()):
                return names | {i: "Elapsed"}
    if len(stamps) >= 2:
        for names, spans in pairs if len(stamps) == 2 and clocks else ():
            if all(_bounds(clock, spans) for clock in clocks.values()):
                return names
        return {}
    free = [i for i, clock in clocks.items() if not _is_limit(clock)]
    if len(free) != 1 or any(_is_multiple(clocks[free[0]], count) for count in counts):
        return {}
    return {free[0]: "Elapsed"}


def _spans(starts: _Column, ends: _Column) -> dict[int, float]:
    """By row, where both are given."""
    return {
        row: (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
        for row, (start, end) in enumerate(zip(starts, ends, strict=True))
        if start[0].isdigit() and end[0].isdigit()
    }


def _is_limit(clock: list[float]) -> bool:
    return not any(t % _ROUND_LIMIT for t in clock) and 2 * len(set(clock)) <= len(clock)


def _bounds(clock: list[float], spans: dict[int, float]) -> bool:
    """Whether a column could be the limits or the CPU times of jobs that ran for these spans."""
    if _is_limit(clock):
        return all(span <= clock[row] + _ROUND_LIMIT for row, span in spans.items())
    return all(clock[row] % span == 0 for row, span in spans.items() if span)


def _is_multiple(clock: list[float], counts: _Column) -> bool:
    """As CPUTime is of the cores."""
    cores = list(map(int, counts))
    return max(cores) > 1 and not any(t % n for t, n in zip(clock, cores, strict=True))
