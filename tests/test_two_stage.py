import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from scipy import stats
from scipy.special import ndtr

import sched_theory as st
from sched_theory.forecasting.methods import Budget
from sched_theory.kernels import staged
from sched_theory.logs import Outcome

FIRST, SECOND = "gamma:mean=5m,sd=2m", "lognormal:median=25m,sigma=0.5"
P = np.array([0.25, 0.9, 1.0])


def synthetic(rng, size):
    """FIRST and SECOND, with a rank correlation of 0.8."""
    pearson = 2 * np.sin(np.pi * 0.8 / 6)
    one, two = rng.multivariate_normal([0, 0], [[1, pearson], [pearson, 1]], size).T
    return stats.gamma(6.25, scale=48).ppf(stats.norm.cdf(one)), 1500 * np.exp(0.5 * two)


def by_the_simulator(stages, system, key="two-stage"):
    """T_p, the idle time up to it, and the workers busy at half an hour."""
    trace = st.dag.simulate(st.dag.chain(*stages), system, orderer=key)
    ends = np.sort(trace.end[len(stages) - 1 :: len(stages)])
    time = ends[np.ceil(P * len(ends)).astype(int) - 1]
    work = np.clip(time[:, None] - trace.start, 0, trace.elapsed).sum(axis=1)
    busy = np.sum((trace.start <= 1800) & (trace.end > 1800)) / trace.workers
    return np.r_[time, trace.workers * time - work, busy]


def assert_agrees(simulation, runs):
    found = np.r_[simulation.makespan(P), simulation.idle(P), simulation.busy(1800)]
    error = np.std(runs, axis=0) / np.sqrt(len(runs))
    assert (np.abs(found - np.mean(runs, axis=0)) <= 4 * error + 1e-4).all()


@given(hs.integers(2, 4), hs.integers(1, 90), hs.integers(1, 20), hs.sampled_from([np.inf, 2.0]))
def test_the_kernel_ends_pipelines_when_the_simulator_does(stages, pipelines, workers, rate):
    times = np.random.default_rng(pipelines).exponential(size=(stages, 2, pipelines))
    workers = min(workers, pipelines)
    ends = staged.run(times, np.r_[0 * times[:1], times[:-1]], workers, 1 / rate).ends
    system = st.dag.System([workers], launch_rate=rate)
    for run in range(2):
        trace = st.dag.simulate(st.dag.chain(*times[:, run]), system, orderer="two-stage")
        assert np.array_equal(ends[run], np.sort(trace.end[stages - 1 :: stages]))


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_a_last_stage_in_batches_is_the_same_run(stages, monkeypatch):
    times = np.random.default_rng(stages).gamma(9, size=(stages, 2, 5000))
    job = times, np.r_[0 * times[:1], times[:-1]], 1000, 0.0
    in_batches = staged.run(*job)
    monkeypatch.setattr(staged, "_LEAST_IN_BATCHES", np.inf)
    assert all(map(np.array_equal, in_batches, staged.run(*job)))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [np.inf, 0.02])
@pytest.mark.parametrize(
    ("policy", "key"),
    [
        ("two-stage", "two-stage"),
        ("two-stage-oracle", lambda task: (task.stage, -task.compute_cost * task.stage)),
    ],
)
def test_two_laws_agree_with_the_simulator(policy, key, rate):
    rng, system = np.random.default_rng(0), st.dag.System([20], launch_rate=rate)
    runs = [by_the_simulator(np.add(synthetic(rng, 80), 5), system, key) for _ in range(300)]
    job = {"tasks": 80, "workers": 20, "policy": policy, "launcher": rate, "overhead": 5}
    assert_agrees(st.simulate(st.pipeline(FIRST, SECOND, correlation=0.8), rng=0, **job), runs)


@pytest.mark.parametrize("tasks", [None, 100])
def test_observed_pairs_stay_together(tasks):
    rng = np.random.default_rng(1)
    pairs = np.array(synthetic(rng, 60))
    choose = partial(rng.choice, pairs, tasks or 60, replace=bool(tasks), axis=1)
    runs = [by_the_simulator(choose(), 16) for _ in range(300)]
    law = st.runtimes(st.pipeline(*pairs), tail=None)
    assert_agrees(st.forecast(law, tasks=tasks, workers=16, policy="two-stage"), runs)


