"""The vectorised kernels, against `st.schedule`, numpy and scipy."""

import platform
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from numba import njit
from scipy import stats

import sched_theory as st
from sched_theory.kernels import draws, replicated, sorting

LAWS = [
    "gamma:mean=37m,sd=12m",
    "pareto:shape=1.2,min=1m",
    "0.3*constant:0s + 0.5*constant:1m + 0.2*constant:3m",
    "0.98*constant:1s + 0.02*uniform:min=1h,max=2h",
]


@pytest.mark.slow
@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(
    ("tasks", "workers"), [(60, 7), (150, 50), (50, 50), (900, 300), (3000, 45)]
)
def test_runs_have_the_law_of_plain_schedules(law, tasks, workers):
    runs, p = 600, np.array([0.3, 0.75, 0.99, 1])
    ours = st.simulate(law, tasks=tasks, workers=workers, runs=4 * runs, rng=1, p=p)
    drawn = st.runtimes(law).sample(runs * tasks, rng=2).reshape(runs, tasks)
    plain = [st.schedule(row, workers) for row in drawn]
    ends = np.sort([run.end for run in plain])[:, np.ceil(p * tasks - 1e-9).astype(int) - 1]
    for fraction, column in zip(p, ends.T, strict=True):
        assert stats.ks_2samp(ours.makespans(fraction), column, method="asymp").pvalue > 1e-4
    idle = ours.solution.samples(np.ones(1))[1][:, 0].round(3)
    assert stats.ks_2samp(idle, np.round([r.idle for r in plain], 3), method="asymp").pvalue > 1e-4


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("order", [0, 1, -1])
@pytest.mark.parametrize(("runs", "workers"), [(11, 1), (11, 9), (1, 9), (9, 700), (2, 3000)])
def test_a_given_order_ends_exactly_as_its_schedule(law, order, runs, workers):
    rows = st.runtimes(law).sample(runs * 10_000, rng=3).reshape(runs, -1)
    rows = np.sort(rows)[:, ::order].copy() if order else rows
    expected = [np.sort(st.schedule(row, workers).end) for row in rows]
    replicated.finish(rows, workers, np.arange(10_000))
    assert np.array_equal(rows, expected)


@pytest.mark.parametrize("law", LAWS)
def test_draws_follow_the_law_into_its_tail(law):
    law, count = st.runtimes(law), 2_000_000
    drawn = np.sort(law.draw(np.random.default_rng(4), (count,)))
    t = law.isf(np.r_[np.linspace(0.99, 0.01, 50), 1e-3, 1e-4, 1e-5])
    beyond, expected = count - drawn.searchsorted(t, "right"), count * law.sf(t)
    assert np.all(np.abs(beyond - expected) <= 4.5 * np.sqrt(expected * (1 - expected / count)))


def test_normal_scores_and_their_survival_are_scipys():
    scores = draws.normal_scores(np.random.default_rng(1), (10**6,))
    assert stats.kstest(scores, "norm").pvalue > 1e-3 and scores.std() == pytest.approx(1, 0.003)
    scores = np.linspace(-8, 8.9, 9999)
    assert draws.normal_survival(scores) == pytest.approx(stats.norm.sf(scores), rel=1e-8, abs=0)


@pytest.mark.parametrize("law", LAWS)
def test_sorted_levels_give_the_same_times_as_any(law):
    law, levels = st.runtimes(law), np.sort(np.random.default_rng(2).random(200_001))
    assert law.isf_in_place(levels.copy()) == pytest.approx(law.isf(levels), rel=1e-9)


def test_the_alias_table_holds_the_mean_of_a_heavy_tail():
    law = st.runtimes("pareto:shape=1.1,min=1m")
    share, low, slope, other_low, other_slope = law.alias_table.T
    rest = 1 - share
    means = share * (low + slope * share / 2) + rest * (other_low + other_slope * (1 - rest / 2))
    assert means.mean() == pytest.approx(law.mean(), rel=1e-9)


def test_each_lane_is_numpys_sfc64():
    state = draws.generators(np.random.default_rng(5))
    plain = np.random.SFC64()
    plain.state = plain.state | {
        "state": {"state": state[3 : 4 * draws.LANES : draws.LANES].copy()}
    }
    times = np.empty(draws.CHUNK)
    draws._exponentials(state, times)
    levels = (plain.random_raw(len(times) // draws.LANES) >> 12) / 2**52
    assert times[3 :: draws.LANES] == pytest.approx(-np.log1p(-levels), rel=1e-13)


def test_sorted_draws_have_the_laws_of_order_statistics():
    levels = np.empty((5000, 20))
    draws.rising_levels(draws.generators(np.random.default_rng(6)), levels)
    for k in (1, 7, 20):
        assert stats.kstest(levels[:, k - 1], stats.beta(k, 21 - k).cdf).pvalue > 1e-3


@given(some.lists(some.integers(0, 30), min_size=1, max_size=200), some.sets(some.integers(0, 199)))
def test_selection_agrees_with_a_sort(numbers, wanted):
    values, places = np.array(numbers, float), np.array(sorted(wanted), np.int64)
    sorting.order_at(values, 0, len(values), places, np.empty((128, 4), np.int64))
    for place in places[places < len(values)]:
        assert sorted(values[:place]) == sorted(numbers)[:place]
        assert values[place] == sorted(numbers)[place]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the mnemonics are x86's")
def test_the_machine_code_has_vector_instructions():
    state = draws.generators(np.random.default_rng(7))
    for kernel, arguments, mnemonics in (
        (draws._exponentials, (state, np.empty(1)), ["psllq", "divpd"]),
        (replicated._in_lanes, (np.ones((8, 9)), 3, 0.0, 3), ["minpd", "maxpd"]),
    ):
        fresh = njit(error_model="numpy")(kernel.py_func)  # cached code cannot be inspected
        fresh(*arguments)
        (code,) = fresh.inspect_asm().values()
        assert all(re.search(rf"\tv?{each}\t", code) for each in mnemonics)
