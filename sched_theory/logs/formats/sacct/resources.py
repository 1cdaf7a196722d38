"""What Slurm's jobs asked for and were given."""

import polars as pl

from ...records import Records
from ...tables import Layout
from ...values.amounts import MIB, amount, number, time_limits
from ...values.outcomes import exit_code_in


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
        own = (name, number(pl.col(name)).fill_null(amount(pl.col(name))))  # 2K is 2,048
        if name in records and not records.rows[name].str.ends_with("K").any():
            own = (name, number(pl.col(name)))
        first_of(name, own, ("tres", amount(tracked(resource))))
    first_of("cores", ("cores", pl.col("cores")), ("asked_cores", amount(pl.col("asked_cores"))))
    cores, nodes = (pl.col(n) if n in records else pl.lit(1.0) for n in ("cores", "nodes"))
    # Before Slurm 21.08, ReqMem ends in c or n: for each core, or for each node.
    each = pl.when(asked.str.ends_with("c")).then(cores).when(asked.str.ends_with("n")).then(nodes)
    in_all = amount(asked.str.strip_chars_end("cn"), MIB) * each.otherwise(1)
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
