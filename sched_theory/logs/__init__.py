"""Files to records. Nothing is inferred here: `timeline.read_log` adds what the times imply.

`files` and `sources` open the files, a module of `formats` turns each into `Records`, and
`assembly` makes one `TaskLog` of them. `tables` finds the rows and columns of a table, and
`values` reads its cells.
"""

from .settings import CLOCKS, DATE_ORDERS, FORMATS
from .table_files import read_table, write_table
from .tasklog import Outcome, TaskLog

__all__ = ["CLOCKS", "DATE_ORDERS", "FORMATS", "Outcome", "TaskLog", "read_table", "write_table"]
