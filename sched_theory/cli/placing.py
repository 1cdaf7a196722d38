"""The options of `run` that say where its tasks go."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from .. import sizing
from ..laws import Times
from ..runner import Cluster, Local, Plan
from ..runner.backends import SYSTEMS, Backend
from ..runner.plans import Task
from ..runner.previews import workload
from .options import Count, several

placing_options = several(
    click.option("--workers", "-n", type=Count(), help="Default: the job file's, or the cores."),
    click.option(
        "--batch",
        type=click.Choice(("local", *SYSTEMS), case_sensitive=False),
        help="Where to run. Default: as the job file says, or local.",
    ),
    click.option("--nodes", type=Count(), help="Ask for one batch job of this many nodes."),
    click.option("--workers-per-node", type=Count(), help="Default: 1, or the machine's cores."),
    click.option("--advise", is_flag=True, help="Size the batch job from --times, as 'size' does."),
    click.option("--machine", help="For --advise: a preset, or a TOML file of queue rules."),
    click.option("--walltime", help="Of each batch job, which needs one; for --advise, its most."),
    click.option("--queue", help="The batch system's queue or partition."),
    click.option("--account", help="The account to charge."),
    click.option("--directive", "directives", multiple=True, help="For the submit script."),
    click.option("--address", help="Where the nodes reach this machine. Default: its host name."),
    click.option("--folder", help="For Parsl's files, which the nodes must see. Default: runinfo."),
)


def placed(
    plan: Plan,
    to_run: Callable[[], Sequence[Task]],
    times: Times | None,
    policy: str,
    *,
    batch: str | None,
    workers: int | None,
    advise: bool,
    machine: str | None,
    **options: Any,
) -> Plan:
    """The plan, with these options in the place of what its file says. Advice covers `to_run()`."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    shape: dict[str, Any] = {
        name: given.pop(name) for name in ("nodes", "workers_per_node") if name in given
    }
    if workers is not None and (shape or advise):
        raise ValueError("--workers does not go with --nodes, --workers-per-node or --advise")
    if machine and not advise:
        raise ValueError("--machine goes with --advise: add it")
    if advise and (tasks := to_run()):
        advice = _advice(plan, tasks, times, policy, machine, shape, given)
        shape = {"nodes": advice.nodes, "workers_per_node": advice.workers // advice.nodes}
        given |= {"walltime": advice.walltime} | ({"queue": advice.queue} if advice.queue else {})

    def choose(own: Backend) -> Backend:
        system = batch or (own.system if isinstance(own, Cluster) else "local")
        slots = own.workers if workers is None else workers
        if system == "local" and workers is None and isinstance(own, Cluster):
            return Local().at_most(slots)  # a cluster's count would swamp this machine
        if system == "local":
            return Local(slots)
        settings = _settings(own) | given
        if shape:
            return Cluster(system, **settings | shape)
        return Cluster.of_slots(system, slots, **settings)

    plan = plan.on(choose)
    if (given or shape) and all(isinstance(job.backend, Local) for job in plan.jobs):
        option = (
            "advise" if advise else next(iter(shape | given)).replace("directives", "directive")
        )
        raise ValueError(f"--{option.replace('_', '-')} is for a cluster: name one with --batch")
    return plan


def _settings(backend: Backend) -> dict[str, Any]:
    """What a job file can say of a cluster, apart from its size."""
    names = ("queue", "qos", "hosts", "priority", "memory") if isinstance(backend, Cluster) else ()
    return {name: getattr(backend, name) for name in names}


def _advice(
    plan: Plan,
    tasks: Sequence[Task],
    times: Times | None,
    policy: str,
    machine: str | None,
    shape: dict[str, Any],
    given: dict[str, Any],
) -> sizing.Advice:
    if times is None:
        raise ValueError("--advise needs run times: give --times a pilot's log or a law")
    if len(plan.jobs) > 1:
        raise ValueError(
            f"--advise sizes one job, and there are {len(plan.jobs)}: size them by hand"
        )
    law, count = workload(plan, tasks, times)
    advice = sizing.advise(
        law,
        tasks=count,
        machine=machine,
        queue=given.get("queue") if machine else None,
        workers_per_node=shape.get("workers_per_node"),
        max_nodes=shape.get("nodes"),
        max_walltime=given.get("walltime"),
        # How good the estimates are is unknown, so the wall time must hold without them.
        policy="unordered" if policy == "longest-first" else policy,
    )
    click.echo(f"{advice}\n", err=True)
    return advice
