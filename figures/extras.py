"""A speed-up curve after Gertsenberger and Rogachevsky, and maps of the theories' errors."""

from itertools import product

import numpy as np
import polars as pl
from matplotlib import pyplot
from matplotlib.colors import LogNorm

import sched_theory as st
from sched_theory import dag

WAVES = 2.0 ** np.arange(7)
GAMMA = {"cv of a gamma law": ("gamma:mean=1,cv={}".format, np.geomspace(0.03, 3, 7))}
LOGNORMAL = {
    "sigma of a lognormal law": (
        "lognormal:median=1,sigma={}".format,
        np.geomspace(0.125, 1.414, 8),
    )
}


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


def _error_figure(families, p, answers):
    """One row of panels for each family: its name, a law for each spread, and the spreads."""
    size = 1.5 + 3.4 * len(answers), 0.6 + 3.2 * len(families)
    figure, axes = pyplot.subplots(
        len(families), len(answers), figsize=size, sharey="row", squeeze=False, layout="constrained"
    )
    scale, tables = LogNorm(0.1, 100, clip=True), []
    for row, (family, (law_of, spreads)) in zip(axes, families.items(), strict=True):
        errors = _errors(map(law_of, spreads), p, answers.values())
        for ax, error, name in zip(row, errors, answers, strict=True):
            image = ax.pcolormesh(
                _edges(WAVES), _edges(spreads), np.maximum(error, 0.1), norm=scale, cmap="magma_r"
            )
            title = f"{name}\nmedian {np.median(error):.2g}%, worst {error.max():.1f}%"
            ax.set(xscale="log", yscale="log", xlabel="tasks a worker, M / N", title=title)
            ax.set_xticks(WAVES, (f"{tick:g}" for tick in WAVES))
            ax.set_yticks(spreads, (f"{tick:.2g}" for tick in spreads))
            ax.minorticks_off()
            x, y = np.meshgrid(WAVES, spreads)
            grids = {"tasks_a_worker": x.ravel(), "spread": y.ravel(), "error_pct": error.ravel()}
            tables.append(pl.DataFrame({"family": family, "answer": name, **grids}))
        row[0].set_ylabel(family)
    figure.colorbar(image, ax=axes, label=f"error of T({p:.0%}) on 500 workers (%)")
    return figure, {"": pl.concat(tables)}


def _errors(laws, p, answers):
    """In % of brute force, its noise included: by answer, law and waves."""
    errors = []
    for law, ratio in product(map(st.runtimes, laws), WAVES):
        job = {"tasks": round(500 * ratio), "workers": 500}
        truth = st.simulate(law, runs=round(32_000 / ratio), rng=1, **job).makespan(p)
        errors.append([100 * abs(answer(law, **job) / truth - 1) for answer in answers])
    return np.transpose(errors).reshape(len(answers), -1, len(WAVES))


def _forecast(method, p):
    return lambda law, **job: st.forecast(law, method=method, **job).makespan(p)


def error_map():
    answers = {
        "Eq. 5": _forecast("asymptotic", 0.99),
        "finite-size theory": _forecast("finite", 0.99),
    }
    return _error_figure(GAMMA, 0.99, answers)


def _graham(law, tasks, workers):
    """The mean of his bound for any order."""
    longest = st.forecast(law, tasks=tasks, workers=tasks).makespan()
    return tasks * law.mean() / workers + (1 - 1 / workers) * longest


def _kruskal_and_weiss(law, tasks, workers):
    return tasks * law.mean() / workers + law.std() * np.sqrt(2 * np.log(workers))


def last_task_map():
    answers = {
        "Graham's bound": _graham,
        "Kruskal and Weiss": _kruskal_and_weiss,
        "three terms": lambda law, **job: st.last_task(law, **job).makespan,
        "finite-size theory": _forecast("finite", 1),
    }
    return _error_figure(GAMMA | LOGNORMAL, 1, answers)
