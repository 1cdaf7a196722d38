"""What a user allows, and what counts as best within that."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from .._core import checks
from .._core.display import percent
from .._core.units import format_duration

DEFAULT_IDLE = 0.15


@dataclass(frozen=True)
class Figures:
    """The figures of one choice, or arrays of them for many."""

    nodes: Any
    jobs: int
    walltime: Any
    """Of each job, in seconds."""
    makespan: Any
    """The expected time of each job."""
    node_hours: Any
    """Expected, for all jobs."""
    idle_fraction: Any


@dataclass(frozen=True)
class Limits:
    """The user's constraints; infinite where there is none."""

    max_walltime: float = math.inf
    deadline: float = math.inf
    budget: float = math.inf
    max_idle: float = math.inf
    max_nodes: float = math.inf
    """The machine's queues are cut down to it, so no choice can break it."""
    reserved_time: float = 0.0
    reserved_node_hours: float = 0.0
    """What a clean-up job takes out of the deadline and the budget."""

    def usage(self, choice: Figures) -> dict[str, Any]:
        """The share of each limit that a choice uses: above 1 breaks it."""
        return {
            "max_walltime": choice.walltime / self.max_walltime,
            "deadline": (choice.jobs * choice.walltime + self.reserved_time) / self.deadline,
            "budget": (choice.node_hours + self.reserved_node_hours) / self.budget,
            "max_idle": choice.idle_fraction / self.max_idle,
        }

    def worst(self, choice: Figures) -> Any:
        return np.max(list(self.usage(choice).values()), axis=0)

    def broken(self, choice: Figures) -> list[str]:
        return [name for name, used in self.usage(choice).items() if used > 1]

    def longest(self, jobs: int) -> float:
        """The longest wall time for each of this many jobs."""
        return min(self.max_walltime, (self.deadline - self.reserved_time) / jobs)

    def describe(self, name: str) -> str:
        """One limit, in words."""
        value = getattr(self, name)
        return {
            "max_walltime": f"the longest wall time of {format_duration(value)}",
            "deadline": f"the deadline of {format_duration(value)}",
            "budget": f"the budget of {value:,g} node-hours",
            "max_idle": f"the idle limit of {percent(value)}",
        }[name]


@dataclass(frozen=True)
class Goal:
    """The best choice has the lowest score."""

    words: str
    score: Callable[[Figures], Any]
    wants_more_nodes: bool


def _inverse_nodes(choice: Figures) -> Any:
    return 1 / choice.nodes


def _idle(choice: Figures) -> Any:
    return choice.idle_fraction + 1


def _time(choice: Figures) -> Any:
    """Where more nodes gain next to nothing, the cost decides."""
    return choice.makespan * choice.node_hours**0.01


CHEAPEST = Goal("the fewest node-hours", attrgetter("node_hours"), False)
LEAST_IDLE = Goal("the least idle time", _idle, False)
MOST_NODES = Goal("the most nodes", _inverse_nodes, True)
FASTEST = Goal("the shortest time", _time, True)


def goal_of(limits: Limits) -> Goal | None:
    """A limit on time asks for the least cost, and a limit on cost for the least time."""
    if limits.deadline < math.inf:
        return CHEAPEST
    if limits.budget < math.inf:
        return FASTEST
    if limits.max_idle < math.inf:
        return MOST_NODES
    return CHEAPEST if limits.max_walltime < math.inf else None


def make_limits(
    max_walltime: float | str | None,
    deadline: float | str | None,
    budget: float | str | None,
    max_idle: float | None,
    max_nodes: int | None,
) -> Limits:
    """Check a user's constraints."""
    return Limits(
        math.inf if max_walltime is None else checks.walltime(max_walltime, "max_walltime"),
        math.inf if deadline is None else checks.walltime(deadline, "deadline"),
        math.inf if budget is None else _node_hours(budget),
        math.inf if max_idle is None else checks.fraction(max_idle, "max_idle"),
        math.inf if max_nodes is None else checks.count(max_nodes, "max_nodes"),
    )


def _node_hours(budget: float | str) -> float:
    text = re.sub(r"\s*(nh|node[ _-]?(h|hrs?|hours?))$", "", str(budget).strip().lower())
    try:
        value = float(re.sub(r",(?=\d{3}\b)", "", text))
    except ValueError:
        raise ValueError(
            f"budget {budget!r} is not plainly node-hours: write it like '5000 node-hours', "
            "and divide core-hours by the cores in a node"
        ) from None
    if not value > 0:
        raise ValueError(f"budget is {budget}: give node-hours above zero")
    return value
