"""A replay must reproduce its log, and carry what lies between the tasks over to other runs."""

import csv
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import synthetic_engines as engines
from synthetic_engines import GIB, Setting, Stage
from synthetic_traces import write_trace

import sched_theory as st
from sched_theory import dag
from sched_theory.dag.like_nodes import Packing
from sched_theory.dag.task_table import TaskTable
from sched_theory.model.machines import Machine
from sched_theory.timeline.engines import Engine

EXAMPLES = Path(__file__).parents[1] / "examples"
NODES = Machine("nodes", cores_per_node=16, memory_per_node=1024 * GIB)
STAGES = [
    Stage("index", 100, 2, is_once=True),
    Stage("trim", 40, 2),
    Stage("align", 120, 4, follows=("trim",), awaits=("index",)),
    Stage("stats", 15, 1, follows=("align",)),
    Stage("sort", 30, 2, follows=("align",)),
    Stage("report", 20, awaits=("stats", "sort"), is_once=True),
]
SETTINGS = {
    "none": Setting(),
    "start-up": Setting(startup=40),
    "rate": Setting(gap=8, startup=2),
    "polling": Setting(poll=45, startup=1),
    "cap": Setting(cap=6, startup=2),
}


@pytest.fixture
def trace(tmp_path):
    def write(setting, items=30, fields=engines.FIELDS, stages=STAGES):
        tasks = engines.run(stages, items, setting, sigma=0.2)
        return engines.write(tmp_path / "trace.txt", tasks, fields)

    return write


def edited(path, change):
    """Rewrite a trace with `change`, which takes its rows and returns some."""
    rows = change(list(csv.DictReader(path.read_text().splitlines(), delimiter="\t")))
    path.write_text(
        "".join("\t".join(map(str, r)) + "\n" for r in [rows[0], *map(dict.values, rows)])
    )
    return path


@pytest.mark.parametrize("seed", range(8))
def test_lag_cap_gap_and_stalls_are_packed_as_a_plain_loop_does(seed):
    """With room for all, tasks are launched as they become ready."""
    rng = random.Random(seed)
    cost = [rng.uniform(1, 50) for _ in range(60)]
    stall = [rng.choice([0, 0, 0, 9.5]) for _ in cost]
    parents = [rng.sample(range(task), min(task, rng.randint(0, 2))) for task in range(60)]
    engine = Engine(0, rng.choice([0, 7.3]), rng.choice([0, 1.7]), rng.choice([0, 1, 5]))
    ends, launch = {}, -engine.gap
    while len(ends) < 60:
        ready, task = min(
            (max((ends[p] + engine.lag for p in parents[t]), default=0), t)
            for t in range(60)
            if t not in ends and all(p in ends for p in parents[t])
        )
        seen = sorted(ends.values())[::-1][engine.in_flight - 1 :][: bool(engine.in_flight)]
        launch = max(ready, launch + engine.gap, *(end + engine.lag for end in seen)) + stall[task]
        ends[task] = launch + cost[task]
    workflow = dag.from_edges(cost, [(p, t) for t in range(60) for p in parents[t]])
    table, cost = TaskTable([workflow]), np.array(cost)
    packing = Packing(table, workflow.resource_rows, table.index, cost, Machine(), np.array(stall))
    assert packing.run(cost, 60, engine).end == pytest.approx([ends[t] for t in range(60)])


def test_the_gaps_are_told_apart(trace):
    def engine(name):
        return dag.from_log(trace(SETTINGS[name])).engine

    assert engine("none") == Engine()
    assert engine("start-up").handover == pytest.approx(40, rel=0.05)
    assert engine("start-up").gap + engine("start-up").lag < 1
    assert engine("rate").gap == pytest.approx(8, rel=0.02)
    assert engine("polling").lag == pytest.approx(45 / 2, rel=0.5)
    assert [engine(name).in_flight for name in SETTINGS] == [0, 0, 0, 0, 6]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_known_engine_at_other_sizes_and_on_other_nodes(trace, name):
    """On six times the nodes the longest chain decides, and 30 items show too short a one."""
    log, margins = st.read_log(trace(SETTINGS[name])), []
    for scale, nodes, error in (
        (1, 3, 0.04),
        (1, 1, 0.12),
        (1, 12, 0.12),
        (6, 3, 0.12),
        (6, 18, 0.25),
    ):
        other = replace(SETTINGS[name], nodes=nodes)
        truth = engines.run(STAGES, 30 * scale, other, seed=scale - 1, sigma=0.2)[-1].end
        forecast = st.forecast(log, scale=scale, nodes=nodes, machine=NODES, runs=4)
        assert forecast.makespan() == pytest.approx(truth, rel=error)
        margins.append(forecast.makespan(confidence=0.95) / truth)
    assert min(margins[:-1]) > 1 and 0.9 < margins[-1] < 1.8


