"""The files that a <file> tag stands for, on disk or still to be written."""

import glob
import os
import subprocess
from collections import defaultdict
from collections.abc import Container
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from .elements import QUERIES, SOURCES, Element
from .paths import absolute, is_url, lines_of, locate


class Catalogue:
    """What the tasks planned so far read and write.

    A pattern passes over the `leftovers` of an earlier run, unless an earlier task writes them.
    """

    def __init__(self, database: "Database", leftovers: Container[str] = ()) -> None:
        self.writers: dict[str, int] = {}
        """For each file that later tasks can read, the index of the task that writes it."""
        self.of_job: dict[str, list[str]] = defaultdict(list)
        self.of_macro: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.written: dict[str, Element] = {}
        """Every file that is written, by its real path."""
        self.read: dict[str, Element] = {}
        """The files that are read and that no earlier task writes."""
        self.clashes: list[tuple[Element, str]] = []
        self._database, self._leftovers = database, leftovers
        self._real_folder = cache(os.path.realpath)

    def claim(self, path: str, tag: Element) -> None:
        """Note that a task writes this file."""
        real = self._real(path)
        if real in self.written:
            remedy = "give each its own output, as with ${counter} or ${file_name}"
            other = self.written[real].line
            self.clashes.append((tag, f"two tasks write {path!r} (see line {other}): {remedy}"))
        self.written[real] = tag

    def check(self) -> None:
        """Refuse two tasks with one output, and an output that would destroy an input."""
        for tag, clash in self.clashes:
            tag.fail(clash)
        for path in self.read.keys() & self.written.keys():
            self.written[path].fail(
                f"the output {path!r} is an input (see line {self.read[path].line}): name it "
                "otherwise or, if it is meant to be read later, read it in a later macro or job"
            )

    def inputs(self, tag: Element, job: Element, may_appear: bool) -> list[str]:
        """The tag's inputs. With `may_appear`, a command that runs earlier may write them."""
        given = [name for name in SOURCES if tag.get(name)]
        if len(given) > 1:
            tag.fail(f"<file> has both {given[0]} and {given[1]}: keep one")
        if not given:
            return []
        kind, value = given[0], tag.require(given[0])
        paths = [absolute(path) for path in self._listed(kind, value, job)]
        if not paths:
            tag.fail(f"{kind} {value!r} gives no files: check it")
        for path in paths:
            if path not in self.writers and not is_url(path):
                if not may_appear and not os.path.exists(path):
                    tag.fail(f"the input {path!r} does not exist: check the path")
                self.read[self._real(path)] = tag
        return paths

    def _listed(self, kind: str, value: str, job: Element) -> list[str]:
        if kind in QUERIES:
            return self._database.files(kind, value, job.get("database") or "")
        if kind == "job_input":
            return self.of_job[value]
        if kind == "macro_input":
            if (key := (job.require("name"), value)) not in self.of_macro:
                raise ValueError(f"no earlier macro of this job is named {value!r} and has outputs")
            return self.of_macro[key]
        if kind == "input":
            return self._matches(locate(value))
        try:
            return [locate(line) for line in lines_of(Path(locate(value)).read_bytes())]
        except OSError as error:
            raise ValueError(f"cannot read the list {value!r}: {error.strerror}") from None

    def _matches(self, pattern: str) -> list[str]:
        is_name = os.path.exists(pattern) or absolute(pattern) in self.writers
        if is_name or is_url(pattern) or glob.escape(pattern) == pattern:
            return [pattern]
        whole = Path(os.path.normpath(Path(glob.escape(os.getcwd()), pattern)))
        planned = [path for path in self.writers if _fits(Path(path), whole)]
        found = [path for path in glob.glob(str(whole)) if self._real(path) not in self._leftovers]
        return sorted({*planned, *found})

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return path if is_url(path) else os.path.join(self._real_folder(folder), name)


class Database:
    """The user's command that stands in for the experiment's database. A query is asked once."""

    def __init__(self, command: str | None) -> None:
        self._command = command
        self.files = cache(self._ask)

    def _ask(self, kind: str, query: str, database: str) -> list[str]:
        if not self._command:
            raise ValueError(
                f"{kind} asks a database: give --database a command that takes the query and "
                "prints one path a line"
            )
        answer = subprocess.run(
            ["bash", "-c", f'{self._command} "$1"', "database", query],
            env=os.environ | {"QUERY_KIND": kind, "QUERY_DATABASE": database},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if answer.returncode:
            said = answer.stderr.decode(errors="replace").strip()[-300:]
            raise ValueError(f"the database command failed with status {answer.returncode}: {said}")
        return lines_of(answer.stdout)


def _fits(path: Path, pattern: Path) -> bool:
    same_depth = len(path.parts) == len(pattern.parts)
    return same_depth and all(map(fnmatchcase, path.parts, pattern.parts))
