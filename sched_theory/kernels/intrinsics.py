"""Machine instructions that numba has no word for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, marked so that LLVM does not make it a branch."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, other), emit


@intrinsic  # type: ignore[untyped-decorator]
def as_key(_: Any, time: Any) -> Any:
    return types.int64(time), lambda c, builder, s, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic  # type: ignore[untyped-decorator]
def as_time(_: Any, key: Any) -> Any:
    return types.float64(key), lambda c, builder, s, args: builder.bitcast(args[0], ir.DoubleType())


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_: Any, word: Any) -> Any:
    return word(word), lambda c, builder, s, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, vector: Any, index: Any) -> Any:
    """Start to bring `vector[index]` into the cache. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]  # to read; keep it close; it is data
        form = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *hints)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=form), [address, *hints]
        )
        return context.get_dummy_value()

    return types.void(vector, types.uint64), emit
