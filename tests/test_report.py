import json
import re
from dataclasses import astuple, replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from matplotlib.figure import Figure
from test_in_flight import copied
from test_in_flight import run as launched
from test_limits import only_our_errors

import sched_theory as st
from sched_theory import plots
from sched_theory.report import postmortem


def trace(durations, workers, **fields):
    run = st.schedule(durations, workers)
    return st.TaskLog(
        np.array(durations), start=run.start, end=run.end, worker=run.worker, **fields
    )


def gamma(tasks, seed=0):
    return np.random.default_rng(seed).gamma(9, 10, tasks)


def failed_checks(log):
    return {check.name for check in postmortem(log).checks if check.holds is False}


def test_idle_time_by_hand():
    start, end = np.array([0.0, 2, 5, 7]), np.array([4.0, 6, 8, 12])
    log = st.TaskLog(end - start, start=start + 1e9, end=end + 1e9)
    report = postmortem(log, workers=3)
    assert astuple(report.idle) == (2, 2, 4, 12)
    assert report.measured.idle([0.5, 1]).tolist() == [9, 20]
    assert report.replay.makespan() == 8
    with pytest.raises(ValueError, match="workers is 1, too few"):
        postmortem(log, workers=1)


@given(some.lists(some.tuples(some.integers(0, 30), some.integers(1, 9)), min_size=1, max_size=25))
def test_measures_agree_with_counting_second_by_second(tasks):
    start, elapsed = np.array(tasks, float).T
    start -= start.min()
    busy = np.array([np.sum((start <= t) & (t < start + elapsed)) for t in range(40)])
    report = postmortem(st.TaskLog(elapsed, start=start), p=1)
    makespan, last_start = int(max(start + elapsed)), int(max(start))
    idle = busy.max() - busy[:makespan]
    assert report.workers == busy.max()
    assert report.measured.idle() == sum(astuple(report.idle)) == idle.sum()
    assert report.idle.drain == idle[last_start:].sum()
    assert report.idle.startup == np.sum(busy.max() - np.maximum.accumulate(busy))
    assert report.measured.busy(np.arange(40)) * report.workers == pytest.approx(busy)


def test_a_perfect_run_is_its_own_replay_and_passes_every_check():
    durations = gamma(2000)
    report = postmortem(trace(durations, 100))
    assert report.replay.makespan([0.9, 1]) == pytest.approx(report.measured.makespan([0.9, 1]))
    assert astuple(report.idle)[:2] == pytest.approx((0, 0), abs=1e-6)
    assert all(check.holds is not False for check in report.checks)
    times = {(each.workers, each.policy): each.makespan for each in report.alternatives}
    longest_first = st.schedule(np.sort(durations)[::-1], 100)
    assert times[100, "longest-first"] == pytest.approx(longest_first.makespan)
    assert times[50, "as run"] == pytest.approx(st.schedule(durations, 50).makespan)


def test_rounded_times_add_no_workers():
    exact = trace(gamma(3000), 40)
    assert postmortem(st.TaskLog(exact.elapsed.round(), start=exact.start.round())).workers == 40


def test_named_workers_count_though_a_slow_launcher_never_fills_them():
    start = np.arange(200.0)
    log = st.TaskLog(np.full(200, 3.0), start=start, worker=np.arange(200) % 10)
    assert postmortem(log).workers == 10
    assert failed_checks(log) == {"launches"}


def test_each_broken_assumption_is_named():
    durations = gamma(2000)
    assert failed_checks(trace(durations * np.linspace(1, 1.5, 2000), 50)) == {"drift"}
    for ordered in np.sort(durations), np.sort(durations)[::-1]:
        assert failed_checks(trace(ordered, 500)) == {"order"}
    kind = np.arange(2000) % 2
    assert failed_checks(trace(durations * 20**kind, 50, kind=kind, kinds=("a", "b"))) == {"kinds"}
    assert failed_checks(trace(durations, 50, outcome=kind.astype(np.int8) * 2)) == {"outcomes"}
    assert failed_checks(trace(durations, 50, cores=kind + 1)) == {"sizes"}


