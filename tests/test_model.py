"""Properties that hold across workloads, policies and methods, and the surface that they share."""

import ast
import graphlib
import pickle
from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st
from sched_theory.forecasting.methods import ONE_ANSWER, ONE_OF_MANY, should_simulate
from sched_theory.model.policies import POLICIES, Policy

TWO_MODES = "0.9*gamma:mean=10m,sd=2m + 0.1*gamma:mean=50m,sd=5m"
LAW = "lognormal:median=10m,sigma=0.6"
PILOT = np.random.default_rng(0).lognormal(6, 0.6, 200)
PACKAGE = Path(st.__file__).parent
EXAMPLES = PACKAGE.parent / "examples"
P = np.array([0.5, 0.9, 0.99, 1])

laws = hs.one_of(
    hs.floats(0.05, 1.5).map("gamma:mean=100,cv={}".format),
    hs.floats(0.1, 1.2).map("lognormal:median=100,sigma={}".format),
    hs.integers(0, 90).map("uniform:min={},max=100".format),
    hs.integers(150, 600).map("0.8*gamma:mean=100,cv=0.2 + 0.2*gamma:mean={},cv=0.2".format),
)
orders = hs.sampled_from(
    [
        {},
        {"launcher": 20, "startup": 30},
        {"failure": 0.05, "overhead": 3},
        {"policy": "longest-first"},
        {"policy": "shortest-first"},
        {"policy": "longest-first", "correlation": 0.8},
    ]
)


@pytest.mark.slow
@settings(max_examples=20)
@given(laws, hs.integers(600, 10**6), hs.floats(1, 30), orders)
def test_makespan_does_not_rise_with_workers(law, tasks, waves, order):
    workers = np.unique(np.ceil(tasks / waves * np.array([0.5, 0.9, 0.99, 1, 1.01, 1.1, 2])))
    sweep = st.forecast(law, tasks=tasks, workers=workers, method="finite", **order)
    for confidence in None, 0.95:
        times = np.array([f.makespan([0.99, 1], confidence=confidence) for f in sweep])
        assert (times[1:] <= 1.005 * times[:-1]).all()


@pytest.mark.slow
@settings(max_examples=25)
@given(laws, hs.integers(100, 600), hs.floats(1.5, 12), orders)
def test_theory_agrees_with_simulation_on_random_jobs(law, workers, waves, order):
    job = {"tasks": int(workers * waves), "workers": workers, **order}
    theory, runs = (
        st.forecast(law, method="finite", **job),
        st.simulate(law, runs=1000, rng=0, **job),
    )
    slack = 0.015 * runs.makespan(P) + 4 * runs.makespan_error(P)
    assert (np.abs(theory.makespan(P) - runs.makespan(P)) <= slack).all()
    assert theory.idle_fraction(P) == pytest.approx(runs.idle_fraction(P), abs=0.02)
    assert np.mean(runs.makespans() <= 1.01 * theory.makespan(confidence=0.95)) > 0.92


STAGES = st.pipeline("gamma:mean=5m,sd=2m", LAW, correlation=0.8)
TIED = "0.5*constant:10m + 0.5*uniform:min=1m,max=20m"


