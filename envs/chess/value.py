"""The heuristic value of a position, in hundredths of a pawn. `greedy-v1` reads it, so it is frozen."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import SQUARES, WHITE, Array
from ..pieces import kind_of, oriented
from ..squares import lowest, size
from .bitboards import Boards, other_side, own_king, read_boards
from .state import BISHOP, KNIGHT, PAWN, QUEEN, ROOK

WORTH = np.array([0, 100, 300, 320, 500, 900, 0])  # by kind
HALF_WON = 600  # the lead that is worth 0.5
WINNING_LEAD = 300
ENDGAME_PIECES = 2  # an enemy with no more than these, beside king and pawns, leaves the king free to roam

_FILES = np.arange(SQUARES) % 8
_RANKS = np.arange(SQUARES) // 8
_INNER_FILES = np.minimum(_FILES, 7 - _FILES)
CENTRALITY = _INNER_FILES + np.minimum(_RANKS, 7 - _RANKS)  # from 0 in a corner to 6


def _placement() -> Array:
    """By kind and by square as its owner sees it: a piece's worth, and a little for standing well."""
    table = np.tile(WORTH[:, None], SQUARES)
    table[PAWN] += np.array([0, 0, 3, 8, 18, 40, 80, 0])[_RANKS] + 12 * (_INNER_FILES == 3) * np.clip(
        _RANKS - 1, 0, 2
    )
    table[KNIGHT] += 6 * CENTRALITY - 10 * (_RANKS == 0)
    table[BISHOP] += 3 * CENTRALITY - 15 * (_RANKS == 0)
    table[ROOK] += 3 * _INNER_FILES + 12 * (_RANKS == 6)
    table[QUEEN] += CENTRALITY
    return table


PLACEMENT = _placement()
SHELTER = 30 * np.isin(_FILES, (1, 2, 6)) * (_RANKS == 0) - 20 * _RANKS


@kernel
def value_batch(states: Array, values: Array) -> None:
    for row in range(len(states)):
        boards = read_boards(states[row])
        ahead_by = lead(states[row], boards)
        values[row] = (ahead_by if boards.side == WHITE else -ahead_by) / (abs(ahead_by) + HALF_WON)


@kernel
def lead(state: Array, boards: Boards) -> int:
    """How far `boards.side` is ahead."""
    other = other_side(boards)
    material = _army(state, boards) - _army(state, other)
    return material + _king_play(boards, material) - _king_play(other, -material)


@kernel
def in_endgame(boards: Boards) -> bool:
    """Whether the enemy has too little left to hunt the own king."""
    return size(boards.enemy & ~(boards.pawns | boards.kings)) <= ENDGAME_PIECES


@kernel
def _army(state: Array, boards: Boards) -> int:
    total = 0
    pieces = boards.own
    while pieces:
        square = lowest(pieces)
        total += PLACEMENT[kind_of(state[square]), oriented(boards.side, square)]
        pieces &= pieces - 1
    return total


@kernel
def _king_play(boards: Boards, material: int) -> int:
    """A king hides in the middlegame. In the endgame it takes the centre, or helps to mate."""
    king = own_king(boards)
    enemy_king = own_king(other_side(boards))
    if not in_endgame(boards):
        return SHELTER[oriented(boards.side, king)]
    if material < WINNING_LEAD:
        return 8 * CENTRALITY[king]
    distance = abs((king & 7) - (enemy_king & 7)) + abs((king >> 3) - (enemy_king >> 3))
    return 10 * (14 - distance)
