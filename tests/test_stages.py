import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from synthetic_traces import write_trace

import sched_theory as st
from sched_theory.timeline.engines import engine_in
from sched_theory.timeline.stages import stage_graph, workflow_in


def links(graph):
    return {(graph.names[k.earlier], k.how, graph.names[k.later]) for k in graph.direct_links}


def table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return st.read_log(path)


@pytest.mark.parametrize(("nodes", "seed"), [(2, 0), (3, 1), (6, 2), (20, 3)])
def test_the_true_links_are_found(tmp_path, nodes, seed):
    write_trace(tmp_path / "trace.txt", nodes=nodes, seed=seed)
    graph = workflow_in(st.read_log(tmp_path / "trace.txt"))
    found = links(graph)
    assert {link for link in found if link[1] == "item"} - {("stats", "item", "call")} <= {
        ("trim", "item", "align"),
        ("align", "item", "stats"),
        ("align", "item", "sort"),
    }
    assert found >= {
        ("trim", "item", "align"),
        ("index", "all", "align"),
        ("align", "item", "sort"),
        ("sort", "all", "call"),
        ("call", "all", "report"),
    }
    assert {graph.names[link.later] for link in graph.barriers} == {"align", "call", "report"}
    assert {n for n, grows in zip(graph.names, graph.grows, strict=True) if not grows} == {
        "index",
        "report",
    }
    engine = engine_in(graph)
    assert engine.handover + engine.lag == pytest.approx(4, abs=0.01)


def test_the_stages_of_a_single_sample_grow(tmp_path):
    write_trace(tmp_path / "trace.txt", samples=1)
    assert sum(workflow_in(st.read_log(tmp_path / "trace.txt")).grows) == 5


def test_a_barrier_shows_in_starts_alone(tmp_path):
    rng, rows, began = np.random.default_rng(0), [], 0
    for stage in "map", "reduce":
        run = st.schedule(rng.uniform(100, 900, 40), 8)
        rows += [(stage, began + s, began + e) for s, e in zip(run.start, run.end, strict=True)]
        began += run.end.max() + 2
    graph = workflow_in(table(tmp_path / "log.csv", "stage,start,end", rows))
    assert links(graph) == {("map", "all", "reduce")}


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 8, 200])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("kinds", [2, 5, 120])
def test_unrelated_jobs_are_no_workflow(tmp_path, workers, is_shuffled, kinds):
    rng = np.random.default_rng(kinds)
    names = [
        f"{chr(97 + k % 26) * (1 + k // 26)}x_{n}"
        for k in range(kinds)
        for n in range(240 // kinds)
    ]
    names = rng.permutation(names) if is_shuffled else names
    run = st.schedule(rng.lognormal(6, 0.5, len(names)), workers)
    rows = zip(names, (name.split("_")[0] for name in names), run.start, run.end, strict=True)
    assert workflow_in(table(tmp_path / "log.csv", "name,stage,start,end", rows)) is None


def test_numbered_chains_stay_pipelines(tmp_path):
    stages = np.random.default_rng(0).uniform(50, 500, (3, 60))
    trace = st.dag.simulate(st.dag.chain(*stages), 8)
    rows = zip(trace.pipeline, trace.kind, trace.start, trace.end, strict=True)
    log = table(tmp_path / "log.csv", "pipeline,stage,start,end", rows)
    assert stage_graph(log).is_chains
    assert workflow_in(log) is None


def test_corrections_replace_what_was_inferred(tmp_path):
    write_trace(tmp_path / "trace.txt")
    log = st.read_log(tmp_path / "trace.txt")
    graph = stage_graph(log, {"sort": ["align"]}, {"call": "sort"}, once="stats")
    assert {link for link in links(graph) if link[2] in ("sort", "call")} == {
        ("align", "all", "sort"),
        ("sort", "item", "call"),
    }
    assert not graph.grows[graph.names.index("stats")]
    for wrong, words in [
        (({"trim": "call"},), "in a circle"),
        (({}, {"report": "index"}), "shares no items"),
        (({"trim": "nothing"},), "no task has the name"),
    ]:
        with pytest.raises(ValueError, match=words):
            stage_graph(log, *wrong)


def test_parsl_lists_its_dependencies(tmp_path):
    with closing(sqlite3.connect(tmp_path / "monitoring.db")) as db:
        db.executescript((Path(__file__).parent / "logs" / "parsl.sql").read_text())
        db.execute("UPDATE task SET task_depends = '0,2,11' WHERE task_id = 12")
        db.commit()
    log = st.read_log(tmp_path / "monitoring.db")
    assert log.dependencies.tolist() == [[log.task[0], log.task[4]], [log.task[2], log.task[4]]]


def test_wfformat_lists_its_dependencies():
    graph = workflow_in(st.read_log(Path(__file__).parents[1] / "examples" / "run.json"))
    assert links(graph) == {("split", "all", "align"), ("align", "all", "merge")}


def test_snakemake_is_ordered_by_job_ids_and_joined_by_wildcards(tmp_path):
    jobs = [("merge", {})]
    for sample in "ab":
        jobs += [("sort", {"s": sample}), *(("align", {"s": sample, "lane": n}) for n in "12")]
    jobs.insert(3, ("index", {}))
    for number, (rule, wildcards) in enumerate(jobs, 1):
        row = {"s": 9.0 + number, "h:m:s": "0:00:09", "jobid": number, "rule_name": rule}
        line = json.dumps(row | {"wildcards": wildcards, "threads": 2})
        (tmp_path / f"{number}.jsonl").write_text(f"{line}\n" * 2)
    graph = workflow_in(st.read_log(tmp_path))
    assert links(graph) == {
        ("index", "all", "align"),
        ("align", "item", "sort"),
        ("sort", "all", "merge"),
    }
    assert len(graph.stage) == len(jobs)


def test_real_logs(shared_logs):
    logs = ["sacct-fixed-width-10k.txt", "sacct-gcm-start-end-only.txt", "swf-hpc2n.swf"]
    for name in *logs, "parallel-lepton-zoo.tsv", "pbs-ncar-pbspro.log":
        assert workflow_in(st.read_log(shared_logs / name)) is None
    trace = shared_logs / "nextflow-openproblems-human.txt"
    assert workflow_in(st.read_log(trace))
    assert workflow_in(st.read_log(trace, name="run_method")) is None
    graph = workflow_in(st.read_log(shared_logs / "workflows" / "rangeland-3-nodes.txt"))
    short = {tuple(part.split(":")[-1] for part in link) for link in links(graph)}
    assert short >= {
        ("preprocess", "all", "mergeBOA"),
        ("mergeBOA", "all", "processHigherLevel"),
        ("processHigherLevel", "ended", "processPyramid"),
    }


def test_a_run_in_progress_is_a_workflow(tmp_path):
    write_trace(path := tmp_path / "trace.txt")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:60]))
    assert ("trim", "item", "align") in links(workflow_in(st.read_log(path)))
