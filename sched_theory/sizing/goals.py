"""What a user allows, and what counts as best within that."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.display import percent
from .._core.units import format_duration


class Figures(NamedTuple):
    """The figures of one choice, or arrays of them for many. Times are seconds."""

    nodes: Any
    jobs: int
    walltime: Any
    """Of each job."""
    makespan: Any
    """The expected time of each job."""
    node_hours: Any
    """Expected, for all jobs."""
    idle_fraction: Any
    wait: float = 0.0
    """In the queue, for each job."""


class Totals(NamedTuple):
    """For jobs that run in a row: their wall times, expected time, node-hours and queue wait."""

    walltime: Any = 0.0
    time: Any = 0.0
    cost: Any = 0.0
    wait: Any = 0.0

    def plus(self, choice: Figures) -> "Totals":
        return Totals(
            self.walltime + choice.jobs * choice.walltime,
            self.time + choice.jobs * choice.makespan,
            self.cost + choice.node_hours,
            self.wait + choice.jobs * choice.wait,
        )


ALONE = Totals()
NODE_HOURS, CORE_HOURS = "node-hours", "core-hours"


@dataclass(frozen=True)
class Limits:
    """The user's constraints; infinite where there is none."""

    max_walltime: float = math.inf
    deadline: float = math.inf
    budget: float = math.inf
    max_idle: float = math.inf
    max_nodes: float = math.inf
    """The machine's queues are cut down to it, so no choice can break it."""
    budget_unit: str = NODE_HOURS
    budget_rate: float = 1.0
    """What a node-hour takes of the budget."""

    def charged_at(self, rate: float) -> "Limits":
        """In a queue where a node-hour costs this many core-hours."""
        return self if self.budget_unit == NODE_HOURS else replace(self, budget_rate=rate)

    def amounts(self, choice: Figures, others: Totals = ALONE) -> dict[str, Any]:
        """What a choice, with the other jobs of its plan, takes of each limit."""
        total = others.plus(choice)
        return {
            "max_walltime": choice.walltime,
            "deadline": total.walltime + total.wait,
            "budget": total.cost * self.budget_rate,
            "max_idle": choice.idle_fraction,
        }

    def worst(self, choice: Figures, others: Totals = ALONE) -> Any:
        """The largest share of a limit that is used: above 1 breaks it."""
        used = (v / getattr(self, name) for name, v in self.amounts(choice, others).items())
        return np.max(np.broadcast_arrays(*used), axis=0)

    def broken(self, choice: Figures, others: Totals = ALONE) -> list[str]:
        return [n for n, v in self.amounts(choice, others).items() if v > getattr(self, n)]

    def describe(self, name: str) -> str:
        """One limit, in words."""
        value = getattr(self, name)
        return {
            "max_walltime": f"the longest wall time of {format_duration(value)}",
            "deadline": f"the deadline of {format_duration(value)}",
            "budget": f"the budget of {value:,g} {self.budget_unit}",
            "max_idle": f"the idle limit of {percent(value)}",
        }[name]


class Goal(NamedTuple):
    """The best plan has the least time ** weight * cost ** (1 - weight), in all."""

    words: str
    weight: float
    slack: float = 0.0
    """The share of the time that may be given up, where that saves a larger share of the cost."""

    def score(self, total: Totals) -> Any:
        return (total.time + total.wait) ** self.weight * total.cost ** (1 - self.weight)


CHEAPEST = Goal("The goal is the fewest node-hours.", 0.001)
FASTEST = Goal("The goal is the shortest time, with no node that buys next to nothing.", 0.99, 0.01)
BALANCED = Goal(
    "No goal was given, so time is weighed against cost: halving the time is taken to be worth 12% "
    "more node-hours.",
    1 / 7,
)


def goal_of(limits: Limits) -> Goal:
    """A limit on time asks for the least cost, and a limit on cost for the least time."""
    if limits.deadline < math.inf:
        return CHEAPEST
    if min(limits.budget, limits.max_idle) < math.inf:
        return FASTEST
    return CHEAPEST if limits.max_walltime < math.inf else BALANCED


def make_limits(
    max_walltime: float | str | None,
    deadline: float | str | None,
    budget: float | str | None,
    max_idle: float | None,
    max_nodes: int | None,
) -> Limits:
    """Check a user's constraints."""
    amount, unit = (math.inf, NODE_HOURS) if budget is None else _budget(budget)
    return Limits(
        math.inf if max_walltime is None else checks.walltime(max_walltime, "max_walltime"),
        math.inf if deadline is None else checks.walltime(deadline, "deadline"),
        amount,
        math.inf if max_idle is None else checks.fraction(max_idle, "max_idle"),
        math.inf if max_nodes is None else checks.count(max_nodes, "max_nodes"),
        unit,
    )


def _budget(budget: float | str) -> tuple[float, str]:
    unit = r"\s*(nh|(node|core|cpu)[ _-]?(h|hrs?|hours?))$"
    text, named, *_ = *re.split(unit, str(budget).strip().lower()), "n"
    try:
        value = float(re.sub(r",(?=\d{3}\b)", "", text))
    except ValueError:
        raise ValueError(
            f"budget {budget!r} is not plainly node-hours or core-hours: write it like "
            "'5000 node-hours' or '160000 core-hours'"
        ) from None
    if not value > 0:
        raise ValueError(f"budget is {budget}: give node-hours or core-hours above zero")
    return value, CORE_HOURS if named.startswith("c") else NODE_HOURS
