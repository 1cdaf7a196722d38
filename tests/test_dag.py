import gc
import itertools
import math
import tracemalloc
from functools import partial
from types import SimpleNamespace
from unittest import mock

import algorithm_one
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as hs

import sched_theory as st
from sched_theory import dag
from sched_theory.dag import Slots, System, Task
from sched_theory.kernels import event_queue
from sched_theory.kernels.sorting import stable_order

amounts = hs.sampled_from([0.0, 1.0, 1.0, 2.0, 3.0]) | hs.floats(0, 100)
speeds = hs.sampled_from([0.5, 1.0, 1.0, 3.0])
OWN_MAPPERS = {
    "last-free": lambda task, free, inputs: free[-1],
    "fastest": lambda task, free, inputs: max(free, key=lambda slot: slot.power),
    "data-locality": lambda task, free, inputs: max(free, key=lambda s: inputs.get(s.node, 0)),
}


@hs.composite
def graphs(draw, kinds):
    size, graph = draw(hs.integers(1, 12)), nx.DiGraph()
    for task in range(size):
        runs_on = draw(hs.sets(hs.sampled_from(kinds), min_size=1))
        graph.add_node(task, compute_cost=draw(amounts), data_size=draw(amounts), runs_on=runs_on)
    rank, tasks = draw(hs.permutations(range(size))), hs.integers(0, size - 1)
    for one, other in draw(hs.lists(hs.tuples(tasks, tasks), max_size=20)):
        if one != other:
            part = draw(hs.fixed_dictionaries({}, optional={"data_size": amounts}))
            graph.add_edge(*sorted([one, other], key=rank.__getitem__), **part)
    return graph


@hs.composite
def topologies(draw, nodes):
    """Connected, with a switch and a few loops."""
    places, graph = draw(hs.permutations([*range(nodes), "switch"])), nx.Graph()
    for i, place in enumerate(places[1:], 1):
        for other in draw(hs.lists(hs.sampled_from(places[:i]), min_size=1, max_size=2)):
            graph.add_edge(place, other, bandwidth=draw(speeds))
    return graph


@hs.composite
def runs(draw):
    groups = hs.builds(Slots, hs.integers(1, 3), speeds, hs.sampled_from(["cpu", "cpu", "gpu"]))
    nodes = draw(hs.lists(hs.lists(groups, min_size=1, max_size=2), min_size=1, max_size=5))
    slots = [(n, g.power, g.kind) for n, on in enumerate(nodes) for g in on for _ in range(g.count)]
    kinds = sorted({kind for _, _, kind in slots})
    parts = draw(hs.lists(hs.tuples(graphs(kinds), hs.integers(1, 4)), min_size=1, max_size=2))
    topology = draw(hs.none() | topologies(len(nodes)))
    latency, rate = draw(hs.sampled_from([0, 0, 0.5])), draw(hs.sampled_from([math.inf, 2]))
    return (
        [dag.from_networkx(graph).copies(copies) for graph, copies in parts],
        System(nodes, topology, launch_latency=latency, launch_rate=rate),
        nx.disjoint_union_all(graph for graph, copies in parts for _ in range(copies)),
        slots,
        (topology, latency, rate),
    )


def rows(trace):
    return list(zip(trace.start, trace.end, trace.worker, strict=True))


@pytest.mark.slow
@settings(max_examples=4 * settings.default.max_examples)
@given(runs(), hs.sampled_from(list(dag.ORDERERS)), hs.sampled_from([0, 2, 4096]))
def test_matches_algorithm_one_bit_for_bit(run, orderer, crowd):
    workflows, system, graph, slots, rest = run
    key = partial(algorithm_one.key_of, orderer, graph)
    for name, mapper in [*zip(dag.MAPPERS, dag.MAPPERS, strict=True), *OWN_MAPPERS.items()]:
        with mock.patch.object(event_queue, "LEAST_CROWD", crowd):
            trace = dag.simulate(workflows, system, orderer=orderer, mapper=mapper)
        assert rows(trace) == algorithm_one.simulate(graph, slots, key, name, *rest)


@pytest.mark.parametrize("spare", [0, 1])
def test_a_large_system_runs_as_schedule_does_even_if_the_sampled_slots_are_idle(spare):
    times = np.random.default_rng(0).gamma(2, 50, 100_000)
    system = System([[Slots(spare, kind="gpu"), Slots(30)]] * 600)
    trace = dag.simulate(dag.from_edges(times), system)
    assert np.array_equal(trace.end, st.schedule(times, 30 * 600).end)


