"""What `predict` and `simulate` share."""

from collections.abc import Sequence
from typing import Any

import click

from .._core import checks
from .._core.display import Summary, Table, as_text
from ..forecasting.forecasts import Forecast, Simulation, compare
from ..forecasting.questions import options_for
from ..model.policies import POLICIES
from ..pilots import Evidence
from ..sizing import SavingCurve
from ..workflows.evidence import WorkflowEvidence, require_independent
from .options import OutputOptions, TaskOptions
from .output import save_plot, spare_inputs
from .parsing import Count, Fraction, Options, option


class ForecastRequest(Options):
    workers: int | None = option("--workers", "-n", type=Count(), help="Tasks that run at once.")
    nodes: int | None = option(
        "--nodes",
        type=Count(),
        help="Of --machine, in place of --workers. Default for a workflow's log: its own.",
    )
    machine: str | None = option("--machine", help="The preset or TOML file that describes them.")
    fractions: tuple[float, ...] = option(
        "--fraction",
        type=Fraction(),
        multiple=True,
        help="Share of the tasks done; may be repeated. Default: 99, 99.9, 99.99 and 100%.",
    )
    confidence: float | None = option(
        "--confidence", type=Fraction(), help="Add the time that holds this often."
    )
    policies: tuple[str, ...] = option(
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
    def job(self) -> dict[str, Any]:
        """The keywords of `forecast` that do not depend on the policy."""
        cluster = self.given("workers", "nodes", "machine") | self.tasks.overheads.given()
        return {"tasks": self.tasks.count} | cluster

    def question(self) -> tuple[Evidence, list[dict[str, Any]], Summary]:
        """The evidence, the keywords of `forecast` for each policy, and an account of the logs."""
        checks.fractions(self.fractions, "--fraction")
        if self.confidence is not None:
            checks.confidence(self.confidence)
        spare_inputs([*self.tasks.inputs, self.machine], self.output.plot)
        on_nodes = self.tasks.new is None and bool(self.given("nodes", "machine"))
        evidence, account = self.tasks.evidence(self.policies, on_nodes)
        if self.workers_per_node is not None:
            require_independent(evidence, "workers_per_node")
            checks.count(self.workers_per_node, "workers per node")
            if self.walltime is None or self.machine:
                raise ValueError(
                    "--workers-per-node goes with --walltime and --workers: add it, or leave it out"
                )
        usual = ["unordered"]
        if not isinstance(evidence, WorkflowEvidence):
            usual.append("two-stage" if self.tasks.then else "longest-first")
        policies = tuple(dict.fromkeys(self.policies or usual))
        options = self.job | self.tasks.order()
        return evidence, [options_for(policy, policies, options) for policy in policies], account


def presented(
    request: ForecastRequest,
    forecasts: Sequence[Forecast],
    account: Summary,
    savings: SavingCurve | None = None,
) -> Summary | dict[str, Any]:
    """Draw any picture, and return what is to be printed."""
    first = forecasts[0]
    usual_fractions, usual_confidence = first.usual_view()
    fractions = request.fractions or usual_fractions
    confidence = request.confidence or usual_confidence
    limits = {f.policy: _at_walltime(request, f) for f in forecasts if request.walltime is not None}
    save_plot(request.output.plot, lambda plots: plots.forecast_figure(forecasts))
    if not request.output.as_json:
        summary = [*account, *compare(forecasts, fractions, confidence)]
        if limits:
            names = [name.replace("_", " ") for name in next(iter(limits.values()))]
            rows = [[name, *(f"{x:,.1f}" for x in row.values())] for name, row in limits.items()]
            summary.append(Table([f"at {request.walltime}", *names], rows))
        return summary + first.explanation() + (savings.summary() if savings else [])
    policies = {
        forecast.policy: {
            "method": forecast.method,
            "runs": forecast.runs if isinstance(forecast, Simulation) else None,
            "assumes_known_run_times": forecast.job.policy.is_bound or forecast.job.order.is_sorted,
            "at_walltime": limits.get(forecast.policy),
            "fractions": forecast.rows(fractions, confidence),
        }
        for forecast in forecasts
    }
    law, description = first.job.law, first.evidence.law.description
    document = {
        **{name: getattr(first, name) for name in ("tasks", "workers", "nodes", "node_hours")},
        "run_times": {"description": description, "mean": law.mean(), "sd": law.std()},
        "log": as_text(account) or None,
        "confidence": confidence,
        "saving_curve": savings and savings.rows(),
        "policies": policies,
    }
    # A workflow has only its own order, so those figures stand at the top too.
    return (
        document | policies[first.policy] | first.workflow_figures() if first.workflow else document
    )


def _at_walltime(request: ForecastRequest, forecast: Forecast) -> dict[str, float]:
    cut, per_node = forecast.at_walltime(str(request.walltime)), request.workers_per_node
    if forecast.job.cluster.has_hardware:
        per_node = forecast.job.workers_per_node
    return {
        "finished": cut.finished,
        "killed": cut.killed,
        "never_started": cut.never_started,
        f"lost_{'node' if per_node else 'worker'}_hours": cut.lost_node_hours(per_node or 1),
    }
