"""Groups of options that commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import click

from .._core.display import Summary
from ..forecasting.jobs import evidence_for
from ..logs import CLOCKS, DATE_ORDERS, FORMATS, TaskLog, read_table
from ..model.overheads import LAUNCHERS
from ..model.policies import policy_named
from ..pilots import Evidence, Times, estimate, is_path, pipeline
from ..pilots.sources import WAYS_TO_DRAW, taken_as
from ..timeline import read_log
from ..workflows.evidence import WorkflowEvidence, require_independent
from .output import Output
from .parsing import Count, CountOrTable, Fraction, Options, argument, flag, option


class LogOptions(Options):
    """The keywords of `read_log`."""

    format: str | None = option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="The log's format. Default: recognised from its content.",
    )
    name: tuple[str, ...] = option(
        "--name",
        "--stage",
        multiple=True,
        metavar="PATTERN",
        help="Keep the log's tasks with this name or stage; * is a wildcard. May be repeated.",
    )
    column: str | None = option("--column", help="The log's column of run times.")
    fields: str | None = option(
        "--fields", metavar="NAMES", help="For a log with no header: its columns, as in a,b,c."
    )
    unit: str | None = option("--unit", help="The unit of the log's run times, such as ms or h.")
    stamp_unit: str | None = option(
        "--stamp-unit", help="The unit of its start and end times, if they are numbers."
    )
    decimal: str | None = option(
        "--decimal", type=click.Choice([".", ","]), help="The log's decimal mark."
    )
    clock: str | None = option(
        "--clock", type=click.Choice(CLOCKS), help="How to read 1:30 in the log."
    )
    dates: str | None = option(
        "--dates", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2024 in it."
    )
    timezone: str | None = option(
        "--timezone", help="The zone of its dates, such as Europe/Berlin or UTC."
    )
    success: tuple[str, ...] = option(
        "--success",
        multiple=True,
        metavar="STATUS",
        help="A status in the log that means completed. May be repeated.",
    )
    steps: bool | None = option(
        "--steps/--jobs", default=None, help="For sacct: which of these are the tasks."
    )
    cached: bool | None = option(
        "--cached/--no-cached",
        default=None,
        help="For Nextflow: whether cached tasks count. Default: in a forecast.",
    )

    def read(self, paths: Sequence[str]) -> TaskLog:
        return read_log(paths, **self.given())

    def log_or_law(self, words: Sequence[str]) -> Times:
        """The files and folders of one log, or else one law string."""
        if len(words) != 1 or is_path(words[0]):
            return self.read(words)
        for name in self.given():
            raise ValueError(f"{flag(name)} is for a log, and there is no file {words[0]!r}")
        return words[0]


class StageOptions(Options):
    """The keywords of `dag.from_log`."""

    scale: float | None = option(
        "--scale", type=float, help="For a workflow's log: this many times its items."
    )
    waits_for: tuple[str, ...] = option(
        "--waits-for",
        multiple=True,
        metavar="STAGE=A,B",
        help="Correct a workflow: this stage waits for every task of those. May be repeated.",
    )
    follows: tuple[str, ...] = option(
        "--follows",
        multiple=True,
        metavar="STAGE=A,B",
        help="The same, for a stage that waits only for its own item.",
    )
    once: tuple[str, ...] = option(
        "--once", multiple=True, metavar="STAGE", help="A stage that --scale leaves as it is."
    )
    dag: str | None = option(
        "--dag",
        metavar="FILE",
        help="The engine's own graph, from nextflow -with-dag or snakemake --rulegraph.",
    )
    in_flight: float | None = option(
        "--in-flight",
        type=float,
        metavar="N",
        help="The most tasks that the engine will submit at once, or inf. Default: as in the log.",
    )
    gaps: bool | None = option(
        "--gaps/--no-gaps",
        default=None,
        help="Whether to repeat what lay between the log's tasks. Default: repeat it.",
    )

    def corrected(self, source: Times) -> Times:
        """The workflow that the user has corrected; or else the source as it is."""
        if not (given := self.given("waits_for", "follows", "once", "dag", "in_flight", "gaps")):
            return source
        if not isinstance(source, TaskLog):
            raise ValueError(
                f"{flag(next(iter(given)))} is for the log of a workflow: leave it out"
            )
        from ..dag import from_log  # loads numba

        return from_log(
            source,
            scale=1 if self.scale is None else self.scale,
            waits_for=_by_stage(self.waits_for, "--waits-for"),
            follows=_by_stage(self.follows, "--follows"),
            **self.given("once", "dag", "in_flight", "gaps"),
        )


def _by_stage(typed: tuple[str, ...], what: str) -> dict[str, list[str]]:
    awaits: dict[str, list[str]] = {}
    for text in typed:
        stage, is_split, awaited = text.partition("=")
        if not is_split:
            raise ValueError(f"{what} is {text!r}: write it like merge=align,sort")
        awaits.setdefault(stage.strip(), []).extend(
            filter(None, map(str.strip, awaited.split(",")))
        )
    return awaits


class OverheadFlags(Options):
    startup: str | None = option(
        "--startup", help="Time from the job's start to its first task, as in 2m."
    )
    overhead: str | None = option("--overhead", help="Time added to each task, as in 0.5s.")
    launcher: str | None = option(
        "--launcher", help=f"Tasks a second, or one of {', '.join(LAUNCHERS)}."
    )
    failure: float | None = option(
        "--failure", type=Fraction(), help="The chance that an attempt fails."
    )
    retries: int | None = option(
        "--retries", type=Count(), help="Retries for a failed task. Default: 3."
    )


class OutputOptions(Options):
    plot: Path | None = option(
        "--plot", type=Output(".png", ".pdf", ".svg"), help="Draw to this .png, .pdf or .svg file."
    )
    as_json: bool = option("--json", is_flag=True, help="Print JSON, in seconds.")


def feature_option() -> Any:
    usual = "Default: all that the log has too."
    return option("--feature", multiple=True, help=f"A column of that table to learn from. {usual}")


class TaskOptions(Options):
    """The tasks to come, and what is known of them."""

    times: tuple[str, ...] = argument(nargs=-1, required=True)
    new: int | Path | None = option(
        "--tasks",
        "-m",
        type=CountOrTable(),
        help="Tasks to run: their number, or a table of their features. Default: those in the log.",
    )
    features: tuple[str, ...] = feature_option()
    then: tuple[str, ...] = option(
        "--then", multiple=True, metavar="TIMES", help="A pipeline's next stage; may be repeated."
    )
    correlation: float | None = option(
        "--correlation",
        type=float,
        help="Rank correlation of predicted with true run times or, with --then, of the stages.",
    )
    predictions: IO[str] | None = option(
        "--predictions",
        type=click.File(encoding="utf-8-sig"),
        help="For a sorted queue: one number a line, for each completed task of the log.",
    )
    time_limit: str | None = option(
        "--time-limit", help="A task is stopped after this long, as in 2h."
    )
    tail: bool = option(
        "--tail/--no-tail",
        default=True,
        help="Take a log as a pilot (default), or as the exact law.",
    )
    drawn: str | None = option(
        "--drawn",
        type=click.Choice(WAYS_TO_DRAW, case_sensitive=False),
        help="How the pilot was taken from its campaign. Default: inferred from its order.",
    )
    overheads: OverheadFlags
    reading: LogOptions
    stages: StageOptions

    @property
    def count(self) -> int | None:
        return None if isinstance(self.new, Path) else self.new

    @property
    def inputs(self) -> tuple[str, ...]:
        table = str(self.new) if isinstance(self.new, Path) else None
        others = table, self.stages.dag, self.predictions.name if self.predictions else None
        return (*self.times, *self.then, *filter(None, others))

    def evidence(self, policies: Sequence[str], on_nodes: bool = False) -> tuple[Evidence, Summary]:
        """What the arguments say of the run times, and what there is to say of their logs."""
        source, *later = map(self.reading.log_or_law, (self.times, *zip(self.then)))
        logs = [log.summary() for log in (source, *later) if isinstance(log, TaskLog)]
        by_stages = next((p for p in map(policy_named, policies) if p.needs_stages), None)
        if (corrected := self.stages.corrected(source)) is not source:
            evidence = evidence_for(corrected)
        else:
            evidence = evidence_for(
                source, self.stages.scale, None if later else by_stages, on_nodes
            )
        if isinstance(self.new, Path) or self.features:
            require_independent(evidence, "tasks")
            if later or not logs:
                raise ValueError("a table of tasks is learnt from one log: give no law or --then")
            estimates = estimate(source, tasks=self.new or 1, features=self.features or None)
            evidence, logs = estimates.evidence, [logs[0][:1], estimates.summary()[:1]]
        if later:
            require_independent(evidence, "then")
            evidence = pipeline(evidence, *later, correlation=self.correlation).evidence
        if later or by_stages or isinstance(evidence, WorkflowEvidence):
            logs = [summary[:1] for summary in logs]  # stages are meant to be of several kinds
        if self.drawn:
            require_independent(evidence, "drawn")
        return taken_as(evidence, self.tail, self.drawn), [part for log in logs for part in log]

    def order(self) -> dict[str, Any]:
        """The keywords that say what a sorted queue follows, and when a task is stopped."""
        given = self.given("time_limit") | ({} if self.then else self.given("correlation"))
        return given | ({"predictions": read_numbers(self.predictions)} if self.predictions else {})


def read_numbers(file: IO[str]) -> list[float]:
    """A file of one number a line, or the expected times in one that `estimate` wrote."""
    lines = [line for line in file if line.strip()]
    if lines and "expected_s" in lines[0]:
        table = read_table(file.name)
        return table[[name for name in table if "expected_s" in name][-1]].tolist()
    try:
        return [float(line) for line in lines]
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}; give one number a line") from None
