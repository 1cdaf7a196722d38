"""`simulate`."""

from typing import Any

import click

from ... import forecasting
from ...answers import Forecast
from ...laws import Law
from ..forecasts import job_options, show
from ..options import Count
from ..output import print_result, progress_bar
from ..workflows import OWN_OPTIONS, is_workflow, run_workflow, workflow_options


@click.command()
@job_options
@click.option("--runs", type=Count(), help="Default: 200, and more for a small job.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--threads", type=Count(), help="Default: all cores.")
@workflow_options
def simulate(
    tasks: int | None,
    workers: int,
    runs: int | None,
    seed: int,
    threads: int | None,
    **options: Any,
) -> None:
    """Answer as predict does, by running the job many times.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m. Given a WfFormat
    file, it runs that workflow under each orderer, unless an option such as --tasks or --policy
    asks for its run times as a sample.
    """
    context = click.get_current_context()
    if is_workflow(context):
        with progress_bar("Simulating"):
            output = run_workflow(context.params)
        print_result(output)
        return
    for name in OWN_OPTIONS:
        del options[name]

    def answer(law: Law, progress: Any, **model: Any) -> Forecast:
        return forecasting.simulate(
            law,
            tasks=tasks,
            workers=workers,
            runs=runs,
            rng=seed,
            threads=threads,
            progress=progress,
            p=options["fractions"],
            **model,
        )

    show(answer, **options)
