"""Job scripts for Slurm's sbatch and PBS Professional's qsub."""

import os
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._core import checks
from ..model.needs import MEBIBYTE, whole
from ..shell.selections import as_ranges
from .directives import Submission, resources

_LARGEST_SCRIPT = 4 * MEBIBYTE
"""Slurm's default max_script_size."""
_NO_BODY = "# TODO: Add the lines that run your tasks here{}, or give --commands."
# What runs the tasks is charged to the job's memory too.
_RUNNER, _WORKER, _ELEMENT = 512 * MEBIBYTE, 48 * MEBIBYTE, 48 * MEBIBYTE
_PLANNED_TASK, _LISTED_TASK = 1024, 16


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
    tasks: int = 0
    """Those in the file, if known, for the memory that the runner needs."""

    @property
    def node_count(self) -> int:
        return checks.count(self.nodes, "nodes")


@dataclass(frozen=True, kw_only=True)
class JobArray(Submission):
    """Jobs that each run a few commands, one after another."""

    tasks: int
    """The commands in the file."""
    bundle: int = 1
    """The commands for each element."""
    throttle: int | None = None
    """The most elements at once."""
    selection: Sequence[int] | None = None
    """The commands to run, in order, counted from 0. By default, all."""
    span: range | None = None
    """The part of them that this array runs, after any shuffle."""
    label: str | None = None
    """For the log. Arrays that make up one run are labelled PLAN/1, PLAN/2 and so on."""
    planned: int | None = None
    """The commands of that run, if its other arrays have other selections."""
    lane: int | None = None
    """Arrays of one commands file that have the same lane run one after another."""

    @property
    def job_name(self) -> str | None:
        return self.name if self.lane is None else f"{self.name or 'tasks'}.{self.lane}"

    @property
    def elements(self) -> int:
        count = self.tasks if self.selection is None else len(self.selection)
        count = count if self.span is None else len(self.span)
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
    >>> from sched_theory.model.needs import Needs
    >>> block = Block(nodes=2, workers_per_node=4, needs=Needs(cores=2), walltime=600)
    >>> block_script(block, "pbs").splitlines()[1]
    '#PBS -l select=2:ncpus=8:ompthreads=2'
    """
    is_slurm = block.machine.checked_scheduler(scheduler) == "slurm"
    workers, machine = block.workers_per_node, block.machine
    own_memory = _RUNNER + workers * _WORKER + block.tasks * _PLANNED_TASK
    options = resources(block, is_slurm, workers, own_memory)
    notes = [f"Each node runs {workers} tasks at once, of {block.needs} each."]
    if not block.commands:
        return _script(block, is_slurm, options, notes, [_no_body(block)])
    log = block.log_path
    if is_slurm and block.rule.preemptible:
        options.append("--open-mode=append")
    if block.resumes and is_slurm:
        options.append("--dependency=singleton")
        notes.append("Submit it after the job before it, for which it then waits.")
    elif block.resumes:
        notes.append("Make it wait for the job before it: qsub -W depend=afterany:JOB_ID SCRIPT")
    given = {
        "--batch": "allocation",
        "--workers-per-node": workers,
        "--gpus": block.needs.gpus,
        "--gpu-tiles": block.needs.gpus and machine.tiles_per_gpu > 1 and machine.tiles_per_gpu,
        "--node-launcher": machine.node_launcher,
        "--walltime": f"{block.seconds}s",
        "--shuffle --seed": block.seed is not None and str(block.seed),
        "--part": block.part[1] > 1 and "{}/{}".format(*block.part),
        "--stop-at": checks.fraction(block.stop_at, "stop_at") < 1 and block.stop_at,
        "--policy": block.policy != "unordered" and block.policy,
        "--estimates": "-" * bool(block.estimates),
        "--retries": block.retries,
        "--per-pipeline --time-limit": block.time_limit and f"{block.time_limit:g}s",
        "--log": log,
    }
    last = f"{'--resume' if block.resumes else '$resume'} -- {quoted(block.commands)}"
    body = [_call(block, "run", given, last)]
    if block.estimates:
        body[0] += " << 'ESTIMATES'"
        body += [*(f"{estimate:.3g}" for estimate in block.estimates), "ESTIMATES"]
    if not block.resumes:
        body[:0] = (
            "# Leave out what a pilot, or an earlier start of this job, has completed.",
            f"resume=; [[ -e {quoted(log)} ]] && resume=--resume",
        )
    return _script(block, is_slurm, options, notes, body)


def array_script(array: JobArray, scheduler: str) -> str:
    """Write the script of a job array, whose elements add to one task log.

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
    if elements > (most := array.machine.largest_array(array.rule)):
        raise ValueError(
            f"the array has {elements:,} elements, and at most {most:,} are allowed: bundle more "
            "commands in each, or state a higher max_array in a machine file"
        )
    # Indices start at 0, as Slurm's largest is one below its MaxArraySize. PBS needs two or more.
    options, index = resources(array, is_slurm, 1, _ELEMENT + array.tasks * _LISTED_TASK), "0"
    if elements > 1:
        throttle = "" if array.throttle is None else f"%{checks.count(array.throttle, 'throttle')}"
        options.insert(1, f"{'--array=' if is_slurm else '-J '}0-{elements - 1}{throttle}")
        options += [] if is_slurm or "-r y" in options else ["-r y"]
        index = "${SLURM_ARRAY_TASK_ID:?}" if is_slurm else "${PBS_ARRAY_INDEX:?}"
    notes = [f"Each element runs {f'up to {size:,} tasks in turn' if size > 1 else 'one task'}."]
    if array.lane is not None:
        options += ["--dependency=singleton"] * is_slurm
        notes.append("These arrays go in rounds. Submit them all with the script made for that.")
    if not array.commands:
        return _script(array, is_slurm, options, notes, (f"index={index}", _no_body(array)))
    body = [f"index={index}"]
    # A file for each element could use up a quota, and one for all is not safe on NFS.
    notes.append(f"What the tasks print goes to one file for each node, {array.name}-NODE.out.")
    if is_slurm:
        options += f"--output={array.name}-%N.out", "--open-mode=append"
    else:
        options += "-j oe", "-o /dev/null"
        body.append(f'[[ -z $PBS_ENVIRONMENT ]] || exec >> "{array.name}-$HOSTNAME.out" 2>&1')
    given = {
        "--bundle": size,
        "--commands": array.tasks,
        "--seed": array.seed is not None and str(array.seed),
        **({f"--span {array.span.start}": array.span.stop} if array.span else {}),
        "--planned": array.planned,
        "--name": array.label,
        "--retries": array.retries,
        "--time-limit": array.time_limit and f"{array.time_limit:g}s",
        "--log": array.log_path,
    }
    last = f"""--index "$index" -- {quoted(array.commands)} << 'NUMBERS'"""
    body.append("# The numbers are those of the commands, without blank lines and comments.")
    body += _call(array, "element", given, last), *_numbers(array), "NUMBERS"
    return _script(array, is_slurm, options, notes, body)


