"""The tasks to come. A new kind of workload is a subclass of `Workload`."""

from .base import Drawn, Workload
from .draws import CoupledStages, Draws
from .individual import IndividualTasks, TaskLaws
from .observed import GivenTasks, ObservedTasks, ResampledTasks
from .remainder import Remainder

__all__ = [
    "CoupledStages",
    "Drawn",
    "Draws",
    "GivenTasks",
    "IndividualTasks",
    "ObservedTasks",
    "Remainder",
    "ResampledTasks",
    "TaskLaws",
    "Workload",
]
