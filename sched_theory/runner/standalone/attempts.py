"""One attempt at a task, as a worker makes it."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

UNFINISHED = ".unfinished"
"""Added to the name of the output of an attempt that did not complete."""
TEMPORARY_VARIABLE = "BATCH_TEMP_DIR"
_GRACE, _BACKGROUND_GRACE, _MUSTER_WAIT, _POLL = 1.0, 5.0, 60.0, 0.02
_TAIL_BYTES = 300


@dataclass(frozen=True)
class Attempt:
    """What the task log says of an attempt."""

    status: str
    start: float
    elapsed: float
    exit: int | None = None
    host: str | None = None
    worker: str | None = None
    error: str | None = None


def attempt(
    name: str, script: str, folder: str, output: str | None, printed_to: str, limit: float | None
) -> dict[str, Any]:
    """Run a script to its end, leave none of its processes, and return an `Attempt`'s fields."""
    if output:
        os.makedirs(os.path.dirname(output), exist_ok=True)
        for stale in filter(os.path.isfile, (output, output + UNFINISHED)):
            os.remove(stale)
    shell = _Shell()
    with ExitStack() as stack:
        stack.callback(shell.pass_on_sigterm, signal.signal(signal.SIGTERM, shell.on_sigterm))
        temporary = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="sched-theory-task-", ignore_cleanup_errors=True)
        )
        printed = stack.enter_context(tempfile.TemporaryFile())
        start, began = time.time(), time.monotonic()
        code = shell.run(script, folder, temporary, printed, limit)
        elapsed = time.monotonic() - began
        status, error = "failed", None
        if shell.signals:
            status, error = "timeout", "over the time limit"
        elif code:
            ending = f"exit status {code}" if code > 0 else f"killed by signal {-code}"
            error = ": ".join(filter(None, (ending, _last_line(printed))))
        elif shell.left_processes:
            error = "its background processes had to be killed: wait for them, or end them"
        elif output and not os.path.exists(output):
            error = f"it did not write {output}"
        else:
            status = "completed"
        if error and output and os.path.isfile(output):
            os.replace(output, output + UNFINISHED)
        _keep(printed, name, Path(printed_to))
    worker = f"{os.environ['PARSL_WORKER_POOL_ID']}/{os.environ['PARSL_WORKER_RANK']}"
    start, elapsed = round(start, 6), round(elapsed, 6)
    return vars(Attempt(status, start, elapsed, code, socket.gethostname(), worker, error))


def await_others(folder: str, workers: int) -> None:
    """Hold this worker until all have started."""
    os.makedirs(os.path.join(folder, os.environ["PARSL_WORKER_RANK"]), exist_ok=True)
    deadline = time.monotonic() + _MUSTER_WAIT
    while len(os.listdir(folder)) < workers and time.monotonic() < deadline:
        time.sleep(_POLL)


class _Shell:
    """Bash in a process group of its own, which ends at the time limit or with the worker."""

    def __init__(self) -> None:
        self.signals: set[int] = set()
        self.left_processes = False
        self._group: int | None = None

    def run(
        self, script: str, folder: str, temporary: str, printed: IO[bytes], limit: float | None
    ) -> int:
        bash = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=os.environ | {TEMPORARY_VARIABLE: temporary},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        self._group = bash.pid
        if self.signals:  # one came while bash was starting
            self._send(signal.SIGKILL)
        signal.signal(signal.SIGALRM, self._on_limit)
        signal.setitimer(signal.ITIMER_REAL, limit or 0, _GRACE)
        try:
            code = bash.wait()
            self.left_processes = not code and not self._ends_within(_BACKGROUND_GRACE)
            return code
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._send(signal.SIGKILL)
            self._group = None

    def on_sigterm(self, number: int, frame: object) -> None:
        self.signals.add(number)
        self._send(signal.SIGKILL)

    def pass_on_sigterm(self, former_handler: Any) -> None:
        signal.signal(signal.SIGTERM, former_handler)
        if signal.SIGTERM in self.signals:
            signal.raise_signal(signal.SIGTERM)

    def _on_limit(self, number: int, frame: object) -> None:
        self._send(signal.SIGKILL if number in self.signals else signal.SIGTERM)
        self.signals.add(number)

    def _send(self, number: int) -> bool:
        """Signal the group, and say whether it exists."""
        if self._group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, number)
                return True
        return False

    def _ends_within(self, seconds: float) -> bool:
        """What bash does not wait for, such as >(gzip > file), may still be writing."""
        import psutil

        def is_member(pid: int) -> bool:
            with suppress(OSError, psutil.Error):
                return os.getpgid(pid) == self._group and psutil.Process(pid).status() != "zombie"
            return False

        deadline = time.monotonic() + seconds
        while self._send(0) and any(map(is_member, psutil.pids())):
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL)
        return True


def _last_line(printed: IO[bytes]) -> str:
    printed.seek(max(printed.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return printed.read().decode(errors="replace").strip().rpartition("\n")[2]


def _keep(printed: IO[bytes], name: str, path: Path) -> None:
    """Add what a task printed to a file that other workers share, in one piece."""
    if not printed.seek(0, os.SEEK_END):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as kept:
        with suppress(OSError):  # Lustre can be mounted without locks
            fcntl.flock(kept, fcntl.LOCK_EX)
        kept.write(os.fsencode(f"\n==> {name} <==\n"))
        printed.seek(0)
        shutil.copyfileobj(printed, kept)