def most_simulated(job, *budget):
    plain = replace(job.cluster, workers_per_node=1)

    def is_too_large(tasks):
        resized = replace(job, workload=job.workload.resized(tasks), cluster=plain).on(tasks // 7)
        return not should_simulate(resized, *budget)

    return bisect_left(range(10**6), True, lo=70, key=is_too_large) - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("times", "options"),
    [
        (TWO_MODES, {}),
        (LAW, {"policy": "longest-first"}),
        (LAW, {"launcher": 10}),
        (LAW, {"policy": "longest-first", "correlation": 0.8}),
        (TIED, {}),
        (TIED, {"policy": "longest-first", "correlation": 0.8}),
        (STAGES, {"policy": "two-stage"}),
    ],
)
def test_answers_are_continuous_where_the_method_changes(monkeypatch, times, options):
    tasks = most_simulated(st.forecast(times, tasks=1, workers=1, **options).job, ONE_ANSWER)
    # With no second round for quantiles, which would only take longer.
    budget = ONE_ANSWER._replace(for_quantile=0)
    monkeypatch.setattr("sched_theory.forecasting.questions.ONE_ANSWER", budget)
    below, above = (
        st.forecast(times, tasks=count, workers=tasks // 7, **options)
        for count in (tasks, tasks + 1)
    )
    assert below.method == "monte-carlo" != above.method
    assert above.makespan(P) == pytest.approx(below.makespan(P), rel=0.015)
    for p in 0.99, 1:
        low, high = np.quantile(below.makespans(p), [0.91, 0.985])
        assert 0.985 * low < above.makespan(p, confidence=0.95) < 1.015 * high


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (LAW, {"launcher": 0.2}),
        (LAW, {"policy": "longest-first", "correlation": 0.8}),
        (STAGES, {"policy": "two-stage"}),
    ],
)
def test_advice_is_continuous_where_its_method_changes(times, options):
    job = {"max_nodes": 1, "workers_per_node": 20, **options}
    most = most_simulated(st.advise(times, tasks=1, **job).forecast.job, ONE_OF_MANY, 0.95)
    below, above = (st.advise(times, tasks=count, **job) for count in (most, most + 1))
    assert below.forecast.method != above.forecast.method
    assert above.walltime == pytest.approx(below.walltime, rel=0.03)


def test_no_task_more_makes_a_pilots_wall_time_jump():
    counts = 200 * np.array([100, 150, 200])
    for tasks in counts:
        below, above = (
            st.forecast(PILOT, tasks=count, workers=50).makespan(0.99, confidence=0.95)
            for count in (tasks, tasks + 1)
        )
        assert above == pytest.approx(below, rel=0.001)


def test_a_list_of_pilots_is_one_pilot_and_a_mixture_keeps_their_uncertainty():
    def held(times):
        return st.forecast(times, tasks=8000, workers=1000).makespan(confidence=0.95)

    halves = [PILOT[:100], PILOT[100:]]
    for listed in halves, list(map(st.runtimes, halves)), list(map(st.TaskLog, halves)):
        assert held(listed) == pytest.approx(held(PILOT))
    for parts in halves, [PILOT, "constant:1m"]:
        mixed = st.runtimes(parts, weights=[3, 1])
        assert held(mixed) > 1.2 * held(st.runtimes(mixed, tail=None))
    with pytest.raises(ValueError, match="pilot of 10 completed"):
        held(st.runtimes([PILOT[:10], LAW], weights=[1, 1]))


def test_a_new_policy_needs_only_a_name_and_priorities(monkeypatch):
    monkeypatch.setitem(POLICIES, "long-tasks-first", None)

    class LongTasksFirst(Policy):
        name = "long-tasks-first"

        def prioritise(self, drawn):
            totals = drawn.times.sum(axis=0, keepdims=True)
            return totals, totals

    for tasks in 2000, 10**8:
        job = {"tasks": tasks, "workers": tasks // 5}
        ours, usual = (
            st.forecast(LAW, policy=p, **job) for p in ("long-tasks-first", "longest-first")
        )
        assert ours.makespan([0.99, 1]) == pytest.approx(usual.makespan([0.99, 1]), rel=0.01)


def test_correlation_is_spearmans_everywhere():
    f = st.forecast(LAW, tasks=10**5, workers=10, policy="longest-first", correlation=0.5)
    (queue,) = f.job.workload.ranked(np.random.default_rng(0), 1)
    assert stats.spearmanr(-np.arange(10**5), queue).statistic == pytest.approx(0.5, abs=0.007)
    noisy = PILOT + np.random.default_rng(1).normal(0, 300, 200)
    given = st.forecast(PILOT, workers=10, policy="longest-first", predictions=noisy)
    assert f"correlation {stats.spearmanr(noisy, PILOT).statistic:.3g}" in repr(given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": PILOT}, "uses no predictions"),
        ({"correlation": 0.8}, "uses no predictions"),
        ({"runs": -5}, "runs is -5"),
        ({"rng": -5}, "rng is -5"),
        ({"runs": 50, "method": "finite"}, "runs is for Monte Carlo"),
        ({"rng": 3, "method": "asymptotic"}, "rng is for Monte Carlo"),
        ({"retries": 2}, "retries has no effect"),
        ({"workers": []}, "worker counts is 0"),
    ],
)
def test_an_argument_with_no_effect_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        st.forecast(PILOT, **{"tasks": 50_000, "workers": 500} | options)


