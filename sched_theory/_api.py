"""The names at the top of the package."""

from .forecasting import (
    Backtest,
    Forecast,
    LastTask,
    Simulation,
    Sweep,
    TimeLeft,
    backtest,
    eta,
    forecast,
    last_task,
    simulate,
)
from .laws import Law
from .logs import TaskLog
from .montecarlo import Schedule, schedule
from .pilots import Estimates, Pipeline, estimate, pipeline, runtimes
from .report import PostMortem, postmortem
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
from .timeline import read_log

__all__ = [
    "Advice",
    "ArrayAdvice",
    "Backtest",
    "Estimates",
    "Forecast",
    "InfeasibleError",
    "LastTask",
    "Law",
    "Pipeline",
    "PostMortem",
    "Residual",
    "SavingCurve",
    "Schedule",
    "Simulation",
    "Sweep",
    "TaskLog",
    "TimeLeft",
    "advise",
    "advise_array",
    "backtest",
    "estimate",
    "eta",
    "forecast",
    "last_task",
    "pipeline",
    "postmortem",
    "read_log",
    "residual",
    "runtimes",
    "saving_curve",
    "schedule",
    "simulate",
]
