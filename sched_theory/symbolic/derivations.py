"""Eqs. 1 to 10 of Wester, Tummalapalli and Simpson, from a symbolic density."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import sympy as sp

from .._core import checks
from .calculus import Expr, integral, root, searching
from .formulas import Formula

t, tau, x, p, M, N, phi = sp.symbols("t tau x p M N phi", positive=True)
_RANGES = (*(sp.Ge(s, 0, evaluate=False) for s in (t, tau, x, p, phi)), x <= 1, p <= 1, phi < 1)
_RANGES += (N >= 1, M >= N)
_DRAINED = p * M - (M - N)
_POLICIES = ("unordered", "longest-first")


class Derivation:
    """The closed forms of one law, each derived when first asked for. See `from_density`.

    The symbols are t (a run time), tau (a residual time), x (a level), p, M, N and phi.

    Attributes
    ----------
    mean, variance
        Of a run time. Each attribute is a `Formula`.
    q_drain
        Eq. 1, the density of the run times of the tasks in flight when the queue empties.
    r, R, R_inverse
        Eqs. 3 and 4, the density and the distribution of their residual times; and its inverse.
    drain_start, drain_shift
        When the queue empties, and how much later it really does as M / N grows.
    bulk_work, drain_work
        Eqs. 9 and 10, the work in the bulk and in the drain.
    """

    def __init__(
        self,
        density: Expr,
        low: Expr = sp.S.Zero,
        high: Expr = sp.oo,
        above: Mapping[Expr, Expr] = {},
    ) -> None:
        parameters = sorted(sp.Tuple(density, low, high).free_symbols - {t}, key=str)
        if taken := {str(s) for s in parameters} & {"t", "tau", "x", "p", "M", "N", "phi"}:
            raise ValueError(f"the results use the symbol {min(taken)}: rename that parameter")
        # sympy can assume only signs, so each parameter becomes its bound plus a positive symbol.
        margins = {s: sp.Dummy(str(s), positive=True) for s in parameters}
        bounds = {s: sp.sympify(above.get(s, 0)) for s in parameters}
        inward = {s: bounds[s].subs(margins) + margins[s] for s in parameters}
        self._outward = {margins[s]: s - bounds[s] for s in parameters}
        self._bounds = [sp.Gt(s, bounds[s], evaluate=False) for s in parameters]
        self._example = {m: sp.Rational(23 + 6 * i, 10) for i, m in enumerate(margins.values())}
        self._q, self._low, self._high = sp.Tuple(density, low, high).xreplace(inward)

    def check_total(self) -> None:
        """Refuse a density that does not integrate to 1, at example values of its parameters."""
        density, low, high = sp.Tuple(self._q, self._low, self._high).subs(self._example)
        with searching("the density's total"):
            total = sp.Integral(density, (t, low, high)).evalf(8)
            is_wrong = not (total.is_number and abs(total - 1) < 1e-3)
        if is_wrong:
            raise ValueError(f"the density integrates to {total}, not 1: normalise it")

    @property
    def mean(self) -> Formula:
        return self._formula(r"\mu", self._mu)

    @property
    def variance(self) -> Formula:
        second, converges = self._moment(2)
        return self._formula(r"\sigma^2", sp.factor(second - self._mu**2), converges)

    @property
    def q_drain(self) -> Formula:
        """Eq. 1."""
        return self._formula(
            r"q_\mathrm{drain}(t)", self._by_range(t, 0, t * self._q / self._mu, 0)
        )

    @property
    def r(self) -> Formula:
        """Eq. 3."""
        return self._formula(
            r"r(\tau)", self._by_range(tau, 1 / self._mu, self._survival / self._mu, 0)
        )

    @property
    def R(self) -> Formula:
        """Eq. 4."""
        return self._formula(r"R(\tau)", self._by_range(tau, tau / self._mu, self._residual_cdf, 1))

    @property
    def R_inverse(self) -> Formula:
        linear = (self._mu * x, x <= self._low / self._mu)
        return self._formula("R^{-1}(x)", sp.Piecewise(linear, (self._residual_quantile, True)))

    @property
    def drain_start(self) -> Formula:
        return self._formula(r"t_\mathrm{drain}", (M - N) * self._mu / N)

    @property
    def drain_shift(self) -> Formula:
        """How much later the drain really starts as M / N grows: (1 - 1/N) mu (1 - cv^2) / 2."""
        second, converges = self._moment(2)
        if second.has(sp.oo) or self._low == self._high:
            raise ValueError("the shift needs a finite variance above zero: use st.forecast")
        shift = (1 - 1 / N) * sp.factor(self._mu - second / (2 * self._mu))
        return self._formula(r"\Delta t_\mathrm{drain}", shift, converges)

    @property
    def bulk_work(self) -> Formula:
        """Eq. 9."""
        return self._formula(r"W_\mathrm{bulk}", M * self._work_above(N / M))

    @property
    def drain_work(self) -> Formula:
        """Eq. 10."""
        work = M * (self._mu - self._work_above(_DRAINED / M))
        return self._formula(r"W_\mathrm{drain}", sp.Piecewise((0, _DRAINED <= 0), (work, True)))

    def makespan(self, policy: str = "unordered") -> Formula:
        """T_p: Eq. 5, or for longest-first W_bulk / N + Q^-1(k / M)."""
        if checks.choice(policy, _POLICIES, "policy") == "unordered":
            # While R is linear, Eq. 5's two lines are the same.
            late = (M - N) * self._mu / N + self._residual_quantile.subs(x, _DRAINED / N)
            early = p * M * self._mu / N, N * self._low / self._mu >= _DRAINED
        else:
            late = M * self._work_above(N / M) / N + self._quantile.subs(x, _DRAINED / M)
            early = M * self._work_above(1 - p) / N, _DRAINED <= 0
        return self._formula("T_p", sp.Piecewise(early, (late, True)))

    def idle(self, policy: str = "unordered") -> Formula:
        """I_p: Eq. 6, or for longest-first N T_p - W_bulk - W_drain."""
        if checks.choice(policy, _POLICIES, "policy") == "unordered":
            idle = N * self._residual_quantile.subs(x, _DRAINED / N) - _DRAINED * self._mu
            none = N * self._low / self._mu >= _DRAINED
        else:
            shortest = self._mu - self._work_above(_DRAINED / M)
            idle, none = N * self._quantile.subs(x, _DRAINED / M) - M * shortest, _DRAINED <= 0
        return self._formula("I_p", sp.Piecewise((0, none), (idle, True)))

    def workers_for_idle(self) -> Formula:
        """The N at which Eq. 6 gives the idle fraction phi, in random order.

        Divide by the workers on a node for the node count.
        """
        return self._workers_for_idle

    @cached_property
    def _workers_for_idle(self) -> Formula:
        share, rest, surplus = sp.symbols("n e c", positive=True, cls=sp.Dummy)
        # With n = N / M and e = 1 - p, Eq. 6 is n (R^-1(1 - e / n) / mu - 1) = p / (1 - phi) - 1.
        known = share * (self._residual_quantile.subs(x, 1 - rest / share) / self._mu - 1)
        example = {**self._example, share: sp.Rational(1, 2), rest: sp.Rational(1, 1000)}
        example[surplus] = known.subs(example)
        what = "the workers at a given idle fraction"
        with searching(what):
            known = sp.simplify(known)
        solution = root(known - surplus, share, example, what)
        workers = self._formula("N", M * solution.subs({rest: 1 - p, surplus: p / (1 - phi) - 1}))
        return replace(workers, at_most=M)

    def _moment(self, order: int) -> tuple[Expr, Expr]:
        return integral(
            t**order * self._q, (t, self._low, self._high), f"moment {order} of the law"
        )

    @cached_property
    def _mu(self) -> Expr:
        mean, converges = self._moment(1)
        if mean.has(sp.oo):
            raise ValueError(f"the density {self._q} has an infinite mean: use a lighter tail")
        self._bounds.append(converges.xreplace(self._outward))
        return mean

    @cached_property
    def _survival(self) -> Expr:
        """1 - Q(tau), within the support."""
        return integral(self._q, (t, tau, self._high), "Q")[0]

    @cached_property
    def _work_past(self) -> Expr:
        """The integral of t q(t) above tau, within the support."""
        return integral(t * self._q, (t, tau, self._high), "the integral of t q(t)")[0]

    @cached_property
    def _residual_cdf(self) -> Expr:
        """By parts, the integral of 1 - Q above tau is the work past tau less tau (1 - Q)."""
        with searching("R"):
            return 1 - sp.factor(sp.simplify((self._work_past - tau * self._survival) / self._mu))

    @cached_property
    def _residual_quantile(self) -> Expr:
        return self._inverse(self._residual_cdf, "R inverse")

    @cached_property
    def _quantile(self) -> Expr:
        return self._inverse(1 - self._survival, "Q inverse")

    def _work_above(self, level: Expr) -> Expr:
        """The integral of Q inverse from `level` to 1."""
        return self._work_by_level.subs(x, level)

    @cached_property
    def _work_by_level(self) -> Expr:
        rest = sp.Dummy(positive=True)
        work = self._work_past.subs(tau, self._quantile.subs(x, 1 - rest))
        with searching("W_bulk and W_drain"):
            return sp.simplify(work).subs(rest, 1 - x)

    def _inverse(self, cdf: Expr, what: str) -> Expr:
        """Solved for the survival, which sympy can then take as positive."""
        rest = sp.Dummy(positive=True)
        width = self._high - self._low if self._high != sp.oo else self._mu
        example = {
            **self._example,
            tau: (self._low + width * sp.Rational(3, 5)).subs(self._example),
        }
        example[rest] = 1 - cdf.subs(example)
        solution = root(1 - cdf - rest, tau, example, what)
        with searching(what):
            return sp.simplify(solution).subs(rest, 1 - x)

    def _by_range(self, variable: Expr, before: Expr, within: Expr, after: Expr) -> Expr:
        return sp.Piecewise(
            (before, variable < self._low), (within, variable < self._high), (after, True)
        )

    def _formula(self, name: str, expr: Expr, *conditions: Expr) -> Formula:
        outer = [condition.xreplace(self._outward) for condition in conditions]
        kept = tuple(c for c in (*self._bounds, *outer, *_RANGES) if c is not sp.true)
        parameters = sp.Tuple(*self._outward.values()).free_symbols
        tidy = sp.sympify(expr).xreplace(self._outward)
        tidy = tidy.replace(lambda e: e.is_Add and e.free_symbols <= parameters, sp.factor)
        return Formula(name, tidy, kept)


def from_density(
    density: Expr,
    variable: Expr = t,
    support: tuple[Expr, Expr] = (0, sp.oo),
    *,
    above: Mapping[Expr, Expr] | None = None,
) -> Derivation:
    """Derive the closed forms from your own density.

    Parameters
    ----------
    density
        A sympy expression. Its symbols other than `variable` are parameters.
    variable, support
        The symbol for the run time, and its least and greatest value.
    above
        A lower bound for each parameter that needs one. The others are taken as positive.

    Returns
    -------
    Derivation
        The law's closed forms.

    Examples
    --------
    >>> b = sp.Symbol("b", positive=True)
    >>> from_density(2 * t / b**2, support=(0, b)).mean
    2*b/3
    """
    try:
        density, low, high = (sp.sympify(e, strict=True) for e in (density, *support))
    except sp.SympifyError:
        raise ValueError(f"the density is {density!r}: give it as a sympy expression") from None
    if low.is_negative or low == -sp.oo or (high - low).is_nonpositive:
        raise ValueError(f"the support is {support}: give (low, high) with 0 <= low < high")
    derived = Derivation(
        sp.nsimplify(density.subs(variable, t), rational=True), low, high, above or {}
    )
    derived.check_total()
    return derived
