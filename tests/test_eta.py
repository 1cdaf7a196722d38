"""The time left of a job in progress, against closed forms and plain simulations."""

import json
import pickle
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from test_in_flight import ORIGIN, copied, run

import sched_theory as st
from sched_theory import plots
from sched_theory.cli.commands import eta as command
from sched_theory.model.job import Job
from sched_theory.model.machines import Machine
from sched_theory.model.workloads.remainder import Remainder
from sched_theory.montecarlo.remainders import RemainderRuns

EXAMPLE = "examples/running.txt"


def so_far(times, workers, done, start=None):
    """The log as a scheduler lists it, and the true time left."""
    start = st.schedule(times, workers).start if start is None else start
    end = start + times
    now = np.sort(end)[done - 1]
    begun = start <= now
    running = end[begun] > now
    log = st.TaskLog(
        np.minimum(end, now)[begun] - start[begun],
        outcome=running.astype(np.int8),
        start=start[begun],
        running=running,
        waiting=int(np.sum(~begun)),
    )
    return log, end.max() - now


def gamma(tasks, seed=0):
    return np.random.default_rng(seed).gamma(16, 5, tasks)


def flat(edges):
    return np.ones(len(edges) - 1), np.ones(len(edges) - 1)


def runs_of(law, ages, waiting, workers, runs=4000):
    law, ages = st.runtimes(law), np.array(ages, float)
    left = Remainder(
        law,
        len(ages) + waiting,
        best_law=law,
        laws=(law,),
        ages=ages,
        running_scales=np.ones(len(ages)),
        waiting=waiting,
        scales=flat,
    )
    return RemainderRuns(Job(left, Machine(nodes=workers)), 0, runs)


def test_exponential_tasks_forget_their_ages():
    for waiting in 0, 30, 10**9:
        runs = runs_of("exponential:mean=1", np.linspace(0, 5, 10), waiting, 10, 1000)
        expected = waiting / 10 + np.sum(1 / np.arange(1, 11))
        assert runs.makespan(np.ones(1)) == pytest.approx(expected, rel=1e-4, abs=0.15)
    assert runs.makespan(np.array([0.3])) == pytest.approx(0.3e8, rel=1e-3)


