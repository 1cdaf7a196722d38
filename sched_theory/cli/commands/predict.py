"""`predict`."""

from functools import partial
from typing import Any

import click

from ... import forecasting
from ...sizing import saving_curve
from ..forecasts import job_options, show


@click.command()
@job_options
@click.option("--method", type=click.Choice(forecasting.METHODS, False), default="auto")
@click.option(
    "--saving-curve", "with_curve", is_flag=True, help="Add the saving at each correlation."
)
def predict(tasks: int | None, workers: int, method: str, with_curve: bool, **options: Any) -> None:
    """Forecast a job's run time and idle time.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m.
    """
    job: dict[str, Any] = {"tasks": tasks, "workers": workers, "method": method}
    curve = partial(saving_curve, **job) if with_curve else None
    show(lambda law, _, **model: forecasting.forecast(law, **job, **model), curve=curve, **options)