@pytest.mark.parametrize("tail", ["auto", None])
def test_a_first_stage_that_predicts_nothing_gains_nothing_from_the_second(tail):
    second = np.sort(np.random.default_rng(0).lognormal(5, 0.7, 300))
    job = {"tasks": 2000, "workers": 200, "runs": 400, "rng": 0}
    law = st.runtimes(st.pipeline(np.full(300, 0.1), second), tail=tail)
    split, whole = st.simulate(law, policy="two-stage", **job), st.simulate(law, **job)
    assert split.makespan() == pytest.approx(whole.makespan(), rel=0.04)
    assert st.simulate(law, policy="two-stage-oracle", **job).makespan() < 0.9 * split.makespan()


@pytest.mark.parametrize("stages", [2, 3, 6])
def test_the_whole_pipeline_has_the_law_of_the_sum(stages):
    levels, laws = np.array([0.5, 0.01, 1e-5]), ["exponential:mean=1s"] * stages
    apart, together = (st.pipeline(*laws, correlation=value) for value in (0, 1))
    assert apart.isf(levels) == pytest.approx(stats.gamma(stages).isf(levels), rel=0.02)
    assert together.isf(levels) == pytest.approx(-stages * np.log(levels), rel=0.02)


def test_arrays_are_paired_anew_at_a_given_correlation():
    first, second = synthetic(np.random.default_rng(0), 500)
    assert st.pipeline(first, second).correlations == pytest.approx(
        [stats.spearmanr(first, second).statistic]
    )
    assert np.array_equal(
        st.pipeline(first, second, correlation=1).pairs.T, np.sort([first, second])
    )
    assert st.pipeline(first, second, correlation=-0.4).correlations == pytest.approx(
        [-0.4], abs=0.02
    )


def test_a_log_pairs_by_pipeline_and_keeps_the_unfinished_as_censored():
    done, killed, failed = Outcome
    rows = [(7, 0, 20, done), (7, 1, 2, done), (3, 1, 1, done), (3, 0, 4, failed), (3, 0, 10, done)]
    rows += [
        (4, 1, 3, done),
        (4, 0, 5, killed),
        (5, 1, 6, done),
        (6, 1, 9, done),
        (6, 0, 1, failed),
    ]
    number, kind, elapsed, outcome = np.array(rows).T
    log = st.TaskLog(1.0 * elapsed, outcome, kind=kind, kinds=("s10", "s9"), pipeline=number)
    law = st.pipeline(log)
    assert law.pairs.tolist() == [[1, 10], [2, 20]]
    (seen,) = law.evidence.records
    assert seen.times[seen.is_killed].tolist() == [8, 6]
    assert st.pipeline(log, order=["s10", "s9"]).pairs.tolist() == [[10, 1], [20, 2]]


def test_a_simulated_trace_gives_its_pipelines_back():
    trace = st.dag.simulate(st.dag.chain([1, 2], [4, 3], [5, 6]), 2)
    assert st.pipeline(trace).pairs.tolist() == [[1, 4, 5], [2, 3, 6]]


def test_schedule_launches_the_highest_prediction_first(tmp_path):
    run = st.schedule([1, 5, 2, 2], 2, predictions=[0, 9, -1, 0])
    assert (run.order.tolist(), run.start.tolist()) == ([1, 0, 3, 2], [0, 0, 3, 1])
    run.write_order(tmp_path / "order", ["a", "b", "c", "d"])
    assert (tmp_path / "order").read_text() == "b\na\nd\nc\n"


@pytest.mark.parametrize("tasks", [None, 100])
def test_longest_first_follows_given_predictions(tasks):
    rng = np.random.default_rng(2)
    size, times = synthetic(rng, 60)
    events, runs = np.round(size / 100), []
    for _ in range(300):
        rows = rng.choice(60, tasks or 60, replace=bool(tasks))
        runs.append(
            by_the_simulator([times[rows]], 16, lambda t, rows=rows: -events[rows][t.index])
        )
    job = {"tasks": tasks, "workers": 16, "policy": "longest-first", "predictions": events}
    assert_agrees(st.forecast(st.runtimes(times, tail=None), **job), runs)


