"""The user's command that stands in for the experiment's database."""

import os
import subprocess
from functools import cache

from ...model.commands import contents, lines_of


class Database:
    """Each query is asked once. What the command says on standard error is the user's to see."""

    def __init__(self, command: str | None) -> None:
        self._command = command
        self.files = cache(self._ask)

    def _ask(self, kind: str, query: str, database: str) -> list[str]:
        if not self._command:
            raise ValueError(
                f"{kind} asks a database: give --database a command that takes the query and "
                "prints one path a line"
            )
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", f'{self._command} "$1"', "database", query],
            env=os.environ | {"QUERY_KIND": kind, "QUERY_DATABASE": database},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout
            try:
                paths = [line for _, line in lines_of(contents(process.stdout))]
            except ValueError as error:
                raise ValueError(f"the database's answer: {error}") from None
        if process.returncode:
            raise ValueError(
                f"the database command failed with status {process.returncode}: try it by hand"
            )
        return paths
