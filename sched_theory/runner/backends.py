"""Where tasks run: on this machine, in new batch jobs, or in the batch job that runs the runner."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .._core import checks
from .._core.threads import pool_size
from ..model.machine_files import plain_name
from ..model.needs import Needs
from .limits import time_limit

if TYPE_CHECKING:
    from ..sizing import Advice

SYSTEMS = ("slurm", "sge", "torque", "pbspro")
PRIORITIES = range(-1023, 1025)
_MOST_WORKERS_ON_A_NODE = 4096
_PROCESSES_PER_WORKER = 8
"""With its task's, and a share of the runner's threads."""
_MOST_NODES = 100_000
_MOST_BATCH_JOBS = 10_000
# The other nodes go on if one fails. In Slurm 22.05, srun does not inherit the CPUs from sbatch.
_SRUN = (
    "srun --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 --export=ALL --cpu-bind=none "
    "--kill-on-bad-exit=0 --wait=0 ${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK}"
)


def usable_cores() -> int:
    """The cores that this process may run on, within a limit on the user's processes."""
    return pool_size(_PROCESSES_PER_WORKER)


@dataclass(frozen=True)
class Local:
    """Workers on this machine. They listen on loopback only.

    Parameters
    ----------
    workers
        By default, one for each core that this process may use.
    """

    workers: int = field(default_factory=usable_cores)

    def __post_init__(self) -> None:
        _set(self, workers=checks.count(self.workers, "workers", most=_MOST_WORKERS_ON_A_NODE))

    def at_most(self, tasks: int) -> Self:
        """Without the workers that this many tasks would leave idle."""
        return replace(self, workers=min(self.workers, tasks))

    def __str__(self) -> str:
        return "this machine"


