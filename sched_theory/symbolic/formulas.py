"""A named sympy expression that renders as LaTeX and evaluates with numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from .._core import checks
from .calculus import Expr


@dataclass(frozen=True, repr=False)
class Formula:
    """Call it with a value, or an array, for each of its symbols by name.

    Attributes
    ----------
    name
        In LaTeX.
    expr
        The sympy expression.
    conditions
        Where it holds.
    at_most
        A symbol that the value cannot exceed, or None.
    symbols
        Those that a call needs.
    """

    name: str
    expr: Expr
    conditions: tuple[Expr, ...] = ()
    at_most: Expr | None = None

    @cached_property
    def symbols(self) -> tuple[Expr, ...]:
        """Its free symbols, in order of name."""
        return tuple(sorted(self.expr.free_symbols, key=str))

    def latex(self) -> str:
        return f"{self.name} = {sp.latex(self.expr)}"

    def to_numpy(self) -> Callable[..., Any]:
        """A plain numpy function of `symbols`, in that order, which checks nothing."""
        return _numpy_function(self.expr)

    def __call__(self, **values: ArrayLike) -> Any:
        if missing := [str(symbol) for symbol in self.symbols if str(symbol) not in values]:
            raise ValueError(f"there is no value for {', '.join(missing)}: give each by name")
        given = {name: checks.numbers(checks.times(v, name), name) for name, v in values.items()}
        for condition in self.conditions:
            used = sorted(condition.free_symbols, key=str)
            if all(str(symbol) in given for symbol in used):
                named = {str(symbol): given[str(symbol)] for symbol in used}
                if not np.all(_numpy_function(condition)(*named.values())):
                    shown = ", ".join(f"{name} = {value}" for name, value in named.items())
                    raise ValueError(f"the formula needs {condition}, but {shown}: change that")
        with np.errstate(all="ignore"):  # a Piecewise evaluates the branches that it discards too
            evaluated = np.asarray(self.to_numpy()(*(given[str(s)] for s in self.symbols)))
        result = evaluated.real
        if np.isnan(result).any() or np.any(np.abs(evaluated.imag) > 1e-6 * (np.abs(result) + 1)):
            raise ValueError(f"the formula has no real value at {values}: keep within its range")
        if self.at_most is not None and np.any(result > given[str(self.at_most)]):
            raise ValueError(f"{self.name} would exceed {self.at_most} at {values}: ask for less")
        shape = np.broadcast_shapes(*(value.shape for value in given.values()))
        return np.array(np.broadcast_to(result, shape), dtype=float) if shape else float(result)

    def _sympy_(self) -> Expr:
        return self.expr

    def __repr__(self) -> str:
        return str(self.expr)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"


@lru_cache(maxsize=256)
def _numpy_function(expr: Expr) -> Callable[..., Any]:
    # The real root of a cubic is written with complex square roots.
    modules = [{"sqrt": np.emath.sqrt} if expr.has(sp.I) else {}, "scipy", "numpy"]
    return sp.lambdify(sorted(expr.free_symbols, key=str), expr, modules, dummify=True)
