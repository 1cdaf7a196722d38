"""Every public function and command on a synthetic job of any size, with its baseline."""

import heapq
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

import sched_theory as st

PROGRAM = Path(sys.executable).with_name("sched-theory")
FRACTIONS = [0.99, 0.999, 0.9999, 1]


@dataclass
class Inputs:
    """Weibull run times, five for each worker, in each form that a function takes."""

    tasks: int
    folder: Path
    seed: int

    @property
    def job(self):
        return {"tasks": self.tasks, "workers": self.workers}

    @property
    def workers(self):
        return self.tasks // 5

    @cached_property
    def times(self):
        return 600 * np.random.default_rng([self.seed, self.tasks]).weibull(1.7, self.tasks)

    @property
    def stages(self):
        return np.sqrt(self.times) + np.roll(self.times, 1) / 100, self.times

    @property
    def edges(self):
        """A tree in which each task has ten children."""
        children = np.arange(1, self.tasks)
        return np.c_[(children - 1) // 10, children]

    @property
    def graph(self):
        import networkx

        graph = networkx.DiGraph(self.edges.tolist())
        networkx.set_node_attributes(graph, dict(enumerate(self.times.tolist())), "compute_cost")
        return graph

    @property
    def task_list(self):
        parents = [[], *self.edges[:, :1].tolist()]
        return [st.dag.Task(n, t, parents=parents[n]) for n, t in enumerate(self.times.tolist())]

    @property
    def log(self):
        def text():
            run = st.schedule(self.times, self.workers)
            rows = zip(run.start.tolist(), self.times.tolist(), strict=True)
            return "start,runtime_s\n" + "".join(f"{s:.3f},{t:.3f}\n" for s, t in rows)

        return self._file("log.csv", text)

    @property
    def workflow(self):
        def text():
            listed = self.task_list
            shape = [
                {"name": "t", "id": f"t{t.name}", "parents": [f"t{p}" for p in t.parents]}
                for t in listed
            ]
            ran = [{"id": f"t{t.name}", "runtimeInSeconds": t.compute_cost} for t in listed]
            parts = {"specification": {"tasks": shape}, "execution": {"tasks": ran}}
            return json.dumps({"schemaVersion": "1.5", "workflow": parts})

        return self._file("workflow.json", text)

    @property
    def commands(self):
        return [[f"true {n}", "true"] for n in range(self.tasks // 2)]

    @property
    def plan_file(self):
        return self._file("plan.txt", lambda: "\n".join(map("\t".join, self.commands)))

    @property
    def few_commands(self):
        """Real processes, so one for 200 tasks."""
        return self._file("few.txt", lambda: "true\n" * max(self.tasks // 200, 1))

    def fresh_log(self):
        return self.folder / f"{os.urandom(4).hex()}.jsonl"

    def _file(self, name, text):
        if not (path := self.folder / f"{self.tasks}-{name}").exists():
            path.write_text(text())
        return path


def heapq_run(given):
    durations = given.times.tolist()

    def run():
        free = [0.0] * given.workers
        for duration in durations:
            heapq.heapreplace(free, free[0] + duration)

    return run


def pandas_read(given):
    import pandas

    return partial(pandas.read_csv, given.log)


def picture(draw, *arguments, panels=1, **options):
    """A function that draws and renders: on `panels` axes, or with 0 a figure of its own."""
    from matplotlib.figure import Figure

    def render():
        if panels:
            figure = Figure(layout="constrained")
            draw(*arguments, ax=figure.subplots(panels), **options)
        else:
            figure = draw(*arguments, **options)
        figure.savefig(os.devnull, format="png")

    return render


def integral(_):
    import sympy

    t, mu = sympy.symbols("t mu", positive=True)
    return uncached(lambda: sympy.integrate(t**2 * sympy.exp(-t / mu), (t, 0, sympy.oo)))


def uncached(function):
    from sympy.core.cache import clear_cache

    return lambda: (clear_cache(), function())


def process(*arguments):
    return partial(subprocess.run, list(map(str, arguments)), check=True, capture_output=True)


# Each entry here and below takes `Inputs`, and returns the function to time.
BASELINES = {
    "heapq": heapq_run,
    "pandas": pandas_read,
    "json": lambda given: partial(lambda path: json.loads(path.read_bytes()), given.workflow),
    "hist": lambda given: picture(lambda ax: ax.hist(given.times, 100)),
    "integrate": integral,
    "xargs": lambda given: process("xargs", "-a", given.few_commands, "-P2", "-n1", "bash", "-c"),
    "scipy.stats": lambda _: process(sys.executable, "-c", "import scipy.stats"),
}


def shown(function, *arguments, **options):
    """Results work lazily, so time their printed form too."""
    return lambda: repr(function(*arguments, **options))


def forecast(given, **options):
    return shown(st.forecast, given.times, **given.job, **options)


def advice(given):
    return st.advise(given.times, tasks=given.tasks, machine="polaris")


def postmortem(given):
    return st.report.postmortem(st.read_log(given.log))


def of_forecast(draw, panels=1):
    def drawn(given, **ax):
        return draw([st.forecast(given.times, **given.job)], **ax)

    return lambda given: picture(drawn, given, panels=panels)


def derived(law):
    return lambda _: uncached(
        lambda: law().makespan()(mu=1, a=1, b=2, theta=1, alpha=3, t_min=1, M=99, N=9, p=0.99)
    )


def triangular():
    t = st.symbolic.t
    return st.symbolic.from_density(2 * (1 - t), t, (0, 1))


FUNCTIONS = {
    "heapq": {
        "runtimes": lambda g: shown(st.runtimes, g.times),
        "residual": lambda g: shown(st.residual, g.times),
        "schedule": lambda g: partial(st.schedule, g.times, g.workers),
        "forecast": forecast,
        "forecast longest-first": partial(forecast, policy="longest-first"),
        "forecast at 95%": lambda g: lambda: st.forecast(g.times, **g.job).rows(confidence=0.95),
        "forecast two-stage": lambda g: shown(
            st.forecast, st.pipeline(*g.stages), policy="two-stage", **g.job
        ),
        "simulate 100 runs": lambda g: shown(st.simulate, g.times, runs=100, **g.job),
        "pipeline": lambda g: shown(st.pipeline, *g.stages),
        "saving_curve": lambda g: shown(st.saving_curve, g.times, **g.job),
        "advise": lambda g: shown(advice, g),
        "advise_array": lambda g: shown(st.advise_array, g.times, tasks=g.tasks, throttle=100),
        "report.postmortem": lambda g: shown(st.report.postmortem, st.read_log(g.log)),
        "dag.chain": lambda g: partial(st.dag.chain, *g.stages),
        "dag.from_edges": lambda g: partial(st.dag.from_edges, g.times, g.edges),
        "dag.from_tasks": lambda g: partial(st.dag.from_tasks, g.task_list),
        "dag.from_networkx": lambda g: partial(st.dag.from_networkx, g.graph),
        "dag.simulate": lambda g: partial(
            st.dag.simulate, st.dag.from_edges(g.times, g.edges), g.workers
        ),
        "dag.compare": lambda g: partial(
            st.dag.compare, st.dag.from_edges(g.times, g.edges), g.workers
        ),
        "runner.pipelines": lambda g: partial(st.runner.pipelines, g.commands),
        "runner.read_plan": lambda g: partial(st.runner.read_plan, g.plan_file),
        "runner.preview": lambda g: shown(
            st.runner.preview, st.runner.pipelines(g.commands), "exponential:1m"
        ),
    },
    "pandas": {"read_log": lambda g: shown(st.read_log, g.log)},
    "json": {"dag.read_wfformat": lambda g: partial(st.dag.read_wfformat, g.workflow)},
    "xargs": {
        "runner.run": lambda g: (
            lambda: st.runner.run(st.runner.read_plan(g.few_commands), g.fresh_log())
        )
    },
    "hist": {
        "plots.runtime_law": lambda g: picture(st.plots.runtime_law, g.times),
        "plots.residual_law": lambda g: picture(st.plots.residual_law, g.times),
        "plots.stage_correlation": lambda g: picture(
            st.plots.stage_correlation, st.pipeline(*g.stages)
        ),
        "plots.remaining_work": lambda g: of_forecast(st.plots.remaining_work)(g),
        "plots.occupancy": lambda g: of_forecast(st.plots.occupancy)(g),
        "plots.occupancy_timeline": lambda g: picture(
            st.plots.occupancy_timeline, st.read_log(g.log)
        ),
        "plots.runtime_by_start": lambda g: picture(st.plots.runtime_by_start, st.read_log(g.log)),
        "plots.strong_scaling": lambda g: picture(
            st.plots.strong_scaling,
            g.times,
            panels=2,
            tasks=g.tasks,
            nodes=g.workers // 2 ** np.arange(4),
        ),
        "plots.sizing": lambda g: picture(lambda ax: st.plots.sizing(advice(g), ax=ax), panels=3),
        "plots.advice_figure": lambda g: picture(
            lambda: st.plots.advice_figure(advice(g)), panels=0
        ),
        "plots.forecast_figure": lambda g: of_forecast(st.plots.forecast_figure, panels=0)(g),
        "plots.report_figure": lambda g: picture(
            lambda: st.plots.report_figure(postmortem(g)), panels=0
        ),
        "plots.trace_figure": lambda g: picture(
            st.plots.trace_figure, st.read_log(g.log), panels=0
        ),
    },
}
# These take no sample, so they have one size.
SYMBOLIC = {
    **{
        f"symbolic.{name}": derived(lambda name=name: getattr(st.symbolic, name)())
        for name in ("constant", "exponential", "uniform", "erlang", "pareto")
    },
    "symbolic.from_density": derived(triangular),
}
COMMANDS = {
    "predict": lambda g: [g.log, "--tasks", g.tasks, "--workers", g.workers],
    "simulate": lambda g: [g.log, "--tasks", g.tasks, "--workers", g.workers, "--runs", 100],
    "simulate a workflow": lambda g: [g.workflow, "--workers", g.workers],
    "size": lambda g: [g.log, "--tasks", g.tasks, "--machine", "polaris"],
    "report": lambda g: [g.log],
    "run": lambda g: [g.few_commands, "--log", g.fresh_log()],
}


def left_out():
    """The public functions and commands that have no entry."""
    from sched_theory.cli import program

    listed = [*SYMBOLIC, *(name for group in FUNCTIONS.values() for name in group)]
    public = {
        f"{module.__name__}.{name}".removeprefix("sched_theory.")
        for module in (st, st.dag, st.plots, st.report, st.runner, st.symbolic)
        for name in module.__all__
        if type(getattr(module, name)) is type(left_out)
    }
    commands = set(program.list_commands(None)) - set(COMMANDS)
    return commands | public - {name.split()[0] for name in listed}
