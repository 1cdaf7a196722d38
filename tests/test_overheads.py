"""Overheads, imperfect predictions and the wall-time limit, against a plain scheduler."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from oracles import launched_run, time_and_idle

import sched_theory as st

LAW = "lognormal:median=60,sigma=0.6"
SIZE = {"tasks": 1300, "workers": 250}
CASES = {
    "light launcher": {"launcher": 12, "startup": 20, "overhead": 5},
    "slow launcher": {"launcher": 2},
    "failures": {"failure": 0.2, "retries": 2, "overhead": 3},
    "sorted, launcher": {"policy": "longest-first", "launcher": 5},
    "sorted, failures": {"policy": "longest-first", "failure": 0.1, "retries": 1},
    "predicted": {"policy": "longest-first", "correlation": 0.8, "startup": 10},
    "predicted, rising": {"policy": "shortest-first", "correlation": 0.9, "launcher": 9},
}


@functools.cache
def plain_runs(case):
    options, rng, runs = CASES[case], np.random.default_rng(1), []
    rho, tasks = min(2 * math.sin(math.pi * options.get("correlation", 1) / 6), 1), SIZE["tasks"]
    for _ in range(500):
        score = rng.standard_normal(tasks)
        if "policy" in options:
            predicted = rho * score + math.sqrt(1 - rho**2) * rng.standard_normal(tasks)
            score = score[np.argsort(predicted)[:: -1 if "longest" in options["policy"] else 1]]
        failures = rng.random((options.get("retries", 0), tasks)) < options.get("failure", 0)
        attempts = 1 + failures.cumprod(axis=0).sum(axis=0)
        held = (60 * np.exp(0.6 * score) + options.get("overhead", 0)) * attempts
        gap = 1 / options.get("launcher", math.inf)
        runs.append(launched_run(held.tolist(), SIZE["workers"], options.get("startup", 0), gap))
    return np.array(runs).transpose(1, 0, 2)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["finite", "monte-carlo"])
@pytest.mark.parametrize("case", CASES)
def test_against_a_plain_scheduler(case, method):
    start, end = plain_runs(case)
    f = st.forecast(
        LAW, method=method, runs=None if method == "finite" else 2000, **SIZE, **CASES[case]
    )
    for p in 0.5, 0.95, 1:
        time, idle = time_and_idle(start, end, 250, round(p * 1300))
        assert f.makespan(p) == pytest.approx(time.mean(), rel=0.02)
        assert f.idle_fraction(p) == pytest.approx(idle.mean() / time.mean() / 250, abs=0.02)
        low, high = np.quantile(time, [0.93, 0.97])
        assert 0.98 * low <= f.makespan(p, confidence=0.95) <= 1.03 * high
    for limit in 0.4 * time.mean(), 0.8 * time.mean():
        cut, killed = f.at_walltime(limit), (start <= limit) & (limit < end)
        counts = [x.sum() / len(end) for x in (end <= limit, killed, start > limit)]
        assert [cut.finished, cut.killed, cut.never_started] == pytest.approx(counts, abs=13)
        assert cut.lost == pytest.approx((limit - start)[killed].sum() / len(end), rel=0.08)
        assert cut.rest.mean() == pytest.approx((end - start)[end > limit].mean(), rel=0.1)


@given(hs.lists(hs.floats(0.1, 50), min_size=1, max_size=40), hs.integers(1, 9), hs.floats(0.1, 9))
def test_the_kernel_launches_exactly(times, workers, rate):
    start, end = launched_run(sorted(times), workers, 7, 1 / rate)
    mc = st.simulate(times, workers=workers, policy="shortest-first", startup=7, launcher=rate)
    for rank in 1, len(times) // 2 + 1, len(times):
        time, idle = time_and_idle(start[None], end[None], workers, rank)
        assert (mc.makespan(rank / len(times)), mc.idle(rank / len(times))) == pytest.approx(
            (time[0], idle[0])
        )


@pytest.mark.slow
@given(
    hs.sampled_from([LAW, "constant:5", "pareto:shape=1.5,min=1", [0, 0, 3, 50]]),
    hs.sampled_from([1, 2, 77, 5000, 10**8]),
    hs.sampled_from([1, 3, 100, 10**5]),
    hs.sampled_from(list(CASES.values())),
)
def test_any_size_gets_a_sound_answer(times, tasks, workers, options):
    law = st.runtimes(times, tail=None)
    f = st.forecast(law, tasks=tasks, workers=workers, method="finite", **options)
    least = max((tasks - 1) / options.get("launcher", math.inf), tasks * law.mean() / workers)
    assert 0.97 * least <= f.makespan() < math.inf
    assert f.makespan(0.5, confidence=0.9) <= f.makespan(confidence=0.9) * 1.001 < math.inf
    cut = f.at_walltime(f.makespan() / 2 + 1)
    assert cut.finished + cut.killed + cut.never_started == pytest.approx(tasks, rel=0.01)


def test_a_slow_launcher_sets_the_pace_and_is_named():
    f = st.forecast("constant:1", tasks=10**6, workers=10**4, launcher="srun")
    assert f.makespan() == pytest.approx(10**6 / 152 + 1, rel=2e-3)
    assert "launcher is the limit" in repr(f)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"launcher": "slurmd"}, "'slurmd'.*parsl"),
        ({"launcher": 0}, "launcher is 0"),
        ({"failure": 1}, "failure is 1"),
        ({"startup": "-2m"}, "startup is -2m"),
        ({"retries": -1}, "retries is -1"),
        ({"correlation": 1.5}, "correlation is 1.5"),
        ({"launcher": 5, "method": "asymptotic"}, "no launcher"),
    ],
)
def test_bad_overheads_are_named(bad, message):
    with pytest.raises(ValueError, match=message):
        st.forecast(LAW, **SIZE, **bad)


@pytest.mark.slow
def test_giants_that_have_yet_to_start_do_not_widen_an_early_time():
    law = "lognormal:median=100,sigma=1.8"
    job = {"tasks": 30_000, "workers": 3000, "policy": "shortest-first", "launcher": 100}
    theory, runs = st.forecast(law, method="finite", **job), st.simulate(law, rng=0, **job)
    held = theory.makespan(0.5, confidence=0.95)
    assert held == pytest.approx(runs.makespan(0.5, confidence=0.95), rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "job"),
    [
        ("gamma:mean=100,cv=1.8", {"policy": "shortest-first", "failure": 0.1, "workers": 130}),
        ("0.5*constant:10 + 0.5*constant:140", {"policy": "longest-first", "workers": 5850}),
        ("lognormal:median=100,sigma=0.6", {"policy": "longest-first", "workers": 2000}),
    ],
)
def test_a_sorted_queue_behind_a_launcher_has_the_spread_of_brute_force(law, job):
    job, p = job | {"tasks": 12_000, "launcher": job["workers"] / 7}, [0.5, 0.9, 0.99]
    theory, runs = (
        st.forecast(law, method="finite", **job),
        st.simulate(law, runs=1500, rng=1, **job),
    )
    assert theory.makespan(p, confidence=0.95) == pytest.approx(
        runs.makespan(p, confidence=0.95), rel=0.02
    )


def test_instant_tasks_at_the_end_of_a_sorted_queue_keep_its_spread():
    job = {"tasks": 770, "workers": 4, "policy": "longest-first", "launcher": 5}
    law = "0.5*constant:0s + 0.25*constant:3s + 0.25*constant:50s"
    theory, runs = st.forecast(law, method="finite", **job), st.simulate(law, rng=1, **job)
    assert theory.makespan(confidence=0.9) == pytest.approx(runs.makespan(confidence=0.9), rel=0.02)
