"""`predict`."""

import click

from ...forecasting.questions import METHODS, forecast
from ...sizing import saving_curve
from ..forecasts import ForecastRequest, presented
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
        evidence, jobs, account = request.question()
        forecasts = [forecast(evidence, method=request.method, **job) for job in jobs]
        curve, last = None, max(request.fractions, default=1.0)
        if request.with_curve:
            curve = saving_curve(evidence, p=last, method=request.method, **request.job)
        output = presented(request, forecasts, account, curve)
    print_result(output)
