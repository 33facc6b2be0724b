"""`greedy-v1`, a scripted player. Ratings rest on it, so it is frozen.

It plays each legal move, and takes the best by the heuristic value less what the opponent can then win
by an exchange. It mates in one and avoids being mated in one. A draw is worth 0, so it shuns
stalemate and repetition when ahead. In a won endgame it shrinks the enemy king's room.
"""

from ...runtime.compile.kernels import kernel
from ..actions import NO_ACTION
from ..layout import EMPTY, ENDING, Array
from ..pieces import kind_of
from ..squares import lowest, size
from .bitboards import (
    BIT,
    KING_STEPS,
    Boards,
    attackers,
    attacks,
    other_side,
    own_king,
    own_pieces,
)
from .rules import play
from .state import CHECKMATE, CLOCK, KING, PAWN, QUEEN, REPETITIONS, ahead, rank_for
from .value import WINNING_LEAD, WORTH, in_endgame, lead
from .wins import find_mate

MATE = 100_000
NOISE = 10  # enough to vary the openings
REPETITION_COST = 60
ROOM_COST = 4  # for each square that the enemy king can walk to


@kernel
def choose_batch(
    states: Array, actions: Array, counts: Array, noise: Array, moves: Array, work: Array, chosen: Array
) -> None:
    for row in range(len(states)):
        chosen[row] = choose(states[row], actions[row], counts[row], noise[row], moves, work)


@kernel
def choose(state: Array, actions: Array, count: int, noise: Array, moves: Array, work: Array) -> int:
    """`noise` is from 0 to 1, by slot. `moves` and the two states of `work` are room to work in."""
    after = work[0]
    reply = work[1]
    best = -2.0 * MATE
    chosen = NO_ACTION
    for slot in range(count):
        boards = play(state, actions[slot], after)
        score = _score(after, other_side(boards)) + NOISE * noise[slot]
        if score > best and find_mate(after, moves, reply) != NO_ACTION:
            score -= MATE
        if score > best:
            best = score
            chosen = actions[slot]
    return chosen


@kernel
def _score(state: Array, boards: Boards) -> int:
    """For `boards.side`, which has just moved."""
    if state[ENDING]:
        return MATE if state[ENDING] == CHECKMATE else 0
    score = lead(state, boards) - max(worst_exchange(state, boards), _promotion_threat(boards))
    if score > 0:
        score -= min(score, REPETITION_COST * state[REPETITIONS] + state[CLOCK])
    if score >= WINNING_LEAD and in_endgame(boards):
        score += ROOM_COST * size(~_enemy_kings_room(state, boards))
    return score


@kernel
def worst_exchange(state: Array, boards: Boards) -> int:
    worst = 0
    pieces = boards.own & ~boards.kings
    while pieces:
        square = lowest(pieces)
        worst = max(worst, _exchange(state, boards, square))
        pieces &= pieces - 1
    return worst


@kernel
def _exchange(state: Array, boards: Boards, square: int) -> int:
    """What the enemy wins on a square, if both sides capture cheapest first and may stop at any time."""
    occupied = boards.own | boards.enemy
    at_stake = WORTH[kind_of(state[square])]
    gain = 0
    least = 0
    most = MATE
    enemy_captures = True
    while least < most:
        victim = boards if enemy_captures else other_side(boards)
        kind, taker = _cheapest(other_side(victim), attackers(victim, square, occupied))
        if not taker:
            break
        if enemy_captures:
            gain += at_stake
            most = max(least, min(most, gain))
        else:
            gain -= at_stake
            least = min(most, max(least, gain))
        occupied ^= taker
        at_stake = MATE if kind == KING else WORTH[kind]
        enemy_captures = not enemy_captures
    return least if enemy_captures else most


@kernel
def _cheapest(boards: Boards, pieces: int) -> tuple[int, int]:
    """The least kind among some own pieces, and a set of one such piece, which is empty if they are."""
    for kind in range(PAWN, KING + 1):
        found = own_pieces(boards, kind) & pieces
        if found:
            return kind, BIT[lowest(found)]
    return EMPTY, 0


@kernel
def _promotion_threat(boards: Boards) -> int:
    enemy = other_side(boards)
    occupied = boards.own | boards.enemy
    pawns = own_pieces(enemy, PAWN)
    while pawns:
        target = ahead(enemy.side, lowest(pawns))
        if (
            rank_for(enemy.side, target) == 7
            and not occupied & BIT[target]
            and not attackers(enemy, target, occupied)
        ):
            return WORTH[QUEEN] - WORTH[PAWN]
        pawns &= pawns - 1
    return 0


@kernel
def _enemy_kings_room(state: Array, boards: Boards) -> int:
    """The squares that the enemy king could walk to, if nothing else moved."""
    king = own_king(other_side(boards))
    walls = boards.own
    pieces = boards.own
    while pieces:
        square = lowest(pieces)
        walls |= attacks(boards.side, kind_of(state[square]), square, boards.own | boards.enemy)
        pieces &= pieces - 1
    room = 0
    edge = BIT[king]
    while edge:
        square = lowest(edge)
        room |= BIT[square]
        edge = (edge | KING_STEPS[square] & ~walls) & ~room
    return room
