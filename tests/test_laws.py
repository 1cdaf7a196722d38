from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st
from sched_theory._core.units import format_duration, seconds

LEVELS = np.array([0.01, 0.1, 0.5, 0.9, 0.999])
NAMED = {
    "exponential:mean=1m": stats.expon(scale=60),
    "Exp: 2h": stats.expon(scale=7200),
    "gamma:mean=36m,sd=12m": stats.gamma(9, scale=240),
    "gamma:shape=0.5,scale=1m30s": stats.gamma(0.5, scale=90),
    "gamma:mean=1e+2,cv=0.01": stats.gamma(1e4, scale=0.01),
    "lognormal:median=30m,sigma=1.5": stats.lognorm(1.5, scale=1800),
    "log-normal:mean=2,sd=2": stats.lognorm(np.log(2) ** 0.5, scale=2**0.5),
    "weibull:shape=1.5,scale=40m": stats.weibull_min(1.5, scale=2400),
    "weibull:mean=20,cv=2.2360679775": stats.weibull_min(0.5, scale=10),
    "uniform:min=1m,max=00:03:00": stats.uniform(60, 120),
    "normal:mean=10,sd=10": stats.truncnorm(-1, np.inf, 10, 10),
    "pareto:shape=3,min=10m": stats.pareto(3, scale=600),
    "pareto:alpha=1.1,mean=11": stats.pareto(1.1),
}


@pytest.mark.parametrize(("text", "reference"), NAMED.items())
def test_law_strings_and_frozen_laws_match_scipy(text, reference):
    for law in st.runtimes(text), st.runtimes(reference):
        assert law.mean() == pytest.approx(reference.mean(), rel=1e-9)
        assert law.std() == pytest.approx(reference.std(), rel=1e-3)
        assert law.ppf(LEVELS) == pytest.approx(reference.ppf(LEVELS), rel=5e-5, abs=1e-4)
        assert law.isf(1e-9) == pytest.approx(reference.isf(1e-9), rel=1e-3)


@pytest.mark.parametrize(
    "new",
    [
        stats.Uniform(a=2, b=9),
        stats.truncate(stats.Normal(mu=5, sigma=4), lb=0),
        240 * stats.make_distribution(stats.gamma)(a=9),
        stats.Mixture([stats.Uniform(a=1, b=2), stats.Normal(mu=50, sigma=2)], weights=[0.7, 0.3]),
    ],
)
def test_new_scipy_family(new):
    law = st.runtimes(new)
    assert law.mean() == pytest.approx(float(new.mean()), rel=1e-5)
    assert law.ppf(LEVELS) == pytest.approx(new.icdf(LEVELS), rel=1e-4)


@pytest.mark.parametrize(
    "discrete",
    [stats.poisson(7), stats.randint(3, 9), stats.rv_discrete(values=([1.5, 40], [0.9, 0.1]))],
)
def test_discrete_scipy_laws(discrete):
    law = st.runtimes(discrete)
    assert (law.mean(), law.var()) == pytest.approx((discrete.mean(), discrete.var()))


def test_histograms_keep_their_gaps():
    histogram = np.array([1, 0, 3]), np.array([0.0, 10, 20, 40])
    for law in st.runtimes(histogram), st.runtimes(stats.rv_histogram(histogram, density=False)):
        assert law.cdf([5, 12, 18, 30]) == pytest.approx([0.125, 0.25, 0.25, 0.625], abs=1e-5)


def test_mixtures_and_weights_agree():
    for law in (
        st.runtimes("75%*constant:10 + 25%*constant:1m"),
        st.runtimes(["constant:10", "constant:1m"], weights=[3, 1]),
        st.runtimes([10, 60, 99], weights=[3, 1, 0]),
        st.runtimes(["10s", timedelta(seconds=10), 10, "1m"], tail=None),
        st.runtimes(np.array([10, 10, 10, 60], dtype="timedelta64[s]"), tail=None),
    ):
        assert law.mean() == pytest.approx(22.5)
        assert law.cdf([9.99, 10, 59, 60]).tolist() == [0, 0.75, 0.75, 1]


@given(hs.lists(hs.integers(0, 30), min_size=1, max_size=50).filter(any), hs.floats(-1, 31))
def test_a_sample_is_exact(sample, t):
    law, sample = st.runtimes(sample, tail=None), np.array(sample)
    assert law.sf(t) == pytest.approx(np.mean(sample > t))
    assert law.excess(t) == pytest.approx(np.maximum(sample - t, 0).mean())
    assert law.var() == pytest.approx(sample.var())
    assert law.ppf(np.arange(1, len(sample) + 1) / len(sample)).tolist() == sorted(sample)


def test_normal_says_that_it_is_truncated():
    assert "truncated at zero" in repr(st.runtimes("normal:mean=1m,sd=1m"))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([], "empty"),
        ([1, np.nan], "index 1 is nan"),
        ([1, 2, -3], "index 2 is -3"),
        ([np.inf], "is inf"),
        ([0, 0], "must take time"),
        ([[1, 2], [3, 4]], "shape"),
        (None, "None"),
        ("gama:mean=1", "unknown law 'gama'.*gamma"),
        ("gamma:mean=3weeks,sd=1", "unknown unit 'weeks'"),
        ("gamma:mean=-3m,sd=1", "mean is -3m"),
        ("gamma:mean=3m", "for example gamma:mean=37m,sd=12m"),
        ("gamma:mean=3m,sd=1,foo=2", "foo"),
        ("gamma:mean=1,5m,sd=1", "twice"),
        ("constant:1:30", "hours:minutes"),
        ("uniform:min=5,max=1", "5 to 1"),
        ("pareto:shape=0.9,min=1", "0.9 gives an infinite mean"),
        ("0.5*constant:1 + constant:2", "1 weights for 2 laws"),
        ("missing.csv", "cannot read 'missing.csv'"),
        (stats.pareto(1), "infinite mean"),
        (stats.halfcauchy(), "infinite mean"),
        (stats.truncate(stats.make_distribution(stats.pareto)(b=0.9), lb=2), "infinite mean"),
        (stats.norm(10, 5), "negative time"),
        (stats.gamma(-1), "parameters"),
        (stats.gamma, "parameters"),
    ],
)
def test_bad_run_times_are_named(bad, message):
    with pytest.raises(ValueError, match=message):
        st.runtimes(bad)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("37m", 2220),
        ("3m 35s", 215),
        ("1.5 Hours", 5400),
        ("250ms", 0.25),
        ("1e3", 1000),
        ("1-02:00:00", 93600),
        ("1 day, 2:00:00", 93600),
        ("100:00:01.5", 360001.5),
    ],
)
def test_durations(text, value):
    assert seconds(text) == value


@given(hs.floats(0, 1e9))
def test_printed_durations_read_back(value):
    assert seconds(format_duration(value)) == pytest.approx(value, rel=0.05)
