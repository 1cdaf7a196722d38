"""Named laws, with their forms stated. A parameter is a symbol, a number or an expression."""

from dataclasses import replace
from typing import Any

import sympy as sp

from .._core.units import seconds
from .derivations import Derivation
from .forms import StatedForms, c, e, parameters_in, t, tau, x
from .functions import Expr, gammaincc

_mu, _a, _b, _k, _m, _theta, _sigma, _alpha, _t_min = sp.symbols(
    "mu a b k m theta sigma alpha t_min", positive=True
)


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
    return gamma(1, _positive(mean, "mean"))


def gamma(shape: Expr = _k, scale: Expr = _theta) -> Derivation:
    """The law of a task with many steps: its mean is k theta, and cv^2 = 1 / k.

    Parameters
    ----------
    shape, scale
        k and theta: positive numbers, symbols or expressions. For a mean and a standard deviation,
        give (mean / sd)^2 and sd^2 / mean.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> gamma().r
    gammaincc(k, tau/theta)/(k*theta)
    """
    shape, scale = _positive(shape, "shape"), _positive(scale, "scale")
    survival, longer = gammaincc(shape, tau / scale), gammaincc(shape + 1, tau / scale)
    tail = longer - tau * survival / (shape * scale)
    forms = _forms(
        density=(t / scale) ** (shape - 1) * sp.exp(-t / scale) / (sp.gamma(shape) * scale),
        mean=shape * scale,
        variance=shape * scale**2,
        survival=survival,
        work_past=shape * scale * longer,
        residual_tail=tail if tail.has(gammaincc) else sp.factor(tail),
    )
    if shape == 1:
        inverse, share = -scale * sp.log(1 - x), e * sp.exp(1 + sp.LambertW(c / (sp.E * e)))
        forms = replace(forms, quantile=inverse, residual_quantile=inverse, workers_share=share)
    elif shape == 2:
        quantile, residual = (
            -scale * (sp.LambertW(j * (x - 1) * sp.exp(-j), -1) + j) for j in (1, 2)
        )
        forms = replace(forms, quantile=quantile, residual_quantile=residual)
    return Derivation(forms)


def lognormal(median: Expr = _m, sigma: Expr = _sigma) -> Derivation:
    """The law of a run time whose logarithm is normal.

    Parameters
    ----------
    median, sigma
        m, and the standard deviation of the logarithm: positive numbers, symbols or expressions.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> lognormal().mean
    m*exp(sigma**2/2)
    """
    median, sigma = _positive(median, "median"), _positive(sigma, "sigma")
    mean, width = median * sp.exp(sigma**2 / 2), sp.sqrt(2) * sigma
    survival, longer = (sp.erfc((sp.log(tau / median) - s) / width) / 2 for s in (0, sigma**2))
    forms = _forms(
        density=sp.exp(-((sp.log(t / median) / width) ** 2)) / (sp.sqrt(sp.pi) * width * t),
        mean=mean,
        variance=mean**2 * (sp.exp(sigma**2) - 1),
        survival=survival,
        work_past=mean * longer,
        residual_tail=longer - tau * survival / mean,
        quantile=median * sp.exp(width * sp.erfinv(2 * x - 1)),
        work_by_level=mean * sp.erfc(sp.erfinv(2 * x - 1) - sigma / sp.sqrt(2)) / 2,
    )
    return Derivation(forms)


def weibull(shape: Expr = _k, scale: Expr = _theta) -> Derivation:
    """A tail that is lighter than the exponential for a shape above 1, and heavier below.

    Parameters
    ----------
    shape, scale
        k and theta: positive numbers, symbols or expressions.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> weibull().R
    1 - gammaincc(1/k, (tau/theta)**k)
    """
    shape, scale = _positive(shape, "shape"), _positive(scale, "scale")
    mean, hazard = scale * sp.gamma(1 + 1 / shape), (tau / scale) ** shape
    forms = _forms(
        density=shape / scale * (t / scale) ** (shape - 1) * sp.exp(-((t / scale) ** shape)),
        mean=mean,
        variance=scale**2 * sp.gamma(1 + 2 / shape) - mean**2,
        survival=sp.exp(-hazard),
        work_past=mean * gammaincc(1 + 1 / shape, hazard),
        residual_tail=gammaincc(1 / shape, hazard),
        quantile=scale * (-sp.log(1 - x)) ** (1 / shape),
        work_by_level=mean * gammaincc(1 + 1 / shape, -sp.log(1 - x)),
    )
    return Derivation(forms)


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
    width, squares = _positive(high - low, "high - low"), high**2 - low**2
    forms = _forms(
        high > low,
        density=1 / width,
        low=low,
        high=high,
        mean=(low + high) / 2,
        variance=width**2 / 12,
        survival=(high - tau) / width,
        work_past=(high**2 - tau**2) / (2 * width),
        residual_tail=(high - tau) ** 2 / squares,
        quantile=low + width * x,
        residual_quantile=high - sp.sqrt((1 - x) * squares),
        workers_share=(low + high) / width * (sp.sqrt(e) + sp.sqrt(e + c)) ** 2,
    )
    return Derivation(forms)


def erlang(shape: int = 2, scale: Expr = _theta) -> Derivation:
    """The sum of `shape` exponential times of mean `scale`: a gamma law.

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
    return gamma(shape, scale)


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
    mean, longer = shape * minimum / (shape - 1), (minimum / tau) ** (shape - 1)
    forms = _forms(
        shape > 1,
        density=shape / t * (minimum / t) ** shape,
        low=minimum,
        mean=mean,
        variance=sp.oo if (shape - 2).is_nonpositive else mean**2 / (shape * (shape - 2)),
        variance_condition=sp.true if shape.is_number else shape > 2,
        survival=(minimum / tau) ** shape,
        work_past=mean * longer,
        residual_tail=longer / shape,
        quantile=minimum * (1 - x) ** (-1 / shape),
        residual_quantile=minimum * (shape * (1 - x)) ** (-1 / (shape - 1)),
    )
    return Derivation(forms)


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
    forms = _forms(
        density=sp.DiracDelta(t - value),
        low=value,
        high=value,
        mean=value,
        variance=sp.S.Zero,
        survival=sp.S.Zero,
        work_past=sp.S.Zero,
        residual_tail=sp.S.Zero,
        quantile=value,
        residual_quantile=value * x,
        work_by_level=value * (1 - x),
    )
    return Derivation(forms)


def _forms(*conditions: Expr, **forms: Any) -> StatedForms:
    """Every symbol in a parameter is taken to be positive."""
    symbols = parameters_in(forms["density"], forms["mean"])
    positive = (sp.Gt(symbol, 0, evaluate=False) for symbol in symbols)
    return StatedForms(conditions=(*positive, *conditions), **forms)


def _positive(value: Expr, what: str) -> Expr:
    exact = sp.nsimplify(
        sp.sympify(seconds(value, what) if isinstance(value, str) else value), rational=True
    )
    if exact.is_number and not (exact.is_positive and exact.is_finite):
        raise ValueError(f"{what} is {value}: give a finite value above zero")
    if exact.has(t):
        raise ValueError("the results use the symbol t: rename that parameter")
    return exact
