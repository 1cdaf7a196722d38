"""What `predict` and `simulate` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .. import checks
from ..answers import FRACTIONS, Forecast, Simulation, compare
from ..jobs import POLICIES
from ..results import Summary, Table, as_text
from ..sizing import SavingCurve
from .modelling import (
    order_options,
    overhead_options,
    read_law,
    tail_option,
    take_model_options,
)
from .options import Count, Fraction, json_option, log_options, several
from .output import plot_option, print_result, progress_bar, save_plot

job_options = several(
    click.argument("times", nargs=-1, required=True),
    click.option(
        "--tasks", "-m", type=Count(), help="Tasks in the job. Default: those in the log."
    ),
    click.option("--workers", "-n", type=Count(), required=True, help="Tasks that run at once."),
    click.option(
        "--fraction",
        "fractions",
        type=Fraction(),
        multiple=True,
        default=FRACTIONS,
        help="Share of the tasks done; may be repeated. Default: 99, 99.9, 99.99 and 100%.",
    ),
    click.option("--confidence", type=Fraction(), help="Add the time that holds this often."),
    click.option(
        "--policy",
        "policies",
        type=click.Choice(POLICIES, case_sensitive=False),
        multiple=True,
        help="May be repeated. Default: unordered, and longest-first or, with --then, two-stage.",
    ),
    order_options,
    overhead_options,
    click.option("--walltime", help="Add what this limit would finish, kill and waste, as in 6h."),
    click.option("--workers-per-node", type=Count(), help="To count that waste in node-hours."),
    tail_option,
    log_options,
    plot_option,
    json_option,
)


def show(answer: Callable[..., Forecast], as_json: bool, **options: Any) -> None:
    """Print `answer(law, progress, policy=..., ...)` for each policy."""
    with progress_bar("Forecasting") as progress:
        output = _answers(lambda law, **job: answer(law, progress, **job), as_json, **options)
    print_result(output)


def _answers(
    answer: Callable[..., Forecast],
    as_json: bool,
    times: tuple[str, ...],
    fractions: tuple[float, ...],
    confidence: float | None,
    policies: tuple[str, ...],
    walltime: str | None,
    workers_per_node: int | None,
    tail: bool,
    plot: Path | None,
    curve: Callable[..., SavingCurve] | None = None,
    **options: Any,
) -> Summary | dict[str, Any]:
    checks.fractions(fractions, "--fraction")
    if confidence is not None:
        checks.confidence(confidence)
    per_node = 1 if workers_per_node is None else checks.count(workers_per_node, "workers per node")
    model = take_model_options(options)
    policies = policies or ("unordered", "two-stage" if options["then"] else "longest-first")
    law, log = read_law(times, tail, options, model, policies)
    forecasts = [answer(law, policy=policy, **model) for policy in dict.fromkeys(policies)]
    cutoffs = {f.policy: f.at_walltime(walltime) for f in forecasts if walltime is not None}
    limits = {
        policy: {
            "finished": cut.finished,
            "killed": cut.killed,
            "never_started": cut.never_started,
            f"lost_{'node' if workers_per_node else 'worker'}_hours": cut.lost_node_hours(per_node),
        }
        for policy, cut in cutoffs.items()
    }
    overheads = {name: model[name] for name in model.keys() - {"correlation", "predictions"}}
    savings = curve(law, p=max(fractions), **overheads) if curve else None
    save_plot(plot, lambda plots: plots.forecast_figure(forecasts))
    if not as_json:
        summary = [*log, *compare(forecasts, fractions, confidence)]
        if limits:
            names = [name.replace("_", " ") for name in next(iter(limits.values()))]
            rows = [[name, *(f"{x:,.1f}" for x in row.values())] for name, row in limits.items()]
            summary.append(Table([f"at {walltime}", *names], rows))
        return summary + (savings.summary() if savings else [])
    return {
        "tasks": forecasts[0].tasks,
        "workers": forecasts[0].workers,
        "run_times": {"description": law.description, "mean": law.mean(), "sd": law.std()},
        "log": as_text(log) or None,
        "confidence": confidence,
        "saving_curve": savings and savings.rows(),
        "policies": {
            each.policy: {
                "method": each.method,
                "runs": each.runs if isinstance(each, Simulation) else None,
                "assumes_known_run_times": each.job.knows_run_times,
                "at_walltime": limits.get(each.policy),
                "fractions": each.rows(fractions, confidence),
            }
            for each in forecasts
        },
    }
