"""Chess's pieces and state columns, and the small kernels that read them."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import HEADER, SQUARE_NAMES
from ..pieces import oriented

PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(1, 7)
KIND_NAMES = dict(enumerate(("pawn", "knight", "bishop", "rook", "queen", "king"), start=1))
LETTERS = ".PNBRQKpnbrqk"  # by piece code
SET_SIZE = np.array([0, 8, 2, 2, 2, 1, 1])  # by kind

ENDINGS = ("checkmate", "stalemate", "insufficient_material", "fifty_moves", "threefold_repetition")
CHECKMATE, STALEMATE, INSUFFICIENT_MATERIAL, FIFTY_MOVES, THREEFOLD_REPETITION = range(1, 6)
CLOCK_LIMIT = 100  # fifty moves by each side
MAX_COUNT = 32_767  # where the clock and the move's number stop, as a column holds no more

# The castling rights, in FEN's order. A side's are `WINGS * side` and the next.
CASTLING_LETTERS = "KQkq"
WING_NAMES = ("kingside", "queenside")
WINGS = len(WING_NAMES)
KING_FROM, KING_TO, ROOK_FROM, ROOK_TO = (
    np.array([SQUARE_NAMES.index(name) for name in names.split()])
    for names in ("e1 e1 e8 e8", "g1 c1 g8 c8", "h1 a1 h8 a8", "f1 d1 f8 d8")
)

# Columns after the shared header.
CASTLING = HEADER  # + right
EN_PASSANT = CASTLING + 2 * WINGS  # the square on which a pawn can legally capture so, or NO_SQUARE
CLOCK = EN_PASSANT + 1  # plies since the last capture or pawn move
MOVE_NUMBER = CLOCK + 1
REPETITIONS = MOVE_NUMBER + 1  # how often this position has stood before
CAPTURED = REPETITIONS  # + QUEEN * side + kind, which starts at 1; no king is captured
HISTORY = CAPTURED + 2 * QUEEN + 1  # the moves since the last irreversible one, newest first, then zeros
WIDTH = HISTORY + CLOCK_LIMIT


@kernel
def rank_for(side: int, square: int) -> int:
    """From 0 on a side's own back rank to 7 where its pawns promote."""
    return oriented(side, square) >> 3


@kernel
def ahead(side: int, square: int) -> int:
    """The next square in the direction of a side's pawns."""
    return square + 8 - 16 * side


@kernel
def pack_move(kind: int, source: int, target: int) -> int:
    """A reversible move as an entry of the history, which is never 0."""
    return kind << 12 | source << 6 | target


@kernel
def unpack_move(entry: int) -> tuple[int, int, int]:
    return entry >> 12, entry >> 6 & 63, entry & 63
