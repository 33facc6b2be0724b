"""An NNUE in integers. Its first layer's sums follow a position from move to move.

One flat `int16` array holds rows of the network's width: the first layer's, the output's, and then room for
the sums. So a kernel needs only that array and a record of `LAYOUT`, whose fields say where rows start.
"""

from typing import Any, NamedTuple

import numpy as np

from ...envs.layout import EMPTY, PLAYER, SQUARES, Array
from ...envs.squares import changed, holding, lowest
from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import inlined
from .lanes import LANES
from .short_lanes import activated_dot, read, swap, write

MAX_CODES = 32  # piece codes, with that of an empty square
VIEWS = 4  # 2 * side, + 1 if that side sees the files in reverse
NO_VIEW = -1
FRACTION_BITS = 24  # of the factor that turns the output into a score
LINEAR_BITS = 8

Record = Any

LAYOUT = np.dtype(
    [
        ("width", np.int64),
        ("inputs", np.int32, (VIEWS, MAX_CODES, SQUARES)),  # a row of zeros for an empty square
        ("linear", np.int32, (VIEWS, MAX_CODES, SQUARES)),
        ("biases", np.int64, (2,)),  # by side
        ("outputs", np.int64, (2,)),  # for whoever decides, and for the other
        ("focus", np.int64, (2,)),  # by side: the code of its piece that decides its view
        ("far_files", np.int64),  # the squares on which that piece reverses the files
        ("factor", np.int64),
        ("tempo", np.int64),
        ("worth", np.int32, (MAX_CODES,)),  # what the network makes of each piece
    ],
    align=True,
)
#: The first layer for one position, by side.
SUMS = np.dtype([("rows", np.int64, (2,)), ("views", np.int64, (2,)), ("linear", np.int64, (2,))], align=True)


class Quantized(NamedTuple):
    layout: Array  # one record of LAYOUT
    rows: Array

    def with_room(self, sums: Array) -> Array:
        """A copy of the rows that starts on a cache line, with two more for each record of `sums`."""
        width, line = int(self.layout["width"]), 64
        size = len(self.rows) + 2 * len(sums) * width
        spare = np.empty(size + line, np.int16)
        rows = spare[-spare.ctypes.data % line // spare.itemsize :][:size]
        rows[: len(self.rows)] = self.rows
        sums["rows"], sums["views"] = np.arange(len(self.rows), size, width).reshape(-1, 2), NO_VIEW
        return rows


@kernel
def update(net: Record, rows: Array, before: Array, known: Record, state: Array, sums: Record) -> None:
    """The sums for `state`, from the `known` ones for `before`. With `NO_VIEW` there, it is a fresh pass."""
    for side in range(2):
        view = 2 * side + (holding(state, net.focus[side]) & net.far_files != 0)
        if view == known.views[side]:
            squares, start, linear, kept = changed(before, state), known.rows[side], known.linear[side], 1
        else:
            squares, start, linear, kept = ~holding(state, EMPTY), net.biases[side], 0, 0
        squares = squares or 1  # if nothing changed, swapping a1's row for itself makes the copy
        while squares:
            square = lowest(squares)
            squares &= squares - 1
            old, new = np.uint16(kept * before[square]), np.uint16(state[square])
            linear += net.linear[view, new, square] - net.linear[view, old, square]
            gone, come, end = net.inputs[view, old, square], net.inputs[view, new, square], sums.rows[side]
            for at in range(0, net.width, LANES):
                lanes = swap(read(rows, start + at), read(rows, gone + at), read(rows, come + at))
                write(rows, end + at, lanes)
            start = end
        sums.views[side], sums.linear[side] = view, linear


@inlined
@kernel
def score(net: Record, rows: Array, state: Array, sums: Record) -> int:
    """The network's score for whoever decides."""
    side, total = state[PLAYER] & 1, 0
    for other in range(2):
        start, weights = sums.rows[side ^ other], net.outputs[other]
        for at in range(0, net.width, LANES):
            total += activated_dot(read(rows, start + at), read(rows, weights + at))
    linear = sums.linear[side] - sums.linear[1 - side] + net.tempo
    return (
        total * net.factor + (linear << FRACTION_BITS - LINEAR_BITS) + (1 << FRACTION_BITS - 1)
    ) >> FRACTION_BITS
