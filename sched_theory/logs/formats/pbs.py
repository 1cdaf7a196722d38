"""Accounting logs of PBS Professional, OpenPBS and Torque: date;type;job;key=value ..."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times
from ..values.amounts import amount, number, time_limits
from ..values.outcomes import exit_code, from_exit, whole_number
from ..values.ranges import range_size

_RECORD = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;]*);"
_KEYS = {
    "elapsed": r"resources_used\.walltime=(\S+)",
    "start": r"start=(\d+)",
    "end": r"end=(\d+)",
    "exit": r"Exit_status=(-?\d+)",
    "name": r"jobname=(\S+)",
    "cores": r"Resource_List\.ncpus=(\d+)",
    "places": r"exec_host=(\S+)",
    "node_list": r"Resource_List\.nodes=(\S+)",
    "nodes": r"Resource_List\.nodect=(\d+)",
    "gpus": r"Resource_List\.ngpus=(\d+)",
    "memory": r"Resource_List\.mem=(\S+)",
    "core_memory": r"Resource_List\.pmem=(\S+)",
    "peak_memory": r"resources_used\.mem=(\S+)",
    "time_limit": r"Resource_List\.walltime=(\S+)",
    "submit": r"ctime=(\d+)",
}
# Out of wall time: -29 in PBS Professional, -11 in Torque. Above 256 the rest is a signal.
_OUT_OF_TIME = [-29, -11]
_SIGNALLED = 256


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(_RECORD)


def read(source: Source, settings: Settings) -> Records:
    if source.unfinished and not _is_whole(source.unfinished):
        raise source.cut_off()
    text, kind = pl.col("text"), pl.col("type")
    records = Records(source.lines(), "resources_used.walltime", counts_threads=True)
    records.set(type=text.str.extract(f"^{_RECORD}", 1), id=text.str.extract(f"^{_RECORD}", 2))
    is_array = pl.col("id").str.contains("[]", literal=True)
    # An abort gives only the local time at which it was written.
    written = text.str.head(19).str.to_datetime("%m/%d/%Y %H:%M:%S", strict=False).dt.epoch("s")
    aborted = pl.when(kind == "A").then(written).backward_fill().over("id")
    records.set(until_abort=aborted - written, name=text.str.extract(f"[; ]{_KEYS['name']}"))
    deleted = records.rows.filter(kind.is_in(["A", "D"]) & ~is_array)
    unlisted = _arrays(records.rows), deleted.select("line", "id", tasks=pl.lit(0, pl.Int64))
    only_queued = ~kind.is_in(["S", "E", "R", "A", "D"]).any().over("id") & (kind == "Q")
    records.skip_waiting(only_queued & ~is_array & pl.struct("id", "type").is_last_distinct())
    records.waiting = pl.concat([records.waiting, *unlisted], how="diagonal")
    records.skip(~kind.is_in(["S", "E", "R"]).fill_null(False), "neither starts nor ends a job")
    records.skip(is_array, "array, counted by its subjobs")
    records.set(**{role: text.str.extract(f"[; ]{key}") for role, key in _KEYS.items()})
    has_ended = (kind != "S").any().over("id", "start")
    records.skip((kind == "S") & has_ended, "start of a job whose end is logged")
    code = whole_number(pl.col("exit"))
    signal = pl.when(code > _SIGNALLED).then(code - _SIGNALLED)
    stopped = (kind != "E") | code.is_in(_OUT_OF_TIME) | code.is_null()
    records.set(outcome=pl.when(stopped).then(Outcome.CENSORED).otherwise(from_exit(code, signal)))
    records.set(exit_code=exit_code(code, signal), task=pl.col("id"))
    _read_resources(records)
    read_times(records, replace(settings, stamp_unit=1.0))
    if "start" in records:
        span = (pl.col("end") - pl.col("start")).fill_null(pl.col("until_abort"))
        records.set(elapsed=pl.col("elapsed").fill_null(span))
    return records


def _arrays(rows: pl.DataFrame) -> pl.DataFrame:
    """For `Records.waiting`. PBS Professional logs an array's range, and Torque each subjob."""
    kind, is_parent = pl.col("type"), pl.col("id").str.contains("[]", literal=True)
    members = rows.with_columns(array=pl.col("id").str.extract(r"^(\d+)\[")).drop_nulls("array")
    stated = pl.col("text").filter(is_parent).str.extract(r"[; ]array_indices=([\d,:-]+)")
    arrays = members.group_by("array", maintain_order=True).agg(
        pl.first("line"),
        pl.col("name").drop_nulls().first(),
        indices=stated.drop_nulls().last(),
        is_over=(is_parent & kind.is_in(["E", "A", "D"])).any(),
        is_listed=(~is_parent & (kind == "Q")).any(),
    )
    sizes = pl.Series([text and range_size(text) for text in arrays["indices"]], dtype=pl.Int64)
    tasks = pl.coalesce(pl.when("is_over").then(0), sizes, pl.when("is_listed").then(0))
    return arrays.select("line", "name", "array", "indices", tasks=tasks)


def _read_resources(records: Records) -> None:
    """Torque may leave ncpus out, or at 1, and give the cores in `nodes` and `exec_host`."""

    def count(column: str, counter: Callable[[str], int]) -> pl.Expr:
        known = {cell: counter(cell) for cell in records.rows[column].drop_nulls().unique()}
        return pl.col(column).replace_strict(known, default=None, return_dtype=pl.Float64)

    cores = pl.max_horizontal(
        number(pl.col("cores")),
        count("places", _cores_at),
        count("node_list", partial(_on_all_nodes, "ppn", 1)),
    )
    records.set(
        host=pl.col("places").str.extract("^([^/]+)"),
        cores=cores,
        gpus=number(pl.col("gpus")).fill_null(
            count("node_list", partial(_on_all_nodes, "gpus", 0))
        ),
        memory=amount(pl.col("memory")).fill_null(amount(pl.col("core_memory")) * cores),
        peak_memory=amount(pl.col("peak_memory")),
        time_limit=time_limits(records.rows["time_limit"]),
    )


def _cores_at(places: str) -> int:
    """Of n1/0*8+n2/0*8 in PBS Professional, and of n1/0-7 or n1/0+n1/1 in Torque."""
    placements = re.findall(r"/([\d,-]+)(?:\*(\d{1,9}))?", places)
    return sum(int(times) if times else range_size(indices) for indices, times in placements)


def _on_all_nodes(key: str, default: int, nodes: str) -> int:
    """Of 2:ppn=8:gpus=1+n7:ppn=4."""
    total = 0
    for part in nodes.split("+"):
        count, per_node = re.match(r"(\d{1,9})(:|$)", part), re.search(rf":{key}=(\d{{1,9}})", part)
        total += (int(count[1]) if count else 1) * (int(per_node[1]) if per_node else default)
    return total


def _is_whole(line: str) -> bool:
    """Whether a line has all that is read from a record of its type."""
    record = re.match(_RECORD, line)
    needed = {"S": r" start=\d+ ", "E": r"used\.walltime=\d+:\d\d:\d\d", "R": r" Exit_status="}
    return bool(record and re.search(needed.get(record[1], ""), line))