def test_a_full_machine_is_no_cap(trace):
    path = trace(Setting(nodes=1, cores=8, startup=0.5, is_local=True))
    assert dag.from_log(path).engine.in_flight == 0


def test_the_user_can_change_the_engine(trace, cli):
    path, job = trace(SETTINGS["cap"]), {"nodes": 12, "machine": NODES}
    assert st.forecast(path, **job).limit.name == "engine"
    truth = engines.run(STAGES, 30, Setting(startup=2, nodes=12), sigma=0.2)[-1].end
    uncapped = st.forecast(dag.from_log(path, in_flight=math.inf), **job)
    assert uncapped.makespan() == pytest.approx(truth, rel=0.1)
    assert (
        json.loads(cli("predict", path, "--in-flight", 9, "--json")[1])["engine"]["in_flight"] == 9
    )
    with pytest.raises(ValueError, match="in_flight"):
        dag.from_log(path, in_flight=0)
    bare = st.forecast(dag.from_log(trace(SETTINGS["start-up"]), gaps=False), **job)
    assert bare.makespan() == pytest.approx(truth, rel=0.05)
    assert "Between tasks" not in cli("predict", path, "--no-gaps")[1]
    slow = trace(SETTINGS["rate"])
    assert st.forecast(slow, **job).limit.name == "launcher"
    assert st.forecast(slow, launcher=None, **job).makespan() == pytest.approx(truth, rel=0.15)


def test_a_pause_is_paid_once_at_any_scale(trace):
    def delayed(rows):
        for row in (row for row in rows if row["name"] == "report"):
            row.update({name: int(row[name]) + 300_000 for name in ("submit", "start", "complete")})
        return rows

    plain = st.forecast(trace(Setting()), scale=4).makespan()
    paused = st.forecast(edited(trace(Setting()), delayed), scale=4).makespan()
    assert paused - plain == pytest.approx(300, abs=1)


def wfformat(path, makespan):
    """40 tasks of 2 s and one of 5 s that gathers them, on two machines of 48 cores."""
    names = [f"part_ID{n:07}" for n in range(40)]
    tasks = [{"name": name, "runtime": 2, "machine": "ab"[n % 2]} for n, name in enumerate(names)]
    tasks.append({"name": "join_ID0000041", "runtime": 5, "machine": "a", "parents": names})
    machines = [{"nodeName": name, "cpu": {"count": 48}} for name in "ab"]
    path.write_text(
        json.dumps({"workflow": {"makespan": makespan, "machines": machines, "tasks": tasks}})
    )
    return path


def test_a_log_with_only_its_length_leaves_the_cause_open(tmp_path):
    path = wfformat(tmp_path / "run.json", 207)
    own, larger = st.forecast(path), st.forecast(path, scale=10, nodes=20)
    assert (own.nodes, own.job.cluster.cores_per_node) == (2, 48)
    assert (own.workflow.match.bare, own.makespan()) == (7, pytest.approx(207, rel=0.01))
    # The 200 s may all be fixed, or all be launches, which would then take ten times as long.
    assert larger.makespan() == pytest.approx((207 + 2007) / 2, rel=0.05)
    assert 1900 < larger.makespan(confidence=0.95) < 3000


def test_a_gross_mismatch_refuses_a_confidence(tmp_path):
    forecast = st.forecast(wfformat(tmp_path / "run.json", 3))
    assert "took 3s, and its replay takes 7s" in str(forecast)
    with pytest.raises(ValueError, match=r"took 3s, and a replay takes 7s.*no confidence"):
        forecast.makespan(confidence=0.95)


def test_default_fields_give_cores_and_nodes(trace):
    setting = Setting(nodes=2, cores=7)
    stages = [Stage("first", 100, 2), Stage("second", 100, 1, awaits=("first",))]
    forecast = st.forecast(trace(setting, 60, engines.DEFAULT_FIELDS, stages))
    assert [row["cores"] for row in forecast.workflow.rows()] == [2, 1]
    assert (forecast.nodes, forecast.job.cluster.cores_per_node) == (2, 7)
    assert "trace.fields = " in str(forecast)


def test_idle_cores_show_in_the_timeline(trace):
    """Each task of `first` reserves four cores, and keeps one busy."""
    stages = [Stage("first", 100, 4), Stage("second", 100, 1, awaits=("first",))]
    path = trace(Setting(nodes=1), 60, engines.DEFAULT_FIELDS, stages)
    workflow = dag.from_log(edited(path, lambda rows: [row | {"%cpu": 99} for row in rows]))
    assert [row["cores"] for row in workflow.rows()] == [4, 1]
    assert st.forecast(workflow, nodes=2, machine=replace(NODES, cores_per_node=2)).workers == 2


