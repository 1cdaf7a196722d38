"""From a <macro> and its <file> tags to tasks."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from ...shell.commands import command_bytes
from ..limits import BYTES, MOST_PARTS, TASKS, WAITS, check_plan
from ..plans import ShellTask
from . import commands
from .elements import Element
from .inputs import Catalogue
from .paths import CHECK_PATH, absolute, expand, is_temporary, is_url, is_visible, locate, part_of


@dataclass(frozen=True)
class _Call:
    """One run of a macro: what it reads and writes, and how those files are staged."""

    source: str | None
    output: str | None
    put: str | None
    get: str | None
    clean: tuple[str, ...]
    start: int | None
    events: int | None

    @property
    def result(self) -> str | None:
        return self.get or self.output

    def split(self, parts: int) -> list["_Call"]:
        """Calls over as equal ranges as can be, each with files of its own."""
        if not self.events or not self.result:
            raise ValueError("parallel_mode needs an output and an event_count above 0: give them")
        parts = min(parts, self.events)
        edges = [(self.start or 0) + self.events * k // parts for k in range(parts + 1)]
        return [self._part(k, edges[k - 1], edges[k]) for k in range(1, parts + 1)]

    def _part(self, number: int, start: int, end: int) -> "_Call":
        parts = {p: part_of(p, number) for p in (self.output, self.put, self.get) if p}
        output, put, get = (p and parts[p] for p in (self.output, self.put, self.get))
        clean = tuple(parts.get(path, path) for path in self.clean)
        return _Call(self.source, output, put, get, clean, start, end - start)


class TaskTally:
    """`waits` is the number of jobs for which the tasks now being added wait."""

    def __init__(self) -> None:
        self.tasks: list[ShellTask] = []
        self.waits = 0
        self._size: Counter[str] = Counter()

    def add(self, task: ShellTask) -> int:
        """Add a task, and return its index."""
        self._size.update({TASKS: 1, BYTES: command_bytes(task.command), WAITS: self.waits})
        check_plan(self._size)
        self.tasks.append(task)
        return len(self.tasks) - 1

    def each_of(self, items: Sequence[str | None]) -> Iterator[str | None]:
        """Items that add much the same, so that the first shows whether all would be too many."""
        before = self._size.copy()
        yield items[0]
        added = self._size - before
        check_plan({what: before[what] + count * len(items) for what, count in added.items()})
        yield from items[1:]


class Macro:
    """Adds one macro's tasks to the tally. `like` has their job, stage and `needs_jobs`."""

    def __init__(
        self, tag: Element, job: Element, like: ShellTask, tally: TaskTally, catalogue: Catalogue
    ) -> None:
        self._tag, self._job, self._like = tag, job, like
        self._tally, self._catalogue = tally, catalogue
        self._counter = count(1)

    def add_tasks(self, may_appear: bool) -> None:
        """With `may_appear`, a command that runs earlier may write the macro and its inputs."""
        with self._tag.blamed():
            self._path = _macro_path(self._tag, may_appear)
        self._catalogue.note_read(absolute(self._path.rstrip("+")), self._tag)
        for file in self._tag.all("file") or [Element("file", self._tag.line)]:
            with file.blamed():
                sources = self._catalogue.inputs(file, self._job, may_appear)
                for source in self._tally.each_of(sources or (None,)):
                    self._add_file(file, source, next(self._counter))

    def _add_file(self, file: Element, source: str | None, counter: int) -> None:
        whole = self._call(file, source, lambda path: absolute(expand(path, source, counter)))
        task = self._reading(source, f"{self._like.stage}/{counter}")
        parts = file.number("parallel_mode", most=MOST_PARTS) or 1
        mode = file.choice("merge", commands.MERGES, "true")
        if whole.result and is_temporary(whole.result):
            raise ValueError(
                "the result would be deleted with ${batch_temp_dir}: copy it elsewhere with <get>"
            )
        if parts == 1:
            self._publish(whole.result, self._add_call(file, task, whole))
            return
        calls = whole.split(parts)
        indices = tuple(
            self._add_call(file, replace(task, name=f"{task.name}/part{number}"), call)
            for number, call in enumerate(calls, 1)
        )
        if mode == "false":
            for call, index in zip(calls, indices, strict=True):
                self._publish(call.result, index)
        else:
            self._add_merge(file, replace(task, needs=indices), mode, str(whole.result), calls)

    def _call(self, file: Element, source: str | None, fill: Callable[[str], str]) -> _Call:
        output, put, get = file.get("output"), file.only("put"), file.only("get")
        if put and not source:
            put.fail("<put> has no input to copy: give the <file> one")
        if get and not output:
            get.fail("<get> has no output to copy: give the <file> one")
        start, events = (
            (file if file.get(name) else self._tag).number(name)
            for name in ("start_event", "event_count")
        )
        return _Call(
            source,
            fill(output) if output else None,
            fill(put.require("path")) if put else None,
            fill(get.require("path")) if get else None,
            tuple(fill(clean.require("path")) for clean in file.all("clean")),
            0 if start is None and events is not None else start,
            events,
        )

    def _reading(self, source: str | None, name: str) -> ShellTask:
        """A task that follows its input's writer. Of that job it needs no more than this file."""
        task = replace(self._like, name=name, pipeline=name)
        if (index := self._catalogue.writers.get(source or "")) is None:
            return task
        writer = self._tally.tasks[index]
        if writer.job == task.job:
            needs_jobs = writer.needs_jobs
        else:
            needs_jobs = tuple(job for job in task.needs_jobs if job != writer.job)
        return replace(task, pipeline=writer.pipeline, needs=(index,), needs_jobs=needs_jobs)

    def _add_call(self, file: Element, task: ShellTask, call: _Call) -> int:
        given = call.put or call.source, call.output, call.start, call.events
        arguments = [
            argument for argument in (*given, self._tag.get("add_args")) if argument is not None
        ]
        staged = [path for path in (call.put, call.get and call.output) if path]
        steps = [commands.make_folder(path) for path in staged if not is_url(path)]
        if call.get and call.output and is_visible(call.output):
            steps.append(commands.remove([call.output]))  # or a stale one could be copied
        if call.put and call.source:
            steps.append(commands.copy(_copier(file, "put"), call.source, call.put))
        steps.append(commands.call_macro(self._path, *arguments))
        if call.get and call.output:
            steps.append(commands.copy(_copier(file, "get"), call.output, call.get))
        if call.clean:
            steps.append(commands.remove(call.clean))
        for path in filter(None, (call.put, call.output, call.get)):
            self._catalogue.claim(path, file)
        for path in filter(is_visible, call.clean):
            self._catalogue.cleaned[self._catalogue.real(path)] = file
        output = call.result if call.result and is_visible(call.result) else None
        staging = tuple(filter(is_visible, staged))
        return self._add(file, replace(task, command=" && ".join(steps), staging=staging), output)

    def _add(self, file: Element, task: ShellTask, output: str | None) -> int:
        if output:
            self._catalogue.results[self._catalogue.real(output)] = file
        return self._tally.add(replace(task, output=output))

    def _add_merge(
        self, file: Element, task: ShellTask, mode: str, output: str, calls: list[_Call]
    ) -> None:
        if is_url(output):
            raise ValueError(f'the parts of {output!r} are remote: set merge="false"')
        self._catalogue.claim(output, file)
        parts = tuple(str(call.result) for call in calls)
        merging = replace(
            task,
            name=f"{task.name}/merge",
            stage=f"{task.stage}/merge",
            command=commands.merge(mode, parts, output),
            consumes=parts if mode == "true" else (),
        )
        self._publish(output, self._add(file, merging, output))

    def _publish(self, path: str | None, writer: int) -> None:
        if path:
            self._catalogue.publish(path, writer, self._like.job, self._tag.get("name") or "")


def _copier(file: Element, tag: str) -> str:
    return file.all(tag)[0].get("command") or "cp"


def _macro_path(tag: Element, may_appear: bool) -> str:
    """In the oldest files, `name` holds the path. A final + has ROOT compile the macro."""
    path = locate(tag.get("path") or tag.get("name") or tag.require("path"))
    if not may_appear and not os.path.isfile(path.rstrip("+")):
        raise ValueError(f"the macro {path!r} does not exist: {CHECK_PATH}")
    if re.search(r"[('$;>]|^-", path):
        raise ValueError(f"ROOT cannot run a macro at {path!r}: give a path without ( ' $ ; >")
    return path
