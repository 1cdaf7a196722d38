"""Two-stage answers beside full runs of the kernel, on synthetic stages."""

import sys
import time

import numpy as np

import sched_theory as st
from sched_theory.forecasting.methods import ONE_ANSWER
from sched_theory.montecarlo.scaled import ScaledDown

STAGES = {
    "gamma": ("gamma:mean=7m,sd=2m", "gamma:mean=30m,sd=10m", 0.9),
    "lognormal": ("lognormal:median=5m,sigma=0.5", "lognormal:median=20m,sigma=0.5", 0.6),
    "exponential": ("exponential:mean=10m", "exponential:mean=10m", 0.0),
    "uniform": ("uniform:min=1m,max=3m", "uniform:min=10m,max=20m", 0.95),
}
LAWS = {name: st.pipeline(*two, correlation=value) for name, (*two, value) in STAGES.items()}


def scaled_down():
    print("error of the scaled-down T_50%, T_99% and T_100%; how often their 95% times hold")
    p, tasks = [0.5, 0.99, 1], 8000
    for name, law in LAWS.items():
        for workers, launcher in *((n, None) for n in (10, 400, 2000, 2700, 6000)), (2000, 1):
            job = {"tasks": tasks, "workers": workers, "launcher": launcher}
            full = st.simulate(law, policy="two-stage", runs=1000, rng=0, **job)
            quick = st.Forecast(full.job, full.evidence, ScaledDown(full.job, ONE_ANSWER.small_job))
            errors = " ".join(f"{x:+.1%}" for x in quick.makespan(p) / full.makespan(p) - 1)
            held = [np.mean(full.makespans(x) <= quick.makespan(x, confidence=0.95)) for x in p]
            held = " ".join(f"{x:.0%}" for x in held)
            print(f"{name:12} N={workers:<5} launcher={launcher!s:5}{errors}  {held}")


def pilots():
    print("how often a 95% time from a pilot of 200 pairs holds, over 30 pilots")
    rng = np.random.default_rng(0)
    for name, law in LAWS.items():
        for workers in 100, 2000:
            job = {"tasks": 8000, "workers": workers, "policy": "two-stage", "runs": 100}
            truth, held = st.simulate(law, rng=0, **job).makespans(), []
            for _ in range(30):
                noise = rng.standard_normal((2, 200))
                scores = st.laws.copula.chained(noise, law.correlations[0])
                levels = st.laws.copula.survival(scores)
                pilot = st.pipeline(*(s.isf(q) for s, q in zip(law.stages, levels, strict=True)))
                held.append(truth <= st.forecast(pilot, **job).makespan(confidence=0.95))
            print(f"{name:12} N={workers:<5} {np.mean(held):.0%}")


def advice():
    for tasks in 3000, 104_448, 10**7:
        began = time.perf_counter()
        repr(st.advise(LAWS["gamma"], tasks=tasks, machine="aurora", policy="two-stage"))
        print(f"advise for {tasks:,} pipelines: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaled_down, pilots, advice)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
