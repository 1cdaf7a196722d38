"""The queues that the user can choose among, and the account for them."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..._core.display import listed
from .access import Accounts, LeftOut, Way
from .limits import qos_named, queue_fields
from .outputs import SlurmFacts
from .partitions import Partition
from .prices import is_preemptible, usual_waits

_MOST_QUEUES = 2000
_NOT_FOR_CAMPAIGNS = re.compile(
    r"debug|devel|interact|(?<![a-z])(dbg|dev|test|testing|testq|int|viz|vis|visual|login|build"
    r"|compile|xfer|transfer|dtn|datamover|copy|admin|maint|ood|jupyter|cron|training)(?![a-z])"
)


@dataclass
class QueueEntry:
    fields: dict[str, Any]
    notes: list[str]
    reluctance: int
    """0 for an ordinary queue, and more for one that is doubtful, preemptible or special."""


@dataclass
class AccountQueues:
    queues: list[QueueEntry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    account: str | None = None
    needs_account: bool = False


def choose_queues(
    seen: SlurmFacts, partitions: list[Partition], accounts: Accounts, account: str | None
) -> AccountQueues:
    """Those of the given account, or of the default if it can run jobs, or of any account."""
    if account and accounts.own and account not in accounts.own:
        raise ValueError(f"you have no account {account!r}: use {', '.join(accounts.own):.200}")
    first = account or accounts.default
    tried: list[str | None] = [first] if account or not accounts.own else [*accounts.own]
    waits, room = usual_waits(seen.jobs), _MOST_QUEUES
    choices = []
    for name in sorted(tried, key=lambda name: name != first):
        choices.append(choice := AccountQueues(account=name))
        for partition in partitions:
            try:
                ways = accounts.ways(partition, name)
            except LeftOut as why:
                choice.left_out.append(f"{partition.name} is left out: {why}.")
                continue
            if (room := room - len(ways)) < 0:
                raise ValueError(
                    f"partitions, QOS and accounts make over {_MOST_QUEUES:,} queues: name one "
                    "account with --account, or give the saved output for fewer partitions"
                )
            for way in ways:
                try:
                    queue = _queue(seen, partitions, partition, way)
                except LeftOut as why:
                    choice.left_out.append(f"{partition.name}:{way.qos} is left out: {why}.")
                    continue
                if wait := waits.get((partition.name, way.qos), waits.get((partition.name, None))):
                    queue.fields["wait"] = wait
                choice.queues.append(queue)
        if name == first and choice.queues:
            break
    usable = [choice for choice in choices if choice.queues]
    chosen = _merged(usable) if len(usable) > 1 else (usable or choices)[0]
    chosen.needs_account = len(accounts.own) > 1 and (
        not chosen.account or chosen.account != accounts.default
    )
    _mark_production(chosen.queues)
    return chosen


def _queue(
    seen: SlurmFacts, partitions: list[Partition], partition: Partition, way: Way
) -> QueueEntry:
    limits, notes = queue_fields(seen, partition, way)
    fields = {"name": partition.name, "qos": None if way.is_default else way.qos} | limits
    fields["preemptible"] = is_preemptible(seen, partitions, partition, qos_named(seen, way.qos))
    is_special = partition.settings.get("Hidden") == "YES" or bool(
        _NOT_FOR_CAMPAIGNS.search(f"{partition.name} {fields['qos'] or ''}".lower())
    )
    reluctance = 3 if is_special else 2 if fields["preemptible"] else int(bool(way.doubt))
    return QueueEntry(fields, [*filter(None, [way.doubt]), *partition.notes, *notes], reluctance)


def _merged(choices: list[AccountQueues]) -> AccountQueues:
    """Each queue as the first account that may use it has it."""
    alike: dict[tuple[str, str | None], list[tuple[str, QueueEntry]]] = {}
    for choice in choices:
        for queue in choice.queues:
            key = queue.fields["name"], queue.fields["qos"]
            alike.setdefault(key, []).append((str(choice.account), queue))
    merged = AccountQueues()
    for pairs in alike.values():
        merged.queues.append(queue := pairs[0][1])
        same = [account for account, other in pairs if other.fields == queue.fields]
        if len(same) < len(choices):
            queue.notes.append(f"These are the rules for {listed(same)}.")
    used = {name for name, _ in alike}
    merged.left_out = [n for n in choices[0].left_out if re.split("[ :]", n)[0] not in used]
    return merged


def _mark_production(queues: list[QueueEntry]) -> None:
    """The most ordinary queues are, so a cluster whose only partition is `debug` has one."""
    least = min((queue.reluctance for queue in queues), default=0)
    for queue in queues:
        queue.fields["production"] = queue.reluctance == least
