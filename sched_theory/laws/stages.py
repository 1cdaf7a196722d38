"""Pipelines: the run times of stages that go together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats


def stage_table(stages: Sequence[ArrayLike]) -> Floats:
    """Paired run times, one row a pipeline, from one array a stage."""
    if not stages:
        raise ValueError("there are no stages: give one array of run times for each")
    columns = [checks.durations(np.ma.filled(stage, np.nan)) for stage in stages]
    if len({len(column) for column in columns}) > 1:
        lengths = " and ".join(f"{len(column):,}" for column in columns)
        raise ValueError(
            f"the stages have {lengths} run times: give each stage one for every pipeline, "
            "in the same order"
        )
    return np.column_stack(columns)
