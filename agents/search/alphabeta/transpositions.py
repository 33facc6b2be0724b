"""The transposition table: what alpha-beta has found out about positions, by their keys."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ....envs.actions import NO_ACTION
from ....envs.layout import Array
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .workspace import UNKNOWN, WON

LOWER, UPPER, EXACT = 1, 2, 3  # which bounds on the true score an entry's is
BOUND_BITS = 2  # above them is the age of the search that wrote it
AGES = 64
DEPTH_SLACK = 3  # an entry gives way to one that is this much shallower

ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("action", np.int16),
        ("score", np.int16),  # a mate counts its plies from the entry's own position
        ("raw", np.int16),  # the network's score
        ("depth", np.int8),
        ("bound", np.uint8),
    ],
    align=True,
)


@inlined
@kernel
def entry_of(table: Array, key: int) -> Any:
    """Where a position belongs. Another one may be there, so compare the keys."""
    return table[np.uint64(key & len(table) - 1)]


@inlined
@kernel
def cutoff(entry: Any, ply: int, alpha: int, beta: int) -> int:
    """The entry's score if that settles a search between `alpha` and `beta`, and else `UNKNOWN`."""
    score = _further(entry.score, -ply)
    needed = LOWER if score >= beta else UPPER if score <= alpha else EXACT
    return score if entry.bound & needed == needed else UNKNOWN


@inlined
@kernel
def remember(
    entry: Any, key: int, action: int, score: int, raw: int, depth: int, bound: int, ply: int, age: int
) -> None:
    current = entry.bound & EXACT != 0 and entry.bound >> BOUND_BITS == age % AGES
    if current and bound != EXACT and depth + DEPTH_SLACK < entry.depth:
        return
    if action != NO_ACTION or entry.key != key:
        entry.action = action
    entry.key, entry.score, entry.raw = key, _further(score, ply), raw
    entry.depth, entry.bound = depth, age % AGES << BOUND_BITS | bound


@kernel
def _further(score: int, plies: int) -> int:
    """A score as it is seen from some plies further down the line."""
    return score + plies if score >= WON else score - plies if score <= -WON else score


@intrinsic
def prefetch(_: Any, table: Any, place: Any) -> Any:
    """Asks for an entry ahead of its use, since a large table is seldom in the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        address = builder.bitcast(builder.gep(first, [arguments[1]]), pointer)
        builder.call(function, [address, number(0), number(3), number(1)])  # to read, to keep, as data

    return types.void(table, types.intp), emit
