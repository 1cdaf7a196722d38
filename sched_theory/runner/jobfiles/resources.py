"""From a job's <run> tag to its workers and surroundings."""

import os
import shlex

from ...model.needs import MEBIBYTE, memory_size, whole
from ..backends import PRIORITIES, SYSTEMS, Backend, Cluster, Local
from ..plans import PlannedJob
from .elements import Element
from .inputs import Catalogue
from .paths import CHECK_PATH, absolute, expand, locate

_MOST_SLOTS_FOR_ALL = 1000


def make_job(tag: Element, after: tuple[str, ...], tasks: int, catalogue: Catalogue) -> PlannedJob:
    """The job of a <job> tag that has this many tasks."""
    run = tag.only("run") or Element("run", tag.line)
    system = tag.choice("batch", SYSTEMS, "sge")
    with run.blamed():
        logs = run.get("logs")
        printed_to = absolute(expand(logs)) if logs else None
        if printed_to and os.path.isdir(printed_to):
            raise ValueError(f"logs {logs!r} is a folder: name a file")
        if printed_to:
            catalogue.logs[catalogue.real(printed_to)] = run
        name, backend = tag.require("name"), _backend(run, system, tasks)
        setup = _setup(run, catalogue)
        return PlannedJob(name, backend, after, setup, printed_to, catalogue.watch(name))


def _backend(run: Element, system: str, tasks: int) -> Backend:
    count = run.number("count") if run.get("count") else 1
    priority, size = run.number("priority", least=PRIORITIES[0]), run.get("memory1")
    memory = whole(memory_size(size, "memory1") / MEBIBYTE) if size else None
    if run.choice("mode", ("local", "global"), "local") == "local":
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


def _setup(run: Element, catalogue: Catalogue) -> str:
    dumps_core = run.choice("core_dump", ("true", "false"), "false") == "true"
    lines = ["ulimit -Sc hard" if dumps_core else "ulimit -Sc 0"]
    for config in map(locate, run.several("config")):
        if not os.path.isfile(config):
            raise ValueError(f"the config {config!r} does not exist: {CHECK_PATH}")
        catalogue.note_read(absolute(config), run)
        failure = shlex.quote(f"the config {config} failed")
        lines.append(f"source {shlex.quote(absolute(config))} || {{ echo {failure}; exit 1; }}")
    return "".join(f"{line}\n" for line in lines)
