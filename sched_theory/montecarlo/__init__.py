"""Brute force. Only `schedules` is imported here, as the other modules load numba."""

from .schedules import Schedule, schedule

__all__ = ["Schedule", "schedule"]
