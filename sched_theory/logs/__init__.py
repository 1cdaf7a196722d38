"""Logs of run times."""

from .reading import read_log
from .tasklog import TaskLog

__all__ = ["TaskLog", "read_log"]
