"""A game's board: its shape, where a state holds it, its squares' names, and its text."""

import functools
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..runtime.errors import InputError
from ..runtime.values import whole_number
from .layout import EMPTY, FULL_BOARD, HEADER, Array

MAX_SIDE = 19
FILE_NAMES = "abcdefghijklmnopqrs"
SQUARE_NAME = r"[a-s](?:1[0-9]|[1-9])"

_SMALL_SIDE = FULL_BOARD[0]


@dataclass(frozen=True)
class Grid:
    """`ranks` by `files` squares, or a rhombus of hexagons, whose ranks each lie half a cell further right.

    A square's number is `stride * rank + file`, and its piece is in the column `first + square`. Up to 8 by
    8, a board lies in the corner of the 64 columns that every state begins with. A larger one follows HEADER.
    """

    ranks: int
    files: int
    hexagonal: bool = False

    def __post_init__(self) -> None:
        if (self.ranks, self.files) != (0, 0):
            object.__setattr__(self, "ranks", whole_number("a board's ranks", self.ranks, 1, MAX_SIDE))
            object.__setattr__(self, "files", whole_number("a board's files", self.files, 1, MAX_SIDE))

    @property
    def shape(self) -> tuple[int, int]:
        return self.ranks, self.files

    @cached_property
    def large(self) -> bool:
        return max(self.shape) > _SMALL_SIDE

    @cached_property
    def frame(self) -> tuple[int, int]:
        """The ranks and files that a state has room for."""
        return self.shape if self.large else FULL_BOARD

    @property
    def stride(self) -> int:
        return self.frame[1]

    @cached_property
    def size(self) -> int:
        """The squares that a state has room for."""
        return self.frame[0] * self.frame[1]

    @cached_property
    def first(self) -> int:
        """The column of a1."""
        return HEADER if self.large else 0

    @property
    def end(self) -> int:
        """The first column that is free for the game's own use."""
        return max(HEADER, self.first + self.size)

    @cached_property
    def squares(self) -> Array:
        """The squares' numbers, by rank and file."""
        return np.arange(self.size).reshape(self.frame)[: self.ranks, : self.files]

    @cached_property
    def columns(self) -> Array:
        """The squares' columns, by rank and file. `states[:, grid.columns]` is a batch of boards."""
        return self.first + self.squares

    @cached_property
    def names(self) -> tuple[str, ...]:
        """By a square's number."""
        return tuple(f"{FILE_NAMES[file]}{rank + 1}" for rank, file in np.ndindex(self.frame))

    def board(self, states: Array) -> Array:
        """A view of the piece codes of one state or a batch, by the squares' numbers."""
        return states[..., self.first : self.first + self.size]

    def square(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"{name!r} is not a square from a1 to {self.names[-1]}")
        return self.names.index(name)


NO_BOARD = Grid(0, 0)

Size = Grid | tuple[int, int]


def as_grid(board: Size) -> Grid:
    if isinstance(board, Grid):
        return board
    if not isinstance(board, tuple | list | np.ndarray) or len(board) != 2:
        raise InputError(f"a board is given as (ranks, files) or as a Grid, not as {board!r}")
    return _plain_grid(*board)


_plain_grid = functools.cache(Grid)


def parse_board(text: str, letters: str, size: Size = FULL_BOARD) -> list[int]:
    """Read a board that is written as in FEN.

    Args:
        text: The ranks from the last to the first, with `/` between them.
        letters: A letter for each piece code, after one for an empty square.
        size: `(ranks, files)`, or a `Grid`.

    Returns:
        The piece code on each square, by the square's number.
    """
    grid = as_grid(size)
    rows = text.split("/")
    if len(rows) != grid.ranks:
        raise InputError(f"the board needs {grid.ranks} ranks, and has {len(rows)}")
    board = [EMPTY] * grid.size
    for rank, row in enumerate(reversed(rows)):
        codes = []
        for token in re.findall("(?s)1[0-9]|.", row) if grid.large else row:
            if token[0] in ("123456789" if grid.large else "12345678"):
                codes += [EMPTY] * int(token)
            elif token in letters[1:]:
                codes.append(letters.index(token))
            else:
                raise InputError(f"the board's rank {rank + 1} has {token!r}, which is no piece")
        if len(codes) != grid.files:
            raise InputError(f"the board's rank {rank + 1} has {len(codes)} squares, not {grid.files}")
        first = grid.stride * rank
        board[first : first + grid.files] = codes
    return board


def format_board(board: list[int], letters: str, size: Size = FULL_BOARD) -> str:
    """Write a board as in FEN.

    Args:
        board: The piece code on each square, by the square's number.
        letters: A letter for each piece code, after one for an empty square.
        size: `(ranks, files)`, or a `Grid`.

    Returns:
        The text that `parse_board` reads.
    """
    grid = as_grid(size)
    cells = "".join([letters[code] for code in board[: grid.size]])
    firsts = range(grid.stride * (grid.ranks - 1), -1, -grid.stride)
    text = "/".join([cells[first : first + grid.files] for first in firsts])
    for run in range(grid.files, 0, -1):
        text = text.replace(letters[EMPTY] * run, str(run))
    return text
