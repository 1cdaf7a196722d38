import gzip
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as some
from test_limits import only_our_errors

import sched_theory as st
from sched_theory import dag

FILES = {"a": [("output", "x", 100), ("output", "y", 900)], "b": [("input", "x", 100)]}


def instance(version):
    """Task a (3 s) writes 1,000 bytes, of which its child b (4 s) reads 100."""
    if version >= 1.5:
        tasks = [
            {"id": "a", "name": "make_01", "children": ["b"], "outputFiles": ["x", "y"]},
            {"id": "b", "name": "use_01", "parents": [], "inputFiles": ["x"]},
        ]
        files = [{"id": name, "sizeInBytes": size} for _, name, size in FILES["a"]]
        runs = [{"id": "b", "runtimeInSeconds": 4}, {"id": "a", "runtimeInSeconds": 3}]
        return {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    time, size = ("runtimeInSeconds", "sizeInBytes") if version == 1.4 else ("runtime", "size")
    tasks = [
        {"name": name, time: seconds, "parents": parents}
        | {"files": [{"link": link, "name": file, size: n} for link, file, n in FILES[name]]}
        for name, seconds, parents in [("a", 3, []), ("b", 4, ["a"])]
    ]
    return {"jobs" if version < 1.3 else "tasks": tasks}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("version", [1.2, 1.3, 1.4, 1.5])
def test_a_child_fetches_only_the_files_it_reads(tmp_path, version, encoding):
    path = tmp_path / "run.json"
    path.write_text(json.dumps({"workflow": instance(version)}), encoding)
    system = dag.System([1, 1], bandwidth=10)
    trace = dag.simulate(path, system, mapper=lambda task, free, inputs: free[task.stage])
    assert trace.end.tolist() == [3, 3 + 10 + 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"workflow": {"tas', "not whole JSON"),
        ("[" * 100_000, "not whole JSON"),
        ("[1]", "not WfFormat"),
        ('{"workflow": {"specification": {}}}', "'execution' is missing"),
        ('{"workflow": {"tasks": [{"name": "a"}]}}', "'a' has no run time"),
        ('{"workflow": {"tasks": [{"name": "a", "runtime": 1, "parents": ["z"]}]}}', "parent 'z'"),
        ('{"workflow": {"tasks": [{"name": "a", "runtime": 1, "children": ["z"]}]}}', "child 'z'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(ValueError, match=f"run.json: .*{message}"):
        dag.read_wfformat(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("name", "tasks", "work"),
    [
        ("1000genome-22ch", 902, 53409.625),
        ("bwa-small-v1.2", 104, 379.989),
        ("seismology-1000p-v1.3", 1001, 538.433),
    ],
)
def test_real_workflows_lie_between_their_work_and_critical_path(shared_logs, name, tasks, work):
    workflow = dag.read_wfformat(shared_logs / f"wfformat-{name}.json")
    assert dag.simulate(workflow, 1).makespan == pytest.approx(work, abs=1e-3)
    wide = dag.simulate(workflow, tasks)
    assert len(wide.end) == tasks
    assert wide.elapsed.max() < wide.makespan == pytest.approx(workflow.critical_path)


def test_the_command_line_compares_policies(cli, tmp_path):
    path = tmp_path / "run.json"
    path.write_text(json.dumps({"workflow": instance(1.5)}))
    status, printed, _ = cli("simulate", path, "--workers", 2, "--copies", 3, "--json")
    found = {row["orderer"]: row["makespan"] for row in json.loads(printed)["policies"]}
    assert (status, found["fifo"], found["longest-first"]) == (0, 11, 14)
    network = "--workers", 2, "--workers-per-node", 1, "--bandwidth", 10
    assert "data-locality" in cli("simulate", path, *network)[1]
    status, _, errors = cli("simulate", path, *network, "--tasks", 5)
    assert (status, "--bandwidth is for a workflow" in errors) == (2, True)


def test_a_workflow_is_read_within_the_memory_limit(tmp_path, monkeypatch):
    path = tmp_path / "run.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"workflow": instance(1.5)}).encode() + b" " * 10**5))
    assert dag.read_wfformat(path).critical_path == 7
    monkeypatch.setattr("sched_theory._core.memory.memory_allowed", lambda: 10**6)
    with pytest.raises(ValueError, match="GiB of memory"):
        dag.read_wfformat(path)


ODD = [None, True, -1, 0, 1e-320, 1e99, 1e308, 10**400, math.nan, math.inf, "", "a", "b", "5"]
ODD += ["\ud800", [], [[]], [1, 2], ["a", "b"], {}, {"a": 1}]


def places(value):
    """Every container in a JSON value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(version=some.sampled_from([1.2, 1.4, 1.5]), data=some.data())
def test_any_instance(tmp_path_factory, version, data):
    workflow = instance(version)
    path = tmp_path_factory.getbasetemp() / "odd.json"
    path.write_text(json.dumps({"workflow": workflow}))
    assert dag.simulate(path, 1).makespan == st.read_log(path).elapsed.sum() > 0
    spots = places(workflow)
    for spot in data.draw(some.lists(some.integers(0, len(spots) - 1), min_size=1, max_size=2)):
        container, key = spots[spot]
        container[key] = data.draw(some.sampled_from(ODD))
    path.write_text(json.dumps({"workflow": workflow}))
    with only_our_errors():
        assert 0 <= st.read_log(path).elapsed.sum() < math.inf
    with only_our_errors():
        comparison = dag.compare(path, dag.System([1, 1], bandwidth=1e-9), mappers=dag.MAPPERS)
        assert all(0 <= row.makespan < math.inf for row in comparison.runs)
        assert "nan" not in repr(comparison)


def test_an_extra_field_of_a_run_does_not_replace_the_tasks_files(tmp_path):
    workflow, path = instance(1.5), tmp_path / "run.json"
    workflow["execution"]["tasks"][1]["outputs"] = {}
    path.write_text(json.dumps({"workflow": workflow}))
    assert dag.read_wfformat(path).data_size.tolist() == [[1000, 0]]
