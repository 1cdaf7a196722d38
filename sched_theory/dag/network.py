"""The bandwidth between any two nodes: that of the narrowest link on their widest route.

Links are joined from the widest down, as in Kruskal's algorithm, and the smaller group of nodes
always hangs under the larger. Two nodes then meet within log2(nodes) steps, and the narrowest
step is their bandwidth, so no table of all pairs is needed.
"""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import inlined


class Routes(NamedTuple):
    """The compute nodes come first, then any switches."""

    above: Ints
    width: Floats
    """The bandwidth of the step to the node above; 0 at the top."""


def uniform_routes(nodes: int, bandwidth: float) -> Routes:
    """The same bandwidth between all nodes."""
    return Routes(np.zeros(nodes, np.int64), np.r_[0.0, np.full(nodes - 1, bandwidth)])


def widest_routes(nodes: Sequence[Hashable], topology: Any) -> Routes:
    """Routes on a networkx graph whose edges carry a `bandwidth`."""
    if not hasattr(topology, "is_directed") or topology.is_directed():
        raise ValueError(f"the topology is a {type(topology).__name__}: give a networkx Graph")
    number = {name: index for index, name in enumerate(dict.fromkeys([*nodes, *topology]))}
    links = [
        (speed(width, f"the bandwidth of link {one!r} - {other!r}"), number[one], number[other])
        for one, other, width in topology.edges(data="bandwidth")
    ]
    above, width, size = list(range(len(number))), np.zeros(len(number)), [1] * len(number)

    def top(node: int) -> int:
        while above[node] != node:
            node = above[node]
        return node

    for link, *ends in sorted(links, reverse=True):
        small, large = sorted(map(top, ends), key=size.__getitem__)
        if small != large:
            above[small], width[small] = large, link
            size[large] += size[small]
    for node, name in enumerate(nodes):
        if top(node) != top(0):
            raise ValueError(
                f"there is no route between nodes {nodes[0]!r} and {name!r}: "
                "link them in the topology, under these names"
            )
    return Routes(np.array(above), width)


@inlined
def bandwidth_between(above: Ints, width: Floats, one: int, other: int) -> float:
    """Infinite within a node."""
    narrowest = np.inf
    while one != other:
        if width[one] < width[other]:
            one, other = other, one
        narrowest, one = min(narrowest, width[one]), above[one]
    return narrowest


def speed(value: Any, what: str) -> float:
    """Return a power, rate or bandwidth that no cost overflows when divided by."""
    if not (isinstance(value, Real) and float(value) >= 1e-100):
        raise ValueError(f"{what} is {value!r}: give a number above 0")
    return float(value)
