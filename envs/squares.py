"""Whole boards compared at once, inside a kernel. A set of squares is the bits of an `int64`, from a1 up."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..runtime.compile.kernels import kernel
from ..runtime.compile.wasm.target import FOR_WASM, slices, wasm_intrinsic
from .layout import SQUARES

_BOARD = ir.VectorType(ir.IntType(16), SQUARES)
_LANE = ir.IntType(32)
_SET = ir.IntType(SQUARES)


def _is_state(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.int16, 1, "C")


def _board(context: Any, builder: Any, kind: Any, state: Any) -> Any:
    first = context.make_array(kind)(context, builder, state).data
    return builder.load(builder.bitcast(first, _BOARD.as_pointer()), typ=_BOARD, align=2)


def _compared(builder: Any, sign: str, one: Any, other: Any) -> Any:
    """A bit for each square."""
    if not FOR_WASM:
        return builder.bitcast(builder.icmp_signed(sign, one, other), _SET)
    # LLVM has no instruction for a wider mask there. Piece codes fit a byte, so none is lost in narrowing.
    kind = ir.VectorType(ir.IntType(8), 16)
    bits = _SET(0)
    halves = [slices(builder, board, 8) for board in (one, other)]
    for part in range(4):
        narrow = (
            wasm_intrinsic(builder, "narrow.signed.v16i8.v8i16", kind, *h[2 * part :][:2]) for h in halves
        )
        equal = builder.sext(builder.icmp_signed(sign, *narrow), kind)
        mask = builder.zext(wasm_intrinsic(builder, "bitmask.v16i8", _LANE, equal), _SET)
        bits = builder.or_(bits, builder.shl(mask, _SET(16 * part)))
    return bits


@intrinsic
def changed(_: Any, before: Any, after: Any) -> Any:
    """The squares on which two states differ."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        boards = (_board(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True))
        return _compared(builder, "!=", *boards)

    return (types.int64(before, after), emit) if _is_state(before) and _is_state(after) else None


@intrinsic
def holding(_: Any, state: Any, code: Any) -> Any:
    """The squares that hold a piece code."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_BOARD, None), arguments[1], _LANE(0))
        codes = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_LANE, SQUARES), None))
        board = _board(context, builder, signature.args[0], arguments[0])
        return _compared(builder, "==", board, codes)

    return (types.int64(state, types.int16), emit) if _is_state(state) else None


@kernel
def lowest(bits: int) -> int:
    """The first square of a set that is not empty."""
    return trailing_zeros(bits) & 63


@kernel
def size(bits: int) -> int:
    count = 0
    while bits:  # LLVM makes one instruction of this
        bits &= bits - 1
        count += 1
    return count
