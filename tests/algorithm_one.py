"""Algorithm 1 of the paper, read plainly. It shares no code with the product."""

import heapq
import itertools
import math

import networkx as nx


def widest(topology, one, other):
    if one == other or topology is None:
        return math.inf
    return max(
        min(topology.edges[link]["bandwidth"] for link in path)
        for path in nx.all_simple_edge_paths(topology, one, other)
    )


def sent(graph, parent, child):
    return graph.edges[parent, child].get("data_size", graph.nodes[parent]["data_size"])


def key_of(orderer, graph, task):
    def cost(each):
        return graph.nodes[each]["compute_cost"]

    def path(each):
        return cost(each) + max(map(path, graph.successors(each)), default=0)

    def stage(each):
        return 1 + max(map(stage, graph.predecessors(each)), default=-1)

    return {
        "fifo": lambda: 0,
        "shortest-first": lambda: cost(task),
        "longest-first": lambda: -cost(task),
        "critical-path": lambda: -path(task),
        "two-stage": lambda: (stage(task), -sum(map(cost, sorted(graph.predecessors(task))))),
    }[orderer]()


def simulate(graph, slots, key, mapper, topology=None, latency=0.0, rate=math.inf):
    """Tasks are the graph's nodes 0, 1, ...; a slot is (node, power, kind).

    Return each task's (start, end, slot).
    """
    now, launcher, events, waiting, ran, done = 0.0, 0.0, [], [], {}, set()
    free, arrivals = set(range(len(slots))), itertools.count()

    def wait(candidates):
        for task in sorted(candidates):
            if done.issuperset(graph.predecessors(task)):
                waiting.append((key(task), next(arrivals), task))

    def schedule():
        nonlocal launcher
        for entry in sorted(waiting):
            task = entry[-1]
            fit = [slot for slot in sorted(free) if slots[slot][2] in graph.nodes[task]["runs_on"]]
            if not fit:
                continue
            inputs = [
                (slots[ran[parent][2]][0], sent(graph, parent, task))
                for parent in sorted(graph.predecessors(task))
            ]
            slot = choose(mapper, fit, slots, inputs)
            node, power, _ = slots[slot]
            launch = max(now, launcher)
            launcher, start = launch + 1 / rate, launch + latency
            for source, size in inputs:
                start += size / widest(topology, source, node)
            ran[task] = start, start + graph.nodes[task]["compute_cost"] / power, slot
            waiting.remove(entry)
            if ran[task][1] == now:  # it is over before the next task is placed
                done.add(task)
                wait(graph.successors(task))
                return schedule()
            heapq.heappush(events, (ran[task][1], slot, task))
            free.remove(slot)

    wait(graph)
    schedule()
    while events:
        now, slot, task = heapq.heappop(events)
        free.add(slot)
        done.add(task)
        wait(graph.successors(task))
        schedule()
    return [ran[task] for task in sorted(graph)]


def choose(mapper, fit, slots, inputs):
    merit = {
        "first-free": lambda slot: 0,
        "last-free": lambda slot: slot,
        "fastest": lambda slot: slots[slot][1],
        "data-locality": lambda slot: sum(size for at, size in inputs if at == slots[slot][0]),
    }
    return max(fit, key=merit[mapper])
