"""Eight floats in vector registers, as a value that compiled code can load, add and compare."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_FORM = ir.VectorType(ir.DoubleType(), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FORM))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _FORM.as_pointer()), [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, rows: Any, row: Any) -> Any:
    """One row of a contiguous array that is `WIDTH` wide."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), typ=_FORM, align=8)

    return _VECTOR(rows, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, rows: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(rows, types.int64, vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def add(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, builder, s, both: builder.fadd(*both)


@intrinsic  # type: ignore[untyped-decorator]
def least(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, code, s, both: code.select(code.fcmp_ordered("<", *both), *both)


@intrinsic  # type: ignore[untyped-decorator]
def most(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, code, s, both: code.select(code.fcmp_ordered(">", *both), *both)
