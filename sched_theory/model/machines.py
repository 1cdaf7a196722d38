"""Machines and their queue rules, from a preset or a user's TOML file."""

import itertools
import math
import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints

_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class QueueRule:
    """One rule: between these node counts, this queue allows this wall time."""

    name: str | None = None
    min_nodes: int = 1
    max_nodes: int = checks.MAX_COUNT
    max_walltime: float = math.inf
    production: bool = True


@dataclass(frozen=True)
class Machine:
    """The default has no rules."""

    name: str | None = None
    workers_per_node: int = 1
    queues: tuple[QueueRule, ...] = (QueueRule(),)
    gpus_per_node: int = 0
    source: str = ""
    date: str = ""

    def restricted(self, queue: str | None, max_nodes: float) -> "Machine":
        """Keep the named queue, or else the production ones, up to the node cap."""
        queue = None if queue is None else str(queue)
        kept = [q for q in self.queues if (q.name == queue if queue else q.production)]
        if not kept:
            names = ", ".join(dict.fromkeys(q.name for q in self.queues if q.name))
            wanted = f"queue {queue!r}" if queue else "production queue"
            raise ValueError(f"there is no {wanted}: name a machine and one of its queues: {names}")
        cap = int(min(max_nodes, checks.MAX_COUNT))
        if cap < (least := min(q.min_nodes for q in kept)):
            raise ValueError(
                f"max_nodes is {cap}, but the queues need at least {least}: allow that"
            )
        capped = (replace(q, max_nodes=min(q.max_nodes, cap)) for q in kept if q.min_nodes <= cap)
        return replace(self, queues=tuple(capped))

    def for_tasks_of(self, cores: float) -> "Machine":
        """With as many workers on a node as fit, if each holds this many cores."""
        if cores > self.workers_per_node:
            raise ValueError(
                f"the log's tasks held {cores:g} cores each, and a node of {self.name} has "
                f"{self.workers_per_node}: give workers_per_node (--workers-per-node). Tasks that "
                "span nodes are not modelled"
            )
        return replace(self, workers_per_node=int(self.workers_per_node / max(cores, 1)))

    def longest_walltime(self, nodes: Ints | int) -> Floats:
        """The longest that any queue allows; 0 in a hole of the rules."""
        allowed = [
            np.where((q.min_nodes <= nodes) & (nodes <= q.max_nodes), q.max_walltime, 0.0)
            for q in self.queues
        ]
        return np.max(allowed, axis=0)

    def queue_for(self, nodes: int, walltime: float) -> QueueRule | None:
        """The first queue that takes this job."""
        fitting = (q for q in self.queues if q.min_nodes <= nodes <= q.max_nodes)
        return next((q for q in fitting if walltime <= q.max_walltime), None)


def load_machine(machine: Machine | str | os.PathLike[str] | None) -> Machine:
    """Return a preset by name, or read a rules file.

    >>> load_machine("aurora").workers_per_node
    102
    """
    if machine is None or isinstance(machine, Machine):
        return machine or Machine()
    presets = {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}
    path = presets.get(str(machine).strip().lower()) or Path(str(machine)).expanduser()
    if not os.path.isfile(path):
        raise ValueError(
            f"unknown machine {str(machine)!r}: use {', '.join(presets)}, or a TOML file's path"
        )
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("the file is over 1 MiB, too large for queue rules")
        return _machine(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except RecursionError:
        raise ValueError(f"{path}: its values nest too deeply: give plain queue rules") from None
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None


def _machine(table: dict[str, Any], default_name: str) -> Machine:
    optional = ("name", "gpus_per_node", "source", "date")
    _check_fields(table, ("workers_per_node", "queue"), optional, "the machine")
    rules = table["queue"]
    if not (isinstance(rules, list) and rules and all(isinstance(rule, dict) for rule in rules)):
        raise ValueError("queue is not a list of tables: start each rule with [[queue]]")
    queues = tuple(_queue(rule, number) for number, rule in enumerate(rules, 1))
    in_order = sorted(queues, key=lambda q: (q.name, q.min_nodes))
    for one, other in itertools.pairwise(in_order):
        if one.name == other.name and other.min_nodes <= one.max_nodes:
            raise ValueError(
                f"queue {one.name!r} has two rules for {other.min_nodes} nodes: make its min_nodes "
                "and max_nodes ranges distinct"
            )
    return Machine(
        str(table.get("name", default_name)),
        checks.count(table["workers_per_node"], "workers_per_node"),
        queues,
        checks.count(table.get("gpus_per_node", 0), "gpus_per_node", least=0),
        str(table.get("source", "")),
        str(table.get("date", "")),
    )


def _queue(rule: dict[str, Any], number: int) -> QueueRule:
    where = f"queue {rule['name']!r}" if "name" in rule else f"queue {number}"
    _check_fields(rule, ("name", "max_nodes", "max_walltime"), ("min_nodes", "production"), where)
    # The name goes into a job script.
    if not re.fullmatch(r"\w[\w.@+-]*", str(rule["name"]), re.ASCII):
        raise ValueError(f"the name of {where} may hold only letters, digits and _ . @ + -")
    if not isinstance(production := rule.get("production", True), bool):
        raise ValueError(f"production of {where} is {production!r}: write true or false")
    least = checks.count(rule.get("min_nodes", 1), f"min_nodes of {where}")
    most = checks.count(rule["max_nodes"], f"max_nodes of {where}")
    if most < least:
        raise ValueError(
            f"min_nodes of {where} is {least}, above its max_nodes of {most}: swap them"
        )
    walltime = checks.walltime(str(rule["max_walltime"]), f"max_walltime of {where}")
    return QueueRule(str(rule["name"]), least, most, walltime, production)


def _check_fields(
    table: dict[str, Any], required: tuple[str, ...], optional: tuple[str, ...], where: str
) -> None:
    if unknown := [key for key in table if key not in required + optional]:
        known = ", ".join(required + optional)
        raise ValueError(f"{where} has an unknown field {unknown[0]!r}: the fields are {known}")
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"{where} has no {missing[0]}: add it")
