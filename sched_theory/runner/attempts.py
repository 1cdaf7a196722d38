"""One attempt at a task, and the functions that run on a worker."""

import builtins
from dataclasses import dataclass
from types import FunctionType
from typing import Any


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


def _attempt(
    name: str, script: str, folder: str, outputs: list[str], printed_to: str, limit: float | None
) -> dict[str, Any]:
    """Run a script to its end, leave none of its processes, and return an `Attempt`'s fields."""
    import contextlib
    import os
    import shutil
    import signal
    import socket
    import subprocess
    import tempfile
    import time

    grace, tail_bytes = 1.0, 300
    children: list[subprocess.Popen[bytes]] = []
    signals: list[int] = []

    def send(number: int) -> None:
        for child in children:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, number)

    def on_signal(number: int, frame: object) -> None:
        signals.append(number)
        send(signal.SIGKILL)
        signal.setitimer(signal.ITIMER_REAL, 0)

    def on_limit(number: int, frame: object) -> None:
        send(signal.SIGKILL if number in signals else signal.SIGTERM)
        signals.append(number)

    for path in (*outputs, printed_to):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.TemporaryFile() as printed:
        on_term = signal.signal(signal.SIGTERM, on_signal)
        signal.signal(signal.SIGALRM, on_limit)
        start, began = time.time(), time.monotonic()
        try:
            children.append(
                subprocess.Popen(
                    ["bash", "-c", script],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=printed,
                    start_new_session=True,
                )
            )
            if signals:  # one came while the process was starting
                send(signal.SIGKILL)
            signal.setitimer(signal.ITIMER_REAL, limit or 0, grace)
            code = children[0].wait()
            elapsed = time.monotonic() - began
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            send(signal.SIGKILL)
            signal.signal(signal.SIGTERM, on_term)
        if size := printed.tell():
            printed.seek(0)
            with open(printed_to, "ab") as kept:
                kept.write(os.fsencode(f"==> {name} <==\n"))
                shutil.copyfileobj(printed, kept)
        printed.seek(max(size - tail_bytes, 0))
        last_line = printed.read().decode(errors="replace").strip().rpartition("\n")[2]
    if signal.SIGTERM in signals:
        signal.raise_signal(signal.SIGTERM)

    status, error = "failed", None
    if signals:
        status, error = "timeout", f"over the time limit of {limit:g}s"
    elif code:
        error = f"exit status {code}" if code > 0 else f"killed by signal {-code}"
        error += f": {last_line}" if last_line else ""
    elif missing := [path for path in outputs if not os.path.exists(path)]:
        error = f"it did not write {missing[0]}"
    else:
        status = "completed"
    host, pool = socket.gethostname(), os.environ["PARSL_WORKER_POOL_ID"]
    return {
        "status": status,
        "start": round(start, 6),
        "elapsed": round(elapsed, 6),
        "exit": code,
        "host": host,
        "worker": f"{pool}/{os.environ['PARSL_WORKER_RANK']}",
        "error": error,
    }


def _await_others(folder: str, workers: int) -> None:
    """Hold this worker until all have started, or for a minute."""
    import os
    import time

    os.makedirs(os.path.join(folder, os.environ["PARSL_WORKER_RANK"]), exist_ok=True)
    deadline = time.monotonic() + 60
    while len(os.listdir(folder)) < workers and time.monotonic() < deadline:
        time.sleep(0.02)


# Cut loose from this module, these are sent by value. So no worker imports the package with
# numpy and scipy, which would delay its first task and multiply its memory.
attempt = FunctionType(_attempt.__code__, {"__builtins__": builtins})
await_others = FunctionType(_await_others.__code__, {"__builtins__": builtins})
