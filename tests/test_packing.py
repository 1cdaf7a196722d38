import heapq
import json
import random
from functools import partial
from unittest import mock

import algorithm_one
import networkx as nx
import numpy as np
import packing_oracle
import pytest

from sched_theory import dag
from sched_theory.dag import Node, Slots, System, Task
from sched_theory.kernels import event_queue
from sched_theory.kernels.packing import starts_in_turn


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_matches_the_oracle_and_overfills_no_node(seed):
    rng = random.Random(seed)
    graph, nodes = packing_oracle.random_case(rng, rng.randint(1, 80), rng.randint(1, 6))
    orderer, bandwidth = rng.choice(list(dag.ORDERERS)), rng.choice([None, None, 2.0])
    latency, rate = rng.choice([0, 0.5]), rng.choice([np.inf, 4])
    system = System(
        [Node(*node) for node in nodes],
        bandwidth=bandwidth,
        launch_latency=latency,
        launch_rate=rate,
    )
    choices = {
        "first-free": None,
        "fastest": lambda fitting, _: max(fitting, key=lambda node: nodes[node][3]),
        "data-locality": lambda fitting, inputs: max(
            fitting, key=lambda node: sum(size for at, size in inputs if at == node)
        ),
        lambda task, free, inputs: free[-1]: lambda fitting, _: fitting[-1],
    }
    key = partial(algorithm_one.key_of, orderer, graph)
    for mapper, choose in choices.items():
        with mock.patch.object(event_queue, "LEAST_CROWD", rng.choice([0, 4096])):
            trace = dag.simulate(graph, system, orderer=orderer, mapper=mapper)
        expected = packing_oracle.simulate(graph, nodes, key, choose, latency, 1 / rate, bandwidth)
        assert list(zip(trace.start, trace.end, trace.node, strict=True)) == expected
        for column, amounts in enumerate([trace.cores, trace.memory, trace.gpus]):
            held = packing_oracle.most_held(trace, amounts)
            assert all(most <= node[column] for most, node in zip(held, nodes, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_in_turn_no_task_passes_another(seed):
    rng = np.random.default_rng(seed)
    durations, size = rng.integers(0, 5, 300).astype(float), rng.integers(1, 9, 300)
    expected, now, free, running = [], 0.0, 11, []
    for time, cores in zip(durations, size, strict=True):
        while free < cores:
            now, freed = heapq.heappop(running)
            free += freed
        expected.append(now)
        free -= cores
        heapq.heappush(running, (now + time, cores))
    assert starts_in_turn(durations, size, 11).tolist() == expected


@pytest.mark.parametrize(
    ("needs", "at_once"),
    [({"cores": 3}, 2), ({"memory": "5G"}, 3), ({"gpus": 1 / 3}, 6), ({"gpus": 0.6}, 2)],
)
def test_copies_fill_a_node_by_its_scarcest_resource(needs, at_once):
    workflow = dag.from_tasks([Task("a", 10, **needs)]).copies(24)
    assert dag.simulate(workflow, System([Node(8, "16G", 2)] * 2)).makespan == 120 / at_once


def test_idle_time_and_the_bound_count_cores():
    workflow = dag.from_edges([10, 10], cores=3)
    assert dag.simulate(workflow, 4).idle_fraction == 0.25
    assert dag.compare(workflow, 4).lower_bound == 15


def test_kinds_of_slot_are_kept_apart():
    tasks = [Task("a", 8, cores=2, runs_on="fast"), Task("b", 8, cores=2)]
    trace = dag.simulate(dag.from_tasks(tasks).copies(2), System([[Slots(4), Slots(2, 4, "fast")]]))
    assert trace.end.tolist() == [2, 8, 4, 8]


@pytest.mark.parametrize(
    ("needs", "words"),
    [
        ({"cores": 9}, "9 cores, and a node has at most 8"),
        ({"memory": "20G"}, "20 GiB of memory, and a node has at most 16 GiB"),
        ({"gpus": 2}, "2 GPUs, and a node has at most 1"),
        ({"cores": 8, "gpus": 1}, "no one node has them all"),
    ],
)
def test_a_task_that_fits_no_node_is_named(needs, words):
    system = System([Node(8, "16G"), Node(2, "8G", 1)])
    with pytest.raises(ValueError, match=f"task 'big' fits no node.*{words}"):
        dag.simulate([Task("small", 1), Task("big", 1, **needs)], system)


@pytest.mark.parametrize("needs", [{"cores": 0}, {"memory": -1}, {"gpus": np.nan}, {"memory": "4"}])
def test_bad_resources_are_refused(needs):
    with pytest.raises(ValueError, match=next(iter(needs))):
        dag.from_tasks([Task("a", 1, **needs)])


def test_wfformat_gives_cores_and_memory_and_needs_no_files(tmp_path):
    planned = [{"name": name, "id": name, "parents": [], "outputFiles": [name]} for name in "ab"]
    runs = [{"id": n, "runtimeInSeconds": 5, "coreCount": 4, "memoryInBytes": 2**32} for n in "ab"]
    workflow = {"specification": {"tasks": planned}, "execution": {"tasks": runs}}
    (path := tmp_path / "run.json").write_text(json.dumps({"workflow": workflow}))
    systems = 8, 7, System([Node(8, "6G")])
    assert [dag.simulate(path, system).makespan for system in systems] == [5, 10, 10]


def test_parallel_edges_add_their_sizes():
    graph = nx.MultiDiGraph()
    graph.add_nodes_from("ab", compute_cost=1)
    graph.add_edges_from([("a", "b", {"data_size": 3}), ("a", "b", {"data_size": 4})])
    assert dag.from_networkx(graph).graph.sent.tolist() == [7]
