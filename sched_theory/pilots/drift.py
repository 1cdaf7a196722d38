"""Tasks that are alike in runs, so that a stretch of them says less about the next."""

import numpy as np

from .._core.checks import Floats

_BLOCKS = 10
# Independent tasks give a larger F ratio of block means in 1 pilot of 100.
_CHANCE_RATIO = 2.5


def drift_of(times: Floats) -> float:
    """How much the level of log run time differs between stretches, beyond chance: its sd.

    The times are in the order of their launch.
    """
    steps = np.diff(times)
    if len(times) < 4 * _BLOCKS or (steps >= 0).all() or (steps <= 0).all():  # merely sorted
        return 0.0
    logs = np.log(times / times.mean() + 0.05)  # so that the shortest tasks count for little
    place = np.linspace(-1, 1, len(logs))
    # A fall is mostly a longest-first order, and would do a wall time no harm.
    logs -= min(logs @ place / (place @ place), 0) * place
    blocks = np.array_split(logs, _BLOCKS)
    between = np.var([block.mean() for block in blocks], ddof=1)
    by_chance = np.mean([block.var(ddof=1) / len(block) for block in blocks])
    if between <= _CHANCE_RATIO * by_chance:
        return 0.0
    return float(np.sqrt(min(between - by_chance, 2 * (between - _CHANCE_RATIO * by_chance))))
