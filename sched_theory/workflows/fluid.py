"""A fluid model of a logged workflow, which gives the spread of its time.

A few packed runs give the expected time. Thousands more would be needed for a confidence, so this
model says how much longer each possible run would take. It is only ever used in a ratio, in which
its own error cancels.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._core.checks import Floats
from ..laws.curves import Curves, capped, falling_root, of_law
from ..model.job import Job
from ..pilots.posterior import DRAWS, even_levels, pace_factors
from ..pilots.samples import Sample
from .evidence import WorkflowEvidence
from .spreads import Luck, work_and_longest
from .tasks import StageTasks, WorkflowTasks

_RERUN_TASK_SD, _RERUN_SD = 0.1, 0.02
"""The sd of the log of a task's time from one run to the next, and of a whole run's pace. Both are
about twice what the rangeland workflow shows on 3 and on 10 nodes."""
_CROWDING_SD = 0.055
"""A run that keeps r times as many cores busy is slower by r ** b, where b is half-normal with this
scale. It was set on the same two runs, and on that workflow's makespan on 20 nodes."""


class StageFigures(NamedTuple):
    """What the model takes of some runs: one row a stage, and one column a run."""

    mean: Floats
    longest: Floats
    place: Floats
    """How far through its stage the longest task starts, from 0 to 1."""


def figures_of(tasks: WorkflowTasks, costs: Floats) -> StageFigures:
    """Of runs whose costs were drawn, with one row of them each."""
    figures = [_stage_figures(costs[:, stage.rows]) for stage in tasks.logged_stages]
    return StageFigures(*np.stack(figures, axis=1))


def fluid_times(job: Job, tasks: WorkflowTasks, figures: StageFigures) -> Floats:
    """The work on all nodes, and the longest path of what the stages' last tasks add to that."""
    packing, overhead = tasks.packing(job.cluster), job.overheads.overhead
    # A stage's tasks fill this many nodes together, where the longer count for more.
    filled = np.array(
        [
            len(rows) * np.average(packing.share[rows], weights=tasks.usual_cost[rows] + 1e-100)
            for rows in (stage.rows for stage in tasks.logged_stages)
        ]
    )
    span = (figures.mean + overhead) * filled[:, None] / job.cluster.nodes
    engine = tasks.engine_on(job.cluster)
    in_flight = figures.mean + overhead + engine.lag
    between_launches = np.maximum(in_flight / (engine.in_flight or np.inf), engine.gap)
    span = np.maximum(span, between_launches * [[len(stage.rows)] for stage in tasks.logged_stages])
    overhang = np.maximum(figures.longest + overhead - (1 - figures.place) * span, 0) + engine.lag
    path = overhang.copy()
    for earlier, later in tasks.links:
        path[later] = np.maximum(path[later], path[earlier] + overhang[later])
    return span.sum(axis=0) + path.max(axis=0)


def possible_figures(tasks: WorkflowTasks, evidence: WorkflowEvidence | None) -> StageFigures:
    """Of `DRAWS` runs: under each stage's best guess or else all that `evidence` leaves open."""
    if evidence not in tasks.memo:
        rng = np.random.default_rng(0)  # fixed, so that a log always gives the same answer
        samples = evidence.stages if evidence else [None] * len(tasks.logged_stages)
        stages = zip(tasks.logged_stages, samples, strict=True)
        luck = Luck.drawn(rng)
        figures = [_possible(tasks, stage, sample, luck, rng) for stage, sample in stages]
        if evidence and evidence.logged:
            growth = max(evidence.logged.scale, 1) ** _growth_exponents(rng)
            for number in evidence.logged.stage_graph.gathering:
                mean_and_longest = figures[number][:2] - tasks.engine.handover
                grown = np.minimum(mean_and_longest * growth, tasks.limit)
                figures[number][:2] = grown + tasks.engine.handover
        tasks.memo[evidence] = StageFigures(*np.stack(figures, axis=1))
    return tasks.memo[evidence]


def _growth_exponents(rng: np.random.Generator) -> Floats:
    """A stage that gathers may keep its time, grow in proportion to its items, or lie between.

    One log cannot tell which, so the three are equally likely.
    """
    return np.clip(3 * even_levels(rng) - 1, 0, 1)


