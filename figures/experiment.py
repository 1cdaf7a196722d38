"""The paper's experiment on the synthetic workload: its Figs. 3 to 5 and Table I."""

import functools

import numpy as np
from matplotlib import pyplot
from workload import FRACTIONS, PUBLISHED, WORKERS, paper_theory, stages, table_column

import sched_theory as st
from sched_theory import dag, plots

STRATEGIES = {"unordered": "Unordered, single-stage", "two-stage": "Dynamic, multi-stage"}


@functools.cache
def traces():
    first, second = stages()
    return {
        "unordered": dag.simulate(dag.chain(first + second), WORKERS),
        "two-stage": dag.simulate(dag.chain(first, second), WORKERS, orderer="two-stage"),
    }


@functools.cache
def answers():
    """For each strategy: the paper's theory, its simulator's policy, and our forecast."""
    totals, paired = stages().sum(axis=0), st.pipeline(*stages())
    by_stage = {"workers": WORKERS, "runs": 24, "rng": 1}
    return {
        ("unordered", "theory"): paper_theory(totals),
        ("unordered", "simulator"): st.simulate(totals, workers=WORKERS, runs=100, rng=1),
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
    ("two-stage", "simulator"): "simulated, true second stage known",
    ("two-stage", "real run"): "simulated, first stage predicts",
}


def fig3():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    plots.runtime_law(stages().sum(axis=0), ax=left)
    plots.stage_correlation(st.pipeline(*stages()), ax=right)
    return figure


def fig4():
    figure, grid = pyplot.subplots(2, 2, figsize=(12, 8), layout="constrained")
    for (top, bottom), (name, trace) in zip(grid.T, traces().items(), strict=True):
        plots.occupancy_timeline(trace, workers=WORKERS, ax=top).set_title(
            STRATEGIES[name], loc="right"
        )
        plots.runtime_by_start(trace, ax=bottom)
    return figure


def fig5():
    figure, grid = pyplot.subplots(2, 2, figsize=(12, 8), sharex=True, layout="constrained")
    for (top, bottom), (name, title) in zip(grid.T, STRATEGIES.items(), strict=True):
        shown = {LABELS[key]: answer for key, answer in answers().items() if key[0] == name}
        plots.remaining_work(shown, ax=top).set_title(title, loc="right", pad=36)
        plots.occupancy(shown, ax=bottom)
    return figure


def table1():
    rows = []
    for key, answer in answers().items():
        for source, column in (
            (LABELS[key], table_column(answer)),
            (f"paper: {key[1]}", PUBLISHED[key]),
        ):
            rows.append([key[0], source, *(f"{value:.1f}" for value in np.ravel(column))])
    header = [f"{name} {100 * p:g}%" for name in ("T (min)\n", "idle (%)\n") for p in FRACTIONS]
    figure, ax = pyplot.subplots(figsize=(11, 4.6), layout="constrained")
    shades = [["0.9" if row[1].startswith("paper") else "w"] * len(row) for row in rows]
    table = ax.table(rows, shades, colLabels=["strategy", "", *header], bbox=(0, 0, 1, 1))
    table.auto_set_column_width(range(len(rows[0])))
    for column in range(len(rows[0])):
        table[0, column].set_height(2 * table[1, 0].get_height())
    ax.axis("off")
    return figure
