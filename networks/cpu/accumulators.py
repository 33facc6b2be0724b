"""An NNUE in integers. Its first layer's sums follow a position from move to move.

One flat `int16` array holds rows of the network's width: the first layer's, the output's, and then room for
the sums. So a kernel needs only that array and a record of `LAYOUT`, whose fields say where rows start.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...envs.layout import EMPTY, PLAYER, SQUARES, Array
from ...envs.squares import changed, holding, lowest, size
from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import inlined
from .lanes import LANES
from .short_lanes import activated_dot, read, swap, write

#: A score is `SCALE * atanh(value)`, which is Elo's scale: at 400, the expected points are ten to one.
SCALE = 800 / math.log(10)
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
        (
            "outputs",
            np.int32,
            (SQUARES + 1,),
        ),  # by the count of pieces: for whoever decides, and then the other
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
        width = int(self.layout["width"])
        line = 64
        length = len(self.rows) + 2 * len(sums) * width
        spare = np.empty(length + line, np.int16)
        rows = spare[-spare.ctypes.data % line // spare.itemsize :][:length]
        rows[: len(self.rows)] = self.rows
        sums["rows"] = np.arange(len(self.rows), length, width).reshape(-1, 2)
        sums["views"] = NO_VIEW
        return rows


@kernel
def update(net: Record, rows: Array, before: Array, known: Record, state: Array, sums: Record) -> None:
    """The sums for `state`, from the `known` ones for `before`. With `NO_VIEW` there, it is a fresh pass."""
    were_there = ~holding(before, EMPTY)
    are_there = ~holding(state, EMPTY)
    differing = changed(before, state)
    for side in range(2):
        view = 2 * side + (holding(state, net.focus[side]) & net.far_files != 0)
        if view == known.views[side]:
            gone = differing & were_there
            come = differing & are_there
            start = known.rows[side]
            linear = known.linear[side]
        else:
            gone = 0
            come = are_there
            start = net.biases[side]
            linear = 0
        end = sums.rows[side]
        while True:  # a pass takes one piece away, and puts one down; an empty square's row is all zeros
            left = lowest(gone)
            reached = lowest(come)
            old = np.uint16(before[left] if gone else EMPTY)
            new = np.uint16(state[reached] if come else EMPTY)
            linear += net.linear[view, new, reached] - net.linear[view, old, left]
            old_row = net.inputs[view, old, left]
            new_row = net.inputs[view, new, reached]
            for at in range(0, net.width, LANES):
                lanes = swap(read(rows, start + at), read(rows, old_row + at), read(rows, new_row + at))
                write(rows, end + at, lanes)
            start = end
            gone &= gone - 1
            come &= come - 1
            if not gone | come:
                break
        sums.views[side] = view
        sums.linear[side] = linear


@inlined
@kernel
def score(net: Record, rows: Array, state: Array, sums: Record) -> int:
    """The network's score for whoever decides."""
    side = state[PLAYER] & 1
    outputs = net.outputs[np.uint64(size(~holding(state, EMPTY)))]
    total = 0
    for other in range(2):
        start = sums.rows[side ^ other]
        weights = outputs + other * net.width
        for at in range(0, net.width, LANES):
            total += activated_dot(read(rows, start + at), read(rows, weights + at))
    linear = sums.linear[side] - sums.linear[1 - side] + net.tempo
    return (
        total * net.factor + (linear << FRACTION_BITS - LINEAR_BITS) + (1 << FRACTION_BITS - 1)
    ) >> FRACTION_BITS
