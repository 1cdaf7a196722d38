"""A stable order of floats, at the speed of numpy's vectorised sort of integers."""

import numpy as np
from numba import uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from .intrinsics import as_key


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
