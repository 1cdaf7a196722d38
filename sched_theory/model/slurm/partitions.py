"""Each partition's settings and nodes, from whichever outputs tell them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from .outputs import SlurmFacts
from .values import GPU, Amounts, Row, amounts, gpus, hosts, names, number

_MOST_PARTITIONS = 500
_MOST_SHAPES = 200
_FROM_SINFO = {
    "AVAIL": "State",
    "TIMELIMIT": "MaxTime",
    "ROOT": "RootOnly",
    "GROUPS": "AllowGroups",
    "OVERSUBSCRIBE": "OverSubscribe",
    "PRIO_TIER": "PriorityTier",
    "PREEMPT_MODE": "PreemptMode",
    "MAX_CPUS_PER_NODE": "MaxCPUsPerNode",
}
_Kinds = list[tuple[Amounts, int]]
"""What a node has for jobs, with its `threads` to a core, and how many are like it."""


@dataclass
class Partition:
    name: str
    settings: Row = field(default_factory=dict)
    """By scontrol's names."""
    node: Amounts = field(default_factory=dict)
    """What a job may ask of each node. What is not known is absent."""
    total: Amounts = field(default_factory=dict)
    """Its `node` counts those that have as much as `node`, and the rest is of all its nodes."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def hosts(self) -> set[str]:
        return hosts(self.settings.get("Nodes", ""))

    def may_share_nodes(self, other: "Partition") -> bool:
        return not (self.hosts and other.hosts and self.hosts.isdisjoint(other.hosts))


def partitions_in(seen: SlurmFacts) -> list[Partition]:
    """The default comes first."""
    listed: dict[str, _Kinds] = defaultdict(list)
    for record in seen.nodes.values():
        if node := _from_scontrol(record):
            for name in names(record.get("Partitions")):
                listed[name].append((node, 1))
    tables: dict[str, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for index, table in enumerate(seen.sinfo):
        for row in table:
            tables[row["PARTITION"].removesuffix("*")][index].append(row)
    # Nodes also name the hidden partitions, of which nothing else is known.
    known = dict.fromkeys([*seen.partitions, *tables]) or dict.fromkeys(listed)
    if len(known) > _MOST_PARTITIONS:
        raise ValueError(f"there are over {_MOST_PARTITIONS} partitions: give only those you use")
    found = []
    for name in known:
        own = list(tables[name].values())
        settings = _sinfo_settings([row for rows in own for row in rows])
        found.append(partition := Partition(name, settings | seen.partitions.get(name, {})))
        _find_nodes(partition, listed[name], own)
    return sorted(found, key=lambda partition: partition.settings.get("Default") != "YES")


def _sinfo_settings(rows: list[Row]) -> Row:
    settings = {"Nodes": ",".join({row.get("NODELIST", row.get("HOSTNAMES", "")) for row in rows})}
    for row in rows:
        settings |= {name: row[column] for column, name in _FROM_SINFO.items() if column in row}
        if row["PARTITION"].endswith("*"):
            settings["Default"] = "YES"
        if "JOB_SIZE" in row:
            sizes = row["JOB_SIZE"].split("-")
            settings |= {"MinNodes": sizes[0], "MaxNodes": sizes[-1]}
    return settings


def _find_nodes(partition: Partition, shown: _Kinds, tables: list[list[Row]]) -> None:
    settings, notes = partition.settings, partition.notes
    counts = [number(settings.get("TotalNodes")), *(_counted(rows) for rows in tables)]
    count = next((count for count in counts if count is not None), None)
    mean = _mean_node(settings, count)
    is_alike = count == 1
    if shown and count and len(shown) < count:
        notes.append(f"Only {len(shown):,} of its {count:,} nodes were shown.")
        # A part can stand for the whole, but yields to anything that shows it to be unlike it.
        part, shown = [(_least(shown), count)], []
        is_alike = not mean or mean[0][0]["cpu"] == part[0][0]["cpu"]
        mean = [(part[0][0] | _least([*part, *mean]), count)] if is_alike else mean
    tabled = [[(_from_sinfo(row), _counted([row]) or 1) for row in rows] for rows in tables]
    tabled.sort(key=lambda kinds: (len(kinds[0][0]), len(kinds)), reverse=True)
    sources = [kinds for kinds in (shown, *tabled, mean) if kinds]
    best = next((kinds for kinds in sources if all(node.get("cpu") for node, _ in kinds)), None)
    if count == 0 or not best:
        partition.total = {} if count is None else {"node": count}
        return
    if best is mean and not is_alike:
        notes.append("Its node is the mean of its nodes, which may differ.")
    elif best is not shown and any(map(_has_plus, (row for rows in tables for row in rows))):
        notes.append("Its nodes differ, and sinfo shows the least: --exact would show each kind.")
    if count is None and not shown:
        notes.append("Its number of nodes is not known: correct max_nodes and max_cores.")
    rest: Amounts = {}
    for kinds in sources:
        rest = _least(kinds) | rest
    if len(best) == 1 and count:
        # sinfo counts the cores that are set aside, and the partition's TRES does not.
        cpus = min(kinds[0][0]["cpu"] for kinds in (best, mean) if kinds)
        best = [(best[0][0] | {"cpu": cpus}, count)]
    _choose_node(partition, [(rest | node, many) for node, many in best if many])


def _choose_node(partition: Partition, kinds: _Kinds) -> None:
    """Slurm puts a job only on nodes that have what it asks for. Take the request for a node with
    which a job can get the most cores, on the nodes with GPUs if those are half or more."""
    alike: Counter[tuple[tuple[str, float], ...]] = Counter()
    for node, count in kinds:
        alike[tuple(sorted(node.items()))] += count
    kinds = [(dict(node), count) for node, count in alike.most_common()]
    pool = [(node, count) for node, count in kinds if node.get(GPU)]
    if 2 * sum(count for _, count in pool) < alike.total():
        pool = kinds

    def fitted(request: Amounts) -> tuple[Amounts, int]:
        asked = {name: request[name] for name in ("cpu", "mem", GPU) if name in request}
        fit = [kind for kind in pool if all(kind[0].get(k, 0) >= asked[k] for k in asked)]
        return _least(fit), sum(count for _, count in fit)

    requests = [_least(pool), *(node for node, _ in pool[:_MOST_SHAPES])]
    node, fitting = max(map(fitted, requests), key=lambda fit: cores(fit[0]) * fit[1])
    partition.node = node
    partition.total = {name: sum(n.get(name, 0) * count for n, count in kinds) for name in node}
    partition.total["node"] = fitting
    if len(kinds) > 1:
        partition.notes.append(
            f"Its nodes differ: {fitting:,} of {alike.total():,} nodes have at least what is "
            "written, and a job that asks for it gets those."
        )


def cores(node: Amounts) -> int:
    return int(node["cpu"] // node.get("threads", 1))


def _least(kinds: _Kinds) -> Amounts:
    """What each of these nodes has. With the most threads, a request gets its cores on any."""
    nodes = [node for node, _ in kinds]
    shared = [name for name in nodes[0] if all(name in node for node in nodes)]
    return {k: (max if k == "threads" else min)(node[k] for node in nodes) for k in shared}


def _has_plus(row: Row) -> bool:
    return any("+" in row.get(column, "") for column in ("CPUS", "MEMORY"))


def _counted(rows: list[Row]) -> int | None:
    if "NODES" in rows[0] or "NODES(A/I/O/T)" in rows[0]:
        cells = (row.get("NODES") or row.get("NODES(A/I/O/T)", "") for row in rows)
        return sum(number(cell.rpartition("/")[2]) or 0 for cell in cells)
    listed = ",".join(row.get("NODELIST", row.get("HOSTNAMES", "")) for row in rows)
    return len(hosts(listed)) or None


def _node(cpus: int | None, memory: float | None, gres: str | None, *layout: str | None) -> Amounts:
    node: Amounts = {} if gres is None else gpus(gres)
    sockets, per_socket, threads = map(number, [*layout, None, None, None][:3])
    if threads:  # a site may count only the cores of such a node
        node["threads"] = 1 if sockets and per_socket and cpus == sockets * per_socket else threads
    if cpus:
        node["cpu"] = cpus
    if memory and memory > 1:  # 1 is the default, where memory is not configured
        node["mem"] = memory
    return node


def _from_scontrol(record: Row) -> Amounts | None:
    if not (cpus := number(record.get("CPUTot"))):
        return None
    memory = (number(record.get("RealMemory")) or 0) - (number(record.get("MemSpecLimit")) or 0)
    layout = map(record.get, ("Sockets", "CoresPerSocket", "ThreadsPerCore"))
    node = _node(cpus, memory, record.get("Gres"), *layout)
    aside = (number(record.get("CoreSpecCount")) or 0) * node.get("threads", 1)
    aside = aside or len(hosts(f"[{record.get('CPUSpecList', '')}]"))
    return node | {"cpu": number(record.get("CPUEfctv")) or max(0, cpus - aside)}


def _from_sinfo(row: Row) -> Amounts:
    layout = row.get("S:C:T", "").split(":")
    if len(layout) != 3:
        layout = [row.get(name, "") for name in ("SOCKETS", "CORES", "THREADS")]
    cpus = number(row.get("CPUS"))
    if not cpus and (states := re.search(r"/(\d{1,12})$", row.get("CPUS(A/I/O/T)", ""))):
        cpus = int(states[1]) // count if (count := _counted([row])) else None
    return _node(cpus, number(row.get("MEMORY")), row.get("GRES"), *layout)


def _mean_node(settings: Row, count: int | None) -> _Kinds:
    total = {"cpu": number(settings.get("TotalCPUs")) or 0} | amounts(settings.get("TRES"))
    if not count or total["cpu"] < count:
        return []
    node = {name: amount // count for name, amount in total.items() if amount > 0}
    mean = {name: amount for name, amount in node.items() if name.startswith(GPU)}
    return [(mean | _node(int(node["cpu"]), node.get("mem"), None), count)]
