"""Three machine operations that Numba does not offer by name."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # its callers do not pass the first argument


def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def bits_of(context: Any, number: Any) -> Any:
    return types.int64(types.float64), _reinterpret


@intrinsic
def from_bits(context: Any, bits: Any) -> Any:
    return types.float64(types.int64), _reinterpret


@intrinsic
def prefetch(context: Any, array: Any, position: Any) -> Any:
    """Ask for the cache line at a flat position. A position outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *(cgutils.int32_t(flag) for flag in (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.int64), generate
