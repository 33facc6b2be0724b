"""What Throne tells frontends and reports about its states."""

from typing import ClassVar

import numpy as np

from ..layout import BLACK, NO_SQUARE, SIDES, SQUARE_NAMES, SQUARES, WHITE, Array
from ..pieces import KINDS
from ..presentation import PlainColumn, Presentation
from .actions import (
    ATTACK,
    CHARGE,
    CONVERT,
    HOLD,
    MOVE,
    REGROUP,
    REVIVE,
    SACRIFICE,
    SOURCE,
    SUMMON,
    TARGET,
    VERB,
    VERBS,
)
from .notation import list_pieces
from .rules import strengths
from .state import (
    ACTIONS_LEFT,
    ENTERING,
    GRAVEYARD,
    HOLDING,
    KIND_NAMES,
    KING,
    LETTERS,
    MOVER,
    PAWN,
    RESERVE,
    TURNS_LEFT,
    WHITE_KING,
    WOUNDED,
)

_PLACES = {"graveyard": GRAVEYARD, "reserve": RESERVE}
_ENEMY_HALF = np.array([np.arange(SQUARES) >= SQUARES // 2, np.arange(SQUARES) < SQUARES // 2])  # by side


class ThronePresentation(Presentation):
    marked_squares: ClassVar = {"e8": "throne"}
    plain_columns = (
        PlainColumn("mover", MOVER, "whose turn it is: 0 for White, 1 for Black"),
        PlainColumn("actions_left", ACTIONS_LEFT, "0 to 3"),
        PlainColumn("turns_left", TURNS_LEFT, "max_turns + 1 - the turn's number"),
        PlainColumn("entering", ENTERING, "the level of the piece that waits to be placed, or 0"),
        PlainColumn("wounded", WOUNDED, "the square of the piece that a pawn may save, or -1"),
        *(
            PlainColumn(f"{name}_holding", HOLDING + side, f"1 if {name} is holding")
            for side, name in enumerate(SIDES)
        ),
        *(
            PlainColumn(f"{name}_{letter}", place + code, f"how many {letter} are in their {name}")
            for name, place in _PLACES.items()
            for code, letter in enumerate(LETTERS[1:], start=1)
        ),
    )

    def describe(self, state: Array) -> dict[str, str]:
        row = state.tolist()
        lines = {"Actions left": str(row[ACTIONS_LEFT]), "Turns left": str(row[TURNS_LEFT])}
        if row[ENTERING]:
            lines["Choice"] = f"where to place the {KIND_NAMES[row[ENTERING]]}"
        if row[WOUNDED] != NO_SQUARE:
            lines["Choice"] = f"whether a pawn dies for {SQUARE_NAMES[row[WOUNDED]]}"
        holding = [name for side, name in enumerate(SIDES) if row[HOLDING + side]]
        if holding:
            lines["Holding"] = " and ".join(holding)
        for name, place in _PLACES.items():
            for side, owner in enumerate(SIDES):
                lines[f"{owner.title()}'s {name}"] = list_pieces(row, place, side) or "-"
        return lines

    def fight_strengths(self, state: Array, action: int) -> tuple[int, int] | None:
        return strengths(state, action) if VERB[action] in (ATTACK, CHARGE) else None

    def measures(self, states: Array) -> dict[str, Array]:
        levels = states[:, np.newaxis, :SQUARES] - KINDS * np.array([[WHITE], [BLACK]], states.dtype)
        own = (levels >= PAWN) & (levels <= KING)
        graveyards = states[:, GRAVEYARD + 1 : GRAVEYARD + 1 + 2 * KINDS].reshape(-1, 2, KINDS)
        return {
            "pieces on the board": own.sum(2),
            "pawns on the board": (levels == PAWN).sum(2),
            "pieces in the enemy's half": (own & _ENEMY_HALF).sum(2),
            "pieces in the graveyard": graveyards.sum(2),
        }

    def events(self, before: Array, actions: Array, after: Array) -> dict[str, Array]:
        verbs = VERB[actions]
        summoned = (before != after)[:, RESERVE + 1 : RESERVE + 1 + 2 * KINDS].reshape(-1, 2, KINDS).any(1)
        files, ranks = (
            abs(part(SOURCE[actions], 8) - part(TARGET[actions], 8)) for part in (np.mod, np.floor_divide)
        )
        return {
            "summon": verbs == SUMMON,
            "failed summon": (verbs == SUMMON) & ~summoned.any(1),
            "king summoned": summoned[:, KING - 1],
            "knight's double step": (verbs == MOVE) & (files + ranks == 2),
            **{VERBS[verb]: verbs == verb for verb in (CHARGE, REVIVE, CONVERT, SACRIFICE, HOLD, REGROUP)},
        }

    def heat_maps(self, before: Array, actions: Array, after: Array) -> dict[tuple[str, int], Array]:
        was = _white_king(before)
        now = _white_king(after)
        deaths = np.where(now == NO_SQUARE, was, NO_SQUARE)
        return {
            ("The white king's routes", WHITE): np.where(now != was, now, NO_SQUARE),
            ("Where its white king dies", WHITE): deaths,
            ("Where it kills the white king", BLACK): deaths,
        }


def _white_king(states: Array) -> Array:
    found = states[:, :SQUARES] == WHITE_KING
    return np.where(found.any(1), found.argmax(1), NO_SQUARE)
