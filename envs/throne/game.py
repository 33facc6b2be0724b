"""Throne as a `Game`: it allocates arrays and calls the kernels."""

from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from ..actions import Legal
from ..compiled.portable import Portable
from ..contract import Transitions
from ..game import Game
from ..layout import SQUARES, STATE_DTYPE, Array
from ..options import Option, PiecesOption
from . import chance, greedy, notation, wins
from .actions import MAX_LEGAL, TABLE
from .ageing import age
from .legal import list_batch
from .planes import ENCODING, MAX_TURNS
from .portable import PORTABLE
from .position import ThronePosition
from .presentation import ThronePresentation
from .rules import apply_batch
from .scatter import scatter
from .state import (
    ACTIONS_PER_TURN,
    ENDINGS,
    FLAGS,
    FULL_ARMY,
    LETTERS,
    RESERVE,
    THRONE_SQUARE,
    WHITE_KING,
    WIDTH,
)


class Throne(ThronePresentation, Game):
    name = "throne"
    options: ClassVar = {
        "max_turns": Option(100, range(1, MAX_TURNS + 1)),
        "on_limit": Option("black", ("black", "draw")),
        "failed_summon": Option("turn", ("turn", "action")),
        "sacrifice": Option("stay", ("stay", "swap")),
        "convert_range": Option("any", ("any", "adjacent")),
        "knight_turns": Option(True, (True, False)),
        "counterattack": Option(False, (False, True)),
        "black_needs_king": Option(False, (False, True)),
        "white_army": PiecesOption(FULL_ARMY, required="K"),
        "black_army": PiecesOption(FULL_ARMY),
    }
    width = WIDTH
    piece_letters = LETTERS
    endings = ENDINGS
    actions = TABLE
    encoding = ENCODING
    max_legal = MAX_LEGAL
    max_dice = 2
    position_type = ThronePosition

    def __init__(self, **rules: object) -> None:
        super().__init__(**rules)
        self._flags = np.array([self.rules[rule] == value for rule, value in FLAGS], np.bool_)
        self._max_turns = cast(int, self.rules["max_turns"])
        self._armies = f"{self.rules['white_army']}{str(self.rules['black_army']).lower()}"

    @cached_property
    def _start(self) -> Array:
        return self.parse_state(notation.START)

    @property
    def max_decisions(self) -> int:
        """Each action of a turn can open one choice."""
        return 2 * ACTIONS_PER_TURN * self._max_turns

    def start_state(self) -> Array:
        return self._start.copy()

    def parse_state(self, text: str) -> Array:
        return notation.parse_state(text, self._flags, self._max_turns, self._armies)

    def format_state(self, state: Array) -> str:
        return notation.format_state(state, self._max_turns)

    def training_starts(self, count: int, rng: np.random.Generator) -> Array:
        """The white king is already out, on any square but the throne.

        Random play from the real start almost never reaches the throne, so self-play would teach
        White to leave its king at home and lose at the limit.
        """
        states = self.start_states(count)
        states[np.arange(count), rng.choice(np.delete(np.arange(SQUARES), THRONE_SQUARE), count)] = WHITE_KING
        states[:, RESERVE + WHITE_KING] = 0
        return states

    def scatter(self, states: Array, rng: np.random.Generator) -> Array:
        return scatter(states, rng)

    def age(self, states: Array, share: float, rng: np.random.Generator) -> Array:
        return age(states, share, rng)

    def _legal(self, states: Array, actions: Array, counts: Array) -> None:
        list_batch(self._flags, states, actions, counts)

    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        after = np.empty_like(states)
        apply_batch(self._flags, states, actions, dice, after)
        return after

    def _dice_needed(self, states: Array, actions: Array) -> Array:
        return chance.DICE_NEEDED[actions]

    def _transitions(self, states: Array, actions: Array) -> Transitions:
        room = len(states) + (chance.MAX_RESULTS - 1) * np.count_nonzero(chance.DICE_NEEDED[actions])
        out = np.empty(room, np.int64), np.empty(room), np.empty((room, WIDTH), STATE_DTYPE)
        count = chance.expand_batch(
            self._flags, states, actions, np.ones(chance.RESULTS_SHAPE, np.int64), *out
        )
        return Transitions(*(array[:count] for array in out))

    def _portable(self) -> Portable:
        return PORTABLE

    def _heuristic(self, states: Array) -> Array:
        values = np.empty(len(states), np.float32)
        greedy.value_batch(states, values)
        return values

    def _greedy(self, states: Array, legal: Legal, rng: np.random.Generator) -> Array:
        chosen = np.empty(len(states), np.int64)
        noise = rng.random(legal.actions.shape, np.float32)
        greedy.choose_batch(self._flags, states, *legal, noise, np.empty(SQUARES), np.empty(SQUARES), chosen)
        return chosen

    def _winning_actions(self, states: Array) -> Array:
        found = np.empty(len(states), np.int64)
        stack, legal, rolls, frames = (np.zeros(shape, dtype) for dtype, shape in wins.SCRATCH)
        wins.find_batch(self._flags, states, stack, legal, rolls, frames, found)
        return found
