"""64 `int16` as one value inside a kernel, as `lanes.py` has for floats. Sums wrap around."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ...runtime.compile.wasm.target import FOR_WASM, slices, wasm_intrinsic
from .lanes import LANES

ONE = 255  # stands for 1.0 in the first layer
SQUARED_ONE = ONE * ONE / 2  # and after the activation, which drops a bit to fit 15

_SHORT = ir.IntType(16)
_INT = ir.IntType(32)
_SHORTS = ir.VectorType(_SHORT, LANES)
_INTS = ir.VectorType(_INT, LANES)


class _ShortsType(types.Type):
    pass


_shorts = _ShortsType("ShortLanes")


@register_model(_ShortsType)
class _ShortsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _SHORTS)


def _is_rows(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.int16, 1, "C")


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(first, [arguments[1]], source_etype=_SHORT), _SHORTS.as_pointer())


@intrinsic
def read(_: Any, numbers: Any, start: Any) -> Any:
    """`numbers[start : start + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, signature, arguments), typ=_SHORTS, align=2)

    return (_shorts(numbers, types.intp), emit) if _is_rows(numbers) else None


@intrinsic
def write(_: Any, numbers: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _place(context, builder, signature, arguments), align=2)

    return (types.void(numbers, types.intp, _shorts), emit) if _is_rows(numbers) else None


@intrinsic
def swap(_: Any, sums: Any, old: Any, new: Any) -> Any:
    """`sums - old + new`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(builder.sub(*arguments[:2]), arguments[2])

    return _shorts(_shorts, _shorts, _shorts), emit


@intrinsic
def activated_dot(_: Any, sums: Any, weights: Any) -> Any:
    """The sum of `weights * (clip(sums, 0, ONE) ** 2 >> 1)`, in 32 bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, weights = arguments
        for sign, bound in (("<", 0), (">", ONE)):
            limit = ir.Constant(_SHORTS, [bound] * LANES)
            lanes = builder.select(builder.icmp_signed(sign, lanes, limit), limit, lanes)
        squares = builder.lshr(builder.mul(lanes, lanes), ir.Constant(_SHORTS, [1] * LANES))
        # Neighbours are added first, which with the products is one instruction, such as pmaddwd.
        halves = range(0, LANES, 2), range(1, LANES, 2)
        if FOR_WASM:
            pairs = zip(slices(builder, squares, 8), slices(builder, weights, 8), strict=True)
            dots = (wasm_intrinsic(builder, "dot", ir.VectorType(_INT, 4), *pair) for pair in pairs)
            terms = functools.reduce(builder.add, dots)
            halves = (range(2), range(2, 4))
        else:
            terms = builder.mul(builder.sext(squares, _INTS), builder.sext(weights, _INTS))
        while count := len(halves[0]):
            picks = (ir.Constant(ir.VectorType(_INT, count), list(half)) for half in halves)
            terms = builder.add(*(builder.shuffle_vector(terms, terms, pick) for pick in picks))
            halves = range(count // 2), range(count // 2, count)
        return builder.extract_element(terms, _INT(0))

    return types.int32(_shorts, _shorts), emit
