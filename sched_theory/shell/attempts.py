"""One attempt at a task, as a worker makes it."""

import ctypes
import fcntl
import math
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from .gpus import GpuShare

UNFINISHED = ".unfinished"
"""Added to the name of the output of an attempt that did not complete."""
TEMPORARY_VARIABLE = "BATCH_TEMP_DIR"
_GRACE, _BACKGROUND_GRACE, _MUSTER_WAIT, _POLL = 1.0, 5.0, 60.0, 0.02
_TAIL_BYTES = 300
_SAMPLE_PERIODS = 0.25, 5.0
_SAMPLE_RESTS = 100
"""After a look at a task's memory comes a rest this many times as long."""
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Without it, a program that fails goes unseen if its output is piped to one that does not.
STRICT = "set -o pipefail\n"
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)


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
    peak_memory: int | None = None
    """Bytes, of all its processes together."""
    cpu_time: float | None = None


def attempt(
    name: str,
    script: str,
    folder: str,
    output: str | None,
    printed_to: str | None,
    limit: float | None,
    gpus: GpuShare | None = None,
) -> tuple[Attempt, str | None]:
    """Run a script to its end, and leave none of its processes.

    What it printed is added to a file, or else to standard output. If that fails, the cause is
    returned too.
    """
    pool, rank = map(os.environ.get, ("PARSL_WORKER_POOL_ID", "PARSL_WORKER_RANK"))
    env, unkept = gpus.variables(int(rank or 0)) if gpus else {}, None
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
        code = shell.run(script, folder, env | {TEMPORARY_VARIABLE: temporary}, printed, limit)
        elapsed = time.monotonic() - began
        status, error = "failed", None
        if signal.SIGALRM in shell.signals:
            status, error = "timeout", "over the time limit"
        elif shell.signals:
            status, error = "stopped", "its batch job or its run was ended"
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
        try:
            _keep(printed, name, printed_to)
        except OSError as failure:
            unkept = f"{printed_to or 'the output'} cannot be written ({failure.strerror})"
    where = socket.gethostname(), pool and f"{pool}/{rank}"
    used = shell.peak_memory, round(shell.cpu_time, 3)
    return Attempt(status, round(start, 6), round(elapsed, 6), code, *where, error, *used), unkept


def await_others(folder: str, workers: int) -> None:
    """Hold this worker until all have started."""
    os.makedirs(os.path.join(folder, os.environ["PARSL_WORKER_RANK"]), exist_ok=True)
    deadline = time.monotonic() + _MUSTER_WAIT
    while len(os.listdir(folder)) < workers and time.monotonic() < deadline:
        time.sleep(_POLL)


