"""How a state becomes an observation. A game declares its planes, and one kernel fills them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.kernels import kernel
from .layout import BLACK, MIRROR, NO_SQUARE, PLAYER, SQUARES, Array

Pair = tuple[int, int]  # one value for when White observes, and one for when Black does


class Piece(NamedTuple):
    """1 on the squares that hold `code`."""

    name: str
    code: Pair


class Mark(NamedTuple):
    """1 on the square whose number is in `column`, unless that is `NO_SQUARE`."""

    name: str
    column: int


class Flag(NamedTuple):
    """1 everywhere if `column` holds `value`."""

    name: str
    column: Pair
    value: Pair


class Count(NamedTuple):
    """`min(column, scale) / scale` everywhere."""

    name: str
    column: Pair
    scale: int


class View(NamedTuple):
    """A batch of observations without their repetition, which is what the fast networks read."""

    pieces: Array  # (n, 64) uint8: 0 for an empty square, else 1 + the piece's plane
    marks: Array  # (n, marks) int16: each marked square, or NO_SQUARE
    scalars: Array  # (n, scalars) float32: the planes that are the same everywhere


class Encoding:
    """A game's planes, in this order: pieces, marks, `is_black`, flags, counts.

    An observation has shape `(8, 8, planes)` and is indexed by rank, file and plane. Black sees the
    ranks mirrored, so rank 0 is always the observer's own.

    Two hints help networks, and leave the observation as it is. `focus` is the code of the piece
    that play revolves around, and `symmetric` says whether both sides have the same goal.
    """

    def __init__(
        self,
        *,
        pieces: Sequence[Piece],
        marks: Sequence[Mark] = (),
        flags: Sequence[Flag] = (),
        counts: Sequence[Count] = (),
        focus: Pair | None = None,
        symmetric: bool = True,
    ) -> None:
        self.pieces, self.marks, self.flags, self.counts = pieces, marks, flags, counts
        self.focus, self.symmetric = focus, symmetric
        self.names = (*_names(*pieces, *marks), "is_black", *_names(*flags, *counts))
        self.shape = (8, 8, len(self.names))
        self.num_spatial = len(pieces) + len(marks)
        self.num_scalars = len(self.names) - self.num_spatial

        # The same declarations as arrays, by observer, for the kernel and for exporters.
        self.piece_table = np.zeros((2, 1 + max(max(piece.code) for piece in pieces)), np.uint8)
        for plane, piece in enumerate(pieces):
            self.piece_table[(0, 1), piece.code] = 1 + plane
        self.mark_columns = np.array([mark.column for mark in marks], np.int64)
        self.flag_columns = _by_observer([flag.column for flag in flags])
        self.flag_values = _by_observer([flag.value for flag in flags])
        self.count_columns = _by_observer([count.column for count in counts])
        self.count_scales = np.array([count.scale for count in counts], np.float32)

    def view(self, states: Array, observers: Array | None = None) -> View:
        """What `observers` see, in compact form. By default that is whoever decides."""
        count = len(states)
        view = View(
            np.empty((count, SQUARES), np.uint8),
            np.empty((count, len(self.marks)), np.int16),
            np.empty((count, self.num_scalars), np.float32),
        )
        observers = np.array(states[:, PLAYER] if observers is None else observers, np.int64)
        _view_board(states, observers, self.piece_table, self.mark_columns, view.pieces, view.marks)
        tables = self.flag_columns, self.flag_values, self.count_columns, self.count_scales
        _view_scalars(states, observers, *tables, view.scalars)
        return view

    def observe(self, states: Array, observers: Array | None = None) -> Array:
        observations = np.empty((len(states), SQUARES * len(self.names)), np.float32)
        _spread(*self.view(states, observers), observations)
        return observations.reshape(-1, *self.shape)


def _names(*planes: Piece | Mark | Flag | Count) -> list[str]:
    return [plane.name for plane in planes]


def _by_observer(pairs: list[Pair]) -> Array:
    return np.array(pairs, np.int64).reshape(-1, 2).T.copy()


@kernel
def _view_board(
    states: Array, observers: Array, piece_table: Array, mark_columns: Array, pieces: Array, marks: Array
) -> None:
    for row in range(len(states)):
        state, table = states[row], piece_table[observers[row]]
        mirror = MIRROR * observers[row]
        for square in range(SQUARES):
            pieces[row, square] = table[np.uint16(state[np.uint16(square ^ mirror)])]
        for mark in range(len(mark_columns)):
            square = state[mark_columns[mark]]
            marks[row, mark] = NO_SQUARE if square == NO_SQUARE else square ^ mirror


@kernel
def _view_scalars(
    states: Array,
    observers: Array,
    flag_columns: Array,
    flag_values: Array,
    count_columns: Array,
    count_scales: Array,
    scalars: Array,
) -> None:
    first_count = 1 + flag_columns.shape[1]
    for row in range(len(states)):
        state, side = states[row], observers[row]
        scalars[row, 0] = side == BLACK
        for flag in range(flag_columns.shape[1]):
            scalars[row, 1 + flag] = state[flag_columns[side, flag]] == flag_values[side, flag]
        for count in range(len(count_scales)):
            value, scale = np.float32(state[count_columns[side, count]]), count_scales[count]
            scalars[row, first_count + count] = min(value, scale) / scale


@kernel
def _spread(pieces: Array, marks: Array, scalars: Array, observations: Array) -> None:
    num_planes = observations.shape[1] // SQUARES
    first_scalar = num_planes - scalars.shape[1]
    first_mark = first_scalar - marks.shape[1]
    for row in range(len(observations)):
        cells = observations[row]
        for plane in range(num_planes):
            cells[plane] = scalars[row, plane - first_scalar] if plane >= first_scalar else 0
        # Copy a1's planes to the other squares in ever longer runs, which is much faster than 63 short ones.
        done = num_planes
        while done < len(cells):
            rest = cells[done:]
            for cell in range(done):
                rest[cell] = cells[cell]
            done *= 2
        for square in range(SQUARES):
            if pieces[row, square]:
                cells[square * num_planes + pieces[row, square] - 1] = 1
        for mark in range(marks.shape[1]):
            if marks[row, mark] != NO_SQUARE:
                cells[marks[row, mark] * num_planes + first_mark + mark] = 1
