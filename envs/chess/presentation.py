"""What chess tells frontends and reports about its states."""

from typing import cast

import numpy as np

from ..game import Game
from ..layout import EMPTY, ENDING, MIRROR, NO_SQUARE, PLAYER, SIDES, SQUARE_NAMES, SQUARES, Array
from ..pieces import KINDS
from ..presentation import PlainColumn, Presentation
from .actions import PROMOTION, SOURCE, TARGET
from .bitboards import checkers, read_boards
from .features import find_threats, measure
from .notation import list_captured
from .san import format_san
from .state import (
    CAPTURED,
    CASTLING,
    CHECKMATE,
    CLOCK,
    CLOCK_LIMIT,
    EN_PASSANT,
    KIND_NAMES,
    KING,
    LETTERS,
    MOVE_NUMBER,
    PAWN,
    QUEEN,
    REPETITIONS,
    SET_SIZE,
    WING_NAMES,
    WINGS,
)
from .value import WORTH

EARLY_MOVES = 5
HANGING = 150  # centipawns lost by static exchange, beyond what the move took: more than a pawn


def _captured_column(side: int, kind: int) -> PlainColumn:
    letter = LETTERS[KINDS * side + kind]
    rest = "less one for each piece of that side beyond its set" if kind == PAWN else "or 0 if that is less"
    meaning = f"{SET_SIZE[kind]} less the number of {letter} on the board, {rest}"
    return PlainColumn(f"captured_{letter}", CAPTURED + QUEEN * side + kind, meaning)


class ChessPresentation(Presentation):
    protocol = "uci"
    plain_columns = (
        *(
            PlainColumn(
                f"{name}_{wing}_castling", CASTLING + WINGS * side + right, "1 while the right stands"
            )
            for side, name in enumerate(SIDES)
            for right, wing in enumerate(WING_NAMES)
        ),
        PlainColumn("en_passant", EN_PASSANT, "the square on which a pawn can legally capture so, or -1"),
        PlainColumn("halfmove_clock", CLOCK, "plies since the last capture or pawn move"),
        PlainColumn("repetitions", REPETITIONS, "how often this position has stood before", default=0),
        *(_captured_column(side, kind) for side in range(len(SIDES)) for kind in range(PAWN, KING)),
    )

    def describe(self, state: Array) -> dict[str, str]:
        row = state.tolist()
        lines = {"Move": str(row[MOVE_NUMBER]), "Halfmove clock": f"{row[CLOCK]} of {CLOCK_LIMIT}"}
        if checkers(read_boards(state)):
            lines["In check"] = SIDES[row[PLAYER]]
        if row[REPETITIONS]:
            lines["Repetitions"] = str(row[REPETITIONS])
        if row[EN_PASSANT] != NO_SQUARE:
            lines["En passant"] = SQUARE_NAMES[row[EN_PASSANT]]
        for side, owner in enumerate(SIDES):
            wings = [wing for right, wing in enumerate(WING_NAMES) if row[CASTLING + WINGS * side + right]]
            lines[f"{owner.title()}'s castling"] = "both sides" if len(wings) > 1 else "".join(wings) or "-"
        for side, owner in enumerate(SIDES):
            lines[f"{owner.title()}'s losses"] = list_captured(row, side) or "-"
        return lines

    def spell_action(self, state: Array, name: str) -> str:
        return format_san(cast(Game, self).position(state), name)

    @property
    def action_group_names(self) -> tuple[str, ...]:
        return tuple(f"{name} move" for name in KIND_NAMES.values())

    def action_groups(self, before: Array, actions: Array) -> Array:
        return _kinds_on(before, _squares(before, actions)[0]) - PAWN

    def measures(self, states: Array) -> dict[str, Array]:
        return measure(states)

    def events(self, before: Array, actions: Array, after: Array) -> dict[str, Array]:
        sources, targets = _squares(before, actions)
        kinds = _kinds_on(before, sources)
        taken = _kinds_on(before, targets)
        checks, at_stake = find_threats(after)
        return {
            "capture": _captures(before, after),
            "check": checks,
            "piece left hanging": at_stake - WORTH[taken] >= HANGING,
            "queen taken": taken == QUEEN,
            "early queen move": (kinds == QUEEN) & (before[:, MOVE_NUMBER] <= EARLY_MOVES),
            "castling": (kinds == KING) & (abs(targets - sources) == 2),
            "queenside castling": (kinds == KING) & (sources - targets == 2),
            "en passant": (kinds == PAWN) & (targets == before[:, EN_PASSANT]),
            "promotion": (kinds == PAWN) & (TARGET[actions] // 8 == 7),
            "under-promotion": PROMOTION[actions] != QUEEN,
        }

    def heat_maps(self, before: Array, actions: Array, after: Array) -> dict[tuple[str, int], Array]:
        targets = _squares(before, actions)[1]
        maps = {}
        for side in range(len(SIDES)):
            moved = before[:, PLAYER] == side
            king = (after[:, :SQUARES] == KINDS * side + KING).argmax(1)
            for title, counted, squares in (
                ("Where it moves", moved, targets),
                ("Where it captures", moved & _captures(before, after), targets),
                ("Where its king is mated", ~moved & (after[:, ENDING] == CHECKMATE), king),
            ):
                maps[f"{title} as {SIDES[side].title()}", side] = np.where(counted, squares, NO_SQUARE)
        return maps


def _squares(states: Array, actions: Array) -> tuple[Array, Array]:
    mirror = MIRROR * states[:, PLAYER]
    return SOURCE[actions] ^ mirror, TARGET[actions] ^ mirror


def _captures(before: Array, after: Array) -> Array:
    return (after[:, :SQUARES] == EMPTY).sum(1) > (before[:, :SQUARES] == EMPTY).sum(1)


def _kinds_on(states: Array, squares: Array) -> Array:
    codes = states[np.arange(len(states)), squares]
    return codes - KINDS * (codes > KINDS)
