"""Snakemake's own log and plain benchmarks, and the graphs that engines draw.

The two logs are those of Snakemake 7.32 and 9.27 on a synthetic workflow of sleeps. The graphs are
synthetic, in the forms of Snakemake's output and of Nextflow's renderers.
"""

from pathlib import Path

import pytest
import synthetic_engines as engines
from synthetic_engines import Setting, Stage

import sched_theory as st
from sched_theory import dag

LOGS = Path(__file__).parent / "logs"
RULES = {"trim": 120, "align": 3600, "count": 600}
GRAPHS = {
    "snakemake.dot": """digraph snakemake_dag {
    node[shape=box, style=rounded, fontname=sans];
\t0[label = "all", color = "0.11 0.6 0.85", style="rounded"];
\t1[label = "count", color = "0.33 0.6 0.85", style="rounded"];
\t2[label = "align", color = "0.44 0.6 0.85", style="rounded"];
\t3[label = "trim\\ns: liver", color = "0.00 0.6 0.85", style="rounded"];
\t1 -> 0\n\t2 -> 1\n\t3 -> 2\n}""",
    "snakemake.mmd": """---\ntitle: DAG\n---\nflowchart TB
\tid0[all]\n\tid1[count]\n\tid2[align]\n\tid3[trim]
\tstyle id0 fill:#D9AD57,stroke-width:2px
\tid1 --> id0\n\tid2 --> id1\n\tid3 --> id2""",
    "nextflow.dot": """digraph "dag" {
v0 [shape=point,label="",fixedsize=true,width=0.1,xlabel="Channel.fromPath"];
v1 [label="trim"];\nv0 -> v1 [label="reads"];
v2 [shape=circle,label="",fixedsize=true,width=0.1,xlabel="count"];\nv1 -> v2;
v3 [label="skipped"];\nv2 -> v3;
v4 [label="align"];\nv3 -> v4 [label="count"];
v5 [label="count"];\nv4 -> v5;\n}""",
    "nextflow.html": """<html><body><pre class="mermaid" style="text-align: center;">
flowchart TB
    subgraph " "
    v0["Channel.fromPath"]
    end
    subgraph "MAIN [MAIN]"
    v1(["trim"])
    v2(( ))
    v4([align])
    end
    v5([count])
    v0 --> v1\n    v1 --&gt; v2\n    v2 -->|reads| v4\n    v4 --> v5
</pre></body></html>""",
}


def benchmarks(folder, layout="{rule}/{sample}.tsv", samples=("liver", "lung_1", "lung_2", "skin")):
    for rule, time in RULES.items():
        for number, sample in enumerate(samples):
            path = folder / layout.format(rule=rule, sample=sample)
            path.parent.mkdir(parents=True, exist_ok=True)
            row = f"{time + number}\t0:00:00\t900\t190\n"
            path.write_text("s\th:m:s\tmax_rss\tmean_load\n" + 2 * row)
    return folder


def links(workflow):
    return {
        (k, how, row["stage"]) for row in workflow.rows() for k, how in row["waits_for"].items()
    }


@pytest.mark.parametrize(("version", "tally"), [(7, "Counting"), (9, "tally")])
def test_snakemakes_own_log(version, tally):
    log = st.read_log(LOGS / f"snakemake-{version}.log")
    assert sorted(log.durations) == [1, 1, 1, 2, 2, 2, 2, 3, 4, 4, 4]
    assert (log.failed.tolist(), log.waiting, log.host_cores) == ([4], 0, 4)
    workflow = dag.from_log(log)
    assert links(workflow) == {
        ("index", "all", "align"),
        ("trim", "listed", "align"),
        ("align", "listed", tally),
        (tally, "all", "merge"),
    }
    align = next(row for row in workflow.rows() if row["stage"] == "align")
    assert (align["tasks"], align["cores"], align["memory"]) == (4, 2, 2e9)
    assert st.forecast(log).makespan() == pytest.approx(log.end.max() - log.start.min(), abs=0.5)


