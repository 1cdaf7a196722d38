"""`simulate` on a workflow file."""

from dataclasses import asdict
from typing import Any

import click

from .. import checks
from ..overheads import Overheads
from ..results import Summary
from .options import Count, several
from .output import save_plot
from .overwriting import spare_inputs

workflow_options = several(
    click.option("--orderer", "orderers", multiple=True, help="For a workflow. Default: all."),
    click.option("--mapper", "mappers", multiple=True, help="For a workflow. Default: first-free."),
    click.option("--copies", type=Count(), help="Copies of the workflow. Default: 1."),
    click.option("--bandwidth", type=float, help="Bytes a second between a workflow's nodes."),
)
OWN_OPTIONS = ("orderers", "mappers", "copies", "bandwidth")
_SHARED_OPTIONS = (
    "times",
    "workers",
    "workers_per_node",
    "overhead",
    "launcher",
    "plot",
    "as_json",
)


def is_workflow(context: click.Context) -> bool:
    """A JSON file is a workflow, unless the options ask for its run times as a sample."""
    given = _given(context)
    as_sample = given.keys() - {*OWN_OPTIONS, *_SHARED_OPTIONS}
    own = given.keys() & OWN_OPTIONS
    if own and as_sample:
        raise ValueError(
            f"{given[min(own)]} is for a workflow, and {given[min(as_sample)]} for independent "
            "tasks: leave one out"
        )
    is_json = all(path.lower().endswith((".json", ".json.gz")) for path in context.params["times"])
    return bool(own) or (is_json and not as_sample)


def run_workflow(options: dict[str, Any]) -> Summary | dict[str, Any]:
    """One run for each policy."""
    from .. import dag  # loads numba

    spare_inputs(options["times"], options["plot"])
    copies = 1 if options["copies"] is None else options["copies"]
    workflows = [dag.read_wfformat(path).copies(copies) for path in options["times"]]
    launching: Any = {name: options[name] for name in ("overhead", "launcher") if options[name]}
    overheads = Overheads().updated(launching)
    system = dag.System(
        _nodes(options["workers"], options["workers_per_node"], options["bandwidth"]),
        bandwidth=options["bandwidth"],
        launch_latency=overheads.overhead,
        launch_rate=overheads.launcher,
    )
    mappers = ["first-free"] if options["bandwidth"] is None else ["first-free", "data-locality"]
    comparison = dag.compare(
        workflows,
        system,
        orderers=options["orderers"] or tuple(dag.ORDERERS),
        mappers=options["mappers"] or mappers,
    )
    best = min(comparison.rows, key=lambda row: row.makespan)

    def figure(plots: Any) -> Any:
        trace = dag.simulate(workflows, system, orderer=best.orderer, mapper=best.mapper)
        return plots.trace_figure(trace, options["workers"])

    save_plot(options["plot"], figure)
    if not options["as_json"]:
        return [*map(repr, workflows), *comparison.summary()]
    return {
        "tasks": comparison.tasks,
        "workers": options["workers"],
        "lower_bound": comparison.lower_bound,
        "policies": [asdict(row) for row in comparison.rows],
    }


def _nodes(workers: int, per_node: int | None, bandwidth: float | None) -> list[int]:
    from ..dag.systems import MOST_SLOTS

    workers = checks.count(workers, "workers", most=MOST_SLOTS)
    if per_node is None and bandwidth is not None:
        raise ValueError("--bandwidth is between nodes: give --workers-per-node too")
    size = workers if per_node is None else checks.count(per_node, "workers per node")
    return [min(size, workers - first) for first in range(0, workers, size)]


def _given(context: click.Context) -> dict[str, str]:
    """The spelling of each parameter that the user set."""
    return {
        parameter.name: parameter.opts[0]
        for parameter in context.command.params
        if parameter.name
        and context.get_parameter_source(parameter.name) is not click.core.ParameterSource.DEFAULT
    }
