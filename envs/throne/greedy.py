"""`greedy-v1`, a scripted player, and the heuristic value. Ratings rest on them, so they are frozen.

It scores each legal action by rules of thumb, in units of about one step of the white king, and
takes the best. White summons its king and walks it along the safest path to the throne, clearing
what blocks it. Black raises an army, keeps a guard on the throne and hunts the king.
"""

import math

from ...runtime.compile.kernels import kernel
from ..layout import BLACK, EMPTY, NO_SQUARE, PLAYER, SQUARE_NAMES, SQUARES, WHITE, Array
from ..pieces import kind_of, oriented, owns, piece
from .actions import (
    ACCEPT,
    ATTACK,
    CHARGE,
    CONVERT,
    END,
    HOLD,
    MOVE,
    PLACE,
    REVIVE,
    SACRIFICE,
    SOURCE,
    SUMMON,
    TARGET,
    VERB,
)
from .chance import kill_chance
from .rules import can_summon, defence, fight_edge
from .state import (
    ACTIONS_LEFT,
    ACTIONS_PER_TURN,
    COUNTERATTACK,
    DIRECTIONS,
    HOLDING,
    HOME,
    KING,
    KNIGHT,
    NEIGHBOURS,
    PAWN,
    QUEEN,
    THRONE_SQUARE,
    TURNS_LEFT,
    WHITE_KING,
    WOUNDED,
    distance,
    find,
)

KINGS_HOME = SQUARE_NAMES.index("e1")
DANGER_COST = 6.0  # the steps that White would walk to avoid certain death
FAR = 1000.0


@kernel
def choose_batch(
    rules: Array,
    states: Array,
    legal: Array,
    counts: Array,
    noise: Array,
    route: Array,
    risk: Array,
    out: Array,
) -> None:
    """`noise` holds a number from 0 to 1 for each legal action. `route` and `risk` are scratch boards."""
    for row in range(len(states)):
        state = states[row]
        best = -FAR
        king = find(state, WHITE_KING)
        if state[PLAYER] == WHITE and king != NO_SQUARE:
            _plan_route(state, route, risk)
        for slot in range(counts[row]):
            action = legal[row, slot]
            score = _score(rules, state, action, king, route, risk) + 0.01 * noise[row, slot]
            if score > best:
                out[row] = action
                best = score


@kernel
def value_batch(states: Array, out: Array) -> None:
    """White's prospects: its king's way to the throne, against the danger on it and the time left."""
    for row in range(len(states)):
        state = states[row]
        king = find(state, WHITE_KING)
        steps = 14 if king == NO_SQUARE else distance(king, THRONE_SQUARE)
        score = 0.5 - 0.08 * steps - 0.07 * (state[THRONE_SQUARE] != EMPTY) * defence(state[THRONE_SQUARE])
        for square in range(SQUARES):
            score += 0.015 * kind_of(state[square]) * (1 if owns(WHITE, state[square]) else -1.5)
        chance = 0.5 + 0.5 * math.tanh(score)
        if king != NO_SQUARE:
            chance *= 1 - (0.9 if state[PLAYER] == BLACK else 0.6) * _danger(state, king)
        out[row] = 2 * chance * min(1.0, (state[TURNS_LEFT] + 1) / steps if steps else 1.0) - 1


