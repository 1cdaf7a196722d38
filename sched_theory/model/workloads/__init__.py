"""The tasks to come. A new kind of workload is one file here, with a subclass of `Workload`."""

from .base import Drawn, Workload
from .draws import Draws
from .given import GivenTasks
from .individual import IndividualTasks, TaskLaws
from .paired import CoupledStages, ResampledTasks

__all__ = [
    "CoupledStages",
    "Drawn",
    "Draws",
    "GivenTasks",
    "IndividualTasks",
    "ResampledTasks",
    "TaskLaws",
    "Workload",
]
