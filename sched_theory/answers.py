"""`Forecast` and `Simulation`: one face for every method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Floats
from .cutoffs import Cutoff, cutoff
from .jobs import Job, Model
from .results import Result, Summary, Table, counted, percent
from .theory.asymptotic import Equations, LongestFirst, Unordered, equations
from .theory.predictive import time_that_holds
from .units import format_duration

if TYPE_CHECKING:
    from .montecarlo.estimates import MonteCarlo

FRACTIONS = (0.99, 0.999, 0.9999, 1.0)
_METHODS = {
    "asymptotic": "the paper's equations",
    "finite": "finite-size theory",
    "scaled-down": "a scaled-down simulation",
}
Value = Any
"""A float for a number, and an array of the same shape for an array."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """How long a job takes and how idle it is. Times are seconds; p and t may be arrays.

    T_p is the time of the ceil(pM)-th completion.
    """

    job: Job
    method: str
    """The method that was used: 'asymptotic', 'finite', 'monte-carlo' or 'scaled-down'."""
    model: Model

    @property
    def tasks(self) -> int:
        return self.job.tasks

    @property
    def workers(self) -> int:
        return self.job.workers

    @property
    def policy(self) -> str:
        return self.job.policy

    @property
    def drain_start(self) -> float:
        """The expected time at which the queue empties."""
        if isinstance(self.model, Equations):
            return self._startup + self.model.drain_start
        emptied = self.makespan(self.job.bulk / self.tasks) if self.job.bulk else 0.0
        launches = self.tasks * self.job.stages
        return max(emptied, self._startup + (launches - 1) * self.job.overheads.gap)

    @property
    def paper(self) -> Unordered | LongestFirst:
        """The paper's equations for this job, with W_bulk, W_drain and Eqs. 7 and 8."""
        return equations(self.job)

    def makespan(self, p: ArrayLike = 1.0, *, confidence: float | None = None) -> Value:
        """The expected T_p or, with `confidence`, the time that holds in that share of runs.

        From a pilot, a confidence allows for its uncertain mean and its unseen tail.
        """
        if confidence is None:
            return self._startup + self._rising(self.model.makespan, p)
        level = checks.confidence(confidence)

        def holding(each: Floats) -> Floats:
            laws = zip(
                self.job.ranks(each).tolist(), self.model.distributions(each, level), strict=True
            )
            return np.array([time_that_holds(self.job, rank, law, level) for rank, law in laws])

        return self._startup + self._rising(holding, p)

    def idle(self, p: ArrayLike = 1.0) -> Value:
        """The expected worker-seconds with no task, up to T_p."""
        return self.workers * self._startup + _elementwise(self.model.idle, checks.fractions(p))

    def idle_fraction(self, p: ArrayLike = 1.0) -> Value:
        """phi_p: the expected idle time over N times the expected T_p."""
        total, idle = self.workers * np.asarray(self.makespan(p)), self.idle(p)
        with np.errstate(invalid="ignore", divide="ignore"):
            # Where Eq. 5 is infinite the limit is 1, and no time has no idle time.
            return _plain(np.where(total > 0, np.fmin(idle / total, 1), 0))

    def occupancy(self, p: ArrayLike = 1.0) -> Value:
        """1 - phi_p."""
        return 1 - self.idle_fraction(p)

    def completed(self, t: ArrayLike) -> Value:
        """The expected fraction of the tasks that are done at time t."""
        return self._curve(t, 0, self.tasks)

    def busy(self, t: ArrayLike) -> Value:
        """The expected fraction of the workers that have a task at time t."""
        return self._curve(t, 1, self.workers)

    def at_walltime(self, walltime: float | str) -> Cutoff:
        """The tasks finished, killed and never started at a wall-time limit, and the work lost."""
        return cutoff(self.job, self.model.progress, checks.walltime(walltime, "walltime"))

    def rows(
        self, p: ArrayLike = FRACTIONS, confidence: float | None = None
    ) -> list[dict[str, float]]:
        """The answers for each fraction, ready for JSON or a data frame."""
        columns = self._columns(np.atleast_1d(checks.fractions(p)).ravel(), confidence)
        return [
            dict(zip(columns, map(float, values), strict=True))
            for values in zip(*columns.values(), strict=True)
        ]

    def summary(self) -> Summary:
        return compare([self])

    def describe_method(self) -> str:
        """The method, in words."""
        return _METHODS[self.method]

    @property
    def _startup(self) -> float:
        return self.job.overheads.startup

    def _columns(self, p: Floats, confidence: float | None) -> dict[str, Floats]:
        columns = {
            "fraction": p,
            "makespan": self.makespan(p),
            "idle": self.idle(p),
            "idle_fraction": self.idle_fraction(p),
            "occupancy": self.occupancy(p),
        }
        if confidence is not None:
            columns["makespan_at_confidence"] = self.makespan(p, confidence=confidence)
        return columns

    def _rising(self, answer: Callable[[Floats], Floats], p: ArrayLike) -> Value:
        if self.method == "asymptotic":
            return _elementwise(answer, checks.fractions(p))
        # Neighbouring ranks can differ by less than a method's own error.
        return _elementwise(lambda each: np.maximum.accumulate(answer(each)), checks.fractions(p))

    def _curve(self, t: ArrayLike, which: int, whole: int) -> Value:
        def share(each: Floats) -> Floats:
            counts = self.model.progress(np.clip(each - self._startup, 0, 1e250))[which]
            return np.clip(counts / whole, 0, 1) * (each >= self._startup)

        return _elementwise(share, checks.numbers(checks.times(t, "t"), "t"))


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Forecast):
    """A forecast by brute force, with standard errors."""

    model: "MonteCarlo"

    @property
    def runs(self) -> int:
        return self.model.replications.runs

    def makespan_error(self, p: ArrayLike = 1.0) -> Value:
        """The standard error of the expected T_p; infinite after a single run."""
        return _elementwise(self.model.makespan_error, checks.fractions(p))

    def idle_error(self, p: ArrayLike = 1.0) -> Value:
        """The standard error of the expected idle time."""
        return _elementwise(self.model.idle_error, checks.fractions(p))

    def makespans(self, p: float = 1.0) -> Floats:
        """T_p in each run."""
        return self._startup + self.model.samples(checks.fractions(p).reshape(1))[0][:, 0]

    def describe_method(self) -> str:
        return f"Monte Carlo, {counted(self.runs, 'run')}"

    def _columns(self, p: Floats, confidence: float | None) -> dict[str, Floats]:
        errors = {"makespan_error": self.makespan_error(p), "idle_error": self.idle_error(p)}
        return super()._columns(p, confidence) | errors


