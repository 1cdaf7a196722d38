"""How tasks ended, from words and from exit codes."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import polars as pl

from ..records import NEVER_STARTED, Records
from ..tasklog import Outcome
from .cells import CELL, mapped

_WAITING = -1
_UNKNOWN = -2
_RUNNING = -3
_PASSED_OVER = -4
_MOST_NAMED = 10
_MEANINGS = {
    word: int(meaning)
    for meaning, words in {
        Outcome.COMPLETED: "completed complete done ok success succeeded successful finished "
        "passed pass execdone true t yes y good cd",
        Outcome.CENSORED: "killed cancelled canceled aborted timeout timedout timelimit walltime "
        "deadline preempted evicted terminated interrupted stopped censored incomplete unfinished "
        "requeued resizing nodefail to ca nf pr",
        _RUNNING: "running started active inprogress completing suspended r",
        Outcome.FAILED: "failed fail failure error errored crashed outofmemory oom oomkilled "
        "bootfail false f no n bad",
        _WAITING: "pending queued new submitted waiting held notstarted pd",
        _PASSED_OVER: "skipped revoked",
    }.items()
    for word in words.split()
}
# Sent from outside: HUP, INT, KILL, USR1, USR2, ALRM, TERM and XCPU.
_STOP_SIGNALS = [1, 2, 9, 10, 12, 14, 15, 24]
# timeout(1), and a shell's 128 + signal. 137 is left out: it mostly means out of memory.
STOP_CODES = [124, *(128 + signal for signal in _STOP_SIGNALS if signal != 9)]


def from_exit(code: pl.Expr, signal: pl.Expr | None = None) -> pl.Expr:
    """The outcome for an exit code and, where it is logged apart, the signal."""
    signal = pl.lit(0) if signal is None else signal.fill_null(0)
    return (
        pl.when(signal.is_in(_STOP_SIGNALS) | code.is_in(STOP_CODES))
        .then(Outcome.CENSORED)
        .when((code != 0) | (signal != 0))
        .then(Outcome.FAILED)
        .when(code == 0)
        .then(Outcome.COMPLETED)
    )


def from_exit_text(text: pl.Expr) -> pl.Expr:
    """The outcome for a code, for Slurm's code:signal, or for Python's minus a signal."""
    return from_exit(*_code_and_signal(text))


def exit_code(code: pl.Expr, signal: pl.Expr) -> pl.Expr:
    """One number for both, as a shell gives it. Slurm's signal 125 is a kill for memory."""
    signalled = 128 + signal.replace(125, 9)
    return pl.when(signal > 0).then(signalled).when(code >= 0).then(code).cast(pl.Float64)


def exit_code_in(text: pl.Expr) -> pl.Expr:
    """The same, of what `from_exit_text` reads."""
    return exit_code(*_code_and_signal(text))


def _code_and_signal(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    parts = text.str.split_exact(":", 1)
    code, signal = whole_number(parts.struct[0]), whole_number(parts.struct[1])
    return code, pl.when(code < -1).then(-code).otherwise(signal)


def whole_number(text: pl.Expr) -> pl.Expr:
    """An integer, also where a spreadsheet wrote 0.0; null for any other text."""
    return text.str.replace(",", ".").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)


def meaning_of(status: str) -> int | None:
    """What a status says: 'CANCELLED by 501' and 'OUT_OF_ME+' are known too."""
    text = unicodedata.normalize("NFKC", re.sub(r"\x1b\[[\d;]*m", "", status)).lower()
    word = re.sub(r"[\W_]", "", re.split(r" by\b|[(:]", text)[0])
    if word and word not in _MEANINGS and text.endswith("+"):
        word = next((whole for whole in _MEANINGS if whole.startswith(word)), word)
    return _MEANINGS.get(word)


def read_statuses(records: Records, success: tuple[str, ...], *, any_words: bool = False) -> None:
    """Set `outcome` from the column `status`, and skip the rows of tasks that never ran.

    A tool's words are all known, so another marks a damaged row. A table may have `any_words`.
    """
    statuses = records.rows["status"].drop_nulls().unique(maintain_order=True).to_list()
    meanings = {status: meaning_of(status) for status in statuses}
    if success:
        meanings = _with_success(meanings, success)
    elif all(meaning is None for meaning in meanings.values()):
        _read_codes(records, statuses)
        return
    known = {status: meaning for status, meaning in meanings.items() if meaning is not None}
    if any_words and len(known) < len(meanings):
        raise _unknown([status for status in statuses if status not in known])
    read = CELL.replace_strict(known, default=_UNKNOWN, return_dtype=pl.Int8)
    records.set(outcome=mapped(records.rows["status"], pl.when(CELL.is_not_null()).then(read)))
    records.skip(pl.col("outcome") == _UNKNOWN, "unknown status (see --success)")
    if _PASSED_OVER in known.values():
        records.skip(pl.col("outcome") == _PASSED_OVER, NEVER_STARTED)
    if _WAITING in known.values():
        records.skip_waiting(pl.col("outcome") == _WAITING)
    if _RUNNING in known.values():
        records.mark_running(pl.col("outcome") == _RUNNING)


def _with_success(
    meanings: dict[str, int | None], success: tuple[str, ...]
) -> dict[str, int | None]:
    """The user's statuses are completions, and any other with no known meaning is a failure."""
    wanted = {status.lower() for status in success}
    if "*" in wanted:
        wanted |= {status.lower() for status, known in meanings.items() if known is None}
    elif meanings and not wanted & {status.lower() for status in meanings}:
        raise ValueError(f"no task has the status {success[0]!r}: choose from {_listed(meanings)}")
    return {
        status: 0 if status.lower() in wanted else int(Outcome.FAILED if known is None else known)
        for status, known in meanings.items()
    }


def _read_codes(records: Records, statuses: list[str]) -> None:
    """A status column with no word that is known: exit codes, or something else altogether."""
    codes = set(pl.select(whole_number(pl.lit(pl.Series(statuses, dtype=pl.String)))).to_series())
    if codes == {0, 1}:
        raise ValueError(
            "the status is 0 or 1, and either could mean completed: "
            "say which with success= or --success"
        )
    if 0 in codes:
        records.set(outcome=from_exit_text(pl.col("status")))
    elif len(statuses) > 1:
        raise _unknown(statuses)


def _unknown(statuses: list[str]) -> ValueError:
    return ValueError(
        f"the status can be {_listed(statuses)}, whose meaning is unknown: name those that mean "
        "completed with success= or --success, or give '*' if all do"
    )


def _listed(statuses: Iterable[str]) -> str:
    return ", ".join(repr(status[:40]) for status in islice(statuses, _MOST_NAMED))
