"""What a log does not state, but its starts and ends show.

That is its separate runs, its tasks in flight, its workers, and its stages and their links. All
of it rests on one count of the tasks that run at once, `occupancy.Occupancy`.
"""

from .reading import as_log, read_log

__all__ = ["as_log", "read_log"]
