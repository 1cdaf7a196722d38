"""The text of Slurm's commands as records. Each output is known by its content."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .values import Row

_SETTING = re.compile(
    r"(ClusterName|SLURM_VERSION|AccountingStorageEnforce|Max(?:ArraySize|JobCount|MemPer\w+)"
    r"|Preempt(?:Type|Mode)|PriorityFlags|SchedulerParameters|SelectType|JobSubmitPlugins)"
    r" += ?(\S*)"
)
_DATE = re.compile(r"Configuration data as of (\d{4}-\d\d-\d\d)")
_PAIR = re.compile(r"(?<!\S)(\w+)=(\S*)")
_FREE_TEXT = re.compile(r"(?<!\S)(?:Reason|Comment|Extra)=.*")
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
# A prompt, a bare command, or the date with which `sinfo -l` starts.
_BETWEEN = re.compile(r"[$#>%\u276f]( |$)|^s(info|control|acct|acctmgr)\b|^\w{3} \w{3} +\d+ \d\d:")
_CELLS = {
    **dict.fromkeys(("NODES", "CPUS", "MEMORY"), r"\d+\+?"),
    "TIMELIMIT": r"[\d:-]+|infinite|n/a",
    "AVAIL": r"up|down|drain|inact\w*|n/a",
    **dict.fromkeys(("Name", "User", "Account", "Cluster"), r"\S*"),
}
_SPELLINGS = {
    "DefQOS": "DefaultQOS",
    "DefAcct": "DefaultAccount",
    "ParName": "ParentName",
    "GrpTRESRunMin": "GrpTRESRunMins",
    "OVERSUBS": "OVERSUBSCRIBE",
}
_LISTS = re.compile(r"QOS|Flags|Preempt|.*TRES.*")
_Split = Callable[[str], list[str]]


@dataclass
class SlurmFacts:
    """What Slurm said."""

    is_live: bool = False
    user: str | None = None
    groups: set[str] | None = None
    """The user's, if they are known and can keep the user out."""
    config: Row = field(default_factory=dict)
    partitions: dict[str, Row] = field(default_factory=dict)
    nodes: dict[str, Row] = field(default_factory=dict)
    sinfo: list[list[Row]] = field(default_factory=list)
    """Each table apart, as two may count the same nodes."""
    qos: list[Row] = field(default_factory=list)
    associations: list[Row] = field(default_factory=list)
    users: list[Row] = field(default_factory=list)
    jobs: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self, text: str) -> bool:
        """Add the outputs in a text, and say whether it held any."""
        lines = _COLOUR.sub("", text).replace("\ufeff", "").replace("\xa0", " ").splitlines()
        record: Row | None = None
        table: tuple[list[str], _Split, list[Row]] | None = None
        found, unread = False, []
        for line, following in zip(lines, [*lines[1:], ""], strict=False):
            if not (bare := line.strip()) or _is_ruler(bare):
                continue
            if pair := _PAIR.match(bare):
                kind = {"PartitionName": self.partitions, "NodeName": self.nodes}.get(pair[1])
                if kind is not None:
                    record, table, found = kind.setdefault(pair[2], {}), None, True
                elif pair[1] in ("JobId", "ReservationName"):
                    record = None
                if record is not None:
                    record.update(_PAIR.findall(_FREE_TEXT.sub("", bare)))
                continue
            if setting := _SETTING.match(bare):
                self.config[setting[1]], table, found = setting[2], None, True
            elif date := _DATE.match(bare):
                self.config["date"], table = date[1], None
            elif started := self._table(bare, following):
                table, record, found = started, None, True
            elif _BETWEEN.search(bare) and not (table and len(table[0]) > 4 and _row(line, *table)):
                table = record = None
            elif table and (row := _row(line, *table)):
                table[2].append(self._uncut(row))
            elif table:
                unread.append(bare)
        if unread:
            self.notes.append(f"A table has lines that fit no columns, such as {unread[0]!r:.60}.")
        return found

    def _table(self, line: str, following: str) -> tuple[list[str], _Split, list[Row]] | None:
        """If this is a header: its columns, how to split a row, and where the rows go."""
        split: _Split = _at_bars if "|" in line else str.split
        header = split(re.sub(r"\b(Def|Par) (?=[A-Z])", r"\1", line))
        header = [_SPELLINGS.get(name, name) for name in header]
        if "|" not in line and _is_ruler(following.strip()):
            split = _under(following)
        elif "|" not in line and not line.isupper():
            return None
        has = set(header)
        if "PARTITION" in has and "JOBID" not in has and line.isupper():
            self.sinfo.append([])
            return header, split, self.sinfo[-1]
        if "JobID" in has:
            return header, split, self.jobs if has >= {"Partition", "Eligible", "Start"} else []
        if has >= {"User", "Account"}:
            return header, split, self.associations
        if has >= {"User", "DefaultAccount"}:
            return header, split, self.users
        if "Name" in has and any(re.match("Max|Grp|Usage|Preempt|Flags", name) for name in has):
            return header, split, self.qos
        return (header, split, []) if "JOBID" in has or _is_ruler(following.strip()) else None

    def _uncut(self, row: Row) -> Row:
        """sacctmgr ends a cell that is too wide with a +. The last item of such a list is lost."""
        for name in [name for name in row if row[name].endswith("+") and "PARTITION" not in row]:
            note = "Some cells are cut short, so limits may be missing: give sacctmgr -P."
            self.notes += [note] * (note not in self.notes and "JobID" not in row)
            if _LISTS.fullmatch(name):
                row[name] = row[name].rpartition(",")[0]
        return row


def _row(line: str, header: list[str], split: _Split, _: list[Row]) -> Row | None:
    cells = split(line)
    if split is str.split and header[-1] in ("NODELIST", "REASON"):  # empty, or of several words
        cells = [*cells, ""][: len(header)]
    row = dict(zip(header, cells, strict=False))
    fits = all(re.fullmatch(form, row[name]) for name, form in _CELLS.items() if name in row)
    return row if fits and len(cells) == len(header) else None


def _is_ruler(line: str) -> bool:
    return line.startswith("--") and not line.strip("- ")


def _at_bars(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def _under(ruler: str) -> _Split:
    spans = [dashes.span() for dashes in re.finditer("-+", ruler)]

    def split(line: str) -> list[str]:
        is_aligned = not any(line[end : end + 1].strip() for _, end in spans)
        return [line[start:end].strip() for start, end in spans] if is_aligned else []

    return split
