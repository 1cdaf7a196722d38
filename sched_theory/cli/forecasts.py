"""What `predict` and `simulate` share."""

from collections.abc import Callable
from typing import Any

import click

from .. import checks
from ..answers import FRACTIONS, Forecast, Simulation, compare
from ..jobs import POLICIES
from ..laws import Law, runtimes
from ..logs import TaskLog
from ..results import as_text
from .options import Count, Fraction, json_option, log_options, read_times, several
from .output import print_json

job_options = several(
    click.argument("times"),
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
        default=POLICIES[:2],
        help="May be repeated. Default: unordered and longest-first.",
    ),
    log_options,
    json_option,
)


def show(
    answer: Callable[[Law, str], Forecast],
    times: str,
    fractions: tuple[float, ...],
    confidence: float | None,
    policies: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Print the answer for each policy."""
    checks.fractions(fractions, "--fraction")
    if confidence is not None:
        checks.confidence(confidence)
    source = read_times(times, **reading)
    law = runtimes(source)
    forecasts = [answer(law, policy) for policy in dict.fromkeys(policies)]
    log = source.summary() if isinstance(source, TaskLog) else []
    if not as_json:
        click.echo(as_text([*log, *compare(forecasts, fractions, confidence)]))
        return
    print_json(
        {
            "tasks": forecasts[0].tasks,
            "workers": forecasts[0].workers,
            "run_times": {"description": law.description, "mean": law.mean(), "sd": law.std()},
            "log": as_text(log) or None,
            "confidence": confidence,
            "policies": {
                each.policy: {
                    "method": each.method,
                    "runs": each.runs if isinstance(each, Simulation) else None,
                    "assumes_known_run_times": each.policy != "unordered",
                    "fractions": each.rows(fractions, confidence),
                }
                for each in forecasts
            },
        }
    )
