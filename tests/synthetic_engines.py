"""Synthetic pipelines, run by a synthetic engine whose gaps and cap are known.

It shares no code with the package. Like Nextflow on a cluster, the engine submits ready tasks in
turn, and learns of their ends only when it polls. The cluster starts each on the emptiest node.
"""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field

GIB = 2**30
FIELDS = "task_id name status exit hostname cpus memory submit start complete duration realtime"
FIELDS = [*FIELDS.split(), "%cpu", "peak_rss"]
DEFAULT_FIELDS = [
    name for name in FIELDS if name not in ("hostname", "cpus", "memory", "start", "complete")
]


@dataclass(frozen=True)
class Stage:
    name: str
    mean: float
    cores: int = 1
    follows: tuple[str, ...] = ()
    awaits: tuple[str, ...] = ()
    is_once: bool = False


@dataclass(frozen=True)
class Setting:
    """A pod starts for `startup` seconds, and the cluster starts one every `gap`."""

    startup: float = 0.0
    gap: float = 0.0
    poll: float = 0.0
    cap: float = math.inf
    nodes: int = 3
    cores: int = 16
    is_local: bool = False
    """Whether the engine runs the tasks itself, and so submits each only when it has room."""


@dataclass(eq=False)
class Task:
    stage: Stage
    item: int | None
    time: float
    children: list = field(default_factory=list)
    unmet: int = 0
    number: int = 0
    submit: float = 0.0
    start: float = 0.0
    node: int = 0

    @property
    def end(self):
        return self.start + self.time


def random_pipeline(seed, mean=60.0):
    """An index, 4 to 9 stages for each item that form a tree, perhaps a barrier, and a report."""
    rng = random.Random(seed)
    stages = [Stage("index", 2 * mean, 2, is_once=True), Stage("step0", mean, 2)]
    for number in range(1, rng.randint(4, 9)):
        parent = rng.choice(stages[max(len(stages) - 3, 1) :]).name
        links = {"awaits" if rng.random() < 0.15 else "follows": (parent,)}
        if number == 1:
            links = {"follows": ("step0",), "awaits": ("index",)}
        time = mean * rng.lognormvariate(0, 0.9)
        stages.append(Stage(f"step{number}", time, rng.choice([1, 2, 4, 6]), **links))
    return [*stages, Stage("report", mean, awaits=tuple(s.name for s in stages), is_once=True)]


def tasks_of(stages, items, seed=0, sigma=0.3):
    rng, tasks = random.Random(seed), {}
    size = [rng.gauss(0, 0.8 * sigma) for _ in range(items)]
    for stage in stages:
        tasks[stage.name] = []
        for item in [None] if stage.is_once else range(items):
            pace = rng.gauss(0, 0.3 * sigma) if item is None else rng.gauss(size[item], 0.6 * sigma)
            task = Task(stage, item, round(stage.mean * math.exp(pace), 3))
            parents = [tasks[name][item] for name in stage.follows]
            parents += [parent for name in stage.awaits for parent in tasks[name]]
            for parent in parents:
                parent.children.append(task)
            task.unmet = len(parents)
            tasks[stage.name].append(task)
    return [task for of_stage in tasks.values() for task in of_stage]


def run(stages, items, setting, seed=0, sigma=0.3):
    """The tasks, in the order of their ends."""
    tasks, numbers, turns = (
        tasks_of(stages, items, seed, sigma),
        itertools.count(1),
        itertools.count(),
    )
    ready, queue, events = deque(), [], []
    free, in_flight, next_launch = [setting.cores] * setting.nodes, 0, 0.0

    def later(time, what, task=None):
        heapq.heappush(events, (time, next(turns), what, task))

    def create(task):
        task.number = next(numbers)
        ready.append(task)

    for task in tasks:
        if not task.unmet:
            create(task)
    later(0.0, "wake")
    while events:
        now, _, what, task = heapq.heappop(events)
        if what == "end":
            free[task.node] += task.stage.cores
            poll = setting.poll
            later(math.ceil(now / poll) * poll if poll else now, "seen", task)
        elif what == "seen":
            in_flight -= 1
            for child in task.children:
                child.unmet -= 1
                if not child.unmet:
                    create(child)
        while ready and in_flight < setting.cap:
            queue.append(ready.popleft())
            queue[-1].submit, in_flight = now, in_flight + 1
        while now >= next_launch and (room := max(free)):
            if not (task := next((t for t in queue if t.stage.cores <= room), None)):
                break
            queue.remove(task)
            task.node, task.start = free.index(room), now + setting.startup
            task.submit = now if setting.is_local else task.submit
            free[task.node] -= task.stage.cores
            later(task.end, "end", task)
            if setting.gap:
                later(next_launch := now + setting.gap, "wake")
    return sorted(tasks, key=lambda task: task.end)


def write(path, tasks, fields=FIELDS):
    """As Nextflow's raw trace. Return the path."""
    lines = ["\t".join(fields)]
    for task in tasks:
        stage, times = task.stage, (task.submit, task.start, task.end)
        submit, start, end = (1_700_000_000_000 + round(1000 * time) for time in times)
        name = stage.name + f" (sample{task.item})" * (task.item is not None)
        cells = (
            task.number,
            name,
            "COMPLETED",
            0,
            f"node{task.node}",
            stage.cores,
            stage.cores * GIB,
        )
        cells += submit, start, end, end - submit, end - start, 90.0 * stage.cores, GIB // 2
        row = dict(zip(FIELDS, cells, strict=True))
        lines.append("\t".join(str(row[name]) for name in fields))
    path.write_text("\n".join(lines) + "\n")
    return path


def ancestors(stages):
    """For each stage, those from which a path leads to it."""
    above = {}
    for stage in stages:
        parents = stage.follows + stage.awaits
        above[stage.name] = set(parents).union(*(above[name] for name in parents))
    return above
