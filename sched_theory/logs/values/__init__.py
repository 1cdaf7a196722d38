"""From the text of cells to run times, timestamps and outcomes."""

from .times import read_times

__all__ = ["read_times"]
