"""The mate with bishop and knight, solved from the rules by retrograde analysis.

It takes up to 33 moves, and succeeds only in two of the corners, which is more than a search can see and
more than self-play teaches. A table is indexed by the squares of the king, the bishop and the knight, and
each of its entries is a set of squares for the bare king.
"""

import functools

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, PLAYER, SQUARES, Array
from ..pieces import KINDS
from ..squares import lowest
from .bitboards import BETWEEN, BIT, H_FILE, KING_STEPS, KNIGHT_JUMPS, bishop_attacks
from .state import BISHOP, KING, KNIGHT

NEVER = 255
_LOWER_RANKS = (1 << 56) - 1


def is_to_move(state: Array) -> bool:
    """Whether the side to move has just these two pieces, against a bare king."""
    board = state[:SQUARES]
    return sorted(board[board != EMPTY].tolist()) == sorted(_codes(int(state[PLAYER])))


def moves_left(states: Array) -> Array:
    """For states in which the bare king is to move: the moves until it is mated, or `NEVER`."""
    codes = np.array([_codes(1 - player) for player in states[:, PLAYER]])
    squares = (states[:, None, :SQUARES] == codes[:, :, None]).argmax(2)
    return solve()[tuple(squares.T)]


@functools.cache
def solve() -> Array:
    """`moves_left`, by the squares of the king, the bishop, the knight and the bare king."""
    moves = np.full((SQUARES,) * 4, NEVER, np.uint8)
    attacked, won, lost = np.zeros((3, SQUARES, SQUARES, SQUARES), np.int64)
    _find_attacks(attacked)
    distance = 0
    while _add_losses(attacked, won, lost, moves, distance):
        _add_wins(attacked, lost, won)
        distance += 1
    return moves


def _codes(side: int) -> list[int]:
    own = [KINDS * side + kind for kind in (KING, BISHOP, KNIGHT)]
    return [*own, KINDS * (1 - side) + KING]


@kernel
def _find_attacks(attacked: Array) -> None:
    for king in range(SQUARES):
        for bishop in range(SQUARES):
            for knight in range(SQUARES):
                diagonals = bishop_attacks(bishop, BIT[king] | BIT[knight])
                attacked[king, bishop, knight] = KING_STEPS[king] | diagonals | KNIGHT_JUMPS[knight]


@kernel
def _add_losses(attacked: Array, won: Array, lost: Array, moves: Array, distance: int) -> bool:
    """The bare king loses if it is mated, or if all its steps lead to `won`. Returns whether any is new."""
    has_grown = False
    for king in range(SQUARES):
        for bishop in range(SQUARES):
            for knight in range(SQUARES):
                if BIT[king] & (BIT[bishop] | BIT[knight]) or bishop == knight:
                    continue
                danger = attacked[king, bishop, knight]
                possible = ~(BIT[king] | BIT[bishop] | BIT[knight] | KING_STEPS[king])
                escapes = _next_to(~danger & ~won[king, bishop, knight])  # by a capture too
                stalemates = ~danger & ~_next_to(~danger)
                new = possible & ~escapes & ~stalemates & ~lost[king, bishop, knight]
                lost[king, bishop, knight] |= new
                has_grown |= new != 0
                while new:
                    moves[king, bishop, knight, lowest(new)] = distance
                    new &= new - 1
    return has_grown


@kernel
def _add_wins(attacked: Array, lost: Array, won: Array) -> None:
    """The pieces win if any move leads to `lost`, which is empty where two of them share a square."""
    for king in range(SQUARES):
        for bishop in range(SQUARES):
            wins = won[king, bishop]
            targets = KING_STEPS[king]
            while targets:
                after = lost[lowest(targets), bishop]
                for knight in range(SQUARES):
                    wins[knight] |= after[knight]
                targets &= targets - 1
            targets = bishop_attacks(bishop, BIT[king])
            while targets:
                after = lost[king, lowest(targets)]
                path = BETWEEN[bishop, lowest(targets)]
                for knight in range(SQUARES):
                    wins[knight] |= 0 if path >> knight & 1 else after[knight]
                targets &= targets - 1
            after = lost[king, bishop]
            for knight in range(SQUARES):
                found = wins[knight]
                targets = KNIGHT_JUMPS[knight]
                while targets:
                    found |= after[lowest(targets)]
                    targets &= targets - 1
                # The side that has just moved is not in check, so it never blocks the bishop.
                occupied = BIT[king] | BIT[bishop] | BIT[knight]
                wins[knight] = found & ~occupied & ~attacked[king, bishop, knight]


@kernel
def _next_to(squares: int) -> int:
    """The squares from which a king steps onto one of these. The masks undo the shifts' sign."""
    beside = (squares & ~H_FILE) << 1 | squares >> 1 & ~H_FILE
    row = squares | beside
    return beside | row << 8 | row >> 8 & _LOWER_RANKS