def test_the_remaining_time_of_a_uniform_task():
    (law,) = runs_of("uniform:min=0,max=100", [60], 0, 1).distributions(np.ones(1), 0.9)
    assert law.ppf([0.1, 0.5, 0.9]) == pytest.approx([4, 20, 36], abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("law", ["lognormal:median=1,sigma=2", "gamma:mean=1,cv=0.01"])
def test_bundles_end_when_their_tasks_do(law):
    exact = st.simulate(law, tasks=3000, workers=20, runs=4000, rng=0)
    runs = runs_of(law, [], 3000, 20)
    assert runs.left.bundled(20).tasks < 500
    for p, rel in (1.0, 0.08), (0.5, 0.15):  # the noise of a heavy tail alone is about 3%
        (found,) = runs.distributions(np.array([p]), 0.9)
        wanted = np.quantile(exact.makespans(p), [0.1, 0.5, 0.9])
        assert found.ppf([0.1, 0.5, 0.9]) == pytest.approx(wanted, rel=rel)


def test_the_range_holds_and_the_median_is_near():
    levels = []
    for seed in range(8):
        log, true = so_far(gamma(600, seed), 100, 400)
        left = st.eta(log, runs=200)
        assert left.makespan(confidence=0.5) == pytest.approx(true, rel=0.2)
        levels.append(left.chance(true))
    assert 0.2 < np.mean(levels) < 0.7 and max(levels) < 1


@pytest.mark.parametrize("layout", ["parallel", "nextflow", "table"])
@pytest.mark.parametrize(("slots", "done"), [(4, 200), (40, 200), (40, 390)])
def test_a_log_of_ended_tasks_gives_the_ages(tmp_path, layout, slots, done):
    start, end = run(1, 400, slots, pace=0, sigma=0.3)
    content, ages = copied(layout, start, end, done)
    (path := tmp_path / "log").write_text(content)
    state = st.eta(path, tasks=400, workers=slots).state
    assert (state.done, state.tasks) == (done, 400)
    assert np.sort(state.ages)[::-1][: len(ages)] == pytest.approx(ages, abs=0.01)
    assert len(state.ages) == min(slots, 400 - done)


def test_tasks_that_start_together_show_no_trend(tmp_path):
    for layout in "parallel", "table":
        content, _ = copied(layout, *run(0, 2000, 400, pace=0), 700)
        (path := tmp_path / "log").write_text(content)
        assert len(st.eta(path, tasks=2000, workers=400).trend.places) == 1


@pytest.mark.parametrize(
    "change", [np.sort, lambda t: np.sort(t)[::-1], lambda t: t * np.linspace(1, 3, len(t))]
)
def test_a_trend_is_followed(change):
    log, true = so_far(change(gamma(2000)), 20, 1000)
    left = st.eta(log, runs=200)
    assert left.makespan(confidence=0.5) == pytest.approx(true, rel=0.12)
    assert "recent tasks count for more" in repr(left)


def test_a_slow_launcher_is_allowed_for_and_more_workers_do_not_help():
    start, end = run(0, 2000, 500, pace=1.0, sigma=0.3)
    log, true = so_far(end - start, 500, 1000, start)
    left = st.eta(log, runs=100)
    assert [left.makespan(), left.on(1000).makespan()] == pytest.approx([true, true], rel=0.1)


def test_estimates_say_which_tasks_are_left(tmp_path):
    sizes = np.r_[np.ones(900), np.full(600, 7.0)]
    log, true = so_far(sizes * gamma(1500), 10, 300)
    np.savetxt(path := tmp_path / "estimates", sizes)
    estimated = SimpleNamespace(median=sizes)
    for estimates in sizes, path, estimated:
        assert st.eta(log, estimates=estimates).makespan() == pytest.approx(true, rel=0.05)


def test_an_earlier_pilot_helps_early_and_yields_to_the_log():
    early, true = so_far(gamma(1000), 20, 2)
    for pilot in gamma(300, 1), "gamma:mean=80,sd=20":
        assert st.eta(early, pilot=pilot).makespan() == pytest.approx(true, rel=0.05)
    later, true = so_far(gamma(1000), 20, 200)
    assert st.eta(later, pilot=gamma(5000, 1) / 2).makespan() == pytest.approx(true, rel=0.05)


def test_a_task_that_hangs_is_named():
    times = gamma(1000)
    assert st.eta(so_far(times, 20, 800)[0]).overdue == ()
    times[100] = 1e6
    (task,) = st.eta(so_far(times, 20, 800)[0]).overdue
    assert task.name == "task 101 of the queue"


def test_no_task_outlasts_its_time_limit():
    log, _ = so_far(np.random.default_rng(0).lognormal(3, 2, 300).clip(max=500), 100, 280)
    log = replace(log, time_limit=np.full(300, 500.0))
    assert st.eta(log).makespan(confidence=0.99) <= 500 - log.censored.min() + 1e-6


def test_it_is_a_forecast_with_a_clock():
    left = st.eta(EXAMPLE, walltime="5h")
    median = left.makespan(confidence=0.5)
    assert pickle.loads(pickle.dumps(left)).rows(confidence=0.9) == left.rows(confidence=0.9)
    assert left.chance(median) == pytest.approx(0.5, abs=0.01)
    assert (left.completed(0), left.busy(0), left.completed(1e9)) == (0, 1, 1)
    cut = left.at_walltime("1h")
    assert (cut.killed, cut.finished + cut.never_started) == pytest.approx((24, 176))
    last = datetime.fromtimestamp(left.state.now, UTC).replace(tzinfo=None)
    assert (left.end() - last).total_seconds() == pytest.approx(median, abs=1)
    later = st.eta(EXAMPLE, now="2026-05-28T23:07:31")
    assert later.state.ages == pytest.approx(left.state.ages + 600)
    assert plots.remaining_work(left, ax=Figure().subplots()).lines
    past, middle, *_ = plots.time_left(left, ax=Figure().subplots()).lines
    assert (past.get_ydata()[[0, -1]].tolist(), middle.get_ydata()[-1]) == ([400, 200], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": 100}, "already has 224"),
        ({"workers": 10}, "shows 24 tasks running"),
        ({"now": "2026-05-28T21:00"}, "before the log's last time"),
        ({"now": "soon"}, "write it like"),
        ({"now": float("nan")}, "write it like"),
        ({"estimates": [1, 2], "tasks": 400}, "2 estimates for 400"),
        ({"estimates": np.zeros(400)}, "estimate 1 is 0"),
        ({"estimates": np.ones(400), "pilot": [1]}, "only one"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        st.eta(EXAMPLE, **options)


def test_what_the_log_does_not_show_is_asked_for(cli, tmp_path):
    with pytest.raises(ValueError, match=r"3 tasks .* earlier pilot"):
        st.eta(so_far(gamma(100), 10, 3)[0])
    with pytest.raises(ValueError, match="give workers="):
        st.eta("examples/pilot.csv", tasks=1000)
    (path := tmp_path / "log").write_text(copied("parallel", *run(0, 300, 16), 100)[0])
    assert "--tasks" in cli("eta", path)[2]
    assert cli("eta", "examples/sacct.txt")[1].startswith("The job has finished")


def test_watch_follows_a_log_to_its_end(cli, tmp_path, monkeypatch):
    logs = (copied("parallel", *run(0, 300, 16), done)[0] for done in (5, 100, 200, 300))
    (path := tmp_path / "log").write_text(next(logs))
    monkeypatch.setattr(command, "sleep", lambda _: path.write_text(next(logs)))
    status, out, err = cli("eta", path, "-m", 300, "-n", 16, "--watch", "--json", "--runs", 50)
    lines = [json.loads(line) for line in out.splitlines()]
    assert (status, [line.get("done") for line in lines]) == (0, [100, 200, None])
    assert err.startswith("Waiting") and lines[-1]["finished"]
    assert datetime.fromisoformat(lines[0]["now"]).timestamp() == pytest.approx(
        ORIGIN + lines[0]["elapsed"], abs=1
    )


@pytest.mark.slow
def test_learnt_estimates_in_either_order(tmp_path):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 1, 1000)
    times = sizes * gamma(1000)
    for name, columns, header in ("old", [sizes, times], "size,runtime"), ("new", [sizes], "size"):
        rows = np.column_stack(columns)[slice(400) if name == "old" else slice(400, None)]
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",", header=header, comments="")
    found = st.estimate(tmp_path / "old.csv", tasks=tmp_path / "new.csv")
    found.write(tmp_path / "estimates.csv")
    for order in np.arange(600), found.order:
        log, true = so_far(times[400:][order], 4, 100)
        for estimates in found, tmp_path / "estimates.csv":
            assert st.eta(log, estimates=estimates).makespan() == pytest.approx(true, rel=0.08)
    early, true = so_far(times[400:], 4, 2)
    assert st.eta(early, estimates=found).makespan() == pytest.approx(true, rel=0.08)


def test_a_log_with_many_tied_times(shared_logs):
    left = st.eta(shared_logs / "faults" / "joblog-ties.txt", tasks=300, workers=100)
    assert len(left.state.ages) == 100
    assert 24 * 60 < left.makespan(confidence=0.5) < 48 * 60  # it took 30m


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["parallel", "table"])
def test_tasks_that_end_together_cause_no_gross_miss(tmp_path, layout):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        times = np.where(rng.random(300) < 0.3, 5, rng.normal(900, 60, 300).round())
        start = st.schedule(times, 100).start
        content, _ = copied(layout, start, start + times, done := 100 + 5 * seed)
        (path := tmp_path / "log").write_text(content)
        true = (start + times).max() - np.sort(start + times)[done - 1]
        left = st.eta(path, tasks=300, workers=100, runs=100)
        assert 0.5 < left.makespan(confidence=0.5) / true < 4


@pytest.mark.slow
def test_the_time_holds_for_a_sweep_from_small_to_large():
    held = []
    for sigma, done in product((0.3, 1, 1.5), (600, 1200, 1800)):
        times = np.sort(np.random.default_rng(done).lognormal(5, sigma, 2000))
        log, true = so_far(times, 100, done)
        held.append(st.eta(log, runs=200).makespan(confidence=0.95) > true)
    assert sum(held) >= 8
