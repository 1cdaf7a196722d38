"""The paper's equations, against closed forms and direct sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st


def paper(times, tasks, workers, policy="unordered"):
    return st.forecast(times, tasks=tasks, workers=workers, policy=policy, method="asymptotic")


def test_the_exponential_law_is_its_own_residual():
    r, t = st.residual("exponential:mean=10"), np.array([0, 1, 10, 40])
    assert r.pdf(t) == pytest.approx(np.exp(-t / 10) / 10, rel=1e-4)
    assert r.cdf(t) == pytest.approx(-np.expm1(-t / 10), rel=1e-5)
    assert r.ppf([0, 0.5, 0.99, 1]) == pytest.approx([0, 6.931472, 46.05170, np.inf], rel=1e-5)
    assert r.mean() == pytest.approx(10, rel=1e-4)
    assert r.drain_cdf(t) == pytest.approx(stats.gamma.cdf(t, 2, scale=10), abs=1e-5)
    assert r.drain_pdf(t) == pytest.approx(stats.gamma.pdf(t, 2, scale=10), rel=1e-2)


@given(hs.lists(hs.integers(0, 99), min_size=1, max_size=30).filter(any), hs.floats(0, 1))
def test_the_residual_of_a_sample_is_exact(sample, level):
    r, sample = st.residual(sample), np.array(sample)
    tau = r.ppf(level)
    assert np.minimum(sample, tau).sum() / sample.sum() == pytest.approx(level, abs=1e-12)
    assert r.cdf(tau) == pytest.approx(level, abs=1e-12)
    assert r.mean() == pytest.approx((sample**2).sum() / (2 * sample.sum()))


def test_infinite_variance_gives_a_residual_with_no_mean():
    r = st.residual("pareto:shape=1.5,min=1")
    assert r.mean() == np.inf
    assert r.cdf(100) == pytest.approx(1 - 2 / 3 / 10, rel=1e-4)


def test_equations_5_and_6():
    f, p = paper("exponential:mean=10", 400, 100), np.array([0.5, 0.75, 0.9, 0.99])
    times = np.array([20, 30, 30 - 10 * np.log(0.4), 30 - 10 * np.log(0.04)])
    assert f.drain_start == pytest.approx(30)
    assert f.makespan(p) == pytest.approx(times, rel=1e-5)
    assert f.idle(p) == pytest.approx(100 * times - 4000 * p, rel=1e-4)
    assert f.completed(times) == pytest.approx(p, rel=1e-5)
    assert f.busy(times) == pytest.approx([1, 1, 0.4, 0.04], rel=1e-4)
    assert (f.makespan(), f.idle_fraction(), f.occupancy()) == (np.inf, 1, 0)


def test_equations_7_to_10():
    f = paper("uniform:min=0,max=100", 400, 100, "longest-first")
    bulk, drain = 400 * 50 * (1 - 0.25**2), 400 * 50 * 0.15**2
    assert (f.paper.bulk_work, f.paper.drain_work(0.9)) == pytest.approx((bulk, drain))
    assert f.makespan([0.5, 0.9]) == pytest.approx([4 * 50 * 0.75, bulk / 100 + 15])
    assert f.idle([0.5, 0.9]) == pytest.approx([0, 100 * 15 - drain])
    assert f.completed(f.makespan([0.5, 0.9])) == pytest.approx([0.5, 0.9])
    given_tasks = paper([9, 2, 4, 5], None, 2, "longest-first").paper
    assert (given_tasks.makespan_estimate, given_tasks.idle_estimate) == (18 / 2 + 2, 2 * 2)


def test_only_m_workers_work():
    assert paper([1, 3], 10, 99).makespan(0.75) == paper([1, 3], 10, 10).makespan(0.75) == 2


def test_what_the_paper_lacks_is_refused():
    with pytest.raises(ValueError, match="shortest-first"):
        paper([1, 2], 10, 2, "shortest-first")
    with pytest.raises(ValueError, match="confidence"):
        paper([1, 2], 10, 2).makespan(confidence=0.95)


def test_equation_5_on_a_real_log(shared_logs):
    f = paper(shared_logs / "galaxy-stringtie.csv", 104_448, 26_112)
    assert f.makespan(0.99) == pytest.approx(19_093, abs=1)


def test_a_residual_and_a_law_take_units():
    r = st.residual("exponential:mean=10m")
    for answer in r.cdf, r.pdf, r.drain_pdf, r.drain_cdf, r.law.cdf, r.law.pdf, r.law.excess:
        assert answer(["10m", "1h"]) == pytest.approx(answer([600, 3600]))
    assert r.cdf("10m") == pytest.approx(1 - np.exp(-1), rel=1e-3)


def test_the_last_task_of_exponential_times_has_the_exact_mean_and_spread():
    last, k = st.last_task("exponential:mean=1", tasks=4000, workers=1000), np.arange(1, 1001)
    assert last.makespan == pytest.approx(3 + np.sum(1 / k), rel=1e-3)
    assert last.spread == pytest.approx(np.sqrt(3000 / 1000**2 + np.sum(1 / k**2)), rel=0.02)


@pytest.mark.parametrize(
    "law", ["gamma:mean=37m,sd=20m", "weibull:mean=1h,shape=1.5", "lognormal:median=9m,sigma=0.5"]
)
@pytest.mark.parametrize("waves", [4, 20, 200])
def test_the_last_task_matches_brute_force(law, waves):
    job = {"tasks": 100 * waves, "workers": 100}
    last, real = st.last_task(law, **job), st.simulate(law, runs=2000, rng=1, **job).makespans()
    assert last.makespan == pytest.approx(real.mean(), rel=0.01)
    assert last.spread == pytest.approx(real.std(), rel=0.15)
    assert 0.94 < np.mean(real <= last.makespan + 2 * last.spread) < 0.99


def test_the_last_task_gives_the_nodes_for_an_idle_share_or_a_deadline():
    def ask(**question):
        return st.last_task("gamma:mean=37m,sd=12m", tasks=10**5, workers_per_node=102, **question)

    idle, timely = ask(max_idle=0.1), ask(deadline="9h", spreads=0)
    assert idle.idle_fraction <= 0.1 < ask(workers=idle.workers + 102).idle_fraction
    assert timely.makespan <= 9 * 3600 < ask(workers=timely.workers - 102).makespan
    assert f"({idle.nodes} nodes)" in repr(idle) and abs(idle.rows()[0]["error"]) < 0.002
    for question, message in [
        ({}, "exactly one"),
        ({"deadline": "1m"}, "deadline is 1m, but"),
        ({"max_idle": 1e-6}, "one node is"),
        ({"workers": 102_000}, "a task for each worker"),
        ({"deadline": "9h", "spreads": -1}, "spreads is -1"),
        ({"workers": 102, "spreads": 1}, "no effect"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask(**question)
    with pytest.raises(ValueError, match="finite variance"):
        st.last_task("pareto:shape=1.5,mean=1m", tasks=1000, workers=10)
