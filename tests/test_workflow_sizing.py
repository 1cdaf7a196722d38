import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import algorithm_one
import networkx as nx
import numpy as np
import pytest
from synthetic_traces import GIB, true_graph, write_trace

import sched_theory as st
from sched_theory import dag
from sched_theory.model.machines import Machine, QueueRule

EXAMPLES = Path(__file__).parents[1] / "examples"
TRACE = EXAMPLES / "trace.txt"
CLUSTER = Machine("cluster", cores_per_node=16, memory_per_node=64 * GIB)
FOUR_CORES = Machine("small", cores_per_node=4)


@pytest.fixture(scope="module")
def log():
    return st.read_log(TRACE)


@pytest.fixture
def staircase(tmp_path):
    """A task of 50 s, 12 of 100 s on 2 cores, a barrier, 6 of 200 s on 4, and one of 30 s."""
    rows = [("prepare", 0, 0, 50, 1, 1)]
    rows += [("map", 50, 50 + 100 * (n // 4), 100, 2, 8) for n in range(12)]
    rows += [("reduce", 350, 350 + 200 * (n // 2), 200, 4, 2) for n in range(6)]
    rows += [("collect", 950, 950, 30, 1, 1)]
    lines = ["stage,submit,start,elapsed,cores,memory_gib", *(",".join(map(str, r)) for r in rows)]
    (tmp_path / "stairs.csv").write_text("\n".join(lines) + "\n")
    return st.read_log(tmp_path / "stairs.csv")


@pytest.mark.parametrize(
    ("scale", "nodes", "memory", "maps", "reduces"),
    [(1, 1, 64, 3, 3), (1, 2, 64, 2, 2), (1, 1, 16, 6, 3), (10, 5, 64, 6, 6), (2.5, 1, 64, 8, 8)],
)
def test_waves_between_barriers(staircase, scale, nodes, memory, maps, reduces):
    expected = 50 + 100 * maps + 200 * reduces + 30
    machine = Machine("m", cores_per_node=8, memory_per_node=memory * GIB)
    found = st.forecast(staircase, scale=scale, nodes=nodes, machine=machine)
    assert (found.tasks, found.makespan()) == (2 + 18 * scale, expected)
    system = dag.System([dag.Node(8, memory * GIB)] * nodes)
    trace = dag.simulate(dag.from_log(staircase, scale=scale), system)
    assert (len(trace.end), trace.makespan) == (found.tasks, expected)


@pytest.mark.parametrize("seed", range(5))
def test_any_workflow_is_forecast_as_the_plain_python_oracle_runs_it(seed):
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph()
    for task in range(40):
        graph.add_node(task, compute_cost=rng.uniform(1, 100), data_size=0, runs_on=["cpu"])
        graph.add_edges_from((parent, task) for parent in range(task) if rng.random() < 0.05)
    system = dag.System([2, 2])
    ran = algorithm_one.simulate(graph, [(0, 1, "cpu")] * 4, lambda task: 0, "first-free")
    last_end = max(end for _, end, _ in ran)
    for workflow in graph, dag.from_networkx(graph):
        for cluster in {"workers": 4}, {"machine": system}, {"machine": FOUR_CORES, "nodes": 1}:
            assert st.forecast(workflow, **cluster).makespan() == pytest.approx(last_end)


def test_copies_overheads_and_a_time_limit_of_a_stated_workflow():
    pipelines = dag.chain([10], [50]).copies(6)
    assert st.forecast(pipelines, workers=3).makespan() == 120
    assert st.forecast(pipelines, workers=6, startup=7, overhead=1).makespan() == 69
    assert st.forecast(pipelines, workers=3, time_limit=20).makespan() == 60
    assert [one.makespan() for one in st.forecast(pipelines, workers=[1, 6])] == [360, 60]
    advice = st.advise(pipelines, workers_per_node=3, max_nodes=1, startup=0, launcher=None)
    assert (advice.makespan, advice.walltime) == (120, 120)
    with pytest.raises(ValueError, match=r"like nodes.*dag\.simulate"):
        st.forecast(pipelines, machine=dag.System([2, 3]))


def test_simulate_treats_a_workflow_as_any_job(log):
    calls = []
    job = {"scale": 3, "workers": 20, "rng": 0}
    runs = st.simulate(log, runs=50, progress=lambda *call: calls.append(call), **job)
    assert calls[-1] == (50, 50)
    assert runs.makespan_error() == pytest.approx(runs.makespans().std(ddof=1) / 50**0.5)
    with pytest.raises(ValueError, match="p is 7"):
        st.simulate(log, p=7, **job)


def test_a_start_up_time_only_delays_each_orderer(cli):
    def policies(*more):
        return json.loads(cli("simulate", EXAMPLES / "run.json", "-n", 4, "--json", *more)[1])

    plain, delayed = policies(), policies("--startup", "10m")
    assert plain.keys() == delayed.keys()
    for one, other in zip(plain["policies"], delayed["policies"], strict=True):
        assert other["makespan"] == pytest.approx(one["makespan"] + 600)


def test_a_stage_that_was_all_killed_is_refused(staircase):
    is_reduce = staircase.kind == staircase.kinds.index("reduce")
    with pytest.raises(ValueError, match=r"every task of stage 'reduce' .* was killed"):
        st.forecast(replace(staircase, outcome=is_reduce.astype(np.int8)), workers=4)


def test_a_run_that_has_not_ended_supports_no_confidence(staircase):
    is_running = np.arange(20) == 18
    rows = {name: getattr(staircase, name)[:19] for name in ("start", "submit", "kind")}
    so_far = st.TaskLog(
        staircase.elapsed[:19],
        is_running[:19].astype(np.int8),
        running=is_running[:19],
        kinds=staircase.kinds,
        **rows,
    )
    with pytest.raises(ValueError, match="had not ended"):
        st.forecast(so_far, workers=4).makespan(confidence=0.9)


def test_a_forecast_answers_the_usual_questions(staircase):
    found = st.forecast(staircase, startup=20)
    assert found.makespan([0.5, 1]).tolist() == [370, 1000]
    assert found.completed(375) == 13 / 20
    assert found.busy(100) == 1
    cut = found.at_walltime(470)
    assert (cut.finished, cut.killed, cut.never_started) == (13, 2, 5)
    assert found.chance(found.makespan(confidence=0.9)) == pytest.approx(0.9, abs=0.005)
    assert st.forecast(staircase, workers=[1, 100]).rows()[1]["makespan"] == 380
    assert st.simulate(staircase, workers=1).makespan() == 2480
    assert pickle.loads(pickle.dumps(found)).makespan() == 1000


@pytest.mark.parametrize("nodes", [2, 3, 8])
def test_a_trace_predicts_its_own_run_and_others(tmp_path, log, nodes):
    taken = write_trace(tmp_path / "trace.txt", nodes=nodes)
    assert st.forecast(tmp_path / "trace.txt").makespan() == pytest.approx(taken, rel=0.01)
    other = st.forecast(log, nodes=nodes, machine=CLUSTER)
    assert other.makespan() == pytest.approx(taken, rel=0.05)
    assert taken < other.makespan(confidence=0.95) < 1.3 * taken


def test_the_wall_time_holds_for_new_samples(log):
    found = st.forecast(log, scale=10, nodes=6, machine=CLUSTER)
    system = dag.System([dag.Node(16, "64G")] * 6, launch_latency=4)
    truths = [dag.simulate(true_graph(240, seed), system).makespan for seed in range(1, 6)]
    assert found.makespan() == pytest.approx(np.mean(truths), rel=0.08)
    assert max(truths) < found.makespan(confidence=0.95) < 1.35 * min(truths)


def test_a_smaller_sample_and_a_wider_run_widen_the_margin(tmp_path):
    def margin(samples, nodes):
        write_trace(tmp_path / "t.txt", samples=samples)
        found = st.forecast(tmp_path / "t.txt", scale=240 / samples, nodes=nodes, machine=CLUSTER)
        return found.makespan(confidence=0.95) / found.makespan()

    assert margin(4, 2) > margin(60, 2) + 0.05 < margin(60, 16)


def test_a_fraction_keeps_whole_items(log):
    tasks = {row["stage"]: row["tasks"] for row in dag.from_log(log, scale=0.25).rows()}
    assert tasks == dict.fromkeys(tasks, 6) | {"index": 1, "report": 1}


def test_advice_is_the_best_of_all_counts(log):
    advice = st.advise(log, scale=2, machine=CLUSTER, deadline="3h")
    assert isinstance(advice, st.Advice)
    assert (advice.jobs, advice.tasks, advice.two_jobs) == (1, 242, None)
    every = [advice.campaign.figures(nodes) for nodes in range(1, 25)]
    least = min(each.node_hours for each in every if each.walltime <= 3 * 3600)
    assert advice.node_hours == pytest.approx(least, rel=0.005)
    assert json.loads(json.dumps(advice.as_dict()))["stages"][-1]["stage"] == "report"
    assert f"--nodes={advice.nodes}\n" in advice.script("slurm")
    assert "--cpus-per-task=16" in advice.script("slurm")


def test_a_workflow_is_not_split_into_jobs(log):
    with pytest.raises(st.InfeasibleError, match=r"--max-walltime \d.*critical path"):
        st.advise(log, machine=CLUSTER, max_walltime="30m")
    with pytest.raises(st.InfeasibleError, match="--once names any"):
        st.advise(log, scale=2, machine=CLUSTER, max_walltime="30m", max_nodes=3)
    small = replace(CLUSTER, queues=(QueueRule("short", 1, 2, 3 * 3600),))
    with pytest.raises(st.InfeasibleError, match="nothing fits the queue rules: on 2 nodes"):
        st.advise(log, machine=small)


def test_the_limit_is_named(log, staircase):
    def limit(of, nodes, **node):
        return st.forecast(of, nodes=nodes, machine=replace(CLUSTER, **node)).limit

    tight = limit(log, 2)
    assert (tight.name, tight.stages, list(tight.lean_memory)) == ("memory", ("align",), ["align"])
    assert tight.lean_memory["align"] == 1.2 * 7 * GIB
    roomy = st.forecast(log, nodes=2, machine=replace(CLUSTER, memory_per_node=999 * GIB))
    saved = 1 - roomy.makespan() / st.forecast(log, nodes=2, machine=CLUSTER).makespan()
    assert tight.memory_saving == pytest.approx(saved, abs=0.03)
    assert roomy.limit.name == "cores"
    wide = limit(staircase, 9)
    assert (wide.name, wide.critical_path, wide.useful_nodes) == ("critical path", 380, 2)
    with_gpus = replace(staircase, gpus=np.ones(20))
    assert limit(with_gpus, 1, gpus_per_node=1).name == "gpus"


def test_a_straggler_makes_a_barrier_the_limit(staircase):
    late = staircase.start >= 350
    slow = np.arange(20) == 12
    times = {name: getattr(staircase, name) + 900 * late for name in ("submit", "start")}
    log = replace(staircase, **times, elapsed=staircase.elapsed + 900 * slow, end=None, held=None)
    assert st.forecast(log).limit.name == "barrier"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"tasks": 500}, "--scale.*--name 'align'"),
        ({"fraction": 0.9}, "fraction"),
        ({"policy": "longest-first"}, "policy"),
        ({"scale": 0}, "scale is 0"),
        ({"scale": float("nan")}, "scale is nan"),
        ({"scale": 1e6}, "smaller scale"),
        ({"confidence": 0.99999}, "at most 0.999"),
        ({"machine": replace(CLUSTER, memory_per_node=20 * GIB)}, r"'align \(sample.*24 GiB of"),
        ({"machine": replace(CLUSTER, memory_per_node=0)}, "'align'.*memory_per_node"),
        ({"machine": Machine("old", workers_per_node=16)}, "cores_per_node"),
    ],
)
def test_what_cannot_be_done_says_what_to_give(log, given, words):
    with pytest.raises(ValueError, match=words):
        st.advise(log, **{"machine": CLUSTER} | given)


@pytest.mark.slow
def test_scale_needs_items(log):
    with pytest.raises(ValueError, match="no items to scale"):
        dag.from_log(log, scale=2, once="*")
    with pytest.raises(ValueError, match="--tasks"):
        st.advise(EXAMPLES / "pilot.csv", scale=2)


def test_one_stage_is_still_a_pilot(log):
    assert st.forecast(log.select("align"), tasks=100, workers=10).tasks == 100


@pytest.mark.slow
def test_independent_tasks_do_not_load_the_simulator():
    code = "import sys, sched_theory as st; st.forecast(sys.argv[1], tasks=10**6, workers=10**4)"
    code += "; sys.exit('sched_theory.dag' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, EXAMPLES / "sacct.txt"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["predict", "simulate", "size"])
def test_the_commands_take_a_trace(cli, command):
    words = command, TRACE, "--scale", 2, "--machine", EXAMPLES / "cluster.toml", "--json"
    status, out, err = cli(*words, "--waits-for", "sort=align", "--once", "stats")
    assert status == 0, err
    stages = {row["stage"]: row for row in json.loads(out)["stages"]}
    assert (stages["sort"]["waits_for"], stages["sort"]["tasks"]) == ({"align": "all"}, 48)
    assert stages["stats"]["tasks"] == 24
    workers = ["--workers", 10] * (command != "size")
    assert "--scale" in cli(command, TRACE, "--tasks", 500, *workers)[2]
    assert cli(command, TRACE, "--tasks", 500, "--name", "*", *workers)[0] == 0


@pytest.mark.parametrize(
    ("name", "cores", "memory", "nodes", "minutes"),
    [
        ("rangeland-3-nodes.txt", 7, 14.5, 3, 1671),
        ("rangeland-10-nodes.txt", 7, 14.5, 10, 555),
        ("rnaseq-7-nodes.csv", 24, 120, 7, 216),
    ],
)
def test_a_real_trace_on_its_own_nodes(shared_logs, name, cores, memory, nodes, minutes):
    machine = Machine("own", cores_per_node=cores, memory_per_node=memory * GIB)
    found = st.forecast(shared_logs / "workflows" / name, machine=machine)
    assert found.nodes == nodes
    assert found.makespan() / 60 == pytest.approx(minutes, rel=0.03)
    assert minutes < found.makespan(confidence=0.95) / 60 < 1.3 * minutes