def test_a_slow_worker_is_named():
    lanes = gamma(2000).reshape(20, 100)
    lanes[7] *= 1.5
    start = lanes.cumsum(axis=1) - lanes
    keep = (start < 6000).ravel()
    log = st.TaskLog(lanes.ravel(), start=start.ravel(), worker=np.repeat(np.arange(20), 100))
    (check,) = (c for c in postmortem(log.subset(keep, "late")).checks if c.holds is False)
    assert re.fullmatch(r"1 slow worker: 7 \(1\.[456]\dx\)", check.evidence)


def test_a_kill_is_not_taken_for_drift():
    whole = trace(np.random.default_rng(0).exponential(100, 20_000), 2000)
    log = whole.subset(whole.start < 700, "never started")
    end = np.minimum(log.end, 700)
    killed = replace(log, elapsed=end - log.start, end=end, outcome=(log.end > 700).astype(np.int8))
    assert failed_checks(killed) == {"outcomes"}


def test_the_real_parallel_run(cli, shared_logs):
    document = json.loads(cli("report", shared_logs / "parallel-lepton-zoo.tsv", "--json")[1])
    measured, replay = (document[run][-1]["makespan"] for run in ("measured", "replay"))
    assert (document["workers"], round(measured, 1), round(replay, 1)) == (12, 386.2, 385.3)


def test_a_log_with_no_starts_needs_workers(cli, tmp_path):
    (log := tmp_path / "log").write_text("runtime\n1\n1\n2\n")
    assert "Give --workers" in cli("report", log)[1]
    document = json.loads(cli("report", log, "-n", 2, "--json", "--plot", tmp_path / "a.png")[1])
    assert (document["measured"], document["replay"][-1]["makespan"]) == (None, 3)
    assert cli("report", log, "-n", 2, "--html", log)[0] == 2
    (link := tmp_path / "page.html").symlink_to(log)
    assert "is the input" in cli("report", log, "-n", 2, "--html", link)[2]
    assert log.read_text().startswith("runtime")