def compare(
    forecasts: list[Forecast], p: ArrayLike = FRACTIONS, confidence: float | None = None
) -> Summary:
    """Forecasts of one job under several policies, side by side."""
    job = forecasts[0].job
    header, notes = ["done"], []
    cells = [[percent(each)] for each in np.atleast_1d(checks.fractions(p))]
    for forecast in forecasts:
        shown = [_cells(row, forecast.policy, confidence) for row in forecast.rows(p, confidence)]
        header += shown[0]
        for line, more in zip(cells, shown, strict=True):
            line += more.values()
        notes.append(f"{forecast.job.describe_order()}: by {forecast.describe_method()}.")
    notes += _overhead_notes(job)
    if any(forecast.method == "asymptotic" for forecast in forecasts):
        notes.append(
            "The paper counts work in progress as idle. Before the drain its longest-first"
        )
        notes.append("equations are undefined, and an extension is used.")
    elif confidence is None and not all(forecast.job.is_certain for forecast in forecasts):
        notes.append("Times are means, which many runs exceed: for a wall time, give a confidence.")
    law = job.law.as_sampled if forecasts[0].method == "asymptotic" else job.law
    given = "Exactly these " if job.durations is not None else ""
    title = f"{given}{job.tasks:,} tasks on {job.workers:,} workers\nRun times: {law}"
    if overheads := job.overheads.describe():
        title += f"\nOverheads: {overheads}"
    return [title, Table(header, cells), "\n".join(notes)]


def _overhead_notes(job: Job) -> list[str]:
    """The workers that the launcher can feed, and the cost of failures."""
    overheads, notes = job.overheads, []
    if overheads.gap:
        fed = overheads.launcher * job.ideal.law.mean() / job.stages
        limit = "is the limit: it " * job.is_launcher_bound
        notes.append(f"The launcher {limit}can keep about {fed:,.0f} workers busy.")
    if overheads.failure:
        counts, chances = overheads.attempts
        lost = job.tasks * job.stages * overheads.failure ** (overheads.retries + 1)
        notes.append(
            f"Failures add {counts @ chances - 1:.1%} to the work, and about {lost:,.1f} tasks "
            "run out of retries."
        )
    return notes


def _cells(row: dict[str, float], policy: str, confidence: float | None) -> dict[str, str]:
    cells = {f"{policy}\ntime": format_duration(row["makespan"])}
    if "makespan_error" in row:
        cells["+/-"] = format_duration(row["makespan_error"])
    if confidence is not None:
        cells[f"{percent(confidence)}\nwithin"] = format_duration(row["makespan_at_confidence"])
    hours = row["idle"] / 3600
    cells["idle\nworker-h"] = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
    cells["occu-\npancy"] = f"{row['occupancy']:.1%}"
    return cells


def _elementwise(answer: Callable[[Floats], Floats], values: Floats) -> Value:
    """Ask once for each distinct value, in rising order."""
    if not values.size:
        return np.empty(values.shape)
    distinct, where = np.unique(values.ravel(), return_inverse=True)
    return _plain(answer(distinct)[where].reshape(values.shape))


def _plain(values: Floats) -> Value:
    return values if values.ndim else float(values)
