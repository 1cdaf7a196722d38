"""sacct's fields: which is which under `--noheader`, and the resources that they give."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import permutations

import polars as pl

from ...._core.units import seconds
from ...records import Records
from ...settings import Settings
from ...sources import Source
from ...tables import Layout, find_layout
from ...values.amounts import MIB, amount, number, time_limits
from ...values.outcomes import exit_code_in, meaning_of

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


def resource_columns(layout: Layout) -> dict[str, int | None]:
    """The columns that `read_resources` reads."""
    return {
        "cores": layout.index("AllocCPUS", "NCPUS"),
        "asked_cores": layout.index("ReqCPUS"),
        "tres": layout.index("AllocTRES", "ReqTRES"),
        "gres": layout.index("AllocGRES", "ReqGRES"),
        "nodes": layout.index("NNodes", "AllocNodes", "ReqNodes"),
        "memory": layout.index("ReqMem"),
        "peak_memory": layout.index("MaxRSS"),
        "time_limit": layout.index("Timelimit", "TimelimitRaw"),
    }


def read_resources(records: Records) -> None:
    """Turn them into numbers. What was allocated counts before what was asked for."""

    def first_of(name: str, *values: tuple[str, pl.Expr]) -> None:
        if given := [value for column, value in values if column in records]:
            records.set(**{name: pl.coalesce(given)})

    def tracked(resource: str) -> pl.Expr:
        return tres.str.extract(rf"(?:^|,){resource}=([\d.]+[KMGTP]?)(?:,|$)")

    tres, asked = pl.col("tres"), pl.col("memory")
    for name, resource in ("cores", "cpu"), ("nodes", "node"):
        stated = (name, number(pl.col(name)).fill_null(amount(pl.col(name))))  # 2K is 2,048
        if name in records and not records.rows[name].str.ends_with("K").any():
            stated = (name, number(pl.col(name)))
        first_of(name, stated, ("tres", amount(tracked(resource))))
    first_of("cores", ("cores", pl.col("cores")), ("asked_cores", amount(pl.col("asked_cores"))))
    cores, nodes = (pl.col(n) if n in records else pl.lit(1.0) for n in ("cores", "nodes"))
    # Before Slurm 21.08, ReqMem ends in c or n: for each core, or for each node.
    multiple = (
        pl.when(asked.str.ends_with("c")).then(cores).when(asked.str.ends_with("n")).then(nodes)
    )
    in_all = amount(asked.str.strip_chars_end("cn"), MIB) * multiple.otherwise(1)
    first_of("memory", ("tres", amount(tracked("mem"), MIB)), ("memory", in_all.replace(0, None)))
    gpus = number(tracked("gres/gpu").fill_null(tracked("gres/gpu:[^=,]+")))
    first_of(
        "gpus",
        ("tres", gpus),
        ("gres", number(pl.col("gres").str.extract(r"gpu(?::[^:,]+)?:(\d+)(?:,|$)"))),
        ("tres", pl.when(~tres.str.ends_with("+")).then(0.0)),
    )
    first_of("peak_memory", ("peak_memory", amount(pl.col("peak_memory"))))
    first_of("exit_code", ("exit", exit_code_in(pl.col("exit"))))
    if "time_limit" in records:
        records.set(time_limit=time_limits(records.rows["time_limit"], bare=60))
