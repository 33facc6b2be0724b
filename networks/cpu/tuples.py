"""Tables of patterns, compiled for the CPU. `PatternTables` explains them, and has their twin in torch.

Features are matrices with a row for each cell of each board. A board is computed alone, and gradients are
summed in a fixed order, so outputs are the same bits in any batch, and training repeats bit for bit.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from .lanes import FEW_LANES, add_few
from .sparse import run_kernel

#: A table's rows count this many times. Each is rarely met, and so needs far larger steps than the weights
#: that every position moves, whose ReLUs would die at such a rate.
TABLE_GAIN = 10.0


class Reach(NamedTuple):
    """What a piece on each cell bears on. A pattern is a cell's view through one shape."""

    starts: Array  # (cells + 1,): where each cell's entries begin in the next two
    patterns: Array  # that see the cell
    worths: Array  # what a code of 1 on the cell adds to that pattern's row
    firsts: Array  # (cells * shapes,): each pattern's row on an empty board
    neighbours: Array  # (cells, 9): the cells that see this one at each tap of the convolution, or `cells`

    @staticmethod
    def of(seen: Array, worth: Array, firsts: Array, window: Array) -> "Reach":
        """From the other way round: the cells that each pattern sees, and that each cell's window holds."""
        order = np.argsort(seen.ravel(), kind="stable")
        starts = np.searchsorted(seen.ravel()[order], np.arange(len(seen) + 1))
        tables = starts, order // seen.shape[2], worth.ravel()[order], firsts.ravel(), window[:, ::-1]
        return Reach(*(np.ascontiguousarray(table, np.uint32) for table in tables))


class LookUp(torch.autograd.Function):
    """Where the sides differ, `filters` and `places` hold White's rows and then Black's.

    `table` is too large to be worked out for each side on each call. It then holds the rows that both share,
    and after them those whose sign follows the side.
    """

    @staticmethod
    def forward(
        context: Any,
        table: Tensor,
        filters: Tensor,
        places: Tensor,
        offsets: Tensor,
        planes: Tensor,
        sides: Tensor,
        owners: Tensor,
        reach: Reach,
    ) -> Tensor:
        context.inputs = (
            [weight.shape for weight in (table, filters, places, offsets)],
            planes,
            sides,
            owners,
            reach,
        )
        features = torch.zeros(planes.shape[0] * planes.shape[1], table.shape[1])
        ids = np.empty_like(reach.firsts)
        run_kernel(
            look_up, table, filters, places, offsets, features, planes, sides, owners, ids, reach, False
        )
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shapes, planes, sides, owners, reach = context.inputs
        gradients = [torch.zeros(shape) for shape in shapes]
        run_kernel(
            look_up, *gradients, gradient, planes, sides, owners, np.empty_like(reach.firsts), reach, True
        )
        return *gradients, None, None, None, None


@kernel
def look_up(
    table: Array,
    filters: Array,
    places: Array,
    offsets: Array,
    features: Array,
    planes: Array,
    sides: Array,
    owners: Array,
    ids: Array,
    reach: Reach,
    backward: bool,
) -> None:
    """Features are sums of the weights' rows. So going `backward`, each row sums the features it fed."""
    area = planes.shape[1]
    shapes = len(ids) // area
    taps = reach.neighbours.shape[1]
    by_side = len(places) > area
    signed_rows = len(table) // 2
    one = np.float32(1)
    gain = np.float32(TABLE_GAIN)
    for board in range(len(planes)):
        _find_patterns(planes[board], owners[sides[board]], reach, ids)
        first = board * area
        side = sides[board] * by_side
        signed_gain = np.float32(1 - 2 * side) * gain
        for column in range(0, features.shape[1], FEW_LANES):
            for cell in range(area):
                row = first + cell
                _link(features, row, column, offsets, board, one, backward)
                _link(features, row, column, places, side * area + cell, one, backward)
                for pattern in range(cell * shapes, (cell + 1) * shapes):
                    found = ids[np.uint64(pattern)]
                    _link(features, row, column, table, found, gain, backward)
                    if by_side:
                        _link(features, row, column, table, signed_rows + found, signed_gain, backward)
            for cell in range(area):
                for plane in range(owners.shape[1]):
                    amount = planes[board, cell, plane]
                    first_tap = (side * owners.shape[1] + plane) * taps
                    for tap in range(taps if amount else 0):
                        neighbour = reach.neighbours[cell, tap]
                        if neighbour < area:
                            _link(
                                features,
                                first + neighbour,
                                column,
                                filters,
                                first_tap + tap,
                                amount,
                                backward,
                            )


@kernel
def _link(
    features: Array, cell: int, column: int, weights: Array, row: int, factor: Any, backward: bool
) -> None:
    if backward:
        add_few(weights, row, column, features, cell, factor)
    else:
        add_few(features, cell, column, weights, row, factor)


@kernel
def _find_patterns(planes: Array, owners: Array, reach: Reach, ids: Array) -> None:
    """Each pattern's row of the table. Only the cells that hold a piece cost anything."""
    for pattern in range(len(ids)):
        ids[pattern] = reach.firsts[pattern]
    for cell in range(len(planes)):
        code = 0
        for plane in range(len(owners)):
            code = max(code, owners[plane] * (planes[cell, plane] > 0.5))
        if code:
            for entry in range(reach.starts[cell], reach.starts[cell + 1]):
                ids[reach.patterns[entry]] += code * reach.worths[entry]
