"""Integrate and solve with sympy, which may search without end, within a time limit."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sympy as sp

Expr = Any
TIME_LIMIT = 3.0
"""Seconds for one integral or equation."""


class NoClosedFormError(ValueError):
    """sympy found no formula."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"no closed form was found for {what}: for numbers, use st.residual(times) or "
            "st.forecast(times, ..., method='asymptotic')"
        )


class _OutOfTime(BaseException):
    """Not an Exception, as sympy catches many of those."""


@contextmanager
def searching(what: str) -> Iterator[None]:
    """Turn sympy's giving up, or taking too long, into `NoClosedFormError`."""
    thread = ctypes.c_ulong(threading.get_ident())
    # Unlike a signal, this works in any thread and on any system.
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(TIME_LIMIT, interrupt, (thread, ctypes.py_object(_OutOfTime)))
    try:
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
    except (_OutOfTime, NotImplementedError, sp.PolynomialError):
        raise NoClosedFormError(what) from None


def integral(integrand: Expr, limits: tuple[Expr, Expr, Expr], what: str) -> tuple[Expr, Expr]:
    """The integral, and the condition under which it converges."""
    with searching(what):
        value, condition = sp.piecewise_fold(sp.integrate(integrand, limits)), sp.true
        if isinstance(value, sp.Piecewise) and value.args[-1].expr.has(sp.Integral):
            value, condition = value.args[0]
        if value.has(sp.Integral, sp.Limit, sp.meijerg, sp.nan):
            raise NoClosedFormError(what)
        return sp.simplify(value), condition


def root(equation: Expr, unknown: Expr, example: dict[Expr, Expr], what: str) -> Expr:
    """Solve equation = 0 for the root that matches `example`, a solution in numbers."""
    with searching(what):
        roots = sp.solve(equation, unknown, check=False, simplify=False)
        # sympy leaves out the lower real branch of Lambert's W where it cannot tell it is real.
        roots += [r.replace(sp.LambertW, lambda z, *_: sp.LambertW(z, -1)) for r in roots]
        for candidate in roots:
            error = sp.N(candidate.subs(example) / example[unknown] - 1)
            if error.is_number and error.is_finite and abs(error) < 1e-8:
                return candidate
    raise NoClosedFormError(what)
