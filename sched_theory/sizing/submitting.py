"""From advice to the scripts of its jobs, and the one that submits them in turn."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core.display import Result
from ..model.machines import Machine
from ..model.needs import Needs
from ..timeline.reading import Place
from .backlog import Backlog, backlog_of
from .script_files import SUFFIXES, ScriptFiles
from .scripts import Block, JobArray, array_script, block_script, quoted

SEED = 0
"""Of every script's shuffle. It is the runner's for a pilot too."""
Round = Sequence[Block | JobArray]
"""Jobs that may run together. The next round starts when they have all ended."""

_SUBMIT = {
    "slurm": 'sbatch --parsable ${after:+"--dependency=afterany$after"} "$script" | cut -d";" -f1',
    "pbs": 'qsub ${after:+-W "depend=afterany$after"} "$script"',
}
# A scheduler that does not answer must not pass for one that has let the job go.
_HAS_LEFT = {
    "slurm": 'ids=$(squeue --all -h -u "$(id -un)" -o %F) && ! grep -qx "$1" <<< "$ids"',
    "pbs": 'qstat "$1" &> /dev/null; [[ $? == 35 || $? == 153 ]]',  # finished, or forgotten
}
_FUNCTIONS = """set -eo pipefail
after=

submit() {{
    local ids=
    for script; do
        id=$({submit})
        echo "$script is job $id"
        ids+=:$id
    done
    after=$ids
}}
"""
_WAITING = """has_left() {{
    {has_left}
}}

wait_for_room() {{
    echo "The queue is full: waiting for these jobs to end. Leave this running."
    IFS=: read -ra jobs <<< "${{after#:}}"
    for job in "${{jobs[@]}}"; do
        until has_left "$job"; do sleep "${{POLL_SECONDS:-60}}"; done
    done
    after=
}}
"""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Submittable(Result):
    """Advice, for blocks or for arrays, that can write its own scripts."""

    needs: Needs
    backlog: Backlog | None
    retries: int
    _is_memory_measured: bool

    @property
    @abstractmethod
    def tasks(self) -> int: ...

    @property
    @abstractmethod
    def machine(self) -> Machine: ...

    @property
    def qos(self) -> str | None:
        return self.machine.terms.qos

    @property
    def preemptible(self) -> bool:
        """Whether its queue may end a job early, so that no confidence holds."""
        return self.machine.terms.preemptible

    @abstractmethod
    def _rounds(self, backlog: Backlog | None, **shared: Any) -> list[Round]: ...

    def scripts(
        self,
        system: str,
        *,
        account: str | None = None,
        commands: Place | None = None,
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
            A file with one task a line, unless the advice was given it. Without one, a script has
            a marked place for its body.

        Returns
        -------
        list of str
        """
        rounds = self._planned(account=account, commands=commands, filesystems=filesystems)
        return [_script(job, system) for jobs in rounds for job in jobs]

    def script(self, system: str, **site: Any) -> str:
        """The first of the `scripts`, whose arguments it takes."""
        return self.scripts(system, **site)[0]

    def write_scripts(self, path: Place, system: str, **site: Any) -> str:
        """Save the `scripts` as job.sh, job-2.sh and so on, and one that submits them all.

        Parameters
        ----------
        path
            Of the first script.
        system, site
            As for `scripts`.

        Returns
        -------
        str
            How to submit them, and what became of earlier files.
        """
        files = ScriptFiles(Path(path).expanduser())
        if files.first.suffix.lower() not in SUFFIXES or files.first.is_dir():
            raise ValueError(f"{str(path)!r} is no name for a script: give one such as job.sh")
        return "\n".join(self.save(files, self.scripts(system, **site), system))

    def save(self, files: ScriptFiles, scripts: list[str], system: str) -> list[str]:
        """`write_scripts`, for scripts that have been made already."""
        names = files.names(len(scripts))
        if not scripts[1:]:
            return [f"Submit {names[0] or 'the printed script'}.", *files.write(scripts, None)]
        words = [quoted(os.path.join(".", name)) if name else '"$first"' for name in names]
        scheduler = self.machine.checked_scheduler(system)
        submitter = _submitter(self._planned(), words, self.machine, scheduler)
        command = f"bash {quoted(str(files.submitter))}{'' if names[0] else ' FIRST'}"
        if "\nwait_for_room\n" in submitter:
            command = f"nohup {command} &"
        later = f"{names[1]} to {names[-1]}" if names[2:] else names[1]
        lines = [f"Submit {names[0] or 'the printed script'}, then {later}, with: {command}"]
        if not names[0]:
            lines.append("FIRST is the file in which you save the printed script.")
        return [*lines, *files.write(scripts, submitter)]

    def _planned(self, commands: Place | None = None, **site: Any) -> list[Round]:
        backlog = self.backlog
        if commands is not None and backlog is None:
            backlog = backlog_of(commands, None)
            assert backlog
            backlog.check_count(self.tasks, may_be_left=False)
        elif commands is not None and backlog and Path(commands).expanduser() != Path(backlog.file):
            raise ValueError(
                f"the advice is for {backlog.file}, not {commands}: leave commands out"
            )
        files = {"commands": backlog.file, "log": backlog.log} if backlog else {}
        shared = {"needs": self.needs, "machine": self.machine, "retries": self.retries}
        shared["takes_spare_memory"] = self._is_memory_measured
        return self._rounds(backlog, **shared, **files, **site)


def _script(job: Block | JobArray, system: str) -> str:
    return block_script(job, system) if isinstance(job, Block) else array_script(job, system)


def _submitter(rounds: list[Round], scripts: list[str], machine: Machine, system: str) -> str:
    """A round that the queue has no room for is submitted once those before it have ended."""
    steps, held, words = [], 0, iter(scripts)
    for jobs in rounds:
        size = sum(job.elements if isinstance(job, JobArray) else 1 for job in jobs)
        if held and held + size > machine.most_queued(jobs[0].rule):
            steps.append("wait_for_room")
            held = 0
        steps.append(f"submit {' '.join(next(words) for _ in jobs)}")
        held += size
    return "\n".join(
        [
            "#!/bin/bash",
            "# Run this in the folder in which the commands are to run. The jobs of each line",
            "# at the end start when those of the line before have ended.",
            *["first=${1:?give the file of the first script}"] * (scripts[0] == '"$first"'),
            _FUNCTIONS.format(submit=_SUBMIT[system]),
            *[_WAITING.format(has_left=_HAS_LEFT[system])] * ("wait_for_room" in steps),
            *steps,
        ]
    )
