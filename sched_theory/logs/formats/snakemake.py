"""Snakemake's benchmark files: one a job, with a row for each repeat."""

import json
import re

import polars as pl

from ..errors import BadCell
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import find_layout, read_rows
from ..tables.choices import run_time_column
from ..values import read_times

JSON_ROW = r'\{.*"h:m:s": '


def recognises(source: Source, settings: Settings) -> bool:
    if source.shows(JSON_ROW):
        return True
    layout = find_layout(source.head, None)
    return layout.has("s") and layout.has("h:m:s")


def read(source: Source, settings: Settings) -> Records:
    if source.shows(JSON_ROW):
        records = _json_lines(source)
    else:
        layout = find_layout(source.head, None)
        columns = {
            "elapsed": run_time_column(layout, settings.column or "s"),
            "stage": layout.index("rule_name", "rule"),
        }
        records = read_rows(source, layout, columns, verbatim=layout.separator == "\t")
    # Unless the benchmarks are extended, only the file's path says which rule ran.
    records.set(name=pl.lit(re.sub(r"(\.(benchmark|tsv|txt|jsonl|gz))+$", "", source.label)))
    read_times(records, settings)
    return records


def _json_lines(source: Source) -> Records:
    rows = []
    for line, text in source.lines().rows():
        try:
            row = json.loads(text)
            rows.append((line, str(row["s"]), row.get("rule_name")))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise BadCell(line, "this is no JSON object with the run time 's'") from None
    schema = {"line": pl.UInt32, "elapsed": pl.String, "stage": pl.String}
    table = pl.DataFrame(rows, schema, orient="row")
    return Records(table.drop("stage") if table["stage"].has_nulls() else table, "s")
