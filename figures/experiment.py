"""The paper's experiment on the synthetic workload: its Figs. 3 to 5 and Table I."""

import functools
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib import pyplot
from workload import FRACTIONS, PUBLISHED, WORKERS, paper_theory, stages, table_column

import sched_theory as st
from sched_theory import dag, plots

STRATEGIES = {"unordered": "Unordered, single-stage", "two-stage": "Dynamic, multi-stage"}


def traces():
    first, second = stages()
    whole = dag.simulate(dag.chain(first + second), WORKERS)
    return {
        "unordered": replace(whole, kinds=("whole pipelines",)),
        "two-stage": dag.simulate(dag.chain(first, second), WORKERS, orderer="two-stage"),
    }


@functools.cache
def answers():
    """For each strategy: the paper's theory, its simulator's policy, and our forecast."""
    totals, paired = stages().sum(axis=0), st.pipeline(*stages())
    by_stage = {"workers": WORKERS, "runs": 24, "rng": 1}
    return {
        ("unordered", "theory"): paper_theory(totals),
        ("unordered", "simulator"): st.simulate(totals, workers=WORKERS, runs=60, rng=1),
        ("unordered", "real run"): st.forecast(totals, workers=WORKERS, method="finite"),
        ("two-stage", "theory"): paper_theory(totals, "longest-first"),
        ("two-stage", "simulator"): st.simulate(paired, policy="two-stage-oracle", **by_stage),
        ("two-stage", "real run"): st.simulate(paired, policy="two-stage", **by_stage),
    }


LABELS = {
    ("unordered", "theory"): "Eq. 5",
    ("unordered", "simulator"): "simulated",
    ("unordered", "real run"): "finite-size theory",
    ("two-stage", "theory"): "Eqs. 9 and 10",
    ("two-stage", "simulator"): "simulated, stage 2 known",
    ("two-stage", "real run"): "simulated, stage 1 predicts",
}


def fig3():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    plots.runtime_law(stages().sum(axis=0), ax=left)
    plots.stage_correlation(st.pipeline(*stages()), ax=right)
    q, q_drain = (patch.get_data() for patch in left.patches)
    densities = {
        "from_min": q.edges[:-1],
        "to_min": q.edges[1:],
        "q_per_min": q.values,
        "q_drain_per_min": q_drain.values,
    }
    corners, counts = right.collections[0].get_coordinates(), right.collections[0].get_array().data
    x, y = np.asarray(corners[:-1, :-1] + corners[1:, 1:])[counts > 0].T / 2
    pairs = {"stage1_min": x, "stage2_min": y, "pipelines": counts[counts > 0].astype(int)}
    return figure, {"": pl.DataFrame(densities), "-pairs": pl.DataFrame(pairs)}


def fig4():
    figure, grid = _two_strategies()
    tables = {}
    for (top, bottom), (name, trace) in zip(grid.T, traces().items(), strict=True):
        plots.occupancy_timeline(trace, workers=WORKERS, ax=top)
        plots.runtime_by_start(trace, ax=bottom)
        # Both panels follow from the tasks' times.
        kind = np.array(trace.kinds)[trace.kind]
        times = {"start_s": trace.start.round(1), "run_time_s": trace.elapsed.round(1)}
        tables[f"-{name}"] = pl.DataFrame({"kind": kind, **times})
    longest = stages().sum(axis=0).max() / 60
    # The first wave starts at zero, where the frame would hide it.
    grid[1, 0].set(xlim=(-0.08, 5.5), ylim=(0, 1.04 * longest))
    grid[0, 0].set_ylim(0, 102)
    return figure, tables


def fig5():
    figure, grid = _two_strategies()
    curves = []
    for (top, bottom), name in zip(grid.T, STRATEGIES, strict=True):
        shown = {LABELS[key]: answer for key, answer in answers().items() if key[0] == name}
        plots.remaining_work(shown, ax=top)
        plots.occupancy(shown, ax=bottom)
        for ax, quantity in (top, "remaining work"), (bottom, "busy workers (%)"):
            drawn = [*zip(shown, (line.get_xydata() for line in ax.lines), strict=True)]
            banded = list(shown)[1:]  # the paper's equations have no spread
            for label, band in zip(banded, ax.collections, strict=True):
                drawn.append((f"{label}: outline of the band", band.get_paths()[0].vertices))
            for label, (hours, values) in ((label, xy.T) for label, xy in drawn):
                names = {"strategy": name, "quantity": quantity, "series": label}
                curves.append(pl.DataFrame({**names, "hours": hours, "value": values}))
    grid[0, 0].set_xlim(0, 6.5)
    return figure, {"": pl.concat(curves)}


def _two_strategies():
    """A column for each, on shared scales, with room for legends under the titles."""
    figure, grid = pyplot.subplots(
        2, 2, figsize=(12, 8), sharex=True, sharey="row", layout="constrained"
    )
    for ax, title in zip(grid[0], STRATEGIES.values(), strict=True):
        ax.set_title(title, loc="left", y=1.3, fontweight="bold")
    for ax in grid.flat:
        ax.tick_params(labelbottom=True, labelleft=True)
    return figure, grid


def table1():
    rows = []
    for key, answer in answers().items():
        rows.append([key[0], "synthetic", LABELS[key], *table_column(answer).ravel()])
        rows.append([key[0], "published", key[1], *np.ravel(PUBLISHED[key])])
    header = ["strategy", "data", "method"]
    header += [f"{name} {100 * p:g}%" for name in ("T (min)", "idle (%)") for p in FRACTIONS]
    figure, ax = pyplot.subplots(figsize=(11, 4.6), layout="constrained")
    table = ax.table(
        [row[:3] + [f"{value:.1f}" for value in row[3:]] for row in rows],
        [["0.9" if row[1] == "published" else "w"] * len(row) for row in rows],
        colLabels=[label.replace(") ", ")\n") for label in header],
        bbox=(0, 0, 1, 1),
    )
    table.auto_set_column_width(range(len(header)))
    for (row, column), cell in table.get_celld().items():
        cell.set_height(2 if row == 0 else 1)
        if column < 3:
            cell.set_text_props(ha="left")
    ax.axis("off")
    figure.supxlabel("Grey rows are from Table I of Wester, Tummalapalli and Simpson")
    return figure, {"": pl.DataFrame(rows, header, orient="row")}
