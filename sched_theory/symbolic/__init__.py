"""The paper's equations in closed form, for the usual laws and for a density of your own."""

from .calculus import NoClosedFormError, SearchTimeoutError
from .derivations import Derivation, from_density
from .families import constant, erlang, exponential, gamma, lognormal, pareto, uniform, weibull
from .forms import D, M, N, p, phi, t, tau, x, z
from .formulas import Formula

__all__ = [
    "D",
    "Derivation",
    "Formula",
    "M",
    "N",
    "NoClosedFormError",
    "SearchTimeoutError",
    "constant",
    "erlang",
    "exponential",
    "from_density",
    "gamma",
    "lognormal",
    "p",
    "pareto",
    "phi",
    "t",
    "tau",
    "uniform",
    "weibull",
    "x",
    "z",
]
