"""The symbolic, numeric and Monte Carlo routes to each answer must agree."""

import pickle
import threading

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st
from sched_theory import symbolic
from sched_theory.symbolic import calculus, t, tau, x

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
    "gamma": (
        symbolic.gamma(),
        lambda s, k: ({"theta": s, "k": k**3 / 3}, stats.gamma(k**3 / 3, scale=s)),
    ),
    "lognormal": (
        symbolic.lognormal(),
        lambda s, k: ({"m": s, "sigma": 1.5 / k}, stats.lognorm(1.5 / k, scale=s)),
    ),
    "weibull": (
        symbolic.weibull(),
        lambda s, k: ({"theta": s, "k": k / 2}, stats.weibull_min(k / 2, scale=s)),
    ),
    "own": (
        symbolic.from_density(2 * t / b**2, support=(0, b), timeout="1h"),
        lambda s, k: ({"b": s}, stats.triang(1, scale=s)),
    ),
}
scales, shapes = hs.floats(0.1, 1e4), hs.floats(1.3, 6)


STATED = [name for name in LAWS if name not in ("own", "constant")]


def agree(one, other, values):
    """To 20 digits, at a point with nothing special about it."""
    point = {s: sp.Rational(str(values[str(s)])) for s in (one - other).free_symbols}
    return abs(sp.N(one.subs(point), 30) / sp.N(other.subs(point), 30) - 1) < 1e-20


@pytest.mark.parametrize("name", STATED)
def test_stated_forms_follow_from_the_density(name):
    """Each has the right derivative, and the right value at the start of the support."""
    forms, (values, _) = LAWS[name][0].forms, LAWS[name][1](7.1, 3.3)
    q, values = forms.density.subs(t, tau), values | {"tau": 9.7, "x": 0.93}
    for form, slope, start in [
        (forms.survival, q, 1),
        (forms.work_past, tau * q, forms.mean),
        (forms.residual_tail, forms.survival / forms.mean, 1 - forms.low / forms.mean),
    ]:
        assert agree(-form.diff(tau), slope, values)
        assert agree(form.subs(tau, forms.low + sp.Rational(1, 10**60)), sp.S(start), values)
    for tail, inverse in [
        (forms.survival, forms.quantile),
        (forms.residual_tail, forms.residual_quantile),
    ]:
        assert inverse is None or agree(tail.subs(tau, inverse), 1 - x, values)
    assert LAWS[name][0].variance(**values) == pytest.approx(LAWS[name][1](7.1, 3.3)[1].var())


@pytest.mark.parametrize("name", ["exponential", "uniform", "erlang", "pareto"])
def test_sympy_derives_the_stated_forms_too(name):
    stated, (values, _) = LAWS[name][0], LAWS[name][1](7.1, 3.3)
    forms, values = stated.forms, values | {"x": 0.93, "M": 4000, "N": 1000, "p": 0.99}
    above = {"uniform": {forms.high: forms.low}, "pareto": {sp.Symbol("alpha", positive=True): 1}}
    searched = symbolic.from_density(
        forms.density, support=(forms.low, forms.high), above=above.get(name), timeout="1h"
    )
    assert "inverse" not in str(searched.R_inverse)
    for result in "mean", "variance", "R_inverse", "bulk_work":
        assert getattr(searched, result)(**values) == pytest.approx(
            getattr(stated, result)(**values)
        )
    if forms.workers_share is not None:
        assert searched.workers_for_idle()(phi=0.1, **values) == pytest.approx(
            stated.workers_for_idle()(phi=0.1, **values)
        )


@pytest.mark.parametrize("name", [*STATED, "constant"])
def test_a_built_in_law_sets_no_timer(name, monkeypatch):
    monkeypatch.setattr(threading, "Timer", None)
    law = getattr(symbolic, name)()
    formulas = [law.q_drain, law.R, law.R_inverse, law.makespan("longest-first"), law.idle()]
    if name != "constant":
        formulas += [law.workers_for_idle(), *law.last_task]
    for formula in formulas:
        assert formula.latex().startswith(formula.name)
        assert str(pickle.loads(pickle.dumps(formula))) == str(formula)