@pytest.mark.slow
def test_names_stay_text_in_every_output(cli, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", r"$\nosuch{$", "\x1b[2J[bold]"]
    rows = (f"{names[i % 4]},{i},{i + 10 ** (i % 4)}\n" for i in range(40))
    (log := tmp_path / "<b>.csv").write_text("stage,start,end\n" + "".join(rows))
    page, picture = tmp_path / "page.html", tmp_path / "picture.svg"
    status, out, _ = cli("report", log, "--html", page, "--plot", picture)
    assert status == 0
    assert all(name in out for name in names[:3]) and r"\x1b[2J[bold]" in out
    html = page.read_text()
    assert "&lt;script&gt;" in html and html.count('src="data:image/png') == 4
    assert not re.search("<script|<b>|https?:", html)
    assert not ElementTree.parse(picture).findall(".//{*}script")
    assert json.loads(cli("report", log, "--json")[1])["log"]["kinds"] == names


def test_the_pictures_show_the_run():
    kind = np.arange(30_000) % 2
    log = trace(gamma(30_000), 5000, kind=kind, kinds=("a", "b"))
    layers = plots.occupancy_timeline(log, ax=Figure().subplots()).collections
    outlines = [layer.get_paths()[0].vertices.T for layer in layers]
    area = sum(abs(np.trapezoid(y, x)) for x, y in outlines)
    assert area * 60 * 5000 / 100 == pytest.approx(log.elapsed.sum())

    ax = plots.runtime_by_start(log, ax=Figure().subplots())
    points = np.concatenate([dots.get_offsets() for dots in ax.collections])
    assert len(points) < 21_000 and points[:, 1].max() == log.elapsed.max()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("start time (min)", "run time (s)")

    measured, forecast, _ = plots.remaining_work(postmortem(log), ax=Figure().subplots()).lines
    for line, slack in (measured, 1e-4), (forecast, 0.01):
        minutes, left = line.get_data()
        assert left == pytest.approx([np.mean(log.end > 60 * t) for t in minutes], abs=slack)


def test_a_simulated_trace_is_taken_with_its_own_number_of_workers():
    run = st.dag.simulate(st.dag.chain([1, 1, 2], [2, 2, 6]), 5)
    report = postmortem(run)
    assert (report.workers, report.measured.makespan(), report.idle.unused) == (5, 8, 16)
    assert "of 5" in plots.occupancy_timeline(run, ax=Figure().subplots()).get_ylabel()


spans = some.lists(
    some.tuples(some.integers(0, 30), some.integers(1, 9), some.integers(1, 4)),
    min_size=2,
    max_size=20,
)


def held_by_second(start, elapsed, size=1):
    return np.array([np.sum(size * ((start <= t) & (t < start + elapsed))) for t in range(200)])


@given(spans)
def test_tasks_of_different_sizes_are_counted_in_cores(tasks):
    start, elapsed, cores = np.array([*tasks, (0, 1, 5)]).T
    report = postmortem(st.TaskLog(1.0 * elapsed, start=1.0 * start, cores=cores), p=1)
    busy = held_by_second(start, elapsed, cores)
    assert (report.by_cores, report.workers) == (True, busy.max())
    idle = np.sum(busy.max() - busy[: max(start + elapsed)])
    assert report.measured.idle() == sum(astuple(report.idle)) == idle
    held, now = np.zeros(200), 0
    for task, replayed in zip(np.argsort(start, kind="stable"), report.replay.start, strict=True):
        now += np.argmax(held[now:] + cores[task] <= busy.max())
        held[now : now + elapsed[task]] += cores[task]
        assert replayed == now


@given(spans)
def test_time_that_other_names_held_is_not_idle(tasks):
    start, elapsed, kind = np.array([(0, 3, 1), (1, 1, 2), *tasks]).T
    mine = kind == 1
    log = st.TaskLog(1.0 * elapsed, start=1.0 * start, kind=1 - mine, kinds=("mine", "other"))
    report = postmortem(log.select("mine"), p=1)
    makespan = max((start + elapsed)[mine])
    own, every = (held_by_second(start, elapsed * k)[:makespan] for k in (mine, 1))
    idle = np.minimum(own.max() - own, every.max() - every).sum()
    assert report.measured.idle() == sum(astuple(report.idle)) == idle


def test_a_name_on_the_command_line_leaves_other_tasks_their_time(cli, tmp_path):
    (log := tmp_path / "log").write_text("stage,start,end\na,0,10\nb,10,30\na,30,40\n")
    document = json.loads(cli("report", log, "--name", "a", "--json")[1])
    assert document["measured"][-1] == {"fraction": 1, "makespan": 40, "idle": 0, "occupancy": 1}
    assert re.search(r"tasks of other names +20 +50.0%", cli("report", log, "--name", "a")[1])


def test_runs_days_apart_are_examined_one_at_a_time(cli, tmp_path):
    (log := tmp_path / "log").write_text("start,end\n0,10\n200000,200030\n200000,200020\n")
    for options, expected in ((), 30), (("--run", 1), 10), (("--run", "all"), 200030):
        document = json.loads(cli("report", log, "--json", *options)[1])
        assert document["measured"][-1]["makespan"] == expected
    assert "holds 2 runs" in cli("report", log)[1]
    assert "at most 2" in cli("report", log, "--run", 3)[2]


def test_a_saving_across_stages_is_claimed_only_for_independent_tasks():
    run = st.dag.simulate(st.dag.chain(gamma(50), 2 * gamma(50, 1)), 10)
    for log in run, st.TaskLog(run.elapsed, start=run.start, kind=run.kind, kinds=run.kinds):
        assert "dependencies" in failed_checks(log)
        assert "Only if no task waited" in repr(postmortem(log))
        assert "Only if" not in repr(postmortem(log.select("stage 2")))


odd_times = some.sampled_from(["0", "0", "1", "5", "5", "1e-9", "1e9", "1e99", "1700000000", ""])
odd_rows = some.tuples(
    odd_times,
    odd_times,
    odd_times,
    some.sampled_from(["ok", "ok", "killed", "failed"]),
    some.sampled_from("ab"),
    some.sampled_from(["1", "1", "4", "0", "1e18", ""]),
    some.sampled_from("vw"),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    rows=some.lists(odd_rows, min_size=1, max_size=4),
    copies=some.sampled_from([1, 13]),
    left_out=some.sets(some.integers(0, 6), max_size=3),
    name=some.sampled_from([(), "a"]),
    workers=some.sampled_from([None, None, 1, 10**12]),
)
def test_any_run(tmp_path_factory, rows, copies, left_out, name, workers):
    table = [("start", "end", "runtime", "status", "stage", "cores", "worker"), *rows * copies]
    lines = (",".join(cell for i, cell in enumerate(row) if i not in left_out) for row in table)
    (path := tmp_path_factory.getbasetemp() / "odd.csv").write_text("\n".join(lines) + "\n")
    with only_our_errors():
        report = postmortem(st.read_log(path, name=name), workers=workers)
        assert not re.search(
            r"\b(nan|inf)\b|Infinity|NaN", repr(report) + json.dumps(report.as_dict())
        )


@pytest.mark.slow
def test_a_job_in_progress_is_not_reported_as_done(tmp_path):
    report = postmortem("examples/running.txt")
    assert [row["fraction"] for row in report.as_dict()["measured"]] == [0.5]
    for seed in range(5):
        (path := tmp_path / "log").write_text(
            copied("parallel", *launched(seed, 1000, 100), 500)[0]
        )
        assert failed_checks(path) == set()
        assert postmortem(path).rows() == [] and "had not finished" in repr(postmortem(path))


def test_idle_time_counts_as_waiting_only_once_a_task_is_submitted():
    start = np.array([0.0, 0, 10, 30])
    log = st.TaskLog(np.full(4, 5.0), start=start, submit=np.array([0.0, 0, 8, 27]))
    assert postmortem(log).waited == 5
    assert postmortem(replace(log, submit=None)).waited is None


def test_the_verdict_names_the_biggest_loss():
    durations = gamma(400)
    assert postmortem(trace(durations, 4)).verdict.change == "nothing"
    assert "longest tasks first" in postmortem(trace(durations, 150)).verdict.change
    assert postmortem(trace(durations, 4), workers=8).verdict.change == "ask for 4"
    slow = st.TaskLog(durations, start=np.arange(400.0), worker=np.arange(400) % 300)
    assert postmortem(slow).verdict.cause == "the launcher started about 1 tasks a second"
    first, second = st.schedule(durations, 150), st.schedule(gamma(4000), 150)
    staged = st.TaskLog(
        np.r_[durations, gamma(4000)],
        start=np.r_[first.start, first.makespan + second.start],
        kind=np.repeat([0, 1], [400, 4000]),
        kinds=("a", "b"),
    )
    (barrier,) = postmortem(staged).barriers
    assert (barrier.time, barrier.idle) == pytest.approx((first.makespan, first.idle))


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("nextflow-openproblems-human.txt", "477 of the 516 ended with exit 137", "launch gaps"),
        ("sacct-gcm-start-end-only.txt", "no submit times", "while tasks waited"),
        ("nextflow-rangeland-raw-failures.txt", "2 barriers", "holds: tasks come in random"),
        ("pbs-ncar-pbspro.log", "30 GiB", "may depend"),
        ("wfformat-bwa-small-v1.2.json", "own makespan is 689.9 s", "measured"),
    ],
)
def test_real_logs_get_only_what_they_show(shared_logs, name, said, unsaid):
    text = repr(postmortem(shared_logs / name, workers=8 if "wf" in name else None))
    assert text.startswith("Biggest loss") and said in text and unsaid not in text


def test_a_first_wave_that_differs_is_not_between_0s_and_0s():
    log = trace(gamma(1000) * np.repeat([3, 1], [100, 900]), 100)
    assert "started first, all at once, took" in repr(postmortem(log))


def test_assumptions_that_were_not_checked_are_not_counted_as_met():
    report = st.postmortem("examples/pilot.csv", workers=8)
    unchecked = sum(check.holds is None for check in report.checks)
    assert unchecked and f"{unchecked} could not be checked" in repr(report)
    assert not re.search(r"^ *99.9%", repr(report), re.M)  # of 400 tasks, that is the last
