"""A speed-up curve after Gertsenberger and Rogachevsky, and a map of the theories' errors."""

import numpy as np
import polars as pl
from matplotlib import pyplot
from matplotlib.colors import LogNorm

import sched_theory as st
from sched_theory import dag


def speedup():
    """95 files through three stages, as in Fig. 2 of their paper on the MPD-Scheduler."""
    rng, processors = np.random.default_rng(1), np.arange(1, 101)
    costs = [rng.gamma(25, 60 * minutes / 25, 95) for minutes in (40, 60, 10)]
    in_turn = [sum(st.schedule(stage, n).makespan for stage in costs) for n in processors]
    by_file = [dag.simulate(dag.chain(*costs), int(n)).makespan for n in processors]
    figure, ax = pyplot.subplots(figsize=(7, 5), layout="constrained")
    ax.plot(processors, processors, ":", c="0.5", label="ideal")
    ax.plot(
        processors, np.sum(costs) / by_file, "C0--", label="each file moves on when it is ready"
    )
    ax.plot(processors, np.sum(costs) / in_turn, "k", label="each stage waits for the one before")
    ax.set(xlabel="processors", ylabel="speed-up", xlim=(0, 100), ylim=(0, 100))
    ax.legend(title="95 files, three gamma stages of cv 0.2")
    speedups = {"by_file": np.sum(costs) / by_file, "in_turn": np.sum(costs) / in_turn}
    return figure, {"": pl.DataFrame({"processors": processors, **speedups})}


def _edges(centres):
    half_step = np.sqrt(centres[1] / centres[0])
    return np.r_[centres / half_step, centres[-1] * half_step]


def error_map():
    waves, cvs = np.geomspace(1, 64, 10), np.geomspace(0.03, 3, 7)
    errors = np.empty((2, len(cvs), len(waves)))
    for row, cv in enumerate(cvs):
        law = st.runtimes(f"gamma:mean=1,cv={cv}")
        for column, ratio in enumerate(waves):
            job = {"tasks": round(500 * ratio), "workers": 500}
            truth = st.simulate(law, runs=round(2000 / ratio), rng=1, **job).makespan(0.99)
            for panel, method in enumerate(["asymptotic", "finite"]):
                answer = st.forecast(law, method=method, **job).makespan(0.99)
                errors[panel, row, column] = 100 * abs(answer / truth - 1)
    figure, axes = pyplot.subplots(1, 2, figsize=(11, 4.5), sharey=True, layout="constrained")
    scale = LogNorm(0.1, 100, clip=True)
    for ax, error, name in zip(axes, errors, ["Eq. 5", "finite-size theory"], strict=True):
        image = ax.pcolormesh(
            _edges(waves), _edges(cvs), np.maximum(error, 0.1), norm=scale, cmap="magma_r"
        )
        title = f"{name}: median {np.median(error):.2g}%, worst {error.max():.1f}%"
        ax.set(xscale="log", yscale="log", xlabel="tasks a worker, M / N", title=title)
        ax.set_xticks(ticks := [1, 2, 4, 8, 16, 32, 64], map(str, ticks))
        ax.set_yticks(ticks := [0.03, 0.1, 0.3, 1, 3], map(str, ticks))
        ax.minorticks_off()
    axes[0].set_ylabel("coefficient of variation (gamma law)")
    figure.colorbar(image, ax=axes, label="error of T(99%) on 500 workers, noise included (%)")
    x, y = np.meshgrid(waves, cvs)
    table = {
        "tasks_a_worker": x,
        "cv": y,
        "eq5_error_pct": errors[0],
        "finite_error_pct": errors[1],
    }
    return figure, {"": pl.DataFrame({name: grid.ravel() for name, grid in table.items()})}
