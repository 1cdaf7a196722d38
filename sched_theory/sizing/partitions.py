"""Advice on a cluster whose queues differ in their nodes, charge or wait: each is sized apart."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..model.machines import Machine
from .choosing import InfeasibleError
from .goals import Goal, Totals
from .submitting import Submittable

AnyAdvice = TypeVar("AnyAdvice", bound=Submittable)


def on_the_best(
    partitions: Sequence[Machine],
    advise_on: Callable[[Machine], AnyAdvice],
    rank: Callable[[AnyAdvice], tuple[float, ...]],
) -> AnyAdvice:
    """The advice of the lowest rank. If there is none, the refusal that comes nearest."""
    answers, refusals = [], []
    has_gpus = any(partition.gpus_per_node for partition in partitions)
    for partition in partitions:
        try:
            answer = advise_on(partition)
            if answer.needs.gpus and has_gpus and not partition.gpus_per_node:
                raise ValueError(f"each task needs {answer.needs}, and its nodes have no GPUs")
            answers.append(answer)
        except ValueError as refusal:
            refusals.append((partition, refusal))
    if answers:
        return min(answers, key=rank) if answers[1:] else answers[0]
    partition, cause = min(refusals, key=lambda pair: _distance(pair[1]))
    if len({str(refusal) for _, refusal in refusals}) == 1:
        raise cause
    message = f"no queue takes the job. In {partition.terms.label}, {cause}"
    if isinstance(cause, InfeasibleError):
        raise InfeasibleError(message, cause.nearest, cause.excess)
    raise ValueError(message)


def standing(advice: Submittable, goal: Goal, time: float, charge: float) -> tuple[float, ...]:
    """Lower is better. Sites frown on idle GPUs, even where they cost no more."""
    idles_gpus = bool(advice.machine.gpus_per_node and not advice.needs.gpus)
    return idles_gpus, goal.score(Totals(time=time, cost=charge)), time


def _distance(refusal: ValueError) -> tuple[int, float]:
    """A limit that could be raised is nearer than tasks that are too long, or too large."""
    return (0, refusal.excess) if isinstance(refusal, InfeasibleError) else (1, 0)
