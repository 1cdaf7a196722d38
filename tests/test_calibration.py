"""The fitted allowance, how a pilot was drawn, and `backtest`. Data is synthetic unless shared."""

import csv
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from oracles import launched_run

import sched_theory as st
from sched_theory.forecasting.backtests import AT_RANDOM, IN_A_ROW, Trial
from sched_theory.pilots.observations import Observations
from sched_theory.pilots.orders import order_of

JOB = {"tasks": 3000, "workers": 16}
TIMES = np.random.default_rng(0).lognormal(6, 0.3, 3000)
IN_RUNS = TIMES * np.repeat(np.random.default_rng(1).lognormal(0, 0.5, 100), 30)


def held(times, **job):
    return st.forecast(times, **JOB | job).makespan(confidence=0.95)


def drawn(times):
    return st.advise(times, tasks=3000, workers_per_node=16, max_nodes=1).pilot.drawn


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "least_held", "most_loss"), [(AT_RANDOM, 0.93, 0.085), (IN_A_ROW, 0.87, 0.3)]
)
def test_wall_times_hold_on_real_campaigns(shared_logs, way, least_held, most_loss):
    """One trial on each. benchmarks/walltimes.py has many more, on sources left out of the fit."""
    rng, margins, folder = np.random.default_rng(0), [], shared_logs / "campaigns"
    for row in csv.DictReader((folder / "index.tsv").read_text().splitlines(), delimiter="\t"):
        if float(row["share_censored"]) <= 0.05:
            times = np.loadtxt(folder / row["file"], delimiter=",", skiprows=1, usecols=0)
            tasks = min(len(times) - 50, 2000)
            trial = Trial.cut(times, 50, way, tasks, tasks // rng.choice([2, 8, 30]), rng)
            margins.append(trial.margins(np.array([0.99, 1]), 0.95))
    errors = np.log(margins)
    assert (np.mean(errors >= 0, axis=0) >= least_held).all()
    assert np.maximum(0.05 * errors, -0.95 * errors).mean() <= most_loss


@given(hs.integers(0, 10**6), hs.floats(0.05, 2), hs.integers(1, 200), hs.booleans())
def test_a_wall_time_moves_the_right_way(seed, sigma, workers, is_stretch):
    times = np.random.default_rng(seed).lognormal(5, sigma, 200)
    pilot = st.runtimes(times, drawn="in-a-row" if is_stretch else "random")

    def walltimes(tasks, workers, confidence=0.95):
        forecast = st.forecast(pilot, tasks=tasks, workers=workers, method="finite")
        return forecast.makespan([0.9, 0.99, 1], confidence=confidence)

    usual = walltimes(2000, workers)
    assert (np.diff(usual) >= 0).all()
    assert (walltimes(2000, workers, 0.8) < usual).all()
    assert (walltimes(4000, workers) > usual).all()
    assert (walltimes(2000, 2 * workers) < 1.001 * usual).all()


def test_few_random_orders_pass_for_a_stretch():
    rng = np.random.default_rng(0)
    for size, step in (50, 0.001), (300, 0.001), (300, 200), (3000, 0.001):
        orders = [rng.permutation(TIMES)[:size] // step for _ in range(300)]
        stretches = np.array([order_of(Observations.of(times)).stretch for times in orders])
        assert np.mean(stretches > 0.5) < 0.07 and np.mean(stretches == 0) > 0.75


def test_a_stretch_is_wider_and_says_so_with_the_cure():
    stretch = IN_RUNS[:300]
    as_random = st.runtimes(stretch, drawn="random")
    assert held(stretch) > 1.3 * held(as_random)
    assert held(st.runtimes(TIMES[:300], drawn="in-a-row")) > 1.3 * held(TIMES[:300])
    terms = {"tasks": 3000, "workers_per_node": 16, "max_nodes": 1}
    advice = st.advise(stretch, **terms)
    assert advice.pilot.walltime_if_random == pytest.approx(
        st.advise(as_random, **terms).walltime, rel=0.03
    )
    for answer in advice, st.advise_array(stretch, tasks=100):
        assert "run COMMANDS --pilot 300" in repr(answer)
    assert "--pilot" not in repr(st.advise(as_random, **terms))


def test_a_sorted_file_is_no_stretch_but_a_sweep_that_ran_so_is():
    rising = np.sort(TIMES[:300])
    assert (drawn(rising), drawn(rising[::-1])) == ("sorted", "sorted")
    assert drawn(st.TaskLog(rising, start=st.schedule(rising, 8).start)) == "in-a-row"
    longest_first = rising[::-1]
    assert drawn(st.TaskLog(longest_first, start=st.schedule(longest_first, 8).start)) == "sorted"


def test_a_trend_that_features_explain_counts_for_less():
    sizes = np.linspace(1, 10, 300)
    history = st.TaskLog(sizes * TIMES[:300], extra={"size": sizes})
    estimates = st.estimate(history, tasks={"size": np.linspace(1, 10, 3000)})
    assert drawn(history) == "in-a-row"
    assert held(estimates, tasks=None) < 0.6 * held(history)


@pytest.mark.slow
def test_the_runner_marks_a_pilot_as_random_until_the_rest_has_run(cli, tmp_path):
    (commands := tmp_path / "commands.txt").write_text("true\n" * 12)
    words = "run", commands, "--workers", 2, "--log", (log := tmp_path / "log.jsonl")
    assert cli(*words, "--pilot", 5)[0] == 0
    assert st.read_log(log).is_random
    assert st.runtimes(log).evidence.posterior.drawn == "random"
    assert cli(*words, "--resume")[0] == 0
    assert not st.read_log(log).is_random


def test_how_it_was_drawn_can_be_stated_only_of_a_pilot(cli):
    words = "predict", "examples/pilot.csv", "-m", 3000, "-n", 16, "--confidence", 0.95
    assert "give --drawn in-a-row" in cli(*words)[1]
    assert "give --drawn random" in cli(*words, "--drawn", "In-A-Row")[1]
    assert "is for a pilot" in cli(*words, "--drawn", "random", "--no-tail")[2]
    with pytest.raises(ValueError, match="is for a pilot"):
        st.runtimes("exponential:1m", drawn="random")
    with pytest.raises(ValueError, match="'sorted'"):
        st.runtimes(TIMES, drawn="sorted")


def test_a_trial_is_the_forecast_over_a_plain_run_of_the_other_tasks():
    trial = Trial.cut(IN_RUNS, 100, IN_A_ROW, 2900, 16, np.random.default_rng(0))
    first = IN_RUNS.tolist().index(trial.pilot.times[0])
    pilot, rest = IN_RUNS[first : first + 100], np.r_[IN_RUNS[:first], IN_RUNS[first + 100 :]]
    real = launched_run(rest.tolist(), 16, 0, 0)[1].max()
    assert trial.margins(np.ones(1), 0.95) == pytest.approx(held(pilot, tasks=2900) / real)


def test_a_backtest_shows_a_campaign_that_its_pilots_miss():
    usual = st.backtest(TIMES, pilot=100, workers=64, trials=10)
    assert usual.held >= 0.9 and 1 < usual.margin < 1.3
    assert "surprise" not in repr(usual)
    with_a_giant = st.backtest(np.r_[TIMES, 1e6], pilot=100, workers=64, trials=10)
    assert with_a_giant.held <= 0.2 and "surprise a pilot more often" in repr(with_a_giant)
    assert pickle.loads(pickle.dumps(usual)).rows() == usual.rows()


def test_a_backtest_takes_tasks_in_the_order_of_their_starts():
    times, shuffle = IN_RUNS[:600], np.random.default_rng(0).permutation(600)
    log = st.TaskLog(times[shuffle], start=st.schedule(times, 1).start[shuffle])
    terms = {"pilot": [60, 50], "workers": 300, "trials": 2, "tasks": 400}
    rows = st.backtest(log, **terms).rows()
    assert rows == st.backtest(times, **terms).rows()
    assert [(row["pilot"], row["tasks"]) for row in rows] == [(50, 400)] * 2 + [(60, 400)] * 2
    assert {row["drawn"] for row in st.backtest(np.sort(times), **terms).rows()} == {AT_RANDOM}


@pytest.mark.parametrize(
    ("log", "terms", "message"),
    [
        (TIMES[:100], {"pilot": 100}, "has 100 tasks, too few for a pilot of 100"),
        (TIMES[:100], {"pilot": 50, "tasks": 60}, "a job of 60"),
        (TIMES[:30], {}, "has 30 tasks"),
        (TIMES, {"pilot": 10}, "at least 40"),
        (TIMES, {"pilot": []}, "number of pilot sizes"),
        (TIMES, {"pilot": 50.5}, "50.5"),
        (TIMES, {"trials": 10**6}, "trials"),
        ("exponential:1m", {}, "no list of past tasks"),
        ("examples/trace.txt", {}, "is a workflow.*--name"),
    ],
)
def test_a_backtest_that_cannot_be_made_says_why(log, terms, message):
    with pytest.raises(ValueError, match=message):
        st.backtest(log, workers=8, **terms)


def test_the_backtest_command(cli, tmp_path):
    words = "backtest", "examples/pilot.csv", "--pilot", 100, "--workers", 64, "--trials", 3
    status, out, _ = cli(*words, "--json", "--plot", tmp_path / "trials.png")
    wanted = st.backtest("examples/pilot.csv", pilot=100, workers=64, trials=3)
    assert (status, json.loads(out)["rows"]) == (0, wanted.rows())
    assert (tmp_path / "trials.png").read_bytes().startswith(b"\x89PNG")