def possible_factors(
    job: Job, tasks: WorkflowTasks, evidence: WorkflowEvidence, makespan: float
) -> Floats:
    """In each run that the log leaves possible: its time, over the `makespan` of the best guess."""
    from .rivals import rival_factors  # loads numba

    guessed, allowed = (possible_figures(tasks, known) for known in (None, evidence))
    best = fluid_times(job, tasks, guessed._replace(place=allowed.place))
    possible = fluid_times(job, tasks, allowed)
    rng = np.random.default_rng(1)
    crowding = _CROWDING_SD * ndtri(0.5 + even_levels(rng) / 2)
    slowdown = max(evidence.widening(makespan), 1.0) ** crowding
    assert evidence.logged
    pace = pace_factors(np.hypot(_RERUN_SD, evidence.logged.match.unexplained), rng)
    return (
        possible / best.mean() * slowdown * pace * rival_factors(job, tasks, evidence.logged, rng)
    )


def _possible(
    tasks: WorkflowTasks,
    stage: StageTasks,
    sample: Sample | None,
    luck: Luck,
    rng: np.random.Generator,
) -> Floats:
    """One stage's rows of `StageFigures`."""
    if not (sample or stage.law):
        return np.repeat(_stage_figures(tasks.usual_cost[None, stage.rows]), DRAWS, axis=1)
    times, limit = np.minimum(stage.times, tasks.limit), tasks.limit
    is_drawn = (stage.is_new | stage.is_killed) & times.any()
    kept = times[~is_drawn]
    # Even the same task takes a little more or less time in another run.
    noise = (_RERUN_TASK_SD if sample else 0) * rng.standard_normal(DRAWS)
    work = kept.sum() * np.exp(noise / np.sqrt(max(len(kept), 1)))
    longest = np.minimum(kept.max(initial=0) * np.exp(noise), limit)
    if sample and is_drawn.any() and not (stage.is_killed.any() or sample.is_exact):
        new = int(is_drawn.sum())
        new_work, new_longest = work_and_longest(np.minimum(sample.seen.times, limit), new, luck)
        work = work + np.minimum(new_work, new * limit)
        longest = np.maximum(longest, np.minimum(new_longest, limit))
    elif is_drawn.any():
        laws = partial(capped, _laws_of(stage, sample), limit)
        drawn_work, drawn_longest = _drawn(stage, laws, limit, rng)
        work, longest = work + drawn_work, np.maximum(longest, drawn_longest)
    gap = np.mean(tasks.usual_cost[stage.rows] - times)
    mean = np.maximum(work, longest) / len(times)
    return np.array([mean + gap, longest + gap, rng.random(DRAWS)])


def _laws_of(stage: StageTasks, sample: Sample | None) -> Curves:
    if sample and sample.posterior:
        return sample.posterior.draws
    assert stage.law
    return partial(of_law, stage.law)


def _stage_figures(costs: Floats) -> Floats:
    place = (costs.argmax(axis=1) + 0.5) / costs.shape[1]
    return np.array([costs.mean(axis=1), costs.max(axis=1), place])


def _drawn(
    stage: StageTasks, laws: Curves, limit: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The work and the longest of a stage's new and killed tasks, under each law."""
    new, ran = int(stage.is_new.sum()), np.minimum(stage.times[stage.is_killed], limit)
    # A killed task is one of those that outlast its time, so it stands for that many more draws.
    ran_for = np.full(DRAWS, ran.mean() if len(ran) else 0.0)
    outlasting, mean_so_far = laws(ran_for)
    for_killed = len(ran) / np.maximum(outlasting, 1e-9)
    beyond = -np.log(even_levels(rng)) / (new + for_killed)
    longest = falling_root(lambda t: laws(t)[0] + np.expm1(-beyond), ran_for, stage.times.max())
    mean = laws(longest)[1]
    luck = stage.times.std() / stage.times.mean() / np.sqrt(max(new, 1))
    work = new * mean * np.exp(luck * rng.standard_normal(DRAWS) - luck**2 / 2)
    work += ran.sum() + for_killed * np.maximum(mean - mean_so_far, 0)
    return work, np.maximum(longest, ran.max(initial=0))
