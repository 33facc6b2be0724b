"""What the states of all games share: a row of integers that starts with a board and three columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError

Array = NDArray[Any]

WHITE = 0
BLACK = 1
SIDES = ("white", "black")

# Columns 0 to 63 hold the piece code on a1, b1, ... h8. `grid.py` says where other boards lie.
FULL_BOARD = (8, 8)  # ranks, files
SQUARES = 64
PLAYER = 64  # who decides now
ENDING = 65  # 0 while the game goes on, then 1 + the ending's place in `Game.endings`
RESULT = 66  # White's reward: +1, -1 or 0
HEADER = 67  # a game's own columns start here

STATE_DTYPE = np.int16
EMPTY = 0
NO_SQUARE = -1
MIRROR = 56  # `square ^ MIRROR` is the same file on the opposite rank
DIE_FACES = 6
USUAL_WIDTH = 512  # columns, for which the sizes of batches are chosen

SQUARE_NAMES = tuple(file + rank for rank in "12345678" for file in "abcdefgh")


def sign(side: Any) -> Any:
    """+1 for White and -1 for Black. Times this, a value for White is one for `side`, and the reverse."""
    return 1 - 2 * side


def deciders_sign(states: Array) -> Array:
    return sign(states[..., PLAYER])


def fewer_if_wide(rows: int, width: int) -> int:
    """`rows`, or as many states of `width` as take the room of so many usual ones."""
    return max(1, rows * USUAL_WIDTH // max(width, USUAL_WIDTH))


def parse_square(name: str) -> int:
    if name not in SQUARE_NAMES:
        raise InputError(f"{name!r} is not a square from a1 to h8")
    return SQUARE_NAMES.index(name)


def parse_side(side: str | int) -> int:
    """`WHITE` or `BLACK`, from a side's name or number."""
    if side in SIDES:
        return SIDES.index(side)
    if side in (WHITE, BLACK):
        return int(side)
    raise InputError(f"a side is 'white' or 'black', not {side!r}")
