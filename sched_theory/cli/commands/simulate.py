"""`simulate`."""

from dataclasses import fields
from typing import Any

import click

from ... import forecasting
from ..._core import checks
from ..._core.display import Summary
from ...model.overheads import Overheads
from ..forecasts import ForecastRequest, presented
from ..options import OverheadFlags
from ..output import print_result, progress_bar, save_plot, spare_inputs
from ..parsing import Count, Options, command, option

_FOR_BOTH = {
    *("times", "workers", "workers_per_node", "plot", "as_json"),
    *(field.name for field in fields(OverheadFlags)),
}
"""These describe the cluster or the output, so they never change what kind of answer is given."""


class WorkflowOptions(Options):
    orderers: tuple[str, ...] = option(
        "--orderer", multiple=True, help="For a workflow. Default: all."
    )
    mappers: tuple[str, ...] = option(
        "--mapper", multiple=True, help="For a workflow. Default: first-free."
    )
    copies: int | None = option(
        "--copies", type=Count(), help="Copies of the workflow. Default: 1."
    )
    bandwidth: float | None = option(
        "--bandwidth", type=float, help="Bytes a second between a workflow's nodes."
    )


class SimulateRequest(ForecastRequest):
    runs: int | None = option(
        "--runs", type=Count(), help="Default: 200, and more for a small job."
    )
    seed: int = option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
    threads: int | None = option("--threads", type=Count(), help="Default: all cores.")
    workflow: WorkflowOptions


@command
def simulate(request: SimulateRequest) -> None:
    """Answer as predict does, by running the job many times.

    TIMES is a log of run times, or a law such as gamma:mean=37m,sd=12m. Given a WfFormat
    file, it runs that workflow under each orderer, with --workers as its cores, unless an option
    such as --scale, --nodes or --name asks for a forecast.
    """
    with progress_bar("Simulating") as progress:
        if _compares_orderers(request):
            output = _compare_orderers(request)
        else:
            evidence, jobs, account = request.question()
            how = request.given("runs", "threads")
            how.update(rng=request.seed, p=request.fractions)
            runs = [forecasting.simulate(evidence, progress=progress, **how, **job) for job in jobs]
            output = presented(request, runs, account)
    print_result(output)


def _compares_orderers(request: SimulateRequest) -> bool:
    """A JSON file is run under each orderer, unless the options ask for a forecast."""
    context = click.get_current_context()
    typed = {
        str(given.name): given.opts[0]
        for given in context.command.params
        if context.get_parameter_source(str(given.name)) is not click.core.ParameterSource.DEFAULT
    }
    chosen = request.workflow.given().keys()
    as_sample = typed.keys() - chosen - _FOR_BOTH
    if chosen and as_sample:
        raise ValueError(
            f"{typed[min(chosen)]} is for a workflow's orderers, and {typed[min(as_sample)]} for a "
            "forecast: leave one out"
        )
    return bool(chosen) or (_is_json(request) and not as_sample)


def _is_json(request: SimulateRequest) -> bool:
    return all(path.lower().endswith((".json", ".json.gz")) for path in request.tasks.times)


def _compare_orderers(request: SimulateRequest) -> Summary | dict[str, Any]:
    """One run for each policy."""
    from ... import dag  # loads numba

    if request.workers is None:
        raise ValueError("--workers is missing: give the cores to run on, or --nodes and --machine")
    chosen, launching = request.workflow, request.tasks.overheads.given()
    spare_inputs(request.tasks.times, request.output.plot)
    copies = 1 if chosen.copies is None else chosen.copies
    read = dag.read_wfformat if _is_json(request) else dag.from_log
    workflows = [read(path).copies(copies) for path in request.tasks.times]
    for name in sorted(launching.keys() & {"failure", "retries"}):
        raise ValueError(f"--{name} is for independent tasks, and this is a workflow: leave it out")
    overheads = Overheads().updated(launching)  # type: ignore[arg-type]
    system = dag.System(
        _nodes(request.workers, request.workers_per_node, chosen.bandwidth),
        bandwidth=chosen.bandwidth,
        launch_latency=overheads.overhead,
        launch_rate=overheads.launcher,
        startup=overheads.startup,
    )
    mappers = ["first-free"] if chosen.bandwidth is None else ["first-free", "data-locality"]
    comparison = dag.compare(
        workflows,
        system,
        orderers=chosen.orderers or tuple(dag.ORDERERS),
        mappers=chosen.mappers or mappers,
    )
    best = min(comparison.runs, key=lambda run: run.makespan)

    def figure(plots: Any) -> Any:
        trace = dag.simulate(workflows, system, orderer=best.orderer, mapper=best.mapper)
        return plots.trace_figure(trace, request.workers)

    save_plot(request.output.plot, figure)
    if not request.output.as_json:
        return [*map(repr, workflows), *comparison.summary()]
    return {
        "tasks": comparison.tasks,
        "workers": request.workers,
        "lower_bound": comparison.lower_bound,
        "policies": comparison.rows(),
    }


def _nodes(workers: int, per_node: int | None, bandwidth: float | None) -> list[int]:
    from ...dag.systems import MOST_SLOTS

    workers = checks.count(workers, "workers", most=MOST_SLOTS)
    if per_node is None and bandwidth is not None:
        raise ValueError("--bandwidth is between nodes: give --workers-per-node too")
    size = workers if per_node is None else checks.count(per_node, "workers per node")
    return [min(size, workers - first) for first in range(0, workers, size)]
