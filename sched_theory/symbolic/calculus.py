"""Integrate and solve with sympy, which may search without end, within a time limit."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sympy as sp

from .functions import Expr

_NUMBERS = "for numbers, use st.residual(times) or st.forecast(times, ..., method='asymptotic')"


class NoClosedFormError(ValueError):
    """sympy found no formula."""


class SearchTimeoutError(NoClosedFormError):
    """sympy was still searching when its time ran out, so there may yet be a formula."""


class _OutOfTime(BaseException):
    """Not an Exception, as sympy catches many of those."""


@contextmanager
def searching(what: str, seconds: float) -> Iterator[None]:
    """Turn sympy's giving up, or taking too long, into an error that says which."""
    thread = ctypes.c_ulong(threading.get_ident())
    # Unlike a signal, this works in any thread and on any system.
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(seconds, interrupt, (thread, ctypes.py_object(_OutOfTime)))
    try:
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
    except _OutOfTime:
        raise SearchTimeoutError(
            f"the search for {what} timed out after {seconds:g} s, so a closed form may still "
            f"exist: give from_density a longer timeout or, {_NUMBERS}"
        ) from None
    except (NotImplementedError, sp.PolynomialError):
        raise NoClosedFormError(f"sympy found no closed form for {what}: {_NUMBERS}") from None


def integral(integrand: Expr, limits: tuple[Expr, ...]) -> Expr:
    """The integral and the condition under which it converges, as a `Tuple`."""
    value, condition = sp.piecewise_fold(sp.integrate(integrand, limits)), sp.true
    if isinstance(value, sp.Piecewise) and value.args[-1].expr.has(sp.Integral):
        value, condition = value.args[0]
    if value.has(sp.Integral, sp.Limit, sp.meijerg, sp.nan):
        raise NotImplementedError
    return sp.Tuple(sp.simplify(value), condition)


def root(equation: Expr, unknown: Expr, example: dict[Expr, Expr]) -> Expr:
    """Solve equation = 0 for the root that matches `example`, a solution in numbers."""
    roots = sp.solve(equation, unknown, check=False, simplify=False)
    # sympy leaves out the lower real branch of Lambert's W where it cannot tell it is real.
    roots += [r.replace(sp.LambertW, lambda z, *_: sp.LambertW(z, -1)) for r in roots]
    for candidate in roots:
        error = sp.N(candidate.subs(example) / example[unknown] - 1)
        if error.is_number and error.is_finite and abs(error) < 1e-8:
            return sp.simplify(candidate) if sp.count_ops(candidate) < 60 else candidate
    raise NotImplementedError
