"""The post-mortem of a real run: what happened, what was expected, and why they differ."""

from .alternatives import Alternative
from .assumptions import Check
from .post_mortem import PostMortem, postmortem
from .timeline import Timeline
from .workers import IdleSplit

__all__ = ["Alternative", "Check", "IdleSplit", "PostMortem", "Timeline", "postmortem"]
