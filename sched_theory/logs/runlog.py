"""The task log that the runner writes: a header, then one JSON object a line."""

import json

from .files import NotALog
from .tasklog import Outcome

FORMAT = "sched-theory task log"
VERSION = 1
STARTED = "started"
"""The status of a record that names the files which a task is about to write."""
PILOT = "pilot"
"""A key that is true in the records of tasks that were drawn at random."""
OUTCOMES = {
    "completed": Outcome.COMPLETED,
    "failed": Outcome.FAILED,
    "lost": Outcome.FAILED,
    "timeout": Outcome.CENSORED,
    "stopped": Outcome.CENSORED,
}


def check_header(line: str | bytes) -> None:
    """Refuse a first line that is not that of a task log of this version."""
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise NotALog("this is no task log of 'sched-theory run': check the path")
    if header.get("version") != VERSION:
        raise ValueError(
            f"this task log has version {header.get('version')!r:.20}, and only version "
            f"{VERSION} is known: upgrade sched-theory"
        )