@pytest.mark.parametrize("has_times", [True, False])
def test_cached_tasks_are_work_to_come(trace, has_times):
    def resumed(rows):
        for row in (row for row in rows if row["name"].startswith(("trim", "index"))):
            stamps = "submit", "start", "complete"
            row.update({n: int(row[n]) - 86_400_000 if has_times else "-" for n in stamps})
            row["status"] = "CACHED"
        return rows

    whole = st.forecast(trace(Setting()), workers=1)
    path = edited(trace(Setting()), resumed)
    for log in st.read_log(path), st.read_log(path, cached=True):
        forecast = st.forecast(log, workers=1)
        assert (forecast.tasks, forecast.makespan()) == (
            122,
            pytest.approx(whole.makespan(), rel=0.02),
        )
    assert "31 cached tasks count" in str(forecast)
    assert st.forecast(st.read_log(path, cached=False), workers=1).tasks == 91
    assert st.forecast(st.read_log(path, name="*"), workers=1).tasks == 122
    with pytest.raises(ValueError, match="--cached adds others"):
        st.read_log(path, name="trim")
    assert len(st.postmortem(path).log.elapsed) == 91


def test_the_traces_of_a_run_and_of_its_resumption_are_one_workflow(tmp_path):
    tasks = engines.run(STAGES, 10, Setting())
    paths = []
    for name, listed in ("first.txt", tasks[:20]), ("resumed.txt", tasks):

        def as_run(rows, is_resumed=name != "first.txt"):
            for row in rows[20:]:
                row.update({n: int(row[n]) + 86_400_000 for n in ("submit", "start", "complete")})
            for row in rows[: 20 * is_resumed]:
                row["status"] = "CACHED"
            return [row | {"hash": f"aa/{row['task_id']}"} for row in rows]

        paths.append(edited(engines.write(tmp_path / name, listed), as_run))
    workflow = dag.from_log(st.read_log(paths))
    assert workflow.tasks == len(tasks)
    assert tasks[-1].end <= workflow.match.logged + 0.01 < 1.5 * tasks[-1].end


def test_attempts_that_timed_out_are_run_again_and_reported(tmp_path):
    rows = [("prep", n, 0, 100, "COMPLETED", 0) for n in range(6)]
    rows += [("scan", n, 100, 1070, "FAILED", 140) for n in range(5)]
    rows += [("scan", n, 1070, 2570, "COMPLETED", 0) for n in range(5)]
    rows += [("scan", n, 100, 600, "COMPLETED", 0) for n in [5]]
    lines = ["name\tstatus\texit\ttime\tsubmit\tstart\tcomplete\trealtime"]
    for stage, item, start, end, status, code in rows:
        stamps = (1_700_000_000_000 + 1000 * time for time in (start, start, end))
        cells = f"{stage} (s{item})", status, code, 1_000_000, *stamps, 1000 * (end - start)
        lines.append("\t".join(map(str, cells)))
    (path := tmp_path / "trace.txt").write_text("\n".join(lines) + "\n")
    log = st.read_log(path, format="nextflow")
    assert (len(log.elapsed), st.forecast(log).makespan()) == (12, pytest.approx(2570))
    share = 5 * 970 / sum(end - start for _, _, start, end, *_ in rows)
    assert st.postmortem(log).verdict.loss == (
        f"5 tasks that timed out took {share:.0%} of the work, and 5 had to be retried"
    )


@pytest.mark.parametrize("scale", [0.1, 0.25, 0.5, 1.6])
def test_work_follows_the_scale_where_tasks_fan_out_and_in(tmp_path, scale):
    """Each of 40 data sets meets each of 5 methods, and each method's results are then gathered."""
    rng, tasks = np.random.default_rng(0), []
    for data in range(40):
        tasks.append({"name": f"load_{data}", "runtime": rng.lognormal(3, 1)})
        for method in range(5):
            name, parents = f"fit_{5 * data + method}", [f"load_{data}"]
            tasks.append({"name": name, "runtime": rng.lognormal(5, 1), "parents": parents})
    for part in range(20):
        parents = [f"fit_{n}" for n in range(part, 200, 20)]
        tasks.append({"name": f"rank_{part}", "runtime": 10, "parents": parents})
    (path := tmp_path / "run.json").write_text(json.dumps({"workflow": {"tasks": tasks}}))
    whole, scaled = dag.from_log(path), dag.from_log(path, scale=scale)
    assert [row["tasks"] for row in scaled.rows()] == [round(scale * n) for n in (40, 200, 20)]
    assert scaled.compute_cost.sum() == pytest.approx(scale * whole.compute_cost.sum(), rel=0.05)
    assert (scaled.graph.stage == scaled.stage).all()  # no task has lost its parents


