"""Run real tasks on Parsl. Plans and their forecasts need no Parsl; only `run` loads it."""

from .backends import Allocation, Cluster, Local
from .files import read_plan
from .plans import Plan, pipelines
from .previews import Preview, preview
from .reports import Interrupted, Progress, RunReport
from .running import run

__all__ = [
    "Allocation",
    "Cluster",
    "Interrupted",
    "Local",
    "Plan",
    "Preview",
    "Progress",
    "RunReport",
    "pipelines",
    "preview",
    "read_plan",
    "run",
]
