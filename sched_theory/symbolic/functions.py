"""Functions that sympy lacks, and the evaluation of any expression with numpy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.utilities.lambdify import implemented_function

from .._core.checks import Floats

Expr = Any
_MOST_TERMS = 8


class gammaincc(sp.Function):  # type: ignore[misc]
    """Gamma(k, z) / Gamma(k), as scipy names it. Both parts overflow for a narrow law."""

    nargs = 2

    @classmethod
    def eval(cls, k: Expr, z: Expr) -> Expr:
        if k.is_Integer and 0 < k <= _MOST_TERMS:
            return sp.exp(-z) * sum(z**n / sp.factorial(n) for n in range(k))
        return {sp.S.Zero: sp.S.One, sp.oo: sp.S.Zero}.get(z)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return self.rewrite(sp.uppergamma).diff(symbol)

    def _eval_rewrite_as_uppergamma(self, k: Expr, z: Expr, **_: Any) -> Expr:
        return sp.uppergamma(k, z) / sp.gamma(k)

    def _eval_evalf(self, bits: int) -> Expr:
        k, z = (argument._evalf(bits) for argument in self.args)
        return None if self.free_symbols else (sp.uppergamma(k, z) / sp.gamma(k))._evalf(bits)

    def _latex(self, printer: Any, exp: str = "") -> str:
        k, z = map(printer._print, self.args)
        ratio = rf"\frac{{\Gamma\left({k}, {z}\right)}}{{\Gamma\left({k}\right)}}"
        return _raised(ratio, exp)


class Root(sp.Function):  # type: ignore[misc]
    """Where a rising function reaches a level. It prints as that equation, and evaluates.

    Its arguments are the function as a `Lambda`, the level, and the ends of the range.
    """

    nargs = 4
    is_commutative = is_extended_nonnegative = True

    def _eval_derivative(self, symbol: Expr) -> Expr:
        (unknown,), rising = self.args[0].args
        return ((self.args[1] - rising).diff(symbol) / rising.diff(unknown)).subs(unknown, self)

    def _eval_evalf(self, _: int) -> Expr:
        return None if self.free_symbols else sp.Float(float(numpy_function(self)()))

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _sympystr(self, printer: Any) -> str:
        return "root({1} = {2}, {0})".format(*map(printer._print, self._equation))

    def _latex(self, printer: Any, exp: str = "") -> str:
        return _raised(
            r"\left\{{{} : {} = {}\right\}}".format(*map(printer._print, self._equation)), exp
        )

    @property
    def _equation(self) -> tuple[Expr, Expr, Expr]:
        unknown = sp.Symbol(self.args[0].variables[0].name, positive=True)
        return unknown, self.args[0](unknown), self.args[1]


class _Inverse(Root):
    """Of a distribution. It prints by its name alone."""

    def _sympystr(self, printer: Any) -> str:
        return f"{self.func.__name__}({printer._print(self.args[1])})"

    def _latex(self, printer: Any, exp: str = "") -> str:
        level = printer._print(self.args[1])
        return _raised(rf"{self.func.__name__[0]}^{{-1}}\left({level}\right)", exp)


class Q_inverse(_Inverse):
    pass


class R_inverse(_Inverse):
    pass


def _raised(latex: str, power: str) -> str:
    return rf"\left({latex}\right)^{{{power}}}" if power else latex


def sorted_symbols(expr: Expr) -> tuple[Expr, ...]:
    return tuple(sorted(expr.free_symbols, key=str))


@lru_cache(maxsize=256)
def numpy_function(expr: Expr, arguments: tuple[Expr, ...] | None = None) -> Callable[..., Any]:
    """Of these symbols, or else of its own in order of name."""
    # The real root of a cubic is written with complex square roots.
    modules = [{"sqrt": np.emath.sqrt} if expr.has(sp.I) else {}, "scipy", "numpy"]
    calls = {root: _solver(root, f"root{n}") for n, root in enumerate(expr.atoms(Root))}
    return sp.lambdify(
        arguments or sorted_symbols(expr), expr.xreplace(calls), modules, dummify=True
    )


def _solver(root: Expr, name: str) -> Expr:
    """A call that `lambdify` can make in its place."""
    function, *terms = root.args
    parameters = sorted_symbols(function)

    def solve(level: Floats, low: Floats, high: Floats, *values: Floats) -> Floats:
        rising = numpy_function(function.expr, (*function.variables, *parameters))
        level, low, high, *_ = np.broadcast_arrays(level, low, high, *values)
        # Halving the range of a float's bits needs no scale, and ends at full precision.
        below, above = (np.array(end, float).view(np.int64) for end in (low, high))
        for _ in range(63):
            middle = np.asarray(below + (above - below) // 2)
            with np.errstate(all="ignore"):
                value = np.real(rising(middle.view(float), *values))
            is_past = np.where(np.isnan(value), middle.view(float) > 1, value >= level)
            below, above = np.where(is_past, below, middle), np.where(is_past, middle, above)
        solved = np.where((level <= 0) & isinstance(root, _Inverse), low, below.view(float))
        return np.where(level >= 1, high, solved)

    return implemented_function(name, solve)(*terms, *parameters)
