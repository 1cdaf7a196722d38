"""Which commands an array runs, and in what order. Advice and its elements both ask here."""

import random
import re
from array import array
from collections.abc import Iterable, Sequence

from .commands import MOST_LINES


def shuffled(numbers: Iterable[int], seed: int | None) -> Sequence[int]:
    """With no seed they stay as they are."""
    order = array("i", numbers)
    if seed is not None:
        random.Random(seed).shuffle(order)
    return order


def as_ranges(numbers: Iterable[int]) -> list[str]:
    """Such as 1-400 and 402, for commands that are counted from 0 here and from 1 there."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number:
            spans[-1][1] += 1
        else:
            spans.append([number + 1, number + 1])
    return [f"{first}-{last}" if last > first else str(first) for first, last in spans]


def from_ranges(words: Iterable[str], commands: int) -> Sequence[int]:
    """The inverse, for a file of this many commands."""
    numbers = array("i")
    for word in words:
        span = re.fullmatch(r"([1-9]\d{0,8})(?:-(\d{1,9}))?", word)
        if not span or (last := int(span[2] or span[1])) > min(commands, MOST_LINES):
            raise ValueError(f"{word!r:.40} names none of {commands:,} commands: size them again")
        numbers.extend(range(int(span[1]) - 1, last))
        if len(numbers) > commands:
            raise ValueError(f"the list has over {commands:,} commands: size them again")
    return numbers
