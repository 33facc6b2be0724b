"""Chess as a `Game`: it allocates arrays and calls the kernels."""

import numpy as np

from ..game import Game
from ..layout import MIRROR, PLAYER, Array
from . import notation
from .actions import MAX_LEGAL, PROMOTION, SOURCE, TABLE, TARGET
from .legal import list_batch
from .planes import ENCODING
from .position import ChessPosition
from .rules import apply_batch, reopen_batch
from .state import ENDINGS, KINDS, LETTERS, PAWN, QUEEN, WIDTH

# The plain moves that promote to a queen when a pawn makes them.
_QUEENING = frozenset(
    np.flatnonzero(
        (PROMOTION == QUEEN) & (SOURCE // 8 == 6) & (TARGET // 8 == 7) & (abs(SOURCE % 8 - TARGET % 8) <= 1)
    ).tolist()
)


class Chess(Game):
    name = "chess"
    width = WIDTH
    piece_letters = LETTERS
    endings = ENDINGS
    actions = TABLE
    encoding = ENCODING
    max_legal = MAX_LEGAL
    position_type = ChessPosition

    def __init__(self, **rules: object) -> None:
        super().__init__(**rules)
        self._start = self.parse_state(notation.START)

    def start_state(self) -> Array:
        return self._start.copy()

    def parse_state(self, text: str) -> Array:
        return notation.parse_state(text)

    def format_state(self, state: Array) -> str:
        return notation.format_state(state)

    def action_name(self, state: Array, index: int) -> str:
        name = super().action_name(state, index)
        if index not in _QUEENING:
            return name
        side = state[PLAYER]
        return name + "q" if state[SOURCE[index] ^ MIRROR * side] == KINDS * side + PAWN else name

    def action_index(self, state: Array, name: str) -> int:
        index = TABLE.indices[state[PLAYER]].get(name.removesuffix("q"))
        if index is None or self.action_name(state, index) != name:
            raise self.illegal(state, name)
        return index

    def reopen(self, states: Array) -> Array:
        states = self.check_states(states).copy()
        reopen_batch(states)
        return states

    def history(self, state: Array) -> tuple[str, list[str]]:
        return notation.rewind(state)

    def _legal(self, states: Array, actions: Array, counts: Array) -> None:
        list_batch(states, actions, counts)

    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        after = np.empty_like(states)
        apply_batch(states, actions, after)
        return after
