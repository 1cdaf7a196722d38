"""`Advice`: a request to submit, and what stands behind it."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.display import LEAST_SAVING, Rows, Summary, counted, percent, rough
from .._core.units import format_duration
from ..forecasting import Forecast
from ..model.machines import Machine
from ..model.needs import Needs
from ..model.policies import POLICIES
from ..pilots.individual import EachTask
from .backlog import Backlog
from .campaigns import Campaign, Option, describe_promise, describe_request, options_table, with_qos
from .choosing import Choice, binding
from .goals import ALONE, BALANCED, CORE_HOURS, Figures, Limits, Totals, goal_of
from .margins import OrderSaving, PilotMargin, pilot_margin
from .scripts import Block
from .submitting import SEED, Round, Submittable
from .two_jobs import TwoJobPlan, best_stop, cleanup_after

if TYPE_CHECKING:
    from ..dag import Workflow
    from ..workflows.bottlenecks import Bottleneck

_RESOURCES = {"cores": "cores", "memory": "memory", "gpus": "GPUs"}
_NEARBY = (0.25, 0.5, 2, 4)


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Submittable, Option):
    """What to submit. Times are seconds.

    Attributes
    ----------
    nodes, queue, walltime
        The request, for each of `jobs` equal jobs of `tasks_per_job` tasks.
    makespan, node_hours, idle_fraction
        Expected, if a job ends when its `fraction` of the tasks do.
    cleanup
        The job that runs the rest, where the advice is two jobs; otherwise None.
    total_walltime, total_time, total_node_hours
        For all jobs in a row, with any clean-up: as asked for, as expected, and the expected cost.
    core_hours, charge_rate
        That cost as the queue charges it, and the core-hours that it charges for a node-hour.
    qos, wait, preemptible
        The queue's QOS; its usual wait, for all the jobs; and whether it may end a job early.
    backlog, retries
        The commands file and what is left of it, if it was given; and a script's further attempts.
    needs, workers_per_node, fills_node
        A task's cores, memory and GPUs; the tasks that a node runs at once; and what limits that.
    lost
        The tasks that are expected to run out of retries.
    binding
        A limit's name, or 'queue', 'launcher', 'tasks', 'one node', 'waves' or 'balance'.
    options
        Time against cost, for other node counts.
    pilot, two_jobs, longest_first
        What the pilot's size costs, and what a second job or a sorted queue would save.
    workflow, limit
        For a workflow: its stages, and the `Bottleneck` on the advised nodes. A workflow is one job
        in its own order, with the `needs` of a whole node, so the three entries above are None.
    forecast
        The `Forecast` of one main job.
    jobs, tasks, tasks_per_job, workers
        The main jobs, the tasks in all and in each, and the workers of one.
    fraction, confidence, time_limit, limits, machine
        What was asked for. The machine has only the queues that were considered.
    breaks
        The limits that the request does not meet.
    campaign, choice
        What was sized, and the outcome of the search over nodes.
    why
        `binding`, and a sentence on it.
    """

    cleanup: TwoJobPlan | None
    fills_node: str
    limits: Limits
    choice: Choice
    charge_rate: float

    @property
    def fraction(self) -> float:
        return self.campaign.fraction

    @property
    def confidence(self) -> float:
        return self.campaign.confidence

    @property
    def time_limit(self) -> float | None:
        return self.campaign.time_limit

    @property
    def tasks(self) -> int:
        return self.campaign.whole.tasks

    @property
    def tasks_per_job(self) -> int:
        return self.campaign.tasks_per_job

    @property
    def machine(self) -> Machine:
        """With only the queues that were considered."""
        return self.campaign.machine

    @property
    def workers_per_node(self) -> int:
        return self.campaign.workers_per_node

    @property
    def workers(self) -> int:
        return self.forecast.workers

    @property
    def total_walltime(self) -> float:
        return self.jobs * self.walltime + self._others.walltime

    @property
    def total_time(self) -> float:
        return self.jobs * self.makespan + self._others.time

    @property
    def total_node_hours(self) -> float:
        return self.node_hours + self._others.cost

    @property
    def core_hours(self) -> float:
        return self.total_node_hours * self.charge_rate

    @property
    def wait(self) -> float:
        return self.jobs * self.machine.terms.wait + self._others.wait

    @cached_property
    def forecast(self) -> Forecast:
        """Of one such job."""
        return self.campaign.forecast(self.nodes)

    @property
    def workflow(self) -> "Workflow | None":
        return self.forecast.workflow

    @property
    def limit(self) -> "Bottleneck | None":
        return self.forecast.limit

    @property
    def binding(self) -> str:
        return self.why[0]

    @cached_property
    def why(self) -> tuple[str, str]:
        """`binding`, and a sentence on it."""
        return binding(self.choice, self.limits, goal_of(self.limits), self._others)

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """Time against cost: the nearest counts that the rules allow, below and above."""
        ranges, known = self.campaign.ranges(), list(self.campaign.known)

        def nearest(counts: list[int], wanted: float) -> int:
            return min(counts, key=lambda count: abs(math.log(count / wanted)))

        counts = {self.nodes, *(nearest(list(ends), self.nodes) for ends in ranges)}
        for wanted in (self.nodes * factor for factor in _NEARBY):
            allowed = nearest([min(max(round(wanted), low), high) for low, high in ranges], wanted)
            tried = nearest([*known, self.nodes], allowed)
            counts.add(tried if 0.85 < tried / allowed < 1.15 else allowed)
        # Fewer nodes need at least as long, which their queue may not allow.
        needed, longest = self.campaign.figures(self.nodes).walltime, self.machine.longest_walltime
        counts -= {n for n in counts if n < self.nodes and longest(n) < needed}
        options = (self.campaign.option(n, self.limits, self._others) for n in sorted(counts))
        return tuple(filter(None, options))

    @cached_property
    def pilot(self) -> PilotMargin | None:
        """What the pilot's size costs; None for a known law."""
        return pilot_margin(self.campaign, self)

    @cached_property
    def two_jobs(self) -> TwoJobPlan | None:
        """The best two-job plan on these nodes, at `fraction` if that is below 1."""
        if self.cleanup or not (
            stop := self.fraction if self.fraction < 1 else best_stop(self.choice)
        ):
            return self.cleanup
        main = Choice(self.campaign.up_to(stop), self.nodes)
        return cleanup_after(main, Limits(self.limits.max_walltime), BALANCED)

    @cached_property
    def longest_first(self) -> OrderSaving | None:
        if not self.campaign.is_divisible:
            return None
        whole = self.campaign.whole
        ordered = self.campaign.of(replace(whole, policy=POLICIES["longest-first"]))
        if self.cleanup:  # sorted, the last tasks are short and need no second job
            ordered = ordered.up_to(1.0)
        correlation, cost = whole.workload.correlation, ordered.node_hours(self.nodes)
        walltime = None if correlation is None else ordered.walltime(self.nodes)
        return OrderSaving(correlation, walltime, cost, self.total_node_hours - cost)

    @property
    def lost(self) -> float:
        """The tasks that are expected to run out of retries."""
        overheads, usage = self.campaign.whole.overheads, self.campaign.evidence.usage
        if overheads.failure != usage.failure:  # the user's own figure
            return self.tasks * overheads.failure ** (overheads.retries + 1)
        return self.tasks * max(usage.failed ** (overheads.retries + 1), usage.lost)

    @property
    def campaign(self) -> Campaign:
        return self.choice.campaign

    def curve(self, points: int = 40) -> list[Figures]:
        """The figures from one node to the most that could help, whatever the rules allow."""
        most = max(high for _, high in self.campaign.ranges())
        counts = {*np.geomspace(1, most, points).round().astype(int).tolist(), self.nodes}
        return [self.campaign.figures(count) for count in sorted(counts)]

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        plain = """nodes workers workers_per_node fills_node queue walltime makespan node_hours
            idle_fraction jobs tasks_per_job total_walltime total_time total_node_hours fraction
            lost binding tasks core_hours qos wait preemptible"""
        parts = "needs", "pilot", "cleanup", "two_jobs", "longest_first"
        return {
            **{name: getattr(self, name) for name in plain.split()},
            "confidence": None if self.preemptible else self.confidence,
            "machine": self.machine.name,
            "goal": goal_of(self.limits).words,
            "overheads": asdict(self.campaign.whole.overheads),
            **{name: getattr(self, name) and asdict(getattr(self, name)) for name in parts},
            "options": [asdict(option) for option in self.options],
            **self.forecast.workflow_figures(),
        }

    def rows(self) -> Rows:
        """The `options`."""
        return [asdict(option) for option in self.options]

    def summary(self) -> Summary:
        job, plan, pilot = self.campaign.whole, self.two_jobs, self.pilot
        title = "For each main job:" * (self.jobs > 1 or bool(self.cleanup))
        parts: Summary = [
            "\n".join(self._answer()),
            f"{goal_of(self.limits).words} {self.why[1]}".strip(),
            options_table(self.options, self.nodes, title),
        ]
        if plan and (self.fraction < 1 or plan.saving >= LEAST_SAVING * self.node_hours):
            parts.append(
                plan.describe(pilot.size if pilot and self.cleanup else None, self.fraction < 1)
            )
        if pilot:
            parts.append(pilot.describe(self.walltime))
        if job.policy.accuracy(job.workload) is None and self.longest_first:
            parts.append(self.longest_first.describe())
        assumed = "\n".join(self._describe_node() + self.campaign.assumptions())
        return [*parts, *self.forecast.explanation(), assumed]

    def _answer(self) -> list[str]:
        """Every job to submit, the promise and the totals."""
        plan, request = (
            self.cleanup,
            describe_request(self.jobs, self.nodes, with_qos(self.queue, self.qos), self.walltime),
        )
        workers = f" ({counted(self.workers, 'worker')})" * (not self.workflow)
        stop = f", and stop at {percent(self.fraction)} of the tasks" * (self.fraction < 1)
        lines = [f"Ask for {request}{workers}{stop}."]
        if plan:
            lines.append(
                f"Then ask for {plan.request}, to run the other {counted(plan.tasks, 'task')}."
            )
        share = "All" if self.fraction == 1 else f"{percent(self.fraction)} of the"
        verb = "end" if self.lost >= 0.5 else "finish"
        when = "the first job" if plan else "that wall time"
        if self.jobs > 1:
            when = f"the {'first ' * bool(plan)}{self.jobs:,} jobs"
        promise = f"{share} {self.tasks:,} tasks {verb} within {when},"
        lines.append(describe_promise(promise, self.confidence, self.machine.terms))
        if self.lost >= 0.5:
            lines[-1] += (
                f" About {rough(round(self.lost + 1e-9))} of them "
                f"({self.lost / self.tasks:.1%}) run out of retries."
            )
        in_all = f" in all, of {format_duration(self.total_walltime)} asked for"
        waited = f" after a wait of {format_duration(self.wait)}" * bool(self.wait)
        is_charged = self.limits.budget_unit == CORE_HOURS or self.machine.terms.charge != 1
        charged = f", charged as {rough(self.core_hours)} core-hours" * is_charged
        lines.append(
            f"Expect {format_duration(self.total_time)}{in_all * (self.jobs > 1 or bool(plan))}"
            f"{waited}, and {rough(self.total_node_hours)} node-hours{charged}; "
            f"{self.idle_fraction:.0%} idle."
        )
        rule = self.machine.queue_for(self.nodes, self.walltime)
        if rule and self.jobs > rule.max_queued:
            lines.append(
                f"Queue {rule.name} holds {rule.max_queued} of your jobs at once, so the rest are "
                "submitted as those end."
            )
        return [*lines, *(self.backlog.describe() if self.backlog else ())]

    def _describe_node(self) -> list[str]:
        filled = _RESOURCES.get(self.fills_node)
        if self.workflow or (not filled and self.needs == Needs()):
            return []
        why = f", which fills its {filled}" if filled else ""
        return [
            f"Each task needs {self.needs}. A node runs {self.workers_per_node:,} at once{why}."
        ]

    def _rounds(self, backlog: Backlog | None, **shared: Any) -> list[Round]:
        main = Block(
            nodes=self.nodes,
            workers_per_node=self.workers_per_node,
            walltime=self.walltime,
            queue=self.queue,
            tasks=backlog.commands * backlog.stages if backlog else 0,
            **shared,
        )
        blocks = [_for_an_engine(main)] if self.workflow else self._runner_blocks(main)
        return [[block] for block in blocks]

    def _runner_blocks(self, main: Block) -> list[Block]:
        """The main jobs, and then any that run what a stop leaves."""
        # The runner's share is of all the commands, with those that had completed already.
        commands = self.backlog.commands if self.backlog else self.tasks
        stop = float(f"{1 - (1 - self.fraction) * self.tasks / commands:.12g}")
        main = replace(main, stop_at=stop, time_limit=self.time_limit, **self._queue_order())
        blocks = [replace(main, part=(k + 1, self.jobs), resumes=k > 0) for k in range(self.jobs)]
        if self.fraction == 1:
            return blocks
        rest, jobs = replace(main, stop_at=1.0, resumes=True), 1
        if plan := self.two_jobs:  # with no plan for the rest, the main job's size is enough
            rest = replace(rest, nodes=plan.nodes, queue=plan.queue, walltime=plan.walltime)
            jobs = plan.jobs
        return blocks + [replace(rest, part=(k + 1, jobs)) for k in range(jobs)]

    def _queue_order(self) -> dict[str, Any]:
        """The fields of a `Block` that put its commands in the advised order."""
        policy, evidence = self.campaign.whole.policy, self.campaign.evidence
        if isinstance(evidence, EachTask) and policy.needs_predictions:
            ranks = evidence.laws.means ** (1 if policy.name == "longest-first" else -1)
            if self.backlog:  # a completed command needs no place
                ranks, left = np.ones(self.backlog.commands), ranks
                ranks[np.array(self.backlog.left)] = left
            return {"policy": "longest-first", "estimates": ranks.tolist()}
        if policy.needs_predictions:  # the runner takes the commands as they stand
            return {"notes": ("TODO: Put the commands in the order of your predictions.",)}
        return {"policy": policy.name, "seed": SEED}

    @property
    def _others(self) -> Totals:
        return self.cleanup.totals if self.cleanup else ALONE


def _for_an_engine(block: Block) -> Block:
    """Whole nodes, on which the user starts a workflow's own engine."""
    if block.commands:
        raise ValueError("a workflow is started by its own engine: leave out commands")
    # A node that was inferred from a log has just what the tasks need, with none held back.
    machine = block.machine if block.machine.name else replace(block.machine, memory_per_node=0)
    notes = ("That one task is your workflow engine's worker, which packs the node.",)
    return replace(block, workers_per_node=1, machine=machine, threads=1, notes=notes)
