"""A workflow as a campaign, and what its advice says in place of that for independent tasks."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Summary, counted, percent, rough
from .._core.units import format_duration
from ..forecasting.questions import cautious_overheads
from ..forecasting.workflows import model_of, overheads_for
from ..model.machines import Machine
from ..model.needs import Needs
from ..model.overheads import OverheadOptions, Overheads
from .advice import OrderSaving, Recommendation
from .campaigns import Campaign
from .choosing import choose, conflict
from .goals import Limits, goal_of
from .scripts import Block, block_script
from .wording import options_table, queue_note, request_of

if TYPE_CHECKING:
    from ..dag.logged import LoggedWorkflow
    from ..forecasting.bottlenecks import Bottleneck
    from ..forecasting.workflow_forecasts import WorkflowForecast
    from ..forecasting.workflow_runs import WorkflowModel


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkflowCampaign(Campaign):
    """One job that runs every stage."""

    model: "WorkflowModel"
    is_divisible: ClassVar[bool] = False

    @classmethod
    def on(
        cls,
        workflow: "LoggedWorkflow",
        machine: Machine,
        per_node: int | None,
        confidence: float,
        given: OverheadOptions,
    ) -> "WorkflowCampaign":
        from ..forecasting.workflow_nodes import node_size  # loads numba

        model = model_of(workflow, node_size(workflow, machine, per_node), Overheads())
        overheads = overheads_for(workflow, cautious_overheads(model.evidence), given)
        model = replace(model, overheads=overheads)
        terms = machine, model.workers_per_node, 1.0, checks.confidence(confidence)
        return cls(model.job(1), model.evidence, *terms, model=model)

    def recommended(self, limits: Limits) -> dict[str, Any]:
        """The fields of the best `Recommendation`."""
        if not (choice := choose(self, limits, goal_of(limits))):
            raise conflict(self, limits)
        option = self.option(choice.nodes, limits)
        assert option
        own = {"needs": self._whole_node(), "fills_node": self.model.scarcest[0]}
        return asdict(option) | own | {"cleanup": None, "limits": limits, "choice": choice}

    def forecast(self, nodes: int) -> "WorkflowForecast":
        from ..forecasting.workflow_forecasts import forecast_on  # loads numba

        if nodes not in self._by_nodes:
            self._by_nodes[nodes] = forecast_on(self.model, nodes)
        return self._by_nodes[nodes]

    @cached_property
    def least_walltime(self) -> float:
        return self.walltime(self.model.most_nodes)

    def ripple(self, nodes: Ints) -> Floats:
        """The largest that the waves of any one stage cause."""
        model, ripples = self.model, []
        for tasks in model.stages:
            times = model.workflow.compute_cost[0, tasks]
            waves, mean = model.share[tasks].sum() / nodes, times.mean()
            damping = np.exp(-2 * np.pi**2 * waves * times.var() / max(mean, 1e-100) ** 2)
            ripples.append(mean * damping * (waves > 0.5))
        ripple = np.max(ripples, axis=0)
        return np.where(ripple > 1e-3 * model.work.sum() / nodes, ripple, 0)

    def ranges(self) -> list[tuple[int, int]]:
        most = self.model.most_nodes
        return [
            (q.min_nodes, max(min(q.max_nodes, most), q.min_nodes)) for q in self.machine.queues
        ]

    @cached_property
    def _by_nodes(self) -> dict[int, "WorkflowForecast"]:
        return {}

    def _whole_node(self) -> Needs:
        """What a script asks of each node."""
        size, most = self.model.size, self.model.workflow.resource_rows.max(axis=0)
        count = size.tasks if size.tasks < math.inf else 1
        cores = self.machine.cores_per_node or (
            size.cores if size.cores < math.inf else count * most[0]
        )
        memory = size.memory if size.memory < math.inf else count * most[1]
        gpus = size.gpus if size.gpus < math.inf else count * most[2]
        return Needs(
            float(cores), float(memory), float(gpus) * bool(most[2]), int(bool(self.machine.name))
        )


class WorkflowRecommendation(Recommendation):
    """`WorkflowAdvice` lists the attributes."""

    @property
    def forecast(self) -> "WorkflowForecast":
        assert isinstance(self.campaign, WorkflowCampaign)
        return self.campaign.forecast(self.nodes)

    @property
    def workflow(self) -> "LoggedWorkflow":
        return self.forecast.workflow

    @property
    def limit(self) -> "Bottleneck":
        return self.forecast.limit

    @cached_property
    def two_jobs(self) -> None:
        return None

    @cached_property
    def longest_first(self) -> OrderSaving:
        """A workflow keeps the order of its log."""
        return OrderSaving(None, None, self.node_hours, 0.0)

    def as_dict(self) -> dict[str, Any]:
        own = {"limit": asdict(self.limit), "stages": self.workflow.rows()}
        return super().as_dict() | {"scale": self.workflow.scale, "longest_first": None} | own

    def summary(self) -> Summary:
        answer = (
            f"Ask for {request_of(self)}.\nExpect {format_duration(self.makespan)}, and "
            f"{rough(self.node_hours)} node-hours; {self.idle_fraction:.0%} idle.\n"
            f"The workflow's {counted(self.tasks, 'task')} finish in that time with "
            f"{percent(self.confidence)} confidence."
        )
        return [
            answer,
            f"{goal_of(self.limits).words} {self.why[1]}".strip(),
            options_table(self),
            self.limit.words,
            *self.workflow.summary(),
            "\n".join([*self.forecast.assumptions(), queue_note(self.machine)]),
        ]

    def _scripts(self, system: str, **site: Any) -> list[str]:
        if site["commands"]:
            raise ValueError("a workflow is started by its own engine: leave out commands")
        block = Block(
            nodes=self.nodes,
            workers_per_node=1,
            walltime=self.walltime,
            queue=self.queue,
            needs=self.needs,
            machine=self.machine,
            threads=1,
            notes=("That one task is your workflow engine's worker, which packs the node.",),
            **site,
        )
        return [block_script(block, system)]
