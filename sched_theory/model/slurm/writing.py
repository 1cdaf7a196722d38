"""The machine file's text, and a summary of it."""

import json
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._core.checks import MAX_COUNT
from ..._core.display import Summary, Table, listed
from ..._core.units import format_duration
from ..machine_files import fields_of, plain_name
from ..machines import Machine
from ..needs import format_memory
from ..queues import HARDWARE, QueueRule
from .access import Accounts
from .outputs import SlurmFacts
from .partitions import Partition, partitions_in
from .queues import AccountQueues, choose_queues
from .values import GPU, amounts, names, number

_UNSAID = {
    **dict.fromkeys(("max_gpus", "max_running", "max_queued"), math.inf),
    **dict.fromkeys(("preemptible", "needs_account"), False),
    "min_nodes": 1,
    "min_gpus": 0,
    "charge": 1,
}


@dataclass(frozen=True)
class MachineFile:
    text: str
    machine: Machine
    """As `load_machine` reads the text."""
    notes: list[str]

    def summary(self) -> Summary:
        return [Table.of([self._row(q) for q in self.machine.queues]), "\n".join(self.notes)]

    def _row(self, queue: QueueRule) -> dict[str, str]:
        node = self.machine.hardware_of(queue)
        most = {"cores": queue.max_cores, "jobs": queue.max_running}
        marks = {"preemptible": queue.preemptible, "if named": not queue.production}
        return {
            "queue": queue.label,
            "nodes": f"{queue.min_nodes:,}-" * (queue.min_nodes > 1) + f"{queue.max_nodes:,}",
            "cores": str(node["cores_per_node"]),
            "memory": format_memory(node["memory_per_node"]) if node["memory_per_node"] else "",
            "GPUs": str(node["gpus_per_node"] or ""),
            "wall time": _walltime(queue.max_walltime),
            **{f"{k}\nat once": f"{n:,}" if n < MAX_COUNT else "" for k, n in most.items()},
            "charge": f"{queue.charge:g}",
            "wait": format_duration(queue.wait) if queue.wait else "",
            "use": ", ".join(mark for mark in marks if marks[mark]),
        }


def machine_file(seen: SlurmFacts, account: str | None = None) -> MachineFile:
    """Describe the cluster for this account, or for the user's usual one."""
    partitions, accounts = partitions_in(seen), Accounts(seen)
    if not any(partition.node for partition in partitions):
        raise ValueError(
            "Slurm's output does not tell the cores of any partition's nodes: add the output of "
            '`scontrol show partition`, or of `sinfo -e -o "%P %c %z %m %G %l %D"`'
        )
    account = account and plain_name(account, "account").lower()
    choice = choose_queues(seen, partitions, accounts, account)
    if not choice.queues:
        raise ValueError(
            f"there is no partition that you may use. {_printable(' '.join(choice.left_out)):.600} "
            "Ask your site for access, or name another account with --account"
        )
    notes = [*seen.notes, *_unknown(seen, partitions, accounts, choice), *choice.left_out]
    hardware = {name: choice.queues[0].fields[name] for name in HARDWARE}
    lines = [*_comments(notes), *_lines(_header(seen, choice) | hardware, _UNSAID | HARDWARE)]
    remarks: dict[str, dict[str, None]] = {}
    for queue in choice.queues:
        unsaid = _UNSAID | hardware | {"production": None if queue.fields["preemptible"] else True}
        lines += ["", *_comments(queue.notes), "[[queue]]", *_lines(queue.fields, unsaid)]
        for note in queue.notes:
            remarks.setdefault(note, {})[queue.fields["name"]] = None
    notes += [f"{', '.join(queues)}: {note}" for note, queues in remarks.items()]
    text = "\n".join([*lines, ""])
    return MachineFile(text, _loaded(text), [_printable(note) for note in notes])


