"""An engine's own picture of a workflow: Nextflow's -with-dag, or Snakemake's --rulegraph.

Both write Graphviz or Mermaid, with one node or edge a line. Nextflow's page embeds the Mermaid.
"""

import html
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .files import Allowance, unreadable
from .sources import open_source

_EDGE = re.compile(r"(\w+) *(?:->|-->(?:\|[^|]*\|)?) *(\w+)")
_NODE = re.compile(r"""(\w+) *(?:\[.*?\blabel *= *"([^"\\]*)|[(\[]+"?([^"()\[\]=]*)"?[)\]]+$)""")
_SUBGRAPH = re.compile(r"""subgraph +"?(?:.*\[)?([^"\]]*)""")


def parents_in(path: str | os.PathLike[str], stages: Sequence[str]) -> dict[str, list[str]]:
    """For each stage that the graph has, those that feed it.

    A path may lead through operators, and through stages that did not run.
    """
    labels, feeders = _read(Path(path).expanduser())
    stage_of = {node: stage for node, label in labels.items() if (stage := _stage(label, stages))}
    if not (feeders and stage_of):
        shown = f"none of the log's stages, such as {stages[0]!r:.100}" if feeders else "no edges"
        raise ValueError(
            f"{path} shows {shown}: give this workflow's graph as .dot, .mmd or .html, from "
            "nextflow -with-dag or snakemake --rulegraph"
        )
    parents = defaultdict[str, list[str]](list)
    for node, stage in stage_of.items():
        seen, pending = set[str](), [node]
        while pending:
            new = feeders[pending.pop()] - seen
            seen |= new
            pending += new - stage_of.keys()
        parents[stage] += {stage_of[other] for other in seen & stage_of.keys()} - {stage}
    return {stage: sorted(set(names)) for stage, names in parents.items()}


def _read(path: Path) -> tuple[dict[str, str], dict[str, set[str]]]:
    """Each node's label, with the subworkflows around it, and the nodes with an edge to it."""
    try:
        text = html.unescape(open_source(path, path.name, Allowance()).text)
    except OSError as error:
        raise unreadable(path, error) from None
    except ValueError as error:
        raise ValueError(f"{path} is no graph as .dot, .mmd or .html: {error}") from None
    labels, feeders, around = {}, defaultdict[str, set[str]](set), list[str]()
    for line in (line.strip()[:1000] for line in text.split("\n")):
        if edge := _EDGE.match(line):
            feeders[edge[2]].add(edge[1])
        elif subgraph := _SUBGRAPH.match(line):
            around.append(subgraph[1].strip())
        elif line == "end":
            del around[-1:]
        elif (node := _NODE.match(line)) and (label := node[2] or node[3]):
            labels[node[1]] = ":".join([*around, label])
    return labels, feeders


def _stage(label: str, stages: Sequence[str]) -> str | None:
    """The one with this name or, where either lacks its subworkflows, with this ending."""
    if label in stages:
        return label
    alike = [s for s in stages if s.endswith(f":{label}") or label.endswith(f":{s}")]
    return alike[0] if len(alike) == 1 else None
