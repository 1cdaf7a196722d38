"""`Forecast`, `Simulation` and `Sweep`: one face for every method."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, Table, as_rows, counted, percent, rough
from .._core.units import format_duration
from ..model.job import Job, worth_showing
from ..model.solution import Solution
from ..pilots import Evidence, as_law
from ..theory.asymptotic import LongestFirstEquations, UnorderedEquations, equations
from ..workflows.evidence import WorkflowEvidence, require_independent
from .allowance import times_that_hold
from .cutoffs import Cutoff, cutoff
from .methods import ONE_ANSWER, solve

if TYPE_CHECKING:
    from ..dag import Workflow
    from ..montecarlo.estimates import MonteCarlo
    from ..workflows.bottlenecks import Bottleneck
    from ..workflows.runs import WorkflowRuns

FRACTIONS = (0.99, 0.999, 0.9999, 1.0)
_CHANCES = expit(np.linspace(-16, 16, 6401))
Value = Any
"""A float for a number, and an array of the same shape for an array."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """How long a job takes and how idle it is. Times are seconds; p and t may be arrays.

    T_p is the time of the ceil(pM)-th completion.

    Attributes
    ----------
    tasks, workers, policy
        M, N, and the name of the queue's order. For a workflow on nodes, a worker is the room for
        one task of its heaviest stage.
    nodes, node_hours
        The nodes, or else the plain workers, and their expected cost.
    workflow, limit
        For a workflow: its stages, and the `Bottleneck`. Both are None for independent tasks.
    method
        How it was worked out: 'asymptotic', 'finite', 'monte-carlo' or 'scaled-down'.
    drain_start
        The expected time at which the queue empties.
    paper
        The paper's equations for this job.
    job, evidence, solution
        The job with its overheads, what is known of its run times, and the method's own result.
    """

    job: Job
    evidence: Evidence
    solution: Solution

    @property
    def method(self) -> str:
        """The method that was used: 'asymptotic', 'finite', 'monte-carlo' or 'scaled-down'."""
        return self.solution.method

    @property
    def tasks(self) -> int:
        return self.job.tasks

    @property
    def workers(self) -> int:
        return self.job.workers

    @property
    def nodes(self) -> int:
        return self.job.cluster.nodes

    @property
    def node_hours(self) -> float:
        return self.nodes * self.makespan() / 3600

    @property
    def workflow(self) -> "Workflow | None":
        return self.evidence.workflow if isinstance(self.evidence, WorkflowEvidence) else None

    @cached_property
    def limit(self) -> "Bottleneck | None":
        if not isinstance(self.evidence, WorkflowEvidence):
            return None
        from ..workflows.bottlenecks import bottleneck_of  # loads numba

        return bottleneck_of(cast("WorkflowRuns", self.solution), self.evidence)

    @property
    def policy(self) -> str:
        return self.job.policy.name

    @property
    def drain_start(self) -> float:
        """The expected time at which the queue empties."""
        return self._startup + self.solution.drain_start

    @property
    def paper(self) -> UnorderedEquations | LongestFirstEquations:
        """The paper's equations for this job, with W_bulk, W_drain and Eqs. 7 and 8."""
        return paper_equations(self.job, self.evidence)

    def makespan(self, p: ArrayLike = 1.0, *, confidence: float | None = None) -> Value:
        """The expected T_p or, with `confidence`, the time that holds in that share of runs.

        From a pilot, a confidence allows for its uncertain mean and its unseen tail.
        """
        if confidence is None:
            return self._startup + self._rising(self.solution.makespan, p)
        level = checks.confidence(confidence)
        spared = 1 - float(checks.fractions(p).max(initial=0))
        self.evidence.require(level, spared, self.job.workload.limit)
        return self._rising(lambda rising: self.walltimes(rising, level), p)

    def chance(self, time: ArrayLike, p: float = 1.0) -> Value:
        """The probability that T_p is within a time: the inverse of a `confidence`.

        It is never more than the highest confidence that the evidence and the method support.
        """
        fraction = np.array([checks.fraction(p, "p")])
        limits = checks.instants(time, "time")
        self.evidence.require(0.5, 1 - fraction[0], self.job.workload.limit)
        rank = int(self.job.ranks(fraction)[0])

        def chances(t: Floats, near: float) -> Floats:
            (law,) = self.solution.distributions(fraction, near)
            held = self._startup + times_that_hold(
                self.evidence, self.job, self.solution, rank, law, _CHANCES
            )
            places = np.searchsorted(np.maximum.accumulate(held), t * (1 + 1e-12), "right")
            return np.r_[0, _CHANCES[:-1], 1][places]

        # A first look shows the level at which the law of T_p has to be sharp.
        near = float(np.clip(chances(limits, 0.5).max(initial=0), 0.5, 0.95))
        refused = bisect_left(_CHANCES, True, key=lambda level: not self.supports(level, p))
        most = _CHANCES[refused - 1] if refused < len(_CHANCES) else 1.0
        return elementwise(lambda t: np.minimum(chances(t, near), most), limits)

    def supports(self, confidence: float, p: float = 1.0) -> bool:
        """Whether the evidence and the method can give T_p with this confidence."""
        try:
            self.evidence.require(confidence, 1 - p, self.job.workload.limit)
        except ValueError:
            return False
        return confidence <= self.solution.most_confidence

    def on(self, nodes: int) -> "Forecast":
        """The same job on another number of such nodes, or of plain workers."""
        job = self.job.on(checks.count(nodes, f"{self.job.cluster.node_noun}s"))
        return as_forecast(job, self.evidence, solve(job, ONE_ANSWER))

    def walltimes(self, p: Floats, confidence: float, jobs: int = 1) -> Floats:
        """For each of some rising fractions, the time that holds in all of `jobs` such jobs.

        The caller has seen to it that the evidence supports the confidence.
        """
        laws = self.solution.distributions(p, confidence ** (1 / jobs))
        level, ranks = np.array(confidence), self.job.ranks(p).tolist()
        held = [
            times_that_hold(self.evidence, self.job, self.solution, rank, law, level, jobs)
            for rank, law in zip(ranks, laws, strict=True)
        ]
        return self._startup + np.array(held)

    def idle(self, p: ArrayLike = 1.0) -> Value:
        """The expected worker-seconds with no task, up to T_p."""
        return self.workers * self._startup + elementwise(self.solution.idle, checks.fractions(p))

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
        limit = checks.walltime(walltime, "walltime")
        if not self.workflow:
            return cutoff(self.job, self.solution.progress, limit)
        finished, killed, lost = cast("WorkflowRuns", self.solution).stopped_at(
            limit - self._startup
        )
        return Cutoff(limit, finished, killed, self.tasks - finished - killed, lost, None)

    def rows(self, p: ArrayLike = FRACTIONS, confidence: float | None = None) -> Rows:
        """The answers for each fraction, ready for JSON or a data frame."""
        return as_rows(self._columns(np.atleast_1d(checks.fractions(p)).ravel(), confidence))

    def summary(self) -> Summary:
        return [*compare([self], *self.usual_view()), *self.explanation()]

    def usual_view(self) -> tuple[tuple[float, ...], float | None]:
        """The fractions and the confidence to show unasked. Of a workflow, only the end matters."""
        if not self.workflow:
            return FRACTIONS, None
        return (1.0,), 0.95 if self.supports(0.95) and not self.evidence.is_exact else None

    def explanation(self) -> Summary:
        """For a workflow: what limits it, its stages, and what was assumed of its nodes."""
        if not (isinstance(self.evidence, WorkflowEvidence) and self.limit):
            return []
        caveats = self.evidence.caveats(self.makespan() - self._startup)
        assumed = "\n".join([self.job.cluster.describe_node(), *caveats])
        return [self.limit.words, *self.evidence.workflow.summary(), assumed]

    def workflow_figures(self) -> dict[str, Any]:
        """The same, ready for JSON."""
        if not (isinstance(self.evidence, WorkflowEvidence) and self.limit):
            return {}
        logged = self.evidence.logged
        if not logged:
            return {"limit": asdict(self.limit)}
        names = "logged", "replayed", "bare", "misfit"
        return {
            "limit": asdict(self.limit),
            "scale": logged.scale,
            "stages": logged.rows(),
            "engine": asdict(logged.engine),
            "match": {name: getattr(logged.match, name) for name in names},
        }

    def describe_method(self) -> str:
        """The method, in words."""
        return self.solution.words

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
        # Neighbouring ranks can differ by less than a method's own error.
        return elementwise(
            lambda rising: np.maximum.accumulate(answer(rising)), checks.fractions(p)
        )

    def _curve(self, t: ArrayLike, which: int, whole: int) -> Value:
        def share(times: Floats) -> Floats:
            counts = self.solution.progress(np.clip(times - self._startup, 0, 1e250))[which]
            return np.clip(counts / whole, 0, 1) * (times >= self._startup)

        return elementwise(share, checks.instants(t))


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Forecast):
    """A forecast by brute force, with standard errors.

    Attributes
    ----------
    runs
        How often the job was run. The other attributes are those of `Forecast`.
    """

    solution: "MonteCarlo"

    @property
    def runs(self) -> int:
        return self.solution.replications.runs

    def makespan_error(self, p: ArrayLike = 1.0) -> Value:
        """The standard error of the expected T_p; infinite after a single run."""
        return elementwise(self.solution.makespan_error, checks.fractions(p))

    def idle_error(self, p: ArrayLike = 1.0) -> Value:
        """The standard error of the expected idle time."""
        return elementwise(self.solution.idle_error, checks.fractions(p))

    def makespans(self, p: float = 1.0) -> Floats:
        """T_p in each run."""
        return self._startup + self.solution.samples(checks.fractions(p).reshape(1))[0][:, 0]

    def describe_method(self) -> str:
        return f"Monte Carlo, {counted(self.runs, 'run')}"

    def _columns(self, p: Floats, confidence: float | None) -> dict[str, Floats]:
        errors = {"makespan_error": self.makespan_error(p), "idle_error": self.idle_error(p)}
        return super()._columns(p, confidence) | errors


