"""Chess for the compiled search. A node keeps its bitboards and hash, and leaves the history behind."""

from typing import Any

import numpy as np

from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import inlined
from ...runtime.seeds import generator
from ..compiled.nodes import ALL_MOVES, CAPTURES, Node, NodeKernels, node_type
from ..layout import BLACK, EMPTY, ENDING, NO_SQUARE, PLAYER, RESULT, SQUARES, WHITE, Array
from ..pieces import KINDS, kind_of, oriented, piece
from ..squares import changed, lowest
from .actions import PROMOTION, SOURCE, TARGET
from .bitboards import BIT, EVERYWHERE, Boards, attacked, attackers, bits_of, checkers, other_side
from .legal import can_move, en_passant_sources, list_some
from .rules import move, nobody_can_mate
from .state import (
    BISHOP,
    CASTLING,
    CLOCK,
    CLOCK_LIMIT,
    EN_PASSANT,
    FIFTY_MOVES,
    HISTORY,
    INSUFFICIENT_MATERIAL,
    KING,
    KNIGHT,
    LETTERS,
    PAWN,
    QUEEN,
    ROOK,
    unpack_move,
)

COLUMNS = CLOCK + 1
CODES = len(LETTERS)
NODE = node_type(
    COLUMNS,
    ("pieces", np.int64, (CODES,)),  # the squares that hold each code
    ("colours", np.int64, (2,)),
    ("placement", np.int64),  # the part of the key that the board gives
    ("threats", np.int64),  # the squares that the enemy attacks, or 0 until they are asked for
)

PRICELESS = 1 << 20
VICTIM_FIRST = 8  # captures are tried by their victims, and then the least piece first
LAST_RANKS = bits_of([*range(8), *range(56, 64)])
SEVENTH_RANK = np.array([bits_of(range(48, 56)), bits_of(range(8, 16))])  # by side

# Zobrist hashing, with sums. The columns that set a position apart are multiplied in.
_KEYS = generator(0, "keys").integers(-(2**63), 2**63, (CODES + 1, SQUARES + COLUMNS))
PIECE_KEYS = _KEYS[:CODES, :SQUARES].copy()
COLUMN_KEYS = _KEYS[CODES]
PIECE_KEYS[EMPTY] = 0


@kernel
def enter(state: Array, node: Node, past: Array) -> None:
    for column in range(COLUMNS):
        node.state[column] = state[column]
    for code in range(CODES):
        node.pieces[code] = 0
    node.placement = 0
    for square in range(SQUARES):
        node.pieces[state[square]] |= BIT[square]
        node.placement += PIECE_KEYS[state[square], square]
    _complete(node)
    age = 0
    key = node.key
    side = state[PLAYER] & 1
    while age < CLOCK_LIMIT and state[HISTORY + age]:  # take the moves back, in the key alone
        kind, source, target = unpack_move(state[HISTORY + age])
        side = 1 - side
        key += PIECE_KEYS[piece(side, kind), source] - PIECE_KEYS[piece(side, kind), target]
        key += COLUMN_KEYS[PLAYER] if side == BLACK else -COLUMN_KEYS[PLAYER]
        age += 1
        past[len(past) - age] = key
    node.reversible = age


@kernel
def list_moves(node: Node, actions: Array, kinds: int) -> int:
    boards = _boards(node)
    pieces = boards.own
    wanted = EVERYWHERE if kinds == ALL_MOVES else ~boards.enemy
    if kinds == CAPTURES:
        promoting = boards.pawns & boards.own & SEVENTH_RANK[boards.side]
        wanted = boards.enemy
        if promoting:
            wanted |= LAST_RANKS
        if node.state[EN_PASSANT] != NO_SQUARE:
            wanted |= BIT[node.state[EN_PASSANT]]
        # A superset of the pawns that can capture, since these shifts wrap around the board's edge.
        behind = wanted >> 7 | wanted >> 9 if boards.side == WHITE else wanted << 7 | wanted << 9
        pieces &= ~boards.pawns | behind | promoting
    return list_some(node.state, boards, pieces, wanted, actions)


@kernel
def play(node: Node, action: int, after: Node) -> None:
    _copy(node, after)
    after.reversible = node.reversible + 1 if move(after.state, action) else 0
    squares = changed(node.state, after.state)
    while squares:
        square = lowest(squares)
        squares &= squares - 1
        old = np.uint16(node.state[square])
        new = np.uint16(after.state[square])
        after.pieces[old] ^= BIT[square]
        after.pieces[new] ^= BIT[square]
        after.placement += PIECE_KEYS[new, square] - PIECE_KEYS[old, square]
    boards = _complete(after)
    if nobody_can_mate(boards):
        after.state[ENDING] = INSUFFICIENT_MATERIAL
    elif after.idle >= CLOCK_LIMIT and can_move(after.state, boards):
        after.state[ENDING] = FIFTY_MOVES


