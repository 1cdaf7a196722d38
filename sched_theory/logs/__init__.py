"""Logs of run times."""

from .reading import read_log
from .tasklog import Outcome, TaskLog

__all__ = ["Outcome", "TaskLog", "read_log"]
