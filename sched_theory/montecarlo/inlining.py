"""Steps of a compiled loop that cost no more than if they were written out in it."""

from typing import Any, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from ..compiled import Function


def inlined(function: Function) -> Function:
    """Compile into each caller, counting no references, so the function must allocate nothing.

    numba would count a reference to every array passed, atomically, at every call. Only compiled
    code may call the result: a wrapper for Python would take longer to compile than the step.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **bare)(function))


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