def test_an_inverse_with_no_closed_form_prints_by_name_and_is_still_sympy():
    law, k, theta = symbolic.gamma(), *sp.symbols("k theta", positive=True)
    assert "R_inverse(" in str(law.makespan()) and "R^{-1}" in law.idle().latex()
    time = law.R_inverse.expr.subs({k: 1, x: sp.S.Half})
    assert float(time.subs(theta, 3)) == pytest.approx(3 * np.log(2))
    assert float(time.diff(theta).subs(theta, 3)) == pytest.approx(np.log(2))
    assert law.R_inverse(k=3, theta=1, x=[0, 1]).tolist() == [0, np.inf]
    cubic = symbolic.from_density(t**2 * sp.exp(-t) / 2, timeout="1h")
    assert cubic.R_inverse(x=0.9) == pytest.approx(symbolic.erlang(3, 1).R_inverse(x=0.9))


@pytest.mark.parametrize("is_given_late", [False, True])
def test_a_narrow_gamma_law_does_not_overflow(is_given_late):
    law, truth = (
        symbolic.gamma() if is_given_late else symbolic.gamma(400, 5),
        stats.gamma(400, 0, 5),
    )
    values = {"k": 400, "theta": 5}
    assert law.q_drain(t=[2000], **values) == pytest.approx([truth.pdf(2000)])
    assert law.r(tau=2100, **values) == pytest.approx(truth.sf(2100) / 2000)


@pytest.mark.parametrize("name", [*STATED, "own"])
def test_the_last_task_in_symbols_and_in_numbers(name):
    last, (values, law) = LAWS[name][0].last_task, LAWS[name][1](10.0, 4.0)
    numbers = st.last_task(law, tasks=20_000, workers=500)
    values |= {"M": 20_000}
    for result in "makespan", "spread", "idle_fraction":
        symbols = getattr(last, result)(N=500, **values)
        assert symbols == pytest.approx(getattr(numbers, result), rel=0.005)
    idle, deadline = numbers.idle_fraction, numbers.makespan + 2 * numbers.spread
    assert last.workers_for_idle(phi=idle, **values) == pytest.approx(500, abs=1)
    assert last.workers_for_deadline(D=deadline, z=2, **values) == pytest.approx(500, abs=1)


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


@pytest.mark.parametrize("name", [*STATED, "own"])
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


@pytest.mark.parametrize("name", STATED)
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
        (lambda: symbolic.gamma(symbolic.N), "rename"),
        (lambda: symbolic.uniform().mean(a=2, b=1), "b > a"),
        (lambda: symbolic.gamma(9, 1).last_task.workers_for_deadline(M=99, D=9, z=2), "exceed M"),
        (lambda: symbolic.pareto(0.9), "infinite mean"),
        (lambda: symbolic.pareto(2).drain_shift, "finite variance"),
        (lambda: symbolic.pareto().drain_shift(alpha=1.5, t_min=1, N=9), "alpha = 1.5"),
        (lambda: symbolic.exponential(-1), "mean is -1"),
        (lambda: symbolic.exponential().R(tau=1), "no value for mu"),
        (lambda: symbolic.exponential().R_inverse(mu=1, x=2), "x = 2"),
        (lambda: symbolic.uniform().workers_for_idle()(a=1, b=2, M=9, p=1, phi=0.9), "exceed M"),
        (lambda: symbolic.from_density(sp.exp(-2 * t), timeout="1h"), "integrates to 0.5"),
        (lambda: symbolic.from_density(1 / (1 + t) ** 2, timeout="1h").mean, "infinite mean"),
        (lambda: symbolic.from_density("exp(-t)"), "sympy expression"),
    ],
)
def test_what_has_no_answer_says_why(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_an_endless_search_is_stopped_in_any_thread():
    caught = []

    def search():
        with pytest.raises(symbolic.SearchTimeoutError) as error, calculus.searching("this", 0.05):
            while True:
                sp.isprime(91)
        caught.append(error.value)

    thread = threading.Thread(target=search, daemon=True)
    thread.start()
    thread.join(20)
    assert "for this timed out after 0.05 s" in str(caught[0])
