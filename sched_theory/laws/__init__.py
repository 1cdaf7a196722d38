"""Laws of run times, q(t)."""

from .law import Law, from_knots
from .pilot import Pilot
from .sources import Times, is_path, runtimes
from .stages import Pipeline, pipeline

__all__ = ["Law", "Pilot", "Pipeline", "Times", "from_knots", "is_path", "pipeline", "runtimes"]
