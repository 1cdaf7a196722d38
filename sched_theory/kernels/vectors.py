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


@intrinsic  # type: ignore[untyped-decorator]
def none_above(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, both: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_ordered(">", *both), ir.IntType(WIDTH))
        return builder.icmp_unsigned("==", lanes, lanes.type(0))

    return types.boolean(a, b), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_transposed(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """A square of `WIDTH`, between contiguous tables. Each corner is a flat index into its own."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def addresses(n: int) -> list[Any]:
            table = context.make_array(signature.args[n])(context, builder, arguments[n])
            step, corner = builder.extract_value(table.shape, 1), arguments[n + 1]
            starts = (builder.add(corner, builder.mul(step, step.type(k))) for k in range(WIDTH))
            return [
                builder.bitcast(builder.gep(table.data, [k]), _FORM.as_pointer()) for k in starts
            ]

        rows, half = [builder.load(at, typ=_FORM, align=8) for at in addresses(0)], WIDTH // 2
        weaves = [[first + k // 2 + k % 2 * WIDTH for k in range(WIDTH)] for first in (0, half)]
        masks = [ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), weave) for weave in weaves]
        for _ in range(3):  # so many perfect shuffles of 64 cards swap rows and columns
            rows = [
                builder.shuffle_vector(rows[k], rows[k + half], m)
                for k in range(half)
                for m in masks
            ]
        for row, at in zip(rows, addresses(2), strict=True):
            builder.store(row, at, align=8)
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64), emit
