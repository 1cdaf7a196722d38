"""What a script asks of Slurm or PBS."""

import math
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from .._core import checks
from ..model.machine_files import plain_name
from ..model.machines import Machine
from ..model.needs import MEBIBYTE, Needs, whole
from ..model.queues import QueueRule
from ..pilots.usage import MEMORY_MARGIN
from ..shell.runlog import default_log, digest

_MEMORY_FOR_JOBS = 0.95
"""A node offers jobs less than its nominal memory, and a request for more would never start."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    """What a block and an array have in common."""

    walltime: float
    """Seconds; for an array, of each element. It is raised to the queue's shortest."""
    needs: Needs = field(default_factory=Needs)
    machine: Machine = field(default_factory=Machine)
    queue: str | None = None
    account: str | None = None
    filesystems: str | None = None
    """In place of the machine's usual ones, as in 'home:eagle'."""
    commands: str | None = None
    """The path of the commands file, from the folder in which the script is submitted."""
    notes: tuple[str, ...] = ()
    """Comments for the script's reader."""
    threads: int | None = None
    """OpenMP's, for each task. By default, its cores."""
    takes_spare_memory: bool = False
    """Whether to ask for at least its cores' share of the node's memory, as a safeguard."""
    seed: int | None = None
    """With one, the commands are shuffled."""
    retries: int = 0
    time_limit: float | None = None
    """Seconds after which a command is stopped for good, whatever its stages."""
    log: str | None = None
    """By default the runner's, which is named after the commands file."""
    program: tuple[str, ...] = (sys.executable, "-P", "-m", "sched_theory")

    @property
    def node_count(self) -> int:
        return 1

    @property
    def partition(self) -> Machine:
        """The machine, with the nodes that its queue has."""
        parts = self.machine.partitions()
        return next((part for part in parts if self.rule in part.queues), self.machine)

    @property
    def rule(self) -> QueueRule:
        rules = (rule for rule in self.machine.queues if rule.name == self.queue)
        fitting = (rule for rule in rules if rule.min_nodes <= self.node_count <= rule.max_nodes)
        return next(fitting, QueueRule())

    @property
    def seconds(self) -> int:
        """The wall time that is asked for."""
        return whole(max(checks.walltime(self.walltime, "walltime"), self.rule.min_walltime))

    @property
    def log_path(self) -> str:
        return self.log or str(default_log(Path(self.commands or ""), keeps_apart=True))

    @property
    def name(self) -> str | None:
        """The same for all the jobs of one commands file."""
        if not self.commands:
            return None
        stem = re.sub(r"^[^A-Za-z]+|[^\w-]", "", PurePath(self.commands).stem, flags=re.ASCII)
        return f"{stem[:10] or 'tasks'}-{digest(self.commands)[:4]}"

    @property
    def job_name(self) -> str | None:
        return self.name

    def unknowns(self) -> list[str]:
        """What the user must supply or check. The script marks each with TODO."""
        missing = []
        if not (self.account or self.machine.account):
            missing.append(
                f"Replace YOUR_ACCOUNT, or give --account: {self.machine.name} requires one."
                if self.machine.needs_account
                else "If your site requires an account, add it, or give --account."
            )
        if self.machine.filesystems and not self.filesystems:
            missing.append(
                f"Check that the tasks use no file system but {self.machine.filesystems}."
            )
        if not self.machine.passes_environment:
            missing.append(
                "The job starts with a fresh environment: load in its script, and not in the "
                "commands, the modules that they and this Python need."
            )
        return missing


def resources(job: Submission, is_slurm: bool, workers: int, own_memory: float) -> list[str]:
    """The options for nodes that each have room for this many tasks, and for what runs them."""
    machine, needs, nodes, rule = job.partition, job.needs, job.node_count, job.rule
    machine.fit(needs, workers)
    is_whole, cores = machine.whole_nodes or needs.nodes > 0, machine.held(needs, workers)[0]
    cpus = (cores + machine.reserved_cores * (is_whole and not is_slurm)) * machine.threads_per_core
    memory = workers * needs.memory
    if memory and job.commands:  # the tasks' margin may serve the runner too
        memory = max(memory, memory / MEMORY_MARGIN + own_memory)
    if job.takes_spare_memory and machine.cores_per_node:
        share = cores / machine.cores_per_node
        memory = max(memory, _MEMORY_FOR_JOBS * share * machine.memory_per_node)
    memory = min(memory, _MEMORY_FOR_JOBS * machine.memory_per_node or math.inf)
    mebibytes, gpus = whole(memory / MEBIBYTE), math.ceil(workers * needs.gpu_share)
    minutes, seconds = divmod(job.seconds, 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    queue = job.queue and plain_name(job.queue, "queue")
    account = plain_name(job.account, "account") if job.account else machine.account
    account = account or ("YOUR_ACCOUNT" if machine.needs_account else None)
    filesystems = job.filesystems or machine.filesystems
    if is_slurm:
        if filesystems:
            raise ValueError("Slurm has no directive for file systems: leave them out")
        return _given(
            ("--nodes={}", nodes),
            ("--time={}", clock),
            ("--partition={}", queue),
            ("--qos={}", rule.qos),
            ("--ntasks-per-node={}", 1),
            ("--cpus-per-task={}", cpus),
            ("--mem=0", True) if is_whole else ("--mem={}M", mebibytes),  # 0 is all of it
            ("--gpus-per-node={}", gpus),
            ("--exclusive", is_whole),
            ("--account={}", account),
            ("--job-name={}", job.job_name),
            ("--requeue", rule.preemptible),
        )
    chunk = _given(
        (":ncpus={}", cpus),
        (":mem={}mb", mebibytes),
        (":ngpus={}", gpus),
        (":ompthreads={}", job.threads or whole(needs.cores)),  # or else OMP_NUM_THREADS is ncpus
    )
    return _given(
        ("-l select={}", f"{nodes}{''.join(chunk)}"),
        ("-l walltime={}", clock),
        ("-q {}", queue),
        ("-l place={}", "scatter" if machine.whole_nodes or not is_whole else "scatter:excl"),
        ("-l filesystems={}", filesystems and plain_name(filesystems, "list of file systems")),
        ("-A {}", account),
        ("-N {}", job.job_name),
        ("-V", machine.passes_environment),  # as Slurm does unasked
        ("-r y", rule.preemptible),
    )


def _given(*options: tuple[str, object]) -> list[str]:
    return [option.format(value) for option, value in options if value]