@kernel
def skip(node: Node, after: Node) -> bool:
    """A side with only pawns is often in zugzwang."""
    boards = _boards(node)
    if not boards.own & ~(boards.pawns | boards.kings):
        return False
    _copy(node, after)
    after.state[PLAYER] = 1 - boards.side
    after.state[EN_PASSANT] = NO_SQUARE
    after.reversible = 0
    _complete(after)
    return True


@inlined
@kernel
def urgency(node: Node, action: int, worth: Array) -> int:
    source, target = _squares(node, action)
    gain = _gain(node, action, source, target, worth)
    return VICTIM_FIRST * gain - kind_of(node.state[source]) if gain else 0


@kernel
def wins_exchange(node: Node, action: int, worth: Array, least: int) -> bool:
    """Both sides capture on the target with their least piece, and may stop at any time. Pins are ignored."""
    source, target = _squares(node, action)
    mover: Any = np.uint16(node.state[source])
    spare = _gain(node, action, source, target, worth) - least  # for whoever has just captured
    if spare < 0 or kind_of(mover) == KING:
        return spare >= 0
    if node.threats and not node.threats & (BIT[source] | BIT[target]):  # nothing can take back
        return True
    at_stake: Any = np.int64(worth[mover])
    boards = _boards(node)
    wins = True
    occupied = (boards.own | boards.enemy) ^ BIT[source]
    while spare < at_stake:
        code = piece(1 - boards.side, PAWN)
        takers = attackers(boards, target, occupied)
        if not takers:
            break
        while not node.pieces[code] & takers:
            code += 1
        occupied ^= BIT[lowest(node.pieces[code] & takers)]
        spare = at_stake - spare - 1
        at_stake = PRICELESS if kind_of(code) == KING else worth[code]
        boards = other_side(boards)
        wins = not wins
    return wins


@inlined
@kernel
def signature(node: Node, action: int) -> int:
    source, target = _squares(node, action)
    return SQUARES * node.state[source] + target


@inlined
@kernel
def danger(node: Node, action: int) -> int:
    if not node.threats:
        node.threats = attacked(_boards(node))
    source, target = _squares(node, action)
    return 2 * (node.threats >> source & 1) + (node.threats >> target & 1)


@inlined
@kernel
def _squares(node: Node, action: int) -> tuple[int, int]:
    side = node.state[PLAYER]
    index = np.uint16(action)
    return oriented(side, SOURCE[index]) & 63, oriented(side, TARGET[index]) & 63


@inlined
@kernel
def _gain(node: Node, action: int, source: int, target: int, worth: Array) -> Any:
    """What a move captures, and the queen that it makes."""
    gain = np.int64(worth[np.uint16(node.state[target])])
    side = node.state[PLAYER] & 1
    special = BIT[target] & LAST_RANKS != 0 or target == node.state[EN_PASSANT]
    if special and node.state[source] == piece(side, PAWN):
        if target == node.state[EN_PASSANT]:
            return worth[piece(1 - side, PAWN)]
        gain += worth[piece(side, QUEEN)] if PROMOTION[action] == QUEEN else 0
    return gain


@inlined
@kernel
def _copy(node: Node, after: Node) -> None:
    for column in range(COLUMNS):
        after.state[column] = node.state[column]
    for code in range(CODES):
        after.pieces[code] = node.pieces[code]
    after.placement = node.placement


@inlined
@kernel
def _boards(node: Node) -> Boards:
    side = node.state[PLAYER] & 1
    sets = node.pieces
    queens = sets[QUEEN] | sets[KINDS + QUEEN]
    return Boards(
        side,
        node.colours[side],
        node.colours[1 - side],
        sets[PAWN] | sets[KINDS + PAWN],
        sets[KNIGHT] | sets[KINDS + KNIGHT],
        sets[BISHOP] | sets[KINDS + BISHOP] | queens,
        sets[ROOK] | sets[KINDS + ROOK] | queens,
        sets[KING] | sets[KINDS + KING],
    )


@inlined
@kernel
def _complete(node: Node) -> Boards:
    """Fills the fields that follow from the others, and returns the board."""
    state = node.state
    white = 0
    for code in range(PAWN, KING + 1):
        white |= node.pieces[code]
    node.colours[WHITE] = white
    node.colours[BLACK] = ~(white | node.pieces[EMPTY])
    boards = _boards(node)
    if state[EN_PASSANT] != NO_SQUARE and not en_passant_sources(boards, state[EN_PASSANT]):
        state[EN_PASSANT] = NO_SQUARE
    key = node.placement + COLUMN_KEYS[PLAYER] * state[PLAYER]
    for column in range(CASTLING, EN_PASSANT + 1):
        key += COLUMN_KEYS[column] * state[column]
    node.key = key
    node.in_check = checkers(boards) != 0
    node.idle = min(state[CLOCK], CLOCK_LIMIT)
    node.aspects[0] = white & ~boards.pawns
    node.aspects[1] = node.colours[BLACK] & ~boards.pawns
    node.aspects[2] = boards.pawns + node.pieces[PAWN]
    state[ENDING] = state[RESULT] = node.threats = 0
    return boards


KERNELS = NodeKernels(NODE, enter, list_moves, play, skip, urgency, wins_exchange, signature, danger)
