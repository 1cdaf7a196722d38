"""The choice of method, and the `Forecast` that every method gives."""

from .forecasts import Forecast, Simulation, Sweep
from .in_progress import eta
from .questions import forecast, simulate
from .time_left import TimeLeft

__all__ = ["Forecast", "Simulation", "Sweep", "TimeLeft", "eta", "forecast", "simulate"]
