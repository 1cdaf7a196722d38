"""Delimited and fixed-width tables, as tools write them and as people save them."""

from .layout import Layout, find_layout
from .rows import read_rows

__all__ = ["Layout", "find_layout", "read_rows"]
