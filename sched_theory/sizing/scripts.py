"""Job scripts for Slurm's sbatch and PBS Professional's qsub."""

import hashlib
import math
import os
import re
import shlex
import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from .._core import checks
from .._core.display import Result
from ..model.commands import count_commands
from ..model.machine_files import plain_name
from ..model.machines import Machine
from ..model.needs import MEBIBYTE, Needs, whole
from ..model.queues import QueueRule

_LARGEST_SCRIPT = 4 * MEBIBYTE
"""Slurm's default max_script_size."""
_MEMORY_FOR_JOBS = 0.95
"""A node offers jobs less than its nominal memory, and a request for more would never start."""
_NO_BODY = ("# TODO: Add the lines that run your tasks here, or give --commands.",)
# The rules of `model.commands`, for a node that has only awk. The first input has the numbers of
# the wanted commands. Nothing is printed unless the file still has as many as it had.
_PICK = r"""
    NR == FNR { wanted[++count] = $1; is_wanted[$1]; next }
    FNR == 1 { sub(/^\357\273\277/, "") }
    /^[ \t]*(#|$)/ { next }
    ++seen in is_wanted { sub(/\t *#.*/, ""); gsub(/ *\t[ \t]*/, "\t"); text[seen] = $0 }
    END { if (seen != total) exit 1; for (n = 1; n <= count; n++) print text[wanted[n]] }
"""
_RUN_EACH = r"""status=0
while IFS=$'\t' read -r -a stages; do
    for stage in "${stages[@]}"; do
        temporary=$(mktemp -d) || exit
        BATCH_TEMP_DIR=$temporary bash -o pipefail -c -- "$stage" < /dev/null
        code=$?
        rm -rf -- "$temporary"
        ((code == 0)) || { printf 'Exit status %s: %s\n' $code "$stage" >&2; status=1; break; }
    done
done <<< "$commands"
exit $status"""


class Submittable(Result):
    """Advice, for blocks or for arrays, that can write its own scripts."""

    @property
    @abstractmethod
    def tasks(self) -> int: ...

    @abstractmethod
    def _scripts(self, system: str, **site: Any) -> list[str]: ...

    def scripts(
        self,
        system: str,
        *,
        account: str | None = None,
        commands: str | os.PathLike[str] | None = None,
        filesystems: str | None = None,
    ) -> list[str]:
        """Write a script for each job, in the order in which to submit them.

        Parameters
        ----------
        system
            'slurm' or 'pbs'.
        account, filesystems
            The account to charge, and for PBS the file systems to use, as in 'home:eagle'.
        commands
            A file with one task a line. Without it, a script has a marked place for its body.

        Returns
        -------
        list of str
        """
        path = None if commands is None else os.path.expanduser(commands)
        if path and (count := count_commands(path)) != self.tasks:
            raise ValueError(
                f"{path} has {count:,} commands, and the advice is for {self.tasks:,} tasks: "
                f"give tasks={count}, or leave --tasks out"
            )
        return self._scripts(system, account=account, commands=path, filesystems=filesystems)

    def script(self, system: str, **site: Any) -> str:
        """The first of the `scripts`, whose arguments it takes."""
        return self.scripts(system, **site)[0]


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

    def unknowns(self) -> list[str]:
        """What the user must supply or check. The script marks each with TODO."""
        missing = []
        if not self.account:
            missing.append(
                f"Replace YOUR_ACCOUNT, or give --account: {self.machine.name} requires one."
                if self.machine.needs_account
                else "If your site requires an account, add it, or give --account."
            )
        if self.machine.filesystems and not self.filesystems:
            missing.append(
                f"Check that the tasks use no file system but {self.machine.filesystems}."
            )
        return missing


@dataclass(frozen=True, kw_only=True)
class Block(Submission):
    """One job whose workers take the commands from a queue."""

    nodes: int
    workers_per_node: int
    stop_at: float = 1.0
    """The share of its commands at whose completion it stops."""
    part: tuple[int, int] = (1, 1)
    """(k, n) for the k-th of n jobs that split the commands. They run one after another."""
    resumes: bool = False
    """Whether it follows another job of the same commands, whose log it then requires."""
    policy: str = "unordered"
    estimates: Sequence[float] = ()
    """For longest-first: a number for each command. The script holds them."""
    retries: int = 0
    time_limit: float | None = None
    """Seconds after which an attempt is stopped."""
    log: str | None = None
    """By default the runner's, which is named after the commands file."""
    program: tuple[str, ...] = (sys.executable, "-P", "-m", "sched_theory")


