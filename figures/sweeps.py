"""The paper's Figs. 6 and 7, at their full size, with stages coupled in sorted order."""

import functools

import numpy as np
import polars as pl
from matplotlib import pyplot
from matplotlib.ticker import NullFormatter
from workload import TASKS, WORKERS, WORKERS_PER_NODE, stages

import sched_theory as st
from sched_theory import plots
from sched_theory.plots.style import LOOKS

SIGMAS = (1, 5, 10, 20, 30, 40)
STAGE_MEAN, STEADY_SD = 10, 1  # minutes; the paper does not give the sd of the stage that is fixed


@functools.cache
def quantiles(family, mean, sd):
    """A law's evenly spaced quantiles: a sorted sample with no sampling noise."""
    return st.runtimes(f"{family}:mean={mean},sd={sd}").ppf((np.arange(TASKS) + 0.5) / TASKS)


def truncated(mean, sd):
    """A normal law cut off at zero, which raises the mean where the sd is large."""
    return quantiles("normal", mean, sd)


def rescaled(mean, sd):
    """The same shape with the stated mean, and so with less than the stated sd."""
    return truncated(mean, sd) * mean / truncated(mean, sd).mean()


def gamma(mean, sd):
    """The stated mean and sd, which positive times can have only with a long tail."""
    return quantiles("gamma", mean, sd)


SETUPS = {
    "Literal: truncated normal laws": truncated,
    "Equal work: the same laws, rescaled": rescaled,
    "Equal work, true sd: gamma laws": gamma,
}


def cases(law, sd):
    """By name, the run times of each stage in minutes."""
    varied, steady = law(STAGE_MEAN, sd), law(STAGE_MEAN, STEADY_SD)
    return {
        "unordered": [law(2 * STAGE_MEAN, sd)],
        "two-stage, both vary": [varied, varied],
        "two-stage, second varies": [steady, varied],
        "two-stage, first varies": [varied, steady],
        # Coupled stages double the sd of the whole, so this is the like-for-like rival.
        "unordered, the pipelines of 'both vary'": [varied + varied],
    }


def fig6():
    paired = st.pipeline(*(truncated(times.mean(), times.std()) for times in stages()))
    nodes = [64, 91, 128, 181, 256, 362, 512, 724, 1024, 2048, 8192]
    policies = ["unordered", "two-stage"]
    figure, axes = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
    time, occupied = plots.strong_scaling(
        paired, nodes=nodes, workers_per_node=WORKERS_PER_NODE, policies=policies, runs=4, ax=axes
    )
    table = pl.concat(
        pl.DataFrame(
            {"policy": name, "nodes": nodes, "hours": t.get_ydata(), "occupancy_pct": o.get_ydata()}
        )
        for name, t, o in zip(policies, time.lines, occupied.lines, strict=True)
    )
    time.set(ylim=(1, 12), yscale="log", xlabel="nodes")
    time.set_yticks([1, 2, 3, 5, 10], ["1", "2", "3", "5", "10"])
    time.yaxis.set_minor_formatter(NullFormatter())
    for ax in axes:
        ax.set_xticks(ticks := [64, 128, 256, 512, 1024, 2048, 4096, 8192], map(str, ticks))
        ax.tick_params(axis="x", which="minor", bottom=False)
        rule = ax.axvline(TASKS / WORKERS_PER_NODE, c="0.4", ls=":")
    time.legend([*time.lines[:2], rule], [*policies, "a worker for each pipeline"])
    return figure, {"": table}


def variance_sweep():
    for setup, law in SETUPS.items():
        for sd in SIGMAS:
            for case, times in cases(law, sd).items():
                tasks = st.pipeline(*times) if len(times) > 1 else times[0]
                policy = "two-stage" if len(times) > 1 else "unordered"
                runs = st.simulate(tasks, workers=WORKERS, policy=policy, runs=4, rng=1)
                yield {
                    "setup": setup,
                    "case": case,
                    "stated_sd_min": sd,
                    "pipeline_mean_min": sum(times).mean(),
                    "pipeline_sd_min": sum(times).std(),
                    "longest_pipeline_min": sum(times).max(),
                    "makespan_min": runs.makespan(),
                    "makespan_error_min": runs.makespan_error(),
                    "occupancy_pct": 100 * runs.occupancy(),
                }


def fig7():
    table = pl.DataFrame(variance_sweep())
    figure, grid = pyplot.subplots(
        3,
        3,
        figsize=(11, 8),
        sharex=True,
        sharey="row",
        height_ratios=(1, 2, 2),
        layout="constrained",
    )
    rows = {
        "pipeline_mean_min": "mean work of a\npipeline (min)",
        "makespan_min": "makespan (min)",
        "occupancy_pct": "occupancy (%)",
    }
    for axes, setup in zip(grid.T, SETUPS, strict=True):
        for case, look in zip(table["case"].unique(maintain_order=True), LOOKS, strict=True):
            own = table.filter(setup=setup, case=case)
            style = {"c": look.colour, "ls": look.dashes, "marker": look.marker, "ms": 4}
            for ax, column in zip(axes, rows, strict=True):
                ax.plot(own["stated_sd_min"], own[column], label=case, **style)
                ax.grid(alpha=0.3)
        axes[0].set(title=setup, ylim=(0, 80))
        axes[1].set(yscale="log", ylim=(70, 3000))
        axes[1].set_yticks(ticks := [100, 200, 500, 1000, 2000], map(str, ticks))
        axes[2].set(xlabel="stated sd (min)", ylim=(0, 102))
    for ax, label in zip(grid[:, 0], rows.values(), strict=True):
        ax.set_ylabel(label)
    figure.legend(handles=grid[0, 0].lines, loc="outside upper center", ncols=3, frameon=False)
    return figure, {"": table}
