"""What else a log could mean: other gaps between its tasks, and links that it leaves in doubt."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._core.checks import Floats
from ..dag import LoggedWorkflow, Workflow
from ..model.job import Job
from ..pilots.posterior import even_levels
from ..timeline.engines import Engine
from ..timeline.stages import StageGraph
from .tasks import WorkflowTasks

_RESERVED = 2
"""Where a log has only the load, its tasks may have reserved this many times the cores that it
shows. That is about the most among the real traces of benchmarks/workflows.py."""


def rival_factors(
    job: Job, tasks: WorkflowTasks, logged: LoggedWorkflow, rng: np.random.Generator
) -> Floats:
    """For each draw, the job's time if the truth lies some way towards a rival, over the best."""
    key = "rivals", job.cluster
    if key not in tasks.memo:
        tasks.memo[key] = _ratios(job, tasks, logged)
    factors = [
        np.interp(even_levels(rng), np.linspace(0, 1, len(ratios)), np.sort(ratios))
        for ratios in tasks.memo[key]
    ]
    return np.prod(factors, axis=0)


def _ratios(job: Job, tasks: WorkflowTasks, logged: LoggedWorkflow) -> list[list[float]]:
    """Under each account of the gaps; with the doubtful links; and with more cores reserved."""

    def makespan(variant: Workflow | None, engine: Engine) -> float:
        packing = tasks.packing(job.cluster, variant)
        more = engine.handover - logged.handover + job.overheads.overhead
        engine = replace(engine, in_flight=logged.engine.in_flight)
        cost = np.maximum(packing.usual_cost + more * packing.is_task, 0)
        run = packing.run(cost, job.cluster.nodes, tasks.engine_on(job.cluster, engine))
        return float(run.end.max())

    graph, match = logged.stage_graph, logged.match

    def variant(name: object, graph: StageGraph, needs: Floats) -> Workflow:
        if name not in tasks.memo:
            tasks.memo[name] = logged.scaling.workflow(graph, graph.log.holding, needs)
        return tasks.memo[name]

    best = cache(partial(makespan, None, logged.engine))
    ratios = [[1.0], [1.0], [1.0]]
    for number, (needs, engine, *_) in enumerate(match.rivals):
        other = None if needs is match.best.needs else variant(number, graph, needs)
        ratios[0].append(makespan(other, engine) / best())
    if cautious := graph.cautious:
        time = makespan(variant("links", cautious, match.best.needs), logged.engine)
        ratios[1].append(max(time / best(), 1))
    # The log's own nodes are measured in the same cores as its tasks.
    if tasks.infers_cores and graph.log.busy_cores is not None and job.cluster.name:
        wider = variant("cores", graph, match.best.needs * [_RESERVED, 1, 1])
        ratios[2].append(np.clip(makespan(wider, logged.engine) / best(), 1, _RESERVED))
    return ratios
