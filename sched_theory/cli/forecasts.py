"""What `predict` and `simulate` share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from .._core import checks
from .._core.display import Summary, Table, as_text
from ..forecasting.forecasts import FRACTIONS, Forecast, Simulation, compare
from ..forecasting.questions import options_for
from ..forecasting.workflows import refuse_for_workflow
from ..model.policies import POLICIES
from ..sizing import SavingCurve
from .options import OutputOptions, TaskOptions
from .output import save_plot, spare_inputs
from .parsing import Count, Fraction, Options, option


class ForecastRequest(Options):
    workers: int | None = option("--workers", "-n", type=Count(), help="Tasks that run at once.")
    nodes: int | None = option(
        "--nodes",
        type=Count(),
        help="For a workflow's log, in place of --workers. Default: its own.",
    )
    machine: str | None = option("--machine", help="The preset or TOML file that describes them.")
    chosen_fractions: tuple[float, ...] = option(
        "--fraction",
        type=Fraction(),
        multiple=True,
        help="Share of the tasks done; may be repeated. Default: 99, 99.9, 99.99 and 100%.",
    )
    confidence: float | None = option(
        "--confidence", type=Fraction(), help="Add the time that holds this often."
    )
    chosen_policies: tuple[str, ...] = option(
        "--policy",
        type=click.Choice(tuple(POLICIES), case_sensitive=False),
        multiple=True,
        help="May be repeated. Default: unordered, and longest-first or, with --then, two-stage.",
    )
    walltime: str | None = option(
        "--walltime", help="Add what this limit would finish, kill and waste, as in 6h."
    )
    workers_per_node: int | None = option(
        "--workers-per-node", type=Count(), help="To count that waste in node-hours."
    )
    tasks: TaskOptions
    output: OutputOptions

    @property
    def fractions(self) -> tuple[float, ...]:
        return self.chosen_fractions or FRACTIONS

    @property
    def policies(self) -> tuple[str, ...]:
        usual = "unordered", "two-stage" if self.tasks.then else "longest-first"
        return tuple(dict.fromkeys(self.chosen_policies or usual))

    @property
    def job(self) -> dict[str, Any]:
        """The keywords of `forecast` that do not depend on the policy."""
        return {"tasks": self.tasks.count, "workers": self.workers} | self.tasks.overheads.given()

    def jobs(self) -> list[dict[str, Any]]:
        """The keywords for each policy, once the other options have been checked."""
        checks.fractions(self.fractions, "--fraction")
        if self.confidence is not None:
            checks.confidence(self.confidence)
        if self.workers_per_node is not None:
            checks.count(self.workers_per_node, "workers per node")
            if self.walltime is None:
                raise ValueError("--workers-per-node goes with --walltime: add it, or leave it out")
        options = self.job | self.tasks.order()
        return [options_for(policy, self.policies, options) for policy in self.policies]


def workflow_answer(
    request: ForecastRequest, question: Callable[..., Any], **own: Any
) -> Summary | dict[str, Any] | None:
    """Draw any picture, and return what is to be printed. None if the tasks are independent."""
    workflow = request.tasks.workflow(request.chosen_policies, request.nodes, request.machine)
    if not workflow:
        return None
    for policy in request.chosen_policies:
        refuse_for_workflow(workflow, policy=policy)
    refuse_for_workflow(workflow, workers_per_node=request.workers_per_node)
    where = request.given("nodes", "machine")
    found = question(workflow, **request.job, **request.tasks.order(), **where, **own)
    spare_inputs(request.tasks.times, request.output.plot)
    save_plot(request.output.plot, lambda plots: plots.workflow_figure(found))
    shown = (
        request.chosen_fractions or 1.0,
        0.95 if request.confidence is None else request.confidence,
    )
    cut = [] if request.walltime is None else [found.at_walltime(request.walltime)]
    if request.output.as_json:
        return found.as_dict(*shown) | {"at_walltime": cut[0].rows()[0] if cut else None}
    answer, *rest = found.summary(*shown)
    return [answer, *map(str, cut), *rest, *workflow.account()]


def presented(
    request: ForecastRequest,
    forecasts: Sequence[Forecast],
    log: Summary,
    savings: SavingCurve | None = None,
) -> Summary | dict[str, Any]:
    """Draw any picture, and return what is to be printed."""
    limits = {f.policy: _at_walltime(request, f) for f in forecasts if request.walltime is not None}
    save_plot(request.output.plot, lambda plots: plots.forecast_figure(forecasts))
    if not request.output.as_json:
        summary = [*log, *compare(forecasts, request.fractions, request.confidence)]
        if limits:
            names = [name.replace("_", " ") for name in next(iter(limits.values()))]
            rows = [[name, *(f"{x:,.1f}" for x in row.values())] for name, row in limits.items()]
            summary.append(Table([f"at {request.walltime}", *names], rows))
        return summary + (savings.summary() if savings else [])
    law = forecasts[0].evidence.law
    return {
        "tasks": forecasts[0].tasks,
        "workers": forecasts[0].workers,
        "run_times": {"description": law.description, "mean": law.mean(), "sd": law.std()},
        "log": as_text(log) or None,
        "confidence": request.confidence,
        "saving_curve": savings and savings.rows(),
        "policies": {
            each.policy: {
                "method": each.method,
                "runs": each.runs if isinstance(each, Simulation) else None,
                "assumes_known_run_times": each.job.policy.is_bound
                or abs(each.job.sortedness) == 1,
                "at_walltime": limits.get(each.policy),
                "fractions": each.rows(request.fractions, request.confidence),
            }
            for each in forecasts
        },
    }


def _at_walltime(request: ForecastRequest, forecast: Forecast) -> dict[str, float]:
    cut, per_node = forecast.at_walltime(str(request.walltime)), request.workers_per_node
    return {
        "finished": cut.finished,
        "killed": cut.killed,
        "never_started": cut.never_started,
        f"lost_{'node' if per_node else 'worker'}_hours": cut.lost_node_hours(per_node or 1),
    }