def test_a_confidence_allows_for_a_stage_that_gathers_to_grow(trace):
    stages = [Stage("part", 10, 1), Stage("join", 1000, awaits=("part",), is_once=True)]
    path, job = trace(Setting(), stages=stages), {"nodes": 3, "machine": NODES}
    grown, kept = (st.forecast(dag.from_log(path, scale=5, once=s), **job) for s in ((), "join"))
    assert grown.makespan() == kept.makespan()
    assert 5 * 900 < grown.makespan(confidence=0.95) < 5 * 1500
    assert kept.makespan(confidence=0.95) < 1500


def test_a_confidence_allows_for_a_link_that_is_in_doubt(tmp_path):
    """`b` ended just before `a`, which set off `c`. On more workers, `b` ends long after `a`."""
    rows = [("b", 0, 0, 950), *(("a", 0, 100 * n, 100) for n in range(10)), ("c", 1000, 1000, 900)]
    rows.append(("d", 1900, 1900, 1))
    lines = ["stage,submit,start,elapsed", *(",".join(map(str, row)) for row in rows)]
    (path := tmp_path / "log.csv").write_text("\n".join(lines) + "\n")

    def held(**links):
        return st.forecast(dag.from_log(path, **links), workers=20).makespan(confidence=0.95)

    assert held(waits_for={"c": "a", "d": "c"}) < 1300
    assert 1700 < held() < 1.2 * held(waits_for={"c": ["a", "b"]})


@pytest.mark.parametrize("items", [3, 8, 30])
def test_few_or_tied_tasks_do_not_make_the_wall_time_absurd(trace, items):
    def tied(rows):
        for row in (row for row in rows if row["name"].startswith("stats")):
            row.update(complete=int(row["start"]) + 1000, realtime=1000)
        return rows

    path = edited(trace(Setting(), items), tied)
    forecast = st.forecast(path, scale=60 / items, nodes=3, machine=NODES)
    assert 1 < forecast.makespan(confidence=0.95) / forecast.makespan() < 10


def test_one_item_supports_no_confidence_for_more(trace, cli):
    words = "predict", trace(Setting(), 1), "--scale", 9, "--confidence", 0.9
    assert "had one item" in cli(*words)[2]
    assert cli(*words, "--no-tail")[0] == 0


@pytest.mark.parametrize("lag", [0, 40, 150])
def test_a_barrier_is_found_at_any_lag(tmp_path, lag):
    def delayed(rows):
        for row in (row for row in rows if row["name"].startswith(("call", "report"))):
            row.update(
                {name: int(row[name]) + 1000 * lag for name in ("submit", "start", "complete")}
            )
        return rows

    write_trace(path := tmp_path / "trace.txt")
    rows = {row["stage"]: row for row in dag.from_log(edited(path, delayed)).rows()}
    assert rows["call"]["waits_for"] == {"sort": "all"}


@pytest.mark.parametrize("cell", ["4,294,967,296", "4.294.967.296", "4 294 967 296", "4,0 GB"])
def test_memory_as_a_spreadsheet_writes_it(trace, cell):
    log = st.read_log(edited(trace(Setting()), lambda rows: [r | {"memory": cell} for r in rows]))
    assert (log.memory == 4 * GIB).all()


def test_memory_that_cannot_be_read_is_named(trace):
    log = st.read_log(
        edited(trace(Setting()), lambda rows: [r | {"memory": "4 Gigs"} for r in rows])
    )
    assert "A memory of '4 Gigs' cannot be read" in str(log)


def test_real_traces_match_their_own_runs(shared_logs, tmp_path):
    for path in sorted((shared_logs / "workflows").glob("short-*.csv")):
        log = st.read_log(path)
        taken = np.nanmax(log.end) - np.nanmin(log.submit)
        plain = replace(log, cores=None, memory=None, host=None)
        for forecast in st.forecast(log), st.forecast(plain):
            assert forecast.makespan() == pytest.approx(taken, rel=0.1)
            assert taken < forecast.makespan(confidence=0.95) < 1.6 * taken


@pytest.mark.parametrize(
    ("name", "scale", "nodes", "taken"),
    [("soykb-10", 5, 4, 25_912), ("seismology-100", 10, 7, 2194)],
)
def test_real_larger_runs(shared_logs, name, scale, nodes, taken):
    path = shared_logs / "workflows" / f"pegasus-{name}.json"
    forecast = st.forecast(path, scale=scale, nodes=nodes)
    assert taken / 2 < forecast.makespan() < 2 * taken
    assert taken < forecast.makespan(confidence=0.95) < 3 * taken
