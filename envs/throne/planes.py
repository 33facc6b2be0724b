"""Throne's observation planes. They are part of `throne_v0`, and never change."""

from ..encoding import Count, Encoding, Flag, Mark, Piece
from ..layout import BLACK, WHITE
from ..pieces import KINDS
from .state import (
    ACTIONS_LEFT,
    ACTIONS_PER_TURN,
    ENTERING,
    GRAVEYARD,
    HOLDING,
    KIND_NAMES,
    MOVER,
    QUEEN,
    RESERVE,
    SET_SIZE,
    TURNS_LEFT,
    WHITE_KING,
    WOUNDED,
)

MAX_TURNS = 10_000

_OWNERS = {"own": (WHITE, BLACK), "enemy": (BLACK, WHITE)}  # when White observes, and when Black does
_PIECES = [
    (f"{owner}_{name}", (KINDS * first + kind, KINDS * second + kind), int(SET_SIZE[kind]))
    for owner, (first, second) in _OWNERS.items()
    for kind, name in KIND_NAMES.items()
]

ENCODING = Encoding(
    pieces=[Piece(name, codes) for name, codes, _ in _PIECES],
    marks=[Mark("wounded", WOUNDED)],
    flags=[
        Flag("own_turn", (MOVER, MOVER), (WHITE, BLACK)),
        *(Flag(f"{owner}_holding", (HOLDING + a, HOLDING + b), (1, 1)) for owner, (a, b) in _OWNERS.items()),
        # A queen or a king has one home square, and so never waits to be placed.
        *(
            Flag(f"entering_{KIND_NAMES[kind]}", (ENTERING, ENTERING), (kind, kind))
            for kind in range(1, QUEEN)
        ),
    ],
    counts=[
        Count("actions_left", (ACTIONS_LEFT, ACTIONS_LEFT), ACTIONS_PER_TURN),
        # Three scales: the last few turns stand out, and any limit can still be read exactly.
        *(Count(f"turns_left_{scale}", (TURNS_LEFT, TURNS_LEFT), scale) for scale in (10, 100, MAX_TURNS)),
        *(Count(f"{name}_graveyard", (GRAVEYARD + a, GRAVEYARD + b), size) for name, (a, b), size in _PIECES),
        *(Count(f"{name}_reserve", (RESERVE + a, RESERVE + b), size) for name, (a, b), size in _PIECES),
    ],
    focus=(WHITE_KING, WHITE_KING),
    symmetric=False,
)
