"""What a move does, and how a game ends."""

from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import inlined
from ..layout import BLACK, EMPTY, ENDING, NO_SQUARE, PLAYER, RESULT, Array
from ..pieces import kind_of, oriented, piece
from ..squares import size
from .actions import PROMOTION, SOURCE, TARGET
from .bitboards import BIT, DARK_SQUARES, Boards, checkers, other_side, own_pieces, read_boards
from .legal import can_move, en_passant_sources
from .state import (
    CAPTURED,
    CASTLING,
    CHECKMATE,
    CLOCK,
    CLOCK_LIMIT,
    EN_PASSANT,
    FIFTY_MOVES,
    HISTORY,
    INSUFFICIENT_MATERIAL,
    KING,
    KING_FROM,
    KNIGHT,
    MAX_COUNT,
    MOVE_NUMBER,
    PAWN,
    QUEEN,
    REPETITIONS,
    ROOK,
    ROOK_FROM,
    ROOK_TO,
    SET_SIZE,
    STALEMATE,
    THREEFOLD_REPETITION,
    WINGS,
    ahead,
    pack_move,
    rank_for,
    unpack_move,
)

# By castling right: the squares from or to which any move ends it.
_CASTLING_SQUARES = BIT[KING_FROM] | BIT[ROOK_FROM]


@kernel
def apply_batch(states: Array, actions: Array, after: Array) -> None:
    for row in range(len(states)):
        play(states[row], actions[row], after[row])


@kernel
def reopen_batch(states: Array) -> None:
    for row in range(len(states)):
        reopen(states[row])


@kernel
def reopen(state: Array) -> None:
    if state[ENDING] and can_move(state, read_boards(state)):
        state[ENDING] = 0


@kernel
def play(state: Array, action: int, after: Array) -> Boards:
    """Writes the state after a legal move to `after`, and returns its board."""
    side = state[PLAYER]
    source = oriented(side, SOURCE[action])
    target = oriented(side, TARGET[action])
    for column in range(HISTORY):
        after[column] = state[column]
    after[MOVE_NUMBER] = min(state[MOVE_NUMBER] + (side == BLACK), MAX_COUNT)
    if not move(after, action):
        for age in range(CLOCK_LIMIT):
            after[HISTORY + age] = 0
    else:
        after[HISTORY] = pack_move(kind_of(state[source]), source, target)
        for age in range(1, CLOCK_LIMIT):
            after[HISTORY + age] = state[HISTORY + age - 1]
    return judge(after)


@inlined
@kernel
def move(state: Array, action: int) -> bool:
    """Changes the columns up to the clock in place. Returns whether an earlier position can come again."""
    side = state[PLAYER]
    source = oriented(side, SOURCE[action]) & 63
    target = oriented(side, TARGET[action]) & 63
    is_pawn = kind_of(state[source]) == PAWN
    could_take = state[EN_PASSANT] != NO_SQUARE
    progress = is_pawn or state[target] != EMPTY
    _move_pieces(state, source, target, PROMOTION[action])
    lost_right = _end_castling_rights(state, BIT[source] | BIT[target])
    state[EN_PASSANT] = ahead(side, source) if is_pawn and abs(target - source) == 16 else NO_SQUARE
    state[CLOCK] = 0 if progress else min(state[CLOCK] + 1, MAX_COUNT)
    state[PLAYER] = 1 - side
    return not (progress or lost_right or could_take)


@kernel
def _move_pieces(state: Array, source: int, target: int, promotion: int) -> None:
    side = state[PLAYER]
    kind = kind_of(state[source])
    state[source], state[target] = EMPTY, state[source]
    if kind == PAWN and target == state[EN_PASSANT]:
        state[ahead(1 - side, target)] = EMPTY
    elif kind == PAWN and rank_for(side, target) == 7:
        state[target] = piece(side, promotion)
    elif kind == KING and abs(target - source) == 2:
        right = WINGS * side + (target < source)
        state[ROOK_FROM[right]] = EMPTY
        state[ROOK_TO[right]] = piece(side, ROOK)


@kernel
def _end_castling_rights(state: Array, touched: int) -> bool:
    lost = False
    for right in range(2 * WINGS):
        if state[CASTLING + right] and _CASTLING_SQUARES[right] & touched:
            state[CASTLING + right] = 0
            lost = True
    return lost


@kernel
def judge(state: Array) -> Boards:
    """Fills the columns that follow from the others, and returns the board."""
    boards = read_boards(state)
    # A capture that cannot be made does not set a position apart.
    if state[EN_PASSANT] != NO_SQUARE and not en_passant_sources(boards, state[EN_PASSANT]):
        state[EN_PASSANT] = NO_SQUARE
    _count_captured(state, boards)
    _count_captured(state, other_side(boards))
    state[REPETITIONS] = _count_repetitions(state)
    state[ENDING] = _ending(state, boards)
    state[RESULT] = 2 * boards.side - 1 if state[ENDING] == CHECKMATE else 0
    return boards


@kernel
def _ending(state: Array, boards: Boards) -> int:
    stuck = not can_move(state, boards)
    if stuck and checkers(boards):
        return CHECKMATE
    if nobody_can_mate(boards):
        return INSUFFICIENT_MATERIAL
    if stuck:
        return STALEMATE
    if state[CLOCK] >= CLOCK_LIMIT:
        return FIFTY_MOVES
    return THREEFOLD_REPETITION if state[REPETITIONS] >= 2 else 0


@kernel
def nobody_can_mate(boards: Boards) -> bool:
    """Beside the kings there is one knight, or only bishops on squares of one colour."""
    if boards.pawns or boards.straight:
        return False
    if boards.knights:
        return size(boards.knights | boards.diagonal) == 1
    return not boards.diagonal & DARK_SQUARES or not boards.diagonal & ~DARK_SQUARES


@kernel
def _count_captured(state: Array, boards: Boards) -> None:
    """Counts what a side lacks of its set. A piece beyond the set stands for a promoted pawn."""
    first = CAPTURED + QUEEN * boards.side
    promoted = 0
    for kind in range(KNIGHT, KING):
        missing = SET_SIZE[kind] - size(own_pieces(boards, kind))
        state[first + kind] = max(missing, 0)
        promoted += max(-missing, 0)
    state[first + PAWN] = SET_SIZE[PAWN] - size(own_pieces(boards, PAWN)) - promoted


@kernel
def _count_repetitions(state: Array) -> int:
    """Takes the history back move by move, and counts how often the board is as it is now.

    A square's content is four bits: three for the kind, and one for the colour. Each of the sets
    below holds the squares on which one of those bits differs from now, so the count is exact.
    """
    count = ones = twos = fours = colours = 0
    for age in range(CLOCK_LIMIT):
        if not state[HISTORY + age]:
            break
        kind, source, target = unpack_move(state[HISTORY + age])
        squares = BIT[source] | BIT[target]
        own_move = age & 1
        ones ^= squares if kind & 1 else 0
        twos ^= squares if kind & 2 else 0
        fours ^= squares if kind & 4 else 0
        colours ^= squares if own_move else 0
        if own_move and not ones | twos | fours | colours:
            count += 1
    return count
