"""Chess's 4,672 action indices, which are PettingZoo's. They are part of `chess_v0`, and never change.

An index is `(file * 8 + rank) * 73 + plane`, for the square that the piece leaves as its owner sees it.
The planes are 56 slides (7 lengths of 8 directions), 8 knight's jumps and 9 under-promotions.
"""

import itertools

import numpy as np

from ..actions import NO_ACTION, Action, ActionTable
from ..layout import MIRROR, SQUARE_NAMES, SQUARES
from ..pieces import KINDS
from .bitboards import DIRECTIONS, JUMPS, Offset, walk
from .state import BISHOP, KIND_NAMES, KNIGHT, LETTERS, QUEEN, ROOK

MAX_LEGAL = 218
UNDER_PROMOTIONS = 3

# Each plane's step, and what a pawn becomes if that takes it to the last rank.
_PLANES = [
    *(((x * length, y * length), QUEEN) for length in range(1, 8) for x, y in sorted(DIRECTIONS)),
    *((jump, QUEEN) for jump in JUMPS),
    *(((x, 1), kind) for x in (-1, 0, 1) for kind in (KNIGHT, BISHOP, ROOK)),
]


def _action(source: int, offset: Offset, promotion: int) -> Action:
    under = promotion != QUEEN
    kind = f"promote_{KIND_NAMES[promotion]}" if under else "move"
    targets = walk(source, offset)
    if not targets or (under and source // 8 != 6):
        return Action(None, kind)
    suffix = LETTERS[KINDS + promotion] if under else ""
    white, black = (SQUARE_NAMES[source ^ m] + SQUARE_NAMES[targets[0] ^ m] + suffix for m in (0, MIRROR))
    return Action((white, black), kind, source, targets[0])


TABLE = ActionTable(
    [_action(8 * rank + file, *plane) for file, rank, plane in itertools.product(range(8), range(8), _PLANES)]
)
SOURCE = TABLE.sources
TARGET = TABLE.targets
PROMOTION = np.array([promotion for _, promotion in _PLANES] * SQUARES, np.int8)


def _by_squares(promotion: int) -> np.ndarray:
    index = np.full((SQUARES, SQUARES), NO_ACTION, np.int16)
    actions = np.flatnonzero((promotion == PROMOTION) & (SOURCE >= 0))
    index[SOURCE[actions], TARGET[actions]] = actions
    return index


# By source and target, as the mover sees them. A promotion to a queen is the plain move, and those
# to a bishop and a rook follow the one to a knight.
INDEX = _by_squares(QUEEN)
UNDER_PROMOTION_INDEX = _by_squares(KNIGHT)
