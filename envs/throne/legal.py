"""Which actions are legal.

Each kernel appends action indices to `out`, from place `count` on, and returns the new count. They walk
the board as the deciding side sees it: a `place` is such a square, and a `square` is a real one.
"""

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, ENDING, NO_SQUARE, PLAYER, SQUARES, Array
from ..pieces import kind_of, oriented, owns, piece
from .actions import (
    ACCEPT,
    ATTACK,
    CHARGE,
    CONVERT,
    END,
    HOLD,
    INDEX,
    MOVE,
    PLACE,
    REGROUP,
    REVIVE,
    SACRIFICE,
    SUMMON,
)
from .state import (
    ACTIONS_LEFT,
    ACTIONS_PER_TURN,
    BISHOP,
    BLACK_KING,
    CONVERT_ADJACENT,
    DIRECTIONS,
    ENTERING,
    GRAVEYARD,
    HOME,
    HOME_SQUARES,
    KING,
    KNIGHT,
    KNIGHT_TURNS,
    NEEDS_KING,
    NEIGHBOURS,
    OFFSETS,
    PAWN,
    QUEEN,
    RESERVE,
    WHITE_KING,
    WOUNDED,
    distance,
    empty_homes,
    find,
    on_board,
)

WAYS = len(OFFSETS)


@kernel
def list_batch(rules: Array, states: Array, actions: Array, counts: Array) -> None:
    for row in range(len(states)):
        counts[row] = list_actions(rules, states[row], actions[row])


@kernel
def list_actions(rules: Array, state: Array, out: Array) -> int:
    side = state[PLAYER]
    if state[ENDING]:
        return 0
    if state[ENTERING]:
        return _placements(state, side, out)
    if state[WOUNDED] != NO_SQUARE:
        return _sacrifices(state, side, out)
    count = _plain_actions(state, side, out)
    kinds = 0  # a bit for each that the side has on the board
    for place in range(SQUARES):
        code = state[oriented(side, place)]
        if owns(side, code):
            kinds |= 1 << int(kind_of(code))
            count = _steps_and_fights(rules, state, side, place, out, count)
            if kind_of(code) == KNIGHT:
                count = _double_steps(rules, state, side, place, out, count)
    count = _revivals(state, side, kinds & 1 << BISHOP != 0, out, count)
    return _conversions(rules, state, side, out, count) if kinds & 1 << KING else count


@kernel
def _add(out: Array, count: int, action: int) -> int:
    out[count] = action
    return count + 1


@kernel
def _placements(state: Array, side: int, out: Array) -> int:
    count = 0
    for place in range(HOME_SQUARES):
        if HOME[place] == state[ENTERING] and state[oriented(side, place)] == EMPTY:
            count = _add(out, count, INDEX[PLACE, place, 0])
    return count


@kernel
def _sacrifices(state: Array, side: int, out: Array) -> int:
    out[0] = ACCEPT
    count = 1
    for place in range(SQUARES):
        square = oriented(side, place)
        if state[square] == piece(side, PAWN) and square != state[WOUNDED]:
            count = _add(out, count, INDEX[SACRIFICE, place, 0])
    return count


@kernel
def _plain_actions(state: Array, side: int, out: Array) -> int:
    count = 0
    for kind in range(PAWN, KING + 1):
        if state[RESERVE + piece(side, kind)]:
            out[0] = SUMMON
            count = 1
    if state[ACTIONS_LEFT] == ACTIONS_PER_TURN:
        out[count] = HOLD
        out[count + 1] = REGROUP
        return count + 2
    out[count] = END
    return count + 1


@kernel
def _steps_and_fights(rules: Array, state: Array, side: int, place: int, out: Array, count: int) -> int:
    may_charge = state[oriented(side, place)] == piece(side, QUEEN) and state[ACTIONS_LEFT] >= 2
    for way in range(DIRECTIONS):
        if NEIGHBOURS[place, way] == NO_SQUARE:
            continue
        code = state[oriented(side, NEIGHBOURS[place, way])]
        if code == EMPTY:
            count = _add(out, count, INDEX[MOVE, place, way])
        elif not owns(side, code):
            if code == WHITE_KING and rules[NEEDS_KING] and not on_board(state, BLACK_KING):
                continue
            count = _add(out, count, INDEX[ATTACK, place, way])
            if may_charge:
                count = _add(out, count, INDEX[CHARGE, place, way])
    return count


@kernel
def _double_steps(rules: Array, state: Array, side: int, place: int, out: Array, count: int) -> int:
    source = oriented(side, place)
    for way in range(DIRECTIONS, WAYS):
        if NEIGHBOURS[place, way] == NO_SQUARE:
            continue
        target = oriented(side, NEIGHBOURS[place, way])
        if state[target] != EMPTY:
            continue
        source_file = source & 7
        target_file = target & 7
        if source_file == target_file or source - source_file == target - target_file:
            is_open = state[(source + target) // 2] == EMPTY
        else:
            along_rank = source - source_file + target_file
            along_file = target - target_file + source_file
            is_open = rules[KNIGHT_TURNS] and (state[along_rank] == EMPTY or state[along_file] == EMPTY)
        if is_open:
            count = _add(out, count, INDEX[MOVE, place, way])
    return count


@kernel
def _revivals(state: Array, side: int, has_bishop: bool, out: Array, count: int) -> int:
    for place in range(HOME_SQUARES):
        square = oriented(side, place)
        if (
            state[GRAVEYARD + HOME[square]]
            and state[square] == EMPTY
            and (has_bishop or HOME[place] == QUEEN)
        ):
            count = _add(out, count, INDEX[REVIVE, place, 0])
    return count


@kernel
def _conversions(rules: Array, state: Array, side: int, out: Array, count: int) -> int:
    for kind in range(PAWN, KING):
        own = piece(side, kind)
        enemy = piece(1 - side, kind)
        if not state[GRAVEYARD + own] or not on_board(state, enemy):
            continue
        has_home = empty_homes(state, own)[0] > 0
        for square in range(SQUARES):
            if state[square] != enemy or not (has_home or HOME[square] == own):
                continue
            if not rules[CONVERT_ADJACENT] or distance(square, find(state, piece(side, KING))) == 1:
                count = _add(out, count, INDEX[CONVERT, oriented(side, square), 0])
    return count