def as_forecast(job: Job, evidence: Evidence, solution: Any) -> Forecast:
    """A `Simulation` if the solution has runs to show."""
    kind = Simulation if hasattr(solution, "replications") else Forecast
    return kind(job, evidence, solution)


def paper_equations(job: Job, evidence: Evidence) -> UnorderedEquations | LongestFirstEquations:
    """The paper takes a sample as it is."""
    require_independent(evidence, "method")
    law, limit = evidence.exact.law, job.workload.limit
    workload = replace(job.workload, law=law.capped(limit) if limit < np.inf else law)
    return equations(replace(job, workload=workload))


def describe_run_times(evidence: Evidence, job: Job) -> str:
    limit = job.workload.limit
    stopped = f"; a task is stopped at {format_duration(limit)}" * (limit < np.inf)
    return f"Run times: {as_law(evidence)}{stopped}"


def describe_draw(evidence: Evidence, job: Job) -> list[str]:
    """A line for a pilot. A workflow's log is a whole run."""
    posterior = evidence.posterior if job.workload.is_independent else None
    return [posterior.describe_draw()] if posterior else []


def compare(
    forecasts: Sequence[Forecast], p: ArrayLike = FRACTIONS, confidence: float | None = None
) -> Summary:
    """Forecasts of one job under several policies, side by side."""
    job = forecasts[0].job
    header, notes = ["done"], []
    p = np.atleast_1d(checks.fractions(p))
    p = p[worth_showing(p, job.tasks)]
    cells = [[percent(share)] for share in p]
    for forecast in forecasts:
        shown = [cells_of(forecast, row, confidence) for row in forecast.rows(p, confidence)]
        header += shown[0]
        for line, more in zip(cells, shown, strict=True):
            line += more.values()
        notes.append(f"{forecast.job.describe_order()}: by {forecast.describe_method()}.")
    notes += _overhead_notes(job)
    if confidence is not None:
        notes += describe_draw(forecasts[0].evidence, job)
    varying = [one for one in forecasts if confidence is None and not one.job.never_varies]
    notes += dict.fromkeys(forecast.solution.caveat for forecast in varying)
    is_scaled = getattr(forecasts[0].workflow, "scale", 1) != 1
    given = "Exactly these " if job.workload.is_fixed and not is_scaled else ""
    where = counted(job.workers, "worker")
    if job.cluster.has_hardware:
        where = counted(job.cluster.nodes, "node") + f" ({where})" * job.workload.is_independent
    title = (
        f"{given}{job.tasks:,} tasks on {where}\n{describe_run_times(forecasts[0].evidence, job)}"
    )
    if overheads := job.overheads.describe():
        title += f"\nOverheads: {overheads}"
    return [title, Table(header, cells), "\n".join(notes)]


