"""The paper's Figs. 6 and 7, at their full size: normal stages, coupled in sorted order."""

import functools

import numpy as np
from matplotlib import pyplot
from workload import TASKS, WORKERS, WORKERS_PER_NODE, stages

import sched_theory as st
from sched_theory import plots
from sched_theory.plots.style import LOOKS

SIGMAS = np.array([1, 2.5, 5, 7.5, 10, 15, 20, 25, 30, 35, 40])


def normal(mean, sd, seed):
    """Truncated at zero, which raises the mean where the sd is large."""
    return st.runtimes(f"normal:mean={mean},sd={sd}").sample(TASKS, rng=seed)


def coupled(first, second):
    return st.pipeline(normal(*first, 1), normal(*second, 2), correlation=1)


def fig6():
    paired = coupled(*((times.mean(), times.std()) for times in stages()))
    top, _ = plots.strong_scaling(
        paired,
        nodes=np.geomspace(256, 8192, 11).round().astype(int).tolist(),
        workers_per_node=WORKERS_PER_NODE,
        policies=["unordered", "two-stage"],
        method="monte-carlo",
        runs=4,
    )
    return top.figure


@functools.cache
def variance_sweep():
    """For each case, the makespan in minutes and the occupancy in percent at each sigma."""
    cases = {
        "unordered, mean 20 min": lambda sd: (normal(1200, sd, 1), "unordered"),
        "two-stage, both vary": lambda sd: (coupled((600, sd), (600, sd)), "two-stage"),
        "two-stage, second varies": lambda sd: (coupled((600, 60), (600, sd)), "two-stage"),
        "two-stage, first varies": lambda sd: (coupled((600, sd), (600, 60)), "two-stage"),
    }
    sweep = {}
    for name, case in cases.items():
        runs = [
            st.simulate(times, workers=WORKERS, policy=policy, runs=4, rng=1)
            for times, policy in map(case, 60 * SIGMAS)
        ]
        sweep[name] = np.array([(mc.makespan() / 60, 100 * mc.occupancy()) for mc in runs]).T
    return sweep


def fig7():
    figure, axes = pyplot.subplots(2, figsize=(7, 7), sharex=True, layout="constrained")
    for (name, curves), look in zip(variance_sweep().items(), LOOKS, strict=False):
        for ax, curve in zip(axes, curves, strict=True):
            ax.plot(SIGMAS, curve, c=look.colour, ls=look.dashes, marker=look.marker, label=name)
    axes[0].set(ylabel="makespan (min)", ylim=(0, None))
    axes[1].set(ylabel="occupancy (%)", xlabel="sd of the run time (min)", ylim=(0, 102))
    axes[0].legend(title="each stage has a mean of 10 min")
    return figure
