"""Saving a set of scripts, so that no other file is lost and none of an earlier set stays."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..shell.runlog import digest

SUFFIXES = (".sh", ".slurm", ".sbatch", ".pbs")
_MARK = re.compile(r"^# Written by sched-theory size: set (\w+), text (\w+)\n", re.MULTILINE)
_LARGEST = 8 * 2**20


@dataclass(frozen=True)
class ScriptFiles:
    """job.sh, job-2.sh and so on, and submit-job.sh. Each ends in a line that marks it as ours."""

    first: Path
    is_named: bool = True
    """Whether the user chose the name. If not, the first is printed, and nothing is replaced."""

    @property
    def submitter(self) -> Path:
        return self.first.with_name(f"submit-{self.first.stem}.sh")

    def names(self, count: int) -> list[str]:
        """Empty for one that is printed."""
        later = (self.first.with_stem(f"{self.first.stem}-{k}") for k in range(2, count + 1))
        return [str(self.first) * self.is_named, *map(str, later)]

    def write(self, scripts: list[str], submitter: str | None) -> list[str]:
        """Returns what the user should know of earlier files."""
        named = zip(self.names(len(scripts)), scripts, strict=True)
        texts = {Path(name): self._marked(script) for name, script in named if name}
        texts |= {self.submitter: self._marked(submitter)} if submitter else {}
        found = {path: _text(path) for path in (*texts, *self._others()) if os.path.lexists(path)}
        changed = {path: text for path, text in found.items() if text != texts.get(path)}
        ours = {path for path, text in changed.items() if self.is_named and self._is_ours(text)}
        for path in changed.keys() & texts.keys() - ours - {self.first}:
            raise ValueError(
                f"a script would replace {path}, which is not of this set: give --out another name"
            )
        notes = []
        for path, text in changed.items():
            if path not in ours and path not in texts:
                notes.append(f"{path} is no part of this advice: do not submit it with these.")
            elif text and text != self._marked(_MARK.sub("", text).removesuffix("\n")):
                notes.append(f"The earlier {path} is kept as {_set_aside(path)}.")
            elif path not in texts:
                path.unlink()
        for path, text in texts.items():
            path.write_bytes(os.fsencode(text))
        return notes

    def _others(self) -> list[Path]:
        """The files that an earlier set of this name may have left."""
        numbered = re.compile(rf"{re.escape(self.first.stem)}-\d+{re.escape(self.first.suffix)}")
        paths = (path for path in self.first.parent.iterdir() if numbered.fullmatch(path.name))
        return [*sorted(paths), self.submitter]

    def _marked(self, script: str) -> str:
        marks = f"set {digest(self.first.name)[:8]}, text {digest(script)[:8]}"
        return f"{script}\n# Written by sched-theory size: {marks}\n"

    def _is_ours(self, text: str) -> bool:
        mark = _MARK.search(text)
        return bool(mark and mark[1] == digest(self.first.name)[:8])


def _text(path: Path) -> str:
    """What cannot be a script reads as some other text."""
    is_small_file = path.is_file() and path.stat().st_size <= _LARGEST
    return os.fsdecode(path.read_bytes()) if is_small_file else "?"


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
