"""The files that a <file> tag stands for, on disk or still to be written."""

import fnmatch
import glob
import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Container
from functools import cache
from itertools import islice

from ...shell.attempts import UNFINISHED
from ...shell.commands import contents, lines_of
from ..limits import DEEPEST_PATTERN, MOST_TASKS, TASKS, check_plan
from .commands import MERGING
from .elements import QUERIES, SOURCES, Element
from .paths import CHECK_PATH, absolute, is_temporary, is_url, locate


class Database:
    """The user's command that stands in for the experiment's database.

    Each query is asked once. What the command says on standard error is the user's to see.
    """

    def __init__(self, command: str | None) -> None:
        self._command = command
        self.files = cache(self._ask)

    def _ask(self, kind: str, query: str, database: str) -> list[str]:
        if not self._command:
            raise ValueError(
                f"{kind} asks a database: give --database a command that takes the query and "
                "prints one path a line"
            )
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", f'{self._command} "$1"', "database", query],
            env=os.environ | {"QUERY_KIND": kind, "QUERY_DATABASE": database},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout
            try:
                paths = [line for _, line in lines_of(contents(process.stdout))]
            except ValueError as error:
                raise ValueError(f"the database's answer: {error}") from None
        if process.returncode:
            raise ValueError(
                f"the database command failed with status {process.returncode}: try it by hand"
            )
        return paths


