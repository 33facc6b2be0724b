"""Which moves are legal. Checks and pins are found once, so no move has to be tried."""

from typing import NamedTuple

from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import inlined
from ..layout import ENDING, NO_SQUARE, Array
from ..pieces import kind_of, oriented
from ..squares import lowest, size
from .actions import INDEX, UNDER_PROMOTION_INDEX, UNDER_PROMOTIONS
from .bitboards import (
    BETWEEN,
    BIT,
    EVERYWHERE,
    KING_STEPS,
    PAWN_ATTACKS,
    TOWARD,
    Boards,
    attackers,
    attacks,
    bishop_attacks,
    checkers,
    own_king,
    read_boards,
    rook_attacks,
)
from .state import CASTLING, EN_PASSANT, KING, KING_TO, PAWN, ROOK_FROM, ROOK_TO, WINGS, ahead, rank_for


class Safety(NamedTuple):
    """What the king's safety demands of the other pieces."""

    king: int
    answers: int  # the squares on which a piece leaves no check standing
    pinned: int


@kernel
def list_batch(states: Array, actions: Array, counts: Array) -> None:
    for row in range(len(states)):
        if not states[row, ENDING]:
            counts[row] = list_moves(states[row], actions[row])


@kernel
def list_moves(state: Array, actions: Array) -> int:
    """Lists the legal moves in `actions`, and returns their number."""
    boards = read_boards(state)
    return list_some(state, boards, boards.own, EVERYWHERE, actions)


@inlined
@kernel
def list_some(state: Array, boards: Boards, pieces: int, wanted: int, actions: Array) -> int:
    """The same, for the moves of `pieces` to the squares in `wanted`."""
    safety = find_safety(boards)
    side = boards.side
    count = 0
    while pieces:
        source = lowest(pieces)
        pieces &= pieces - 1
        targets = legal_targets(state, boards, safety, source, wanted)
        promotes = kind_of(state[source]) == PAWN and rank_for(side, source) == 6
        extras = UNDER_PROMOTIONS if promotes else 0
        # No game reaches more moves than fit, but a row written by hand must not overrun the list.
        while targets and count + extras < len(actions):
            squares = oriented(side, source), oriented(side, lowest(targets))
            targets &= targets - 1
            actions[count] = INDEX[squares]
            for extra in range(extras):
                actions[count + 1 + extra] = UNDER_PROMOTION_INDEX[squares] + extra
            count += 1 + extras
    return count


@kernel
def can_move(state: Array, boards: Boards) -> bool:
    safety = find_safety(boards)
    pieces = boards.own
    while pieces:
        source = lowest(pieces & ~boards.kings or pieces)  # the king comes last, as its moves cost the most
        if legal_targets(state, boards, safety, source, EVERYWHERE):
            return True
        pieces ^= BIT[source]
    return False


@kernel
def find_safety(boards: Boards) -> Safety:
    king = own_king(boards)
    checks = checkers(boards)
    answers = EVERYWHERE
    if checks:  # capture or block, and neither answers a double check
        answers = checks | BETWEEN[king, lowest(checks)] if size(checks) == 1 else 0
    # The enemies that would give check but for the king's own pieces.
    aiming = boards.enemy & (
        bishop_attacks(king, boards.enemy) & boards.diagonal
        | rook_attacks(king, boards.enemy) & boards.straight
    )
    pinned = 0
    while aiming:
        shields = BETWEEN[king, lowest(aiming)] & boards.own
        pinned |= shields if size(shields) == 1 else 0
        aiming &= aiming - 1
    return Safety(king, answers, pinned)


@inlined
@kernel
def legal_targets(state: Array, boards: Boards, safety: Safety, source: int, wanted: int) -> int:
    kind = kind_of(state[source])
    if kind == KING:
        steps = _king_steps(boards, source, wanted)
        may_castle = steps != 0 and safety.answers == EVERYWHERE
        return steps | _castlings(state, boards, source, steps) & wanted if may_castle else steps
    line = TOWARD[safety.king, source] if safety.pinned & BIT[source] else EVERYWHERE
    allowed = safety.answers & line & wanted
    if kind != PAWN:
        return attacks(boards.side, kind, source, boards.own | boards.enemy) & ~boards.own & allowed
    targets = _pawn_moves(boards, source) & allowed
    if state[EN_PASSANT] != NO_SQUARE and en_passant_sources(boards, state[EN_PASSANT]) & BIT[source]:
        targets |= BIT[state[EN_PASSANT]] & wanted
    return targets


@kernel
def _pawn_moves(boards: Boards, source: int) -> int:
    side = boards.side
    empty = ~(boards.own | boards.enemy)
    steps = BIT[ahead(side, source)] & empty
    if steps and rank_for(side, source) == 1:
        steps |= BIT[ahead(side, ahead(side, source))] & empty
    return steps | PAWN_ATTACKS[side, source] & boards.enemy


@kernel
def en_passant_sources(boards: Boards, target: int) -> int:
    """The pawns that may capture en passant. Two pieces leave their squares, so pins do not tell."""
    victim = ahead(1 - boards.side, target)
    pawns = PAWN_ATTACKS[1 - boards.side, target] & boards.pawns & boards.own
    found = 0
    while pawns:
        pawn = BIT[lowest(pawns)]
        pawns ^= pawn
        occupied = (boards.own | boards.enemy | BIT[target]) ^ pawn ^ BIT[victim]
        if not attackers(boards, own_king(boards), occupied):
            found |= pawn
    return found


@kernel
def _king_steps(boards: Boards, king: int, wanted: int) -> int:
    occupied = (boards.own | boards.enemy) ^ BIT[king]  # a king cannot hide behind itself
    safe = 0
    steps = KING_STEPS[king] & ~boards.own & wanted
    while steps:
        if not attackers(boards, lowest(steps), occupied):
            safe |= BIT[lowest(steps)]
        steps &= steps - 1
    return safe


@kernel
def _castlings(state: Array, boards: Boards, king: int, safe_steps: int) -> int:
    """Where a king that is not in check may castle to."""
    targets = 0
    occupied = boards.own | boards.enemy
    for right in range(WINGS * boards.side, WINGS * boards.side + WINGS):
        if (
            state[CASTLING + right]
            and not BETWEEN[king, ROOK_FROM[right]] & occupied
            and safe_steps & BIT[ROOK_TO[right]]
            and not attackers(boards, KING_TO[right], occupied)
        ):
            targets |= BIT[KING_TO[right]]
    return targets
