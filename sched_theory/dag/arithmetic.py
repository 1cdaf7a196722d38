"""A user's key for all tasks at once, where that provably equals calling it for each.

Trying it on arrays proves nothing: random noise would be drawn once, and a slice would reverse
the tasks and not a name. So the key's bytecode may hold no call, branch or index, and each of its
steps must be one that numpy and Python compute alike.
"""

import dis
import inspect
import re
from contextlib import suppress
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .task_table import TaskTable

_NUMBERS = {
    "index",
    "workflow",
    "stage",
    "compute_cost",
    "data_size",
    "parent_cost",
    "critical_path",
}
_PLAIN_STEP = re.compile(
    "RESUME|COPY_FREE_VARS|LOAD_(FAST|CONST|SMALL_INT|GLOBAL|DEREF|ATTR).*|STORE_FAST.*"
    "|UNARY_NEGATIVE|BINARY_OP|BUILD_TUPLE|RETURN_VALUE"
)
_EXACT = (np.add, np.subtract, np.multiply, np.true_divide, np.negative)
_LARGEST_WHOLE = 2**31
"""No step on whole numbers below this overflows, or rounds unlike Python."""


class _Column(NDArrayOperatorsMixin):
    """One number for each task, which allows only the exact steps."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operands = [each.values if isinstance(each, _Column) else each for each in inputs]
        if ufunc not in _EXACT or options or not all(map(_is_exact, operands)):
            return NotImplemented
        return _Column(ufunc(*operands))


def keys_at_once(table: TaskTable, key: Any) -> list[Any] | None:
    """The parts of the key that differ between tasks, or None if it is not plain arithmetic."""
    if not isinstance(key, FunctionType) or key.__defaults__ or key.__kwdefaults__:
        return None
    if not all(_PLAIN_STEP.fullmatch(step.opname) for step in dis.get_instructions(key)):
        return None
    # A key that is at fault, rather than unfit for columns, raises again on a single task.
    with suppress(Exception), np.errstate(all="raise"):
        outer = inspect.getclosurevars(key)
        loaded = {s.argval for s in dis.get_instructions(key) if s.opname == "LOAD_GLOBAL"}
        if all(map(_is_number, (*outer.nonlocals.values(), *map(key.__globals__.get, loaded)))):
            used = _NUMBERS.intersection(key.__code__.co_names)
            found = key(SimpleNamespace(**{name: _Column(getattr(table, name)) for name in used}))
            parts = found if isinstance(found, tuple) else (found,)
            if all(isinstance(part, _Column) or _is_number(part) for part in parts):
                return [part.values for part in parts if isinstance(part, _Column)]
    return None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and value == value


def _is_exact(operand: Any) -> bool:
    if not (isinstance(operand, np.ndarray) or _is_number(operand)):
        return False
    return np.result_type(operand).kind == "f" or np.abs(operand).max() < _LARGEST_WHOLE
