"""`advise`, and the `Advice` that it gives."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.display import Result, Rows, Summary
from ..forecasting.questions import describe_job
from ..forecasting.workflows import refuse_for_workflow, workflow_of
from ..model.job import Job
from ..model.machines import Machine, load_machine
from ..model.overheads import OverheadOptions
from ..pilots import Times
from ..pilots.allowance import TRUSTED_REACH
from ..pilots.sources import opened
from .advice import Recommendation
from .campaigns import Campaign
from .choosing import choose, conflict
from .goals import ALONE, goal_of, make_limits
from .resources import needs_of
from .scripts import Block, block_script
from .submissions import Submittable
from .two_jobs import in_two_jobs, safe_stop
from .wording import summary_of
from .workflows import WorkflowCampaign, WorkflowRecommendation


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Result, Recommendation, Submittable):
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

    time_limit: float | None = None

    def rows(self) -> Rows:
        """The `options`."""
        return [asdict(option) for option in self.options]

    def summary(self) -> Summary:
        return summary_of(self)

    def _scripts(self, system: str, **site: Any) -> list[str]:
        whole, plan = self.campaign.whole, self.two_jobs if self.fraction < 1 else None
        evidence = self.campaign.evidence
        is_retried = whole.overheads.failure or (
            evidence.posterior and evidence.posterior.has_hangs
        )
        order: dict[str, Any] = {"policy": whole.policy.name}
        if (ranks := evidence.expected) is not None:
            # The user's table may be sorted, so the queue never follows it.
            if self.fraction < 1 and not whole.policy.needs_predictions:
                ranks = np.random.default_rng(0).random(len(ranks))
            elif whole.policy.name == "shortest-first":
                ranks = 1 / ranks
            order = {"policy": "longest-first", "estimates": ranks.tolist()}
        elif whole.policy.needs_predictions:  # the runner takes the commands as they stand
            order = {"notes": ("TODO: Put the commands in the order of your predictions.",)}
        main = Block(
            nodes=self.nodes,
            workers_per_node=self.workers_per_node,
            walltime=self.walltime,
            queue=self.queue,
            stop_at=self.fraction,
            retries=whole.overheads.retries if is_retried else 0,
            time_limit=self.time_limit,
            needs=self.needs,
            machine=self.machine,
            **order,
            **site,
        )
        blocks = [replace(main, part=(k + 1, self.jobs), resumes=k > 0) for k in range(self.jobs)]
        if self.fraction < 1:  # with no plan for the rest, the main job's size is enough
            rest = replace(main, stop_at=1.0, resumes=True)
            if plan:
                rest = replace(rest, nodes=plan.nodes, queue=plan.queue, walltime=plan.walltime)
            jobs = plan.jobs if plan else 1
            blocks += [replace(rest, part=(k + 1, jobs)) for k in range(jobs)]
        return [block_script(block, system) for block in blocks]


class WorkflowAdvice(WorkflowRecommendation, Advice):
    """`Advice` for a whole workflow, as one job. `needs` are those of a whole node.

    Attributes
    ----------
    workflow
        Its stages, and what was inferred of them.
    limit
        The `Bottleneck` on the advised nodes.
    """


def advise(
    times: Times,
    *,
    tasks: int | None = None,
    scale: float | None = None,
    workers_per_node: int | None = None,
    cores: float | None = None,
    memory: float | str | None = None,
    gpus: float | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    queue: str | None = None,
    policy: str = "unordered",
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    time_limit: float | str | None = None,
    fraction: float | None = None,
    confidence: float = 0.95,
    max_walltime: float | str | None = None,
    max_nodes: int | None = None,
    deadline: float | str | None = None,
    budget: float | str | None = None,
    max_idle: float | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Advice:
    """Choose the nodes, queue and wall time for a campaign.

    Parameters
    ----------
    times, tasks, policy, correlation, predictions, time_limit
        As for `forecast`. A sorted queue needs a `correlation` or `predictions`.
    scale
        For the log of a workflow: this many times its items.
    workers_per_node
        The tasks that a node runs at once. By default as many as fit the machine's node; or 1.
    cores, memory, gpus
        What one task needs, as in ``memory='16G'``. By default, what a log's tasks held.
    machine, queue
        A preset's name or a TOML file of queue rules, and a queue to keep to.
    fraction, confidence
        The share of the tasks that must finish within the wall time, and how surely. By default
        all must, unless the campaign is over 100 times its pilot: then it gets two jobs.
    max_walltime, deadline
        The longest time for one job, and for all jobs in a row. They ask for the least cost.
    budget
        Expected node-hours. It asks for the shortest time.
    max_idle
        An idle fraction. It asks for the shortest time too. With none of these four limits, the
        advice has the least time x cost ** 6.
    max_nodes
        A cap.
    startup, overhead, launcher, failure, retries
        As for `forecast`, but by default start-up is 2 minutes, the launcher starts 150 tasks a
        second or as few as a log shows, and attempts fail as they did in the log.

    Returns
    -------
    Advice
        The request, its expected time and cost, and the reason for it.

    Raises
    ------
    InfeasibleError
        A ValueError that names the conflict and the change that would work.

    Examples
    --------
    >>> a = advise("constant:1h", tasks=1000, workers_per_node=100, max_walltime="3h")
    >>> a.nodes, a.walltime / 60, a.binding
    (5, 123.0, 'max_walltime')
    """
    limits = make_limits(max_walltime, deadline, budget, max_idle, max_nodes)
    rules = load_machine(machine).restricted(queue, limits.max_nodes)
    if workflow := workflow_of(times := opened(times), scale, policy):
        refuse_for_workflow(workflow, tasks=tasks, cores=cores, memory=memory, gpus=gpus)
        refuse_for_workflow(
            workflow, policy=policy, correlation=correlation, predictions=predictions
        )
        refuse_for_workflow(
            workflow, time_limit=time_limit, fraction=None if fraction == 1 else fraction
        )
        staged = WorkflowCampaign.on(workflow, rules, workers_per_node, confidence, overheads)
        return WorkflowAdvice(**staged.recommended(limits))
    evidence, whole = describe_job(
        times, tasks, policy, overheads, correlation, predictions, time_limit, is_real=True
    )
    needs = needs_of(evidence.usage, rules, cores, memory, gpus)
    per_node, fills_node = rules.fit(needs, workers_per_node)
    _require_support(whole)
    share = 1.0 if fraction is None else checks.fraction(fraction, "fraction")
    campaign = Campaign(whole, evidence, rules, per_node, share, checks.confidence(confidence))
    evidence.require(campaign.confidence, spared=1 - share)
    goal, cleanup = goal_of(limits), None
    seen = evidence.posterior.size if evidence.posterior else whole.tasks
    if fraction is None and whole.tasks > TRUSTED_REACH * seen:
        choice, cleanup = in_two_jobs(campaign.up_to(safe_stop(campaign)), limits, goal)
    elif found := choose(campaign, limits, goal):
        choice = found
    else:
        raise conflict(campaign, limits)
    option = choice.campaign.option(choice.nodes, limits, cleanup.totals if cleanup else ALONE)
    assert option
    return Advice(
        **asdict(option),
        cleanup=cleanup,
        needs=needs,
        fills_node=fills_node,
        limits=limits,
        choice=choice,
        time_limit=None if time_limit is None else checks.walltime(time_limit, "time_limit"),
    )


def _require_support(whole: Job) -> None:
    policy = whole.policy
    if policy.is_bound:
        raise ValueError(f"{policy.name} is a bound, not a wall time: use policy 'two-stage'")
    if policy.needs_predictions and whole.workload.correlation is None:
        raise ValueError(
            f"a wall time for {policy.name} depends on how well run times are predicted: give "
            "correlation= (--correlation), such as 0.8, or 1 if they are known exactly, or give "
            "the predictions themselves"
        )
