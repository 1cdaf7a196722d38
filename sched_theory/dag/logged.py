"""`from_log`: the workflow that a log shows, for any number of items."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Rows, Summary
from ..timeline import as_log
from ..timeline.corrections import Names
from ..timeline.engines import Engine
from ..timeline.stages import StageGraph, stage_graph
from .replays import Match, match_of
from .scaling import Copies
from .stage_tables import describe_match, describe_stages, stage_rows
from .workflows import Workflow


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoggedWorkflow(Workflow):
    """A workflow from a log. Its tasks are in the order in which they ran, before any junctions.

    Attributes
    ----------
    stage_graph
        The log, its stages and their links.
    scale, scaling
        Its items, over the log's, and the tasks that this makes of each row.
    row, is_new
        For each task, the row of the log that it copies, and whether it is for an added item.
    match
        How well a replay reproduces the log: its `logged` and `replayed` length, and its `misfit`.
    engine, handover
        What lies between its tasks: a `handover`, a `lag`, a launch `gap`, and a cap on the tasks
        `in_flight`. Forecasts repeat them all, and each `compute_cost` includes the handover.
    stalls
        For each task, the pause before it in which nothing ran.
    tasks
        Their number, at this scale.
    stage
        Each task's stage, as a number.
    """

    stage_graph: StageGraph
    scale: float
    scaling: Copies
    match: Match
    engine: Engine

    @property
    def row(self) -> Ints:
        return self.scaling.row

    @property
    def is_new(self) -> Any:
        return self.scaling.copy > 0

    @property
    def handover(self) -> float:
        return self.engine.handover

    @property
    def stalls(self) -> Floats:
        return self.match.stalls[self.row] * ~self.is_new

    @property
    def tasks(self) -> int:
        return len(self.row)

    @property
    def stage(self) -> Ints:
        """Each task's index into the stages."""
        return self.kinds.index[: self.tasks]

    def copies(self, number: int, **varied: Any) -> Workflow:
        """This many separate runs of the whole. For more items in one run, give a `scale`."""
        plain = Workflow(*(getattr(self, field.name) for field in fields(Workflow)))
        return plain.copies(number, **varied)

    def rows(self) -> Rows:
        """One for each stage."""
        return stage_rows(self.stage_graph, self.stage, self.resource_rows)

    def summary(self) -> Summary:
        stages = describe_stages(self.stage_graph, self.rows(), self.scale)
        return [*stages, describe_match(self.stage_graph, self.match, self.engine)]


def from_log(
    log: Any,
    *,
    scale: float = 1,
    waits_for: Mapping[str, Names] | None = None,
    follows: Mapping[str, Names] | None = None,
    once: Names = (),
    dag: str | os.PathLike[str] | None = None,
    in_flight: float | None = None,
    gaps: bool = True,
) -> LoggedWorkflow:
    """Make a workflow from the log of its run. Print it to see what was inferred.

    Parameters
    ----------
    log
        A `TaskLog` or its path: from Nextflow, Snakemake, Parsl, WfFormat or the runner,
        or a table with stages.
    scale
        The items to run, over those in the log. Stages that ran once stay as they are.
    waits_for, follows
        Corrections. Each maps a stage to the stages of which it awaits every task, or only the
        tasks of its own item. They replace all that was inferred for that stage.
    once
        Stages that do not grow with the items, in their number of tasks or in their time.
    dag
        The file of the engine's own graph, from Nextflow's -with-dag or Snakemake's --rulegraph.
    in_flight
        The most tasks that the engine will submit at once; inf for no cap. By default it is any
        cap that the log shows.
    gaps
        False leaves out all that lay between the log's tasks, such as their waits in a shared
        queue that the next run will not use.

    Returns
    -------
    LoggedWorkflow
        For `dag.simulate`, and as the `times` of `forecast`, `simulate` and `advise`.

    Examples
    --------
    >>> from_log("examples/trace.txt", scale=10).tasks
    1202
    """
    graph = stage_graph(as_log(log), waits_for, follows, once, dag)
    if not (graph.is_workflow or waits_for or follows or dag):
        raise ValueError(
            f"{graph.log.source} shows no stages that depend on one another, so it is no workflow: "
            "give the number of its tasks with tasks= (--tasks), or say what waits for what with "
            "waits_for= (--waits-for)"
        )
    match = match_of(graph)
    if not gaps:
        best = match.best._replace(engine=Engine())
        match = replace(match, best=best, rivals=(), stalls=0 * match.stalls)
    workflow = scaled(graph, scale, match)
    if in_flight is None:
        return workflow
    cap = 0 if in_flight == math.inf else checks.count(in_flight, "in_flight")
    return replace(workflow, engine=replace(workflow.engine, in_flight=cap))


def scaled(graph: StageGraph, scale: float, match: Match | None = None) -> LoggedWorkflow:
    """The log's workflow for this many times its items."""
    copies, match = Copies.of(graph, scale), match or match_of(graph)
    needs, engine = match.best.needs, match.best.engine
    plain = copies.workflow(graph, graph.log.holding + engine.handover, needs)
    return LoggedWorkflow(
        *(getattr(plain, field.name) for field in fields(Workflow)),
        stage_graph=graph,
        scale=float(scale),
        scaling=copies,
        match=match,
        engine=engine,
    )
