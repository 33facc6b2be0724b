"""Mates in one."""

from ...runtime.compile.kernels import kernel
from ..actions import NO_ACTION
from ..layout import ENDING, Array
from ..pieces import kind_of, oriented
from .actions import SOURCE, TARGET
from .bitboards import BIT, TOWARD, Boards, attacks, other_side, own_king, read_boards
from .legal import list_moves
from .rules import play
from .state import CHECKMATE, EN_PASSANT, KING, PAWN, rank_for


@kernel
def find_batch(states: Array, moves: Array, after: Array, found: Array) -> None:
    for row in range(len(states)):
        found[row] = find_mate(states[row], moves, after)


@kernel
def find_mate(state: Array, moves: Array, after: Array) -> int:
    """A move that mates, or NO_ACTION. `moves` and `after` are room to work in."""
    if state[ENDING]:
        return NO_ACTION
    boards = read_boards(state)
    for slot in range(list_moves(state, moves)):
        if _may_check(state, boards, moves[slot]):
            play(state, moves[slot], after)
            if after[ENDING] == CHECKMATE:
                return moves[slot]
    return NO_ACTION


@kernel
def _may_check(state: Array, boards: Boards, action: int) -> bool:
    """Rules out most moves without playing them."""
    side = boards.side
    king = own_king(other_side(boards))
    source = oriented(side, SOURCE[action])
    target = oriented(side, TARGET[action])
    kind = kind_of(state[source])
    if TOWARD[king, source]:  # it may uncover a check
        return True
    if kind == KING:
        return abs(target - source) == 2
    if kind == PAWN and (target == state[EN_PASSANT] or rank_for(side, target) == 7):
        return True
    return attacks(side, kind, target, boards.own | boards.enemy) & BIT[king] != 0
