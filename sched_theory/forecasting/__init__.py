"""The choice of method, and the `Forecast` that every method gives."""

from .forecasts import Forecast, Simulation, Sweep
from .questions import forecast, simulate

__all__ = ["Forecast", "Simulation", "Sweep", "forecast", "simulate"]
