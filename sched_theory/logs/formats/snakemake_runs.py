"""Snakemake's own log, as it prints it and keeps it in .snakemake/log: a row for each attempt."""

import re
from collections import Counter
from typing import Any

import polars as pl

from ..files import NotALog
from ..records import Records
from ..sources import Source
from ..tasklog import Outcome

_OPENING = r"Building DAG of jobs|Job (stats|counts):$|(local)?(rule|checkpoint) \w+:$"
_STAMP = re.compile(r"\[\w{3} (\w{3}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{4})\]$")
_START = re.compile(r"(?:local)?(?:rule|checkpoint) (?P<rule>\S+):$|Job (?P<id>\d+): (?P<say>\S*)")
_FIELD = re.compile(r"(?: +|(?=Reason))(\w+): (.*)")
_FINISHED = re.compile(r"Finished job(?:id:)? (\d+)(?: \(Rule: (\S+)\))?")
_FAILED = re.compile(r"Error in rule \S+:$")
_STATS = re.compile(r"(?m)^Job stats:\njob +count.*\n[- ]+\n((?:\S+ +\d{1,9}\b.*\n)*?)total ")
_STEPS = re.compile(r"(?m)^\d+ of (\d{1,9}) steps")
_CORES = re.compile(r"Provided cores: (\d{1,6})$")
_IS_OVER = (
    "Complete log",
    "Exiting because a job",
    "Terminating processes",
    "Cancelling snakemake",
)
_ON_A_CLUSTER = re.compile(r"(?m)^(Submitted (\w+ )?job \S+ with ext|Job \S+ has been submitted)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TEXT = ("start", "end", "stage", "name", "task", "key", "cores", "resources")
Job = dict[str, Any]


def recognises(source: Source) -> bool:
    return source.shows(rf"({_COLOUR.pattern})?({_OPENING})")


def read(source: Source) -> Records:
    """The starts and ends are left as text."""
    text = _COLOUR.sub("", source.text)
    started, cores, is_over = _attempts(text.split("\n")[:-1])
    # The rule that only names the results is no task.
    jobs = [job for job in started if job["stage"] != "all" or "output" in job]
    if not jobs:
        raise NotALog("this Snakemake log shows no job that started: give the log of a real run")
    _name_jobs(jobs)
    schema = dict.fromkeys(_TEXT, pl.String()) | {"line": pl.UInt32(), "outcome": pl.Int32()}
    columns = {name: [job.get(name) for job in jobs] for name in schema}
    records = Records(pl.DataFrame(columns, schema))
    latest = max(jobs, key=lambda job: job["seen"])
    last_time = pl.lit(latest.get("end") or latest["start"])
    is_open = pl.col("end").is_null()
    records.set(running=is_open & (not is_over), end=pl.col("end").fill_null(last_time))
    if parents := _parents(jobs):
        records.set(parents=pl.Series(parents, dtype=pl.List(pl.String)))
    records.waiting = _waiting(text, started)
    records.lists_all = True
    if _ON_A_CLUSTER.search(text):
        records.notes.append(
            "These times include each job's wait in the cluster's queue; a benchmark's do not."
        )
    else:
        records.host_cores = cores
    return records


def _attempts(lines: list[str]) -> tuple[list[Job], int | None, bool]:
    """With the cores that the run was given, and whether it has stopped."""
    jobs: list[Job] = []
    running: dict[str, Job] = {}
    block: Job = {}  # the event to which the indented lines that follow belong
    time, cores, is_over = None, None, False

    def end(number: str, outcome: Outcome) -> Job:
        job = running.pop(number, {})
        job.update(end=time, outcome=outcome, seen=line)
        return job

    for line, text in enumerate(lines, 1):
        if field := _FIELD.match(text):
            block.setdefault(field[1].lower(), field[2])
            if field[1] == "jobid" and "start" in block:
                running[field[2]] = block
            elif field[1] == "jobid" and "has_failed" in block:
                end(field[2], Outcome.FAILED)
        elif stamp := _STAMP.match(text):
            time, block = "{1} {0} {3} {2}".format(*stamp.groups()), {}
        elif (start := _START.match(text)) and time:
            block = {"line": line, "seen": line, "start": time, "outcome": Outcome.CENSORED}
            block |= {"stage": start["rule"], "message": start["say"]}
            if start["id"]:
                block["jobid"], running[start["id"]] = start["id"], block
            jobs.append(block)
            is_over = False
        elif finished := _FINISHED.match(text):
            job = end(finished[1], Outcome.COMPLETED)
            job["stage"] = job.get("stage") or finished[2]
        elif _FAILED.match(text):
            block = {"has_failed": True}
        elif provided := _CORES.match(text):
            cores = int(provided[1])
        is_over |= text.startswith(_IS_OVER)
    return [job for job in jobs if "jobid" in job], cores, is_over


def _waiting(text: str, started: list[Job]) -> pl.DataFrame:
    """By rule, from the table of jobs. Those that a checkpoint adds show only in the steps."""
    rows = (line.split() for table in _STATS.findall(text)[-1:] for line in table.splitlines())
    planned = Counter({rule: int(count) for rule, count, *_ in rows})
    rules = {job["jobid"]: job["stage"] for job in started}
    left = planned - Counter(rules.values())
    total = max(map(int, _STEPS.findall(text)[-1:]), default=planned.total()) - len(rules)
    total -= left.pop("all", 0)
    by_rule = dict(left) if left.total() == total else {"": max(total, 0)}
    schema = {"stage": pl.String(), "tasks": pl.Int64()}
    return pl.DataFrame(list(by_rule.items()), schema, orient="row")


def _name_jobs(jobs: list[Job]) -> None:
    """A rule with a message prints that in place of its name, and may be named only at its end."""
    rules = {job["message"]: job["stage"] for job in jobs if job["stage"]}
    for job in jobs:
        job["stage"] = job["stage"] or rules.get(job["message"], job["message"])
        job["name"] = job["stage"] + (f" ({job['wildcards']})" if "wildcards" in job else "")
        job["key"], job["cores"] = job["jobid"], job.get("threads", "1")
        job["task"] = f"{job['name']} {job['jobid']}"


def _parents(jobs: list[Job]) -> list[list[str | None]] | None:
    """The jobs that made each job's inputs. None if some job does not show its files."""
    inputs = [_files(job, "input", "Input files updated by another job") for job in jobs]
    outputs = [_files(job, "output", "Missing output files") for job in jobs]
    if not all(map(any, zip(inputs, outputs, strict=True))):
        return None
    maker = {file: job["key"] for job, files in zip(jobs, outputs, strict=True) for file in files}
    return [[maker[file] for file in files if file in maker] for files in inputs]


def _files(job: Job, field: str, reason: str) -> list[str]:
    """A job with a message names them only in its reason."""
    given = re.search(f"{reason}: ([^;]*)", job.get("reason", ""))
    listed = job.get(field) or (given[1] if given else "")
    return [re.sub(r" \([^()]*\)$", "", file) for file in listed.split(", ") if file]
