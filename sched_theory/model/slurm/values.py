"""Slurm's ways to write numbers, times and lists. What is unset or unreadable is None, or empty."""

import itertools
import math
import re
from collections import Counter

Row = dict[str, str]
Amounts = dict[str, float]
"""By Slurm's name for a resource: cpu, mem (in MiB), node, gres/gpu, gres/gpu:a100."""

GPU = "gres/gpu"
_MOST_HOSTS = 200_000
_NUMBER = re.compile(r"(-?\d{1,12}(?:\.\d{0,20})?|-?\.\d{1,20})([KMGTP]?)\+?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,6})-)?(?:(\d{1,6}):)?(\d\d?):(\d\d)")


def number(text: str | None) -> int | None:
    """A whole number. sinfo adds a + to the least of several."""
    match = re.fullmatch(r"(\d{1,12})\+?", text or "")
    return int(match[1]) if match else None


def duration(text: str | None) -> float | None:
    if (text or "").lower() in ("unlimited", "infinite"):
        return math.inf
    if not (match := _CLOCK.fullmatch(text or "")):
        return None
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def names(text: str | None) -> list[str]:
    return [name for name in (text or "").split(",") if name not in ("", "(null)", "N/A")]


def flags(text: str | None) -> set[str]:
    return set(names((text or "").lower()))


def amounts(text: str | None, *, are_weights: bool = False) -> Amounts:
    """A list such as cpu=4,mem=1T. The suffix of a weight divides it: Mem=0.25G is for a GiB."""
    found = {}
    for name, _, value in (item.partition("=") for item in names((text or "").lower())):
        if match := _NUMBER.fullmatch(value):
            power = " kmgtp".index(match[2]) - 2 * (name == "mem") if match[2] else 0
            found[name] = float(match[1]) * 1024.0 ** (-power if are_weights else power)
    return found


def gpus(gres: str) -> Amounts:
    """The GPUs in a list such as gpu:a100:4(S:0-1),shard:8: in all, and of each type."""
    found = Counter({GPU: 0})
    for item in names(re.sub(r"\([^()]*\)", "", gres.lower())):
        kind, *details = item.split(":")
        if kind == "gpu":
            count = number(details[-1]) if details else None
            types = details if count is None else details[:-1]
            for name in GPU, *(f"{GPU}:{name}" for name in types[:1]):
                found[name] += 1 if count is None else count
    return dict(found)


def hosts(text: str) -> set[str]:
    """The names in a list such as n[01-04,07],gpu1."""
    found: set[str] = set()
    room = _MOST_HOSTS
    for item in re.findall(r"(?:[^,\[\]]|\[[^\[\]]*\])+", text):
        pieces = re.split(r"\[(.*?)\]", item)
        spans = [re.findall(r"(\d{1,12})(?:-(\d{1,12}))?", piece) for piece in pieces[1::2]]
        ranges = [[(len(a), range(int(a), int(b or a) + 1)) for a, b in span] for span in spans]
        room -= math.prod(max(1, sum(len(each) for _, each in span)) for span in ranges)
        if room < 0:
            raise ValueError(
                f"the list {text!r:.60} holds over {_MOST_HOSTS:,} nodes: correct it or remove it"
            )
        digits = ([f"{n:0{width}}" for width, each in span for n in each] for span in ranges)
        for chosen in itertools.product(*digits):
            pieces[1::2] = chosen
            found.add("".join(pieces))
    return found - {"(null)"}
