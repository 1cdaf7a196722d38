"""One run for each policy, side by side."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from .._core.display import Result, Rows, Summary, Table
from .._core.units import format_duration
from .orderers import ORDERERS
from .simulation import simulate
from .sources import as_workflows
from .systems import System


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
