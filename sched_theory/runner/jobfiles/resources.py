"""From a job's <run> tag to its workers and surroundings."""

import math
import os
import re
import shlex

from ..backends import PRIORITIES, Backend, Cluster, Local
from ..plans import Job
from .elements import Element
from .paths import absolute, expand, locate

_SYSTEMS = ("sge", "slurm", "torque", "pbspro")
_MOST_SLOTS_FOR_ALL = 1000
_MEMORY = re.compile(r"\s*(\d+(?:\.\d*)?)\s*([KMGT])(?:i?B)?\s*", re.IGNORECASE)


def make_job(tag: Element, after: tuple[str, ...], tasks: int) -> Job:
    """The job of a <job> tag that has this many tasks."""
    run = tag.only("run") or Element("run", tag.line)
    system = tag.choice("batch", _SYSTEMS)
    with run.blamed():
        logs = run.get("logs")
        printed_to = absolute(expand(logs)) if logs else None
        if printed_to and os.path.isdir(printed_to):
            raise ValueError(f"logs {logs!r} is a folder: name a file")
        return Job(
            tag.require("name"), _backend(run, system, tasks), after, _setup(run), printed_to
        )


def _backend(run: Element, system: str, tasks: int) -> Backend:
    count = run.number("count") if run.get("count") else 1
    priority, memory = run.number("priority", least=PRIORITIES[0]), _mebibytes(run.get("memory1"))
    if run.choice("mode", ("local", "global")) == "local":
        return Local(min(count, tasks)) if count else Local()
    return Cluster.of_slots(
        system,
        min(count or _MOST_SLOTS_FOR_ALL, tasks),
        queue=run.get("queue"),
        qos=run.get("qos"),
        hosts=run.several("hosts"),
        priority=priority or 0,
        memory=memory,
    )


def _setup(run: Element) -> str:
    dumps_core = run.choice("core_dump", ("false", "true")) == "true"
    lines = ["ulimit -Sc hard" if dumps_core else "ulimit -Sc 0"]
    for config in map(locate, run.several("config")):
        if not os.path.isfile(config):
            raise ValueError(f"the config {config!r} does not exist: check the path")
        lines.append(f"source {shlex.quote(absolute(config))}")
    return "".join(f"{line}\n" for line in lines)


def _mebibytes(text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := _MEMORY.fullmatch(text)):
        raise ValueError(f"memory1 is {text!r}: write it like 500 MB or 4 GB")
    return math.ceil(float(match[1]) * 1024.0 ** ("KMGT".index(match[2].upper()) - 1))
