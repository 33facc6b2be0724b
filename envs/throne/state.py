"""Throne's pieces, board geometry and state columns, and the small kernels that read them."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, HEADER, NO_SQUARE, SQUARE_NAMES, SQUARES, Array
from ..pieces import KINDS, kind_of, oriented

# A kind's number is also its level, and the roll that summons it.
PAWN, ROOK, KNIGHT, BISHOP, QUEEN, KING = range(1, 7)
KIND_NAMES = dict(enumerate(("pawn", "rook", "knight", "bishop", "queen", "king"), start=1))
LETTERS = ".PRNBQKprnbqk"  # by piece code
WHITE_KING = KING
BLACK_KING = KINDS + KING
SET_SIZE = np.array([0, 8, 2, 2, 2, 1, 1])  # by kind: the most in an army
FULL_ARMY = "KQRRBBNNPPPPPPPP"
ROOK_DEFENCE = 5
ACTIONS_PER_TURN = 3
THRONE_SQUARE = SQUARE_NAMES.index("e8")

ENDINGS = ("throne", "regicide", "limit")
THRONE = 1
REGICIDE = 2
LIMIT = 3

# Columns after the shared header.
MOVER = HEADER  # whose turn it is, which is not who decides during a sacrifice choice
ACTIONS_LEFT = HEADER + 1
TURNS_LEFT = HEADER + 2  # counting the current one
ENTERING = HEADER + 3  # the kind of the mover's piece that waits to be placed, or EMPTY
WOUNDED = HEADER + 4  # the square of a piece that lost a fight and may yet be saved, or NO_SQUARE
HOLDING = HEADER + 5  # + side
GRAVEYARD = HOLDING + 1  # + piece code, which starts at 1
RESERVE = GRAVEYARD + 2 * KINDS  # + piece code
WIDTH = RESERVE + 2 * KINDS + 1

# The rule options as the kernels get them: an array of flags, with these places.
DRAW_ON_LIMIT, CHEAP_FAILED_SUMMON, SWAP, CONVERT_ADJACENT, KNIGHT_TURNS, COUNTERATTACK, NEEDS_KING = range(7)
FLAGS = (  # each is set if that rule has that value
    ("on_limit", "draw"),
    ("failed_summon", "action"),
    ("sacrifice", "swap"),
    ("convert_range", "adjacent"),
    ("knight_turns", True),
    ("counterattack", True),
    ("black_needs_king", True),
)

# As (files, ranks). The first four are the single steps, and the rest are a knight's double steps.
DIRECTIONS = 4
_STEPS = (0, 1), (0, -1), (1, 0), (-1, 0)
OFFSETS = (*_STEPS, (0, 2), (0, -2), (2, 0), (-2, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))


def shifted(square: int, offset: tuple[int, int]) -> int:
    file = square % 8 + offset[0]
    rank = square // 8 + offset[1]
    return 8 * rank + file if 0 <= file < 8 and 0 <= rank < 8 else NO_SQUARE


NEIGHBOURS = np.array([[shifted(square, offset) for offset in OFFSETS] for square in range(SQUARES)], np.int8)

# The piece code whose home each square is, or EMPTY.
HOME = np.array([LETTERS.index(c) for c in "RNBQKBNR" + "P" * 8 + "." * 32 + "p" * 8 + "rnbqkbnr"], np.int8)
HOME_SQUARES = 16  # for each side, on its first two ranks


def settled_rows(states: Array) -> Array:
    """The rows in which no choice is pending. Moving pieces in the others could leave it without options."""
    return np.flatnonzero((states[:, ENTERING] == EMPTY) & (states[:, WOUNDED] == NO_SQUARE))


@kernel
def distance(first: int, second: int) -> int:
    return abs((first & 7) - (second & 7)) + abs((first >> 3) - (second >> 3))


@kernel
def on_board(state: Array, code: int) -> int:
    """How many of a piece stand on the board. They are counted, so that no kernel needs the armies."""
    count = np.int16(0)
    for square in range(SQUARES):
        count = np.int16(count + (state[square] == code))
    return int(count)


@kernel
def find(state: Array, code: int) -> int:
    """The first square that holds a piece, or NO_SQUARE."""
    for square in range(SQUARES):
        if state[square] == code:
            return square
    return NO_SQUARE


@kernel
def empty_homes(state: Array, code: int) -> tuple[int, int]:
    """How many of a piece's home squares are empty, and one of those."""
    count = 0
    found = NO_SQUARE
    for place in range(HOME_SQUARES):
        square = oriented(int(code > KINDS), place)
        if HOME[square] == code and state[square] == EMPTY:
            count = count + 1
            found = square
    return count, found


@kernel
def can_be_saved(state: Array, square: int) -> bool:
    """Whether a pawn may die in place of the piece on `square`."""
    kind = kind_of(state[square])
    pawns = on_board(state, state[square] - kind + PAWN)
    return kind != KING and pawns > int(kind == PAWN)
