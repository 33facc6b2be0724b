"""How a state becomes an observation. A game declares its planes, and one kernel fills them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.compile.kernels import kernel
from ..runtime.errors import InputError
from ..runtime.values import whole_number
from .grid import NO_BOARD, Size, as_grid
from .layout import BLACK, FULL_BOARD, NO_SQUARE, PLAYER, Array

Pair = tuple[int, int] | int  # one value for when White observes and one for Black, or the same for both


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

    pieces: Array  # (n, grid.size) uint8: 0 for an empty square, else 1 + the piece's plane
    marks: Array  # (n, marks) int16: each marked square, or NO_SQUARE
    scalars: Array  # (n, scalars) float32: the planes that are the same everywhere


class Encoding:
    """A game's planes, in this order: pieces, marks, `is_black`, flags, counts.

    An observation has shape `(ranks, files, planes)`, or `(1, 1, planes)` without a board. `board` is
    8 by 8 by default, and none if there are no pieces or marks. With `mirror`, Black sees the ranks
    in reverse, in observations and in actions, so rank 0 is always the observer's own. That is the
    default, but for hexagons, which would change their neighbours.

    Two hints help networks, and leave the observation as it is. `focus` is the code of the piece
    that play revolves around, and `symmetric` says whether both sides have the same goal.
    """

    same_for_both = False  # whether the planes are the same whoever observes, but for `is_black`
    signed = False  # whether an observation may hold negative numbers

    def __init__(
        self,
        *,
        pieces: Sequence[Piece] = (),
        marks: Sequence[Mark] = (),
        flags: Sequence[Flag] = (),
        counts: Sequence[Count] = (),
        board: Size | None = None,
        mirror: bool | None = None,
        focus: tuple[int, int] | None = None,
        symmetric: bool = True,
    ) -> None:
        self.pieces = pieces
        self.marks = marks
        self.flags = flags
        self.counts = counts
        self.focus = focus
        self.symmetric = symmetric
        usual_board = FULL_BOARD if pieces or marks else NO_BOARD
        self.grid = grid = as_grid(usual_board if board is None else board)
        if mirror and grid.hexagonal:
            raise InputError(
                "a board of hexagons cannot be mirrored, since its cells would change neighbours"
            )
        self.mirror = not grid.hexagonal if mirror is None else mirror
        ranks, files = self.board = grid.shape
        self.names = (*_names(*pieces, *marks), "is_black", *_names(*flags, *counts))
        self.shape = (ranks or 1, files or 1, len(self.names))
        self.num_spatial = len(pieces) + len(marks)
        self.num_scalars = len(self.names) - self.num_spatial

        # The same declarations as arrays, by observer, for the kernel and for exporters.
        seen = np.tile(np.arange(grid.size).reshape(grid.frame), (2, 1, 1))
        self.cells = seen[0, : self.shape[0], : self.shape[1]].flatten()  # the squares in an observation
        if self.mirror:
            seen[BLACK, :ranks] = seen[0, :ranks][::-1]
        # It turns a square as a side sees it into the real one, and back.
        self.squares = seen.reshape(2, grid.size)
        self.cell_columns = np.ascontiguousarray(grid.first + self.squares[:, self.cells])
        self.piece_codes = _by_observer([piece.code for piece in pieces])
        self.piece_table = np.zeros((2, 1 + self.piece_codes.max(initial=0)), np.uint8)
        self.piece_table[[[0], [1]], self.piece_codes] = 1 + np.arange(len(pieces))
        self.mark_columns = np.array([mark.column for mark in marks], np.int64)
        self.flag_columns = _by_observer([flag.column for flag in flags])
        self.flag_values = _by_observer([flag.value for flag in flags])
        self.count_columns = _by_observer([count.column for count in counts])
        scales = [whole_number(f"the scale of {count.name}", count.scale, 1) for count in counts]
        self.count_scales = np.array(scales, np.float32)
        scalar_tables = self.flag_columns, self.flag_values, self.count_columns, self.count_scales
        places = np.full((2, grid.size), NO_SQUARE)  # of each real square, in an observation
        places[[[0], [1]], self.squares[:, self.cells]] = np.arange(len(self.cells))
        self._view_tables = self.squares, self.piece_table, self.mark_columns, *scalar_tables
        self._tables = self.cell_columns, self.piece_table, self.mark_columns, *scalar_tables, places

    @property
    def has_board(self) -> bool:
        """Whether an observation has planes over rows and columns of cells."""
        return bool(self.num_spatial)

    @property
    def columns(self) -> set[int]:
        """The columns of a state that the planes read, besides the board and `PLAYER`."""
        return set(map(int, (*self.mark_columns, *self.flag_columns.flat, *self.count_columns.flat)))

    def view(self, states: Array) -> View:
        """What whoever decides sees, in compact form."""
        count = len(states)
        view = View(
            np.empty((count, self.grid.size), np.uint8),
            np.empty((count, len(self.marks)), np.int16),
            np.empty((count, self.num_scalars), np.float32),
        )
        _view(states, self._view_tables, self.grid.first, *view)
        return view

    def observe(self, states: Array, observers: Array | None = None) -> Array:
        observations = np.empty((len(states), len(self.cells) * len(self.names)), np.float32)
        sides = np.require(states[:, PLAYER] if observers is None else observers, np.int64, ("C", "W"))
        _observe(states, sides, self._tables, observations)
        return observations.reshape(-1, *self.shape)

    def observe_one(self, state: Array, side: int) -> Array:
        """One observation, for less overhead than a batch of one has."""
        observation = np.empty(self.shape, np.float32)
        _fill(state, side, self._tables, observation.ravel())
        return observation

    def decode(self, observations: Array, states: Array) -> None:
        """Write what each observation shows into its row of `states`, with the observer to decide."""
        rows = np.arange(len(states))[:, None]
        cells = np.nan_to_num(observations).clip(0, 1).reshape(len(states), len(self.cells), len(self.names))
        pieces, marks = np.split(cells[..., : self.num_spatial] > 0.5, [len(self.pieces)], axis=2)
        is_black, flags, counts = np.split(cells[:, 0, self.num_spatial :], [1, 1 + len(self.flags)], axis=1)
        sides = (is_black[:, 0] > 0.5).astype(np.int64)
        squares = self.squares[:, self.cells][sides]
        states[rows, self.cell_columns[sides]] = (pieces * self.piece_codes[sides, None]).max(2, initial=0)
        states[:, self.mark_columns] = np.where(marks.any(1), squares[rows, marks.argmax(1)], NO_SQUARE)
        # Several planes may show one column: counts at several scales, or a flag for each of its values.
        columns = self.flag_columns[sides]
        values = self.flag_values[sides]
        raised = flags > 0.5
        states[rows, columns] = states[rows, self.count_columns[sides]] = 0
        amounts = np.rint(counts * self.count_scales).astype(states.dtype)
        np.maximum.at(states, (rows, self.count_columns[sides]), amounts)
        states[raised.nonzero()[0], columns[raised]] = values[raised]
        for _ in self.flags:  # a column takes the first value that raises none of its lowered flags
            wrong = (states[rows, columns] == values) & ~raised
            states[wrong.nonzero()[0], columns[wrong]] += 1
        states[:, PLAYER] = sides

    def same_planes(self, other: "Encoding") -> bool:
        same_tables = all(map(np.array_equal, self._tables, other._tables))
        return same_tables and (self.names, self.shape, self.grid) == (other.names, other.shape, other.grid)


def _names(*planes: Piece | Mark | Flag | Count) -> list[str]:
    return [plane.name for plane in planes]


def _by_observer(pairs: list[Pair]) -> Array:
    return np.array([np.broadcast_to(pair, 2) for pair in pairs], np.int64).reshape(-1, 2).T.copy()


@kernel
def _view(
    states: Array, tables: tuple[Array, ...], first: int, pieces: Array, marks: Array, scalars: Array
) -> None:
    squares, piece_table, mark_columns = tables[:3]
    for row in range(len(states)):
        state = states[row]
        side = states[row, PLAYER]
        table = piece_table[side]
        real = squares[side]
        for square in range(len(real)):  # unsigned indices spare numba's test for negative ones
            pieces[row, square] = table[np.uint16(state[np.uint16(first + real[square])])]
        for mark in range(len(mark_columns)):
            square = state[mark_columns[mark]]
            marks[row, mark] = real[square] if 0 <= square < len(real) else NO_SQUARE
        _read_scalars(state, side, tables, scalars[row])


@kernel
def _read_scalars(state: Array, side: int, tables: tuple[Array, ...], scalars: Array) -> None:
    flag_columns, flag_values, count_columns, count_scales = tables[3:7]
    flags = flag_columns.shape[1]
    scalars[0] = side == BLACK
    for flag in range(flags):
        scalars[1 + flag] = state[np.uint16(flag_columns[side, flag])] == flag_values[side, flag]
    for count in range(len(count_scales)):
        value = np.float32(state[np.uint16(count_columns[side, count])])
        scale = count_scales[count]
        scalars[np.uint16(1 + flags + count)] = min(value, scale) / scale


@kernel
def _observe(states: Array, sides: Array, tables: tuple[Array, ...], observations: Array) -> None:
    for row in range(len(states)):
        _fill(states[row], sides[row], tables, observations[row])


@kernel
def _fill(state: Array, side: int, tables: tuple[Array, ...], flat: Array) -> None:
    cell_columns, piece_table, mark_columns, flag_columns, _, _, count_scales, places = tables
    planes = len(flat) // cell_columns.shape[1]
    first_scalar = planes - 1 - flag_columns.shape[1] - len(count_scales)
    flat[:first_scalar] = 0
    _read_scalars(state, side, tables, flat[first_scalar:])
    # Copy a1's planes to the other squares in ever longer runs, which is much faster than many short ones.
    done = planes
    while done < len(flat):
        rest = flat[done:]
        for place in range(min(done, len(rest))):
            rest[place] = flat[place]
        done *= 2
    table = piece_table[side]
    columns = cell_columns[side]
    for cell in range(len(columns)):
        plane = table[np.uint16(state[np.uint16(columns[cell])])]
        if plane:
            flat[cell * planes + plane - 1] = 1
    for mark in range(len(mark_columns)):
        square = state[mark_columns[mark]]
        if 0 <= square < places.shape[1] and places[side, square] != NO_SQUARE:
            flat[places[side, square] * planes + first_scalar - len(mark_columns) + mark] = 1
