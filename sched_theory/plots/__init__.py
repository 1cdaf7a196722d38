"""Pictures. Each function takes `ax=` and returns the axes; a `*_figure` makes a whole figure."""

from .fans import eta_figure, time_left
from .laws import residual_law, runtime_law, stage_correlation
from .predictions import backtest_margins, predicted_against_true
from .progress import occupancy, remaining_work
from .scaling import sizing, strong_scaling
from .sheets import (
    advice_figure,
    backtest_figure,
    estimates_figure,
    forecast_figure,
    report_figure,
    trace_figure,
    workflow_figure,
)
from .timelines import occupancy_timeline, runtime_by_start
from .workflows import stage_timeline, time_against_nodes

__all__ = [
    "advice_figure",
    "backtest_figure",
    "backtest_margins",
    "estimates_figure",
    "eta_figure",
    "forecast_figure",
    "occupancy",
    "occupancy_timeline",
    "predicted_against_true",
    "remaining_work",
    "report_figure",
    "residual_law",
    "runtime_by_start",
    "runtime_law",
    "sizing",
    "stage_correlation",
    "stage_timeline",
    "strong_scaling",
    "time_against_nodes",
    "time_left",
    "trace_figure",
    "workflow_figure",
]
