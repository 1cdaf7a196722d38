"""The order of the queue. A new policy is one file here, with a named subclass of `Policy`."""

from importlib import import_module
from pkgutil import iter_modules

from ..._core import checks
from .base import POLICIES, Lineup, Policy

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["POLICIES", "Lineup", "Policy", "policy_named"]


def policy_named(name: str) -> Policy:
    return POLICIES[checks.choice(name, tuple(POLICIES), "policy")]
