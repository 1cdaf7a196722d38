"""How long, how idle and how many nodes, for many tasks with random run times."""

from .answers import Forecast, Simulation
from .forecasting import forecast, simulate
from .laws import Law, runtimes
from .logs import TaskLog, read_log
from .montecarlo import Schedule, schedule
from .theory.residuals import Residual, residual

__all__ = [
    "Forecast",
    "Law",
    "Residual",
    "Schedule",
    "Simulation",
    "TaskLog",
    "forecast",
    "read_log",
    "residual",
    "runtimes",
    "schedule",
    "simulate",
]
