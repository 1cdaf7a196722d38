"""One attempt at a task, as a worker makes it."""

import ctypes
import fcntl
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

UNFINISHED = ".unfinished"
"""Added to the name of the output of an attempt that did not complete."""
TEMPORARY_VARIABLE = "BATCH_TEMP_DIR"
_GRACE, _BACKGROUND_GRACE, _MUSTER_WAIT, _POLL = 1.0, 5.0, 60.0, 0.02
_TAIL_BYTES = 300
_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
# These count within ROCR_VISIBLE_DEVICES. Without the first, HIP would so read CUDA's list.
_AMD_SUBLISTS = ("HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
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


def attempt(
    name: str,
    script: str,
    folder: str,
    output: str | None,
    printed_to: str,
    limit: float | None,
    gpus: Fraction | None = None,
) -> tuple[dict[str, Any], str | None]:
    """Run a script to its end, and leave none of its processes.

    Returns an `Attempt`'s fields and, if what it printed could not be kept, the cause.
    """
    env, unkept = _own_gpus(gpus) if gpus else {}, None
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
        try:
            _keep(printed, name, Path(printed_to))
        except OSError as failure:
            unkept = f"{printed_to} cannot be written ({failure.strerror})"
    worker = f"{os.environ['PARSL_WORKER_POOL_ID']}/{os.environ['PARSL_WORKER_RANK']}"
    start, elapsed = round(start, 6), round(elapsed, 6)
    return vars(Attempt(status, start, elapsed, code, socket.gethostname(), worker, error)), unkept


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
        signal.signal(signal.SIGALRM, self._on_limit)
        signal.setitimer(signal.ITIMER_REAL, limit or 0, _GRACE)
        try:
            while (ended := os.wait())[0] != bash.pid:  # the others are adopted orphans
                pass
            code = bash.returncode = os.waitstatus_to_exitcode(ended[1])
            if signal.SIGALRM in self.signals:
                self._ends_within(_GRACE)
            elif not code:
                # What bash does not wait for, such as >(gzip > file), may still be writing.
                self.left_processes = not self._ends_within(_BACKGROUND_GRACE)
            return code
        finally:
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

    def _on_limit(self, number: int, frame: object) -> None:
        self._send(signal.SIGKILL if number in self.signals else signal.SIGTERM)
        self.signals.add(number)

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
    import psutil  # which a dry run does without

    return set(psutil.Process().children(recursive=True))


def _reap() -> bool:
    """Collect the children that have ended, and say whether any still runs."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _own_gpus(share: Fraction) -> dict[str, str]:
    """The variables that show this worker its part of the GPUs that its node was given."""
    first = int(int(os.environ["PARSL_WORKER_RANK"]) * share)
    places = range(first, first + math.ceil(share))
    env = {}
    for name in _GPU_LISTS:
        given = os.environ[name].split(",") if os.environ.get(name) else range(places.stop)
        if len(given) < places.stop:
            raise ValueError(f"{name} lists too few GPUs: give fewer --workers-per-node")
        env[name] = ",".join(str(given[place]) for place in places)
    return env | dict.fromkeys(_AMD_SUBLISTS, ",".join(map(str, range(len(places)))))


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
