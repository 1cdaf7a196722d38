"""The workflow simulator: Algorithm 1 of Wester, Tummalapalli and Simpson."""

from .logged import LoggedWorkflow, from_log
from .mappers import MAPPERS
from .orderers import ORDERERS
from .simulation import Comparison, compare, simulate
from .sources import chain, from_edges, from_networkx, from_tasks, read_wfformat
from .systems import Node, Slot, Slots, System
from .task_table import TaskView
from .traces import Trace
from .workflows import Task, Workflow

__all__ = [
    "MAPPERS",
    "ORDERERS",
    "Comparison",
    "LoggedWorkflow",
    "Node",
    "Slot",
    "Slots",
    "System",
    "Task",
    "TaskView",
    "Trace",
    "Workflow",
    "chain",
    "compare",
    "from_edges",
    "from_log",
    "from_networkx",
    "from_tasks",
    "read_wfformat",
    "simulate",
]
