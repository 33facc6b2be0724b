"""Sets of squares as the bits of an `int64`, from a1 up, and the squares that pieces attack."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from ...runtime.compile.kernels import kernel
from ..layout import BLACK, EMPTY, PLAYER, SQUARES, WHITE, Array
from ..pieces import KINDS, kind_of
from ..squares import lowest
from .state import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK

Offset = tuple[int, int]  # files, ranks

EVERYWHERE = -1
BIT = 1 << np.arange(SQUARES, dtype=np.int64)

# The first four lead to higher squares, and the last four are their opposites.
NORTH, EAST, NORTH_EAST, NORTH_WEST = range(4)
OPPOSITE = 4
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (-1, 1), (0, -1), (-1, 0), (-1, -1), (1, -1))
JUMPS = tuple((x, y) for x, y in itertools.product(range(-2, 3), repeat=2) if abs(x * y) == 2)


def walk(square: int, offset: Offset) -> list[int]:
    """The squares that repeating a step reaches, up to the edge."""
    places = ((square % 8 + n * offset[0], square // 8 + n * offset[1]) for n in range(1, 8))
    return [8 * rank + file for file, rank in places if 0 <= file < 8 and 0 <= rank < 8]


def bits_of(squares: Iterable[int]) -> int:
    return sum(int(BIT[square]) for square in squares)


def _steps(offsets: Iterable[Offset]) -> Array:
    rows = [[bits_of(walk(square, offset)[:1]) for square in range(SQUARES)] for offset in offsets]
    return np.bitwise_or.reduce(np.array(rows, np.int64))


def _lines() -> tuple[Array, Array, Array]:
    rays = np.zeros((len(DIRECTIONS), SQUARES), np.int64)
    between, toward = np.zeros((2, SQUARES, SQUARES), np.int64)
    for (direction, offset), square in itertools.product(enumerate(DIRECTIONS), range(SQUARES)):
        ray = walk(square, offset)
        rays[direction, square] = toward[square, ray] = bits_of(ray)
        between[square, ray] = [bits_of(ray[:length]) for length in range(len(ray))]
    return rays, between, toward


KING_STEPS = _steps(DIRECTIONS)
KNIGHT_JUMPS = _steps(JUMPS)
PAWN_ATTACKS = np.array([_steps(((-1, forward), (1, forward))) for forward in (1, -1)])  # by side
# RAYS[direction, a] leads from a to the edge, and TOWARD[a, b] is the ray from a that holds b.
RAYS, BETWEEN, TOWARD = _lines()
A_FILE, H_FILE = (bits_of(range(file, SQUARES, 8)) for file in (0, 7))
DARK_SQUARES = bits_of(square for square in range(SQUARES) if (square + square // 8) % 2 == 0)


class Boards(NamedTuple):
    """A board as sets of squares. `own` is the pieces of `side`, and the kinds hold both colours."""

    side: int
    own: int
    enemy: int
    pawns: int
    knights: int
    diagonal: int  # bishops and queens
    straight: int  # rooks and queens
    kings: int


@kernel
def highest(bits: int) -> int:
    return (63 - leading_zeros(bits)) & 63


@kernel
def read_boards(state: Array) -> Boards:
    """The board from the side of whoever moves."""
    occupied = black = pawns = knights = diagonal = straight = 0
    for square in range(SQUARES):
        code = state[square]
        bit = BIT[square]
        kind = kind_of(code)
        occupied |= bit if code != EMPTY else 0
        black |= bit if code > KINDS else 0
        pawns |= bit if kind == PAWN else 0
        knights |= bit if kind == KNIGHT else 0
        diagonal |= bit if (kind == BISHOP) | (kind == QUEEN) else 0
        straight |= bit if (kind == ROOK) | (kind == QUEEN) else 0
    kings = occupied & ~(pawns | knights | diagonal | straight)
    side = BLACK if state[PLAYER] else WHITE
    own = black if side == BLACK else occupied ^ black
    return Boards(side, own, occupied ^ own, pawns, knights, diagonal, straight, kings)


@kernel
def other_side(boards: Boards) -> Boards:
    side, own, enemy, pawns, knights, diagonal, straight, kings = boards
    return Boards(1 - side, enemy, own, pawns, knights, diagonal, straight, kings)


@kernel
def own_pieces(boards: Boards, kind: int) -> int:
    queens = boards.diagonal & boards.straight
    by_kind = (0, boards.pawns, boards.knights, boards.diagonal ^ queens, boards.straight ^ queens, queens)
    return boards.own & (boards.kings if kind == KING else by_kind[kind])


@kernel
def own_king(boards: Boards) -> int:
    return lowest(boards.own & boards.kings)


@kernel
def _slide(direction: int, square: int, occupied: int) -> int:
    """Both ways along a line, up to and including the first piece."""
    # The corners h8 and a1 stand in where no piece blocks: no ray goes on from them.
    up = RAYS[direction, square]
    down = RAYS[direction + OPPOSITE, square]
    up ^= RAYS[direction, lowest(up & occupied | BIT[SQUARES - 1])]
    down ^= RAYS[direction + OPPOSITE, highest(down & occupied | BIT[0])]
    return up | down


@kernel
def bishop_attacks(square: int, occupied: int) -> int:
    return _slide(NORTH_EAST, square, occupied) | _slide(NORTH_WEST, square, occupied)


@kernel
def rook_attacks(square: int, occupied: int) -> int:
    return _slide(NORTH, square, occupied) | _slide(EAST, square, occupied)


@kernel
def attacks(side: int, kind: int, square: int, occupied: int) -> int:
    """The squares that a piece attacks or defends."""
    if kind == PAWN:
        return PAWN_ATTACKS[side, square]
    if kind == KNIGHT:
        return KNIGHT_JUMPS[square]
    if kind == KING:
        return KING_STEPS[square]
    diagonal = bishop_attacks(square, occupied) if kind != ROOK else 0
    return diagonal | (rook_attacks(square, occupied) if kind != BISHOP else 0)


@kernel
def attackers(boards: Boards, square: int, occupied: int) -> int:
    """The enemy's pieces that would attack a square, if only `occupied` held pieces."""
    found = (
        PAWN_ATTACKS[boards.side, square] & boards.pawns
        | KNIGHT_JUMPS[square] & boards.knights
        | KING_STEPS[square] & boards.kings
        | bishop_attacks(square, occupied) & boards.diagonal
        | rook_attacks(square, occupied) & boards.straight
    )
    return found & boards.enemy & occupied


@kernel
def attacked(boards: Boards) -> int:
    """All the squares that the enemy attacks or defends."""
    occupied = boards.own | boards.enemy
    pawns = boards.pawns & boards.enemy  # none stands on h8, so the shifts bring in no sign
    if boards.side == WHITE:
        found = (pawns & ~A_FILE) >> 9 | (pawns & ~H_FILE) >> 7
    else:
        found = (pawns & ~A_FILE) << 7 | (pawns & ~H_FILE) << 9
    found |= KING_STEPS[lowest(boards.kings & boards.enemy)]
    knights = boards.knights & boards.enemy
    while knights:
        found |= KNIGHT_JUMPS[lowest(knights)]
        knights &= knights - 1
    diagonal = boards.diagonal & boards.enemy
    while diagonal:
        found |= bishop_attacks(lowest(diagonal), occupied)
        diagonal &= diagonal - 1
    straight = boards.straight & boards.enemy
    while straight:
        found |= rook_attacks(lowest(straight), occupied)
        straight &= straight - 1
    return found


@kernel
def checkers(boards: Boards) -> int:
    return attackers(boards, own_king(boards), boards.own | boards.enemy)