@dataclass(frozen=True, kw_only=True)
class JobArray(Submission):
    """Jobs that each run a few commands, one after another."""

    tasks: int
    """The commands in the file, as `model.commands.count_commands` counts them."""
    bundle: int = 1
    """The commands for each element."""
    throttle: int | None = None
    """The most elements at once."""
    selection: Sequence[int] | None = None
    """The commands to run, in order, counted from 0. By default, all."""

    @property
    def elements(self) -> int:
        count = self.tasks if self.selection is None else len(self.selection)
        return -(-checks.count(count, "tasks") // checks.count(self.bundle, "bundle"))


def block_script(block: Block, scheduler: str) -> str:
    """Write the script of a block, which runs its commands on Parsl across its nodes.

    Parameters
    ----------
    block
        The job.
    scheduler
        'slurm' or 'pbs'.

    Returns
    -------
    str
        The script, with no final line break.

    Examples
    --------
    >>> block = Block(nodes=2, workers_per_node=4, needs=Needs(cores=2), walltime=600)
    >>> block_script(block, "pbs").splitlines()[1]
    '#PBS -l select=2:ncpus=8:ompthreads=2'
    """
    is_slurm = block.machine.checked_scheduler(scheduler) == "slurm"
    nodes, workers = checks.count(block.nodes, "nodes"), block.workers_per_node
    options = _resources(block, is_slurm, nodes, workers)
    notes = [f"Each node runs {workers} tasks at once, of {block.needs} each."]
    if not block.commands:
        return _script(block, is_slurm, options, notes, _NO_BODY)
    log = block.log or f"{PurePath(block.commands).stem}.tasks.jsonl"
    if block.resumes and is_slurm:
        options.append("--dependency=singleton")
        notes.append("Submit it after the job before it, for which it then waits.")
    elif block.resumes:
        notes.append("Make it wait for the job before it: qsub -W depend=afterany:JOB_ID SCRIPT")
    given = {
        "--batch": "allocation",
        "--workers-per-node": workers,
        "--gpus": block.needs.gpus,
        "--node-launcher": block.machine.node_launcher,
        "--part": block.part[1] > 1 and "{}/{}".format(*block.part),
        "--stop-at": checks.fraction(block.stop_at, "stop_at") < 1 and block.stop_at,
        "--policy": block.policy != "unordered" and block.policy,
        "--estimates": "-" * bool(block.estimates),
        "--retries": block.retries,
        "--time-limit": block.time_limit and f"{block.time_limit:g}s",
        "--log": log,
    }
    lines = [
        " ".join(map(_quote, (*block.program, "run"))),
        *(f"{name} {_quote(str(value))}" for name, value in given.items() if value),
        f"{'--resume' if block.resumes else '$resume'} -- {_quote(block.commands)}",
    ]
    body = ["exec " + " \\\n    ".join(lines)]
    if block.estimates:
        body[0] += " << 'ESTIMATES'"
        body += [*(f"{estimate:.3g}" for estimate in block.estimates), "ESTIMATES"]
    if not block.resumes:
        body[:0] = (
            "# Leave out what a pilot, or an earlier start of this job, has completed.",
            f"resume=; [[ -e {_quote(log)} ]] && resume=--resume",
        )
    return _script(block, is_slurm, options, notes, body)


def array_script(array: JobArray, scheduler: str) -> str:
    """Write the script of a job array, which needs only bash and awk on the nodes.

    Parameters
    ----------
    array
        The job.
    scheduler
        'slurm' or 'pbs'.

    Returns
    -------
    str
        The script, with no final line break.

    Examples
    --------
    >>> array_script(JobArray(tasks=5000, bundle=10, walltime=600), "slurm").splitlines()[2]
    '#SBATCH --array=0-499'
    """
    is_slurm = array.machine.checked_scheduler(scheduler) == "slurm"
    elements, size = array.elements, array.bundle
    if elements > (most := array.machine.largest_array(_rule(array, 1))):
        raise ValueError(
            f"the array has {elements:,} elements, and at most {most:,} are allowed: bundle more "
            "commands in each, or state a higher max_array in a machine file"
        )
    # Indices start at 0, as Slurm's largest is one below its MaxArraySize. PBS needs two or more.
    options, index = _resources(array, is_slurm, 1, 1), "0"
    if elements > 1:
        throttle = "" if array.throttle is None else f"%{checks.count(array.throttle, 'throttle')}"
        options.insert(1, f"{'--array=' if is_slurm else '-J '}0-{elements - 1}{throttle}")
        options += [] if is_slurm else ["-r y"]
        index = "${SLURM_ARRAY_TASK_ID:?}" if is_slurm else "${PBS_ARRAY_INDEX:?}"
    notes = [f"Each element runs {f'up to {size:,} tasks in turn' if size > 1 else 'one task'}."]
    if not array.commands:
        return _script(array, is_slurm, options, notes, (f"index={index}", *_NO_BODY))
    body = (
        f"index={index}",
        f"file={_quote(array.commands)}",
        "# The numbers of this element's commands. Blank lines and comments do not count.",
        _numbers(array),
        f"commands=$(LC_ALL=C tr '\\r' '\\n' < \"$file\" | LC_ALL=C awk -v total={array.tasks} "
        f"'{_PICK}' <(printf '%s\\n' $numbers) -) ||",
        f'    {{ echo "$file does not hold {array.tasks} commands: size it again" >&2; exit 2; }}',
        _RUN_EACH,
    )
    return _script(array, is_slurm, options, notes, body)


def _numbers(array: JobArray) -> str:
    size, total = array.bundle, array.tasks
    if array.selection is None:
        last = f"(index + 1) * {size}"
        return f"numbers=$(seq $((index * {size} + 1)) $(({last} < {total} ? {last} : {total})))"
    numbers = [
        checks.count(n, "a command's index", least=0, most=total - 1) for n in array.selection
    ]
    if len(set(numbers)) < len(numbers):
        raise ValueError("the array's selection has a command twice: list each once")
    starts = range(0, len(numbers), size)
    rows = "".join(" ".join(str(n + 1) for n in numbers[i : i + size]) + "\n" for i in starts)
    return f"numbers=$(sed -n \"$((index + 1))p\" << 'NUMBERS'\n{rows}NUMBERS\n)"


def _rule(job: Submission, nodes: int) -> QueueRule:
    rules = (rule for rule in job.machine.queues if rule.name == job.queue)
    return next((r for r in rules if r.min_nodes <= nodes <= r.max_nodes), QueueRule())


def _resources(job: Submission, is_slurm: bool, nodes: int, workers: int) -> list[str]:
    """The options for these nodes, each with room for this many tasks."""
    machine, needs = job.machine, job.needs
    machine.fit(needs, workers)
    is_whole = machine.whole_nodes or needs.nodes > 0
    cores = min(whole(workers * needs.cores), machine.cores_per_node or checks.MAX_COUNT)
    if is_whole and machine.cores_per_node:
        cores = machine.cores_per_node + machine.reserved_cores * (not is_slurm)
    cpus = cores * machine.threads_per_core
    memory = min(workers * needs.memory, _MEMORY_FOR_JOBS * machine.memory_per_node or 1e30)
    mebibytes, gpus = whole(memory / MEBIBYTE), math.ceil(workers * needs.gpu_share)
    walltime = max(checks.walltime(job.walltime, "walltime"), _rule(job, nodes).min_walltime)
    minutes, seconds = divmod(whole(walltime), 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    queue = job.queue and plain_name(job.queue, "queue")
    account = job.account and plain_name(job.account, "account")
    account = account or ("YOUR_ACCOUNT" if machine.needs_account else None)
    filesystems = job.filesystems or machine.filesystems
    if is_slurm:
        if filesystems:
            raise ValueError("Slurm has no directive for file systems: leave them out")
        return _given(
            ("--nodes={}", nodes),
            ("--time={}", clock),
            ("--partition={}", queue),
            ("--ntasks-per-node={}", 1),
            ("--cpus-per-task={}", cpus),
            ("--mem=0", True) if is_whole else ("--mem={}M", mebibytes),  # 0 is all of it
            ("--gpus-per-node={}", gpus),
            ("--exclusive", is_whole),
            ("--account={}", account),
            ("--job-name={}", _name(job)),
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
        ("-N {}", _name(job)),
        ("-V", True),  # as Slurm does unasked
    )


def _given(*options: tuple[str, object]) -> list[str]:
    return [option.format(value) for option, value in options if value]


def _name(job: Submission) -> str | None:
    """The same for all the jobs of one commands file, and within PBS's oldest limit of 15."""
    if not job.commands:
        return None
    stem = re.sub(r"^[^A-Za-z]+|[^\w-]", "", PurePath(job.commands).stem, flags=re.ASCII)
    return f"{stem[:10] or 'tasks'}-{hashlib.sha256(os.fsencode(job.commands)).hexdigest()[:4]}"


def _script(
    job: Submission, is_slurm: bool, options: list[str], notes: list[str], body: Sequence[str]
) -> str:
    if sum(map(len, body)) + len(body) > _LARGEST_SCRIPT:
        raise ValueError("the script's list of its tasks is over 4 MiB: split the commands file")
    prefix = "#SBATCH" if is_slurm else "#PBS"
    comments = (*(f"TODO: {unknown}" for unknown in job.unknowns()), *notes, *job.notes)
    return "\n".join(
        [
            "#!/bin/bash",
            *(f"{prefix} {option}" for option in (*options, *job.machine.directives)),
            *(f"# {' '.join(comment.split())}" for comment in comments),
            "",
            *([] if is_slurm else ['cd "$PBS_O_WORKDIR" || exit']),
            f"export OMP_NUM_THREADS={job.threads or whole(job.needs.cores)}",
            *body,
        ]
    )


def _quote(text: str) -> str:
    """One word for bash, and on one line, so that no part of it can pass for a directive."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"
