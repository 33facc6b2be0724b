"""Giving a game in progress the full board and the graveyards of a long siege.

Short games teach that Black cannot lose once its pieces are out, so neither side would learn to play on.
"""

import numpy as np

from ..layout import EMPTY, SQUARES, Array
from ..pieces import KINDS
from .state import GRAVEYARD, HOME, RESERVE, WHITE_KING, settled_rows

MOST_LOSSES = 0.4, 1.0  # the share of each side's pieces that may die

_CODES = [code for code in range(1, 2 * KINDS + 1) if code != WHITE_KING]


def age(states: Array, share: float, rng: np.random.Generator) -> Array:
    states = states.copy()
    rows = settled_rows(states)
    aged = rows[rng.random(len(rows)) < share]
    states[aged] = _kill_some(_summon_some(states[aged], rng), rng)
    return states


def _summon_some(states: Array, rng: np.random.Generator) -> Array:
    """Each side fills a random share of its empty home squares from its reserve, most often a small one."""
    shares = rng.random((2, len(states))) ** 2
    for code in _CODES:
        side = int(code > KINDS)
        for square in np.flatnonzero(code == HOME):
            possible = (states[:, square] == EMPTY) & (states[:, RESERVE + code] > 0)
            summoned = possible & (rng.random(len(states)) < shares[side])
            states[summoned, square] = code
            states[summoned, RESERVE + code] -= 1
    return states


def _kill_some(states: Array, rng: np.random.Generator) -> Array:
    """Each side loses a random share of its pieces, from the board and from the reserve."""
    shares = rng.random((len(states), 2)) * MOST_LOSSES
    boards = states[:, :SQUARES]
    draws = rng.random(boards.shape)
    for code in _CODES:
        share = shares[:, int(code > KINDS)]
        from_board = (boards == code) & (draws < share[:, None])
        from_reserve = rng.binomial(states[:, RESERVE + code], share)
        boards[from_board] = EMPTY
        states[:, RESERVE + code] -= from_reserve
        states[:, GRAVEYARD + code] += from_board.sum(1) + from_reserve
    return states
