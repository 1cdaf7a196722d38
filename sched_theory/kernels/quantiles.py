"""Run times from uniform draws, by a table."""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from .._core.checks import Floats
from .._core.compiling import compiled


def quantile_table(times: Floats, survival: Floats) -> tuple[NDArray[np.uint32], Floats]:
    """The inverse survival function, laid out for a look-up in constant time.

    Each piece is (highest survival, the time there, time gained per survival lost), by rising
    survival. The guide holds the first piece that reaches into each equal slice of [0, 1).
    """
    survival, times = survival[::-1], times[::-1]
    mass = np.diff(survival)
    drawn = mass > 1e-100
    slope = -np.diff(times)[drawn] / mass[drawn]
    pieces = np.column_stack([survival[1:][drawn], times[1:][drawn], slope])
    slices = 2 ** int(np.log2(len(pieces)) + 3)
    ends = np.ceil(pieces[:, 0] * slices).astype(np.int64)
    guide = np.repeat(np.arange(len(pieces), dtype=np.uint32), np.diff(ends, prepend=0))
    return guide, pieces


@compiled
def invert_in_place(levels: Floats, guide: Any, pieces: Floats) -> None:
    """Replace uniform draws by run times. See `quantile_table` for the arguments."""
    for i in range(len(levels)):
        level = levels[i]
        piece = uint64(guide[uint64(level * len(guide))])
        piece += uint64(level >= pieces[piece, 0])  # the usual step, taken without a branch
        while level >= pieces[piece, 0]:
            piece += uint64(1)
        levels[i] = pieces[piece, 1] + pieces[piece, 2] * (pieces[piece, 0] - level)
