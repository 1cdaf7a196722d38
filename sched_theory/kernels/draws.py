"""Random numbers from 64 generators side by side, and run times from those by tables.

The tables are Walker's aliases, and quantiles where a draw must rise with its number.
Each generator is Doty-Humphrey's SFC64, whose shifts and sums any vector unit can do.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray
from scipy.special import ndtr

from .._core.checks import Floats
from .._core.compiling import compiled, inlined
from .intrinsics import as_key, as_time

LANES = 64
CHUNK = 1024
"""Numbers are made this many at a time, so that they stay in the nearest cache."""
_RUN = 32
_SCORES = np.linspace(-9, 9, 4097)
_SURVIVAL, _DENSITY = ndtr(-_SCORES), np.exp(-(_SCORES**2) / 2) / np.sqrt(2 * np.pi)
_ONE = 0x3FF << 52  # the bits of 1.0
_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
_WHOLE = 2.0**52  # the lowest bits of this float count in ones


def generators(rng: np.random.Generator) -> Any:
    """Three words of state and a counter for each lane, and then room for a chunk of output."""
    return np.concatenate([rng.bit_generator.random_raw(4 * LANES), np.empty(CHUNK, np.uint64)])


@inlined
def _refill(state: Any) -> None:
    for step in range(CHUNK // LANES):
        for lane in range(uint64(LANES)):
            at_b, at_c, at_count = (
                lane + uint64(LANES),
                lane + uint64(2 * LANES),
                lane + uint64(3 * LANES),
            )
            a, b, c, count = state[lane], state[at_b], state[at_c], state[at_count]
            word = a + b + count
            state[lane], state[at_b] = b ^ (b >> uint64(11)), c + (c << uint64(3))
            state[at_c], state[at_count] = (
                (c << uint64(24) | c >> uint64(40)) + word,
                count + uint64(1),
            )
            state[uint64((4 + step) * LANES) + lane] = word


@inlined
def _fraction(word: Any) -> float:
    """In [0, 1), from the highest 52 bits."""
    return as_time(int64(word >> uint64(12)) | _ONE) - 1


@compiled
def alias_table(times: Floats, survival: Floats) -> Floats:
    """Equally likely slots, which each hold parts of at most two of the law's straight pieces.

    A row is the share of the first part, and for each part the intercept and slope of its line.
    """
    (pieces,) = np.nonzero(survival[:-1] - survival[1:] > 1e-100)
    slots = 2
    while slots < len(pieces):
        slots *= 2
    mass, low, width = np.zeros(slots), np.zeros(slots), np.zeros(slots)
    for slot, piece in enumerate(pieces):
        mass[slot] = slots * (survival[piece] - survival[piece + 1])
        low[slot], width[slot] = times[piece], times[piece + 1] - times[piece]
    table, donor = np.zeros((slots, 5)), np.argmax(mass)
    small = [slot for slot in range(slots) if mass[slot] < 1 and slot != donor]
    large = [donor] + [slot for slot in range(slots) if mass[slot] >= 1 and slot != donor]
    while small or large:
        # What rounding leaves over goes to the heaviest piece, which gives last.
        filled = small.pop() if small else large.pop()
        other = large[-1] if large else filled
        share = min(mass[filled], 1.0) if other != filled else 1.0
        table[filled, 0], table[filled, 1], table[filled, 2] = (
            share,
            low[filled],
            width[filled] / (share or 1),
        )
        slope = width[other] / (1 - share or 1)
        table[filled, 3], table[filled, 4] = low[other] + slope, -slope
        mass[other] -= 1 - share
        if mass[other] < 1 and other != donor:
            small.append(int(large.pop()))
    return table


@compiled
def draw(state: Any, table: Floats, out: Floats) -> None:
    """Fill `out` with independent run times."""
    bits, cells = uint64(np.log2(len(table)) + 0.5), table.reshape(-1)
    for first in range(0, len(out), CHUNK):
        _refill(state)
        words, part = state[4 * LANES :], out[first : first + CHUNK]
        for i in range(len(part)):
            part[i] = _fraction(words[i] << bits)
        for i in range(len(part)):
            row = uint64(5) * (words[i] >> (uint64(64) - bits))
            row += uint64(2) * (uint64(as_key(cells[row]) - as_key(part[i]) - 1) >> uint64(63))
            part[i] = cells[row + uint64(1)] + cells[row + uint64(2)] * part[i]


@compiled
def rising_levels(state: Any, runs: Floats) -> None:
    """Fill each row with sorted uniform draws, which are scaled sums of exponential ones."""
    flat, last = runs.reshape(-1), np.empty(len(runs))
    _exponentials(state, flat)
    _exponentials(state, last)
    for run in range(len(runs)):
        row, total = runs[run], 0.0
        for i in range(len(row)):
            total += row[i]
            row[i] = total
        scale = (1 - 1e-15) / (total + last[run])
        for i in range(len(row)):
            row[i] *= scale


@compiled
def _exponentials(state: Any, out: Floats) -> None:
    for first in range(0, len(out), CHUNK):
        _refill(state)
        words, part = state[4 * LANES :], out[first : first + CHUNK]
        for i in range(len(part)):
            part[i] = -_log(1 - _fraction(words[i]))


@inlined
def _log(x: float) -> float:
    """For 0 < x <= 1. The C library's has branches, so no loop around it is vectorised."""
    halvings = int64(uint64(_ROOT_HALF + 2**52 - 1 - as_key(x)) >> uint64(52))
    near_one = as_time(as_key(x) + (halvings << 52))
    s = (near_one - 1) / (near_one + 1)
    q = s * s
    r = q * q
    series = 1 + r * (1 / 5 + r * (1 / 9 + r * (1 / 13 + r * (1 / 17))))
    series += q * (1 / 3 + r * (1 / 7 + r * (1 / 11 + r * (1 / 15))))
    return 2 * s * series - (as_time(as_key(_WHOLE) | halvings) - _WHOLE) * np.log(2.0)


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
    cells, slices = pieces.reshape(-1), float(len(guide))
    for first in range(0, len(levels), _RUN):
        part = levels[first : first + _RUN]
        # Sorted draws mostly share a piece with their neighbours.
        row = _row_of(part[0], guide, slices, cells)
        top, time, slope, inside = cells[row], cells[row + uint64(1)], cells[row + uint64(2)], 0
        if part[0] <= part[-1] < top:
            for i in range(len(part)):
                inside += (part[0] <= part[i]) & (part[i] < top)
        if inside == len(part):
            for i in range(len(part)):
                part[i] = time + slope * (top - part[i])
            continue
        for i in range(len(part)):
            row = _row_of(part[i], guide, slices, cells)
            part[i] = cells[row + uint64(1)] + cells[row + uint64(2)] * (cells[row] - part[i])


