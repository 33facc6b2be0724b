"""What each action does. These kernels take legal actions only."""

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, ENDING, NO_SQUARE, PLAYER, RESULT, Array
from ..pieces import kind_of, oriented, piece
from .actions import (
    ACCEPT,
    ATTACK,
    CHARGE,
    CONVERT,
    END,
    HOLD,
    MOVE,
    PLACE,
    REGROUP,
    REVIVE,
    SACRIFICE,
    SOURCE,
    SUMMON,
    TARGET,
    VERB,
)
from .regroup import regroup
from .state import (
    ACTIONS_LEFT,
    ACTIONS_PER_TURN,
    CHEAP_FAILED_SUMMON,
    COUNTERATTACK,
    DRAW_ON_LIMIT,
    ENTERING,
    GRAVEYARD,
    HOLDING,
    HOME,
    LIMIT,
    MOVER,
    REGICIDE,
    RESERVE,
    ROOK,
    ROOK_DEFENCE,
    SWAP,
    THRONE,
    THRONE_SQUARE,
    TURNS_LEFT,
    WHITE_KING,
    WIDTH,
    WOUNDED,
    can_be_saved,
    empty_homes,
)


@kernel
def apply_batch(rules: Array, states: Array, actions: Array, dice: Array, out: Array) -> None:
    for row in range(len(states)):
        apply(rules, states[row], actions[row], dice[row, 0], dice[row, 1], out[row])


@kernel
def apply(rules: Array, before: Array, action: int, die: int, defence_die: int, state: Array) -> None:
    """Write the state that follows `before` into `state`."""
    for column in range(WIDTH):
        state[column] = before[column]
    side = before[PLAYER]
    verb = VERB[action]
    source = oriented(side, SOURCE[action])
    target = oriented(side, TARGET[action])
    state[ACTIONS_LEFT] -= _cost(verb, before[ACTIONS_LEFT])

    if verb == MOVE:
        state[target] = state[source]
        state[source] = EMPTY
    elif verb == SUMMON:
        _summon(rules, state, piece(side, die))
    elif verb in (ATTACK, CHARGE):
        _fight(rules, state, source, target, fight_edge(before, action) + die - defence_die)
    elif verb == PLACE:
        state[target] = HOME[target]
        state[ENTERING] = EMPTY
    elif verb == REVIVE:
        state[target] = HOME[target]
        state[GRAVEYARD + HOME[target]] -= 1
    elif verb == CONVERT:
        _convert(state, side, target)
    elif verb == ACCEPT:
        _kill(state, state[WOUNDED])
        state[WOUNDED] = NO_SQUARE
    elif verb == SACRIFICE:
        _sacrifice(rules, state, target)
    elif verb == REGROUP:
        regroup(before, side, state)

    judge(rules, state)
    if not (state[ENDING] or state[ACTIONS_LEFT] or state[ENTERING] or state[WOUNDED] != NO_SQUARE):
        _pass_turn(state, verb == HOLD)
        judge(rules, state)


@kernel
def judge(rules: Array, state: Array) -> None:
    """Fill in the shared header: who decides, and how the game has ended if it has."""
    state[PLAYER] = state[MOVER] if state[WOUNDED] == NO_SQUARE else 1 - state[MOVER]
    if state[THRONE_SQUARE] == WHITE_KING:
        state[ENDING] = THRONE
        state[RESULT] = 1
    elif state[GRAVEYARD + WHITE_KING]:
        state[ENDING] = REGICIDE
        state[RESULT] = -1
    elif state[TURNS_LEFT] == 0:
        state[ENDING] = LIMIT
        state[RESULT] = 0 if rules[DRAW_ON_LIMIT] else -1


@kernel
def fight_edge(state: Array, action: int) -> int:
    """The attack less the defence of an attack or a charge, before the dice."""
    attack, defence = strengths(state, action)
    return attack - defence


@kernel
def strengths(state: Array, action: int) -> tuple[int, int]:
    side = state[PLAYER]
    attack = kind_of(state[oriented(side, SOURCE[action])]) + state[HOLDING + side]
    if VERB[action] == CHARGE:
        attack += state[ACTIONS_LEFT] - 1
    return attack, defence(state[oriented(side, TARGET[action])]) + state[HOLDING + 1 - side]


@kernel
def defence(code: int) -> int:
    return ROOK_DEFENCE if kind_of(code) == ROOK else kind_of(code)


@kernel
def can_summon(state: Array, code: int) -> bool:
    return state[RESERVE + code] > 0 and empty_homes(state, code)[0] > 0


@kernel
def _cost(verb: int, actions_left: int) -> int:
    if verb in (PLACE, ACCEPT, SACRIFICE):
        return 0
    return actions_left if verb in (CHARGE, HOLD, REGROUP, END) else 1


@kernel
def _summon(rules: Array, state: Array, code: int) -> None:
    if can_summon(state, code):
        state[RESERVE + code] -= 1
        _enter(state, code)
    elif not rules[CHEAP_FAILED_SUMMON]:
        state[ACTIONS_LEFT] = 0


@kernel
def _enter(state: Array, code: int) -> None:
    homes, square = empty_homes(state, code)
    if homes == 1:
        state[square] = code
    else:
        state[ENTERING] = kind_of(code)


@kernel
def _fight(rules: Array, state: Array, source: int, target: int, margin: int) -> None:
    if margin > 0 and can_be_saved(state, target):
        state[WOUNDED] = target
    elif margin > 0:
        _kill(state, target)
    elif margin < 0 and rules[COUNTERATTACK]:
        _kill(state, source)


@kernel
def _sacrifice(rules: Array, state: Array, pawn: int) -> None:
    _kill(state, pawn)
    if rules[SWAP]:
        state[pawn] = state[state[WOUNDED]]
        state[state[WOUNDED]] = EMPTY
    state[WOUNDED] = NO_SQUARE


@kernel
def _convert(state: Array, side: int, target: int) -> None:
    own = piece(side, kind_of(state[target]))
    _kill(state, target)
    state[GRAVEYARD + own] -= 1
    _enter(state, own)


@kernel
def _kill(state: Array, square: int) -> None:
    state[GRAVEYARD + state[square]] += 1
    state[square] = EMPTY


@kernel
def _pass_turn(state: Array, held: bool) -> None:
    state[HOLDING + state[MOVER]] = held
    state[MOVER] = 1 - state[MOVER]
    state[ACTIONS_LEFT] = ACTIONS_PER_TURN
    state[TURNS_LEFT] -= 1
