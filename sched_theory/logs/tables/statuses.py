"""How the tasks of a table ended, from whichever of its columns say so."""

import polars as pl

from ..records import Records
from ..settings import Settings
from ..tasklog import Outcome
from ..values.cells import MISSING_SPELLINGS
from ..values.outcomes import from_exit_text, meaning_of, read_statuses

_TRUE = ["1", "1.0", "true", "t", "yes", "y", "x"]
_FALSE = ["0", "0.0", "false", "f", "no", "n"]
_MOST_STATUSES = 20
_OUTCOME = pl.col("outcome")


def read_outcomes(records: Records, settings: Settings) -> None:
    """Set `outcome`. A task has completed only if no column says otherwise."""
    _find_status(records)
    if "status" in records:
        records.set(status=pl.when(_is_given("status")).then("status"))
        read_statuses(records, settings.success, any_words=True)
    elif settings.success and "*" not in settings.success:
        raise ValueError("there is no column named status or state: leave out --success")
    if "exit" in records and not settings.success:
        _add(records, from_exit_text(pl.col("exit")))
    if "outcome" in records and (records.rows["outcome"] == Outcome.COMPLETED).any():
        records.set(outcome=_OUTCOME.fill_null(Outcome.CENSORED))  # it never said how it ended
    if "error" in records:
        error = pl.col("error").str.to_lowercase()
        is_message = error.str.contains("[a-z]{4}") & _is_given("error") & ~error.is_in(_FALSE)
        _add(records, pl.when(is_message).then(Outcome.FAILED))
    for flag, outcome in ("failed", Outcome.FAILED), ("censored", Outcome.CENSORED):
        if flag in records and not _holds_limits(records, flag):
            records.mark(pl.col(flag).str.to_lowercase().is_in(_TRUE), outcome)


def _find_status(records: Records) -> None:
    """'result' and 'finished' are statuses only where their cells say so."""
    for role in "result", "end":
        if role in records and "status" not in records:
            words = records.rows[role].drop_nulls().head(1000).unique()
            if 0 < len(words) <= _MOST_STATUSES and None not in map(meaning_of, words):
                records.rows = records.rows.rename({role: "status"})


def _holds_limits(records: Records, flag: str) -> bool:
    """A column 'timeout' may say how long a task was given, not whether it ran out."""
    return (records.rows[flag].cast(pl.Float64, strict=False) > 1).any()


def _is_given(role: str) -> pl.Expr:
    return ~pl.col(role).is_in(MISSING_SPELLINGS)


def _add(records: Records, outcome: pl.Expr) -> None:
    """Let another column speak of the tasks that so far count as completed."""
    if "outcome" in records:
        is_open = _OUTCOME.fill_null(Outcome.COMPLETED) == Outcome.COMPLETED
        outcome = pl.when(is_open).then(outcome.fill_null(_OUTCOME)).otherwise(_OUTCOME)
    records.set(outcome=outcome)
