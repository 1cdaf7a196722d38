"""What differs between the schema versions of WfFormat, for its logs and its workflows alike."""

import json
import re
from typing import Any

Entry = dict[str, Any]
_SERIAL_NUMBER = re.compile(r"_(ID)?\d+$")


def workflow_in(document: str | bytes) -> Entry:
    """The hook lets a progress bar's thread run during a long parse."""
    return json.loads(document, object_hook=lambda entry: entry)["workflow"]


def executed_tasks(workflow: Entry) -> list[Entry]:
    """From 1.5 the execution is apart from the specification; before 1.3 tasks were 'jobs'."""
    execution = workflow.get("execution", workflow)
    return execution.get("jobs") or execution["tasks"]


def run_time(task: Entry) -> Any:
    """In seconds, or None."""
    return task.get("runtimeInSeconds", task.get("runtime"))


def cores(task: Entry) -> Any:
    """Those that it required, or None."""
    return task.get("coreCount", task.get("cores"))


def memory(task: Entry) -> Any:
    """The bytes that it used, or None. Before 1.4 the unit was KiB."""
    kib = task.get("memory")
    return task.get("memoryInBytes", kib * 1024 if isinstance(kib, int | float) else None)


def largest_machine(workflow: Entry) -> tuple[float, float]:
    """Its cores and bytes; 0 for what is not stated."""
    machines = workflow.get("execution", workflow).get("machines") or []
    cpus = [machine.get("cpu") or {} for machine in machines]
    counts = [cpu.get("coreCount", cpu.get("count")) for cpu in cpus]
    return _largest(counts, 10**6), _largest(list(map(memory, machines)), 2**60)


def _largest(values: list[Any], most: float) -> float:
    return max((v for v in values if isinstance(v, int | float) and 0 < v < most), default=0.0)


def category(task: Entry, name: str) -> str:
    """From 1.5 there is only the name, which ends in a serial number."""
    return task.get("category") or _SERIAL_NUMBER.sub("", name)
