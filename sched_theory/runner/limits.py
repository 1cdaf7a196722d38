"""How large a plan, and the files that it is read from, may be."""

from collections.abc import Mapping

from .._core import checks

MOST_TASKS = 2_000_000
MOST_JOBS = 10_000
MOST_TAGS = 500_000
MOST_PARTS = 500
MOST_RETRIES = 100
LONGEST_PATH = 4096
DEEPEST_PATTERN = 100
LARGEST_JOB_FILE = 64 * 2**20
TASKS, BYTES, WAITS = "tasks", "bytes of commands", "waits of a task for a job"
_MOST_DAYS = 1000
_MOST_IN_A_PLAN = {TASKS: MOST_TASKS, BYTES: 2**30, WAITS: 20_000_000}


def check_plan(size: Mapping[str, float]) -> None:
    """Refuse a plan with too many `TASKS`, `BYTES` or `WAITS`."""
    for what, count in size.items():
        if count > _MOST_IN_A_PLAN[what]:
            raise ValueError(f"the plan has over {_MOST_IN_A_PLAN[what]:,} {what}: run it in parts")


def time_limit(value: float | str, what: str) -> float:
    """A task's or a batch job's limit, in seconds."""
    if (limit := checks.walltime(value, what)) > _MOST_DAYS * 86400:
        raise ValueError(f"{what} is {value}: give at most {_MOST_DAYS}d")
    return limit
