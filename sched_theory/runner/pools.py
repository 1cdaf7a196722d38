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
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from parsl.config import Config
from parsl.dataflow.dflow import DataFlowKernel
from parsl.executors import HighThroughputExecutor
from parsl.executors.high_throughput.executor import DEFAULT_LAUNCH_CMD
from parsl.launchers import SimpleLauncher
from parsl.providers import LocalProvider

from . import guardian
from .attempts import attempt, await_others
from .backends import Backend, Cluster, Local
from .providers import provider_for

_LOOPBACK = "127.0.0.1"
_HTEX = "parsl.executors.high_throughput"
# Parsl's own commands need its scripts on the PATH. -P keeps the user's folder off sys.path.
_PYTHON = (sys.executable, "-P")
# In a session of its own, the interchange outlives a Ctrl-C and can help to cancel the jobs.
_INTERCHANGE = (
    "import os, runpy, sys; os.setsid(); open(f'{sys.argv.pop()}/{os.getpid()}', 'x').close(); "
    f"runpy.run_module('{_HTEX}.interchange', run_name='__main__', alter_sys=True)"
)
_HEARTBEAT, _GIVEN_UP_AFTER = 5, 60


class Pool:
    """Starts the workers at once. `lock` is a descriptor to hold until all of them have ended."""

    def __init__(self, backend: Backend, lock: int) -> None:
        self.backend = backend
        self.connected = 0
        """The workers that are known to take tasks."""
        self.grew_at = time.time()
        """When that number last rose."""
        with ExitStack() as stack:
            self._rolls = _guarded_folder(stack, lock)
            self._executor = executor_for(backend, self._rolls)
            folder = self._rolls / "parsl" if isinstance(backend, Local) else Path(backend.folder)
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

    def submit(self, priority: float, *arguments: Any) -> Future[dict[str, Any]]:
        """Queue an `attempt`."""
        return self._executor.submit(attempt, {"priority": priority}, *arguments)

    @property
    def has_failed(self) -> bool:
        """Whether Parsl has given up, and so fails every task, even one that never ran."""
        return bool(self._executor.bad_state_is_set)

    def check(self) -> None:
        """Count the workers, and raise a ChildProcessError if no more can come."""
        executor = self._executor
        jobs = list(executor.status_facade.values())
        if self.has_failed:
            cause = f"failed: {str(executor.executor_exception).strip()}"
        elif self._has_lost_interchange():
            cause = "are cut off, as Parsl's interchange has ended"
        elif jobs and all(job.terminal for job in jobs):
            cause = f"have ended: {jobs[0].message or jobs[0].status_name.lower()}"
        else:
            if isinstance(self.backend, Cluster):
                self._count(sum(pool["worker_count"] for pool in executor.connected_managers()))
            return
        if isinstance(self.backend, Cluster):
            cause += f"\nThe nodes must reach {executor.address}. See {self._kernel.run_dir}."
        raise ChildProcessError(f"The workers on {self.backend} {cause}")

    def _muster(self) -> None:
        """Have the workers begin together: those still starting would slow the first tasks."""
        arguments = str(self._rolls / "started"), self.backend.workers
        for _ in range(self.backend.workers):
            future = self._executor.submit(await_others, {"priority": -math.inf}, *arguments)
            future.add_done_callback(lambda _: self._count(self.connected + 1))

    def _count(self, connected: int) -> None:
        if connected > self.connected:
            self.grew_at = time.time()
        self.connected = connected

    def _has_lost_interchange(self) -> bool:
        interchange = self._executor.interchange_proc
        return interchange is None or interchange.poll() is not None

    def _stop(self) -> None:
        executor = self._executor
        guardian.end_enrolled(self._rolls / guardian.WORKERS)
        if self._has_lost_interchange():
            # Parsl's clean-up would wait for it for ever.
            executor.set_bad_state_and_fail_all(ChildProcessError("the interchange has ended"))
            self._kernel.job_status_poller.close(timeout=1)
            if executor.provider and isinstance(self.backend, Cluster):
                executor.provider.cancel(list(executor.job_ids_to_block))
        else:
            self._kernel.cleanup()


def check_backend(backend: Backend) -> None:
    """Refuse a cluster that cannot be reached, before anything has run."""
    if isinstance(backend, Local):
        return
    command = "sbatch" if backend.system == "slurm" else "qsub"
    if not shutil.which(command):
        raise ValueError(
            f"{backend.system} needs {command}, which is not on the PATH: run this on the "
            "cluster, or choose another --batch (local is this machine)"
        )
    folder = os.path.abspath(backend.folder)
    if shlex.quote(folder) != folder:
        raise ValueError(
            f"Parsl cannot keep its scripts in {folder!r}: give a --folder whose path has no "
            "spaces or special characters"
        )
    try:
        socket.create_server((_address(backend), 0)).close()
    except OSError as error:
        raise ValueError(
            f"cannot listen on {backend.address or socket.gethostname()!r} ({error}): "
            "give the --address of this machine that the nodes can reach"
        ) from None


def executor_for(backend: Backend, rolls: Path) -> HighThroughputExecutor:
    """Encrypted, on one address, and with no prefetch, which would escape the order."""
    if isinstance(backend, Local):
        enrol = f": > {shlex.quote(str(rolls / guardian.WORKERS))}/$$ || exit"
        provider: Any = LocalProvider(launcher=SimpleLauncher(), worker_init=enrol)
        workers = backend.workers
    else:
        provider, workers = provider_for(backend), backend.workers_per_node
    pool = shlex.join([*_PYTHON, "-m", f"{_HTEX}.process_worker_pool"])
    return HighThroughputExecutor(
        label="htex",
        provider=provider,
        address=_address(backend),
        encrypted=True,
        max_workers_per_node=workers,
        cores_per_worker=0.5 / workers,  # so that the count of cores never lowers that number
        prefetch_capacity=0,
        heartbeat_period=_HEARTBEAT,
        heartbeat_threshold=_GIVEN_UP_AFTER,
        launch_cmd=DEFAULT_LAUNCH_CMD.replace("process_worker_pool.py", pool),
        interchange_launch_cmd=[*_PYTHON, "-c", _INTERCHANGE, str(rolls / guardian.INTERCHANGE)],
    )


def _address(backend: Backend) -> str:
    if isinstance(backend, Local):
        return _LOOPBACK
    return socket.gethostbyname(backend.address or socket.gethostname())


def _guarded_folder(stack: ExitStack, lock: int) -> Path:
    """A temporary folder of rolls, whose guardian acts when the stack closes or the runner dies."""
    folder = Path(tempfile.mkdtemp(prefix="sched-theory-"))
    for roll in guardian.ROLLS:
        (folder / roll).mkdir()
    command = [*_PYTHON, guardian.__file__, str(folder)]
    stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[lock], start_new_session=True)
    )
    return folder
