"""MPD-Scheduler's XML job files."""

from .jobs import read_jobs

__all__ = ["read_jobs"]