@kernel
def _danger(state: Array, square: int) -> float:
    """The chance that Black's best-placed piece kills a white king on `square` in one turn."""
    worst = 0.0
    for source in range(SQUARES):
        if owns(BLACK, state[source]):
            kind = kind_of(state[source])
            steps = max(distance(source, square) - 1, 0)
            attacks = ACTIONS_PER_TURN - ((steps + 1) // 2 if kind == KNIGHT else steps)
            if attacks > 0:
                worst = max(worst, 1 - (1 - kill_chance(kind + state[HOLDING + BLACK] - KING)) ** attacks)
    return worst


@kernel
def _plan_route(state: Array, route: Array, risk: Array) -> None:
    """Fill `route` with the cost of entering each square and going on from there to the throne."""
    for square in range(SQUARES):
        route[square] = FAR
        risk[square] = DANGER_COST * _danger(state, square)
    route[THRONE_SQUARE] = _entry_cost(state, THRONE_SQUARE)
    improved = True
    while improved:
        improved = False
        for square in range(SQUARES - 1, -1, -1):
            # The king ends a turn on one square in three, and only there can it be attacked.
            cost = _entry_cost(state, square) + risk[square] / ACTIONS_PER_TURN + _onward(route, square)
            if cost < route[square] - 1e-9:
                route[square] = cost
                improved = True


@kernel
def _entry_cost(state: Array, square: int) -> float:
    if owns(BLACK, state[square]):
        return 1 + 1 / kill_chance(KING - defence(state[square]) - state[HOLDING + BLACK])
    return 1.0 if state[square] in (EMPTY, WHITE_KING) else 2.0


@kernel
def _onward(route: Array, square: int) -> float:
    least = FAR
    for way in range(DIRECTIONS):
        if NEIGHBOURS[square, way] != NO_SQUARE:
            least = min(least, route[NEIGHBOURS[square, way]])
    return least


@kernel
def _score(rules: Array, state: Array, action: int, king: int, route: Array, risk: Array) -> float:
    side = state[PLAYER]
    verb = VERB[action]
    source = oriented(side, SOURCE[action])
    target = oriented(side, TARGET[action])
    if verb == ACCEPT:
        return 1.0 if kind_of(state[state[WOUNDED]]) == PAWN and state[WOUNDED] != THRONE_SQUARE else -1.0
    if verb == SACRIFICE:
        return 0.05 * distance(target, THRONE_SQUARE)
    if verb == PLACE:  # White keeps its king's file open, and Black closes it
        return 0.1 * abs((target & 7) - (THRONE_SQUARE & 7)) * (1 if side == WHITE else -1)
    if verb in (HOLD, END):
        return 0.1 if verb == HOLD else 0.0
    if verb not in (MOVE, ATTACK, CHARGE, SUMMON, REVIVE, CONVERT):
        return -1.0
    chance = 1.0
    if verb in (ATTACK, CHARGE):
        edge = fight_edge(state, action)
        chance = kill_chance(edge) / (state[ACTIONS_LEFT] if verb == CHARGE else 1)
        if rules[COUNTERATTACK] and state[target] != WHITE_KING:
            chance -= 0.5 * kill_chance(-edge)
    if side == BLACK:
        return chance * _black_gain(state, verb, source, target, king)
    if king == NO_SQUARE:
        return chance * _gain_without_king(state, verb, source, target)
    return chance * _white_gain(state, verb, source, target, king, route, risk)


@kernel
def _gain_without_king(state: Array, verb: int, source: int, target: int) -> float:
    blocked = state[KINGS_HOME] != EMPTY
    if verb == SUMMON:
        return 0.15 if blocked else 2.0
    if verb == MOVE:
        if source == KINGS_HOME:
            return 3.0
        closer = distance(target, KINGS_HOME) < distance(source, KINGS_HOME)
        return 0.05 * kind_of(state[source]) if blocked and closer and target != KINGS_HOME else -1.0
    return 5.0 if target == KINGS_HOME and verb != REVIVE else 0.3


@kernel
def _white_gain(
    state: Array, verb: int, source: int, target: int, king: int, route: Array, risk: Array
) -> float:
    if verb == SUMMON:
        return 0.05
    if verb == REVIVE:
        return 0.15
    ahead = _onward(route, king)
    if verb == MOVE and source == king:
        if distance(target, THRONE_SQUARE) < state[ACTIONS_LEFT] and route[target] < ahead + 0.5:
            return 1.5 + 10 * (target == THRONE_SQUARE)
        last = state[ACTIONS_LEFT] == 1
        return 1.0 - (route[target] - ahead) + (0.5 * (risk[king] - risk[target]) if last else 0.0)
    if verb == MOVE:  # make way for the king
        return 1.1 if distance(source, king) == 1 and route[source] <= ahead else -0.5
    in_the_way = target == THRONE_SQUARE or (distance(target, king) == 1 and route[target] <= ahead)
    threat = kind_of(state[target]) / KING if distance(target, king) <= ACTIONS_PER_TURN else 0.1
    return 4.0 if in_the_way else 1.8 * threat


@kernel
def _black_gain(state: Array, verb: int, source: int, target: int, king: int) -> float:
    if verb == SUMMON:
        gain = 0.0
        for kind in range(PAWN, KING + 1):
            gain += 0.06 * kind * can_summon(state, piece(BLACK, kind))
        return gain
    if verb == REVIVE:
        return 0.3 * kind_of(HOME[target]) + 3 * (target == THRONE_SQUARE)
    if verb != MOVE:
        return 30.0 if target == king else 0.15 * kind_of(state[target]) + 0.3 * (verb == CONVERT)
    code = state[source]
    guard = 0.5 + 0.1 * defence(code)
    if king == NO_SQUARE:  # Black leaves the throne free for its own king until White's appears
        return 0.2 * guard * (distance(source, THRONE_SQUARE) - distance(target, THRONE_SQUARE) - 0.6)
    urgency = 3.0 if distance(king, THRONE_SQUARE) <= ACTIONS_PER_TURN else 1.0
    if source == THRONE_SQUARE:
        return -1.0
    nearer_throne = distance(target, THRONE_SQUARE) < distance(source, THRONE_SQUARE)
    if (
        state[THRONE_SQUARE] == EMPTY
        and nearer_throne
        and distance(target, THRONE_SQUARE) < state[ACTIONS_LEFT]
    ):
        return urgency * guard * (2.0 - 0.3 * distance(target, THRONE_SQUARE))
    gap = distance(target, king)
    power = kill_chance(kind_of(code) + (kind_of(code) == QUEEN) - KING)
    if gap >= distance(source, king):
        return -0.5
    return 10 * power / gap if gap < state[ACTIONS_LEFT] else power