def test_chance_matches_the_longest_of_exponential_tasks():
    t = np.array([3.0, 5, 8, 12])
    f = st.forecast("exponential:1", tasks=100, workers=100, startup=1)
    assert f.chance(t + 1) == pytest.approx((1 - np.exp(-t)) ** 100, abs=0.002)
    waves = st.forecast("constant:1h", tasks=10, workers=4)
    assert [waves.chance(t) for t in ("179m", "3h")] == [0, 1]
    assert waves.chance("1h", p=0.4) == 1


@pytest.mark.parametrize("tasks", [300, 30_000])
def test_chance_is_the_inverse_of_a_confidence(tasks):
    f = st.forecast(PILOT, tasks=tasks, workers=40)
    for level in 0.2, 0.8, 0.95:
        assert f.chance(f.makespan(0.99, confidence=level), 0.99) == pytest.approx(level, abs=0.005)


def test_a_sweep_has_one_forecast_for_each_count():
    sweep = st.forecast("constant:1m", tasks=100, workers=[10, 40, 100])
    assert [f.makespan() for f in sweep] == [600, 180, 60]
    assert pd.DataFrame(sweep.rows()).set_index("workers").makespan[40] == 180
    assert " 3m " in repr(sweep)
    assert st.simulate("constant:1m", tasks=100, workers=range(10, 12))[0].runs == 1


def test_every_result_has_rows_and_can_be_pickled():
    log, chain = EXAMPLES / "joblog.tsv", st.dag.chain([1, 2], [3, 4])
    f = st.forecast(PILOT, tasks=900, workers=20)
    plan = st.runner.pipelines(["true"])
    for result in (
        *(f, f.at_walltime("1h"), st.simulate(LAW, tasks=9, workers=2), st.schedule(log, 3)),
        *(st.runtimes(PILOT), STAGES, st.residual(LAW), st.read_log(log), st.postmortem(log)),
        st.advise(PILOT, tasks=2000, max_nodes=4),
        st.advise_array(PILOT, tasks=100),
        st.saving_curve(LAW, tasks=50, workers=5, correlations=[1]),
        *(chain, st.dag.System([2]), st.dag.simulate(chain, 2), st.dag.compare(chain, 2)),
        *(plan, st.runner.preview(plan)),
    ):
        assert len(pd.DataFrame(result.rows())) == len(result.rows()) > 0
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_log_becomes_a_data_frame():
    log = st.TaskLog(np.array([1.0, 2]), np.int8([0, 2]), kind=np.array([1, 0]), kinds=("a", "b"))
    expected = {"elapsed": [1, 2], "outcome": ["completed", "failed"], "kind": ["b", "a"]}
    assert log.to_pandas().to_dict("list") == log.to_polars().to_dict(as_series=False) == expected


@pytest.mark.slow
def test_no_import_circle_and_no_two_classes_of_one_name():
    trees = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    names = Counter(node.name for _, node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
    imports = graphlib.TopologicalSorter()
    for path, node in nodes:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in (base / alias.name for alias in node.names):
                found = (target.with_suffix(".py"), base.with_suffix(".py"), base / "__init__.py")
                imported = next(each for each in found if each in trees)
                imports.add(path, *{imported} - {path})
    imports.prepare()  # raises CycleError