def _header(seen: SlurmFacts, choice: AccountQueues) -> dict[str, Any]:
    config = seen.config
    tasks = amounts(config.get("SchedulerParameters")).get("max_array_tasks")
    arrays = [int(n) for n in (number(config.get("MaxArraySize")), tasks) if n is not None]
    slurm = f"Slurm {config.get('SLURM_VERSION', '')}".strip()
    return {
        "name": config.get("ClusterName"),
        "source": ("" if seen.is_live else "saved output of ") + slurm,
        "date": config.get("date"),
        "scheduler": "slurm",
        "account": None if str(choice.account).endswith("+") else choice.account,
        "needs_account": choice.needs_account,
        "max_array": max(1, min(arrays)) if arrays else None,
        "max_jobs": number(config.get("MaxJobCount")) or None,
    }


def _unknown(
    seen: SlurmFacts, partitions: list[Partition], accounts: Accounts, choice: AccountQueues
) -> list[str]:
    """What was not known, each with the command that tells it."""
    kept = {queue.fields["name"] for queue in choice.queues}
    used = [partition for partition in partitions if partition.name in kept]
    of_nodes = {"threads": "threads to a core", "mem": "memory", GPU: "GPUs"}
    of_rules = {"MaxTime": "time limits", "QoS": "charges", "AllowQos": "who may use a partition"}
    lacks = {
        "scontrol show node": [
            what for name, what in of_nodes.items() if any(name not in p.node for p in used)
        ],
        "scontrol show partition": [
            what
            for name, what in of_rules.items()
            if any(not p.settings.keys() & {name, name.replace("Allow", "Deny")} for p in used)
        ],
        "scontrol show config": ["the largest array", "the rules of preemption"]
        * ("MaxArraySize" not in seen.config),
        "sacctmgr -P show qos": ["the limits of each QOS"] * (not seen.qos),
        "sacctmgr -P show assoc user=$USER": ["your accounts"] * (not accounts.own),
        "sacctmgr -P show user $USER": ["your default account"]
        * (len(accounts.own) > 1 and not (accounts.default or choice.account)),
        "sacct -XP -S now-30days -o JobID,Partition,QOS,Eligible,Start,NodeList": ["waits"]
        * (not (seen.jobs or seen.is_live)),
    }
    notes = [
        f"Not known: {listed(w)}. `{command}` would tell." for command, w in lacks.items() if w
    ]
    if seen.config.get("MaxArraySize") == "0":
        notes.append("This cluster takes no job arrays.")
    if names(seen.config.get("JobSubmitPlugins")):
        notes.append(
            "A submit plugin may add rules that Slurm does not show: see the site's guide."
        )
    if others := [name for name in accounts.own if name != choice.account]:
        notes.append(f"--account gives the rules for another account: {', '.join(others):.200}.")
    return notes


def _lines(fields: dict[str, Any], unsaid: dict[str, Any]) -> list[str]:
    written: dict[str, Callable[[float], str]] = {
        "max_walltime": _walltime,
        "wait": format_duration,
        "memory_per_node": "{}M".format,
    }
    lines = []
    for name, value in fields.items():
        if value is not None and value != unsaid.get(name):
            value = written[name](value) if name in written else value
            value = _printable(value) if isinstance(value, str) else value
            lines.append(f"{name} = {json.dumps(value, ensure_ascii=False)}")
    return lines


def _walltime(time: float) -> str:
    """Exact, which `format_duration` is not."""
    if math.isinf(time):
        return "unlimited"
    size, unit = next(pair for pair in ((3600, "h"), (60, "m"), (1, "s")) if not time % pair[0])
    return f"{time // size:.0f}{unit}"


def _comments(notes: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(100, "# ", "#   ", break_on_hyphens=False)
    return [line for note in notes for line in wrapper.wrap(_printable(note)[:1000])]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def _loaded(text: str) -> Machine:
    try:
        return Machine(**fields_of(text, "cluster"))
    except ValueError as error:
        raise ValueError(f"Slurm's output makes no valid machine file: {error}") from None
