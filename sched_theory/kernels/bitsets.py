"""Sets of small integers that give their least member in a few steps, however large they are.

Each row of the array is one set: a tree of 64-bit words. Word 1 is the root, and bit b of word w
says whether anything lies under node 64 w + b. The nodes past the last word are the members.
"""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from .._core.compiling import inlined
from .intrinsics import trailing_zeros

Sets = NDArray[np.uint64]
NONE = 2**62
"""The least member of an empty set, which is above all others."""


def empty_sets(rows: int, size: int) -> Sets:
    """Sets that can hold 0 to size - 1."""
    words = 1
    while 64 * words < size:
        words *= 64
    return np.zeros((rows, 2 * words), np.uint64)


@inlined
def is_empty(sets: Sets, row: int) -> bool:
    return sets[uint64(row), 1] == 0


@inlined
def add(sets: Sets, row: int, member: int) -> None:
    node = _node(sets, member)
    while node > uint64(1):
        sets[uint64(row), node >> uint64(6)] |= _bit(node)
        node >>= uint64(6)


@inlined
def remove(sets: Sets, row: int, member: int) -> None:
    node, emptied = _node(sets, member), uint64(1)
    while node > uint64(1):
        word = sets[uint64(row), node >> uint64(6)] & ~(emptied * _bit(node))
        node >>= uint64(6)
        sets[uint64(row), node], emptied = word, uint64(word == 0)


@inlined
def least(sets: Sets, row: int) -> int:
    return NONE if is_empty(sets, row) else _least_under(sets, row, uint64(1))


@inlined
def least_from(sets: Sets, row: int, lowest: int) -> int:
    """The least member that is `lowest` or more."""
    if lowest >= 32 * sets.shape[1]:
        return NONE
    node = _node(sets, lowest)
    later = sets[row, node >> uint64(6)] & ~(_bit(node) - uint64(1))
    while not later:
        node >>= uint64(6)
        if node == 1:
            return NONE
        later = sets[row, node >> uint64(6)] & ~(_bit(node) | (_bit(node) - uint64(1)))
    return _least_under(sets, row, (node & ~uint64(63)) | trailing_zeros(later))


@inlined
def _least_under(sets: Sets, row: int, node: Any) -> int:
    while node < uint64(sets.shape[1]):
        node = (node << uint64(6)) | trailing_zeros(sets[uint64(row), node])
    return int64(node) - 32 * sets.shape[1]


@inlined
def _node(sets: Sets, member: int) -> Any:
    return uint64(32 * sets.shape[1] + member)


@inlined
def _bit(node: Any) -> Any:
    return uint64(1) << (node & uint64(63))
