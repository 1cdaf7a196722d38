"""The symbolic, numeric and Monte Carlo routes to each answer must agree."""

import threading

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st
from sched_theory import symbolic
from sched_theory.symbolic import calculus, t

pytestmark = pytest.mark.slow

b = sp.Symbol("b")
# For a scale s and a shape k above 1: the derivation, its parameters and the same law in scipy.
LAWS = {
    "exponential": (symbolic.exponential(), lambda s, k: ({"mu": s}, stats.expon(scale=s))),
    "uniform": (
        symbolic.uniform(),
        lambda s, k: ({"a": s, "b": k * s}, stats.uniform(s, k * s - s)),
    ),
    "constant": (symbolic.constant(), lambda s, k: ({"mu": s}, [s])),
    "erlang": (symbolic.erlang(), lambda s, k: ({"theta": s}, stats.gamma(2, scale=s))),
    "pareto": (
        symbolic.pareto(),
        lambda s, k: ({"t_min": s, "alpha": k}, stats.pareto(k, scale=s)),
    ),
    "own": (
        symbolic.from_density(2 * t / b**2, support=(0, b)),
        lambda s, k: ({"b": s}, stats.triang(1, scale=s)),
    ),
}
scales, shapes = hs.floats(0.1, 1e4), hs.floats(1.3, 6)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(calculus, "TIME_LIMIT", 60)


@pytest.mark.parametrize("name", LAWS)
@settings(max_examples=12)
@given(scales, shapes, hs.floats(0.01, 0.99), hs.floats(1.1, 50), hs.floats(0.5, 0.999))
def test_formulas_match_the_numeric_route(name, scale, shape, level, waves, p):
    derived, numeric = LAWS[name]
    values, law = numeric(scale, shape)
    law = st.runtimes(law)
    r, tasks = st.residual(law), round(1000 * waves)
    tau = float(r.ppf(level))
    assert derived.R_inverse(x=level, **values) == pytest.approx(tau, rel=2e-3)
    assert derived.R(tau=tau, **values) == pytest.approx(level, abs=1e-4)
    assert derived.r(tau=tau, **values) == pytest.approx(r.pdf(tau), rel=2e-3)
    if name != "constant":
        median = float(law.ppf(0.5))
        assert derived.q_drain(t=median, **values) == pytest.approx(r.drain_pdf(median), rel=0.01)
    values |= {"M": tasks, "N": 1000, "p": p}
    work = tasks * law.mean()
    for policy in "unordered", "longest-first":
        f = st.forecast(law, tasks=tasks, workers=1000, policy=policy, method="asymptotic")
        if abs(p * tasks - (tasks - 1000)) > 1e-6:  # longest-first jumps where the drain starts
            assert derived.makespan(policy)(**values) == pytest.approx(f.makespan(p), rel=2e-3)
            assert derived.idle(policy)(**values) == pytest.approx(f.idle(p), 3e-3, 1e-5 * work)
    assert derived.bulk_work(**values) == pytest.approx(f.paper.bulk_work, rel=1e-4)
    assert derived.drain_work(**values) == pytest.approx(f.paper.drain_work(p), abs=1e-4 * work)


@pytest.mark.parametrize("name", ["exponential", "uniform", "erlang", "pareto", "own"])
def test_formulas_match_monte_carlo_after_many_waves(name):
    derived, numeric = LAWS[name]
    values, law = numeric(10.0, 4.0)
    values |= {"M": 30_000, "N": 1000, "p": 0.99}
    mc = st.simulate(law, tasks=30_000, workers=1000, runs=400, rng=1)
    shift, slack = derived.drain_shift(**values), 4 * mc.makespan_error(0.99)
    assert mc.drain_start == pytest.approx(derived.drain_start(**values) + shift, abs=slack)
    assert mc.makespan(0.99) == pytest.approx(
        derived.makespan()(**values) + shift, abs=slack + 0.05
    )


@pytest.mark.parametrize("name", ["exponential", "uniform"])
@settings(max_examples=12)
@given(scales, shapes, hs.floats(0.001, 0.05), hs.floats(0.99, 0.9999))
def test_the_workers_for_an_idle_fraction_give_it(name, scale, shape, idle, p):
    derived, numeric = LAWS[name]
    values, law = numeric(scale, shape + 1)
    workers = derived.workers_for_idle()(M=10**9, p=p, phi=idle, **values)
    f = st.forecast(law, tasks=10**9, workers=round(workers), method="asymptotic")
    assert f.idle_fraction(p) == pytest.approx(idle, rel=1e-3)


def test_a_formula_renders_and_becomes_a_numpy_function():
    inverse = symbolic.exponential().R_inverse
    assert r"R^{-1}(x) = - \mu \log{\left(1 - x \right)}" in inverse._repr_latex_()
    assert inverse.to_numpy()(2, np.array([0.5])) == pytest.approx([2 * np.log(2)])
    assert inverse(mu="1m", x=[0, 0.5]) == pytest.approx([0, 60 * np.log(2)])
    assert symbolic.erlang(3, "2s").mean() == 6


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: symbolic.erlang(3).R_inverse, "no closed form.*R inverse.*st.residual"),
        (lambda: symbolic.pareto(0.9), "infinite mean"),
        (lambda: symbolic.pareto(2).drain_shift, "finite variance"),
        (lambda: symbolic.pareto().drain_shift(alpha=1.5, t_min=1, N=9), "alpha = 1.5"),
        (lambda: symbolic.exponential(-1), "mean is -1"),
        (lambda: symbolic.exponential().R(tau=1), "no value for mu"),
        (lambda: symbolic.exponential().R_inverse(mu=1, x=2), "x = 2"),
        (lambda: symbolic.uniform().workers_for_idle()(a=1, b=2, M=9, p=1, phi=0.9), "exceed M"),
        (lambda: symbolic.from_density(sp.exp(-2 * t)), "integrates to 0.5"),
        (lambda: symbolic.from_density(1 / (1 + t) ** 2).mean, "infinite mean"),
        (lambda: symbolic.from_density("exp(-t)"), "sympy expression"),
    ],
)
def test_what_has_no_answer_says_why(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_an_endless_search_is_stopped_in_any_thread(monkeypatch):
    monkeypatch.setattr(calculus, "TIME_LIMIT", 0.05)
    caught = []

    def search():
        with pytest.raises(symbolic.NoClosedFormError) as error, calculus.searching("this"):
            while True:
                sp.isprime(91)
        caught.append(error.value)

    thread = threading.Thread(target=search, daemon=True)
    thread.start()
    thread.join(20)
    assert "for this" in str(caught[0])
