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
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import real_workflows as real
import simpy
from timing import heapq_run
from workloads import SHARED_LOGS

import sched_theory as st
from sched_theory.sizing import Machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import packing_oracle
import synthetic_engines
import synthetic_traces

GIB = 2**30
RANGELAND = Machine("rangeland", cores_per_node=7, memory_per_node=14.5 * GIB)
RANGELAND_MINUTES = {1: 4889, 3: 1671.2, 10: 555.2, 20: 331}


def cpu_times(*functions, repeats=3):
    """The least CPU time of each function, called in turn."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for i, function in enumerate(functions):
            began = time.process_time()
            function()
            best[i] = min(best[i], time.process_time() - began)
    return best


def against(forecast, truth):
    """The expected time and the 95% time, over the truth."""
    return forecast.makespan() / truth, forecast.makespan(confidence=0.95) / truth


def shown(forecast, truth):
    expected, held = against(forecast, truth)
    return f"{expected - 1:+6.1%} ({held:.2f})"


def own_runs():
    print(
        "On its own nodes: the error (95% time over the truth); with default fields; with no gaps"
    )
    for path in real.TRACES:
        began, ended = real.span(path)
        with tempfile.TemporaryDirectory() as folder:
            plain = st.forecast(real.rewritten(path, Path(folder) / "t.txt", real.DEFAULT_FIELDS))
        full = st.forecast(path)
        print(
            f"{path.name:32} {shown(full, ended - began)} {shown(plain, ended - began)} "
            f"{full.workflow.match.bare / (ended - began) - 1:+4.0%}"
        )


def other_nodes():
    print(f"rangeland on {list(RANGELAND_MINUTES)} nodes, with all fields and the default ones")
    for path in real.RANGELAND:
        with tempfile.TemporaryDirectory() as folder:
            for log in path, real.rewritten(path, Path(folder) / "t.txt", real.DEFAULT_FIELDS):
                cells = [
                    shown(st.forecast(log, nodes=nodes, machine=RANGELAND), 60 * minutes)
                    for nodes, minutes in RANGELAND_MINUTES.items()
                ]
                print(f"{path.name:24}", *cells)
    print(
        "On half of its nodes, as a machine file: the time from all fields over that from defaults"
    )
    for path in real.TRACES:
        node = st.forecast(path).job.cluster
        job = {"nodes": max(node.nodes // 2, 1)}
        job["machine"] = replace(node, name="own", memory_per_node=node.memory_per_node or 2**50)
        with tempfile.TemporaryDirectory() as folder:
            plain = real.rewritten(path, Path(folder) / "t.txt", real.DEFAULT_FIELDS)
            expected, held = against(st.forecast(plain, **job), st.forecast(path, **job).makespan())
        print(
            f"{path.name:32} {1 / expected:.2f}; the 95% time {'holds' if held >= 1 else 'MISSES'}"
        )


def larger_runs():
    for name, small, large in ("soykb", 10, 50), ("seismology", 100, 1000):
        path, truth = (real.FOLDER / f"pegasus-{name}-{size}.json" for size in (small, large))
        truth = st.read_log(truth)
        forecast = st.forecast(path, scale=large / small, nodes=len(truth.host_names))
        print(f"{name} x{large // small}: {shown(forecast, truth.stated_makespan)}")


def engines(pipelines=20):
    """20 items on 3 nodes size other runs. These pipelines are not those that the fits use."""
    machine = Machine("synthetic", cores_per_node=16, memory_per_node=1024 * GIB)
    runs = (1, 1), (1, 12), (8, 3), (8, 24)
    print(f"(scale, nodes) {runs}: the error that 3 in 4 are within; 95% holds (median over truth)")
    for fields in synthetic_engines.FIELDS, synthetic_engines.DEFAULT_FIELDS:
        for name, setting in real.ENGINES.items():
            ratios = []
            for seed in range(100, 100 + pipelines):
                stages = synthetic_engines.random_pipeline(seed)
                with tempfile.TemporaryDirectory() as folder:
                    tasks = synthetic_engines.run(stages, 20, setting, seed)
                    log = st.read_log(synthetic_engines.write(Path(folder) / "t", tasks, fields))
                for scale, nodes in runs:
                    other = replace(setting, nodes=nodes), seed + 1000 * (scale > 1)
                    truth = synthetic_engines.run(stages, 20 * scale, *other)[-1].end
                    forecast = st.forecast(log, scale=scale, nodes=nodes, machine=machine)
                    ratios.append(against(forecast, truth))
            cells = [
                f"{np.quantile(abs(expected - 1), 0.75):4.0%} {np.mean(held >= 1):4.0%} "
                f"({np.median(held):.2f})"
                for expected, held in np.reshape(ratios, (pipelines, -1, 2)).transpose(1, 2, 0)
            ]
            print(f"{len(fields)} fields, {name:20}", *cells, sep=" | ", flush=True)


def links(pipelines=30):
    local = synthetic_engines.Setting(nodes=1, cores=8, startup=0.5, is_local=True)
    for name, setting in (real.ENGINES | {"on one machine": local}).items():
        is_false = []
        for seed in range(100, 100 + pipelines):
            stages = synthetic_engines.random_pipeline(seed)
            with tempfile.TemporaryDirectory() as folder:
                tasks = synthetic_engines.run(stages, 12, setting, seed)
                rows = st.dag.from_log(synthetic_engines.write(Path(folder) / "t", tasks)).rows()
            above = synthetic_engines.ancestors(stages)
            is_false += [k not in above[row["stage"]] for row in rows for k in row["waits_for"]]
        print(f"{name:20} {sum(is_false)} of {len(is_false)} links have no path in the true graph")


def eta():
    """A refusal counts as a miss."""
    print(
        f"eta at {real.STOPS}: the median within 1.5x of the truth; 95% holds (median over truth)"
    )
    ratios = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        own = (("a real run, and itself", "", path, path) for path in real.TRACES)
        for kind, _, path, earlier in chain(
            own, real.pairs_of_runs(Path(folder), np.random.default_rng(1))
        ):
            ratios[kind] += [
                [
                    left.makespan(confidence=level) / truth if left else np.nan
                    for level in (0.5, 0.95)
                ]
                for left, truth in real.stopped(path, earlier, Path(folder))
            ]
    for kind, of_kind in ratios.items():
        cells = [
            f"{np.mean(abs(np.log(median)) <= np.log(1.5)):4.0%} {np.mean(held >= 1):4.0%} "
            f"({np.nanmedian(held):.2f})"
            for median, held in np.reshape(of_kind, (-1, len(real.STOPS), 2)).transpose(1, 2, 0)
        ]
        print(f"{kind:38}{len(of_kind) // len(real.STOPS):3} runs", *cells, sep=" | ")


def coverage(trials=60):
    """A small synthetic run sizes a larger one with new samples, which the true graph then runs."""
    machine = Machine("synthetic", cores_per_node=16, memory_per_node=64 * GIB)
    cases = (
        (3, 10, 3, 0.25),
        (6, 10, 3, 0.25),
        (24, 10, 3, 0.25),
        (24, 10, 30, 0.25),
        (24, 10, 30, 0.7),
    )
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

    path = SHARED_LOGS / "workflows" / "rangeland-10-nodes.txt"
    for goal in {}, {"deadline": "48h"}, {"budget": 1200}:
        ask = partial(st.advise, path, scale=10, machine=RANGELAND, **goal)
        base, whole = cpu_times(partial(heapq_run, durations), lambda ask=ask: str(ask()))
        print(f"rangeland at scale 10, {goal}: {whole:.2f} s, {whole / base:.0f} heapq runs")


if __name__ == "__main__":
    accuracy = own_runs, other_nodes, larger_runs, engines, links, eta, coverage
    parts = {part.__name__: part for part in (*accuracy, oracle, speed, advice)}
    for chosen in sys.argv[1:] or parts:
        (parts | {"million": million})[chosen]()
