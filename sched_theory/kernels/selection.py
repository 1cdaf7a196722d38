"""Order statistics without a sort: Hoare's selection, at several places at once."""

from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from .intrinsics import as_key, as_time

_FIELD = uint64(2**21 - 1)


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
