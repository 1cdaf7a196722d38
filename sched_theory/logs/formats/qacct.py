"""Grid Engine's `qacct -j`: a block of 'key value' lines for each job or array task."""

from dataclasses import replace

import polars as pl

from ..records import NEVER_STARTED, Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times
from ..values.amounts import KIB, amount, number, time_limits
from ..values.outcomes import from_exit, whole_number

_KEYS = {
    "ru_wallclock": "elapsed",
    "start_time": "start",
    "end_time": "end",
    "exit_status": "exit",
    "failed": "failed",
    "jobname": "name",
    "hostname": "host",
    "slots": "cores",
    "pe_taskid": "part",
    "jobnumber": "job",
    "taskid": "index",
    "qsub_time": "submit",
    "maxrss": "peak_memory",
    "ru_maxrss": "peak_kib",
    "category": "asked",
}
# Values of `failed`: by a signal, migrated, rescheduled, over a limit, and killed after it began.
# Univa and Altair tell the limits apart: 44 and 45 are of time, and those of memory are failures.
_STOPPED = [17, 24, 25, 37, 44, 45, 100]


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(r"\s*qname +\S+\s*$") and source.shows(r"\s*jobnumber +\d")


def read(source: Source, settings: Settings) -> Records:
    if source.unfinished.strip().startswith("ru_wallclock"):
        raise source.cut_off()
    key, value = pl.col("key"), pl.col("value")
    fields = (
        source.lines()
        .with_columns(pl.col("text").str.extract_groups(r"(?<key>\S+)\s*(?<value>.*\S)?"))
        .unnest("text")
        .with_columns(block=(key == "qname").cum_sum())
        .filter(key.is_in(list(_KEYS)))
    )
    jobs = fields.group_by("block", maintain_order=True).agg(
        pl.col("line").last(), **{role: value.filter(key == k).first() for k, role in _KEYS.items()}
    )
    records = Records(jobs, "ru_wallclock")
    records.skip(pl.col("part") != "NONE", "task of a parallel job, counted with its job")
    records.skip(pl.col("start") == "-/-", NEVER_STARTED)
    records.skip(pl.col("elapsed").is_null(), "no run time")
    failed, code = (whole_number(pl.col(c).str.extract(r"^(-?\d+)")) for c in ("failed", "exit"))
    records.set(
        outcome=pl.when(failed.is_in(_STOPPED))
        .then(Outcome.CENSORED)
        .when(failed != 0)
        .then(Outcome.FAILED)
        .otherwise(from_exit(code))
    )
    _read_details(records, code)
    read_times(records, replace(settings, dates=settings.dates or "month-first"))
    return records


def _read_details(records: Records, code: pl.Expr) -> None:
    """`category` repeats the job's -l options, whose memory is for each slot."""

    def asked(resource: str) -> pl.Expr:
        return pl.col("asked").str.extract(rf"[ ,](?:{resource})=([^ ,]+)")

    size = asked("h_vmem|h_rss|h_data|m_mem_free|mem_free")
    # Small letters are powers of 1000.
    power = size.str.tail(1).replace_strict({"k": 1, "m": 2, "g": 3}, default=0)
    records.set(
        task=pl.concat_str("job", "index", separator="."),
        exit_code=code,
        memory=(amount(size) * (1000 / KIB) ** power).round() * number(pl.col("cores")),
        peak_memory=amount(pl.col("peak_memory")).fill_null(amount(pl.col("peak_kib"), KIB)),
        gpus=number(asked("gpus?")),
        time_limit=time_limits(records.rows.select(asked("h_rt")).to_series()),
    )
