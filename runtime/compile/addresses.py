"""Memory by its address, inside a kernel. To pass an array takes seven arguments, which this spares."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_BYTES = ir.IntType(8).as_pointer()


@intrinsic
def array_at(_: Any, address: Any, length: Any, dtype: Any) -> Any:
    """As `numba.carray`, which a kernel cannot call, since it cannot return an array."""
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(arguments[0], array.data.type)
        size = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(types.int64, types.intp, dtype), emit


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Asks for a cache line ahead of its use."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        to_read = number(0)
        to_keep = number(3)
        as_data = number(1)
        builder.call(function, [builder.inttoptr(arguments[0], _BYTES), to_read, to_keep, as_data])

    return types.void(types.int64), emit
