"""What advice for blocks and for arrays has in common: its scripts."""

import os
from abc import ABC, abstractmethod
from typing import Any

from ..model.commands import count_commands

Place = str | os.PathLike[str]


class Submittable(ABC):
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
