"""Between a log's seconds and the dates that people read and write."""

from datetime import UTC, datetime

from .._core.units import LONGEST_TIME

_DATES = (6e8, 2e11)
"""Seconds since 1970 in this range are dates. Smaller ones count from the start of a run."""


def as_date(seconds: float, zoneless: bool) -> datetime | None:
    """As the log would write it, or else in this machine's zone. None if the log has no dates."""
    if not _DATES[0] < seconds < _DATES[1]:
        return None
    date = datetime.fromtimestamp(round(seconds), UTC)
    return date.replace(tzinfo=None) if zoneless else date.astimezone()


def as_seconds(now: datetime | float | str, last: float, zoneless: bool) -> float:
    """A moment on the clock of a log whose latest time is `last`."""
    try:
        if abs(number := float(now)) <= LONGEST_TIME:  # type: ignore[arg-type]
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    try:
        date = datetime.now() if now == "now" else datetime.fromisoformat(str(now))
    except ValueError:
        raise ValueError(
            f"now is {now!r}: write it like 2026-03-02T14:30, as 'now', or in the log's seconds"
        ) from None
    if as_date(last, zoneless) is None:
        raise ValueError(f"now is {now!r}, and the log has no dates: give it in the log's seconds")
    # A log that names no zone is taken to be in this machine's.
    if zoneless:
        date = (date.astimezone() if date.tzinfo else date).replace(tzinfo=UTC)
    return date.timestamp()


def written(seconds: float, zoneless: bool) -> str:
    """For people."""
    date = as_date(seconds, zoneless)
    return f"{date:%Y-%m-%d %H:%M:%S %Z}".strip() if date else f"{seconds:,.1f} s"