def test_the_saving_grows_with_the_correlation_up_to_known_run_times():
    job = {"tasks": 800, "workers": 100}
    curve = st.saving_curve(SECOND, correlations=[0, 0.8, 1], **job)
    assert curve.saving[0] == pytest.approx(0, abs=0.01)
    assert curve.makespan[2] == st.forecast(SECOND, policy="longest-first", **job).makespan()
    stages = st.pipeline(FIRST, SECOND, correlation=0.5)
    split = st.saving_curve(stages, correlations=[0, 0.8, 1], runs=300, **job)
    assert (np.diff([curve.saving, split.saving]) > 0.02).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "overheads"),
    [(5, {}), (1500, {"failure": 0.05, "overhead": 20}), (1500, {"launcher": 0.7}), (9000, {})],
)
@pytest.mark.parametrize("given", ["laws", "pairs", "predictions"])
def test_a_scaled_down_run_agrees_with_full_runs(monkeypatch, given, workers, overheads):
    monkeypatch.setattr("sched_theory.forecasting.questions.ONE_ANSWER", Budget(0, 0, 2**17, 1))
    first, second = synthetic(np.random.default_rng(0), 400)
    law, order = {
        "laws": (st.pipeline(FIRST, SECOND, correlation=0.8), {"policy": "two-stage"}),
        "pairs": (st.pipeline(first, second), {"policy": "two-stage"}),
        "predictions": (second, {"policy": "longest-first", "predictions": first}),
    }[given]
    job = {"tasks": 6000, "workers": workers, **order, **overheads}
    quick, full = st.forecast(law, **job), st.simulate(law, runs=200, rng=0, **job)
    assert quick.method == "scaled-down"
    assert quick.makespan(P[:2]) == pytest.approx(full.makespan(P[:2]), rel=0.01)
    slack = 0.01 + 3 * full.makespan_error() / full.makespan()
    assert quick.makespan() == pytest.approx(full.makespan(), rel=slack)
    assert quick.idle_fraction(P[:2]) == pytest.approx(full.idle_fraction(P[:2]), abs=0.01)
    t = full.makespan(P[:2])
    assert quick.completed(t) == pytest.approx(P[:2], abs=0.01)
    assert quick.busy(t) == pytest.approx(full.busy(t), abs=0.03)


def test_a_billion_pipelines_take_their_work_over_the_workers():
    stages = st.pipeline(FIRST, SECOND, correlation=0.8)
    found = st.forecast(stages, tasks=10**9, workers=1000, policy="two-stage").makespan()
    assert found == pytest.approx(10**6 * stages.mean(), rel=2e-3)


def test_stages_sampled_apart_stay_a_pilot():
    first, second = synthetic(np.random.default_rng(0), 300)
    law = st.pipeline(st.runtimes(first[:100]), st.runtimes(second), correlation=0.8)
    assert law.evidence.posterior.size == 100


@pytest.mark.slow
def test_the_advised_wall_time_holds_in_the_simulator():
    stages = st.pipeline(FIRST, SECOND, correlation=0.8)
    advice = st.advise(
        stages, tasks=4000, workers_per_node=100, policy="two-stage", max_walltime="5h"
    )
    rng, system = np.random.default_rng(0), st.dag.System([advice.workers], launch_rate=150)
    times = np.array([by_the_simulator(synthetic(rng, 4000), system)[2] for _ in range(200)])
    assert 0.91 <= np.mean(120 + times <= advice.walltime) < 1
    assert "two-stage" in repr(advice)


def test_the_command_line_takes_two_laws_or_a_log(cli, tmp_path):
    job = "--tasks", 6, "--workers", 2, "--json"
    _, printed, _ = cli("predict", "constant:1s", "--then", "constant:2s", "--correlation", 1, *job)
    policies = json.loads(printed)["policies"]
    assert policies["two-stage"]["fractions"][-1]["makespan"] == 9
    assert not policies["two-stage"]["assumes_known_run_times"]
    log = tmp_path / "log.csv"
    log.write_text("pipeline,stage,seconds\na,gen,1\nb,gen,1\na,reco,4\nb,reco,2\n")
    _, printed, _ = cli("simulate", log, "--workers", 1, "--policy", "two-stage", "--json")
    assert json.loads(printed)["policies"]["two-stage"]["fractions"][-1]["makespan"] == 8


