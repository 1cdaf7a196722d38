"""One writer at a time for a task log, on any file system.

flock fails on Cray DVS and on Lustre without its flock option, and on other mounts it holds only
within a node. Creating a file that must not exist works everywhere, so that is the `lease`.
"""

import fcntl
import os
import random
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# The guardian of a runner that was killed holds the lock until that run's processes have ended.
_LOCK_WAIT = 5.0
_RENEWAL, _LAPSE = 2.0, 30.0
_BRIEF_RENEWALS = 4
_LONGEST_PAUSE = 0.5


def flock(log: Path, file: BinaryIO, kind: int) -> bool:
    """Lock the file until it is closed. False if its file system has no such locks."""
    deadline = time.monotonic() + _LOCK_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        except OSError:
            return False
        else:
            return True
    raise _in_use(log)


@contextmanager
def lease(log: Path) -> Iterator[None]:
    """Hold the file LOG.lock. A brief holder is waited for, and one that stays is an error.

    A holder touches the file as it goes, so that the lease of one that was killed lapses. Only
    changes are compared, as the clocks of two nodes may differ.
    """
    path, released = Path(f"{log}.lock"), threading.Event()
    holder = _take(log, path)

    def renew() -> None:
        while not released.wait(_RENEWAL):
            with suppress(OSError):
                os.utime(path)

    try:
        in_background(renew)
        yield
    finally:
        released.set()
        if (state := _state(path)) and state[0] == holder:
            path.unlink(missing_ok=True)


def in_background(work: Callable[[], None]) -> threading.Thread:
    """Start a thread that leaves all signals to the main one, which must wake for them."""
    thread = threading.Thread(target=work, daemon=True)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return thread


def _take(log: Path, path: Path) -> bytes:
    holder, pause = uuid.uuid4().hex.encode(), 0.002
    seen, since, renewals = None, time.monotonic(), 0
    while True:
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(holder)
            return holder
        if (state := _state(path)) != seen:
            renewals = renewals + 1 if seen and state and state[0] and state[0] == seen[0] else 0
            seen, since = state, time.monotonic()
        elif time.monotonic() - since > _LAPSE:
            path.unlink(missing_ok=True)
            since = time.monotonic()
        if renewals > _BRIEF_RENEWALS:
            raise _in_use(log)
        time.sleep(random.uniform(0, pause := min(2 * pause, _LONGEST_PAUSE)))


def _state(path: Path) -> tuple[bytes, int] | None:
    """Opening a file makes NFS look at it afresh."""
    try:
        with path.open("rb") as file:
            return file.read(100), os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return None


def _in_use(log: Path) -> ValueError:
    return ValueError(f"another run is writing the log {log}: wait for it, or stop it")
