"""`predict`."""

from typing import Any

import click

from ..._core.display import Summary
from ...forecasting.questions import METHODS, forecast
from ...sizing import saving_curve
from ..forecasts import ForecastRequest, presented, workflow_answer
from ..output import print_result, progress_bar
from ..parsing import command, option


class PredictRequest(ForecastRequest):
    method: str = option("--method", type=click.Choice(METHODS, False), default="auto")
    with_curve: bool = option(
        "--saving-curve", is_flag=True, help="Add the saving at each correlation."
    )


@command
def predict(request: PredictRequest) -> None:
    """Forecast a job's run time and idle time.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m. A log of
    stages that depend on one another is taken as a workflow.
    """
    with progress_bar("Forecasting"):
        output = workflow_answer(request, forecast, method=request.method)
        if output and request.with_curve:
            raise ValueError("--saving-curve is for independent tasks: choose a stage with --name")
        output = output or _for_tasks(request)
    print_result(output)


def _for_tasks(request: PredictRequest) -> Summary | dict[str, Any]:
    jobs, method, curve = request.jobs(), request.method, None
    evidence, log = request.tasks.evidence(request.policies)
    forecasts = [forecast(evidence, method=method, **job) for job in jobs]
    if request.with_curve:
        curve = saving_curve(evidence, p=max(request.fractions), method=method, **request.job)
    return presented(request, forecasts, log, curve)
