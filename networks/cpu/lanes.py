"""64 floats as one value inside a kernel. LLVM maps it onto whatever vector registers a processor has.

numba vectorises plain loops too, but it checks for overlap before each one, and for rows as short as
an embedding those checks cost several times more than the sums.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
FEW_LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FEW = ir.VectorType(ir.FloatType(), FEW_LANES)
_ZERO = ir.Constant(_VECTOR, None)
_LANE = ir.IntType(32)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _emits(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    cell = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(cell, _VECTOR.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), typ=_VECTOR, align=4)

    return (_lanes(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(matrix, types.intp, types.intp, _lanes), emit) if _is_matrix(matrix) else None


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(builder: Any, number: Any) -> Any:
        first = builder.insert_element(_ZERO, number, _LANE(0))
        return builder.shuffle_vector(first, _ZERO, ir.Constant(ir.VectorType(_LANE, LANES), None))

    return _emits(_lanes(types.float32), emit)


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    return _emits(_lanes(_lanes, _lanes), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def multiply(_: Any, first: Any, second: Any) -> Any:
    return _emits(_lanes(_lanes, _lanes), lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """`first * second + third`, in one instruction where the processor has it."""

    def emit(builder: Any, first: Any, second: Any, third: Any) -> Any:
        return builder.fadd(builder.fmul(first, second, flags=["contract"]), third, flags=["contract"])

    return _emits(_lanes(_lanes, _lanes, _lanes), emit)


@intrinsic
def positive(_: Any, lanes: Any) -> Any:
    """A bit for each lane that is above 0, or NaN."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered(">", lanes, _ZERO), ir.IntType(LANES))

    return _emits(types.int64(_lanes), emit)


@intrinsic
def where_positive(_: Any, gate: Any, lanes: Any) -> Any:
    """`lanes` where `gate` is above 0, and 0 elsewhere. With itself as the gate, that is ReLU."""

    def emit(builder: Any, gate: Any, lanes: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", gate, _ZERO), lanes, _ZERO)

    return _emits(_lanes(_lanes, _lanes), emit)


def _sum_of(builder: Any, lanes: Any) -> Any:
    while (half := lanes.type.count // 2) > 0:
        picks = (ir.Constant(ir.VectorType(_LANE, half), list(range(i, i + half))) for i in (0, half))
        lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
    return builder.extract_element(lanes, _LANE(0))


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added in a fixed order."""
    return _emits(types.float32(_lanes), _sum_of)


# These work in place, on the `FEW_LANES` numbers of a row from `column` on.


def _few_address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    cell = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(cell, _FEW.as_pointer())


def _few_of(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FEW, None), number, _LANE(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_LANE, FEW_LANES), None))


@intrinsic
def add_few(_: Any, sums: Any, row: Any, column: Any, terms: Any, term_row: Any, factor: Any) -> Any:
    """`sums[row] += factor * terms[term_row]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _few_address(context, builder, sums, *arguments[:3])
        source = _few_address(context, builder, terms, arguments[3], arguments[4], arguments[2])
        product = builder.fmul(_few_of(builder, arguments[5]), builder.load(source, typ=_FEW, align=4))
        builder.store(builder.fadd(builder.load(target, typ=_FEW, align=4), product), target, align=4)

    signature = types.void(sums, types.intp, types.intp, terms, types.intp, types.float32)
    return (signature, emit) if _is_matrix(sums) and _is_matrix(terms) else None


@intrinsic
def total_few(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _few_address(context, builder, matrix, *arguments)
        return _sum_of(builder, builder.load(source, typ=_FEW, align=4))

    return (types.float32(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic
def rectify_few(_: Any, matrix: Any, row: Any, column: Any, threshold: Any) -> Any:
    """`matrix[row] = relu(matrix[row] - threshold)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _few_address(context, builder, matrix, *arguments[:3])
        lanes = builder.fsub(builder.load(target, typ=_FEW, align=4), _few_of(builder, arguments[3]))
        zeros = ir.Constant(_FEW, None)
        builder.store(
            builder.select(builder.fcmp_unordered(">", lanes, zeros), lanes, zeros), target, align=4
        )

    return (types.void(matrix, types.intp, types.intp, types.float32), emit) if _is_matrix(matrix) else None
