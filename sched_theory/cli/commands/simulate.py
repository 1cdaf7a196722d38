"""`simulate`."""

from typing import Any

import click

from ... import forecasting
from ...answers import Forecast
from ...laws import Law
from ..forecasts import job_options, show
from ..options import Count
from ..output import progress_bar


@click.command()
@job_options
@click.option("--runs", type=Count(), help="Default: 200, and more for a small job.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--threads", type=Count(), help="Default: all cores.")
def simulate(
    tasks: int | None,
    workers: int,
    runs: int | None,
    seed: int,
    threads: int | None,
    **options: Any,
) -> None:
    """Answer as predict does, by running the job many times.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m.
    """

    def answer(law: Law, policy: str, **model: Any) -> Forecast:
        with progress_bar(policy) as progress:
            return forecasting.simulate(
                law,
                tasks=tasks,
                workers=workers,
                policy=policy,
                runs=runs,
                rng=seed,
                threads=threads,
                progress=progress,
                p=options["fractions"],
                **model,
            )

    show(answer, **options)
