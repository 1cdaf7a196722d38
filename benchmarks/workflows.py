"""Workflows from their traces: accuracy on real runs, wall times that hold, and speed.

Only the makespans of rangeland's runs on 1 and 20 nodes are at hand. Its runs on 3, 10 and 20
nodes set the allowance for running wider, so their wall times are no independent test of it.
"""

import heapq
import random
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import simpy
from workloads import SHARED_LOGS

import sched_theory as st
from sched_theory.sizing import Machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import packing_oracle
import synthetic_traces

GIB = 2**30
RANGELAND = Machine("rangeland", cores_per_node=7, memory_per_node=14.5 * GIB)
RNASEQ = Machine("rnaseq", cores_per_node=24, memory_per_node=120 * GIB)
RANGELAND_MINUTES = {1: 4889, 3: 1671.2, 10: 555.2, 20: 331}
TRACES = [
    ("rangeland-3-nodes.txt", RANGELAND, 3, RANGELAND_MINUTES),
    ("rangeland-10-nodes.txt", RANGELAND, 10, RANGELAND_MINUTES),
    ("rnaseq-7-nodes.csv", RNASEQ, 7, {7: 216.1}),
]


def cpu_times(*functions, repeats=3):
    """The least CPU time of each function, called in turn."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for i, function in enumerate(functions):
            began = time.process_time()
            function()
            best[i] = min(best[i], time.process_time() - began)
    return best


def real():
    print("trace, nodes: the expected time's error; the advised wall time over the real time")
    for name, machine, own, minutes in TRACES:
        workflow = st.dag.from_log(SHARED_LOGS / "workflows" / name)
        for nodes, taken in minutes.items():
            expected = st.forecast(workflow, nodes=nodes, machine=machine).makespan() / 60
            rule = st.model.machines.QueueRule("only", nodes, nodes)
            fixed = Machine(**vars(machine) | {"queues": (rule,)})
            wall = st.advise(workflow, machine=fixed).walltime / 60
            print(
                f"{name:24}{nodes:3} ({nodes / own:4.1f}x): {expected / taken - 1:+6.1%};"
                f" {wall / taken:.2f}"
            )


def coverage(trials=60):
    """A small synthetic run sizes a larger one with new samples, which the true graph then runs."""
    machine = Machine("synthetic", cores_per_node=16, memory_per_node=64 * GIB)
    cases = (6, 10, 3, 0.25), (24, 10, 3, 0.25), (24, 10, 30, 0.25), (24, 10, 30, 0.7)
    for samples, scale, nodes, sigma in cases:
        ratios = []
        for seed in range(trials):
            with tempfile.TemporaryDirectory() as folder:
                synthetic_traces.write_trace(
                    path := Path(folder) / "t.txt", samples, 3, seed, sigma
                )
                found = st.forecast(path, scale=scale, nodes=nodes, machine=machine, runs=8)
            graph = synthetic_traces.true_graph(samples * scale, 1000 + seed, sigma)
            system = st.dag.System([st.dag.Node(16, "64G")] * nodes, launch_latency=4)
            truth = st.dag.simulate(graph, system).makespan
            ratios.append([found.makespan() / truth, found.makespan(confidence=0.95) / truth])
        expected, held = np.transpose(ratios)
        print(
            f"{samples} samples on 3 nodes, sigma {sigma}, x{scale} on {nodes}: median expected "
            f"{np.median(expected):.2f} and wall time {np.median(held):.2f} of the truth; "
            f"holds in {np.mean(held >= 1):.0%} of {trials}"
        )


def oracle(cases=300):
    same = within = 0
    for seed in range(cases):
        rng = random.Random(seed)
        graph, nodes = packing_oracle.random_case(rng, rng.randint(1, 150), rng.randint(1, 12))
        trace = st.dag.simulate(graph, st.dag.System([st.dag.Node(*node) for node in nodes]))
        placed = list(zip(trace.start, trace.end, trace.node, strict=True))
        same += placed == packing_oracle.simulate(graph, nodes)
        held = [packing_oracle.most_held(trace, x) for x in (trace.cores, trace.memory, trace.gpus)]
        within += (np.transpose(held) <= np.array(nodes)[:, :3]).all()
    print(f"of {cases} random workflows, {same} match the oracle and {within} overfill no node")


def three_stages(items):
    """Synthetic chains whose stages differ in cores and memory."""
    cost = np.random.default_rng(0).gamma(4, [50, 200, 30], (items, 3)).ravel()
    child = np.flatnonzero(np.arange(3 * items) % 3)
    cores, memory = np.tile([1, 8, 2], items), np.tile([2, 16, 24], items) * GIB
    return cost, np.column_stack([child - 1, child]), cores, memory


def packed(cost, edges, cores, memory, nodes):
    workflow = st.dag.from_edges(cost, edges, cores=cores, memory=memory)
    return st.dag.simulate(workflow, st.dag.System([st.dag.Node(32, "128G")] * nodes)).makespan


def with_simpy(cost, cores, memory, nodes):
    """The same rule, with a queue for each stage. A stage that waits fits only the freed node."""
    environment, room = simpy.Environment(), [[32, 128 * GIB] for _ in range(nodes)]
    queues = [[(task // 3 - len(cost), task) for task in range(0, len(cost), 3)], [], []]
    turns = iter(range(len(cost)))

    def dispatch(freed, new):
        options = {k: range(nodes) if k == new else [freed] for k in range(3) if queues[k]}
        while options:
            stage = min(options, key=lambda k: queues[k][0])
            need, size = cores[stage], memory[stage]
            node = next(
                (n for n in options[stage] if room[n][0] >= need and room[n][1] >= size), -1
            )
            if node >= 0:
                room[node][0] -= need
                room[node][1] -= size
                environment.process(run(heapq.heappop(queues[stage])[1], node))
            if node < 0 or not queues[stage]:
                del options[stage]

    def run(task, node):
        yield environment.timeout(cost[task])
        room[node][0] += cores[task]
        room[node][1] += memory[task]
        if stage := (task + 1) % 3:
            heapq.heappush(queues[stage], (next(turns), task + 1))
        dispatch(node, stage if stage and len(queues[stage]) == 1 else None)

    dispatch(0, 0)
    environment.run()
    return environment.now


def speed():
    for items, nodes in (10_000, 20), (33_334, 100), (100_000, 1000):
        cost, edges, cores, memory = three_stages(items)
        ours = partial(packed, cost, edges, cores, memory, nodes)
        peer = partial(with_simpy, cost.tolist(), cores.tolist(), memory.tolist(), nodes)
        assert ours() == peer()
        own, theirs = cpu_times(ours, peer, repeats=2)
        print(
            f"{3 * items:,} tasks on {nodes:,} nodes: {own / 3 / items * 1e9:.0f} ns a task, with "
            f"building the workflow; {theirs / own:.0f}x SimPy"
        )
    subprocess.run([sys.executable, __file__, "million"], check=True)


def million():
    (taken,) = cpu_times(partial(packed, *three_stages(333_334), 1000), repeats=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"a million tasks on 1,000 nodes: {taken:.2f} s, peak {peak:.2f} GiB")


def advice():
    durations = np.random.default_rng(0).gamma(9.5, 233, 104_448).tolist()

    def papers_job():
        free = [0.0] * 26_112
        for duration in durations:
            heapq.heapreplace(free, free[0] + duration)

    path = SHARED_LOGS / "workflows" / "rangeland-10-nodes.txt"
    for goal in {}, {"deadline": "24h"}, {"budget": 1200}:
        ask = partial(st.advise, path, scale=10, machine=RANGELAND, **goal)
        base, whole = cpu_times(papers_job, lambda ask=ask: str(ask()))
        print(f"rangeland at scale 10, {goal}: {whole:.2f} s, {whole / base:.0f} heapq runs")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, coverage, oracle, speed, advice)}
    for chosen in sys.argv[1:] or parts:
        (parts | {"million": million})[chosen]()
