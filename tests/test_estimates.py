"""Estimates for tasks that differ, against synthetic tasks whose true law is known."""

import csv
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sched_theory as st

SIGMA = 0.3


def tasks(count, seed, size_sigma=1.2):
    """A table, each task's true median, and one draw of its run time."""
    rng = np.random.default_rng(seed)
    size, mode = rng.lognormal(5, size_sigma, count), rng.choice(["fast", "careful"], count)
    median = 2 * size * np.where(mode == "fast", 1, 3)
    table = {"sample": [f"s{seed}-{n}" for n in range(count)], "size": size, "mode": mode}
    return table, median, median * rng.lognormal(0, SIGMA, count)


@pytest.fixture(scope="module")
def history():
    table, _, times = tasks(400, 0)
    return table | {"runtime_s": times}


@pytest.fixture(scope="module")
def new():
    return tasks(2000, 1)


@pytest.fixture(scope="module")
def found(history, new):
    return st.estimate(history, tasks=new[0])


def holds(limits, median):
    return stats.norm.cdf(np.log(limits / median) / SIGMA).mean()


def test_the_estimates_match_the_true_laws(found, new):
    median = new[1]
    assert found.features == ("size", "mode") and "sample" in found.left_out
    assert np.median(np.abs(np.log(found.median / median))) < 0.08
    assert found.expected.sum() == pytest.approx(median.sum() * np.exp(SIGMA**2 / 2), rel=0.08)
    assert np.all(np.diff(found.expected[found.order]) <= 0)
    for level in (0.5, 0.8, 0.95):
        chance = 3 * np.sqrt(level * (1 - level) / 400)
        assert holds(found.limit(level), median) == pytest.approx(level, abs=chance)


@pytest.mark.slow
@pytest.mark.parametrize("decimals", [0, 9])
def test_rounding_error_and_the_order_of_columns_move_no_figure(history, new, decimals):
    def figures(history, tasks):
        e = st.estimate(history, tasks=tasks)
        return np.r_[e.expected, e.median, e.limit(), e.ladder()[:, :3].ravel(), e.reserved]

    times = history["runtime_s"].round(decimals)
    usual = figures(history | {"runtime_s": times}, new[0])
    for seed in range(3):
        last_digits = 1 + 2e-16 * np.random.default_rng(seed).integers(-4, 5, (2, len(times)))
        nudged = {"runtime_s": times * last_digits[0], "size": history["size"] * last_digits[1]}
        tables = (dict(reversed(table.items())) for table in (history | nudged, new[0]))
        assert figures(*tables) == pytest.approx(usual, rel=0.01)


def test_killed_tasks_count_as_at_least_that_long(history, new):
    limit = np.quantile(history["runtime_s"], 0.85)
    is_killed = history["runtime_s"] > limit
    cut = {"runtime_s": np.minimum(history["runtime_s"], limit)}
    state = {"state": np.where(is_killed, "TIMEOUT", "COMPLETED")}
    found, long = st.estimate(history | cut | state, tasks=new[0]), new[1] > 1.5 * limit
    assert holds(found.limit()[long], new[1][long]) > 0.85


def test_larger_inputs_and_new_categories_get_wider_limits(history):
    largest = history["size"].max()
    table = {"size": [150.0, 150.0, 10 * largest], "mode": ["fast", "other", "fast"]}
    found = st.estimate(history, tasks=table)
    widths = found.limit() / found.median
    assert (found.extrapolated, found.novel) == (1, 1)
    assert widths[1] > 1.2 * widths[0] and widths[2] > 1.2 * widths[0]
    assert found.median[2] == pytest.approx(20 * largest, rel=0.4)


def test_a_task_with_no_size_gets_the_limit_of_the_whole_history(history):
    found = st.estimate(history, tasks={"size": [10, None], "mode": ["fast", "fast"]})
    assert found.novel == 1
    assert found.limit()[1] == pytest.approx(np.quantile(history["runtime_s"], 0.95), rel=0.3)


def test_useless_features_give_the_plain_pilot(history):
    rng, times = np.random.default_rng(2), history["runtime_s"]
    found = st.estimate({"x": rng.random(400), "runtime_s": times}, tasks={"x": rng.random(900)})
    plain = st.forecast(times, tasks=900, workers=50).makespan(confidence=0.95)
    assert found.explained == 0 and np.ptp(found.limit()) == 0
    assert st.forecast(found, workers=50).makespan(confidence=0.95) == pytest.approx(plain, 0.01)


def test_the_ladder_reserves_what_it_says_and_less_than_doubling(found, new):
    def reserved(ladder):
        reached = np.c_[np.ones(len(ladder), bool), ladder[:, :-1] < new[2][:, None]]
        return (ladder * reached).sum(), reached[:, 1:].sum()

    hours, reruns = reserved(found.ladder())
    assert hours == pytest.approx(found.reserved, rel=0.15)
    assert reruns == pytest.approx(found.reruns, abs=0.1 * 2000)
    assert hours < reserved(found.median[:, None] * 2.0 ** np.arange(8))[0]


