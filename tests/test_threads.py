"""A login node shows many CPUs, and allows a user few threads."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from sched_theory._core import memory, threads

ON_A_LOGIN_NODE = """
import json, os, resource
os.sched_getaffinity = lambda process: range(256)
real = resource.getrlimit
resource.getrlimit = lambda kind: (96, 96) if kind == resource.RLIMIT_NPROC else real(kind)
before = dict(os.environ)
import sched_theory as st
st.read_log("examples/pilot.csv")
import polars, scipy.optimize, threadpoolctl
assert scipy.optimize.linprog([1], options={"threads": 3}).success  # HiGHS refuses another size
blas = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
changed = [name for name, _ in os.environ.items() ^ before.items() if "THREADS" in name]
print(json.dumps([polars.thread_pool_size(), max(blas), changed]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "own, polars, blas",
    [({}, 3, 3), ({"POLARS_MAX_THREADS": "5", "OPENBLAS_NUM_THREADS": "1"}, 5, 1)],
)
def test_libraries_start_few_threads_and_the_environment_is_kept(own, polars, blas):
    env = {name: value for name, value in os.environ.items() if "THREADS" not in name} | own
    program = sys.executable, "-c", ON_A_LOGIN_NODE
    found = json.loads(subprocess.check_output(program, env=env, cwd=Path(__file__).parents[1]))
    assert (found[0], found[2]) == (polars, [])
    assert found[1] <= blas  # OpenBLAS takes no more than the real CPUs


@pytest.mark.parametrize(
    "ulimit, group, size",
    [(None, "max", 256), (128, "max", 4), (4096, "64", 2), (10, "max", 1), (10**6, "max", 256)],
)
@pytest.mark.parametrize("line, mount", [("0::/user/me", ""), ("8:pids:/user/me", "pids")])
def test_a_pool_has_a_share_of_the_least_limit(
    ulimit, group, size, line, mount, tmp_path, monkeypatch
):
    files = {"proc/self/cgroup": line, f"sys/fs/cgroup/{mount}/user/pids.max": group}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(threads, "cgroup_limits", lambda **of: memory.cgroup_limits(tmp_path, **of))
    monkeypatch.setattr(resource, "getrlimit", lambda kind: [ulimit or resource.RLIM_INFINITY] * 2)
    monkeypatch.setattr(threads, "_cpus", lambda: 256)
    monkeypatch.setattr(sys, "meta_path", [])
    assert threads.pool_size() == size
    threads.limit_libraries(size)
    assert len(sys.meta_path) == (size < 256)
