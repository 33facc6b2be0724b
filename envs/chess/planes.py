"""Chess's observation planes. They are part of `chess_v0`, and never change."""

from ..encoding import Count, Encoding, Flag, Mark, Piece
from ..layout import BLACK, PLAYER, WHITE
from ..pieces import KINDS
from .state import (
    CAPTURED,
    CASTLING,
    CLOCK,
    CLOCK_LIMIT,
    EN_PASSANT,
    KIND_NAMES,
    KING,
    QUEEN,
    REPETITIONS,
    SET_SIZE,
    WING_NAMES,
    WINGS,
)

_OWNERS = {"own": (WHITE, BLACK), "enemy": (BLACK, WHITE)}  # when White observes, and when Black does

ENCODING = Encoding(
    pieces=[
        Piece(f"{owner}_{name}", (KINDS * a + kind, KINDS * b + kind))
        for owner, (a, b) in _OWNERS.items()
        for kind, name in KIND_NAMES.items()
    ],
    marks=[Mark("en_passant", EN_PASSANT)],
    flags=[
        Flag("own_turn", (PLAYER, PLAYER), (WHITE, BLACK)),
        *(
            Flag(
                f"{owner}_{name}_castling", (CASTLING + WINGS * a + wing, CASTLING + WINGS * b + wing), (1, 1)
            )
            for owner, (a, b) in _OWNERS.items()
            for wing, name in enumerate(WING_NAMES)
        ),
    ],
    counts=[
        Count("repetitions", (REPETITIONS, REPETITIONS), 2),
        Count("halfmove_clock", (CLOCK, CLOCK), CLOCK_LIMIT),
        *(
            Count(
                f"{owner}_{name}_captured",
                (CAPTURED + QUEEN * a + kind, CAPTURED + QUEEN * b + kind),
                int(SET_SIZE[kind]),
            )
            for owner, (a, b) in _OWNERS.items()
            for kind, name in KIND_NAMES.items()
            if kind != KING
        ),
    ],
    focus=(KINDS + KING, KING),
)
