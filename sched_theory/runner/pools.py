"""The workers of one back end: Parsl's HighThroughputExecutor, from its start to its end."""

import math
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from parsl.config import Config
from parsl.dataflow.dflow import DataFlowKernel
from parsl.executors import HighThroughputExecutor
from parsl.executors.high_throughput.errors import ManagerLost
from parsl.executors.high_throughput.executor import DEFAULT_LAUNCH_CMD
from parsl.launchers import SimpleLauncher
from parsl.providers import LocalProvider

from .._core.memory import require_memory
from .._core.units import format_duration
from ..model.needs import Needs
from ..shell.attempts import Attempt, attempt, await_others
from ..shell.gpus import GpuShare
from .backends import Allocation, Backend, Cluster, Local
from .providers import provider_for
from .standalone import guardian, interchange, workers

_LOOPBACK = "127.0.0.1"
# -P keeps the user's folder off sys.path.
_PYTHON = (sys.executable, "-P")
_PARSL = "parsl"
_HEARTBEAT, _GIVEN_UP_AFTER = 5, 60
_START_UP_LIMIT = 900
"""An allocation is paid for while it waits for its first worker."""
_BYTES_PER_WORKER = 40 * 2**20


class _OnEachNode(SimpleLauncher):
    """Starts an allocation's worker pools. Parsl quotes no path, so it knows only a plain link."""

    def __init__(self, allocation: Allocation, link: Path) -> None:
        super().__init__()
        self._allocation, self._link = allocation, str(link)

    def __call__(self, command: str, *arguments: Any, **options: Any) -> str:
        folder = shlex.quote(os.path.abspath(self._allocation.folder))
        return f"{self._allocation.launch_command} {command.replace(self._link, folder)}"


