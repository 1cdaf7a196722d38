"""From a job file to a `Plan`."""

import heapq
import os
import shlex
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from ...model.needs import MEBIBYTE, memory_size, whole
from ..backends import PRIORITIES, SYSTEMS, Backend, Cluster, Local
from ..limits import MOST_JOBS
from ..plans import Plan, PlannedJob, ShellTask
from .elements import Element, parse
from .inputs import Catalogue, Database
from .macros import Macro, TaskTally
from .paths import CHECK_PATH, absolute, expand, locate

_MOST_SLOTS_FOR_ALL = 1000


def read_jobs(data: bytes, database: str | None, resume: bool) -> Plan:
    """Plan every task, or refuse the file with the line at fault."""
    jobs, files = _ordered_jobs(parse(data)), Database(database)
    catalogue = Catalogue(files)
    plan = _plan(jobs, catalogue)
    if resume:
        catalogue = Catalogue(files, leftovers=catalogue.written)
        plan = _plan(jobs, catalogue)
    catalogue.check()
    return plan


def _ordered_jobs(top: Element) -> dict[str, Element]:
    """By name, each after those that it waits for or reads from, and otherwise as written."""
    named: dict[str, Element] = {}
    for number, job in enumerate([top] if top.tag == "job" else top.children, 1):
        if number > MOST_JOBS:
            job.fail(f"there are over {MOST_JOBS:,} jobs: give a job several <file> tags")
        name = job.attributes["name"] = job.get("name") or f"job{number}"
        if named.setdefault(name, job) is not job:
            job.fail(f"two jobs are named {name!r}: give each a name of its own")
        _nest_files(job)
    if not named:
        top.fail("<jobs> is empty: give it a <job>")
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for name, job in named.items():
        references = dict.fromkeys(job.several("dependency"), job) | _jobs_read_by(job)
        for other, tag in references.items():
            if other not in named:
                tag.fail(f"there is no job {other!r}: use one of {', '.join(named):.200}")
        sorter.add(name, *references)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        named[cycle[0]].fail(f"the jobs form a dependency cycle, {' -> '.join(cycle)}: break it")
    places = {name: place for place, name in enumerate(named)}
    order: list[str] = []
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (places[name], name))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return {name: named[name] for name in order}


def _jobs_read_by(job: Element) -> dict[str, Element]:
    """The jobs whose outputs are its inputs, each with a tag that says so."""
    files = (file for macro in job.all("macro") for file in macro.all("file"))
    return {other: file for file in files if (other := file.get("job_input"))}


def _nest_files(job: Element) -> None:
    """In the oldest files, <file> stands beside the job's one <macro>."""
    macros, files = job.all("macro"), job.all("file")
    if files and len(macros) != 1:
        files[0].fail("this <file> belongs to no single <macro>: put it inside one")
    if not macros and not job.all("command"):
        job.fail("the job has nothing to run: give it a <macro> or a <command>")
    if files:
        macros[0].children += files


def _plan(tags: dict[str, Element], catalogue: Catalogue) -> Plan:
    jobs, tally = [], TaskTally()
    tasks = tally.tasks
    # What a command writes is unknown, so an input of the jobs behind it need not exist yet.
    at_or_behind_a_command: set[str] = set()
    for name, tag in tags.items():
        read, before = _jobs_read_by(tag), len(tasks)
        needed_whole = tuple(other for other in tag.several("dependency") if other not in read)
        after = (*read, *needed_whole)
        tally.waits = len(after)
        may_appear = not at_or_behind_a_command.isdisjoint(after)
        for stage, step in _stages(tag).items():
            like = ShellTask(
                stage, step.get("line") or "", name, stage, stage, needs_jobs=needed_whole
            )
            if step.tag == "macro":
                Macro(step, tag, like, tally, catalogue).add_tasks(may_appear)
            elif step.require("line"):
                with step.blamed():
                    tally.add(like)
        if may_appear or tag.all("command"):
            at_or_behind_a_command.add(name)
        jobs.append(make_job(tag, after, len(tasks) - before, catalogue))
    name, uses = Counter(task.name for task in tasks).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"two tasks would be named {name!r}: take the / out of the jobs' names")
    return Plan(tuple(jobs), tuple(tasks))


def _stages(job: Element) -> dict[str, Element]:
    """The job's macros and commands, by their names in the log."""
    steps = [child for child in job.children if child.tag in ("macro", "command")]
    if len(steps) == 1:
        return {job.require("name"): steps[0]}
    stages: dict[str, Element] = {}
    for number, step in enumerate(steps, 1):
        step_name = Path(step.get("name") or f"{step.tag}{number}").name
        if stages.setdefault(f"{job.require('name')}/{step_name}", step) is not step:
            step.fail(
                f"two macros of this job are named {step_name!r}: give each a name of its own"
            )
    return stages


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
