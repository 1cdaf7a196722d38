"""Pictures. Each function takes `ax=` and returns the axes; `report_figure` makes a figure."""

from .progress import occupancy, remaining_work
from .scaling import sizing
from .sheets import report_figure
from .timelines import occupancy_timeline, runtime_by_start

__all__ = [
    "occupancy",
    "occupancy_timeline",
    "remaining_work",
    "report_figure",
    "runtime_by_start",
    "sizing",
]
