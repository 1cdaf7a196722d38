"""Extreme but legal jobs, drawn from a seed, and what any answer to them must satisfy."""

import math

import numpy as np

import sched_theory as st
from sched_theory.logs import TaskLog

LAWS = [
    "constant:{}",
    "exponential:{}",
    "gamma:mean={},shape=0.01",
    "gamma:mean={},cv=1e-6",
    "lognormal:median={},sigma=3",
    "lognormal:median={},sigma=1e-9",
    "pareto:mean={},shape=1.05",
    "pareto:mean={},shape=2",
    "weibull:mean={},shape=0.2",
    "uniform:min=0,max={}",
    "0.999*constant:0 + 0.001*exponential:{}",
    "0.5*constant:0 + 0.5*constant:{}",
    "1*constant:{} + 1e-9*constant:1e9",
]
SAMPLES = [
    lambda rng, n: np.ones(n),
    lambda rng, n: np.r_[np.zeros(n - 1), 1],
    lambda rng, n: np.r_[np.ones(n - 1), 1e9],
    lambda rng, n: np.r_[rng.exponential(size=n - 1) * (rng.random(n - 1) < 0.05), 1],
    lambda rng, n: rng.integers(1, 4, n),
    lambda rng, n: 1 + 1e-15 * rng.integers(0, 9, n),
    lambda rng, n: rng.lognormal(0, 6, n),
    lambda rng, n: rng.gamma(9, 1 / 9, n),
]
# An extreme job may be refused for these causes alone.
FAIR_REFUSALS = (
    "too small for a confidence|too many for a confidence|is no list of tasks|GiB of memory|"
    "has no completed task|must take time|runs cannot show|ran for up to .* without ending"
)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def run_times(rng, scale):
    if rng.random() < 0.4:
        return pick(rng, *LAWS).format(f"{scale:.0e}".replace("+", ""))
    sample = scale * pick(rng, *SAMPLES)(rng, pick(rng, 1, 2, 45, 45, 400, 400))
    if rng.random() < 0.7:
        return sample
    killed = pick(rng, sample > np.quantile(sample, 0.9), rng.random(len(sample)) < 0.3)
    return TaskLog(sample, outcome=killed.astype(np.int8))


def job(rng, sizes):
    """The run times, and the keywords that `forecast`, `simulate` and `advise` share."""
    scale = pick(rng, 1e-90, 1e-6, 1.0, 600.0, 600.0, 1e8, 1e80)
    times = run_times(rng, scale)
    policy = pick(rng, "unordered", "unordered", "longest-first", "shortest-first", "two-stage")
    options = {"policy": policy, "tasks": pick(rng, *sizes)}
    if policy == "two-stage":
        stages = map(st.runtimes, (times, run_times(rng, scale)))
        times = st.pipeline(*stages, correlation=pick(rng, -1, 0, 0.9, 1))
    elif policy != "unordered":
        options["correlation"] = pick(rng, 1, 1, 0, 0.8, 1 - 1e-12)
    overheads = {
        "startup": pick(rng, 0, 120, 1e12),
        "overhead": pick(rng, 1e-9, 1.0, scale, 1e9),
        "launcher": pick(rng, 1e-6, 1, 150, 1e15),
        "failure": pick(rng, 1e-12, 0.1, 0.999),
        "retries": pick(rng, 0, 100),
    }
    given = {name: value for name, value in overheads.items() if rng.random() < 0.2}
    if "failure" not in given:
        given.pop("retries", None)
    return times, options | given


def check_forecast(f):
    p = np.array([1e-9, 0.5, 0.99, 1])
    times, idle, job = f.makespan(p), f.idle(p), f.job
    assert np.isfinite(times).all() and times[0] >= 0 and (np.diff(times) >= 0).all(), times
    assert (idle >= 0).all() and (idle <= 1.02 * f.workers * times).all(), (idle, times)
    shares = np.r_[f.idle_fraction(p), f.completed([0, *times]), f.busy([0, *times])]
    assert ((shares >= 0) & (shares <= 1)).all(), shares
    if f.method != "monte-carlo":
        # Graham's bounds: an even share of the work, and the longest task.
        even, span = (
            job.tasks * job.ideal.law.mean() / job.active,
            times[-1] - job.overheads.startup,
        )
        longest = job.ideal.workload.order_statistic(job.tasks).mean()
        launches, slack = job.tasks * job.launches * job.overheads.gap, 1e-9 * times[-1]
        least = even if job.launches > 1 and job.overheads.failure else max(even, longest)
        assert 0.9 * least - slack <= span, (span, even, longest)
        assert span <= 1.1 * (even + job.launches * longest + launches) + slack, (
            span,
            even,
            longest,
        )
    assert "nan" not in repr(f)
    assert math.isfinite(f.drain_start)
    if job.launches == 1:
        assert "nan" not in repr(f.at_walltime(times[1] or 1.0))
    held = f.makespan(p, confidence=0.95)
    assert np.isfinite(held).all() and (held >= 0).all(), held


def check_advice(advice):
    assert advice.nodes >= 1 and 0 < advice.walltime < math.inf, advice.walltime
    assert 0 <= advice.idle_fraction <= 1 and 0 <= advice.node_hours < math.inf
    assert "nan" not in repr(advice)


def ask(route, seed):
    """Raises ValueError where the job is refused."""
    rng = np.random.default_rng(seed)
    if route == "simulate":
        times, options = job(rng, (None, 1, 2, 50, 1000, 10**12))
        workers = pick(rng, 1, 2, 49, 10**12)
        check_forecast(st.simulate(times, workers=workers, runs=20, rng=seed, **options))
        return
    times, options = job(rng, (None, 1, 2, 30_000, 10**6, 10**9, 10**12))
    if route == "forecast":
        workers = pick(rng, 1, 2, 100, 29_999, 10**6, 10**12)
        check_forecast(st.forecast(times, workers=workers, **options))
        return
    goal = pick(rng, {}, {"deadline": "1d"}, {"budget": 1e6}, {"machine": "aurora"})
    check_advice(st.advise(times, **options, **goal))
