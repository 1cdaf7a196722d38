"""Synthetic Nextflow traces of a workflow whose links are known.

`index` runs once. Each sample has `trim`, then `align`, which waits for `index` too, then `stats`
and `sort`. `call` waits for all of `sort`, and `report` for everything.
"""

import networkx as nx
import numpy as np
import packing_oracle

GIB = 2**30
STAGES = {  # mean seconds, cores, and the GiB asked for and used
    "index": (1500, 4, 16, 12),
    "trim": (300, 2, 4, 3),
    "align": (1800, 4, 24, 7),
    "stats": (120, 1, 2, 1.5),
    "sort": (400, 2, 8, 6),
    "call": (600, 2, 4, 3),
    "report": (240, 1, 4, 3),
}
NODE = (16, 64 * GIB, 0, 1.0)


def true_graph(samples, seed, sigma=0.25):
    rng, graph, tasks = np.random.default_rng(seed), nx.DiGraph(), {}
    size = rng.normal(0, sigma, samples)
    for stage, (mean, cores, memory, _) in STAGES.items():
        is_once = stage in ("index", "report")
        for sample in [None] if is_once else range(samples):
            pace = 1 if is_once else np.exp(0.8 * size[sample] + rng.normal(0, 0.6 * sigma))
            tasks[stage, sample] = task = len(graph)
            graph.add_node(task, compute_cost=round(mean * pace, 3), kind=stage, sample=sample)
            graph.nodes[task].update(cores=cores, memory=memory * GIB, gpus=0, data_size=0)
            own = {"align": "trim", "stats": "align", "sort": "align"}.get(stage)
            awaited = {"align": ["index"], "call": ["sort"], "report": ["stats", "call"]}
            parents = [n for (name, _), n in tasks.items() if name in awaited.get(stage, ())]
            parents += [tasks[own, sample]] if own else []
            graph.add_edges_from((parent, task) for parent in parents)
    return graph


def write_trace(path, samples=24, nodes=3, seed=0, sigma=0.25, latency=4):
    """Return its makespan."""
    graph = true_graph(samples, seed, sigma)
    placed = packing_oracle.simulate(graph, [NODE] * nodes, latency=latency)
    lines = ["task_id name status hostname cpus memory submit start complete realtime peak_rss"]
    lines[0] = lines[0].replace(" ", "\t")
    for task in sorted(graph, key=lambda task: placed[task][1]):
        fields, (start, end, node) = graph.nodes[task], placed[task]
        submit = max((placed[parent][1] for parent in graph.predecessors(task)), default=0) + 1
        tag = "" if fields["sample"] is None else f" (sample{fields['sample']})"
        stamps = (1_700_000_000_000 + round(1000 * time) for time in (submit, start, end))
        cells = task + 1, fields["kind"] + tag, "COMPLETED", f"node{node}", fields["cores"]
        used = round(STAGES[fields["kind"]][3] * GIB)
        cells += fields["memory"], *stamps, round(1000 * fields["compute_cost"]), used
        lines.append("\t".join(map(str, cells)))
    path.write_text("\n".join(lines) + "\n")
    return max(end for _, end, _ in placed)
