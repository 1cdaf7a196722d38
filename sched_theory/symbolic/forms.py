"""What the equations need of a law: stated, or else searched for with sympy."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from .calculus import NoClosedFormError, integral, root, searching
from .functions import Expr, sorted_symbols

t, tau, x, p, M, N, phi, D, z = sp.symbols("t tau x p M N phi D z", positive=True)
n, e, c = sp.symbols("n e c", positive=True, cls=sp.Dummy)
"""With n = N / M, e = 1 - p, c = p / (1 - phi) - 1, Eq. 6 is n (R^-1(1 - e / n) / mu - 1) = c."""


def parameters_in(*forms: Expr) -> list[Expr]:
    """In order of name."""
    return [symbol for symbol in sorted_symbols(sp.Tuple(*forms)) if symbol != t]


@dataclass(frozen=True, kw_only=True)
class StatedForms:
    """Those in tau hold within the support. None stands for one that has no closed form."""

    density: Expr
    low: Expr = sp.S.Zero
    high: Expr = sp.oo
    conditions: tuple[Expr, ...] = ()
    """On the parameters."""
    mean: Expr
    variance: Expr
    variance_condition: Expr = sp.true
    survival: Expr
    """1 - Q(tau)."""
    work_past: Expr
    """The integral of t q(t) above tau."""
    residual_tail: Expr
    """1 - R(tau)."""
    quantile: Expr | None = None
    residual_quantile: Expr | None = None
    work_by_level: Expr | None = None
    """The integral of Q inverse above x, where sympy would not simplify `work_past` at it."""
    workers_share: Expr | None = None
    """The n that solves Eq. 6."""


class SearchedForms:
    """Those of `StatedForms`, each derived from the density when it is first asked for."""

    work_by_level = None

    def __init__(
        self, density: Expr, low: Expr, high: Expr, above: Mapping[Expr, Expr], seconds: float
    ) -> None:
        self.density, self.low, self.high, self._seconds = density, low, high, seconds
        parameters = parameters_in(density, low, high)
        # sympy can assume only signs, so each parameter becomes its bound plus a positive symbol.
        margins = {s: sp.Dummy(str(s), positive=True) for s in parameters}
        bounds = {s: sp.sympify(above.get(s, 0)) for s in parameters}
        self._inward = {s: bounds[s].subs(margins) + margins[s] for s in parameters}
        self._outward = {margins[s]: s - bounds[s] for s in parameters}
        self._bounds = tuple(sp.Gt(s, bounds[s], evaluate=False) for s in parameters)
        self._example = {m: sp.Rational(23 + 6 * i, 10) for i, m in enumerate(margins.values())}

    def check_total(self) -> None:
        """Refuse a density that does not integrate to 1, at example values of its parameters."""
        density, low, high = map(self._at_example, (self.density, self.low, self.high))
        with searching("the density's total", self._seconds):
            total = sp.Integral(density, (t, low, high)).evalf(8)
            is_wrong = not (total.is_number and abs(total - 1) < 1e-3)
        if is_wrong:
            raise ValueError(f"the density integrates to {total}, not 1: normalise it")

    @property
    def conditions(self) -> tuple[Expr, ...]:
        return *self._bounds, self._first_moment[1]

    @property
    def mean(self) -> Expr:
        return self._first_moment[0]

    @cached_property
    def variance(self) -> Expr:
        return sp.factor(self._second_moment[0] - self.mean**2)

    @property
    def variance_condition(self) -> Expr:
        return self._second_moment[1]

    @cached_property
    def survival(self) -> Expr:
        return self._moment(0, tau, "Q")[0]

    @cached_property
    def work_past(self) -> Expr:
        return self._moment(1, tau, "the integral of t q(t)")[0]

    @cached_property
    def residual_tail(self) -> Expr:
        """By parts, the integral of 1 - Q above tau is the work past tau less tau (1 - Q)."""
        tail = (self.work_past - tau * self.survival) / self.mean
        return self._within(lambda inner: sp.factor(sp.simplify(inner)), tail, "R")

    @cached_property
    def quantile(self) -> Expr | None:
        return self._inverse(self.survival)

    @cached_property
    def residual_quantile(self) -> Expr | None:
        return self._inverse(self.residual_tail)

    @cached_property
    def workers_share(self) -> Expr | None:
        if self.residual_quantile is None:
            return None
        surplus = n * (self.residual_quantile.subs(x, 1 - e / n) / self.mean - 1)
        return self._solved(surplus, c, {n: sp.Rational(1, 2), e: sp.Rational(1, 1000)}, n)

    @cached_property
    def _first_moment(self) -> tuple[Expr, Expr]:
        mean, converges = self._moment(1, self.low, "the mean")
        if mean.has(sp.oo):
            raise ValueError(f"the density {self.density} has an infinite mean: use a lighter tail")
        return mean, converges

    @cached_property
    def _second_moment(self) -> tuple[Expr, Expr]:
        return self._moment(2, self.low, "the variance")

    def _moment(self, order: int, start: Expr, what: str) -> tuple[Expr, Expr]:
        """The integral of t^order q(t) above `start`, and where it converges."""
        terms = sp.Tuple(t**order * self.density, start, self.high)
        return tuple(self._within(lambda inner: integral(inner[0], (t, *inner[1:])), terms, what))

    def _inverse(self, falling: Expr) -> Expr | None:
        """Solved for the survival, which sympy can then take as positive."""
        width = self.high - self.low if self.high != sp.oo else self.mean
        inside = self._at_example(self.low + width * sp.Rational(3, 5))
        solution = self._solved(falling, e, {tau: inside}, tau)
        return None if solution is None else solution.subs(e, 1 - x)

    def _solved(self, known: Expr, value: Expr, point: dict[Expr, Expr], unknown: Expr) -> Expr:
        """The root of known = value that passes through `point`; None if sympy finds none."""
        example = {**self._example, **point, value: self._at_example(known).subs(point)}
        with suppress(NoClosedFormError):
            return self._within(
                lambda inner: root(sp.simplify(inner) - value, unknown, example), known, "a root"
            )

    def _within(self, search: Callable[[Expr], Expr], expr: Expr, what: str) -> Expr:
        """A search in the terms that sympy can assume to be positive, and in the time allowed."""
        with searching(what, self._seconds):
            return search(expr.xreplace(self._inward)).xreplace(self._outward)

    def _at_example(self, expr: Expr) -> Expr:
        return expr.xreplace(self._inward).subs(self._example)
