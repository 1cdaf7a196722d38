"""Packing by cores, memory and GPUs, written for clarity alone."""

from fractions import Fraction


def simulate(graph, nodes, key=lambda task: 0, choose=None, latency=0, gap=0, bandwidth=None):
    """Each task's (start, end, node). A node is (cores, memory, gpus, power)."""
    room = [[Fraction(amount) for amount in node[:3]] for node in nodes]
    needs = {
        task: [Fraction(fields[name]) for name in ("cores", "memory", "gpus")]
        for task, fields in graph.nodes(data=True)
    }
    waiting = [task for task in sorted(graph) if not graph.in_degree(task)]
    placed, running, done, now, next_launch = {}, {}, set(), 0.0, 0.0
    while waiting or running:
        for task in sorted(waiting, key=key):
            fitting = [
                node
                for node, left in enumerate(room)
                if all(need <= has for need, has in zip(needs[task], left, strict=True))
            ]
            if not fitting:
                continue
            inputs = [
                (placed[parent][2], graph.nodes[parent]["data_size"])
                for parent in sorted(graph.predecessors(task))
            ]
            node = choose(fitting, inputs) if choose else fitting[0]
            fetching = sum(size / bandwidth for at, size in inputs if bandwidth and at != node)
            launch = max(now, next_launch)
            start, next_launch = launch + latency + fetching, launch + gap
            end = start + graph.nodes[task]["compute_cost"] / nodes[node][3]
            slot = min(s for s in range(nodes[node][0]) if (node, s) not in running)
            placed[task], running[node, slot] = (start, end, node), task
            room[node] = [has - need for need, has in zip(needs[task], room[node], strict=True)]
            waiting.remove(task)
        node, slot = min(running, key=lambda at: (placed[running[at]][1], at))
        task = running.pop((node, slot))
        now = placed[task][1]
        room[node] = [has + need for need, has in zip(needs[task], room[node], strict=True)]
        done.add(task)
        waiting += [c for c in sorted(graph[task]) if done.issuperset(graph.predecessors(c))]
    return [placed[task] for task in sorted(graph)]


def most_held(trace, amounts):
    """For each node, the most of these amounts that its tasks ever held at once."""
    changes = sorted(
        (time, sign, node, amount)
        for start, end, node, amount in zip(
            trace.start, trace.end, trace.node, amounts, strict=True
        )
        for time, sign in ((start, 1), (end, -1))
    )
    held, most = ([0] * len(trace.system.nodes) for _ in range(2))
    for _, sign, node, amount in changes:
        held[node] += sign * amount
        most[node] = max(most[node], held[node])
    return most


def random_case(rng, tasks, nodes):
    """A graph and nodes, with many ties. The first node can run any task."""
    import networkx as nx

    graph, sizes = nx.DiGraph(), rng.choice([3, 1000])
    for task in range(tasks):
        graph.add_node(
            task,
            compute_cost=rng.choice([0.0, 1.0, 2.0, 3.0, 10 * rng.random()]),
            data_size=rng.choice([0.0, 1.0, 4.0]),
            cores=rng.choice([1, 1, 2, 3, 6]) if task else 2,
            memory=2**30 * (rng.randrange(sizes + 1) * 8192 // sizes) / 1024,
            gpus=rng.choice([0, 0, 0, 0.5, 1, 2]),
        )
        parents = rng.sample(range(task), min(task, rng.choice([0, 0, 1, 2])))
        graph.add_edges_from((parent, task) for parent in parents)
    others = [
        (rng.randint(1, 8), 2**30 * rng.randint(1, 16), rng.randint(0, 2), rng.choice([1.0, 2.0]))
        for _ in range(nodes - 1)
    ]
    return graph, [(6, 2**33, 2, 1.0), *others]
