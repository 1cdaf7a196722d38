"""What a queue costs besides its limits: the charge, the wait and the risk of preemption."""

import re
import statistics
from collections import defaultdict
from datetime import datetime

from .access import allows, is_named
from .outputs import SlurmFacts
from .partitions import Partition
from .values import Amounts, Row, amounts, flags, names, number

_FEWEST_JOBS = 5
_ENDS_JOBS = {"cancel", "requeue"}
_SOUNDS_PREEMPTIBLE = re.compile(
    r"(?<!no)(?<!non)(?<!no.)(?<!non.)preempt|scaveng|requeue|killable"
)
_BILLING_RULES = "sum", "max_tres", "max_tres_gres"


def charge(config: Row, settings: Row, qos: Row, node: Amounts, cores: int) -> float:
    """The billing units for a full node, for each of the cores that a job can use on it."""
    weights = amounts(settings.get("TRESBillingWeights"), are_weights=True) or {"cpu": 1}
    total = amounts(settings.get("TRES"))
    if "PriorityFlags" in config or "billing" not in total:
        rule = max(flags(config.get("PriorityFlags")) & set(_BILLING_RULES), default="sum")
    else:  # the partition's own bill shows the rule; Slurm rounds it down on each node
        stated = total["billing"] + total.get("node", 1)
        rule = next((r for r in ("sum", "max_tres_gres") if _bill(total, weights, r) < stated), "")
    factor = amounts(f"factor={qos.get('UsageFactor')}").get("factor", 1)
    bill = _bill(node | {"node": 1}, weights, rule or "max_tres")
    return float(f"{max(0, bill * factor / cores):.4g}")


def _bill(held: Amounts, weights: Amounts, rule: str) -> float:
    parts = {name: weight * held.get(name, 0) for name, weight in weights.items()}
    if rule == "sum":
        return sum(parts.values())
    added = [name for name in parts if rule == "max_tres_gres" and name.startswith("gres/")]
    return sum([parts.pop(name) for name in added]) + max(parts.values(), default=0)


def usual_waits(jobs: list[Row]) -> dict[tuple[str, str | None], float]:
    """The median seconds by partition and QOS, and by partition alone under None."""
    first: dict[str, tuple[datetime, float, Row]] = {}
    for job in jobs:
        try:
            start = datetime.fromisoformat(job["Start"]).replace(tzinfo=None)
            wait = (start - datetime.fromisoformat(job["Eligible"])).total_seconds()
        except (ValueError, TypeError):
            continue
        if (
            "." in job["JobID"]
            or "[" in job["JobID"]
            or job.get("NodeList", "").startswith("None ")
        ):
            continue  # a step, or cancelled before it started
        # An array's later elements wait for its earlier ones, so only the first to start counts.
        array = re.split("[_+]", job["JobID"])[0]
        if array not in first or start < first[array][0]:
            first[array] = start, wait, job
    waits = defaultdict(list)
    for _, wait, job in first.values():
        for qos in {None, job.get("QOS")}:
            waits[job["Partition"], qos].append(wait)
    # In a machine file, a wait of 0 is one that is not known.
    return {k: max(1, statistics.median(w)) for k, w in waits.items() if len(w) >= _FEWEST_JOBS}


def is_preemptible(
    seen: SlurmFacts, partitions: list[Partition], partition: Partition, qos: Row
) -> bool:
    """Whether another job may end one of this partition and QOS. Suspending it does not count."""
    kind = seen.config.get("PreemptType", "").removeprefix("preempt/")
    if kind not in ("", "qos", "partition_prio"):
        return False
    mode = partition.settings.get("PreemptMode", seen.config.get("PreemptMode"))
    preemptors = [row for row in seen.qos if row.get("Preempt")]
    if kind != "partition_prio" and (preemptors or (kind and "Preempt" in qos)):
        own = flags(qos.get("PreemptMode"))
        modes = own - {"cluster", "within"} or flags(
            seen.config.get("PreemptMode", mode or "cancel")
        )
        name = qos.get("Name", "")
        rivals = [
            r["Name"] for r in preemptors if any(is_named(name, n) for n in names(r["Preempt"]))
        ]
        beside = (other for other in partitions if partition.may_share_nodes(other))
        is_exposed = rivals and any(allows(o.settings, "Qos", r) for o in beside for r in rivals)
        if modes & _ENDS_JOBS and (is_exposed or "within" in own):
            return True
        if kind:
            return False
    if mode is not None and not flags(mode) & _ENDS_JOBS:
        return False
    tiers = [number(other.settings.get("PriorityTier")) for other in partitions]
    sounds_so = bool(_SOUNDS_PREEMPTIBLE.search(partition.name.lower()))
    tier = number(partition.settings.get("PriorityTier"))
    if mode and tier is not None and (kind == "partition_prio" or (not kind and len({*tiers}) > 1)):
        above = (other for other, its in zip(partitions, tiers, strict=True) if (its or 0) > tier)
        return any(map(partition.may_share_nodes, above)) or (sounds_so and not kind)
    # Every partition shows the cluster's mode unless it has its own, so a mode alone says little.
    return sounds_so or bool(
        mode and any(o.settings.get("PreemptMode") == "OFF" for o in partitions)
    )
