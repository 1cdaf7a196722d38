"""A 95% wall time must hold on the evidence that people really bring, and not be far too long."""

import numpy as np
import pytest
from oracles import launched_run
from situations import SITUATIONS, held_and_margin
from test_pilots import killed_at

import sched_theory as st

pytestmark = pytest.mark.slow

PILOT = np.random.default_rng(0).lognormal(np.log(75), 0.3, 2324)
JOB = {"tasks": 3000, "workers_per_node": 32, "max_nodes": 4}


@pytest.mark.parametrize("name", SITUATIONS)
def test_the_wall_time_holds(name, tmp_path):
    held, margin = held_and_margin(name, 60, 5, tmp_path)
    assert held >= 0.9 and margin <= (4 if name.startswith("array") else 2)


def test_tasks_that_hang_need_a_limit_or_a_fraction():
    hung = np.r_[PILOT, np.full(5, 3 * 86400)]
    log = st.TaskLog(hung, (hung > 86400).astype(np.int8))
    with pytest.raises(ValueError, match=r"5 tasks .* up to 3d 0h .*--time-limit.*--fraction"):
        st.advise(log, **JOB)
    stopped = st.advise(log, time_limit="10m", **JOB)
    assert stopped.node_hours == pytest.approx(st.advise(PILOT, **JOB).node_hours, rel=0.1)
    assert st.advise_array(log, tasks=500, fraction=0.98).walltime <= 6 * 60


def test_killed_tasks_are_no_exact_law():
    log = killed_at(PILOT[:300], np.quantile(PILOT[:300], 0.81))
    with pytest.raises(ValueError, match=r"57 of 300 tasks were killed.*--no-tail"):
        st.advise_array(st.runtimes(log, tail=None), tasks=300)


def test_tasks_that_run_out_of_retries_are_not_said_to_finish(shared_logs):
    log = st.read_log(shared_logs / "nextflow-openproblems-human.txt", name="run_method")
    advice = st.advise(log, tasks=1000, workers_per_node=8, max_nodes=4)
    assert 80 < advice.lost < 300
    assert "run out of retries" in repr(advice) and "tasks finish" not in repr(advice)


def test_counts_are_a_sample_and_a_few_shares_are_a_law():
    def held(times):
        return st.forecast(times, tasks=3000, workers=500).makespan(confidence=0.95)

    assert held(st.runtimes(PILOT, weights=np.ones(len(PILOT)))) == held(PILOT)
    assert held(st.runtimes([60, 600], weights=[0.9, 0.1])) == held(
        "0.9*constant:60 + 0.1*constant:600"
    )
    counts, edges = np.histogram(PILOT[:200])
    assert held((counts, edges)) > 1.02 * held((10**6 * counts, edges))
    with pytest.raises(ValueError, match="give whole counts"):
        held(np.histogram(PILOT, density=True))


@pytest.mark.parametrize(
    ("gap", "workers", "step", "rate"),
    [
        (0.2, 16, 0.001, 5),
        (0.2, 200, 1, 5),
        (30, 6, 1, 1 / 30),
        (0.001, 16, 0.001, 150),
        (0.001, 64, 1, 150),
    ],
)
def test_advice_takes_the_launch_rate_that_a_log_shows(gap, workers, step, rate):
    start, _ = launched_run(10 * PILOT[:300], workers, 0.5, gap)
    log = st.TaskLog(10 * PILOT[:300], start=start // step * step)
    found = st.advise(log, **JOB).forecast.job.overheads.launcher
    assert found == pytest.approx(rate, rel=0.05)


def test_a_pilot_that_drifts_is_worth_less_than_a_shuffled_or_sorted_one():
    rng = np.random.default_rng(0)
    times = PILOT[:300] * np.repeat(rng.lognormal(0, 0.4, 10), 30)

    def held(sample):
        return st.forecast(sample, tasks=3000, workers=16).makespan(confidence=0.95)

    assert held(np.sort(times)) == held(rng.permutation(times)) < held(times) / 1.2


def test_a_slow_mode_that_was_half_killed_gives_no_absurd_wall_time():
    law = st.runtimes("0.9*gamma:mean=100,cv=0.3 + 0.1*gamma:mean=400,cv=0.2")
    job = {"tasks": 10_000, "workers": 500}
    needed = st.forecast(law, **job).makespan(confidence=0.95)
    for seed in range(8):
        times = law.sample(1000, rng=seed)
        pilot = killed_at(times, np.quantile(times, 0.95))
        assert 1 < st.forecast(pilot, **job).makespan(confidence=0.95) / needed < 6
