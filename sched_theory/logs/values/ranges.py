"""Lists of numbers, such as the indices of a job array."""

import re

import numpy as np

from ..._core.checks import Ints


def ranges_in(text: str) -> list[range]:
    """Of a list such as 1,4-9,20-30:2, or of Slurm's mask 0x3F2, in which bit n stands for n."""
    if mask := re.match(r"0[xX][\da-fA-F]+", text):
        bits = f"{int(mask[0], 16):b}"[::-1]
        return [range(*ones.span()) for ones in re.finditer("1+", bits)]
    parts = re.findall(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", text)
    return [range(int(a), max(int(a), int(b or a)) + 1, int(step or 1)) for a, b, step in parts]


def range_size(text: str) -> int:
    """How many numbers the list holds."""
    return sum(map(len, ranges_in(text)))


def count_listed(text: str, numbers: Ints) -> int:
    """How many of these rising numbers the list holds."""
    count = 0
    for part in ranges_in(text):
        first, end = np.searchsorted(numbers, (part.start, part.stop))
        count += int(np.sum((numbers[first:end] - part.start) % part.step == 0))
    return count
