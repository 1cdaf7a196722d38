"""`WorkflowForecast`: a `Forecast` of a whole workflow on some nodes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Rows, Summary, Table, counted, percent, rough
from .._core.units import format_duration
from ..dag.logged import LoggedWorkflow
from .bottlenecks import Bottleneck, bottleneck_of
from .cutoffs import Cutoff
from .forecasts import Forecast, Sweep
from .workflow_runs import WorkflowModel, WorkflowSolution


@dataclass(frozen=True, eq=False, repr=False)
class WorkflowForecast(Forecast):
    """A `Forecast` of a workflow. `workers` counts the room for tasks of its heaviest stage.

    Attributes
    ----------
    workflow
        Its stages, and what was inferred of them.
    nodes, node_hours
        The nodes, or the plain workers, and their expected cost.
    limit
        The `Bottleneck`.
    runs
        The runs that were simulated. The log's own tasks need only one.
    """

    solution: WorkflowSolution

    @property
    def workflow(self) -> LoggedWorkflow:
        return self.solution.model.workflow

    @property
    def nodes(self) -> int:
        return self.solution.nodes

    @property
    def node_hours(self) -> float:
        return self.nodes * self.makespan() / 3600

    @property
    def runs(self) -> int:
        return self.solution.model.runs

    @cached_property
    def limit(self) -> Bottleneck:
        return bottleneck_of(self.solution)

    @property
    def paper(self) -> NoReturn:
        raise ValueError("the paper's equations are for independent tasks: choose a stage by name")

    def makespans(self, p: float = 1.0) -> Floats:
        """T_p in each run."""
        return self._startup + self.solution.samples(checks.fractions(p).reshape(1))[0]

    def at_walltime(self, walltime: float | str) -> Cutoff:
        limit = checks.walltime(walltime, "walltime")
        model, time, counts = self.solution.model, limit - self._startup, []
        for run in (model.run(self.nodes, number) for number in range(self.runs)):
            killed = (run.start < time) & (time < run.end)
            lost = (time - run.start[killed]) @ model.share[killed] * model.workers_per_node
            counts.append([np.sum(run.end <= time), killed.sum(), lost])
        finished, killed, lost = np.mean(counts, axis=0).tolist()
        return Cutoff(limit, finished, killed, self.tasks - finished - killed, lost, None)

    def on(self, nodes: int) -> "WorkflowForecast":
        """The same workflow on another number of such nodes."""
        return forecast_on(self.solution.model, checks.count(nodes, "nodes"))

    def assumptions(self) -> list[str]:
        """One line each."""
        model, log = self.solution.model, self.workflow.stage_graph.log
        lines = [model.size.describe()]
        if overheads := model.overheads.describe():
            lines.append(f"Overheads: {overheads}.")
        widening = model.widening(self.makespan() - self._startup)
        if log.start is None:
            lines.append("The log has no times, so nothing allows for tasks that slow each other.")
        elif widening > 1.2:
            lines.append(
                f"This keeps {widening:.1f} times as many cores busy as the log's run. Tasks that "
                "share a disk may then be slower: a confidence allows for that, and the expected "
                "time does not."
            )
        return lines

    def as_dict(self, p: ArrayLike = 1.0, confidence: float | None = None) -> dict[str, Any]:
        """Everything, ready for JSON."""
        return {
            **{name: getattr(self, name) for name in ("tasks", "nodes", "workers", "node_hours")},
            "scale": self.workflow.scale,
            "runs": self.runs,
            "confidence": confidence,
            "fractions": self.rows(p, confidence),
            "limit": asdict(self.limit),
            "stages": self.workflow.rows(),
        }

    def summary(self, p: ArrayLike = 1.0, confidence: float | None = 0.95) -> Summary:
        where = counted(self.nodes, self.solution.model.size.noun)
        cells = [
            {"done": percent(row["fraction"])} | _cells(self, row, confidence)
            for row in self.rows(p, confidence)
        ]
        return [
            _table(cells, f"{counted(self.tasks, 'task')} on {where}"),
            self.limit.words,
            *self.workflow.summary(),
            "\n".join(self.assumptions()),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class WorkflowSweep(Sweep[WorkflowForecast]):
    """One forecast for each number of nodes."""

    def rows(self, p: ArrayLike = 1.0, confidence: float | None = None) -> Rows:
        counts = ({"nodes": f.nodes, "workers": f.workers} for f in self)
        return [
            own | row for f, own in zip(self, counts, strict=True) for row in f.rows(p, confidence)
        ]

    def summary(self) -> Summary:
        first = self.forecasts[0]
        size = first.solution.model.size
        cells = [
            {f"{size.noun}s": f"{f.nodes:,}"} | _cells(f, f.rows(1.0, 0.95)[0], 0.95) for f in self
        ]
        return [
            _table(cells, counted(first.tasks, "task")),
            *first.workflow.summary(),
            size.describe(),
        ]


def forecast_on(model: WorkflowModel, nodes: int) -> WorkflowForecast:
    solution = WorkflowSolution(model, nodes)
    return WorkflowForecast(solution.job, model.evidence, solution)


def _cells(of: WorkflowForecast, row: dict[str, Any], confidence: float | None) -> dict[str, str]:
    cells = {"expected": format_duration(row["makespan"])}
    if confidence is not None:
        cells[f"{percent(confidence)} within"] = format_duration(row["makespan_at_confidence"])
    cells[f"{of.solution.model.size.noun}-hours"] = rough(of.nodes * row["makespan"] / 3600)
    return cells | {"idle": f"{row['idle_fraction']:.0%}"}


def _table(cells: Sequence[dict[str, str]], title: str) -> Table:
    return Table(list(cells[0]), [list(row.values()) for row in cells], title)
