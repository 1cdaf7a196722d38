"""The rule in the path of a plain Snakemake benchmark, which says it nowhere else."""

import polars as pl

from .kinds import log_times, variance_within

_CUTS = [f"^({head})[{mark}](.+)$" for mark in "/._" for head in (".+?", ".+")]


def rules_in(rows: pl.DataFrame) -> pl.Series | None:
    """Paths are such as align/liver, liver/align or liver.align. None if they show no rules.

    The right cut leaves the fewest different parts. Of its two sides, the rule is the one that
    says more about the run time.
    """
    paths, logs = rows["name"], log_times(rows["elapsed"].fill_null(0).to_numpy())
    cuts = ([paths.str.extract(cut, side).fill_null(paths) for side in (1, 2)] for cut in _CUTS)
    sides = min(cuts, key=lambda sides: sum(side.n_unique() for side in sides))
    repeated = [side for side in sides if side.n_unique() <= 0.6 * paths.n_unique()]

    def unexplained(side: pl.Series) -> float:
        return variance_within(logs, side.rank("dense").cast(pl.Int64).to_numpy())

    return min(repeated, key=unexplained, default=None)
