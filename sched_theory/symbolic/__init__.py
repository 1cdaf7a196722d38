"""The paper's equations in closed form, derived with sympy from a law's density."""

from .calculus import NoClosedFormError
from .derivations import Derivation, M, N, from_density, p, phi, t, tau, x
from .families import constant, erlang, exponential, pareto, uniform
from .formulas import Formula

__all__ = [
    "Derivation",
    "Formula",
    "M",
    "N",
    "NoClosedFormError",
    "constant",
    "erlang",
    "exponential",
    "from_density",
    "p",
    "pareto",
    "phi",
    "t",
    "tau",
    "uniform",
    "x",
]