def adopt_orphans() -> None:
    """Keep every descendant in this process's tree, even one whose parent ends.

    A process group would not do: `timeout` and `setsid` leave it.
    """
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class _Shell:
    """Bash and its descendants, which end at the time limit or with the worker."""

    def __init__(self) -> None:
        adopt_orphans()
        self.signals: set[int] = set()
        self.left_processes = False
        self.peak_memory, self.cpu_time = 0, 0.0
        self._began = self._due = math.inf
        self._bash: subprocess.Popen[bytes] | None = None
        self._bystanders = _descendants() if _reap() else set()

    def run(
        self, script: str, folder: str, env: dict[str, str], printed: IO[bytes], limit: float | None
    ) -> int:
        bash = self._bash = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        if self.signals:  # one came while bash was starting
            self._send(signal.SIGKILL)
        self._began = time.monotonic()
        self._due = self._began + (limit or math.inf)
        signal.signal(signal.SIGALRM, self._on_timer)
        self._wake_in(_SAMPLE_PERIODS[0])
        try:
            while bash.returncode is None:
                pid, status, usage = os.wait4(-1, 0)  # the others are adopted orphans
                self.cpu_time += usage.ru_utime + usage.ru_stime
                # A child starts with its parent's peak, so one that is no higher is only a bound.
                own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                if usage.ru_maxrss > own or not self.peak_memory:
                    self.peak_memory = max(self.peak_memory, usage.ru_maxrss * _MAXRSS_UNIT)
                if pid == bash.pid:
                    bash.returncode = os.waitstatus_to_exitcode(status)
            code = bash.returncode
            if signal.SIGALRM in self.signals:
                self._ends_within(_GRACE)
            elif code in (-signal.SIGTERM, 128 + signal.SIGTERM):
                # A scheduler that ends the job may signal the task before this process.
                deadline = time.monotonic() + _GRACE
                while not self.signals and time.monotonic() < deadline:
                    time.sleep(_POLL)
            elif not code:
                # What bash does not wait for, such as >(gzip > file), may still be writing.
                self.left_processes = not self._ends_within(_BACKGROUND_GRACE)
            return code
        finally:
            signal.signal(signal.SIGALRM, lambda *_: None)  # so that none winds the timer again
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._ends_within(_GRACE, sending=signal.SIGKILL)
            self._bash = None

    def on_sigterm(self, number: int, frame: object) -> None:
        self.signals.add(number)
        self._send(signal.SIGKILL)

    def pass_on_sigterm(self, former_handler: Any) -> None:
        signal.signal(signal.SIGTERM, former_handler)
        if signal.SIGTERM in self.signals:
            signal.raise_signal(signal.SIGTERM)

    def _on_timer(self, number: int, frame: object) -> None:
        now, worked = time.monotonic(), time.thread_time()
        if now >= self._due:
            self._send(signal.SIGKILL if number in self.signals else signal.SIGTERM)
            self.signals.add(number)
            self._due = now + _GRACE
        elif number not in self.signals:
            # The kernel keeps only the peak of the largest single process.
            self.peak_memory = max(self.peak_memory, _memory(_descendants() - self._bystanders))
        period = min(max((now - self._began) / 5, _SAMPLE_PERIODS[0]), _SAMPLE_PERIODS[1])
        self._wake_in(max(period, _SAMPLE_RESTS * (time.thread_time() - worked)))

    def _wake_in(self, seconds: float) -> None:
        left = max(self._due - time.monotonic(), 1e-3)
        signal.setitimer(signal.ITIMER_REAL, min(seconds, left))

    def _send(self, number: int) -> bool:
        """Signal each process of the task once, and say whether there is any."""
        if not self._bash:
            return False
        # Listing the processes is slow, and most tasks leave none.
        has_children = self._bash.returncode is None or _reap()
        descendants = _descendants() - self._bystanders if has_children else set()
        for process in descendants:
            with suppress(OSError):
                if os.getpgid(process.pid) != self._bash.pid:
                    os.kill(process.pid, number)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._bash.pid, number)
            return True
        return bool(descendants)

    def _ends_within(self, seconds: float, sending: int = 0) -> bool:
        deadline = time.monotonic() + seconds
        while self._send(sending):
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL)
        return True


def _descendants() -> set[Any]:
    return set(psutil.Process().children(recursive=True))


def _memory(processes: set[Any]) -> int:
    """Their resident bytes, where Linux counts a page that several share only once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            info = process.memory_full_info() if len(processes) > 1 else process.memory_info()
            total += getattr(info, "pss", info.rss)
    return total


def _reap() -> bool:
    """Collect the children that have ended, and say whether any still runs."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _last_line(printed: IO[bytes]) -> str:
    printed.seek(max(printed.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return printed.read().decode(errors="replace").strip().rpartition("\n")[2]


def _keep(printed: IO[bytes], name: str, path: str | None) -> None:
    """Add what a task printed to a file that other workers share, in one piece."""
    if not printed.seek(0, os.SEEK_END):
        return
    if path:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path or sys.stdout.fileno(), "ab", closefd=bool(path)) as kept:
        with suppress(OSError):  # not every file system has locks
            fcntl.lockf(kept, fcntl.LOCK_EX)
        os.write((kept if path else sys.stderr).fileno(), os.fsencode(f"\n==> {name} <==\n"))
        printed.seek(0)
        shutil.copyfileobj(printed, kept)
        kept.flush()
        with suppress(OSError):
            fcntl.lockf(kept, fcntl.LOCK_UN)