class WorkerPool:
    """Starts the workers at once. `lock` is a descriptor to hold until all of them have ended.

    `wake` is called, from any thread, when more of them are ready.
    """

    def __init__(self, backend: Backend, lock: int, wake: Callable[[], None]) -> None:
        self.backend = backend
        self.connected = 0
        """The workers that are known to take tasks."""
        self._wake, self._has_had_workers = wake, False
        walltime = backend.walltime if isinstance(backend, Cluster) else None
        self._walltime = float(walltime or math.inf)
        is_paid_for = isinstance(backend, Allocation)
        self._due = time.monotonic() + (_START_UP_LIMIT if is_paid_for else math.inf)
        self._gpus = None
        if isinstance(backend, Allocation) and backend.gpus:
            self._gpus = GpuShare(Needs(gpus=backend.gpus).gpu_share, backend.gpu_tiles)
        with ExitStack() as stack:
            self._rolls = _guarded_folder(stack, backend, lock)
            self._executor = executor_for(backend, self._rolls)
            folder = self._rolls / _PARSL if isinstance(backend, Local) else Path(backend.folder)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if isinstance(backend, Allocation):
                (self._rolls / _PARSL).symlink_to(folder.absolute())
                folder = self._rolls / _PARSL
            config = Config(
                executors=[self._executor],
                run_dir=str(folder),
                strategy="none",  # no more batch jobs than were asked for
                strategy_period=0.2,
                initialize_logging=False,
                usage_tracking=0,
            )
            self._kernel = DataFlowKernel(config)
            stack.callback(self._stop)
            if isinstance(backend, Local):
                self._muster()
            self.close = stack.pop_all().close

    def submit(self, priority: float, *arguments: Any) -> Future[Any]:
        """Queue an `attempt`."""
        if self.has_failed:
            self.check()
        return self._send(priority, attempt, *arguments, self._gpus)

    def cut_short(self, start: float, error: BaseException | None = None) -> Attempt:
        """An attempt that its worker did not report."""
        elapsed, status, cause = time.time() - start, "stopped", None
        if isinstance(error, ManagerLost):
            elapsed = max(elapsed - _GIVEN_UP_AFTER, 0.0)
            cause = "its node or its batch job ended, as at the wall time"
        elif error:
            status, cause = "lost", str(error) or type(error).__name__
        return Attempt(status, start, min(elapsed, self._walltime), error=cause)

    @property
    def has_failed(self) -> bool:
        """Whether Parsl has given up, and so fails every task, even one that never ran."""
        return bool(self._executor.bad_state_is_set)

    def check(self) -> None:
        """Count the workers, and raise a ChildProcessError if no more can come."""
        executor = self._executor
        self._enrol_batch_jobs()
        jobs = list(executor.status_facade.values())
        if self.has_failed:
            cause = f"failed: {str(executor.executor_exception).strip()}"
        elif self._has_lost_interchange():
            cause = "are cut off, as Parsl's interchange has ended"
        elif jobs and all(job.terminal for job in jobs):
            cause = f"have ended early. {jobs[0].message or ''}".strip()
        elif not self._has_had_workers and time.monotonic() > self._due:
            cause = f"have not reported after {format_duration(_START_UP_LIMIT)}."
        else:
            if not isinstance(self.backend, Local):
                self._count(sum(pool["worker_count"] for pool in executor.connected_managers()))
            return
        if not isinstance(self.backend, Local):
            if not self._has_had_workers:
                cause += f"\nThe nodes must reach {executor.address}."
            elif math.isfinite(self._walltime):
                cause += f"\nTheir wall time was {format_duration(self._walltime)}."
            cause += f" See {os.path.realpath(self._kernel.run_dir)}."
        raise ChildProcessError(f"The workers on {self.backend} {cause}")

    def halt(self) -> None:
        """End the workers that were started from here, while their results can still arrive."""
        guardian.end_enrolled(self._rolls / guardian.WORKERS)

    def _send(self, priority: float, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._executor.submit(function, {"priority": priority}, *arguments)

    def _muster(self) -> None:
        """Have the workers begin together: those still starting would slow the first tasks."""
        arguments = str(self._rolls / "started"), self.backend.workers
        for _ in range(self.backend.workers):
            future = self._send(-math.inf, await_others, *arguments)
            future.add_done_callback(lambda _: self._count(self.connected + 1))

    def _enrol_batch_jobs(self) -> None:
        if isinstance(self.backend, Cluster):
            roll = self._rolls / guardian.BATCH_JOBS
            for job in {*self._executor.job_ids_to_block}.difference(os.listdir(roll)):
                (roll / str(job)).touch()

    def _count(self, connected: int) -> None:
        has_grown, self.connected = connected > self.connected, connected
        if has_grown:
            self._has_had_workers = True
            self._wake()

    def _has_lost_interchange(self) -> bool:
        interchange = self._executor.interchange_proc
        return interchange is None or interchange.poll() is not None

    def _stop(self) -> None:
        executor = self._executor
        self.halt()
        if self._has_lost_interchange():
            # Parsl's clean-up would wait for it for ever.
            executor.set_bad_state_and_fail_all(ChildProcessError("the interchange has ended"))
            self._kernel.job_status_poller.close(timeout=1)
            self._enrol_batch_jobs()
        else:
            self._kernel.cleanup()


def check_backend(backend: Backend) -> None:
    """Refuse workers that cannot be had, before anything has run."""
    if isinstance(backend, Local):
        size = backend.workers * _BYTES_PER_WORKER
        return require_memory(size, f"a run on {backend.workers:,} workers", "give fewer --workers")
    if isinstance(backend, Cluster):
        _check_cluster(backend)
    elif not shutil.which(command := next(iter(backend.launch_command.split()), "")):
        raise ValueError(
            f"{command!r} is not on the PATH: run this inside a batch job, or give --node-launcher"
        )
    try:
        socket.create_server((_address(backend), 0)).close()
    except OSError as error:
        raise ValueError(
            f"cannot listen on {backend.address or socket.gethostname()!r} ({error}): "
            "give the --address of this machine that the nodes can reach"
        ) from None


def _check_cluster(backend: Cluster) -> None:
    command = "sbatch" if backend.system == "slurm" else "qsub"
    if not shutil.which(command):
        raise ValueError(
            f"{backend.system} needs {command}, which is not on the PATH: run this on the "
            "cluster, or choose another --batch (local is this machine)"
        )
    if backend.walltime is None:
        raise ValueError(
            "a batch job kills its tasks at its wall time: give --walltime, as in 12h, or --advise"
        )
    folder = os.path.abspath(backend.folder)
    if shlex.quote(folder) != folder:
        raise ValueError(
            f"Parsl cannot keep its scripts in {folder!r}: give a --folder whose path has no "
            "spaces or special characters"
        )


def executor_for(backend: Backend, rolls: Path) -> HighThroughputExecutor:
    """Encrypted, on one address, and with no prefetch, which would escape the order."""
    count = backend.workers if isinstance(backend, Local) else backend.workers_per_node
    if isinstance(backend, Cluster):
        provider = provider_for(backend)
    else:
        provider = LocalProvider(
            launcher=SimpleLauncher()
            if isinstance(backend, Local)
            else _OnEachNode(backend, rolls / _PARSL),
            worker_init=f": > {shlex.quote(str(rolls / guardian.WORKERS))}/$$ || exit",
        )
    pool = shlex.join([*_PYTHON, workers.__file__])
    return HighThroughputExecutor(
        label="htex",
        provider=provider,
        address=_address(backend),
        encrypted=True,
        max_workers_per_node=count,
        cores_per_worker=0.5 / count,  # so that the count of cores never lowers that number
        prefetch_capacity=0,
        heartbeat_period=_HEARTBEAT,
        heartbeat_threshold=_GIVEN_UP_AFTER,
        launch_cmd=DEFAULT_LAUNCH_CMD.replace("process_worker_pool.py", pool),
        interchange_launch_cmd=[*_PYTHON, interchange.__file__, str(rolls / guardian.INTERCHANGE)],
    )


def _address(backend: Backend) -> str:
    if isinstance(backend, Local):
        return _LOOPBACK
    return socket.gethostbyname(backend.address or socket.gethostname())


def _guarded_folder(stack: ExitStack, backend: Backend, lock: int) -> Path:
    """A temporary folder of rolls, whose guardian acts when the stack closes or the runner dies."""
    folder = Path(tempfile.mkdtemp(prefix="sched-theory-", dir=workers.plain_temporary_folder()))
    for roll in guardian.ROLLS:
        (folder / roll).mkdir()
    command = [*_PYTHON, guardian.__file__, str(folder)]
    if isinstance(backend, Cluster):
        command.append("scancel" if backend.system == "slurm" else "qdel")
    stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[lock], start_new_session=True)
    )
    return folder
