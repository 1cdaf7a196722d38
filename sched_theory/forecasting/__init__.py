"""The choice of method, and the `Forecast` that every method gives."""

from .backtests import Backtest, backtest
from .by_hand import LastTask, last_task
from .forecasts import Forecast, Simulation
from .in_progress import eta
from .questions import forecast, simulate
from .sweeps import Sweep
from .time_left import TimeLeft

__all__ = [
    "Backtest",
    "Forecast",
    "LastTask",
    "Simulation",
    "Sweep",
    "TimeLeft",
    "backtest",
    "eta",
    "forecast",
    "last_task",
    "simulate",
]
