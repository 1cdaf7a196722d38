"""The TOML file that describes a machine."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._core import checks
from .needs import memory_size
from .queues import HARDWARE, QueueRule

SCHEDULERS = ("slurm", "pbs")
_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE = 2**20


def fields_in(machine: str) -> dict[str, Any]:
    """The checked fields of a `Machine`, from a preset's name or a file's path."""
    presets = {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}
    path = presets.get(machine.strip().lower()) or Path(machine).expanduser()
    if not os.path.isfile(path):
        raise ValueError(
            f"unknown machine {machine!r}: use {', '.join(presets)}, or a TOML file's path"
        )
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("the file is over 1 MiB, too large for queue rules")
        return fields_of(path.read_text(encoding="utf-8-sig"), path.stem)
    except RecursionError:
        raise ValueError(f"{path}: its values nest too deeply: give plain queue rules") from None
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None


def plain_name(name: object, what: str) -> str:
    """A name that can stand in a script's directive, where there is no portable quoting."""
    if not re.fullmatch(r"\w[\w.@,:+/-]*", str(name), re.ASCII):
        raise ValueError(f"{name!r:.80} is no {what}: use only letters, digits and _ . @ , : + / -")
    return str(name)


def fields_of(text: str, default_name: str) -> dict[str, Any]:
    """Those in a file's text."""
    fields = _read(tomllib.loads(text), _MACHINE_FIELDS, ("queue",), "the machine", "")
    queues = fields.pop("queue")
    if not (
        fields.keys() & {"cores_per_node", "workers_per_node"}
        or all(queue.cores_per_node for queue in queues)
    ):
        raise ValueError("the machine has no workers_per_node and no cores_per_node: add one")
    if fields.keys() & {"directives", "filesystems"} and "scheduler" not in fields:
        raise ValueError('the machine has directives but no scheduler: add "slurm" or "pbs"')
    if "filesystems" in fields and fields["scheduler"] != "pbs":
        raise ValueError("filesystems is for PBS: with Slurm, put the option in directives")
    if fields.get("scheduler") == "pbs" and any(queue.qos for queue in queues):
        raise ValueError("qos is for Slurm: with PBS, put the option in directives")
    if not fields.keys() & {"cores_per_node", "workers_per_node"}:
        # A forecast on so many nodes names no queue, so it takes the first one's.
        unstated = {name: fields.get(name, usual) for name, usual in HARDWARE.items()}
        fields |= queues[0].hardware
        queues = tuple(replace(queue, **unstated | queue.hardware) for queue in queues)
    return {"name": default_name, "queues": queues} | fields


def _queues(rules: Any, what: str) -> tuple[QueueRule, ...]:
    if not (isinstance(rules, list) and rules and all(isinstance(rule, dict) for rule in rules)):
        raise ValueError(f"{what} is not a list of tables: start each rule with [[queue]]")
    queues = tuple(_queue(rule, number) for number, rule in enumerate(rules, 1))
    for one, other in itertools.pairwise(sorted(queues, key=lambda q: (q.label, q.min_nodes))):
        if one.label == other.label and other.min_nodes <= one.max_nodes:
            raise ValueError(
                f"queue {one.label!r} has two rules for {other.min_nodes} nodes: make its "
                "min_nodes and max_nodes ranges distinct"
            )
    return queues


def _queue(rule: dict[str, Any], number: int) -> QueueRule:
    where = f"queue {rule['name']!r}" if "name" in rule else f"queue {number}"
    required = "name", "max_nodes", "max_walltime"
    fields = _read(rule, _QUEUE_FIELDS, required, where, f" of {where}")
    for least, most in ("min_nodes", "max_nodes"), ("min_walltime", "max_walltime"):
        if fields.get(least, 0) > fields[most]:
            raise ValueError(
                f"{least} of {where} is {rule[least]}, above its {most} of {rule[most]}: swap them"
            )
    fields.setdefault("production", not fields.get("preemptible"))
    return QueueRule(**fields)


def _read(
    table: dict[str, Any], readers: "_Readers", required: tuple[str, ...], where: str, suffix: str
) -> dict[str, Any]:
    if unknown := [key for key in table if key not in readers]:
        known = ", ".join(readers)
        raise ValueError(f"{where} has an unknown field {unknown[0]!r}: the fields are {known}")
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"{where} has no {missing[0]}: add it")
    return {key: readers[key](value, key + suffix) for key, value in table.items()}


def _flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{what} is {value!r}: write true or false")
    return value


def _walltime(value: Any, what: str) -> float:
    is_unlimited = str(value).strip().lower() in ("unlimited", "infinite", "inf")
    return math.inf if is_unlimited else checks.walltime(str(value), what)


def _wait(value: Any, what: str) -> float:
    return 0.0 if value == 0 else checks.walltime(str(value), what)


def _factor(value: Any, what: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 <= value < 1e12):
        raise ValueError(f"{what} is {value!r:.40}: give a number of zero or more, such as 1.5")
    return float(value)


def _directives(lines: Any, what: str) -> tuple[str, ...]:
    for line in (lines := lines if isinstance(lines, list) else [lines]):
        if not (isinstance(line, str) and line.startswith("-") and line.isprintable()):
            raise ValueError(f'{what} holds {line!r:.80}: give options, such as ["--qos=normal"]')
    return tuple(lines)


_Readers = dict[str, Callable[[Any, str], Any]]
_HARDWARE_FIELDS: _Readers = {
    **dict.fromkeys(("cores_per_node", "threads_per_core"), checks.count),
    "memory_per_node": lambda value, what: memory_size(str(value), what),
    "gpus_per_node": partial(checks.count, least=0),
    "whole_nodes": _flag,
}
_MACHINE_FIELDS: _Readers = {
    **dict.fromkeys(("name", "source", "date", "node_launcher"), lambda value, _: str(value)),
    **_HARDWARE_FIELDS,
    **dict.fromkeys(("workers_per_node", "logged_threads", "tiles_per_gpu"), checks.count),
    **dict.fromkeys(("max_array", "max_jobs"), checks.count),
    "reserved_cores": partial(checks.count, least=0),
    **dict.fromkeys(("needs_account", "passes_environment"), _flag),
    "scheduler": lambda value, what: checks.choice(value, SCHEDULERS, what),
    **dict.fromkeys(("account", "filesystems"), plain_name),
    "directives": _directives,
    "queue": _queues,
}
_QUEUE_FIELDS: _Readers = {
    **dict.fromkeys(("name", "qos"), plain_name),
    **dict.fromkeys(("min_nodes", "max_nodes", "max_cores", "max_gpus"), checks.count),
    **dict.fromkeys(("max_running", "max_queued"), checks.count),
    "min_gpus": partial(checks.count, least=0),
    "min_walltime": _wait,
    "max_walltime": _walltime,
    **dict.fromkeys(("production", "preemptible"), _flag),
    **_HARDWARE_FIELDS,
    "charge": _factor,
    "wait": _wait,
}
