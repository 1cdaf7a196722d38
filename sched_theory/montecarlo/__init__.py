"""Brute force. Only `single` is imported here, as the other modules load numba."""

from .single import Schedule, schedule

__all__ = ["Schedule", "schedule"]
