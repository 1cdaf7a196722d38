"""Eqs. 1 to 10 of Wester, Tummalapalli and Simpson, and the last task, from a law's forms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from .._core import checks
from .._core.units import seconds
from ..theory.last_task import drain_shift, three_terms, variance_of_last
from .forms import D, M, N, SearchedForms, StatedForms, c, e, p, parameters_in, phi, t, tau, x, z
from .formulas import Formula
from .functions import Expr, Q_inverse, R_inverse, Root

_RANGES = tuple(sp.Ge(s, 0, evaluate=False) for s in (t, tau, x, p, phi, D, z))
_RANGES += (x <= 1, p <= 1, phi < 1, N >= 1, M >= N)
_DRAINED = p * M - (M - N)
_POLICIES = ("unordered", "longest-first")


class LastTaskFormulas(NamedTuple):
    """For all of the tasks in random order, where Eq. 5 is infinite. Each is a `Formula`."""

    makespan: Formula
    """The expected T_1, in three terms."""
    spread: Formula
    """Its standard deviation."""
    idle_fraction: Formula
    workers_for_idle: Formula
    """The N whose idle fraction is phi."""
    workers_for_deadline: Formula
    """The N whose expected time is z spreads within the deadline D."""


@dataclass(frozen=True, repr=False)
class Derivation:
    """The closed forms of one law. Get one from `gamma` and the like, or `from_density`.

    The symbols are t (a run time), tau (a residual time), x (a level), p, M, N, phi, D and z.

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
    last_task
        For p = 1: its `makespan`, `spread`, `idle_fraction`, `workers_for_idle`,
        `workers_for_deadline`.
    forms
        The law's own functions, from which these follow.
    """

    forms: StatedForms | SearchedForms

    def __post_init__(self) -> None:
        self._refuse_parameters(t, tau, x, p, M, N, phi)

    @property
    def mean(self) -> Formula:
        return self._formula(r"\mu", self._mu)

    @property
    def variance(self) -> Formula:
        return self._formula(r"\sigma^2", self.forms.variance, self.forms.variance_condition)

    @property
    def q_drain(self) -> Formula:
        """Eq. 1."""
        density = self.forms.density
        if not self._is_constant:
            density = self._by_range(t, 0, t * density / self._mu, 0)
        return self._formula(r"q_\mathrm{drain}(t)", density)

    @property
    def r(self) -> Formula:
        """Eq. 3."""
        within = self.forms.survival / self._mu
        return self._formula(r"r(\tau)", self._by_range(tau, 1 / self._mu, within, 0))

    @property
    def R(self) -> Formula:
        """Eq. 4."""
        within = 1 - self.forms.residual_tail
        return self._formula(r"R(\tau)", self._by_range(tau, tau / self._mu, within, 1))

    @property
    def R_inverse(self) -> Formula:
        return self._formula("R^{-1}(x)", self._residual_time(x))

    @property
    def drain_start(self) -> Formula:
        return self._formula(r"t_\mathrm{drain}", (M - N) * self._mu / N)

    @property
    def drain_shift(self) -> Formula:
        """How much later the drain really starts as M / N grows: (1 - 1/N) mu (1 - cv^2) / 2."""
        shift = drain_shift(N, self._mu, self._finite_variance)
        return self._formula(r"\Delta t_\mathrm{drain}", shift, self.forms.variance_condition)

    @property
    def bulk_work(self) -> Formula:
        """Eq. 9."""
        return self._formula(r"W_\mathrm{bulk}", M * self._work_above(N / M))

    @property
    def drain_work(self) -> Formula:
        """Eq. 10."""
        work = M * (self._mu - self._work_above(_DRAINED / M))
        return self._formula(r"W_\mathrm{drain}", sp.Piecewise((0, _DRAINED <= 0), (work, True)))

    @property
    def last_task(self) -> LastTaskFormulas:
        self._refuse_parameters(D, z)
        variance, beyond = self._finite_variance, sp.exp(-sp.EulerGamma) / N
        longest = self._residual_time(1 - beyond)
        time = sp.Add(*three_terms(M, N, self._mu, variance, longest))
        lasting = self.forms.survival.subs(tau, self._residual_quantile(1 - beyond))
        scale = beyond * self._mu / sp.Piecewise((1, self._is_linear(1 - beyond)), (lasting, True))
        spread = sp.sqrt(variance_of_last(M, N, variance, scale, sp.pi))
        idle, finite = 1 - M * self._mu / (N * time), self.forms.variance_condition
        return LastTaskFormulas(
            self._formula("T_1", time, finite),
            self._formula(r"\mathrm{sd}(T_1)", spread, finite),
            self._formula(r"\phi_1", idle, finite),
            self._workers(_workers_at(idle, phi), finite),
            self._workers(_workers_at(D - time - z * spread, 0), finite),
        )

    def makespan(self, policy: str = "unordered") -> Formula:
        """T_p: Eq. 5, or for longest-first W_bulk / N + Q^-1(k / M)."""
        if checks.choice(policy, _POLICIES, "policy") == "unordered":
            # While R is linear, Eq. 5's two lines are the same.
            late = (M - N) * self._mu / N + self._residual_quantile(_DRAINED / N)
            early = p * M * self._mu / N, N * self.forms.low / self._mu >= _DRAINED
        else:
            late = M * self._work_above(N / M) / N + self._quantile(_DRAINED / M)
            early = M * self._work_above(1 - p) / N, _DRAINED <= 0
        return self._formula("T_p", sp.Piecewise(early, (late, True)))

    def idle(self, policy: str = "unordered") -> Formula:
        """I_p: Eq. 6, or for longest-first N T_p - W_bulk - W_drain."""
        if checks.choice(policy, _POLICIES, "policy") == "unordered":
            idle = N * self._residual_quantile(_DRAINED / N) - _DRAINED * self._mu
            none = N * self.forms.low / self._mu >= _DRAINED
        else:
            shortest = self._mu - self._work_above(_DRAINED / M)
            idle, none = N * self._quantile(_DRAINED / M) - M * shortest, _DRAINED <= 0
        return self._formula("I_p", sp.Piecewise((0, none), (idle, True)))

    def workers_for_idle(self) -> Formula:
        """The N at which Eq. 6 gives the idle fraction phi, in random order.

        Divide by the workers on a node for the node count. For p = 1, use `last_task`.
        """
        if self._is_constant:
            raise ValueError("Eq. 6 gives equal run times no idle time on any N: use st.advise")
        if (share := self.forms.workers_share) is not None:
            workers = M * share.subs({e: 1 - p, c: p / (1 - phi) - 1})
        else:
            spent = M - N + N * self._residual_time(_DRAINED / N) / self._mu
            workers = _workers_at(1 - p * M / spent, phi, fewest=M * (1 - p))
        return self._workers(workers, *[p < 1] * (self.forms.high == sp.oo))

    def __repr__(self) -> str:
        return f"Closed forms for the density {self.forms.density}"

    @cached_property
    def _parameters(self) -> set[Expr]:
        return set(parameters_in(self.forms.density, self.forms.low, self.forms.high))

    def _is_sum_of_parameters(self, expr: Expr) -> bool:
        return bool(expr.is_Add and expr.free_symbols and expr.free_symbols <= self._parameters)

    def _refuse_parameters(self, *symbols: Expr) -> None:
        if taken := set(map(str, self._parameters)) & set(map(str, symbols)):
            raise ValueError(f"the results use the symbol {min(taken)}: rename that parameter")

    @property
    def _mu(self) -> Expr:
        return self.forms.mean

    @property
    def _is_constant(self) -> bool:
        return bool(self.forms.low == self.forms.high)

    @property
    def _finite_variance(self) -> Expr:
        if self.forms.variance.has(sp.oo) or self._is_constant:
            raise ValueError("this formula needs a finite variance above zero: use st.forecast")
        return self.forms.variance

    def _quantile(self, level: Expr) -> Expr:
        return self._inverse(self.forms.quantile, Q_inverse, self.forms.survival, level)

    def _residual_quantile(self, level: Expr) -> Expr:
        """R inverse, within the support."""
        forms = self.forms
        return self._inverse(forms.residual_quantile, R_inverse, forms.residual_tail, level)

    def _residual_time(self, level: Expr) -> Expr:
        """R inverse."""
        linear = self._mu * level, self._is_linear(level)
        return sp.Piecewise(linear, (self._residual_quantile(level), True))

    def _is_linear(self, level: Expr) -> Expr:
        """Whether R reaches this level before the shortest run time."""
        return level <= self.forms.low / self._mu if self.forms.low else sp.false

    def _inverse(self, closed: Expr | None, named: type[Root], tail: Expr, level: Expr) -> Expr:
        if closed is not None:
            return closed.subs(x, level)
        return named(_function(tau, 1 - tail), level, self.forms.low, self.forms.high)

    def _work_above(self, level: Expr) -> Expr:
        """The integral of Q inverse from `level` to 1."""
        if self.forms.work_by_level is not None:
            return self.forms.work_by_level.subs(x, level)
        # A positive symbol for the survival lets sympy cancel each function with its inverse.
        return self.forms.work_past.subs(tau, self._quantile(1 - e)).subs(e, 1 - level)

    def _by_range(self, variable: Expr, before: Expr, within: Expr, after: Expr) -> Expr:
        low, high = self.forms.low, self.forms.high
        return sp.Piecewise((before, variable < low), (within, variable < high), (after, True))

    def _workers(self, expr: Expr, *conditions: Expr) -> Formula:
        return replace(self._formula("N", expr, *conditions), at_most=M)

    def _formula(self, name: str, expr: Expr, *conditions: Expr) -> Formula:
        stated = (*self.forms.conditions, *conditions, *_RANGES)
        tidy = sp.sympify(expr).replace(self._is_sum_of_parameters, sp.factor)
        return Formula(name, tidy, tuple(c for c in stated if c is not sp.true))


def _function(symbol: Expr, expr: Expr) -> Expr:
    """With a variable of its own, which no substitution for the symbol can reach."""
    variable = sp.Dummy(str(symbol), positive=True)
    return sp.Lambda(variable, expr.xreplace({symbol: variable}))


def _workers_at(rising: Expr, level: Expr, fewest: Expr = 1) -> Expr:
    """The range ends past M, so that `Formula` refuses a level that no N reaches."""
    return Root(_function(N, rising), level, fewest, M + 1)


def from_density(
    density: Expr,
    variable: Expr = t,
    support: tuple[Expr, Expr] = (0, sp.oo),
    *,
    above: Mapping[Expr, Expr] | None = None,
    timeout: float | str = 10,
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
    timeout
        The seconds that sympy may search for one result. Past them, an integral raises
        `SearchTimeoutError`, and an inverse is given as a named function.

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
    exact = sp.nsimplify(density.subs(variable, t), rational=True)
    forms = SearchedForms(exact, low, high, above or {}, min(seconds(timeout, "timeout"), 1e6))
    derived = Derivation(forms)
    forms.check_total()
    return derived
