"""How long, how idle and how many nodes, for many tasks with random run times."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .answers import Forecast, Simulation
from .forecasting import forecast, simulate
from .laws import Law, Pipeline, pipeline, runtimes
from .logs import TaskLog, read_log
from .montecarlo import Schedule, schedule
from .sizing import (
    Advice,
    ArrayAdvice,
    InfeasibleError,
    SavingCurve,
    advise,
    advise_array,
    saving_curve,
)
from .theory.residuals import Residual, residual

__all__ = [
    "Advice",
    "ArrayAdvice",
    "Forecast",
    "InfeasibleError",
    "Law",
    "Pipeline",
    "Residual",
    "SavingCurve",
    "Schedule",
    "Simulation",
    "TaskLog",
    "advise",
    "advise_array",
    "forecast",
    "pipeline",
    "read_log",
    "residual",
    "runtimes",
    "saving_curve",
    "schedule",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """Subpackages that are slow to import, such as `plots`, load on first use."""
    if name.startswith("_") or not find_spec(f"{__name__}.{name}"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
