"""`eta` for a whole workflow, against the rest of a synthetic engine's run."""

import json
import pickle
from dataclasses import replace

import pytest
import synthetic_engines as engines
from matplotlib.figure import Figure
from synthetic_engines import Setting, Stage

import sched_theory as st
from sched_theory.cli.commands import eta as command

ORIGIN = 1_700_000_000
STAGES = [
    Stage("trim", 120, 2),
    Stage("align", 1500, 4, follows=("trim",)),
    Stage("count", 300, 1, follows=("align",)),
    Stage("report", 400, awaits=("count",), is_once=True),
]
SETTING = Setting(startup=5, nodes=2)


@pytest.fixture
def earlier(tmp_path):
    return engines.write(tmp_path / "earlier.txt", engines.run(STAGES, 40, SETTING, sigma=0.15))


@pytest.fixture
def so_far(tmp_path):
    def write(share, items=40, setting=SETTING, stages=STAGES, fields=engines.FIELDS):
        """The trace, the moment, and the time that is really left."""
        tasks = engines.run(stages, items, setting, seed=1, sigma=0.15)
        now, ended = share * tasks[-1].end, tasks[-1].end
        path = engines.write(tmp_path / "trace.txt", [t for t in tasks if t.end <= now], fields)
        return path, ORIGIN + now, ended - now

    return write


@pytest.mark.parametrize("share", [0.03, 0.3, 0.6, 0.9])
def test_the_rest_of_a_run_like_the_earlier_one(earlier, so_far, share):
    path, now, truth = so_far(share)
    left = st.eta(path, pilot=earlier, now=now)
    assert left.makespan(confidence=0.5) == pytest.approx(truth, rel=0.25 if share > 0.6 else 0.15)
    assert left.makespan(confidence=0.05) < truth < left.makespan(confidence=0.95) < 2 * truth
    assert left.state.tasks == 121


@pytest.mark.parametrize(("items", "nodes"), [(120, 2), (120, 6), (16, 1)])
@pytest.mark.parametrize("told", ["nothing", "tasks", "scale"])
def test_a_run_of_another_size_on_other_nodes(earlier, so_far, items, nodes, told):
    path, now, truth = so_far(0.4, items, replace(SETTING, nodes=nodes))
    size = {"nothing": {}, "tasks": {"tasks": 3 * items + 1}, "scale": {"scale": items / 40}}[told]
    left = st.eta(path, pilot=earlier, now=now, **size)
    assert (left.scale, left.nodes) == (pytest.approx(items / 40), nodes)
    assert left.makespan(confidence=0.5) == pytest.approx(truth, rel=0.15)


def test_slower_data_slow_the_stages_to_come(earlier, so_far):
    slower = [replace(stage, mean=2 * stage.mean) for stage in STAGES]
    path, now, truth = so_far(0.05, stages=slower)
    left = st.eta(path, pilot=earlier, now=now)
    assert [row["done"] > 0 for row in left.stages] == [True, False, False, False]
    assert left.makespan(confidence=0.5) == pytest.approx(truth, rel=0.15)


def test_the_usual_questions(earlier, so_far):
    path, now, truth = so_far(0.3)
    left = st.eta(path, pilot=earlier, now=now, walltime=now - ORIGIN + 0.5 * truth, runs=30)
    assert left.as_dict()["walltime"]["chance"] < 0.01
    assert left.chance(left.makespan(confidence=0.9)) == pytest.approx(0.9, abs=0.01)
    assert left.on(8).makespan() < 0.7 * left.makespan()
    assert pickle.loads(pickle.dumps(left)).makespan() == left.makespan()
    assert st.plots.time_left(left, ax=Figure().subplots()).lines
    assert st.eta(path, pilot=earlier, now=now, workers=8).makespan() == pytest.approx(
        truth, rel=0.2
    )
    assert st.eta(st.read_log(path, name="align"), pilot=earlier, tasks=40).state.tasks == 40


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_no_claim_is_made_for_stages_that_were_never_seen(so_far, share):
    with pytest.raises(ValueError, match=r"says nothing of the stages to come.*--pilot.*--name"):
        st.eta(so_far(share)[0], tasks=121)


def test_what_cannot_be_answered_says_what_to_give(earlier, so_far, tmp_path):
    with pytest.raises(ValueError, match=r"already has more tasks of 'trim'.*--scale"):
        st.eta(so_far(0.05, items=400)[0], pilot=earlier)
    path = so_far(0.5)[0]
    other = engines.write(
        tmp_path / "other.txt", engines.run(engines.random_pipeline(0), 9, SETTING)
    )
    for given, words in [
        ({"pilot": other}, "the same workflow"),
        ({"pilot": earlier, "tasks": 5}, "already has"),
        ({"pilot": earlier, "tasks": 500, "scale": 2}, "given twice"),
        ({"pilot": earlier, "scale": 0}, "scale is 0"),
        ({"scale": 2}, "is for a workflow"),
    ]:
        with pytest.raises(ValueError, match=words):
            st.eta(path, **given)


def test_rows_that_run_and_have_only_a_submission(tmp_path):
    lines = ["task_id\thash\tname\tstatus\tsubmit\tduration\trealtime"]
    lines += ["1\ta/1\ttool (s1)\tRUNNING\t2026-01-01 09:00:00.000\t-\t-"]
    row = "{0}\ta/{0}\ttool (s{0})\tCOMPLETED\t2026-01-01 10:{0:02}:00.000\t{1}m\t{1}m"
    lines += [row.format(n, 20 + n) for n in range(2, 14)]
    (path := tmp_path / "trace.txt").write_text("\n".join(lines) + "\n")
    assert st.eta(path).state.ages.tolist() == [106 * 60]


def test_watch_follows_a_workflow_to_its_end(cli, earlier, so_far, monkeypatch):
    shares = iter([0.3, 0.7, 1.0])
    path = so_far(0.03)[0]
    monkeypatch.setattr(command, "sleep", lambda _: so_far(next(shares)))
    status, out, _ = cli("eta", path, "--pilot", earlier, "--watch", "--json", "--runs", 20)
    *answers, last = map(json.loads, out.splitlines())
    left = [answer["left"]["median"] for answer in answers]
    assert (status, last, len(left)) == (0, {"finished": True}, 3)
    assert left == sorted(left, reverse=True)
    assert answers[1]["stages"][0] | {"pace": 1} == (
        {"stage": "trim", "tasks": 40, "done": 40, "running": 0, "pace": 1, "left": 0}
    )