@given(runs(), hs.sampled_from(list(dag.ORDERERS)), hs.sampled_from(dag.MAPPERS))
def test_no_dependency_slot_transfer_or_launch_is_violated(run, orderer, mapper):
    workflows, system, graph, slots, (topology, latency, rate) = run
    trace = dag.simulate(workflows, system, orderer=orderer, mapper=mapper)
    for parent, child in graph.edges:
        width = algorithm_one.widest(topology, trace.node[parent], trace.node[child])
        arrival = trace.end[parent] + latency + algorithm_one.sent(graph, parent, child) / width
        assert trace.start[child] >= arrival
    for task, slot in enumerate(trace.worker):
        assert slots[slot][2] in graph.nodes[task]["runs_on"]
        assert trace.elapsed[task] == graph.nodes[task]["compute_cost"] / slots[slot][1]
    for slot in set(trace.worker):
        spans = sorted((start, end) for start, end, on in rows(trace) if on == slot)
        assert all(one[1] <= other[0] for one, other in itertools.pairwise(spans))
    assert (np.sort(trace.start) >= latency + np.arange(len(graph)) / rate).all()


@pytest.mark.parametrize("slots", [1, 64, 65, 5000, 9000])
@pytest.mark.parametrize("shape", [np.asarray, np.ceil, np.sort, np.ones_like, np.floor])
def test_independent_tasks_give_what_schedule_gives(slots, shape):
    times = shape(np.random.default_rng(slots).pareto(1.1, 40_000))
    for workflow in dag.from_edges(times), dag.chain(times):
        trace, run = dag.simulate(workflow, slots), st.schedule(times, slots)
        assert np.array_equal([trace.start, trace.end], [run.start, run.end])
        assert np.array_equal(trace.worker, run.worker)
        assert trace.idle == pytest.approx(run.idle, abs=1e-5)


@given(hs.lists(amounts, min_size=1), hs.integers(1, 5))
def test_tasks_of_no_length_run_when_and_where_schedule_runs_them(times, slots):
    assert rows(dag.simulate(dag.from_edges(times), slots)) == rows(st.schedule(times, slots))


def test_locality_on_many_slots_matches_the_same_rule_as_a_function():
    cost = np.random.default_rng(0).exponential(size=(2, 600))
    job = dag.chain(*cost, data_size=1), System([7] * 70, bandwidth=1)
    built_in = dag.simulate(*job, mapper="data-locality")
    assert rows(built_in) == rows(dag.simulate(*job, mapper=OWN_MAPPERS["data-locality"]))
    assert built_in.makespan < dag.simulate(*job, mapper=OWN_MAPPERS["last-free"]).makespan


@pytest.mark.parametrize(
    "key",
    [
        lambda task: (task.stage, -task.parent_cost),
        lambda task: [task.kind, 1 / (1 + task.parent_cost)],
        lambda task: (1, -task.parent_cost) if task.stage else (0, 0),
        lambda task: (1, -task.parent_cost) if task.stage else (0,),
        lambda task: -task.parent_cost if task.name.endswith("2") else -math.inf,
        lambda task: f"{task.name} {99 - int(task.parent_cost):02}",
        lambda task: 2**70 + 100 * int(task.stage) - int(task.parent_cost),
    ],
)
def test_any_key_function_orders_as_python_sorts_it(key):
    workflow = dag.chain(*np.random.default_rng(0).integers(1, 30, (2, 400)))
    expected = dag.simulate(workflow, 7, orderer="two-stage")
    assert rows(dag.simulate(workflow, 7, orderer=key)) == rows(expected)


@pytest.mark.parametrize(
    "key",
    [
        lambda t: (1, -t.compute_cost),
        lambda t: 0.3 * t.critical_path - t.compute_cost / (1 + t.index),
        lambda t: str(t.name)[::-1],
        lambda t: t.compute_cost > 15,
        lambda t: -t.index * 2**62 + t.index % 3,
        lambda t: (t.index + 2**70 - 2**70) % 7,
    ],
)
def test_one_worker_takes_tasks_in_the_order_that_python_sorts_their_keys(key):
    costs = np.random.default_rng(0).integers(1, 30, 400).tolist()
    tasks = [
        SimpleNamespace(index=n, name=n, compute_cost=cost, critical_path=cost)
        for n, cost in enumerate(costs)
    ]
    trace = dag.simulate(dag.from_edges(costs), 1, orderer=key)
    assert trace.start.argsort().tolist() == [task.index for task in sorted(tasks, key=key)]


def test_a_key_that_divides_by_zero_raises_as_in_python():
    with pytest.raises(ZeroDivisionError):
        dag.simulate(dag.chain([1, 2], [3, 4]), 1, orderer=lambda task: 1 / task.parent_cost)


