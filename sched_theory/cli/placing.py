"""The options of `run` that say where its tasks go."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from .. import sizing
from ..model.policies import policy_named
from ..pilots import Times
from ..runner import Allocation, Cluster, Local, Plan
from ..runner.backends import SYSTEMS, Backend
from ..runner.plans import ShellTask
from ..runner.previews import workload
from .parsing import Count, Options, flag, option

_FOR_NEW_JOBS = ("workers", "advise", "machine", "queue", "account", "directives")
_FOR_ALLOCATIONS = ("gpus", "gpu_tiles", "node_launcher")


class Placing(Options):
    workers: int | None = option(
        "--workers", "-n", type=Count(), help="Default: the job file's, or the cores."
    )
    batch: str | None = option(
        "--batch",
        type=click.Choice(("local", *SYSTEMS, "allocation"), case_sensitive=False),
        help="Where to run; allocation is the batch job that runs this. Default: as the job file "
        "says, or local.",
    )
    nodes: int | None = option(
        "--nodes", type=Count(), help="Ask for one batch job of this many nodes."
    )
    workers_per_node: int | None = option(
        "--workers-per-node", type=Count(), help="Default: 1, or the machine's cores."
    )
    gpus: float | None = option("--gpus", type=float, help="For each worker in an allocation.")
    gpu_tiles: int | None = option(
        "--gpu-tiles", type=Count(), help="Of each Intel GPU, where a tile may count as a device."
    )
    node_launcher: str | None = option(
        "--node-launcher", help="Starts a program on each of an allocation's {nodes} nodes."
    )
    advise: bool = option(
        "--advise", is_flag=True, help="Size the batch job from --times, as 'size' does."
    )
    machine: str | None = option(
        "--machine", help="For --advise: a preset, or a TOML file of queue rules."
    )
    walltime: str | None = option(
        "--walltime", help="Of each batch job, which needs one; for --advise, its most."
    )
    queue: str | None = option("--queue", help="The batch system's queue or partition.")
    account: str | None = option("--account", help="The account to charge.")
    directives: tuple[str, ...] = option(
        "--directive", multiple=True, help="For the submit script."
    )
    address: str | None = option(
        "--address", help="Where the nodes reach this machine. Default: its host name."
    )
    folder: str | None = option(
        "--folder", help="For Parsl's files, which the nodes must see. Default: runinfo."
    )

    def applied(
        self,
        plan: Plan,
        to_run: Callable[[], Sequence[ShellTask]],
        times: Times | None,
        policy: str,
        terms: dict[str, Any],
    ) -> Plan:
        """The plan, with these options in place of what its file says.

        Advice covers `to_run()`, and takes the `terms` on which those tasks will run.
        """
        if self.batch == "allocation":
            self._refuse(_FOR_NEW_JOBS, "does not go with --batch allocation: leave it out")
            settings = self.given(
                "nodes", "workers_per_node", "walltime", "address", "folder", *_FOR_ALLOCATIONS
            )
            return plan.on(Allocation(**settings))
        self._refuse(_FOR_ALLOCATIONS, "goes with --batch allocation: add that, or leave it out")
        given = self.given("walltime", "queue", "account", "directives", "address", "folder")
        shape = self.given("nodes", "workers_per_node")
        if self.workers is not None and (shape or self.advise):
            raise ValueError("--workers does not go with --nodes, --workers-per-node or --advise")
        if self.machine and not self.advise:
            raise ValueError("--machine goes with --advise: add it")
        if self.advise and (tasks := to_run()):
            advice = self._advice(plan, tasks, times, policy, terms)
            advised = Cluster.from_advice(SYSTEMS[0], advice)
            click.echo(f"{advice}\n", err=True)
            shape = {"nodes": advised.nodes, "workers_per_node": advised.workers_per_node}
            chosen = {name: getattr(advised, name) for name in ("walltime", "queue", "qos")}
            given = {"account": advised.account} | given | {n: v for n, v in chosen.items() if v}

        def choose(planned: Backend) -> Backend:
            system = self.batch or (planned.system if isinstance(planned, Cluster) else "local")
            slots = planned.workers if self.workers is None else self.workers
            if system == "local" and self.workers is None and isinstance(planned, Cluster):
                return Local().at_most(slots)  # a cluster's count would swamp this machine
            if system == "local":
                return Local(slots)
            settings = _settings(planned) | given
            if shape:
                return Cluster(system, **settings | shape)
            return Cluster.of_slots(system, slots, **settings)

        plan = plan.on(choose)
        if (given or shape) and all(isinstance(job.backend, Local) for job in plan.jobs):
            name = "advise" if self.advise else next(iter(shape | given))
            self._refuse((name,), "is for a cluster: name one with --batch")
        return plan

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name, value in self.given(*names).items():
            if value is not False:
                raise ValueError(f"{flag(name.replace('directives', 'directive'))} {reason}")

    def _advice(
        self,
        plan: Plan,
        tasks: Sequence[ShellTask],
        times: Times | None,
        policy: str,
        terms: dict[str, Any],
    ) -> sizing.Advice:
        if times is None:
            raise ValueError("--advise needs run times: give --times a pilot's log or a law")
        if len(plan.jobs) > 1:
            raise ValueError(
                f"--advise sizes one job, and there are {len(plan.jobs)}: size them by hand"
            )
        law, count = workload(plan, tasks, times)
        return sizing.advise(
            law,
            tasks=count,
            **terms,
            machine=self.machine,
            queue=self.queue if self.machine else None,
            workers_per_node=self.workers_per_node,
            max_nodes=self.nodes,
            max_walltime=self.walltime,
            # How good the estimates are is unknown, so the wall time must hold without them.
            policy="unordered" if policy_named(policy).needs_predictions else policy,
        )


def _settings(backend: Backend) -> dict[str, Any]:
    """What a job file can say of a cluster, apart from its size."""
    names = ("queue", "qos", "hosts", "priority", "memory") if isinstance(backend, Cluster) else ()
    return {name: getattr(backend, name) for name in names}
