"""A named sympy expression that renders as LaTeX and evaluates with numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from .._core import checks
from .functions import Expr, numpy_function, sorted_symbols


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
        return sorted_symbols(self.expr)

    def latex(self) -> str:
        return f"{self.name} = {sp.latex(self.expr)}"

    def to_numpy(self) -> Callable[..., Any]:
        """A plain numpy function of `symbols`, in that order, which checks nothing."""
        return numpy_function(self.expr)

    def __call__(self, **values: ArrayLike) -> Any:
        if missing := [str(symbol) for symbol in self.symbols if str(symbol) not in values]:
            raise ValueError(f"there is no value for {', '.join(missing)}: give each by name")
        given = {name: checks.instants(v, name) for name, v in values.items()}
        for condition in self.conditions:
            used = sorted_symbols(condition)
            if all(str(symbol) in given for symbol in used):
                named = {str(symbol): given[str(symbol)] for symbol in used}
                if not np.all(numpy_function(condition)(*named.values())):
                    shown = ", ".join(f"{name} = {value}" for name, value in named.items())
                    raise ValueError(f"the formula needs {condition}, but {shown}: change that")
        evaluated = self._evaluated([given[str(symbol)] for symbol in self.symbols])
        result = evaluated.real
        if np.isnan(result).any() or np.any(np.abs(evaluated.imag) > 1e-6 * (np.abs(result) + 1)):
            raise ValueError(f"the formula has no real value at {values}: keep within its range")
        if self.at_most is not None and np.any(result > given[str(self.at_most)]):
            raise ValueError(f"{self.name} would exceed {self.at_most} at {values}: ask for less")
        shape = np.broadcast_shapes(*(value.shape for value in given.values()))
        return np.array(np.broadcast_to(result, shape), dtype=float) if shape else float(result)

    def _evaluated(self, values: list[checks.Floats]) -> Any:
        with np.errstate(all="ignore"):  # a Piecewise evaluates the branches that it discards too
            try:
                rough = self.to_numpy()(*values)
            except OverflowError:
                rough = np.nan
        rough, *values = np.broadcast_arrays(rough, *values)
        evaluated = np.array(rough, complex)
        # The parts of a narrow law's density overflow a float, but not one of sympy's.
        is_density = "t" in map(str, self.symbols)
        for place in map(tuple, np.argwhere(~np.isfinite(evaluated) & is_density)):
            point = {s: sp.Float(v[place]) for s, v in zip(self.symbols, values, strict=True)}
            if (exact := self.expr.xreplace(point).evalf()).is_Float:
                evaluated[place] = float(exact)
        return evaluated

    def _sympy_(self) -> Expr:
        return self.expr

    def __repr__(self) -> str:
        return str(self.expr)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"
