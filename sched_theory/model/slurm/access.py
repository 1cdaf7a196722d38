"""Which partitions the user may use, with which account and QOS."""

from dataclasses import dataclass

from ..machine_files import plain_name
from .outputs import SlurmFacts
from .partitions import Partition
from .values import Row, flags, number


class LeftOut(Exception):
    """Why the user cannot run jobs there."""


@dataclass(frozen=True)
class Way:
    """One way to submit to a partition."""

    qos: str
    is_default: bool
    associations: list[Row]
    """The user's, and then those of the accounts above it."""
    doubt: str = ""


class Accounts:
    """The user's associations on this cluster."""

    def __init__(self, seen: SlurmFacts) -> None:
        self.seen = seen
        cluster = seen.config.get("ClusterName", "").lower()
        rows = [r for r in seen.associations if is_named(r.get("Cluster", cluster), cluster)]
        if not cluster and len({row.get("Cluster") for row in seen.associations} - {None}) < 2:
            rows = seen.associations
        self.own: dict[str, dict[str, Row]] = {}
        for row in (row for row in rows if row["User"] == seen.user and row["Account"]):
            by_partition = self.own.setdefault(row["Account"], {})
            by_partition.setdefault(row.get("Partition", ""), {}).update(_spelt_anew(row))
        self.above = {row["Account"]: row for row in rows if not row["User"]}
        stated = (
            row.get("DefaultAccount") for row in seen.users + rows if row["User"] == seen.user
        )
        self.default = next(filter(None, stated), None)

    def ways(self, partition: Partition, account: str | None) -> list[Way]:
        """Raises `LeftOut` if there is none. With no account, nothing is known of the user's."""
        _check_open(partition, self.seen.groups)
        settings = partition.settings
        chain = self._chain(partition.name, account) if account in self.own else []
        doubt = ""
        if account and not account.endswith("+"):
            version = number(self.seen.config.get("SLURM_VERSION", "").partition(".")[0])
            # These lists now hold for an account's children too. In 22.05 they did not.
            heirs = [row["Account"] for row in chain] if (version or 23) >= 23 else []
            if not allows(settings, "Accounts", account, *heirs):
                raise LeftOut(f"the account {account} may not use it")
        elif not allows(settings, "Accounts", ""):
            doubt = f"It is only for the accounts {settings['AllowAccounts']:.200}."
        own = sorted(flags(chain[0].get("QOS"))) if chain else []
        default = chain[0].get("DefaultQOS") if chain else None
        default = default or (own[0] if len(own) == 1 else "normal")
        if not own and not allows(settings, "Qos", default):
            own = sorted(flags(settings.get("AllowQos")) - {"all"})
            doubt = doubt or "It is not known whether you may use this QOS."
        defaults = [qos for qos in own or [default] if is_named(default, qos)]
        ways = [
            Way(qos, [qos] == defaults, chain, doubt)
            for qos in own or [default]
            if allows(settings, "Qos", qos)
        ]
        if not ways:
            raise LeftOut("it allows none of your QOS")
        return sorted(ways, key=lambda way: not way.is_default)

    def _chain(self, partition: str, account: str) -> list[Row]:
        own = self.own[account]
        row = next((own[name] for name in own if is_named(name, partition)), own.get(""))
        if row is None:
            raise LeftOut(f"the account {account} has no association with it")
        above: dict[str, Row] = {}
        while account in self.above and account not in above:
            above[account] = self.above[account]
            account = above[account].get("ParentName") or "root"
        return [row, *above.values()]


def is_named(cell: str, name: str) -> bool:
    """Whether a cell of sacctmgr, which may be cut short, holds this name."""
    cell, name = cell.lower(), name.lower()
    return cell == name or (cell.endswith("+") and name.startswith(cell[:-1]))


def allows(settings: Row, what: str, *own: str) -> bool:
    """Slurm heeds a list to deny only where there is none to allow."""
    mine = {name.lower() for name in own}
    if allowed := flags(settings.get(f"Allow{what}")) - {"all"}:
        return bool(allowed & mine)
    return not flags(settings.get(f"Deny{what}")) & mine


def check_name(name: str) -> None:
    try:
        plain_name(name, "name")
    except ValueError:
        raise LeftOut("a script cannot hold its name") from None


def _check_open(partition: Partition, groups: set[str] | None) -> None:
    settings = partition.settings
    check_name(partition.name)
    if (state := settings.get("State", "up").lower()) != "up":
        raise LeftOut(f"its state is {state}")
    if settings.get("RootOnly", "").lower() == "yes":
        raise LeftOut("only root may use it")
    if settings.get("ReqResv") == "YES":
        raise LeftOut("it needs a reservation")
    if groups is not None and not allows(settings, "Groups", *groups):
        raise LeftOut(f"it is only for the groups {settings.get('AllowGroups', ''):.200}")
    if partition.total.get("node") == 0:
        raise LeftOut("it has no nodes")
    if not partition.node:
        raise LeftOut("the cores of its nodes are not known")


def _spelt_anew(row: Row) -> Row:
    """`sacctmgr show user withassoc` has columns of their own for two resources."""
    old = [f"{k}={row[c]}" for c, k in (("MaxNodes", "node"), ("MaxCPUs", "cpu")) if row.get(c)]
    return ({"MaxTRES": ",".join(old)} if old else {}) | row
