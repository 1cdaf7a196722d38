"""Distributions of run times, q(t), and nothing else."""

from .law import Law, from_knots

__all__ = ["Law", "from_knots"]