def _numbers(array: JobArray) -> list[str]:
    numbers = range(array.tasks) if array.selection is None else array.selection
    for number in min(numbers), max(numbers):
        checks.count(number, "a command's index", least=0, most=array.tasks - 1)
    if len(set(numbers)) < len(numbers):
        raise ValueError("the array's selection has a command twice: list each once")
    return textwrap.wrap(" ".join(as_ranges(numbers)), 100, break_on_hyphens=False)


def _no_body(job: Submission) -> str:
    return _NO_BODY.format(", in random order" * (job.seed is not None))


def _call(job: Submission, command: str, given: Mapping[str, object], last: str) -> str:
    """The script becomes the program, so that the scheduler's signals reach that."""
    lines = [
        " ".join(map(quoted, (*job.program, command))),
        *(f"{name} {quoted(str(value))}" for name, value in given.items() if value),
        last,
    ]
    return "exec " + " \\\n    ".join(lines)


def _script(
    job: Submission, is_slurm: bool, options: list[str], notes: list[str], body: Sequence[str]
) -> str:
    if sum(map(len, body)) + len(body) > _LARGEST_SCRIPT:
        raise ValueError("the script's list of its tasks is over 4 MiB: split the commands file")
    prefix = "#SBATCH" if is_slurm else "#PBS"
    comments = (*(f"TODO: {unknown}" for unknown in job.unknowns()), *notes, *job.notes)
    return "\n".join(
        [
            "#!/bin/bash" + " -l" * (not job.machine.passes_environment),
            *(f"{prefix} {option}" for option in (*options, *job.machine.directives)),
            *(f"# {' '.join(comment.split())}" for comment in comments),
            "",
            *([] if is_slurm else ['cd "$PBS_O_WORKDIR" || exit']),
            f"export OMP_NUM_THREADS={job.threads or whole(job.needs.cores)}",
            *body,
        ]
    )


def quoted(text: str) -> str:
    """One word for bash, and on one line, so that no part of it can pass for a directive."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"
