import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from oracles import heap_schedule

import sched_theory as st

tied = hs.sampled_from([0.0, -0.0, 0.1, 0.2, 0.3, 1.0, 2.0])
durations = hs.lists(tied | hs.floats(0, 1e9), min_size=1, max_size=120)
workers = hs.integers(1, 40)


def assert_matches_heap(times, n):
    run = st.schedule(times, n)
    assert list(zip(run.start, run.end, run.worker, strict=True)) == list(heap_schedule(times, n))


@given(durations, workers)
def test_matches_a_heap_bit_for_bit(times, n):
    assert_matches_heap(times, n)


@given(durations, hs.lists(tied, max_size=20), hs.integers(1, 6))
def test_matches_a_heap_when_rising_input_stops_rising(rising, rest, n):
    assert_matches_heap(sorted(filter(None, rising)) + rest + [1.0], n)


@pytest.mark.parametrize("n", [1, 2, 3, 64, 65, 1000, 5000])
@pytest.mark.parametrize("shape", [np.asarray, np.floor, np.sort, np.ones_like])
def test_matches_a_heap_on_large_jobs(n, shape):
    assert_matches_heap(shape(np.random.default_rng(n).pareto(1.1, 4000)), n)


@given(durations, workers)
def test_bounds_hold_for_any_order(times, n):
    times = np.array(times)
    run, slack = st.schedule(times, n), 1e-12 * times.sum() + 1e-300
    assert max(times.sum() / n, times.max()) <= run.makespan + slack
    assert run.makespan <= times.sum() / n + (1 - 1 / n) * times.max() + slack
    assert run.makespan <= ((times.cumsum() - times) / n + times).max() + slack
    assert run.idle + times.sum() == pytest.approx(n * run.makespan)


@given(hs.lists(hs.integers(1, 20), min_size=1, max_size=7), hs.integers(1, 3))
def test_longest_first_is_near_the_optimum(times, n):
    splits = itertools.product(range(n), repeat=len(times))
    best = min(np.bincount(split, times).max() for split in splits)
    found = st.schedule(sorted(times, reverse=True), n).makespan
    assert best <= found <= (4 / 3 - 1 / (3 * n)) * best + 1e-9


@given(durations, workers)
def test_shortest_first_is_round_robin(times, n):
    times = np.sort(times)
    expected = [times[k::-n].sum() for k in range(len(times))]
    assert np.sort(st.schedule(times, n).end) == pytest.approx(expected)


def test_far_more_workers_than_tasks_costs_nothing():
    assert st.schedule([3, 1], 10**12).worker.tolist() == [0, 1]


def test_input_is_left_alone_and_may_be_read_only():
    times = np.array([3.0, 1.0, 2.0])
    times.flags.writeable = False
    assert st.schedule(times, 2).makespan == st.schedule(["3s", "1s", "2s"], 2).makespan == 3