def _overhead_notes(job: Job) -> list[str]:
    """The workers that the launcher can feed, and the cost of failures."""
    overheads, notes = job.overheads, []
    if overheads.gap:
        fed = overheads.launcher * job.ideal.law.mean() / job.launches
        limit = "is the limit: it " * job.is_launcher_bound
        notes.append(f"The launcher {limit}can keep about {fed:,.0f} workers busy.")
    if overheads.failure:
        counts, chances = overheads.attempts
        lost = job.tasks * job.launches * overheads.failure ** (overheads.retries + 1)
        notes.append(
            f"Failures add {counts @ chances - 1:.1%} to the work, and about {lost:,.1f} tasks "
            "run out of retries."
        )
    return notes


def cells_of(forecast: Forecast, row: dict[str, Any], confidence: float | None) -> dict[str, str]:
    policy = "expected" if forecast.workflow else forecast.policy
    cells = {f"{policy}\ntime": format_duration(row["makespan"])}
    if "makespan_error" in row and isinstance(forecast, Simulation) and forecast.runs > 1:
        cells["+/-"] = format_duration(row["makespan_error"])
    if confidence is not None:
        cells[f"{percent(confidence)}\nwithin"] = format_duration(row["makespan_at_confidence"])
    if forecast.job.cluster.has_hardware:
        cells["cost\nnode-h"] = rough(forecast.nodes * row["makespan"] / 3600)
    hours = row["idle"] / 3600
    cells["idle\nworker-h"] = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
    cells["occupancy"] = f"{row['occupancy']:.1%}"
    return cells


def elementwise(answer: Callable[[Floats], Floats], values: Floats) -> Value:
    """Ask once for each distinct value, in rising order."""
    if not values.size:
        return np.empty(values.shape)
    distinct, where = np.unique(values.ravel(), return_inverse=True)
    return _plain(answer(distinct)[where].reshape(values.shape))


def _plain(values: Floats) -> Value:
    return values if values.ndim else float(values)
