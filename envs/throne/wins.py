"""Wins that are certain within the turn, whatever the dice show and the opponent chooses."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ..actions import NO_ACTION
from ..layout import BLACK, EMPTY, ENDING, NO_SQUARE, PLAYER, RESULT, STATE_DTYPE, WHITE, Array
from .actions import ATTACK, MAX_LEGAL, MOVE, SOURCE, TARGET, VERB
from .chance import DEFENCE_DIE, DIE, MAX_RESULTS, RESULTS_SHAPE, WAYS, group_rolls
from .legal import list_actions
from .rules import apply
from .state import (
    ACTIONS_LEFT,
    DRAW_ON_LIMIT,
    MOVER,
    THRONE_SQUARE,
    TURNS_LEFT,
    WHITE_KING,
    WIDTH,
    WOUNDED,
    distance,
    find,
)

MAX_DEPTH = 7  # a turn has at most six decisions

# The search keeps a stack of its own, since numba cannot cache a kernel that calls itself.
# These are the columns of a frame: how many actions it has, and which action and result it is trying.
COUNT, SLOT, ROLL = range(3)
FRAME_WIDTH = 3
SCRATCH = (
    (STATE_DTYPE, (MAX_DEPTH, WIDTH)),
    (np.int16, (MAX_DEPTH, MAX_LEGAL)),
    (np.int64, (MAX_DEPTH, *RESULTS_SHAPE)),
    (np.int64, (MAX_DEPTH, FRAME_WIDTH)),
)


@kernel
def find_batch(
    rules: Array, states: Array, stack: Array, legal: Array, rolls: Array, frames: Array, out: Array
) -> None:
    for row in range(len(states)):
        out[row] = find_win(rules, states[row], stack, legal, rolls, frames)


@kernel
def find_win(rules: Array, state: Array, stack: Array, legal: Array, rolls: Array, frames: Array) -> int:
    """The last four are `SCRATCH`."""
    if state[ENDING] or not _within_reach(rules, state, state[PLAYER]):
        return NO_ACTION
    for column in range(WIDTH):
        stack[0, column] = state[column]
    return legal[0, frames[0, SLOT]] if _search(rules, stack, legal, rolls, frames) else NO_ACTION


@kernel
def _within_reach(rules: Array, state: Array, side: int) -> bool:
    """False where no certain win is possible. No attack on a king is certain, so Black needs the limit."""
    if side == BLACK:
        return state[TURNS_LEFT] == 1 and not rules[DRAW_ON_LIMIT]
    return state[MOVER] == WHITE and _spare_actions(state) >= 0


@kernel
def _spare_actions(state: Array) -> int:
    """Those of the turn that the white king's way to the throne would leave."""
    king = find(state, WHITE_KING)
    if king == NO_SQUARE:
        return -1
    # Clearing the throne takes an action, unless a pending death does it.
    clearing = state[THRONE_SQUARE] != EMPTY and state[WOUNDED] == NO_SQUARE
    return state[ACTIONS_LEFT] - distance(king, THRONE_SQUARE) - clearing


@kernel
def _search(rules: Array, stack: Array, legal: Array, rolls: Array, frames: Array) -> bool:
    """An and-or search from `stack[0]`: one own action must win, and every roll and every reply."""
    side = stack[0, PLAYER]
    turns_left = stack[0, TURNS_LEFT]
    depth = 0
    _open(rules, stack[0], side, legal[0], frames[0])
    while True:
        state = stack[depth]
        frame = frames[depth]
        action = legal[depth, frame[SLOT]]
        if frame[ROLL] == 0:
            group_rolls(rules, state, action, rolls[depth])
        roll = rolls[depth, frame[ROLL]]
        child = stack[depth + 1]
        won = True
        if roll[WAYS]:
            apply(rules, state, action, roll[DIE], roll[DEFENCE_DIE], child)
            if not child[ENDING] and child[TURNS_LEFT] == turns_left and _within_reach(rules, child, side):
                depth += 1
                _open(rules, child, side, legal[depth], frames[depth])
                continue
            won = child[RESULT] == 1 - 2 * side
        while _is_decided(frames[depth], won, stack[depth, PLAYER] == side):
            if depth == 0:
                return won
            depth -= 1


@kernel
def _open(rules: Array, state: Array, side: int, legal: Array, frame: Array) -> None:
    count = list_actions(rules, state, legal)
    if side == WHITE and _spare_actions(state) == 0:  # ending the turn is no detour, so one is always left
        kept = 0
        for slot in range(count):
            legal[kept] = legal[slot]
            kept += not _is_detour(state, legal[slot])
        count = kept
    frame[COUNT] = count
    frame[SLOT] = 0
    frame[ROLL] = 0


@kernel
def _is_detour(state: Array, action: int) -> bool:
    """A move or attack of White's that involves neither its king nor the throne."""
    source = SOURCE[action]
    target = TARGET[action]
    if VERB[action] != MOVE and VERB[action] != ATTACK:
        return False
    return state[source] != WHITE_KING and source != THRONE_SQUARE and target != THRONE_SQUARE


@kernel
def _is_decided(frame: Array, won: bool, own_choice: bool) -> bool:
    """Take in one result. Either it decides the frame, with that same verdict, or the frame moves on."""
    if won and frame[ROLL] + 1 < MAX_RESULTS:
        frame[ROLL] += 1
        return False
    if won == own_choice or frame[SLOT] + 1 == frame[COUNT]:
        return True
    frame[SLOT] = frame[SLOT] + 1
    frame[ROLL] = 0
    return False