@pytest.mark.parametrize("policy", ["unordered", "longest-first"])
def test_a_forecast_of_these_tasks_matches_brute_force(found, history, new, policy):
    rng = np.random.default_rng(3)
    ends = []
    for _ in range(60):
        order = found.order if policy == "longest-first" else rng.permutation(2000)
        times = (new[1] * rng.lognormal(0, SIGMA, 2000))[order]
        ends.append(st.schedule(times, workers=16).end.max())
    forecast = st.forecast(found, workers=16, policy=policy)
    assert forecast.makespan() == pytest.approx(np.mean(ends), rel=0.1)
    plain = st.forecast(history["runtime_s"], tasks=2000, workers=16).makespan(confidence=0.95)
    assert np.quantile(ends, 0.9) < forecast.makespan(confidence=0.95) < 1.1 * plain


@pytest.mark.slow
def test_array_classes_hold_reserve_less_and_run_each_command_once(found, history, new, tmp_path):
    advice = st.advise_array(found)
    plain = st.advise_array(history["runtime_s"], tasks=2000)
    assert 2 <= len(advice.arrays) <= 5 and advice.arrays[0].bundle > 1
    assert sum(part.elements * part.walltime for part in advice.arrays) < 400 * plain.walltime
    assert sorted(n for part in advice.arrays for n in part.tasks) == list(range(2000))
    runs = new[1] * np.random.default_rng(0).lognormal(0, SIGMA, (200, 2000))
    longest = [
        np.add.reduceat(runs[:, part.tasks], range(0, len(part.tasks), part.bundle), 1).max(axis=1)
        for part in advice.arrays
    ]
    limits = [part.walltime for part in advice.arrays]
    assert np.all(np.transpose(longest) + 120 < limits, axis=1).mean() > 0.85  # from one history
    (commands := tmp_path / "c.txt").write_text("".join(f"echo {n}\n" for n in range(2000)))
    for part, script in zip(advice.arrays, advice.scripts("slurm", commands=commands), strict=True):
        environment = os.environ | {"SLURM_ARRAY_TASK_ID": "0"}
        ran = subprocess.check_output(["bash", "-c", script], env=environment, text=True)
        assert list(map(int, ran.split())) == list(part.tasks[: part.bundle])


@pytest.mark.slow
def test_memory_follows_the_features_and_sizes_the_job(history):
    peak = {"MaxRSS": [f"{10 * size:.0f}M" for size in history["size"] + 20]}
    largest = history["size"].max()
    found = st.estimate(history | peak, tasks={"size": [100, 3 * largest], "mode": ["fast"] * 2})
    needed = 10 * 2**20 * np.array([120, 3 * largest + 20])
    assert np.all((found.memory() > 0.95 * needed) & (found.memory() < 4 * needed))
    assert st.advise(found).needs.memory > needed[1]
    sizes = np.geomspace(5, largest, 500)
    found = st.estimate(history | peak, tasks={"size": sizes, "mode": ["fast"] * 500})
    for part in st.advise_array(found).arrays:
        assert 1 < part.needs.memory / (10 * 2**20 * (sizes[list(part.tasks)].max() + 20)) < 2.5


def test_data_frames_and_pickles_give_the_same(found, history, new):
    framed = st.estimate(pd.DataFrame(history), tasks=pd.DataFrame(new[0]))
    assert pickle.loads(pickle.dumps(framed)).limit() == pytest.approx(found.limit())


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"other": [1.0, 2.0]}, "in common"),
        ({"size": ["small", "large"]}, "'size'"),
        ({"size": [1.0, 2.0], "mode": ["fast"]}, "differ in shape"),
    ],
)
def test_bad_tables_are_named(history, table, words):
    with pytest.raises(ValueError, match=words):
        st.estimate(history, tasks=table)


def test_a_small_history_supports_no_high_confidence(history, new):
    small = st.estimate({name: cells[:30] for name, cells in history.items()}, tasks=new[0])
    with pytest.raises(ValueError, match="30"):
        small.limit(0.999)


@pytest.mark.slow
def test_the_command_writes_what_run_reads(history, tmp_path):
    def command(*words):
        program = sys.executable, "-m", "sched_theory", *words
        return subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)

    pd.DataFrame(history).to_csv(tmp_path / "history.csv", index=False)
    (tmp_path / "new.csv").write_text("sample;size;mode\n=1+1;10;fast\n007;900;fast\nc;90;fast\n")
    (tmp_path / "c.txt").write_text("echo a\necho b\necho c\n")
    estimate = "estimate", "history.csv", "--tasks", "new.csv", "--out"
    assert "is the input" in command(*estimate, "new.csv").stderr
    assert command(*estimate, "e.csv", "--plot", "e.png").returncode == 0
    rows = list(csv.DictReader((tmp_path / "e.csv").read_text("utf-8-sig").splitlines()))
    assert [(r["sample"], r["place"]) for r in rows] == [("'=1+1", "3"), ("007", "1"), ("c", "2")]
    ran = json.loads(command("run", "c.txt", "--estimates", "e.csv", "--dry-run", "--json").stdout)
    assert [task["command"] for task in ran["tasks"]] == ["echo b", "echo c", "echo a"]