class Catalogue:
    """What the tasks planned so far read and write. Files that tags name go by their real paths.

    A pattern passes over the `leftovers` of an earlier run, unless an earlier task writes them.
    """

    def __init__(self, database: Database, leftovers: Container[str] = ()) -> None:
        self.writers: dict[str, int] = {}
        """For each file that later tasks can read, the index of the task that writes it."""
        self.written: dict[str, Element] = {}
        self.cleaned: dict[str, Element] = {}
        self.results: dict[str, Element] = {}
        """Those of the `written` that are to outlast their task."""
        self.logs: dict[str, Element] = {}
        self._read: dict[str, Element] = {}
        self._of_job: dict[str, list[str]] = defaultdict(list)
        self._of_macro: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._in_folder: dict[str, list[str]] = defaultdict(list)
        self._read_early: dict[str, list[tuple[Element, str, list[str]]]] = defaultdict(list)
        self._clashes: list[tuple[Element, str]] = []
        self._database, self._leftovers = database, leftovers
        self._real_folder = cache(os.path.realpath)

    def real(self, path: str) -> str:
        """The same for all the ways to a file's folder."""
        folder, name = os.path.split(path)
        return path if is_url(path) else os.path.join(self._real_folder(folder), name)

    def claim(self, path: str, tag: Element) -> None:
        """Note that a task writes this file."""
        if is_temporary(path):
            return
        real = self.real(path)
        if real in self.written:
            remedy = "give each its own output, as with ${counter} or ${file_name}"
            other = self.written[real].line
            self._clashes.append((tag, f"two tasks write {path!r} (see line {other}): {remedy}"))
        self.written[real] = tag

    def note_read(self, path: str, tag: Element) -> None:
        """Note that a task reads this file, which no earlier task writes."""
        self._read[self.real(path)] = tag
        if os.path.islink(path):
            self._read[os.path.realpath(path)] = tag

    def publish(self, path: str, writer: int, job: str, macro: str) -> None:
        """Offer a file to later macros and jobs."""
        self.writers[path] = writer
        self._of_job[job].append(path)
        self._of_macro[job, macro].append(path)
        folder, name = os.path.split(path)
        self._in_folder[folder].append(name)

    def check(self) -> None:
        """Refuse two tasks with one output, and whatever would destroy an input or a result."""
        for tag, clash in self._clashes:
            tag.fail(clash)
        later = "delete it in a later job's <command>"
        otherwise = "name it otherwise or, if it is to be read later, read it in a later macro"
        for culprits, victims, fault, remedy in (
            (self.written, self._read, "the output {!r} is an input", otherwise),
            (self.cleaned, self._read, "<clean> would delete the input {!r}", later),
            (self.cleaned, self.results, "<clean> would delete the result {!r}", later),
            (self.logs, self._read, "logs {!r} is an input", "name another file"),
            (self.logs, self.written, "logs {!r} is an output", "name another file"),
        ):
            for path in filter(victims.__contains__, culprits):
                other = victims[path].line
                culprits[path].fail(f"{fault.format(path)} (see line {other}): {remedy}")

    def inputs(self, tag: Element, job: Element, may_appear: bool) -> list[str]:
        """The tag's inputs. With `may_appear`, a command that runs earlier may write them."""
        given = [name for name in SOURCES if tag.get(name)]
        if len(given) > 1:
            tag.fail(f"<file> has both {given[0]} and {given[1]}: keep one")
        if not given:
            return []
        kind, value, name = given[0], tag.require(given[0]), job.require("name")
        if kind in QUERIES:
            answered = self._database.files(kind, value, job.get("database") or "")
            paths = [absolute(path) for path in answered]
        elif kind == "job_input":
            paths = self._of_job[value].copy()
        elif kind == "macro_input":
            if not (paths := self._of_macro[name, value].copy()):
                tag.fail(f"no earlier macro of this job is named {value!r} and has outputs")
        else:
            paths = self._named(tag, kind)
            if may_appear:
                self._read_early[name].append((tag, kind, paths))
        if not paths:
            tag.fail(f"{kind} {value!r} gives no files: {CHECK_PATH}")
        for path in paths:
            if path not in self.writers and not is_url(path):
                if not may_appear and not os.path.exists(path):
                    tag.fail(f"the input {path!r} does not exist: {CHECK_PATH}")
                self.note_read(path, tag)
        return paths

    def watch(self, job: str) -> Callable[[], str | None] | None:
        """A job's `change`, if a command that runs before it may alter a list or add a match."""

        def from_outside(paths: list[str]) -> list[str]:
            return [path for path in paths if self.real(path) not in self.written]

        def change() -> str | None:
            for tag, kind, planned in self._read_early[job]:
                try:
                    if from_outside(self._named(tag, kind)) != from_outside(planned):
                        return f"{kind} {tag.get(kind)!r} now gives other files: plan by --resume"
                except ValueError as error:
                    return str(error)
            return None

        return change if job in self._read_early else None

    def _named(self, tag: Element, kind: str) -> list[str]:
        """The files of a path, a pattern or a list."""
        path = locate(tag.require(kind))
        if kind == "input":
            return [absolute(match) for match in self._matches(path)]
        self.note_read(absolute(path), tag)
        try:
            with open(path, "rb") as file:
                lines = [line for _, line in lines_of(contents(file))]
        except (OSError, ValueError) as error:
            cause = f"{error.strerror}: {CHECK_PATH}" if isinstance(error, OSError) else error
            raise ValueError(f"cannot read the list {path!r}: {cause}") from None
        check_plan({TASKS: len(lines)})
        return [absolute(locate(line)) for line in lines]

    def _matches(self, pattern: str) -> list[str]:
        is_name = os.path.exists(pattern) or absolute(pattern) in self.writers
        if is_name or is_url(pattern) or glob.escape(pattern) == pattern:
            return [pattern]
        if "**" in pattern:
            raise ValueError("** does not reach into folders here: list the files by file_input")
        if pattern.count("/") >= DEEPEST_PATTERN:
            raise ValueError(f"the pattern has over {DEEPEST_PATTERN} levels: shorten it")
        whole = os.path.normpath(os.path.join(glob.escape(os.getcwd()), pattern))
        folders, names = os.path.split(whole)
        planned = [
            os.path.join(folder, name)
            for folder in self._in_folder
            if _fits(folder, folders)
            for name in fnmatch.filter(self._in_folder[folder], names)
        ]
        paths = list(islice(filter(self._is_foreign, glob.iglob(whole)), MOST_TASKS + 1))
        check_plan({TASKS: len(paths)})
        return sorted({*planned, *paths})

    def _is_foreign(self, path: str) -> bool:
        """Whether a file on disk is other than what the jobs leave behind."""
        real = self.real(path)
        is_own = real in self._leftovers or real in self.written
        return not is_own and not path.endswith((UNFINISHED, MERGING))


def _fits(folder: str, pattern: str) -> bool:
    levels, patterns = folder.split("/"), pattern.split("/")
    return len(levels) == len(patterns) and all(map(fnmatch.fnmatchcase, levels, patterns))
