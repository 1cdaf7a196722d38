"""The tasks and dependencies of a WfFormat instance, in schema versions 1.0 to 1.6."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..logs import wfcommons
from ..logs.wfcommons import Entry
from .workflows import CPU, Edge, Workflow, assemble


def parse(document: bytes) -> Workflow:
    """A child reads from each parent the files that the one writes and the other lists."""
    try:
        workflow = wfcommons.workflow_in(document)
        tasks = _merged(workflow) if "specification" in workflow else _before_1_5(workflow)
        return assemble(
            [task["id"] for task in tasks],
            _edges(tasks),
            compute_cost=[_run_time(task) for task in tasks],
            data_size=[sum(task["outputs"].values()) for task in tasks],
            runs_on=[CPU] * len(tasks),
            kinds=[wfcommons.category(task, task["name"]) for task in tasks],
            resources=[
                [wfcommons.cores(task) or 1 for task in tasks],
                [wfcommons.memory(task) or 0 for task in tasks],
                [0] * len(tasks),
            ],
        )
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"this is not whole JSON ({error}): give a WfFormat file") from None
    except KeyError as error:
        raise ValueError(f"{error} is missing: give the WfFormat instance of a run") from None
    except (AttributeError, OverflowError, TypeError) as error:
        raise ValueError(f"this is not WfFormat ({error}): give the instance of a run") from None


def _merged(workflow: Entry) -> list[Entry]:
    """From 1.5, run times and file sizes are listed apart from the tasks, the sizes optionally."""
    specification = workflow["specification"]
    runs = {run["id"]: run for run in workflow["execution"]["tasks"]}
    sizes = {file["id"]: file["sizeInBytes"] for file in specification.get("files", [])}
    for task in specification["tasks"]:
        outputs = {name: sizes[name] if sizes else 0 for name in task.get("outputFiles", ())}
        task.update(runs.get(task["id"], ()), outputs=outputs)
    return list(specification["tasks"])


def _before_1_5(workflow: Entry) -> list[Entry]:
    """Tasks list their own files, and name each other by name."""
    entries = wfcommons.executed_tasks(workflow)
    names = {task.get("id"): task["name"] for task in entries}
    names |= {task["name"]: task["name"] for task in entries}

    def files(task: Entry, link: str) -> dict[str, float]:
        return {
            file.get("path", "") + file["name"]: file.get("sizeInBytes", file.get("size", 0))
            for file in task.get("files", [])
            if file["link"].lower() == link
        }

    return [
        task
        | {"id": task["name"], "inputFiles": files(task, "input"), "outputs": files(task, "output")}
        | {side: [names.get(n, n) for n in task.get(side, [])] for side in ("parents", "children")}
        for task in entries
    ]


def _edges(tasks: list[Entry]) -> Iterator[Edge]:
    """Either end may declare a dependency."""
    sent = {(parent, task["id"]): 0.0 for task in tasks for parent in task.get("parents", ())}
    sent |= {(task["id"], child): 0.0 for task in tasks for child in task.get("children", ())}
    writers = defaultdict(list)
    for task in tasks:
        for name, size in task["outputs"].items():
            writers[name].append((task["id"], size))
    for task in tasks:
        for name in dict.fromkeys(task.get("inputFiles", ())):
            for writer, size in writers[name]:
                if (writer, task["id"]) in sent:
                    sent[writer, task["id"]] += size
    return ((*ends, size) for ends, size in sent.items())


def _run_time(task: Entry) -> Any:
    time = wfcommons.run_time(task)
    if time is None:
        raise ValueError(f"task {task['id']!r} has no run time: give it a runtimeInSeconds")
    return time