def test_the_command_line_takes_predictions_and_draws_the_curve(cli, tmp_path):
    (tmp_path / "times.txt").write_text("1\n1\n2\n")
    (tmp_path / "sizes.txt").write_text("30\n20\n10\n")
    job = "predict", tmp_path / "times.txt", "--workers", 2, "--json"
    policies = json.loads(cli(*job, "--predictions", tmp_path / "sizes.txt")[1])["policies"]
    assert policies["longest-first"]["fractions"][-1]["makespan"] == 3
    assert json.loads(cli(*job, "--saving-curve")[1])["saving_curve"][-1]["makespan"] == 2


PAIRS = st.pipeline([1, 2], [3, 4])
SPLIT = partial(st.forecast, workers=2, policy="two-stage")
SORTED = partial(st.forecast, workers=2, policy="longest-first")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: st.pipeline([1, 2, 3], [1, 2]), "3 and 2 run times"),
        (lambda: st.pipeline(FIRST, SECOND), "give their rank correlation"),
        (lambda: st.pipeline(FIRST, SECOND, correlation=90), "correlation is 90"),
        (lambda: st.pipeline(st.TaskLog(np.ones(2))), "does not pair"),
        (lambda: SPLIT(FIRST, tasks=9), "have no stages"),
        (lambda: SPLIT(PAIRS, method="finite"), "only by simulation"),
        (lambda: SPLIT(PAIRS, correlation=0.5), "pipeline"),
        (lambda: SPLIT(PAIRS).at_walltime(3), "two-stage"),
        (lambda: SORTED([1, 2], predictions=[1]), "1 predictions for 2"),
        (lambda: SORTED(FIRST, tasks=9, predictions=[1]), "no list of"),
        (lambda: st.schedule([1, 2], 1, predictions=[1, np.nan]), "nan"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("tasks", [250_000, 10**9, 10**12])
@pytest.mark.parametrize("policy", ["two-stage", "unordered"])
def test_the_longest_of_very_many_pipelines_matches_an_integral(tasks, policy):
    stages = st.pipeline(*["lognormal:median=1s,sigma=1"] * 2, correlation=0)
    f = st.forecast(stages, tasks=tasks, workers=tasks, policy=policy)
    scores = np.linspace(-10, 12, 20_001)
    for level in 0.5, 0.95:
        rest = np.maximum(f.makespan(confidence=level) - np.exp(scores), 1e-300)
        longer = np.average(stats.norm.sf(np.log(rest)), weights=stats.norm.pdf(scores))
        assert tasks * longer == pytest.approx(-np.log(level), rel=0.1)


def test_a_pilot_allows_for_worse_predictions_than_it_saw():
    """Bounded stages have no tail, so the worst-predicted pipeline alone decides the makespan."""
    laws = "uniform:min=1m,max=3m", "uniform:min=10m,max=20m"
    job = {"tasks": 4000, "workers": 1350, "policy": "two-stage", "runs": 100, "rng": 0}
    truth = st.simulate(st.pipeline(*laws, correlation=0.95), **job).makespans()
    rng, held = np.random.default_rng(1), []
    for _ in range(10):
        levels = ndtr(rng.multivariate_normal([0, 0], [[1, 0.954], [0.954, 1]], 200).T)
        pilot = st.pipeline(60 + 120 * levels[0], 600 + 600 * levels[1])
        held.append(truth <= st.simulate(pilot, **job).makespan(confidence=0.95))
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("workers", [40, 1000])
def test_a_scaled_down_run_of_given_pipelines_keeps_their_longest(workers):
    rng = np.random.default_rng(8)
    first = rng.gamma(12, 35, 6000)
    stages = st.pipeline(first, 4 * first * rng.lognormal(0, 0.5, 6000))
    job = {"workers": workers, "policy": "two-stage"}
    quick, full = st.forecast(stages, **job), st.simulate(stages, runs=200, rng=0, **job)
    assert quick.method == "scaled-down"
    assert quick.makespan([0.5, 0.99, 1]) == pytest.approx(full.makespan([0.5, 0.99, 1]), rel=0.02)
    assert 0.99 < quick.makespan(confidence=0.95) / full.makespan(confidence=0.95) < 1.06
