"""The figures of a post-mortem."""

from dataclasses import asdict, dataclass
from typing import Any

from .._core.checks import Floats
from .._core.display import Rows, as_rows
from ..forecasting.forecasts import Forecast, Value
from ..logs import TaskLog
from ..timeline.barriers import Barrier
from .alternatives import Alternative
from .assumptions import Check
from .outcomes import FailureGroup, ResourceUse, in_flight
from .timeline import Timeline
from .workers import IdleSplit


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The figures of a `PostMortem`, which lists the attributes."""

    log: TaskLog
    workers: int
    workers_inferred: bool
    workers_per_node: int | None
    fractions: Floats
    measured: Timeline | None
    forecast: Forecast
    replay: Timeline
    idle: IdleSplit | None
    alternatives: tuple[Alternative, ...]
    checks: tuple[Check, ...]
    waited: float | None
    launch_rate: float | None
    barriers: tuple[Barrier, ...]
    failures: tuple[FailureGroup, ...]
    resources: tuple[ResourceUse, ...]

    @property
    def in_progress(self) -> bool:
        """Whether the log stops while tasks run or wait."""
        return bool(self.log.waiting or in_flight(self.log).any())

    @property
    def has_dependencies(self) -> bool:
        return any(check.name == "dependencies" and check.holds is False for check in self.checks)

    @property
    def of_started(self) -> Floats:
        """`fractions`, as shares of the tasks that have started."""
        return (self.fractions * (1 + self.log.waiting / self.forecast.tasks)).clip(max=1)

    @property
    def runs(self) -> dict[str, Timeline | Forecast]:
        """The measured run, if there is one, the forecast and the replay."""
        measured = {"measured": self.measured} if self.measured else {}
        return {**measured, "forecast": self.forecast, "replay": self.replay}

    @property
    def by_cores(self) -> bool:
        """Whether tasks held different numbers of cores, so that a worker is a core."""
        return self.replay.size is not None

    def idle_in(self, run: Timeline | Forecast) -> Value:
        """At each fraction, in this run's workers: those of a forecast may be larger."""
        return run.idle(self.of_started) * (self.workers / run.workers)

    def rows(self) -> Rows:
        """Time, idle and occupancy at each fraction, for each of `runs`."""
        return [{"run": name} | row for name, run in self.runs.items() for row in self._rows(run)]

    def as_dict(self) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        return {
            "log": self.log.account(),
            "tasks": self.forecast.tasks,
            "workers": self.workers,
            "workers_inferred": self.workers_inferred,
            "by_cores": self.by_cores,
            "workers_per_node": self.workers_per_node,
            "in_progress": self.in_progress,
            "measured": None,
            **{name: self._rows(run) for name, run in self.runs.items()},
            "idle": self.idle and asdict(self.idle),
            "alternatives": [
                asdict(replay) | {"cost": replay.cost} for replay in self.alternatives
            ],
            "waited": self.waited,
            "launch_rate": self.launch_rate,
            "barriers": [asdict(barrier) for barrier in self.barriers],
            "failures": [asdict(group) for group in self.failures],
            "resources": [asdict(use) for use in self.resources],
            "checks": [asdict(check) for check in self.checks],
        }

    def _rows(self, run: Timeline | Forecast) -> Rows:
        p = self.of_started
        columns = {
            "makespan": run.makespan(p),
            "idle": self.idle_in(run),
            "occupancy": run.occupancy(p),
        }
        return as_rows({"fraction": self.fractions} | columns)
