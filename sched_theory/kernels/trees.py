"""Extremely randomised regression trees that a small change of the data changes little.

The method is that of Geurts, Ernst and Wehenkel, "Extremely Randomized Trees". A library's trees
take their random numbers from one stream, and let rounding choose between equally good splits, so
one changed digit redraws the rest of a tree. Here a node's numbers depend only on its path from the
root, and a split must win by more than rounding.
"""

from typing import Any

import numpy as np
from numba import uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined

_LEAF, _TOGETHER = -1, 256
_STEP = np.dtype([("threshold", float), ("column", np.uint32), ("left", np.uint32)])
_CLEAR_WIN = 1e-4
"""A split replaces the best so far only if its gain is larger by this share."""
_NARROWEST_RANGE = 1e-5
"""A column that varies by less than this within a node counts as constant there."""


@compiled
def tree_predictions(
    inputs: Any, target: Floats, rows: Ints, wanted: Ints, least_leaf: int, seed: int
) -> Floats:
    """Grow a tree on these `rows` of the inputs, and predict those `wanted`. It reorders `rows`."""
    most_nodes = 2 * len(rows) + 1
    # A node splits on a column at a threshold, or is a leaf whose `value` is its prediction.
    column, left_child = np.full(most_nodes, _LEAF), np.zeros(most_nodes, np.int64)
    value, path_hash = np.zeros(most_nodes), np.full(most_nodes, _mixed(uint64(seed)))
    first, last = np.zeros(most_nodes, np.int64), np.full(most_nodes, len(rows))
    scratch = np.empty((4, inputs.shape[1]))
    node, nodes = 0, 1
    while node < nodes:
        in_node = rows[first[node] : last[node]]
        column[node], value[node] = _split(
            inputs, target, in_node, least_leaf, path_hash[node], scratch
        )
        if column[node] != _LEAF:
            middle = first[node] + _partition(inputs, in_node, column[node], value[node])
            left_child[node] = nodes
            first[nodes], last[nodes] = first[node], middle
            first[nodes + 1], last[nodes + 1] = middle, last[node]
            path_hash[nodes] = _mixed(path_hash[node] - uint64(1))
            path_hash[nodes + 1] = _mixed(path_hash[node] - uint64(2))
            nodes += 2
        node += 1
    return _walk(inputs, wanted, column[:nodes], left_child[:nodes], value[:nodes])


@compiled
def _walk(inputs: Any, wanted: Ints, column: Ints, left_child: Ints, value: Floats) -> Floats:
    """Many rows step down together, since each step has to wait for the one before."""
    predictions, steps = np.empty(len(wanted)), np.empty(len(column), _STEP)
    for node in range(len(column)):
        step, is_leaf = steps[node], column[node] == _LEAF
        step.column, step.threshold = (0, np.inf) if is_leaf else (column[node], value[node])
        step.left = node if is_leaf else left_child[node]
    nodes, walking = np.empty(_TOGETHER, np.uint32), np.empty(_TOGETHER, np.uint32)
    for first in range(0, len(wanted), _TOGETHER):
        rows = wanted[first : first + _TOGETHER]
        left = uint64(len(rows))
        for i in range(left):
            nodes[i], walking[i] = 0, i
        while left:
            count, left = left, uint64(0)
            for place in range(count):
                i = walking[place]
                step, before = steps[nodes[i]], nodes[i]
                nodes[i] = step.left + (inputs[uint64(rows[i]), step.column] > step.threshold)
                walking[left] = i
                left += uint64(step.left != before)
        for i in range(len(rows)):
            predictions[first + i] = value[nodes[i]]
    return predictions


@inlined
def _split(
    inputs: Any, target: Floats, rows: Ints, least_leaf: int, path_hash: Any, scratch: Floats
) -> tuple[int, float]:
    """The best of one random threshold for each column; or else a leaf, and the rows' mean."""
    mean = 0.0
    for row in rows:
        mean += target[row] / len(rows)
    if len(rows) < 2 * least_leaf:
        return _LEAF, mean
    threshold, highest, left_rows, left_sum = scratch[0], scratch[1], scratch[2], scratch[3]
    for column in range(len(threshold)):
        threshold[column], highest[column] = np.inf, -np.inf
        left_rows[column] = left_sum[column] = 0.0
    for row in rows:
        for column in range(len(threshold)):
            threshold[column] = min(threshold[column], inputs[row, column])
            highest[column] = max(highest[column], inputs[row, column])
    for column in range(len(threshold)):
        width = highest[column] - threshold[column]
        share = (_mixed(path_hash + uint64(column)) >> uint64(11)) / 2.0**53
        threshold[column] += share * width if width > _NARROWEST_RANGE else np.inf
    for row in rows:
        for column in range(len(threshold)):
            goes_left = inputs[row, column] <= threshold[column]
            left_rows[column] += goes_left
            left_sum[column] += goes_left * (target[row] - mean)
    best, best_gain = _LEAF, 0.0
    for column in range(len(threshold)):
        right_rows = len(rows) - left_rows[column]
        if min(left_rows[column], right_rows) >= least_leaf:
            # The fall in the sum of squared errors.
            gain = left_sum[column] ** 2 * len(rows) / (left_rows[column] * right_rows)
            if gain > (1 + _CLEAR_WIN) * best_gain + 1e-9:
                best, best_gain = column, gain
    return best, mean if best == _LEAF else threshold[best]


@inlined
def _partition(inputs: Any, rows: Ints, column: int, threshold: float) -> int:
    """Put the rows that are within the threshold first, and count them."""
    within = 0
    for place in range(len(rows)):
        if inputs[rows[place], column] <= threshold:
            rows[within], rows[place] = rows[place], rows[within]
            within += 1
    return within


@inlined
def _mixed(word: Any) -> Any:
    """A random-looking word for each word: one step of Steele, Lea and Flood's SplitMix."""
    word += uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))
