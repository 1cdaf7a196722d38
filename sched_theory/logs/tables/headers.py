"""What the name of a column says: its role and its unit."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..._core.units import SECONDS_PER_UNIT

_UNITS = SECONDS_PER_UNIT | {"weeks": 604800.0, "sekunden": 1.0, "minuten": 60.0, "stunden": 3600.0}
SPAN = "end-start"
"""In place of a column's name: the run times come from the starts and ends."""
_GLUED_UNIT = r"(?:(?<=time)|(?<=elapsed)|(?<=duration))(?=(?:[mun]s|m?secs?|mins?|hrs|hours)\b)"
_OF_A_TASK = "(task|job|run)?"
_MOMENT = "(time|timestamp|ts|date|datetime|at|on|epoch|unix|utc)*"
_ASKED = "(req|request|requested|limit|alloc)"
_BYTES = "([kmgt]i?b|bytes)?"
_NO_RUN_TIME = re.compile(
    r"(total|user|sys|system|ave|min)?(cpu|core|node)(time|usage|used|walltime)(raw)?|cput?"
    rf"|(total|user|system|ave|min)cpu|ru[us]time|{_ASKED}(wall)?time|(wall|run)?time{_ASKED}(raw)?"
)
# Names are compared in small letters, without their unit or any punctuation.
# For each role, a name from an earlier row settles the choice over one from a later row.
_ROLES = {
    "elapsed": (
        rf"{_OF_A_TASK}(runtimes?|durations?|elapsed(time|raw)?|wall(clock)?(time)?|realtime"
        r"|exec(ution)?time|runningtime|timetaken|timeelapsed|dauer|laufzeit|duree|duracion)",
        r"(?!.*(req|lim|max|min|pred|est[^a-z]|estim|expect|cpu|wait|queue|avg|mean|start|end"
        r"|alloc|budget))"
        r".*(runtime|duration|elapsed|walltime).*",
    ),
    "time": (rf"{_OF_A_TASK}times?|t|", r"(total|processing|compute)times?"),
    "start": (rf"{_OF_A_TASK}(time|date|t)?(start|started|begin|began|beginn){_MOMENT}|t0",),
    "end": (
        rf"{_OF_A_TASK}(time|date|t)?(end|ende|ended|finish|stop|stopped){_MOMENT}|t1",
        rf"{_OF_A_TASK}(time|date|t)?(finished|completed?|completion|done){_MOMENT}",
    ),
    "date": ("date|day|datum",),
    "status": (rf"{_OF_A_TASK}(final)?(status|state|outcome)", "success|succeeded|ok"),
    "result": ("result",),
    "error": ("(error|exception)(message|msg)?",),
    "unit": ("(time)?units?",),
    "exit": ("exit(code|status|val|value)?|returncode|retcode|rc",),
    "censored": ("(is|was)?(censored|killed|timed?out)",),
    "failed": ("(is|has)?failed",),
    "stage": (
        "stage(name|id)?",
        rf"{_OF_A_TASK}(kind|type|process|rule|app|function|category|phase)(name)?",
    ),
    "name": (rf"{_OF_A_TASK}name", "task|job|label|command"),
    "worker": ("(worker|slot)(id|name)?", "(rank|thread)(id)?"),
    "host": ("(host|node|machine)(id|name|list)?",),
    "cores": ("(n|num|alloc|req)?(cores|cpus)", "(n|num)?threads"),
    "gpus": ("(n|num|alloc|req)?gpus", "ngpu|gpucount"),
    "nodes": ("(n|num|alloc|req)?nodes",),
    "memory": (rf"{_ASKED}?mem(ory)?{_ASKED}?{_BYTES}",),
    "peak_memory": (rf"((peak|max|used)(mem(ory)?|rss)|mem(ory)?(peak|max|used|usage)){_BYTES}",),
    "time_limit": (rf"{_ASKED}(wall)?time|(wall|run)?time{_ASKED}(raw)?",),
    "submit": (rf"{_OF_A_TASK}(time|date|t)?(submit|submitted|submission|queued){_MOMENT}",),
    "attempt": ("(attempt|try)(id|no|number)?",),
    "task": ("(task|job)id", "id"),
    "pipeline": ("pipeline(id|name)?",),
}


@dataclass(frozen=True)
class Heading:
    """'Elapsed (h)' is the word 'elapsed' with the unit 3600."""

    word: str
    unit: float | None = None
    clock: str | None = None


@lru_cache(maxsize=4096)
def heading(name: str) -> Heading:
    """Take a column's name apart."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower().replace("µ", "u")
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    plain = re.sub(_GLUED_UNIT, " ", plain)
    clock = re.search(r"\b(?:h+:m+:s+|(h+:m+)|(m(?:m|in)?:s(?:s|ec)?))\b", plain)
    words = re.findall(r"[^\W\d_]+|\d+", plain.replace(clock[0], "") if clock else plain)
    if clock:
        return Heading("".join(words), clock="h:m" if clock[1] else "m:s" if clock[2] else None)
    if len(words) == 1 and not words[0].endswith(("s", "sec")):  # 'day' or 'min' is no run time
        return Heading(words[0])
    for i in reversed(range(len(words))):
        # Elsewhere than at the end, 'min' is a minimum and 's' could be anything.
        if words[i] in _UNITS and (i == len(words) - 1 or len(words[i]) > 3 or words[i] == "ms"):
            rest = [word for word in words[:i] + words[i + 1 :] if word != "in"]
            return Heading("".join(rest), _UNITS[words[i]])
    return Heading("".join(words) or "?")


def columns_for(role: str, names: Sequence[str]) -> list[int]:
    """The columns whose names suit a role best."""
    for pattern in _ROLES[role]:
        if matches := [i for i, n in enumerate(names) if re.fullmatch(pattern, heading(n).word)]:
            return matches
    return []


def columns_named(column: str, names: Sequence[str]) -> list[int]:
    """The columns with this name, in another case if need be."""
    exact = [i for i, name in enumerate(names) if name == column]
    return exact or [i for i, name in enumerate(names) if name.lower() == column.strip().lower()]


def is_no_run_time(name: str) -> bool:
    """Whether a column holds CPU totals or limits."""
    word, has_unit = heading(name).word, heading(name).unit is not None
    return bool(_NO_RUN_TIME.fullmatch(word) or (has_unit and word in ("core", "node")))


def has_stamps(names: Sequence[str]) -> bool:
    """Whether there are a start and an end."""
    return bool(columns_for("start", names) and columns_for("end", names))


def names_times(names: Sequence[str], column: str | None) -> bool:
    """Whether a row could be the header of a log."""
    if column == SPAN:
        return has_stamps(names)
    if column is not None:
        return bool(columns_named(column, names))
    return bool(columns_for("elapsed", names) or columns_for("time", names) or has_stamps(names))
