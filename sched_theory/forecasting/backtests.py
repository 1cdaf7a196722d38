"""`backtest`: cut pilots from a past log, and hold each one's wall time against the real run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, Table, counted, percent, rough
from ..model.job import rank_of
from ..montecarlo import schedule
from ..pilots import Times
from ..pilots.observations import Observations, Sampling
from ..pilots.orders import order_of
from ..pilots.samples import Sample
from ..workflows.evidence import require_independent
from .forecasts import Forecast
from .jobs import evidence_for
from .questions import Seed, forecast, seed_of

AT_RANDOM, IN_A_ROW = "at random", "in a row"
TRIALS = 40
_USUAL_PILOTS = (50, 100, 300)
_MOST_TRIALS, _MOST_SIZES = 10_000, 20


@dataclass(frozen=True, eq=False)
class Trial:
    """A pilot, and a job of other tasks of the same campaign in their real order."""

    pilot: Observations
    job: Floats
    workers: int

    @classmethod
    def cut(
        cls,
        times: Floats,
        size: int,
        drawn: str,
        tasks: int,
        workers: int,
        rng: np.random.Generator,
    ) -> Self:
        """The forecast is not told how the pilot was drawn: it has only the times, in order."""
        if drawn == IN_A_ROW:
            rows = rng.integers(len(times) - size + 1) + np.arange(size)
        else:
            rows = rng.choice(len(times), size, replace=False)
        job = np.delete(times, rows)
        if tasks < len(job):
            job = job[np.sort(rng.choice(len(job), tasks, replace=False))]
        return cls(Observations.of(times[rows]), job, workers)

    @cached_property
    def forecast(self) -> Forecast:
        return forecast(Sample(self.pilot), tasks=len(self.job), workers=self.workers)

    def real_times(self, p: Floats) -> Floats:
        """T_p of the job itself."""
        return np.sort(schedule(self.job, self.workers).end)[rank_of(p, len(self.job)) - 1]

    def margins(self, p: Floats, confidence: float) -> Floats:
        """The wall times over the real times. A pilot of zeros gives no wall time, and so fails."""
        if not self.pilot.times.any():
            return np.zeros(len(p))
        real = np.maximum(self.real_times(p), checks.SHORTEST_MEAN)
        return self.forecast.makespan(p, confidence=confidence) / real


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Result):
    """How wall times from pilots would have fared on one campaign.

    Attributes
    ----------
    held, margin
        Over all the trials: the share that held, and the median wall time over the real time.
    margins
        That ratio in each trial, by the pilot's size and by how it was drawn.
    tasks
        The size of the job, by that of the pilot.
    workers, fraction, confidence
        What was asked for.
    notes
        How the log was taken.
    """

    margins: dict[tuple[int, str], Floats]
    tasks: dict[int, int]
    workers: int
    fraction: float
    confidence: float
    notes: tuple[str, ...]

    @property
    def held(self) -> float:
        return _held(np.array([*self.margins.values()]))

    @property
    def margin(self) -> float:
        return float(np.median([*self.margins.values()]))

    def rows(self) -> Rows:
        """One for each size of pilot and way to draw it."""
        return [
            {
                "pilot": size,
                "drawn": drawn,
                "tasks": self.tasks[size],
                "trials": len(margins),
                "held": _held(margins),
                "margin": float(np.median(margins)),
                "least_margin": float(margins.min()),
                "most_margin": float(margins.max()),
            }
            for (size, drawn), margins in self.margins.items()
        ]

    def summary(self) -> Summary:
        rows = self.rows()
        cells = [
            {
                "pilot": f"{row['pilot']:,}",
                "drawn": row["drawn"],
                "job": f"{row['tasks']:,}",
                "held": f"{row['held']:.0%}",
                "wall time over real time:\nmedian": rough(row["margin"]),
                "least": rough(row["least_margin"]),
                "most": rough(row["most_margin"]),
            }
            for row in rows
        ]
        share = "all" if self.fraction == 1 else f"{percent(self.fraction)} of the"
        title = (
            f"A {percent(self.confidence)} wall time for {share} tasks on "
            f"{counted(self.workers, 'worker')} held in {self.held:.0%} of "
            f"{counted(sum(row['trials'] for row in rows), 'trial')}. At the median it was "
            f"{rough(self.margin)} times the real time."
        )
        return [f"{title} {self._verdict()}".strip(), Table.of(cells), "\n".join(self.notes)]

    def _verdict(self) -> str:
        """Speaks only of a shortfall that is over two standard errors."""
        is_short = {}
        for way in {drawn for _, drawn in self.margins}:
            margins = np.array([m for (_, drawn), m in self.margins.items() if drawn == way])
            error = np.sqrt(self.confidence * (1 - self.confidence) / margins.size)
            is_short[way] = bool(_held(margins) < self.confidence - 2 * error)
        if is_short[AT_RANDOM]:
            return (
                "\nThese tasks surprise a pilot more often than most do. Use a larger pilot or a "
                "higher confidence, or stop at 99% (--fraction) and run the rest in a second job."
            )
        advice = "\nDraw the pilot at random, as `sched-theory run --pilot` does."
        return advice * is_short.get(IN_A_ROW, False)


def backtest(
    log: Times,
    *,
    workers: int,
    pilot: int | Sequence[int] | None = None,
    tasks: int | None = None,
    fraction: float = 1.0,
    confidence: float = 0.95,
    trials: int = TRIALS,
    rng: Seed = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Backtest:
    """Test on a past campaign how often a wall time from a pilot would have held.

    Each trial cuts a pilot from the log, and forecasts the other tasks from it. Those are then run
    in their real order on a perfect queue.

    Parameters
    ----------
    log
        The campaign's log, its path, or its run times in the order of their launch.
    workers
        N.
    pilot
        The size of the pilots, or several sizes. By default: those of 50, 100 and 300 that are at
        most half of the log.
    tasks
        The size of the job. By default it is all the other tasks.
    fraction, confidence
        The share of the job that must finish within the wall time, and how surely.
    trials, rng
        The trials for each size and each way to draw the pilot, and their seed.
    progress
        Called with the trials that are done, and their number in all.

    Returns
    -------
    Backtest
        The share that `held`, and the `margin` of the wall time over the real time.

    Examples
    --------
    >>> b = backtest("examples/pilot.csv", pilot=100, workers=32, trials=5)
    >>> b.held, round(b.margin, 1), [row["drawn"] for row in b.rows()]
    (1.0, 1.1, ['at random', 'in a row'])
    """
    workers, trials = (
        checks.count(workers, "workers"),
        checks.count(trials, "trials", most=_MOST_TRIALS),
    )
    p, level = checks.fraction(fraction, "fraction"), checks.confidence(confidence)
    generator = np.random.default_rng(seed_of(rng))
    times, ways, notes = _campaign(log, generator)
    jobs = {size: _job_size(len(times), size, tasks) for size in _pilot_sizes(pilot, len(times))}
    margins = {(size, drawn): np.empty(trials) for size in jobs for drawn in ways}
    for row, ((size, drawn), ratios) in enumerate(margins.items()):
        for number in range(trials):
            trial = Trial.cut(times, size, drawn, jobs[size], workers, generator)
            (ratios[number],) = trial.margins(np.array([p]), level)
            if progress:
                progress(row * trials + number + 1, len(margins) * trials)
    return Backtest(margins, jobs, workers, p, level, notes)


def _campaign(log: Times, rng: np.random.Generator) -> tuple[Floats, list[str], tuple[str, ...]]:
    """The run times in their real order, the ways to draw a pilot from them, and any notes."""
    require_independent(evidence := evidence_for(log), "backtest")
    if not isinstance(evidence, Sample) or (evidence.seen.weight != 1).any():
        raise ValueError(
            f"{evidence.law.description} is no list of past tasks: give a log, or its run times"
        )
    seen, notes = evidence.seen, []
    if stopped := int(np.sum(~seen.is_completed)):
        notes.append(
            f"{counted(stopped, 'task')} did not complete. Each counts as ending when it stopped, "
            "so a job with no time limit would have taken longer."
        )
    if (drawn := order_of(seen).drawn) in (Sampling.SORTED, Sampling.AT_RANDOM):
        why = "is sorted by run time" if drawn is Sampling.SORTED else "is a random pilot"
        notes.append(f"The log {why}, so its tasks were shuffled.")
        return rng.permutation(seen.times), [AT_RANDOM], tuple(notes)
    in_turn = seen.times[np.lexsort((seen.turn, seen.batch))]
    return in_turn, [AT_RANDOM, IN_A_ROW], tuple(notes)


def _pilot_sizes(pilot: int | Sequence[int] | None, logged: int) -> list[int]:
    if pilot is None:
        return [size for size in _USUAL_PILOTS if 2 * size <= logged] or [_USUAL_PILOTS[0]]
    sizes = np.ravel(np.array(pilot, object)).tolist()
    checks.count(len(sizes), "the number of pilot sizes", most=_MOST_SIZES)
    return sorted({checks.count(size, "pilot") for size in sizes})


def _job_size(logged: int, pilot: int, tasks: int | None) -> int:
    wanted = max(logged - pilot, 1) if tasks is None else checks.count(tasks, "tasks")
    if pilot + wanted > logged:
        raise ValueError(
            f"the log has {counted(logged, 'task')}, too few for a pilot of {pilot:,} and a job of "
            f"{wanted:,}: give a longer log, or a smaller pilot or job"
        )
    return wanted


def _held(margins: Floats) -> float:
    return float(np.mean(margins >= 1 - 1e-9))
