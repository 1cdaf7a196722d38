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

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m.
    """
    jobs, method, curve = request.jobs(), request.method, None
    with progress_bar("Forecasting"):
        evidence, log = request.tasks.evidence(request.policies)
        forecasts = [forecast(evidence, method=method, **job) for job in jobs]
        if request.with_curve:
            curve = saving_curve(evidence, p=max(request.fractions), method=method, **request.job)
        output = presented(request, forecasts, log, curve)
    print_result(output)
