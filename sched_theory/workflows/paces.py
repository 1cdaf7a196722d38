"""How the run times of a workflow in progress follow from those of an earlier run."""

from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints

_LEAST_TASK_SD, _USUAL_TASK_SD, _MOST_TASK_SD = 0.1, 0.3, 1.0
_TASKS_TO_TRUST = 3
"""So many tasks of a stage say as much of its pace as all the other stages do."""


class Earlier(NamedTuple):
    """Every task of a run, as the earlier run has it."""

    stage: Ints
    item: Ints
    time: Floats


class Pace(NamedTuple):
    """One entry a stage. Each sd is of a logarithm."""

    factor: Floats
    """Its times now, over those then."""
    stage_sd: Floats
    task_sd: Floats
    times: Floats
    """For each task, the run time to expect."""

    @classmethod
    def of(cls, tasks: Earlier, now: Floats, paired: Ints, quickest: Ints) -> "Pace":
        """`now` has the times of the tasks that have ended.

        Each of those is held against the task that it is `paired` with, as far as a task that was
        slow before is slow again. Else it is held against one of the `quickest` to end, since the
        tasks that have ended so far are quick too.
        """
        stage, item, then = tasks
        stages, done = stage.max() + 1, stage[paired]
        spread = _means(stage, _within(stage, np.log1p(then)) ** 2)
        persistence = _persistence(spread, done, then[paired], now)
        expected = then[quickest] + persistence[done] * (then[paired] - then[quickest])
        # A second is added to each time, as many logs are no finer than that.
        count, before, since = (np.bincount(done, w, stages) for w in (None, expected + 1, now + 1))
        own, share = np.log((since + 1e-9) / (before + 1e-9)), before / max(before.sum(), 1e-9)
        common = own @ share * len(now) / (len(now) + _TASKS_TO_TRUST)
        trust = count / (count + _TASKS_TO_TRUST)
        factor = np.exp(common + trust * (own - common))
        # A change in one stage may be its own, or that of all the data.
        apart = (own - common) ** 2 @ share + common**2 / 4 + _LEAST_TASK_SD**2

        shape = (then + 1e-9) ** persistence[stage]
        times = shape * (factor * _means(stage, then) / _means(stage, shape))[stage]
        task_sd = np.sqrt(spread * (1 - persistence**2)).clip(max=_MOST_TASK_SD)
        scores = _within(done, np.log1p(now) - np.log1p(times[paired])) / (task_sd[done] + 0.01)
        by_item, explained = _item_scores(item, paired, scores)
        times *= np.exp(task_sd[stage] * by_item - explained * task_sd[stage] ** 2 / 2)
        task_sd = (task_sd * np.sqrt(1 - explained)).clip(_LEAST_TASK_SD)
        return cls(factor, np.sqrt(apart * (1 - trust)), task_sd, times)


def _persistence(spread: Floats, stage: Ints, then: Floats, now: Floats) -> Floats:
    """For each stage, the share of the variance of its log times that comes again in a new run."""
    change, count = _within(stage, np.log1p(now) - np.log1p(then)), np.bincount(stage)[stage]
    noise, weight = change**2 / 2 * count / (count - 1).clip(1), (then + 1) * (count > 1)
    usual = np.average(np.r_[noise, _USUAL_TASK_SD**2], weights=np.r_[weight, 1])
    total, tasks = (np.bincount(stage, w * (count > 1), len(spread)) for w in (noise, 1))
    by_stage = (total + _TASKS_TO_TRUST * usual) / (tasks + _TASKS_TO_TRUST)
    return (1 - by_stage / (spread + 1e-9)).clip(0)


def _item_scores(item: Ints, done: Ints, scores: Floats) -> tuple[Floats, float]:
    """An item that has been slow in this run goes on so, as far as the items so far have.

    Return each task's expected score, and the share of the scores' variance that this explains.
    """
    count, total = (np.bincount(item[done], w, item.max() + 1) for w in (None, scores))
    others = (total[item[done]] - scores) / count[item[done]]
    if not (size := (others @ others) * (scores @ scores)):
        return np.zeros(len(item)), 0.0
    slope = np.clip(others @ scores / (others @ others + _TASKS_TO_TRUST), 0, 1)
    explained = (slope > 0) * (others @ scores) ** 2 / size * len(done) / (len(done) + 10)
    return slope * (total / (count + 1))[item], float(explained)


def _means(group: Ints, values: Floats) -> Floats:
    return np.bincount(group, values) / np.bincount(group).clip(1)


def _within(group: Ints, values: Floats) -> Floats:
    return values - _means(group, values)[group]
