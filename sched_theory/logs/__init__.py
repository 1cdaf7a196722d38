"""Logs of run times.

`files` and `sources` open the files, a module of `formats` turns each into `Records`, and
`assembly` makes one `TaskLog` of them. `tables` finds the rows and columns of a table, and
`values` reads its cells.
"""

from .reading import as_log, read_log, read_table
from .settings import CLOCKS, DATE_ORDERS, FORMATS
from .tasklog import Outcome, TaskLog
from .writing import write_table

__all__ = [
    "CLOCKS",
    "DATE_ORDERS",
    "FORMATS",
    "Outcome",
    "TaskLog",
    "as_log",
    "read_log",
    "read_table",
    "write_table",
]
