"""Theory and Monte Carlo, against exact cases, invariants and a plain scheduler."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from oracles import brute_force, time_and_idle
from scipy.special import digamma, gammaln

import sched_theory as st

POLICIES = ["unordered", "longest-first", "shortest-first"]
P = np.array([0.01, 0.3, 0.5, 0.8, 0.9, 0.99, 1.0])
DRAWS = {
    "gamma:shape=9,scale=4": lambda rng, size: rng.gamma(9, 4, size),
    "gamma:shape=2500,scale=1": lambda rng, size: rng.gamma(2500, 1, size),
    "lognormal:median=1,sigma=1.2": lambda rng, size: rng.lognormal(0, 1.2, size),
    "0.2*constant:0 + 0.7*constant:3 + 0.1*constant:10": lambda rng, size: rng.choice(
        [0, 3, 10], size, p=[0.2, 0.7, 0.1]
    ),
}
policies = hs.sampled_from(POLICIES)
samples = hs.lists(hs.integers(0, 50) | hs.floats(0.01, 1e4), min_size=1, max_size=30).filter(any)
laws = hs.sampled_from([*DRAWS, "pareto:shape=1.3,min=1", "gamma:mean=1,cv=5"]) | samples
sizes = hs.integers(1, 300) | hs.sampled_from([1000, 10**5, 10**9])
methods = hs.sampled_from(["finite", "monte-carlo"])


def answer(times, tasks, workers, policy="unordered", method="finite"):
    job = {"tasks": tasks, "workers": workers, "policy": policy}
    runs = 40 if method == "monte-carlo" else None
    return st.forecast(st.runtimes(times, tail=None), method=method, runs=runs, **job)


@given(sizes, sizes)
def test_exponential_makespan_is_exact(tasks, workers):
    n = min(tasks, workers)
    exact = (tasks - n) / n + digamma(n + 1) + np.euler_gamma
    assert answer("exponential:1", tasks, workers).makespan() == pytest.approx(exact, rel=5e-3)


@pytest.mark.parametrize("tasks", [4000, 10**5, 10**9])
def test_exponential_drain_start_and_idle_are_exact(tasks):
    f = answer("exponential:1", tasks, 1000)
    assert f.drain_start == pytest.approx(tasks / 1000 - 1, rel=1e-3)
    # With j tasks left, N - j workers wait 1 / j.
    for left in 0, 10, 500:
        idle = sum((1000 - j) / j for j in range(left + 1, 1000))
        assert f.idle(1 - left / tasks) == pytest.approx(idle, rel=0.02)


@given(hs.integers(1, 500), hs.integers(1, 60), policies, methods)
def test_equal_times_finish_in_waves(tasks, workers, policy, method):
    f = answer("constant:7", tasks, workers, policy, method)
    waves = np.ceil(np.ceil(P * tasks - 1e-9) / workers)
    assert f.makespan(P) == pytest.approx(7 * waves)
    assert f.makespan(P, confidence=0.95) == pytest.approx(7 * waves)
    assert f.idle(P) == pytest.approx(7 * np.maximum(waves * workers - tasks, 0))


@given(samples, policies, hs.sampled_from(["auto", "finite"]))
def test_one_worker_takes_the_sum_and_many_the_maximum(sample, policy, method):
    assert answer(sample, None, 1, policy, method).makespan() == pytest.approx(sum(sample), 1e-3)
    assert answer(sample, None, 30, policy, method).makespan() == pytest.approx(max(sample))


def test_a_rank_is_not_rounded_up():
    f = answer("constant:1", 100, 1)
    assert f.makespan([0.07, 0.0701, 1e-300]).tolist() == [7, 8, 1]


@given(laws, sizes, sizes, policies, methods)
def test_invariants(times, tasks, workers, policy, method):
    tasks = min(tasks, 1000) if method == "monte-carlo" else tasks
    f = answer(times, tasks, workers, policy, method)
    makespans = np.array([f.makespan(p) for p in P])
    assert np.isfinite(makespans).all()
    assert (np.diff(makespans) >= -1e-3 * makespans[1:]).all()
    assert (np.diff(f.makespan(P)) >= 0).all()
    assert (f.makespan(P, confidence=0.9) >= f.makespan(P, confidence=0.5)).all()
    assert (f.idle(P) >= 0).all()
    assert (f.idle(P) <= workers * makespans * (1 + 1e-3)).all()
    t = np.r_[-1, np.linspace(0, 2 * makespans[-1], 50), np.inf]
    assert (np.diff(f.completed(t)) >= -2e-3).all()
    assert (np.diff(f.busy(t[1:])) <= 2e-3).all()
    assert f.completed([-1, np.inf]) == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.slow
@given(samples, hs.integers(1, 200), hs.integers(1, 50), policies, methods, hs.integers(-20, 20))
def test_scaling_the_run_times_scales_every_answer(sample, tasks, workers, policy, method, power):
    scale = 2.0**power
    f, g = (answer(np.multiply(sample, s), tasks, workers, policy, method) for s in (1, scale))
    assert g.makespan(P) == pytest.approx(scale * f.makespan(P), rel=1e-3)
    assert g.idle_fraction(P) == pytest.approx(f.idle_fraction(P), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("law", DRAWS)
@pytest.mark.parametrize(("tasks", "workers"), [(150, 200), (400, 200), (403, 200), (750, 200)])
def test_against_a_plain_scheduler(law, policy, tasks, workers):
    start, end = brute_force(DRAWS[law], tasks, workers, policy, runs=1500)
    job = {"tasks": tasks, "workers": workers, "policy": policy}
    t = end.max(axis=1).mean() * np.array([0.213, 0.617, 0.853])
    for f in st.forecast(law, method="finite", **job), st.simulate(law, runs=4000, rng=1, **job):
        for p in 0.5, 0.9, 1:
            time, idle = time_and_idle(start, end, workers, math.ceil(p * tasks))
            noise = 4 * time.std() / math.sqrt(len(time))
            assert f.makespan(p) == pytest.approx(time.mean(), abs=0.015 * time.mean() + noise)
            assert f.idle_fraction(p) == pytest.approx(
                idle.mean() / time.mean() / workers, abs=0.02
            )
            low, high = np.quantile(time, [0.92, 0.98])
            assert 0.985 * low <= f.makespan(p, confidence=0.95) <= 1.015 * high
        done = [(end <= each).mean() for each in t]
        busy = [((start <= each) & (each < end)).mean() * tasks / workers for each in t]
        assert f.completed(t) == pytest.approx(done, abs=0.015)
        assert f.busy(t) == pytest.approx(busy, abs=0.03)


@pytest.mark.parametrize(("slow", "tolerance"), [(0, 0.001), (0.001, 0.03)])
def test_the_edges_of_a_wave_in_the_drain(slow, tolerance):
    def draw(rng, size):
        return np.where(rng.random(size) < slow, 350, rng.uniform(100, 102, size))

    _, end = brute_force(draw, 204, 71, "unordered", runs=20_000)
    ranks = np.arange(140, 146)
    f = answer(f"{1 - slow}*uniform:min=100,max=102 + {slow}*constant:350", 204, 71)
    assert f.makespan(ranks / 204) == pytest.approx(np.sort(end)[:, ranks - 1].mean(0), tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["finite", "monte-carlo"])
@pytest.mark.parametrize("sigma", [0.3, 1.5])
def test_exactly_these_tasks_in_random_order(method, sigma):
    sample = np.random.default_rng(1).lognormal(0, sigma, 2000)
    shuffle = lambda rng, size: rng.permuted(np.broadcast_to(sample, size), axis=1)  # noqa: E731
    _, end = brute_force(shuffle, 2000, 100, "unordered", runs=1500)
    f = st.forecast(sample, workers=100, method=method)
    expected = np.sort(end)[:, [999, 1979, 1999]]
    assert f.makespan([0.5, 0.99, 1]) == pytest.approx(expected.mean(axis=0), rel=0.015)
    assert f.makespan(confidence=0.95) == pytest.approx(np.quantile(expected[:, 2], 0.95), rel=0.02)


@pytest.mark.parametrize("method", ["auto", "finite", "monte-carlo"])
@pytest.mark.parametrize("policy", POLICIES)
def test_infinite_variance_keeps_its_far_tail(method, policy):
    job = {"policy": policy, "method": method}
    longest_of_four = math.exp(gammaln(5) + gammaln(1 - 1 / 1.1) - gammaln(5 - 1 / 1.1))
    f = st.forecast("pareto:shape=1.1,min=1", tasks=4, workers=4, **job)
    assert f.makespan() == pytest.approx(longest_of_four, rel=0.005)
    f = st.forecast("pareto:shape=1.1,min=1", tasks=20, workers=1, **job)
    assert f.makespan() == pytest.approx(220, rel=0.03)


def test_a_real_log_at_the_papers_size(shared_logs):
    law = st.runtimes(shared_logs / "galaxy-stringtie.csv", tail=None)
    f = st.forecast(law, tasks=104_448, workers=26_112)
    assert f.makespan([0.999, 1]) == pytest.approx([21_370, 29_860], rel=0.003)


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("law", DRAWS)
def test_the_busy_workers_add_up_to_the_work(law, policy):
    """The curve of busy workers owes nothing to the total work, so this can fail."""
    f = answer(law, 3000, 200, policy)
    t = np.linspace(0, f.makespan(confidence=0.9999) * 1.1, 20_000)
    work = 3000 * DRAWS[law](np.random.default_rng(0), 10**6).mean()
    assert 200 * np.trapezoid(f.busy(t), t) == pytest.approx(work, rel=0.01)


def test_auto_is_deterministic_and_says_what_it_took():
    small = [st.forecast("exponential:1", tasks=9, workers=4) for _ in range(2)]
    assert small[0].makespan() == small[1].makespan() == pytest.approx(1.25 + 25 / 12, rel=0.004)
    assert small[0].method == "monte-carlo"
    assert st.forecast("exponential:1", tasks=1e9, workers=1e6).method == "finite"


def test_results_are_frozen_readable_and_shaped_like_their_input():
    log = st.TaskLog(np.array([1.0, 2.0]), source="<b>\x1b[2J")
    f = st.forecast(log, tasks=10**5, workers=99, policy="longest-first")
    assert "if run times were known" in repr(f)
    assert "\x1b" not in repr(f)
    assert "&lt;b&gt;" in f._repr_html_()
    assert isinstance(f.idle_fraction(), float)
    assert f.occupancy([[0.5], [1]]).shape == (2, 1)
    assert f.completed("10m") == f.completed(600)
    with pytest.raises(dataclasses.FrozenInstanceError):
        f.job = None


@pytest.mark.parametrize("function", [st.forecast, st.simulate])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"workers": 0}, "workers is 0"),
        ({"workers": np.nan}, "workers is nan"),
        ({"tasks": -1}, "tasks is -1"),
        ({"tasks": 2.5}, "tasks is 2.5"),
        ({"tasks": np.inf}, "tasks is inf"),
        ({"tasks": None}, "number of tasks"),
        ({"policy": "fastest"}, "'fastest'.*longest-first"),
    ],
)
def test_bad_jobs_are_named(function, bad, message):
    with pytest.raises(ValueError, match=message):
        function("constant:1", **{"tasks": 5, "workers": 2, **bad})


@pytest.mark.parametrize("bad", [0, -0.1, 1.01, 99, np.nan])
def test_bad_fractions_are_named(bad):
    f = answer("constant:1", 5, 2)
    for ask in f.makespan, f.idle, f.occupancy, lambda c: f.makespan(confidence=c):
        with pytest.raises(ValueError, match=str(bad)):
            ask(bad)
