"""What is known of a workflow: a sample for each stage of its log, or the times that it states."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from .._core import checks
from .._core.display import counted
from .._core.units import format_duration
from ..laws import Law
from ..logs import Outcome, TaskLog
from ..pilots.evidence import Evidence, Mixture
from ..pilots.observations import Mask, Observations, Reading, Sampling
from ..pilots.posterior import Posterior
from ..pilots.samples import LEAST_PILOT, Sample
from .tasks import StageTasks, WorkflowTasks

if TYPE_CHECKING:
    from ..dag import LoggedWorkflow, Workflow

MOST_CONFIDENCE = 0.999
_GROSS_MISMATCH = 0.25


@dataclass(frozen=True, eq=False)
class WorkflowEvidence(Evidence):
    workflow: "Workflow"
    logged: "LoggedWorkflow | None"
    """The same, if it comes from a log."""
    stages: tuple[Sample, ...]
    """For each stage of that log. A failed attempt is run again, so it counts as a run time."""

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a `dag.Workflow` or a networkx graph."""
        from ..dag import LoggedWorkflow  # loads numba
        from ..dag.sources import as_workflows

        (workflow,) = as_workflows(given)
        if kinds := [sorted(need) for need in workflow.runs_on.values if "cpu" not in need]:
            raise ValueError(
                f"some tasks run only on {kinds[0]} slots, which a forecast does not have: give "
                "them gpus= in place of runs_on, or use dag.simulate"
            )
        if not workflow.compute_cost.max() >= checks.SHORTEST_MEAN:
            raise ValueError("no task of the workflow takes any time: at least some must")
        if isinstance(workflow, LoggedWorkflow):
            return cls(workflow, workflow, _stage_samples(workflow))
        return cls(workflow, None, ())

    @property
    def records(self) -> tuple[Observations, ...]:
        return tuple(stage.seen for stage in self.stages)

    @property
    def infers_cores(self) -> bool:
        return bool(self.logged and self.logged.stage_graph.log.cores is None)

    @cached_property
    def law(self) -> Law:
        """Of all the tasks together, as they are stated. No forecast rests on it."""
        costs = self.workflow.compute_cost[:, self.workflow.resource_rows[:, 0] > 0].ravel()
        law = Sample(Observations.of(costs, is_exact=True)).workload(None).law
        return replace(law, description=f"those of the workflow's {counted(len(costs), 'task')}")

    @cached_property
    def posterior(self) -> Posterior | None:
        """Of a task picked at random. A confidence takes that of each stage."""
        sizes = np.array([record.size for record in self.records])
        return None if self.is_exact else Mixture(self.stages, sizes / sizes.sum()).posterior

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        """A stage of a few tasks is no reason to refuse: most workflows have some that run once."""
        if not self.logged:
            return
        graph = self.logged.stage_graph
        if graph.is_unfinished:
            raise ValueError(
                f"the run in {graph.log.source} had not ended, so it does not show all the work "
                "and supports no confidence: give the log of a whole run"
            )
        if (match := self.logged.match).logged and match.unexplained > _GROSS_MISMATCH:
            raise ValueError(
                f"the run in {graph.log.source} took {format_duration(match.logged)}, and a replay "
                f"takes {format_duration(match.best.makespan)}, with its tasks out by "
                f"{match.misfit:.0%} of the run. So it supports no confidence: correct its links "
                "(--dag, --waits-for, --follows), or give the log of an undisturbed run"
            )
        if self.logged.scale > 1 and graph.tasks_by_stage.max() == 1 and not self.is_exact:
            raise ValueError(
                f"the run in {graph.log.source} had one item, so it does not show how items differ "
                "and supports no confidence for more: give the log of a run on several, or take "
                "all items to be alike with --no-tail"
            )
        if confidence > MOST_CONFIDENCE:
            raise ValueError(
                f"confidence is {confidence:g}: for a workflow, give at most {MOST_CONFIDENCE}"
            )
        for name, stage in zip(graph.names, self.stages, strict=True):
            try:
                stage.require_endings(confidence, None, limit)
            except ValueError as error:
                raise ValueError(f"in stage {name!r:.100}, {error}") from None

    def revised(self, **reading: Unpack[Reading]) -> Self:
        return replace(self, stages=tuple(stage.revised(**reading) for stage in self.stages))

    def workload(self, tasks: int | None) -> WorkflowTasks:
        if tasks is not None:
            require_independent(self, "tasks", "give scale= (--scale) for more items")
        is_task = self.workflow.resource_rows[:, 0] > 0
        count = len(self.workflow.compute_cost) * int(is_task.sum())
        stated = WorkflowTasks(self.law, count, workflow=self.workflow)
        if not self.logged:
            return stated
        links = sorted(self.logged.stage_graph.direct_links, key=lambda link: link.later)
        pairs = tuple((link.earlier, link.later) for link in links if link.earlier != link.later)
        stages = _tasks_by_stage(self.logged, self.stages)
        return replace(
            stated,
            logged_stages=stages,
            links=pairs,
            engine=self.logged.engine,
            stalls=self.logged.stalls,
            infers_cores=self.infers_cores,
        )

    def without_launch_gap(self) -> Self:
        """For a user who names the launcher."""
        if not (logged := self.logged):
            return self
        rivals = [r._replace(engine=replace(r.engine, gap=0.0)) for r in logged.match.rivals]
        match = replace(logged.match, rivals=tuple(rivals))
        logged = replace(logged, engine=replace(logged.engine, gap=0.0), match=match)
        return replace(self, workflow=logged, logged=logged)

    def describe(self) -> str:
        if not self.logged:
            return str(self.law)
        killed = sum(int(record.is_killed.sum()) for record in self.records)
        longer = f"; {counted(killed, 'killed task')} will take longer than logged" * (killed > 0)
        return f"those of each stage in {self.logged.stage_graph.log.source}{longer}"

    def widening(self, makespan: float) -> float:
        """The cores that such a run keeps busy, over those of the log's; 1 if that is unknown."""
        if not (self.logged and makespan and (span := self.logged.match.logged)):
            return 1.0
        log, needs = self.logged.stage_graph.log, self.logged.match.best.needs
        work = self.logged.compute_cost[0] @ self.logged.resource_rows[:, 0]
        return float(work / makespan * span / ((log.holding + self.logged.handover) @ needs[:, 0]))

    def what_holds_it_up(self) -> list[str]:
        """What is assumed that no more nodes can make up for, and that the user may know better."""
        if not (logged := self.logged):
            return []
        cap, may_grow = logged.engine.in_flight, logged.scale > 1 and logged.stage_graph.gathering
        hints = {
            "That lets the stages that gather grow; --once names any that do not.": may_grow,
            f"That is with the log's cap of {cap:,} tasks in flight; --in-flight raises it.": cap,
            "That is at the log's launch rate; --launcher gives another.": logged.engine.gap,
        }
        return [words for words, applies in hints.items() if applies]

    def caveats(self, makespan: float) -> list[str]:
        """What the log does not show of a run that takes this long."""
        if self.logged and not self.logged.match.logged:
            return ["The log shows no whole run, so nothing allows for tasks that slow each other."]
        if (widening := self.widening(makespan)) <= 1.2:
            return []
        return [
            f"This keeps {widening:.1f} times as many cores busy as the log's run. Tasks that "
            "share a disk may then be slower: a confidence allows for that, and the expected "
            "time does not."
        ]


