"""A stable order of floats, and order statistics at several places without a sort."""

import numpy as np
from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from .intrinsics import as_key, as_time

_FIELD = uint64(2**21 - 1)


def stable_order(values: Floats) -> Ints:
    """As `values.argsort(kind="stable")`, which is ten times slower."""
    index_bits = (1 << len(values).bit_length()) - 1
    order = _pack(values, index_bits)
    order.sort()
    if _unpack(order, values, index_bits):
        return order
    # Some values differ only in the bits that the index replaced. Little is left to sort.
    return order[values[order].argsort(kind="stable")]


@compiled
def _pack(values: Floats, index_bits: int) -> Ints:
    """Integers that sort as the values do, with each one's index in place of its lowest bits."""
    packed = np.empty(len(values), np.int64)
    for index in range(len(values)):
        bits = as_key(values[index] + 0.0)  # the sum turns -0.0 into 0.0
        packed[index] = (bits ^ ((bits >> 63) & (2**63 - 1))) & ~index_bits | index
    return packed


@compiled
def _unpack(order: Ints, values: Floats, index_bits: int) -> bool:
    """Keep the indices alone and mend stray pairs. Return whether that left them in order."""
    ordered, last, before = True, -np.inf, -np.inf
    for place in range(len(order)):
        order[place] &= index_bits
        value = values[uint64(order[place])]
        if value >= last:
            before, last = last, value
        else:
            order[place - 1], order[place] = order[place], order[place - 1]
            ordered, before = ordered and value >= before, value
    return ordered


@compiled
def order_at(values: Floats, low: int, high: int, places: Ints, stack: Ints) -> None:
    """As `values[low:high].partition`, at those of the rising `places` that lie within it.

    No value is negative, and `stack` is room for 128 rows of 4.
    """
    first, last, depth = 0, len(places), 0
    while True:
        while first < last and places[first] < low:
            first += 1
        while first < last and places[last - 1] >= high:
            last -= 1
        if first < last and high - low > 1:
            pivot = _pivot(values, low, high, places[(first + last) // 2])
            above = _move_below(values, low, high, pivot)
            if above == low:  # it is the least, so all that equal it are in place
                low = _move_below(values, low, high, as_time(as_key(pivot) + 1))
                continue
            # The larger side waits, which bounds the stack.
            is_lower_first = above - low < high - above
            stack[depth, 0], stack[depth, 1] = (above, high) if is_lower_first else (low, above)
            stack[depth, 2], stack[depth, 3] = first, last
            low, high = (low, above) if is_lower_first else (above, high)
            depth += 1
        elif depth:
            depth -= 1
            low, high, first, last = (
                stack[depth, 0],
                stack[depth, 1],
                stack[depth, 2],
                stack[depth, 3],
            )
        else:
            return


@inlined
def _pivot(values: Floats, low: int, high: int, place: int) -> float:
    """Of three values, the one that is likely to lie nearest the wanted place."""
    size = high - low
    # Ends and middles would be poor samples of the valleys and ramps that sorted queues leave.
    mixed = uint64(low + 7 * high) * uint64(0x9E3779B97F4A7C15)
    a = values[uint64(low) + ((mixed >> uint64(43)) * uint64(size) >> uint64(21))]
    b = values[uint64(low) + ((mixed >> uint64(22) & _FIELD) * uint64(size) >> uint64(21))]
    c = values[uint64(low) + ((mixed >> uint64(1) & _FIELD) * uint64(size) >> uint64(21))]
    if 8 * (high - place) < size:
        return max(a, b, c)
    return max(min(a, b), min(max(a, b), c))


@inlined
def _move_below(values: Floats, low: int, high: int, pivot: float) -> int:
    """Lomuto's partition, with no branch. Return where the values of `pivot` or more begin."""
    edge = uint64(low)
    for i in range(uint64(low), uint64(high)):
        value = values[i]
        values[i], values[edge] = values[edge], value
        edge += uint64(value < pivot)
    return int64(edge)
