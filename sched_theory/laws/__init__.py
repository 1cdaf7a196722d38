"""Laws of run times, q(t)."""

from .law import Law, from_knots
from .pilot import Pilot
from .sources import Times, is_path, runtimes

__all__ = ["Law", "Pilot", "Times", "from_knots", "is_path", "runtimes"]
