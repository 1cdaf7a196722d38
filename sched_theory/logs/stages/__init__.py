"""The stages of a logged workflow, and how they wait for one another."""

from .links import Link
from .stage_graphs import StageGraph, stage_graph, workflow_in

__all__ = ["Link", "StageGraph", "stage_graph", "workflow_in"]
