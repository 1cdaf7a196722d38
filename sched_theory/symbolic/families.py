"""Named laws. A parameter is a symbol by default, or any number or expression."""

from functools import cached_property

import sympy as sp

from .._core.units import seconds
from .calculus import Expr
from .derivations import Derivation, t, x
from .formulas import Formula

_mu, _a, _b, _theta, _alpha, _t_min = sp.symbols("mu a b theta alpha t_min", positive=True)


def exponential(mean: Expr = _mu) -> Derivation:
    """The one law that is its own residual.

    Parameters
    ----------
    mean
        A positive number, symbol or expression.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> exponential().R_inverse
    -mu*log(1 - x)
    """
    mean = _positive(mean, "mean")
    return Derivation(sp.exp(-t / mean) / mean)


def uniform(low: Expr = _a, high: Expr = _b) -> Derivation:
    """All run times in a range are equally likely.

    Parameters
    ----------
    low, high
        The shortest and the longest: numbers, symbols or expressions. `low` may be 0.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> uniform(0).mean
    b/2
    """
    low, high = _positive(low, "low") if low else sp.S.Zero, _positive(high, "high")
    return Derivation(1 / _positive(high - low, "high - low"), low, high, {high: low})


def erlang(shape: int = 2, scale: Expr = _theta) -> Derivation:
    """The sum of `shape` exponential times of mean `scale`. Past 2, R has no closed inverse.

    Parameters
    ----------
    shape
        The whole number of terms in the sum.
    scale
        The mean of each. A positive number, symbol or expression.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> erlang(2).mean
    2*theta
    """
    shape, scale = _positive(shape, "shape"), _positive(scale, "scale")
    return Derivation(t ** (shape - 1) * sp.exp(-t / scale) / (sp.gamma(shape) * scale**shape))


def pareto(shape: Expr = _alpha, minimum: Expr = _t_min) -> Derivation:
    """A tail that falls as a power of the run time.

    Parameters
    ----------
    shape
        The tail index, above 1. The smaller it is, the heavier the tail.
    minimum
        The shortest run time. A positive number, symbol or expression.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> pareto(3).mean
    3*t_min/2
    """
    shape, minimum = _positive(shape, "shape"), _positive(minimum, "minimum")
    if shape.is_number and shape <= 1:
        raise ValueError(f"shape {float(shape):g} gives an infinite mean: use a shape above 1")
    return Derivation(shape * minimum**shape / t ** (shape + 1), minimum, sp.oo, {shape: 1})


def constant(value: Expr = _mu) -> Derivation:
    """Equal run times.

    Parameters
    ----------
    value
        Every task's run time. A positive number, symbol or expression.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> constant().R_inverse
    mu*x
    """
    value = _positive(value, "value")
    return _Constant(sp.DiracDelta(t - value), value, value)


class _Constant(Derivation):
    """All its mass is at the edge of its support, where sympy's integrals count half."""

    @property
    def q_drain(self) -> Formula:
        return self._formula(r"q_\mathrm{drain}(t)", self._q)

    def workers_for_idle(self) -> Formula:
        raise ValueError("Eq. 6 gives equal run times no idle time on any N: use st.advise")

    def _moment(self, order: int) -> tuple[Expr, Expr]:
        return self._low**order, sp.true

    @cached_property
    def _survival(self) -> Expr:
        return sp.S.Zero

    @cached_property
    def _residual_cdf(self) -> Expr:
        return sp.S.One

    @cached_property
    def _residual_quantile(self) -> Expr:
        return self._low * x

    @cached_property
    def _quantile(self) -> Expr:
        return self._low

    @cached_property
    def _work_by_level(self) -> Expr:
        return self._low * (1 - x)


def _positive(value: Expr, what: str) -> Expr:
    exact = sp.nsimplify(
        sp.sympify(seconds(value, what) if isinstance(value, str) else value), rational=True
    )
    if exact.is_number and not (exact.is_positive and exact.is_finite):
        raise ValueError(f"{what} is {value}: give a finite value above zero")
    return exact