def test_a_key_that_ignores_its_task_is_asked_once_a_task():
    countdown = itertools.count(0, -1)
    trace = dag.simulate(dag.from_edges([1, 1, 1]), 1, orderer=lambda task: next(countdown))
    assert trace.start.tolist() == [2, 1, 0]


@given(hs.lists(hs.floats(allow_nan=False) | hs.integers(-9, 9).map(lambda k: 1 + k * 2e-16)))
def test_stable_order_is_numpys(values):
    values = np.array(values, float)
    assert np.array_equal(stable_order(values), values.argsort(kind="stable"))


def test_the_trace_is_a_log():
    pair = dag.from_tasks([Task("b", "1m", parents="a"), Task("a", 10)])
    trace = dag.simulate([pair.copies(2, compute_cost={"a": [1, 2]}), dag.from_edges([5])], 9)
    assert isinstance(trace, st.TaskLog)
    assert trace.durations.tolist() == [60, 1, 60, 2, 5]
    assert [trace.kinds[kind] for kind in trace.kind] == ["b", "a", "b", "a", "task"]
    assert trace.pipeline.tolist() == [0, 0, 1, 1, 2]
    assert (trace.makespan, trace.idle) == (62, 9 * 62 - 128)


def test_copies_need_no_object_a_task():
    def peak(copies):
        tracemalloc.start()
        dag.simulate(dag.chain([1], [2]).copies(copies), 100, orderer="two-stage")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(100_000) < 100 * 200_000


ONE = dag.from_edges([1])
APART = nx.Graph([(0, 1, {"bandwidth": 1})])
LOOP = [Task(n, 1, parents=p) for n, p in ["xc", "ac", "ba", "cb"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dag.from_tasks(LOOP), "cycle, 'c' -> 'a' -> 'b' -> 'c'"),
        (lambda: dag.from_edges([1], [(0, 0)]), "cycle, 0 -> 0"),
        (lambda: dag.from_tasks([Task("a", 1, parents=["z"])]), "'a' has the parent 'z'"),
        (lambda: dag.from_tasks([Task("a", 1), Task("a", 2)]), "two tasks are named 'a'"),
        (lambda: dag.from_tasks([Task("a", 1), Task("b", -1)]), "compute_cost of task 'b' is -1"),
        (lambda: dag.from_tasks([Task("a", math.nan)]), "task 'a' is nan"),
        (lambda: dag.from_tasks([]), "no tasks"),
        (lambda: dag.from_edges([1, 1], [(0, 2)]), "names task 2"),
        (lambda: dag.from_networkx(nx.DiGraph([(1, 2)])), "task 1 has no compute_cost"),
        (lambda: dag.from_networkx(APART), "undirected"),
        (lambda: dag.chain([1, 2], [1]), "2 and 1 run times"),
        (lambda: ONE.copies(3, compute_cost={0: [1, 2]}), r"task 0 has shape \(2,\)"),
        (lambda: ONE.copies(3, data_size={"z": 1}), "'z', which is no task"),
        (lambda: ONE.copies(10**12), "at most"),
        (lambda: dag.simulate([Task("a", 1, runs_on="gpu")], 4), "no slot can run task 'a'"),
        (lambda: dag.simulate(ONE, System([[Slots(0), Slots(1, kind="gpu")]])), "no slot can"),
        (lambda: System([1, 1, 1], APART), "no route between nodes 0 and 2"),
        (lambda: System([1, 1], nx.path_graph(2)), "bandwidth of link 0 - 1 is None"),
        (lambda: System([Slots(1, power=0)]), "power is 0"),
        (lambda: System([1], launch_rate=0), "launch_rate is 0"),
        (lambda: dag.simulate(ONE, 0), "slots is 0"),
        (lambda: dag.simulate([], 1), "no workflow"),
        (lambda: dag.simulate(ONE, 1, orderer="best"), "unknown orderer 'best'"),
        (lambda: dag.simulate(ONE, 1, orderer=lambda task: math.nan), "task 0 is nan"),
        (lambda: dag.simulate(ONE.copies(2), 1, orderer=lambda task: None), "cannot be sorted"),
        (lambda: dag.simulate(ONE, 1, mapper=lambda *_: None), "mapper chose None"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_garbage_is_collected_in_a_users_generator_and_after_an_error():
    seen = []
    tasks = (seen.append(gc.isenabled()) or Task("twin", 1) for _ in range(2))
    with pytest.raises(ValueError, match="two tasks are named 'twin'"):
        dag.from_tasks(tasks)
    assert [*seen, gc.isenabled()] == [True] * 3
