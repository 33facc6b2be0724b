"""Throne's action indices. They are part of `throne_v0`, and never change."""

import numpy as np

from ..actions import NO_ACTION, Action, ActionTable
from ..layout import MIRROR, NO_SQUARE, SQUARE_NAMES, SQUARES
from .state import DIRECTIONS, HOME_SQUARES, NEIGHBOURS, OFFSETS

# The first five name no square, and each is its own action index.
SUMMON, HOLD, REGROUP, END, ACCEPT, MOVE, ATTACK, CHARGE, PLACE, REVIVE, CONVERT, SACRIFICE = range(12)
VERBS = (
    *("summon", "hold", "regroup", "end", "accept"),
    *("move", "attack", "charge", "place", "revive", "convert", "sacrifice"),
)
_SPELLINGS = {MOVE: "{source}-{target}", ATTACK: "{source}x{target}", CHARGE: "charge:{source}x{target}"}


def _action(verb: int, source: int, target: int) -> Action:
    white, black = (
        _SPELLINGS.get(verb, VERBS[verb] + ":{target}").format(
            source=SQUARE_NAMES[source ^ mirror], target=SQUARE_NAMES[target ^ mirror]
        )
        for mirror in (0, MIRROR)
    )
    return Action((white, black), VERBS[verb], source, target)


def _build() -> tuple[ActionTable, np.ndarray]:
    actions = [Action((name, name), name) for name in VERBS[:MOVE]]
    index = np.full((len(VERBS), SQUARES, len(OFFSETS)), NO_ACTION, np.int16)
    for verb, ways in ((MOVE, len(OFFSETS)), (ATTACK, DIRECTIONS), (CHARGE, DIRECTIONS)):
        for source, way in np.argwhere(NEIGHBOURS[:, :ways] != NO_SQUARE).tolist():
            index[verb, source, way] = len(actions)
            actions.append(_action(verb, source, int(NEIGHBOURS[source, way])))
    for verb, squares in (
        (PLACE, HOME_SQUARES),
        (REVIVE, HOME_SQUARES),
        (CONVERT, SQUARES),
        (SACRIFICE, SQUARES),
    ):
        for square in range(squares):
            index[verb, square, 0] = len(actions)
            actions.append(_action(verb, square, square))
    return ActionTable(actions), index


# INDEX[verb, square, way]: the square is as the deciding side sees it, and the way is a place in
# OFFSETS, or 0 for an action that names one square.
TABLE, INDEX = _build()
VERB = TABLE.kinds
SOURCE = TABLE.sources
TARGET = TABLE.targets
MAX_LEGAL = 100
