"""`simulate` runs the event loop once, and `compare` once for each policy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from .._core import checks
from .._core.checks import Ints
from .._core.display import Result, Rows, Summary, Table
from .._core.units import format_duration
from . import events, state
from .mappers import MAPPERS, Mapper, asker, preferred_slots
from .orderers import ORDERERS, Key, priorities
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


@dataclass(frozen=True)
class PolicyRun:
    orderer: str
    mapper: str
    makespan: float
    idle: float
    idle_fraction: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """How the same workflows fare under several policies.

    Attributes
    ----------
    runs
        For each pair of policies: its `orderer`, `mapper`, `makespan`, `idle` and `idle_fraction`.
    lower_bound
        No policy is faster: the work over all the power, or the critical path on the best slot.
    tasks, system
        The number of tasks, and what they ran on.
    """

    tasks: int
    system: System
    lower_bound: float
    runs: tuple[PolicyRun, ...]

    def rows(self) -> Rows:
        return [asdict(run) for run in self.runs]

    def summary(self) -> Summary:
        first = self.runs[0].makespan
        cells = [
            [
                row.orderer,
                row.mapper,
                format_duration(row.makespan),
                f"{row.idle_fraction:.1%}",
                f"{1 - row.makespan / first if first else 0:.1%}",
            ]
            for row in self.runs
        ]
        return [
            f"{self.tasks:,} tasks on {self.system}",
            Table(["orderer", "mapper", "makespan", "idle", "saving"], cells),
            f"No policy can beat {format_duration(self.lower_bound)}. "
            "All orderers but fifo and two-stage assume that run times are known.",
        ]


def compare(
    workflows: Any,
    system: System | int,
    *,
    orderers: Sequence[str] = tuple(ORDERERS),
    mappers: Sequence[str] = ("first-free",),
) -> Comparison:
    """Run `simulate` with each orderer and each mapper. Savings are against the first pair.

    Parameters
    ----------
    workflows, system
        As for `simulate`.
    orderers, mappers
        The names of the policies to try. By default, every orderer with the mapper 'first-free'.

    Returns
    -------
    Comparison
        The makespan and the idle time of each pair.

    Examples
    --------
    >>> from sched_theory.dag import chain
    >>> both = compare(chain([1, 1, 2], [2, 2, 6]), 2, orderers=["fifo", "critical-path"])
    >>> [run.makespan for run in both.runs]
    [9.0, 8.0]
    """
    if not (orderers and mappers):
        raise ValueError("there is nothing to compare: give at least one orderer and one mapper")
    workflows, rows = as_workflows(workflows), []
    for orderer, mapper in product(orderers, mappers):
        trace = simulate(workflows, system, orderer=orderer, mapper=mapper)
        rows.append(PolicyRun(orderer, mapper, trace.makespan, trace.idle, trace.idle_fraction))
    power = trace.system.power
    work = sum((one.compute_cost @ one.resource_rows[:, 0]).sum() for one in workflows)
    path = max(workflow.critical_path for workflow in workflows)
    bound = trace.system.overheads.startup + float(max(work / power.sum(), path / power.max()))
    return Comparison(len(trace.end), trace.system, bound, tuple(rows))