def require_independent(evidence: Evidence, argument: str, remedy: str = "leave it out") -> None:
    """Refuse, for a workflow, an argument that is for independent tasks."""
    if not isinstance(evidence, WorkflowEvidence):
        return
    subject = "this"
    if evidence.logged:
        graph = evidence.logged.stage_graph
        heaviest = graph.names[np.bincount(graph.stage, graph.log.holding).argmax()]
        subject = graph.log.source
        remedy += f", or choose one stage with name= (--name {heaviest!r:.100})"
    else:
        remedy = "leave it out, or use the workflow's copies() and dag.simulate"
    raise ValueError(
        f"{subject} is a workflow, whose stages depend on one another, and {argument} "
        f"(--{argument.replace('_', '-')}) is for independent tasks: {remedy}"
    )


def _was_cut_short(log: TaskLog) -> Mask:
    """An attempt that was made again is not: the next run may well lose that time too."""
    return log.has(Outcome.CENSORED) & (True if log.run_again is None else ~log.run_again)


def _stage_samples(workflow: "LoggedWorkflow") -> tuple[Sample, ...]:
    graph, log = workflow.stage_graph, workflow.stage_graph.log
    if not log.has(Outcome.COMPLETED).any():
        raise ValueError(f"{log.source} has no completed task: give a log with at least one")
    outcome = np.where(_was_cut_short(log), Outcome.CENSORED, Outcome.COMPLETED)
    # A stage holds all its tasks, so it is no stretch of a longer list.
    seen = Observations.of(log.holding, outcome, drawn=Sampling.AT_RANDOM).select(graph.order)
    stage = graph.stage[graph.order]
    samples = tuple(Sample(seen.select(stage == number)) for number in range(len(graph.names)))
    for name, sample in zip(graph.names, samples, strict=True):
        if sample.seen.is_killed.all():
            raise ValueError(
                f"every task of stage {name!r:.100} in {log.source} was killed, so nothing shows "
                "how long they take: give the log of a run in which one completed"
            )
    return samples


def _tasks_by_stage(
    workflow: "LoggedWorkflow", samples: tuple[Sample, ...]
) -> tuple[StageTasks, ...]:
    log, stage = workflow.stage_graph.log, workflow.stage
    was_killed = _was_cut_short(log)[workflow.row] & ~workflow.is_new
    by_stage = np.split(np.argsort(stage, kind="stable"), np.bincount(stage).cumsum()[:-1])
    stages = []
    for rows, sample in zip(by_stage, samples, strict=True):
        is_new, is_killed, seen = workflow.is_new[rows], was_killed[rows], sample.seen
        shows_a_law = seen.size >= LEAST_PILOT and np.ptp(seen.times) > 0
        law = sample.law if is_killed.any() or (is_new.any() and shows_a_law) else None
        stages.append(StageTasks(rows, log.holding[workflow.row[rows]], is_new, is_killed, law))
    return tuple(stages)
