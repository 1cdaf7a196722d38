"""A sweep gives what its forecasts would give one by one, for less work."""

import pickle

import numpy as np
import pytest

import sched_theory as st
from sched_theory.theory.unordered import RenewalTheory

GAMMA = "gamma:mean=37m,sd=12m"
PILOT = np.random.default_rng(0).lognormal(6, 0.6, 400)
WORKERS = np.geomspace(100, 90_000, 120).astype(int)


def figures(f):
    return [*f.makespan([0.99, 1]), f.makespan(confidence=0.95), f.occupancy()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "times", [GAMMA, PILOT, "uniform:min=10m,max=11m"], ids=["gamma", "pilot", "narrow"]
)
@pytest.mark.parametrize("options", [{}, {"launcher": 30}, {"policy": "longest-first"}], ids=str)
def test_a_long_sweep_agrees_with_single_forecasts(times, options):
    job = {"tasks": 10**5, "method": "finite", **options}
    sweep = st.forecast(times, workers=WORKERS, **job)
    for f in sweep[3::7]:
        single = st.forecast(times, workers=f.workers, **job)
        assert figures(f) == pytest.approx(figures(single), rel=0.005)


def test_a_long_sweep_solves_few_of_its_jobs_whatever_is_asked_first(monkeypatch):
    solved, completion = [], RenewalTheory.completion
    monkeypatch.setattr(RenewalTheory, "completion", lambda *a: solved.append(a) or completion(*a))
    one, other = (st.forecast(GAMMA, tasks=10**5, workers=WORKERS) for _ in range(2))
    times = [f.makespan() for f in one]
    assert 0 < len(solved) < len(WORKERS) / 2
    assert [f.makespan() for f in other[::-1]] == pytest.approx(times[::-1], rel=1e-12)
    monkeypatch.undo()
    copy = pickle.loads(pickle.dumps(one))[50]
    assert copy.makespan() == times[50] and copy.makespan([[0.5]]).shape == (1, 1)
    assert copy.chance(copy.makespan(confidence=0.9)) == pytest.approx(0.9, abs=0.01)
    with pytest.raises(ValueError, match="p is 2"):
        copy.idle(2)


def test_a_closed_form_stays_exact_in_a_sweep():
    sweep = st.forecast("constant:1m", tasks=10**5, workers=range(100, 300))
    assert [f.makespan() for f in sweep] == [60 * -(-(10**5) // n) for n in range(100, 300)]


def test_tasks_sweep_alone_or_in_pairs_with_the_workers():
    tasks = np.arange(20, 120) * 1000
    sweep = st.forecast("exponential:mean=1", tasks=tasks, workers=1000)
    exact = tasks / 1000 - 1 + np.sum(1 / np.arange(1, 1001))
    assert [row["makespan"] for row in sweep.rows()] == pytest.approx(exact, rel=1e-3)
    paired = st.simulate("constant:1m", tasks=[10, 40], workers=[4, 8])
    rows = [(row["tasks"], row["workers"], row["makespan"]) for row in paired.rows()]
    assert rows == [(10, 4, 180), (40, 8, 300)] and "tasks  workers" in repr(paired)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: st.forecast(GAMMA, tasks=[1, 2, 3], workers=[1, 2]), "3 task counts for 2"),
        (lambda: st.forecast(GAMMA, tasks=[], workers=2), "task counts is 0"),
        (lambda: st.forecast(GAMMA, tasks=[9, 0.5], workers=2), "tasks is 0.5"),
        (lambda: st.advise(GAMMA, tasks=[10, 20]), "one campaign"),
        (lambda: st.last_task(GAMMA, tasks=[10, 20], workers=2), "tasks is"),
    ],
)
def test_lists_that_make_no_sweep_are_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
