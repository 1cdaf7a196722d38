"""Evidence about run times: the law that it suggests, and how far that can be trusted."""

from .estimates import Estimates
from .estimating import estimate
from .evidence import Evidence, KnownLaw
from .pipelines import pipeline
from .sources import Pipeline, Times, as_law, evidence_of, is_path, runtimes

__all__ = [
    "Estimates",
    "Evidence",
    "KnownLaw",
    "Pipeline",
    "Times",
    "as_law",
    "estimate",
    "evidence_of",
    "is_path",
    "pipeline",
    "runtimes",
]
