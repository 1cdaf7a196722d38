"""`simulate`: check the parts, run the event loop and return its trace."""

from dataclasses import replace
from typing import Any

from .._core import checks
from .._core.checks import Ints
from . import events, state
from .mappers import MAPPERS, Mapper, asker, preferred_slots
from .orderers import Key, priorities
from .packed import needs_packing, run_packed
from .sources import as_workflows
from .systems import System
from .task_table import TaskTable
from .traces import Trace, blank_trace, packed_trace


def simulate(
    workflows: Any,
    system: System | int,
    *,
    orderer: str | Key = "fifo",
    mapper: str | Mapper = "first-free",
) -> Trace:
    """Run workflows on a system, once.

    Parameters
    ----------
    workflows
        A `Workflow`, a networkx `DiGraph`, the path of a WfFormat file, or a list of them.
    system
        A `System`, or a number of like slots on one node.
    orderer
        'fifo', 'shortest-first', 'longest-first', 'critical-path', 'two-stage', or a function
        from a `TaskView` to a key. The least key goes first, and ties in the order of readiness.
    mapper
        'first-free', 'fastest', 'data-locality', or a function ``(task, free, inputs)`` that
        returns one of the `free` slots; `inputs` maps nodes to the bytes the task reads there.

    Returns
    -------
    Trace
        When and where each task ran. `postmortem` takes it as a log.

    Examples
    --------
    >>> from sched_theory.dag import chain
    >>> simulate(chain([1, 1, 2], [2, 2, 6]), 2, orderer="critical-path").makespan
    8.0
    """
    table = TaskTable(as_workflows(workflows))
    system = system if isinstance(system, System) else System([system])
    mapper = mapper if callable(mapper) else checks.choice(mapper, MAPPERS, "mapper")
    state.check_kinds(table, system)
    priority = priorities(table, orderer)
    if needs_packing(table, system):
        trace = packed_trace(table, system, *run_packed(table, system, priority, mapper))
    else:
        trace = _on_slots(table, system, priority, mapper)
    if startup := system.overheads.startup:
        return replace(trace, start=trace.start + startup, end=trace.end + startup)
    return trace


def _on_slots(table: TaskTable, system: System, priority: Ints, mapper: str | Mapper) -> Trace:
    if callable(mapper):
        rule = events.ASK
    else:
        rule = events.NEAREST_DATA if mapper == "data-locality" else events.PREFERRED
    pool = state.make_pool(table, system, preferred_slots(system, mapper))
    waiting = state.make_waiting(table, priority)
    trace = blank_trace(table, system)
    with_data = pool.has_transfers or rule != events.PREFERRED
    tasks = state.make_tasks(table, trace, with_data=with_data)
    ask = asker(mapper, table, system, tasks, pool) if callable(mapper) else None
    events.run(tasks, waiting, pool, rule, ask)
    return trace
