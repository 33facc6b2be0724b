"""What a chess player counts in a position. Reports use it, and no agent does."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import SQUARE_NAMES, SQUARES, Array
from ..squares import lowest, size
from .bitboards import (
    BIT,
    KING_STEPS,
    Boards,
    attacks,
    bits_of,
    checkers,
    other_side,
    own_king,
    own_pieces,
    read_boards,
)
from .greedy import worst_exchange
from .state import BISHOP, KING, KNIGHT, PAWN, rank_for

_POINTS = np.array([0, 1, 3, 3, 5, 9, 0])  # by kind

MEASURES = (
    "material lead in pawns",
    "developed knights and bishops",
    "mobility of the pieces",
    "attacks on the centre",
    "pawns next to the king",
    "doubled pawns",
    "isolated pawns",
    "passed pawns",
)
LEAD, DEVELOPED, MOBILITY, CENTRAL, SHELTER, DOUBLED, ISOLATED, PASSED = range(len(MEASURES))

_CENTRE = bits_of(map(SQUARE_NAMES.index, ("d4", "e4", "d5", "e5")))
# By square: its file, and the two files beside it. By side and square: all that lies ahead.
_FILES = np.arange(SQUARES) % 8
_RANKS = np.arange(SQUARES) // 8
_FILE, _BESIDE = ((abs(_FILES - _FILES[:, np.newaxis]) == apart) @ BIT for apart in (0, 1))
_AHEAD = np.array([(forward * (_RANKS - _RANKS[:, np.newaxis]) > 0) @ BIT for forward in (1, -1)])


def measure(states: Array) -> dict[str, Array]:
    counts = np.zeros((len(states), 2, len(MEASURES)), np.int64)
    _measure_batch(np.ascontiguousarray(states), counts)
    counts[..., LEAD] -= counts[:, ::-1, LEAD]
    return dict(zip(MEASURES, counts.transpose(2, 0, 1), strict=True))


def find_threats(states: Array) -> tuple[Array, Array]:
    """Of the side that has just moved: whether it gives check, and what an exchange could cost it."""
    checks = np.empty(len(states), np.bool_)
    at_stake = np.empty(len(states), np.int64)
    _threats_batch(np.ascontiguousarray(states), checks, at_stake)
    return checks, at_stake


@kernel
def _measure_batch(states: Array, counts: Array) -> None:
    for row in range(len(states)):
        mover = read_boards(states[row])
        for boards in (mover, other_side(mover)):
            _measure(boards, counts[row, boards.side])


@kernel
def _measure(boards: Boards, counts: Array) -> None:
    pawns = own_pieces(boards, PAWN)
    counts[SHELTER] = size(KING_STEPS[own_king(boards)] & pawns)
    for kind in range(PAWN, KING):
        pieces = own_pieces(boards, kind)
        while pieces:
            square = lowest(pieces)
            pieces &= pieces - 1
            reach = attacks(boards.side, kind, square, boards.own | boards.enemy)
            counts[LEAD] += _POINTS[kind]
            counts[CENTRAL] += size(reach & _CENTRE)
            if kind == PAWN:
                ahead = _AHEAD[boards.side, square] & boards.pawns
                counts[DOUBLED] += ahead & _FILE[square] & pawns != 0
                counts[ISOLATED] += _BESIDE[square] & pawns == 0
                counts[PASSED] += ahead & (_FILE[square] | _BESIDE[square] & boards.enemy) == 0
            else:
                counts[MOBILITY] += size(reach & ~boards.own)
                counts[DEVELOPED] += KNIGHT <= kind <= BISHOP and rank_for(boards.side, square) > 0


@kernel
def _threats_batch(states: Array, checks: Array, at_stake: Array) -> None:
    for row in range(len(states)):
        boards = read_boards(states[row])
        checks[row] = checkers(boards) != 0
        at_stake[row] = worst_exchange(states[row], other_side(boards))
