"""The tags and attributes of a job file, each with its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from io import BytesIO, TextIOWrapper
from itertools import count, islice
from typing import NoReturn
from xml.parsers import expat

from ..._core import checks
from ...shell.commands import LONGEST_COMMAND
from ..limits import LARGEST_JOB_FILE, MOST_TAGS

QUERIES = ("sim_input", "exp_input", "db_input")
SOURCES = ("input", "file_input", "job_input", "macro_input", *QUERIES)
_EVENTS = ("start_event", "event_count")
_RUN = "mode count config logs queue qos hosts priority memory1 core_dump"
# For each tag, the tags that it may hold and its attributes. The document's own tag is "".
_GRAMMAR: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "": (("jobs", "job"), ()),
    "jobs": (("job",), ("name",)),
    "job": (("macro", "command", "file", "run"), ("name", "dependency", "batch", "database")),
    "macro": (("file",), ("path", "name", "add_args", *_EVENTS)),
    "command": ((), ("line",)),
    "file": (("put", "get", "clean"), (*SOURCES, "output", "parallel_mode", "merge", *_EVENTS)),
    "put": ((), ("command", "path")),
    "get": ((), ("command", "path")),
    "clean": ((), ("path",)),
    "run": ((), tuple(_RUN.split())),
}
_CURLY_QUOTES = re.compile("[\u2018\u2019\u201c\u201d\u201e]")


class Fault(ValueError):
    """An error that names its line."""


@dataclass(slots=True)
class Element:
    """A tag. An empty attribute counts as one that is left out."""

    tag: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element"] = field(default_factory=list)

    def get(self, name: str) -> str | None:
        return self.attributes.get(name) or None

    def require(self, name: str) -> str:
        return self.get(name) or self.fail(f"<{self.tag}> has no {name}: give one")

    def number(self, name: str, least: int = 0, most: int = checks.MAX_COUNT) -> int | None:
        if (text := self.get(name)) is None:
            return None
        with self.blamed():
            value = int(text) if re.fullmatch(r"\s*[+-]?\d{1,18}\s*", text) else text
            return checks.count(value, name, least=least, most=most)

    def choice(self, name: str, options: tuple[str, ...], default: str) -> str:
        with self.blamed():
            return checks.choice(self.get(name) or default, options, name)

    def several(self, name: str) -> tuple[str, ...]:
        """The items of a list with commas."""
        items = (item.strip() for item in (self.get(name) or "").split(","))
        return tuple(dict.fromkeys(filter(None, items)))

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def only(self, tag: str) -> "Element | None":
        elements = self.all(tag)
        if len(elements) > 1:
            elements[1].fail(f"<{self.tag}> has a second <{tag}>: keep one")
        return elements[0] if elements else None

    def fail(self, message: str) -> NoReturn:
        raise Fault(f"line {self.line}: {message}") from None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this tag's line to any ValueError that has none."""
        try:
            yield
        except Fault:
            raise
        except ValueError as error:
            self.fail(str(error))


def parse(data: bytes) -> Element:
    """The outermost tag. With no document type allowed, no entity can be declared."""
    if len(data) > LARGEST_JOB_FILE:
        raise ValueError(f"it holds over {LARGEST_JOB_FILE >> 20} MiB: list inputs by file_input")
    parser, tags = expat.ParserCreate(), count(1)
    path = [Element("", 1)]

    def here(tag: str = "") -> Element:
        return Element(tag, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element, parent = here(tag), path[-1]
        if next(tags) > MOST_TAGS:
            element.fail(f"there are over {MOST_TAGS:,} tags: list inputs by file_input")
        place = f"in <{parent.tag}>" if parent.tag else "at the top"
        _check_known(element, tag, _GRAMMAR[parent.tag][0], f"tag <{tag:.40}> {place}")
        for written, value in attributes.items():
            name = "event_count" if written == "count_event" else written
            _check_known(element, name, _GRAMMAR[tag][1], f"attribute {written!r:.40} of <{tag}>")
            if len(value) > LONGEST_COMMAND:
                element.fail(f"{name} has over {LONGEST_COMMAND:,} characters: shorten it")
            if element.attributes.setdefault(name, value) != value:
                element.fail("event_count and count_event differ: keep one")
        parent.children.append(element)
        path.append(element)

    def text(content: str) -> None:
        if content.strip():
            here().fail(f"the text {content.strip()[:40]!r} is outside any attribute: remove it")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = text
    parser.StartDoctypeDeclHandler = lambda *declaration: here().fail(
        "a job file has no DOCTYPE, and entities are not expanded: remove it"
    )
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        lines = TextIOWrapper(BytesIO(data), "utf-8", "replace")
        line = next(islice(lines, error.lineno - 1, None), "")
        cause = f"malformed XML ({expat.ErrorString(error.code)}) at column {error.offset + 1}"
        Element("", error.lineno).fail(f"{cause}: {_remedy(line)}")
    except Fault:
        raise
    except (LookupError, ValueError) as error:  # of the encoding that it declares
        here().fail(f"{error}: save the file as UTF-8")
    return path[0].children[0]


def _check_known(element: Element, name: str, known: tuple[str, ...], what: str) -> None:
    if name not in known:
        options = get_close_matches(name[:40], known, n=1) or known
        element.fail(f"unknown {what}: " + (f"use {', '.join(options)}" if known else "remove it"))


def _remedy(line: str) -> str:
    if not line:
        return "the file is empty or cut off"
    if "\ufffd" in line:
        return "save the file as UTF-8"
    if _CURLY_QUOTES.search(line):
        return 'the line has curly quotes, so replace them with straight ones (")'
    if re.search(r"&(?!(amp|lt|gt|quot|apos|#\w+);)", line):
        return "write & as &amp;"
    if re.match(r"\s*<job\b", line):
        return "check the tag, and put several jobs inside <jobs>"
    return "check the tags and quotes"