def test_snakemakes_log_of_a_run_in_progress(tmp_path):
    text = (LOGS / "snakemake-9.log").read_text()
    (path := tmp_path / "log").write_text(text[: text.index("Finished jobid: 3 ")])
    log = st.read_log(path)
    assert (len(log.durations), log.running.sum(), log.waiting) == (5, 2, 4)
    assert st.read_log(path, name="align").waiting == 0
    left = st.eta(path, pilot=LOGS / "snakemake-9.log")
    assert (left.state.done, len(left.state.ages), left.scale) == (5, 2, 1)
    assert left.makespan(confidence=0.5) == pytest.approx(11, rel=0.3)


def test_a_dry_run_is_refused(tmp_path):
    (path := tmp_path / "log").write_text("Building DAG of jobs...\nNothing to be done.\n")
    with pytest.raises(ValueError, match="no job that started"):
        st.read_log(path)


@pytest.mark.parametrize(
    "layout", ["{rule}/{sample}.tsv", "{sample}/{rule}.tsv", "{sample}.{rule}.benchmark.txt"]
)
def test_plain_benchmarks_are_a_workflow(tmp_path, layout):
    forecast = st.forecast(benchmarks(tmp_path, layout), scale=10, workers=40)
    assert {row["stage"]: (row["tasks"], row["cores"]) for row in forecast.workflow.rows()} == (
        dict.fromkeys(RULES, (40, 2))
    )
    assert forecast.makespan() == sum(RULES.values()) + 9


def test_corrections_order_rules_that_have_no_times(tmp_path):
    folder = benchmarks(tmp_path, samples=["s0", "s1", "s2"])
    workflow = dag.from_log(folder, follows={"align/s": "trim/s", "count": "align"})
    assert links(workflow) == {("trim", "item", "align"), ("align", "item", "count")}
    assert len(st.read_log(folder, name="align/s").elapsed) == 6
    with pytest.raises(ValueError, match="in a circle"):
        dag.from_log(folder, follows={"align": "trim", "trim": "align"})


@pytest.mark.parametrize("name", GRAPHS)
def test_the_engines_graph_gives_the_links(tmp_path, name):
    (graph := tmp_path / name).write_text(GRAPHS[name])
    workflow = dag.from_log(benchmarks(tmp_path / "benchmarks"), dag=graph)
    assert links(workflow) == {("trim", "item", "align"), ("align", "item", "count")}
    assert f"The links come from {name}." in str(workflow)


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_leaves_no_false_link(tmp_path, seed):
    """On one small machine, the times alone suggest many."""
    stages = engines.random_pipeline(seed)
    tasks = engines.run(stages, 12, Setting(nodes=1, cores=8, is_local=True), seed)
    true = {(parent, stage.name) for stage in stages for parent in stage.follows + stage.awaits}
    lines = [f'{stage.name} [label="{stage.name}"]' for stage in stages]
    (graph := tmp_path / "dag.dot").write_text("\n".join(lines + [f"{a} -> {b}" for a, b in true]))
    workflow = dag.from_log(engines.write(tmp_path / "trace.txt", tasks), dag=graph)
    shown = {(earlier, later) for earlier, _, later in links(workflow)}
    assert {link for link in true if link[1] != "report"} <= shown <= true
    assert not workflow.stage_graph.doubtful


def test_stages_of_one_name_in_two_subworkflows(tmp_path):
    stages = [Stage("M:A:RUN", 50), Stage("M:B:RUN", 9, follows=("M:A:RUN",))]
    path = engines.write(tmp_path / "trace.txt", engines.run(stages, 5, Setting()))
    lines = "subgraph M", "subgraph A", "v1([RUN])", "end", "subgraph M::B [B]", "v2([RUN])", "end"
    (graph := tmp_path / "dag.mmd").write_text("\n".join([*lines, "end", "v1 --> v2"]))
    assert "come from dag.mmd." in str(dag.from_log(path, dag=graph))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"hello", "no edges"),
        (b'a [label="x"]\na -> b', "none of the log's stages"),
        (b"\x89PNG\0\0\0\rIHDR\0", "is no graph"),
        (None, "graph.dot"),
    ],
)
def test_a_file_that_is_no_such_graph(tmp_path, cli, content, words):
    if content:
        (tmp_path / "graph.dot").write_bytes(content)
    status, _, error = cli("predict", benchmarks(tmp_path / "b"), "--dag", tmp_path / "graph.dot")
    assert status == 2 and words in error
