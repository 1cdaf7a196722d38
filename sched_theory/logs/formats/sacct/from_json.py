"""`sacct --json`, put into the form of `sacct --parsable2`."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...._core.memory import gc_paused
from ...files import take_for_json
from ...sources import Source

_HEADER = "JobID|JobName|State|ExitCode|Submit|Start|End|ElapsedRaw|TimelimitRaw|NodeList|AllocTRES"
_NO_VALUE = 2**32 - 2


def is_slurm_json(source: Source) -> bool:
    """Whether it is a list of jobs with their accounts. squeue's has `job_state` and no `time`."""
    marks = (rb'"jobs"\s*:\s*\[', rb'"job_id"\s*:', rb'"elapsed"\s*:')
    return source.is_json and all(re.search(mark, source.data) for mark in marks)


@gc_paused()
def as_parsable(source: Source) -> Source:
    """The same jobs and steps, one a line."""
    take_for_json(source.data, source.allowance)
    try:
        rows = [row for job in json.loads(source.data)["jobs"] for row in _rows(job)]
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the JSON is broken or cut off ({error}): export it again") from None
    except (AttributeError, LookupError, TypeError):
        raise ValueError("its jobs are not as sacct writes them: use sacct --parsable2") from None
    lines = ("|".join(re.sub(r'[|"\s]', " ", str(cell)) for cell in row) for row in rows)
    return replace(source, data="\n".join([f"{_HEADER}|MaxRSS", *lines, ""]).encode())


def _rows(job: dict[str, Any]) -> Iterator[list[Any]]:
    job_id, array = job["job_id"], _at(job, "array", "job_id")
    if array and (task := _at(job, "array", "task_id")) != "":
        job_id = f"{array}_{task}"
    elif array and not _at(job, "time", "elapsed"):  # what waits of it, as a list or a mask
        job_id = f"{array}_[{_at(job, 'array', 'task')}]"
    elif leader := _at(job, "het", "job_id"):
        job_id = f"{leader}+{_at(job, 'het', 'job_offset') or 0}"
    yield _row(job, job_id, job.get("name", ""))
    for step in job.get("steps") or []:
        step_id = _at(step, "step", "id")
        step_id = str(step_id["step_id"] if isinstance(step_id, dict) else step_id)
        step_id = step_id.rpartition(".")[2]
        yield _row(step, f"{job_id}.{step_id}", _at(step, "step", "name"))


def _row(entry: dict[str, Any], job_id: object, name: object) -> list[Any]:
    state = _at(entry, "state", "current") or _at(entry, "state")
    signal = _at(entry, "exit_code", "signal", "id") or _at(
        entry, "exit_code", "signal", "signal_id"
    )
    code = _at(entry, "exit_code", "return_code")
    nodes = _at(entry, "nodes")
    held = (
        f"{'/'.join(filter(None, (resource['type'], resource.get('name'))))}={resource['count']}"
        + "M" * (resource["type"] == "mem")
        for resource in _at(entry, "tres", "allocated")
    )
    # For a step, Slurm keeps its greatest use under 'requested', in bytes.
    used = [e["count"] for e in _at(entry, "tres", "requested", "max") if e["type"] == "mem"]
    return [
        *(job_id, name, state[0] if isinstance(state, list) else state),
        f"{code or 0}:{signal or 0}" if signal or code != "" else "",
        *(_at(entry, "time", stamp) or "" for stamp in ("submission", "start", "end")),
        *(_at(entry, "time", "elapsed"), _at(entry, "time", "limit")),
        *(nodes if isinstance(nodes, str) else "", ",".join(held), max(used, default="")),
    ]


def _at(entry: Any, *keys: str) -> Any:
    """The value, or ''. Since Slurm 23.02, a number may be {"set": true, "number": 5}."""
    for key in keys:
        entry = entry.get(key) if isinstance(entry, dict) else None
    if isinstance(entry, dict) and "number" in entry:
        entry = entry["number"] if entry.get("set", True) and not entry.get("infinite") else None
    return "" if entry is None or entry in (_NO_VALUE, _NO_VALUE + 1) else entry