@inlined
def _row_of(level: float, guide: Any, slices: float, cells: Floats) -> Any:
    row = uint64(3) * uint64(guide[uint64(int64(level * slices))])
    row += uint64(3) * uint64(level >= cells[row])  # the usual step, taken without a branch
    while level >= cells[row]:
        row += uint64(3)
    return row


def normal_scores(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Five times as fast as numpy's. The law is tabulated, to one part in a million."""
    scores = np.empty(shape)
    draw(generators(rng), _normal_table(), scores.reshape(-1))
    return scores


@cache
def _normal_table() -> Floats:
    return alias_table(_SCORES[::2].copy(), _SURVIVAL[::2].copy())


def normal_survival(scores: Floats) -> Floats:
    """The share of a normal law above each score, kept below 1, to one part in 10^8."""
    levels = np.array(scores, order="C")
    _survival_in_place(levels.reshape(-1), _SCORES, _SURVIVAL, _DENSITY)
    return levels


@compiled
def _survival_in_place(scores: Floats, knots: Floats, survival: Floats, density: Floats) -> None:
    """By Taylor's series from the nearest knot."""
    low, high, per_unit = knots[0], knots[-1], 1 / (knots[1] - knots[0])
    for i in range(len(scores)):
        score = min(max(scores[i], low), high)
        knot = uint64(int64((score - low) * per_unit + 0.5))
        z = knots[knot]
        step = score - z
        fall = step * (1 - step * (z / 2 - step * (z * z - 1) / 6))
        scores[i] = min(survival[knot] - density[knot] * fall, 1 - 2.0**-53)
