"""GNU parallel's --joblog."""

from dataclasses import replace

import polars as pl

from ..files import NotALog
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, read_rows
from ..values import read_times
from ..values.cells import CELL, mapped
from ..values.outcomes import exit_code, from_exit, whole_number

_HEADER = "Seq Host Starttime JobRuntime Send Receive Exitval Signal Command"
_RUN_TIME = ("JobRuntime", "Runtime")
_ROW = r"\d+\t\S+\t\d+\.\d{3}\t *\d+\.\d{3}(\t-?\d+){4}\t"
_PROGRAM = r"^(?:(?:\S*/)?(?:python[\d.]*|bash|sh|perl|Rscript|julia|srun) +)?\S+"


def recognises(source: Source, settings: Settings) -> bool:
    layout = _layout(source)
    return layout.has(*_RUN_TIME) and layout.has("Seq") and layout.has("Exitval")


def read(source: Source, settings: Settings) -> Records:
    if not recognises(source, settings):
        raise NotALog("a joblog has the columns Seq, JobRuntime and Exitval: check the format")
    layout = _layout(source)
    columns = {
        "elapsed": layout.index(*_RUN_TIME),
        "start": layout.index("Starttime"),
        "number": layout.index("Seq"),
        "host": layout.index("Host"),
        "exit": layout.index("Exitval"),
        "signal": layout.index("Signal"),
        "name": layout.index("Command"),
    }
    records = read_rows(source, layout, columns, verbatim=True)
    signal = whole_number(pl.col("signal")) if "signal" in records else pl.lit(0)
    code = whole_number(pl.col("exit"))
    records.set(outcome=from_exit(code, signal), exit_code=exit_code(code, signal))
    records.set(task=pl.col("number"), number=whole_number(pl.col("number")))
    records.numbers = records.rows["number"].drop_nulls()
    if "name" in records:
        # A pattern with no group is matched several times as fast.
        program = mapped(records.rows["name"], CELL.str.extract(_PROGRAM, 0))
        records.set(stage=program, task=pl.col("task").hash(1) ^ pl.col("name").hash(2))
    read_times(records, settings)
    return records


def _layout(source: Source) -> Layout:
    layout = find_layout(source, None)
    if not layout.has_header and source.shows(_ROW):
        return replace(layout, separator="\t", names=tuple(_HEADER.split()))
    return layout
