import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st
from sched_theory.logs import Outcome, TaskLog

JOB = {"tasks": 8000, "workers": 1000}


def killed_at(sample, limit):
    outcome = np.where(sample > limit, Outcome.CENSORED, Outcome.COMPLETED).astype(np.int8)
    return st.TaskLog(np.minimum(sample, limit), outcome)


@pytest.mark.slow
@pytest.mark.parametrize("kill", [False, True])
@pytest.mark.parametrize("law", [stats.gamma(9), stats.lognorm(0.8)], ids=["gamma", "lognormal"])
def test_a_wall_time_from_a_pilot_holds(law, kill):
    runs, held = st.simulate(law, runs=5000, rng=1, **JOB).makespans(), []
    for sample in law.rvs((40, 200), random_state=2):
        pilot = killed_at(sample, law.ppf(0.95)) if kill else sample
        walltime = st.forecast(pilot, **JOB).makespan(confidence=0.95)
        held.append([np.mean(runs <= walltime), walltime / np.quantile(runs, 0.95)])
    assert np.mean(held, axis=0)[0] >= 0.93
    assert np.median(held, axis=0)[1] <= (5 if kill else 3)


def test_the_mean_is_no_surer_than_its_standard_error_and_a_huge_pilot_leaves_little_open():
    for size, most in (2000, 0.1), (200_000, 0.01):
        sample = np.random.default_rng(1).uniform(50, 150, size)
        f = st.forecast(sample, tasks=10**7, workers=10)
        margin = 1.645 * sample.std() / np.sqrt(size) / sample.mean()
        assert 0.85 * margin < f.makespan(confidence=0.95) / f.makespan() - 1 < most


def test_expected_values_use_the_tail():
    samples = np.random.default_rng(1).exponential(1, (30, 300))
    job = {"tasks": 30_000, "workers": 30_000}
    tailed = np.median([st.forecast(sample, **job).makespan() for sample in samples])
    assert tailed == pytest.approx(np.log(30_000) + np.euler_gamma, rel=0.25)
    assert st.forecast(st.runtimes(samples[0], tail=None), **job).makespan() <= samples[0].max()


def test_killed_tasks_follow_kaplan_and_meier():
    times, limits = np.random.default_rng(1).exponential([[1], [4]], (2, 300))
    log = killed_at(times, limits)
    reference = stats.ecdf(stats.CensoredData(log.durations, right=log.censored)).sf
    t = np.linspace(0, 3, 20)
    assert st.runtimes(log).sf(t) == pytest.approx(reference.evaluate(t))


@given(hs.lists(hs.integers(0, 9) | hs.floats(1e-3, 1e5), min_size=1, max_size=80).filter(any))
def test_any_sample_keeps_its_mean_and_gives_a_finite_answer(sample):
    assert st.runtimes(sample).mean() == pytest.approx(np.mean(sample))
    f = st.forecast(sample * 40, tasks=10**5, workers=999)
    assert 0.5 * f.makespan() < f.makespan(confidence=0.95) < np.inf


def test_given_tasks_and_the_paper_take_a_sample_as_it_is():
    sample = np.arange(1.0, 101)
    assert st.forecast(sample, workers=100).makespan(confidence=0.95) == 100
    assert st.forecast(sample, tasks=100, workers=100, method="asymptotic").makespan() == 100
    assert st.residual(sample).ppf(1) == 100


@pytest.mark.parametrize(
    ("pilot", "confidence", "message"),
    [
        (np.arange(1, 11), 0.95, "10 completed.*at least 40"),
        (np.arange(1, 201), 0.999, "at least 2,000"),
        (killed_at(np.arange(1.0, 201), 120), 0.95, "80 of the pilot's 200.*longer time limit"),
    ],
)
def test_a_confidence_that_the_pilot_cannot_support_is_refused(pilot, confidence, message):
    with pytest.raises(ValueError, match=message):
        st.forecast(pilot, **JOB).makespan(confidence=confidence)
    with pytest.raises(ValueError, match=message):
        st.advise(pilot, tasks=8000, confidence=confidence)


def test_a_sample_that_is_the_law_or_the_job_fits_no_tail(monkeypatch):
    monkeypatch.setattr("sched_theory.pilots.samples.calibration", None)
    sample = np.arange(1.0, 1001)
    assert st.runtimes(sample, tail=None).mean() == pytest.approx(500.5)
    assert st.residual(sample).law.mean() == pytest.approx(500.5)
    assert st.forecast(sample, workers=1).makespan() == pytest.approx(sample.sum())


@pytest.mark.parametrize("killed", [0, 20_000])
def test_a_huge_pilot_is_merged_without_moving_its_law(monkeypatch, killed):
    rng = np.random.default_rng(0)
    times = rng.lognormal(6, 1, 400_000)
    log = TaskLog(times, outcome=(np.arange(len(times)) < killed).astype(np.int8))
    merged = st.runtimes(log)
    monkeypatch.setattr("sched_theory.pilots.counts._MOST_TIMES", len(times))
    whole, levels = st.runtimes(log), np.geomspace(1e-9, 0.5, 50)
    assert len(merged.times) < len(whole.times) / 20
    assert merged.mean() == pytest.approx(whole.mean(), rel=5e-5 if killed else 1e-10)
    assert merged.isf(levels) == pytest.approx(whole.isf(levels), rel=1e-3)
    assert merged.ppf(levels) == pytest.approx(whole.ppf(levels), rel=1e-3)


def test_merging_leaves_a_common_run_time_as_it_is():
    times = np.r_[np.random.default_rng(0).uniform(0, 200, 90_000), np.full(10_000, 100.0)]
    law = st.runtimes(times)
    assert law.sf(np.nextafter(100, 0)) - law.sf(100) == pytest.approx(0.1, rel=1e-9)


def test_a_mostly_killed_pilot_says_how_much_of_its_mean_is_a_guess():
    law = st.runtimes(killed_at(np.geomspace(1, 1e9, 40), 1e5))
    assert law.mean() < 1e5 / (1 - 0.45) + 1e5
    assert "% of that mean" in repr(law)
