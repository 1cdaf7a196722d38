"""Laws from both families of scipy distribution, recognised without importing scipy.stats."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .empirical import from_weighted, mixture
from .law import Law
from .tabulation import Curve, tabulate

# A law such as norm(100, 10) is negative too seldom to matter.
_NEGLIGIBLE = 1e-6
_MOST_ATOMS = 10**7


def is_distribution(candidate: object) -> bool:
    """Whether this is a frozen (`isf`) or new-style (`iccdf`) scipy distribution."""
    return hasattr(candidate, "support") and (
        hasattr(candidate, "isf") or hasattr(candidate, "iccdf")
    )


def from_distribution(distribution: Any) -> Law:
    """Tabulate a scipy distribution whose values are seconds."""
    if hasattr(distribution, "components"):
        parts = [from_distribution(part) for part in distribution.components]
        return mixture(parts, distribution.weights)
    frozen = hasattr(distribution, "isf")
    isf = distribution.isf if frozen else distribution.iccdf
    sf = distribution.sf if frozen else distribution.ccdf
    name = _describe(distribution)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # scipy warns in the far tail, which is then left out
        low, high = _support(distribution, name)
        if low < 0 and (negative := 1 - float(sf(-1e-300))) > _NEGLIGIBLE:
            raise ValueError(
                f"{name} gives a negative time with probability {negative:.2g}: "
                "truncate it at zero, as the law string 'normal:mean=...,sd=...' does"
            )
        mean = float(distribution.mean())
        if np.isinf(mean):
            raise ValueError(f"{name} has an infinite mean: use a lighter tail, or cap the times")
        kinds = type(getattr(distribution, "dist", distribution)).__mro__
        if any("discrete" in kind.__name__.lower() for kind in kinds):
            return _discrete(distribution, isf, sf, name)
        return tabulate(isf, (max(low, 0.0), high), name, mean=mean, sf=sf)


def _support(distribution: Any, name: str) -> tuple[float, float]:
    if getattr(distribution, "numargs", 0):
        raise ValueError(f"{name} has no parameters yet: give them, as in gamma(9, scale=240)")
    bounds = np.asarray(distribution.support(), dtype=float)
    if bounds.size != 2 or np.isnan(bounds).any():
        raise ValueError(f"{name} is not one valid distribution: check its parameters")
    return float(bounds.flat[0]), float(bounds.flat[1])


def _discrete(distribution: Any, isf: Curve, sf: Curve, name: str) -> Law:
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):
        values = family.xk + (distribution.support()[0] - family.xk[0])
        return replace(from_weighted(values, family.pk), description=name)
    first = max(float(isf(np.array(1 - 1e-12))), 0.0)
    reach = 2.0 ** np.arange(np.log2(_MOST_ATOMS))
    for span in reach:
        if sf(first + span) < 1e-14:
            values = first + np.arange(span + 1)
            return replace(from_weighted(values, distribution.pmf(values)), description=name)
    raise ValueError(f"{name} has over {reach[-1]:,.0f} values: use a continuous law or a sample")


def _describe(distribution: Any) -> str:
    if hasattr(distribution, "dist"):
        arguments = [*map(str, distribution.args)]
        arguments += [f"{key}={value}" for key, value in distribution.kwds.items()]
        return f"{distribution.dist.name}({', '.join(arguments)})"
    if hasattr(distribution, "iccdf"):
        return str(distribution)
    return getattr(distribution, "name", None) or type(distribution).__name__
