"""The workflow simulator beside C++, SimPy and SimGrid. Needs g++ and libsimgrid-dev."""

import ctypes
import heapq
import itertools
import resource
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import simpy
from timing import best_times, compile_cpp
from workloads import SHARED_LOGS

import sched_theory as st

M, NODES, SLOTS = 104_448, 256, 102
N = NODES * SLOTS
BUILD = tempfile.TemporaryDirectory()


def synthetic_stages(pipelines):
    rng = np.random.default_rng(0)
    first = rng.gamma(9.5, 45, pipelines)
    return first, 4 * first * rng.lognormal(0, 0.1, pipelines)


def ours(first, second, orderer="two-stage"):
    system = st.dag.System([SLOTS] * NODES)
    return st.dag.simulate(st.dag.chain(first, second), system, orderer=orderer)


def cpp(library, first, second):
    start, end, worker = (np.empty(2 * M, kind) for kind in (float, float, np.int64))
    sizes = ctypes.c_int64(M), ctypes.c_int64(N)
    library.two_stage(first.ctypes, second.ctypes, *sizes, start.ctypes, end.ctypes, worker.ctypes)
    return start, end, worker


def with_simpy(first, second):
    environment, fresh, ready = simpy.Environment(), zip(first, second, strict=True), []

    def worker():
        for one, two in fresh:
            yield environment.timeout(one)
            heapq.heappush(ready, (-one, two))
        while ready:
            yield environment.timeout(heapq.heappop(ready)[1])

    for _ in range(N):
        environment.process(worker())
    environment.run()
    return environment.now


@cache
def simgrid_program():
    source, program = Path(__file__).with_name("simgrid_peer.cpp"), Path(BUILD.name) / "peer"
    subprocess.run(["g++", "-O3", "-std=c++17", source, "-lsimgrid", "-o", program], check=True)
    return program


def with_simgrid(tasks, nodes, slots, bandwidth=0, shared=False):
    """The makespan and the seconds taken. A task is (cost, key, {parent: bytes})."""
    words = [nodes, slots, bandwidth, int(shared), len(tasks)]
    for cost, key, inputs in tasks:
        words += [cost, key, len(inputs), *itertools.chain(*sorted(inputs.items()))]
    settings = "network/model:CM02", "network/crosstraffic:0", "contexts/stack-size:32"
    options = [f"--cfg={setting}" for setting in (*settings, "contexts/guard-size:0")]
    printed = subprocess.check_output(
        [simgrid_program(), "--log=root.thresh:error", *options],
        input=" ".join(map(str, words)),
        text=True,
    )
    return map(float, printed.split())


def costs_and_inputs(workflow):
    (first, step), sent = workflow.graph.parents, workflow.graph.sent
    for task, cost in enumerate(workflow.compute_cost[0]):
        yield cost, {task + step[edge]: sent[edge] for edge in range(first[task], first[task + 1])}


def agreement():
    print("makespan on 4 nodes of 8 slots: ours, and SimGrid's relative difference")
    networks = {"no network": (0, False), "1 MB/s": (1e6, False), "1 MB/s shared": (1e6, True)}
    orderers = {"fifo": 0, "longest-first": -1, "shortest-first": 1}
    for path in sorted(SHARED_LOGS.glob("wfformat-*.json")):
        read = list(costs_and_inputs(st.dag.read_wfformat(path)))
        for orderer, sign in orderers.items():
            tasks = [(cost, sign * cost, inputs) for cost, inputs in read]
            line = f"{path.stem[9:]:22}{orderer:15}"
            for name, (bandwidth, shared) in networks.items():
                system = st.dag.System([8] * 4, bandwidth=bandwidth or None)
                makespan = st.dag.simulate(path, system, orderer=orderer).makespan
                peer, _ = with_simgrid(tasks, 4, 8, bandwidth, shared)
                line += f" | {name} {makespan:9.3f} {peer / makespan - 1:+.1e}"
            print(line)


def speed():
    stages = first, second = synthetic_stages(M)
    peer, trace = partial(cpp, compile_cpp("two_stage.cpp"), *stages), ours(*stages)
    assert np.array_equal(peer(), [trace.start, trace.end, trace.worker])
    keys = {
        "built-in orderer": "two-stage",
        "key function": lambda task: (task.stage, -task.parent_cost),
    }
    base, *times = best_times(peer, *(partial(ours, *stages, key) for key in keys.values()))
    print(f"C++ event loop: {base * 1e3:.1f} ms")
    for name, time in zip(keys, times, strict=True):
        print(
            f"st.dag, {name}: {time * 1e3:.1f} ms, {base / time:.2f}x C++, "
            f"{times[0] / time:.2f} of the built-in's speed"
        )
    lists = first.tolist(), second.tolist()
    assert with_simpy(*lists) == trace.makespan
    print(f"SimPy: {best_times(partial(with_simpy, *lists), repeats=1)[0] * 1e3:.0f} ms")
    tasks = [(cost, -1e9, {}) for cost in first]
    tasks += [(cost, -first[i], {i: 0}) for i, cost in enumerate(second)]
    makespan, seconds = with_simgrid(tasks, N, 1)
    print(f"SimGrid: {seconds * 1e3:.0f} ms; makespan off by {makespan / trace.makespan - 1:.1e}")


def replications():
    stages, runs = synthetic_stages(M), 100
    laws = "gamma:mean=7m,sd=2m", "gamma:mean=30m,sd=10m"
    jobs = {
        "two laws": (st.pipeline(*laws, correlation=0.9), M),
        "a pilot of 1,000": (st.pipeline(*synthetic_stages(1000)), M),
        "exactly these pipelines": (st.pipeline(*stages), None),
    }
    peer = partial(cpp, compile_cpp("two_stage.cpp"), *stages)
    for name, (law, tasks) in jobs.items():
        job = partial(st.simulate, law, tasks=tasks, workers=N, policy="two-stage", runs=runs)
        base, whole = best_times(peer, job, repeats=3)
        each = whole / runs
        print(f"st.simulate, {name}: {each * 1e3:.1f} ms a run with draws, {base / each:.1f}x C++")


def scale():
    sizes = M, 5_000_000
    small, large = (
        best_times(partial(ours, *synthetic_stages(size)), repeats=2)[0] / (2 * size)
        for size in sizes
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"10 million tasks: {large / small:.2f}x the cost a task, peak {peak:.2f} GiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, speed, replications, scale)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
