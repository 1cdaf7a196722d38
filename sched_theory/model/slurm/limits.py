"""The limits on a user's jobs in one partition under one QOS, as the fields of a queue."""

import math
from typing import Any

from .access import LeftOut, Way, check_name, is_named
from .outputs import SlurmFacts
from .partitions import Partition, cores
from .prices import charge
from .values import GPU, Amounts, Row, amounts, duration, flags, number

_RUN_MINUTES = "GrpTRESRunMins", "MaxTRESRunMinsPU", "MaxTRESRunMinsPA"


def qos_named(seen: SlurmFacts, name: str) -> Row:
    """Its cells, from all the tables that show it."""
    rows = (row for row in seen.qos if is_named(row["Name"], name))
    return {column: cell for row in rows for column, cell in row.items()}


class _Limits:
    """The first to set a limit decides: the partition's QOS, the job's, and the association."""

    def __init__(self, seen: SlurmFacts, partition: Partition, qos: Row, way: Way) -> None:
        self.total = partition.total
        self.layers = [qos_named(seen, partition.settings.get("QoS", "N/A")), qos]
        if "overpartqos" in flags(qos.get("Flags")):
            self.layers.reverse()
        self.associations = way.associations
        if not flags(seen.config.get("AccountingStorageEnforce", "all")) & {"limits", "all"}:
            self.layers, self.associations = [], []

    def first(self, column: str, in_association: str = "") -> str:
        cells = [row.get(column) for row in self.layers]
        cells += [row.get(in_association) for row in self.associations if in_association]
        return next(filter(None, cells), "")

    def jobs(self, kind: str) -> float:
        """The most that are running (Jobs) or submitted (Submit)."""
        group = [self.first(f"Grp{kind}")]
        if not group[0]:  # each account's limit holds for all below it
            group = [row.get(f"Grp{kind}", "") for row in self.associations]
        cells = self.first(f"Max{kind}PU", f"Max{kind}"), self.first(f"Max{kind}PA"), *group
        return min((n for n in map(number, cells) if n is not None), default=math.inf)

    def resources(self, column: str) -> Amounts:
        """Each resource is a limit of its own."""
        found: Amounts = {}
        rows = [amounts(row.get(column)) for row in self.associations]
        for row in reversed(rows):
            found = _lesser(found, row) if column.startswith("Grp") else found | row
        for layer in reversed(self.layers):
            stated = amounts(layer.get(column))
            if "relative" in flags(layer.get("Flags")):  # in percent
                stated = {k: n * self.total[k] // 100 for k, n in stated.items() if k in self.total}
            found |= stated
        return found


def queue_fields(
    seen: SlurmFacts, partition: Partition, way: Way
) -> tuple[dict[str, Any], list[str]]:
    """With notes on what no field can hold. Raises `LeftOut` if no job could run."""
    settings, qos = partition.settings, qos_named(seen, way.qos)
    lifted = flags(qos.get("Flags"))
    check_name(way.qos if not way.is_default else "default")
    if "requiresreservation" in lifted:
        raise LeftOut("it needs a reservation")
    limits = _Limits(seen, partition, qos, way)
    per_job, per_node = limits.resources("MaxTRES"), limits.resources("MaxTRESPerNode")
    held = _lesser(*map(limits.resources, ("MaxTRESPU", "MaxTRESPA", "GrpTRES")))
    node = _usable(partition, seen.config, _lesser(per_job, per_node))
    if node.get(GPU) and _of_gpus(held, node) < 1:
        node[GPU] = 0
    if cores(node) < 1:
        raise LeftOut("its limits allow no whole core")

    def own(name: str, flag: str) -> str | None:
        return None if flag in lifted else settings.get(name)

    least = limits.resources("MinTRES")
    threads = int(node.get("threads", 1))
    times = map(
        duration, (own("MaxTime", "partitiontimelimit"), limits.first("MaxWall", "MaxWall"))
    )
    nodes = min(partition.total["node"], held.get("node", math.inf))
    most_nodes = [
        nodes,
        per_job.get("node"),
        number(own("MaxNodes", "partitionmaxnodes")),
        *(per_job[name] // node[name] for name in ("cpu", "mem") if name in per_job.keys() & node),
        _of_gpus(per_job, node) / node[GPU] if node.get(GPU) else None,
    ]
    least_nodes = [
        number(own("MinNodes", "partitionminnodes")) or 1,
        least.get("node", 1),
        math.ceil(least.get("cpu", 1) / node["cpu"]),
    ]

    def together(name: str, limit: float) -> float:
        return min(partition.total[name], limit, held.get("node", math.inf) * partition.node[name])

    cpus = (number(settings.get("MaxCPUsPerNode")) or math.inf) * partition.total["node"]
    is_whole = (
        seen.config.get("SelectType") == "select/linear"
        or settings.get("OverSubscribe", "").startswith("EXCLUSIV")  # sinfo -l cuts it short
        or settings.get("Exclusive") in ("NODE", "TOPO")
    )
    # Slurm refuses a request for all of a node where a job may have only a part of one.
    is_part = any(node.get(name) != partition.node.get(name) for name in ("cpu", "mem", GPU))
    paid_for = partition.node if is_whole else node
    fields = {
        "min_nodes": int(max(least_nodes)),
        "max_nodes": int(min(most for most in most_nodes if most is not None)),
        "max_walltime": min((time for time in times if time is not None), default=math.inf),
        "max_cores": int(together("cpu", min(cpus, held.get("cpu", cpus))) // threads),
        "max_gpus": int(together(GPU, _of_gpus(held, node))) if node.get(GPU) else math.inf,
        "min_gpus": int(least.get(GPU, 0)),
        "max_running": limits.jobs("Jobs"),
        "max_queued": limits.jobs("Submit"),
        "cores_per_node": cores(node),
        "threads_per_core": threads,
        "memory_per_node": int(node.get("mem", 0)),
        "gpus_per_node": int(node.get(GPU, 0)),
        "whole_nodes": is_whole and not is_part,
        "charge": charge(seen.config, settings, qos, paid_for, cores(node)),
    }
    if closed := [name for name in fields if name.startswith("max_") and fields[name] < 1]:
        raise LeftOut(f"its limits make {closed[0]} 0")
    if fields["min_nodes"] > fields["max_nodes"]:
        raise LeftOut(f"a job needs {fields['min_nodes']:,} nodes, and may not have as many")
    unwritten = {
        "a job needs at least": {
            k: n for k, n in least.items() if k not in ("node", GPU) and n > (k == "cpu")
        },
        "a job's minutes are at most": limits.resources("MaxTRESMins"),
        "running jobs' minutes are at most": _lesser(*map(limits.resources, _RUN_MINUTES)),
        "a job is at most": {k: n for k, n in per_job.items() if k == "billing"},
        "running jobs hold at most": {k: n for k, n in held.items() if k in ("mem", "billing")},
    }
    notes = [
        f"No field says that {what} "
        + ",".join(f"{name}={amount:.0f}{'M' * (name == 'mem')}" for name, amount in stated.items())
        + "."
        for what, stated in unwritten.items()
        if stated
    ]
    if is_part:
        notes.append("Its limits give a job only a part of a node.")
    return fields, notes


def _usable(partition: Partition, config: Row, most: Amounts) -> Amounts:
    """What one job may ask of a node."""
    node, settings = dict(partition.node), partition.settings
    cpus = number(settings.get("MaxCPUsPerNode")) or math.inf
    node["cpu"] = min(node["cpu"], cpus, most.get("cpu", math.inf))
    node["cpu"] -= node["cpu"] % node.get("threads", 1)
    memory = [node.get("mem"), most.get("mem")]
    for row in settings, config:
        per_node, per_cpu = number(row.get("MaxMemPerNode")), number(row.get("MaxMemPerCPU"))
        if per_node or per_cpu:
            memory.append(per_node or (per_cpu or 0) * node["cpu"])
            break
    if known := [amount for amount in memory if amount and amount >= 1]:
        node["mem"] = min(known)
    allowed = max(0, _of_gpus(most, node))
    return {k: min(n, allowed) if k.startswith(GPU) else n for k, n in node.items()}


def _of_gpus(limits: Amounts, node: Amounts) -> float:
    """The limit on GPUs, of all types or of this node's."""
    own = (name for name in limits if name.startswith(GPU) and name in node)
    return min((limits[name] for name in own), default=math.inf)


def _lesser(*limits: Amounts) -> Amounts:
    return {k: min(each.get(k, math.inf) for each in limits) for one in limits for k in one}
