"""The real traces that the benchmarks of workflows share, and ways to cut them down."""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from workloads import SHARED_LOGS

import sched_theory as st
from sched_theory.dag.logged import scaled

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import synthetic_engines

FOLDER = SHARED_LOGS / "workflows"
TRACES = [*sorted(FOLDER.glob("*.csv")), *sorted(FOLDER.glob("*.txt"))]
TRACES.append(SHARED_LOGS / "nextflow-openproblems-human.txt")
RANGELAND = [FOLDER / f"rangeland-{nodes}-nodes.txt" for nodes in (3, 10)]
DEFAULT_FIELDS = "task_id hash native_id name status exit submit duration realtime %cpu peak_rss"
STOPS = (0.3, 0.6, 0.9)
ENGINES = {
    "no gaps": synthetic_engines.Setting(),
    "pods start in 30 s": synthetic_engines.Setting(startup=30),
    "a launch every 8 s": synthetic_engines.Setting(gap=8, startup=2),
    "polls every 60 s": synthetic_engines.Setting(poll=60, startup=1),
    "8 in flight": synthetic_engines.Setting(cap=8, startup=2, poll=5),
    "all four, milder": synthetic_engines.Setting(startup=10, gap=3, poll=20, cap=20),
}


def pipeline_of(path):
    """Two runs of one pipeline are one source."""
    return next(name for name in path.stem.split("-") if name not in ("short", "nextflow"))


def rewritten(path, to, fields=None, until=np.inf):
    """With only these fields, and the tasks that had ended by then."""
    lines, log = Path(path).read_text().splitlines(), st.read_log(path)
    ended = set(log.number[log.end <= until].astype(int).tolist())
    reader = csv.DictReader(lines, delimiter=max(",;\t", key=lines[0].count))
    names = fields.split() if fields else reader.fieldnames
    rows = [[row[name] for name in names] for row in reader if int(row["task_id"]) in ended]
    to.write_text("".join("\t".join(row) + "\n" for row in [names, *rows]))
    return to


def span(path):
    """The first submission and the last end."""
    log = st.read_log(path)
    return np.nanmin(log.submit), np.nanmax(log.end)


def stopped(path, earlier, folder):
    """At each of `STOPS` of the run's time: the answer of `eta`, and the time that was left.

    The answer is None where `eta` asks for the run's size.
    """
    began, ended = span(path)
    for share in STOPS:
        now = began + share * (ended - began)
        so_far = rewritten(path, folder / "so-far.txt", until=now)
        try:
            left = st.eta(so_far, pilot=earlier, now=now)
        except ValueError as error:
            if "--scale" not in str(error):
                raise
            left = None
        yield left, ended - now


def earlier_run(path, rng, stage_sd=0.2, task_sd=0.3):
    """A synthetic earlier run of a real trace: with other times for each stage and each task.

    It has the trace's own links, nodes and engine, so a change in those is not tested.
    """
    workflow = st.dag.from_log(path)
    graph, log = workflow.stage_graph, workflow.stage_graph.log
    by_stage = rng.normal(-(stage_sd**2) / 2, stage_sd, len(graph.names))
    pace = np.exp(by_stage[graph.stage] + rng.normal(-(task_sd**2) / 2, task_sd, len(graph.stage)))
    other = replace(log, elapsed=log.elapsed * pace, held=log.holding * pace)
    return scaled(replace(graph, log=other), 1, workflow.match)


def pairs_of_runs(folder, rng):
    """The kind of pair, its pipeline, a run and an earlier one. Files are good until the next."""
    for path, earlier in RANGELAND, RANGELAND[::-1]:
        yield "two real runs", "rangeland", path, earlier
    for path in (path for path in TRACES if path not in RANGELAND for _ in range(3)):
        yield "a real run, and it with other times", pipeline_of(path), path, earlier_run(path, rng)
    for seed, setting in enumerate(2 * list(ENGINES.values())):
        stages = synthetic_engines.random_pipeline(seed)
        tasks = synthetic_engines.run(stages, 20, setting, seed)
        earlier = synthetic_engines.write(folder / "earlier.txt", tasks)
        for items, nodes in (20, 3), (60, 6), (8, 2):
            tasks = synthetic_engines.run(stages, items, replace(setting, nodes=nodes), seed + 500)
            path = synthetic_engines.write(folder / "run.txt", tasks)
            kind = "synthetic, " + ("of one size" if items == 20 else "of another size, not told")
            yield kind, f"synthetic {seed}", path, earlier
            if items != 20:
                told = st.dag.from_log(earlier, scale=items / 20)
                yield "synthetic, of another size, told", f"synthetic {seed}", path, told
