"""WfFormat, the JSON of WfCommons, in its schema versions up to 1.5."""

import re
from collections import defaultdict
from typing import Any

import polars as pl

from ..._core.memory import gc_paused
from ..._core.units import LONGEST_TIME
from .. import wfcommons
from ..files import NotALog, take_for_json
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..values import read_times
from ..values.amounts import busy_cores

_COLUMNS = ("elapsed", "start", "name", "stage", "host", "cores", "peak_memory", "busy_cores")


def recognises(source: Source, settings: Settings) -> bool:
    return source.is_json and bool(re.search(rb'"workflow"\s*:\s*[{\[]', source.data))


@gc_paused()
def read(source: Source, settings: Settings) -> Records:
    if '"workflow"' not in source.text:
        raise NotALog("it has no 'workflow', so it is not WfFormat: save the tasks as CSV")
    take_for_json(source.data, source.allowance)
    try:
        workflow = wfcommons.workflow_in(source.text)
        planned = workflow.get("specification", {}).get("tasks", [])
        names = {task["id"]: task.get("name") for task in planned}
        executed = wfcommons.executed_tasks(workflow)
        rows = [_row(task, names) for task in executed]
        links = _links(planned, executed)
        cores, memory = wfcommons.largest_machine(workflow)
    except ValueError as error:
        raise ValueError(f"the JSON is broken or cut off ({error}): export it again") from None
    except RecursionError:
        raise NotALog("the JSON is nested too deeply to be WfFormat: check the file") from None
    except (AttributeError, KeyError, TypeError):
        raise NotALog(
            "there is no list of executed tasks at workflow.execution.tasks, workflow.tasks or "
            "workflow.jobs: give the WfFormat instance of a run"
        ) from None
    table = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    records = Records(table.hstack(links).with_row_index("line", 1))
    records.set(task=pl.col("key"), busy_cores=busy_cores(pl.col("busy_cores")))
    records.host_cores, records.host_memory = int(cores) or None, memory or None
    try:
        read_times(records, settings)
    except ValueError as error:
        raise ValueError(str(error).replace("line", "task", 1)) from None
    records.lists_all = True
    execution = workflow.get("execution", workflow)
    stated = execution.get("makespanInSeconds", execution.get("makespan"))
    if isinstance(stated, int | float) and 0 < stated < LONGEST_TIME:
        records.makespan = float(stated)
    return records


def _links(planned: list[Any], executed: list[Any]) -> pl.DataFrame:
    """Either end may declare a dependency. Before 1.5, tasks name each other by name or by id."""
    label = "id" if planned else "name"
    keys = {t.get(key): str(t.get(label)) for key in ("id", label) for t in planned or executed}
    parents = defaultdict[str, list[str | None]](list)
    for task in planned or executed:
        parents[str(task.get(label))] += map(keys.get, task.get("parents") or ())
        for child in task.get("children") or ():
            parents[keys.get(child, "")].append(str(task.get(label)))
    labels = [str(task.get(label)) for task in executed]
    columns = {"key": labels, "parents": [parents[key] for key in labels]}
    return pl.DataFrame(columns, {"key": pl.String, "parents": pl.List(pl.String)})


def _row(task: dict[str, Any], names: dict[str, str]) -> list[str | None]:
    name = task.get("name") or names.get(task.get("id", "")) or task.get("id")
    values = (
        wfcommons.run_time(task),
        task.get("executedAt", task.get("startedAt")),
        name,
        wfcommons.category(task, str(name)),
        task.get("machine") or next(iter(task.get("machines") or []), None),
        wfcommons.cores(task),
        wfcommons.memory(task),
        task.get("avgCPU"),
    )
    return [None if value is None else str(value) for value in values]