@dataclass(frozen=True)
class Cluster:
    """Workers in the jobs of a batch system, which share this machine's files and Python.

    Parameters
    ----------
    system
        'slurm', 'sge', 'torque' or 'pbspro'.
    nodes, workers_per_node
        The size of each batch job.
    jobs
        How many such batch jobs are submitted. Each takes tasks as soon as it starts.
    walltime
        Of each batch job. A run needs it, since the tasks still running then are killed.
    queue, account, qos, hosts, priority
        What the batch system is asked for.
    memory
        MiB for each worker.
    directives
        More options for the submit script, such as '--constraint=cpu'.
    address
        Where the nodes reach this machine. By default, what its host name resolves to.
    folder
        For Parsl's scripts, keys and logs. The nodes must see it.

    Attributes
    ----------
    workers
        In all jobs together.
    batch_jobs
        The number that is submitted. On Grid Engine each node is a job of its own.
    """

    system: str
    nodes: int = 1
    workers_per_node: int = 1
    jobs: int = 1
    walltime: float | str | None = None
    queue: str | None = None
    account: str | None = None
    qos: str | None = None
    hosts: tuple[str, ...] = ()
    priority: int = 0
    memory: int | None = None
    directives: tuple[str, ...] = ()
    address: str | None = None
    folder: str = "runinfo"

    def __post_init__(self) -> None:
        _set(
            self,
            system=checks.choice(self.system, SYSTEMS, "batch system"),
            nodes=checks.count(self.nodes, "nodes", most=_MOST_NODES),
            workers_per_node=checks.count(
                self.workers_per_node, "workers per node", most=_MOST_WORKERS_ON_A_NODE
            ),
            jobs=checks.count(self.jobs, "the number of batch jobs"),
            walltime=None if self.walltime is None else time_limit(self.walltime, "walltime"),
            memory=self.memory and checks.count(self.memory, "memory"),
            hosts=_several(self.hosts),
            directives=_several(self.directives),
        )
        checks.count(self.batch_jobs, "the number of batch jobs", most=_MOST_BATCH_JOBS)
        for name in filter(None, (self.queue, self.account, self.qos, *self.hosts)):
            plain_name(name, "name of a queue, account, QOS or host")
        if any("\n" in directive for directive in self.directives):
            raise ValueError("a directive has a line break: give each directive by itself")
        if self.priority not in PRIORITIES:
            raise ValueError(f"priority is {self.priority}: give a whole number from -1023 to 1024")
        if self.qos and self.system in ("sge", "pbspro"):
            raise ValueError(f"{self.system} has no QOS: leave out qos {self.qos!r}")
        if self.hosts and self.system != "sge" and len(self.hosts) != self.nodes:
            raise ValueError(
                f"there are {len(self.hosts)} hosts for {self.nodes} nodes: name one for each"
            )

    @classmethod
    def of_slots(cls, system: str, slots: int, **settings: Any) -> Self:
        """This many workers: each in a batch job of its own, or else spread over the `hosts`."""
        slots = checks.count(slots, "workers")
        if system == "sge" or not settings.get("hosts"):
            return cls(system, jobs=slots, **settings)
        hosts = _several(settings.pop("hosts"))[:slots]
        return cls(system, len(hosts), slots // len(hosts), hosts=hosts, **settings)

    @classmethod
    def from_advice(cls, system: str, advice: "Advice", **settings: Any) -> Self:
        """The nodes, queue and wall time that `advise` chose. A run is one job, so that must be.

        Advice is for a random order unless it names another, so give `run` its ``shuffle=True``.
        """
        if (jobs := advice.jobs + (advice.cleanup.jobs if advice.cleanup else 0)) > 1:
            raise ValueError(
                f"the advice is {jobs:,} jobs in a row, and a run submits only one: allow more "
                "nodes or a longer wall time, or write their scripts with 'size --script'"
            )
        advised: dict[str, Any] = {"walltime": advice.walltime, "queue": advice.queue}
        advised |= {"qos": advice.qos, "account": advice.machine.account}
        return cls(system, advice.nodes, advice.workers_per_node, **advised | settings)

    @property
    def workers(self) -> int:
        return self.jobs * self.nodes * self.workers_per_node

    @property
    def batch_jobs(self) -> int:
        """Grid Engine gives out slots and not nodes, so there each node is a job of its own."""
        return self.jobs * self.nodes if self.system == "sge" else self.jobs

    def at_most(self, tasks: int) -> Self:
        """Without the batch jobs that this many tasks would leave idle."""
        return replace(self, jobs=min(self.jobs, -(-tasks * self.jobs // self.workers)))

    def __str__(self) -> str:
        return self.system


@dataclass(frozen=True)
class Allocation:
    """Workers on each node of the Slurm or PBS job in which the runner itself runs.

    Parameters
    ----------
    workers_per_node
        The tasks that a node runs at once.
    gpus
        For each worker, which sees only its own. Two workers of 0.5 share one.
    node_launcher
        The command that starts a program once on each of the {nodes}. By default srun or pbsdsh.
    address
        Where the nodes reach this machine. By default, what its host name resolves to.
    folder
        For Parsl's keys and logs. The nodes must see it.
    nodes
        By default, all that the job has.
    gpu_tiles
        Those of each Intel GPU. Under its flat hierarchy each tile is a device.
    walltime
        The job's, for the log to record.

    Attributes
    ----------
    workers
        On all nodes together.
    launch_command
        What starts the workers on each node.
    """

    workers_per_node: int = 1
    gpus: float = 0
    node_launcher: str | None = None
    address: str | None = None
    folder: str = "runinfo"
    nodes: int = field(default_factory=lambda: _allocated_nodes())
    gpu_tiles: int = 1
    walltime: float | str | None = None

    def __post_init__(self) -> None:
        most = _MOST_WORKERS_ON_A_NODE
        _set(
            self,
            nodes=checks.count(self.nodes, "nodes", most=_MOST_NODES),
            workers_per_node=checks.count(self.workers_per_node, "workers per node", most=most),
            gpus=Needs(gpus=self.gpus).gpus,
            gpu_tiles=checks.count(self.gpu_tiles, "the tiles of a GPU", most=64),
            walltime=None if self.walltime is None else time_limit(self.walltime, "walltime"),
        )

    @property
    def workers(self) -> int:
        return self.nodes * self.workers_per_node

    @property
    def launch_command(self) -> str:
        """Shell code to put before a program, so that each node runs it once."""
        usual = _SRUN if "SLURM_JOB_ID" in os.environ else "pbsdsh --"
        return (self.node_launcher or usual).replace("{nodes}", str(self.nodes))

    def at_most(self, tasks: int) -> Self:
        """The nodes are held anyway."""
        return self

    def __str__(self) -> str:
        return "this job's nodes"


Backend = Local | Cluster | Allocation


def _allocated_nodes() -> int:
    if count := os.environ.get("SLURM_JOB_NUM_NODES"):
        return int(count)
    if hosts := os.environ.get("PBS_NODEFILE"):
        return len(set(Path(hosts).read_text().split()))
    raise ValueError(
        "--batch allocation is for use inside a Slurm or PBS job, and this is none: put the "
        "command in a job script, or give --nodes with --dry-run"
    )


def _set(frozen: Backend, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


def _several(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
