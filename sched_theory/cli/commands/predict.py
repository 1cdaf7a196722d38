"""`predict`."""

from functools import partial
from typing import Any

import click

from ... import forecasting
from ..forecasts import job_options, show


@click.command()
@job_options
@click.option("--method", type=click.Choice(forecasting.METHODS, False), default="auto")
def predict(tasks: int | None, workers: int, method: str, **options: Any) -> None:
    """Forecast a job's run time and idle time.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m.
    """

    show(partial(forecasting.forecast, tasks=tasks, workers=workers, method=method), **options)
