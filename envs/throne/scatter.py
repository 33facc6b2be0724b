"""Moving pieces of a game in progress to random squares, so that training meets what self-play would not.

A raid or a siege pays only after a long march, which random actions never make. A piece that is put down near
the throne shows both sides what the march would be worth.
"""

import numpy as np

from ..layout import EMPTY, SQUARES, Array
from ..pieces import KINDS
from .state import RESERVE, THRONE_SQUARE, WHITE_KING, settled_rows

ANOTHER = 0.6  # the chance of one more piece, after each
WHITE_SHARE = 0.65  # of the pieces drawn, since it is White who has to march
KING_SHARE = 0.3  # of the white king's draws that count, since it often ends the game at once
FALL_OFF = 0.3  # a square's chance falls by this much, in logarithms, for each step from the throne

_RANKS, _FILES = np.divmod(np.arange(SQUARES), 8)
_LOG_CHANCES = -FALL_OFF * (abs(_RANKS - _RANKS[THRONE_SQUARE]) + abs(_FILES - _FILES[THRONE_SQUARE]))


def scatter(states: Array, rng: np.random.Generator) -> Array:
    states = states.copy()
    rows = settled_rows(states)
    while count := len(rows):
        codes = rng.integers(1, KINDS + 1, count) + KINDS * (rng.random(count) > WHITE_SHARE)
        counted = (codes != WHITE_KING) | (rng.random(count) < KING_SHARE)
        _put_down(states, rows[counted], codes[counted], rng)
        rows = rows[rng.random(count) < ANOTHER]
    return states


def _put_down(states: Array, rows: Array, codes: Array, rng: np.random.Generator) -> None:
    """Each piece comes from the board, or else from the reserve. The dead stay dead."""
    boards = states[rows, :SQUARES]
    standing = boards == codes[:, None]
    free = boards == EMPTY
    free[codes == WHITE_KING, THRONE_SQUARE] = False
    # The largest of some log-chances plus Gumbel noise is a draw by those chances.
    noise = rng.gumbel(size=boards.shape)
    sources = np.where(standing, noise, -np.inf).argmax(1)
    targets = np.where(free, noise + _LOG_CHANCES, -np.inf).argmax(1)
    lifted = standing.any(1)
    summoned = ~lifted & (states[rows, RESERVE + codes] > 0)
    states[rows[lifted], sources[lifted]] = EMPTY
    states[rows[summoned], RESERVE + codes[summoned]] -= 1
    placed = lifted | summoned
    states[rows[placed], targets[placed]] = codes[placed]
