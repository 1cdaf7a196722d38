"""Snakemake's benchmark files, one a job with a row for each repeat; or else its own log."""

import json
import re

import polars as pl

from ..files import BadCell
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import find_layout, read_rows
from ..tables.choices import run_time_column
from ..values import read_times
from ..values.amounts import MIB, busy_cores, number
from . import snakemake_runs

JSON_ROW = r'\{.*"h:m:s": '

_DETAILS = {
    "cores": "threads",
    "peak_memory": "max_rss",
    "busy_cores": "mean_load",
    "resources": "resources",
}
_JOB = ("jobid", "wildcards")
_RESOURCES = {
    "memory": ("mem_mb", 1e6),
    "time_limit": ("runtime", 60),
    "gpus": ("(?:nvidia_)?gpu", 1),
}


def recognises(source: Source, settings: Settings) -> bool:
    if source.shows(JSON_ROW) or snakemake_runs.recognises(source):
        return True
    layout = find_layout(source, None)
    return layout.has("s") and layout.has("h:m:s")


def read(source: Source, settings: Settings) -> Records:
    is_log = snakemake_runs.recognises(source)
    records = snakemake_runs.read(source) if is_log else _benchmarks(source, settings)
    read_times(records, settings)
    if "peak_memory" in records:
        records.set(peak_memory=number(pl.col("peak_memory")) * MIB)
    if "busy_cores" in records:
        records.set(busy_cores=busy_cores(pl.col("busy_cores")))
    if "resources" in records:
        asked = pl.col("resources").str.extract
        for role, (key, unit) in _RESOURCES.items():
            records.set(**{role: number(asked(rf"\b{key}(?:['\"]: |=)([\d.]+)")) * unit})
    return records


def _benchmarks(source: Source, settings: Settings) -> Records:
    if source.shows(JSON_ROW):
        records = _json_lines(source)
    else:
        layout = find_layout(source, None)
        columns = {
            "elapsed": run_time_column(layout, settings.column or "s"),
            "stage": layout.index("rule_name", "rule"),
            **{role: layout.index(name) for role, name in _DETAILS.items()},
        }
        records = read_rows(source, layout, columns, verbatim=layout.separator == "\t")
    # Unless the benchmarks are extended, only the file's path says which rule ran.
    records.set(name=pl.lit(re.sub(r"(\.(benchmark|tsv|txt|jsonl|gz))+$", "", source.label)))
    return records


def _json_lines(source: Source) -> Records:
    rows, jobs = [], []
    for line, text in source.lines().rows():
        try:
            row = json.loads(text)
            details = (str(row.get(name)) for name in _DETAILS.values())
            rows.append((line, str(row["s"]), row.get("rule_name"), *details))
            jobs.append((line, *(str(row.get(name, "")) for name in _JOB)))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise BadCell(line, "this is no JSON object with the run time 's'") from None
    schema = {"line": pl.UInt32, "elapsed": pl.String, "stage": pl.String}
    schema |= dict.fromkeys(_DETAILS, pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    if table["stage"].has_nulls():
        return Records(table.drop("stage"), "s")
    others = pl.DataFrame(jobs, {"": pl.Int64} | dict.fromkeys(_JOB, pl.String), orient="row")
    return Records(table, "s", sheets=[(0, others.clone)])
