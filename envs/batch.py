"""Thousands of games, stepped in one call."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.errors import IllegalActionError, InputError, unknown
from ..runtime.seeds import generator
from .actions import Legal
from .game import Game
from .layout import PLAYER, Array
from .position import Position
from .registry import as_game

ON_ILLEGAL = ("raise", "forfeit")


@dataclass(frozen=True, eq=False)
class Step:
    """The games after a step. A game that has just ended has already restarted.

    Later steps never write to these arrays. The observation and the mask are built when first read.
    """

    game: Game
    states: Array  # (n, width)
    legal: Legal
    rewards: Array  # (n, 2) float32: White's and Black's
    done: Array  # (n,) bool
    reached: Array  # (n, width): what the action led to, before any restart
    dice: Array  # (n, max_dice): the dice on offer; an action uses the first `game.dice_needed` of them

    @cached_property
    def observation(self) -> Array:
        return self.game.observe(self.states)

    @cached_property
    def action_mask(self) -> Array:
        return self.legal.mask(len(self.game.actions))

    @cached_property
    def player(self) -> Array:
        return self.game.players(self.states)


class BatchEnv:
    """`num_envs` independent games. Each step takes one action for whoever decides in each.

    An illegal action raises `IllegalActionError` and changes no game. With `on_illegal="forfeit"` it
    loses its own game instead.
    """

    def __init__(
        self, game: Game | str, num_envs: int = 1, seed: int | None = None, *, on_illegal: str = "raise"
    ) -> None:
        if not isinstance(num_envs, Integral) or num_envs < 1:
            raise InputError(f"num_envs must be a whole number from 1 up, not {num_envs!r}")
        if on_illegal not in ON_ILLEGAL:
            raise unknown("on_illegal", on_illegal, ON_ILLEGAL)
        self.game, self.num_envs, self.on_illegal = as_game(game), int(num_envs), on_illegal
        self._rng = generator(seed, "dice")
        self._start = self.game.start_state()
        self._last: Step | None = None

    def reset(self, seed: int | None = None, *, position: Position | str | None = None) -> Step:
        """Start every game afresh. With `position`, games start and restart there until the next reset."""
        start = self.game.start() if position is None else position
        start = (
            start if isinstance(start, Position) and start.game == self.game else self.game.parse(str(start))
        )
        self._start = self.game.check_states(start.state[None], unfinished=True)[0]
        if seed is not None:
            self._rng = generator(seed, "dice")
        count = self.num_envs
        dice = np.ones((count, self.game.max_dice), np.int8)
        return self._finish(
            np.tile(self._start, (count, 1)), np.zeros(count, np.float32), np.zeros(count, bool), dice
        )

    def step(self, actions: ArrayLike, dice: ArrayLike | None = None) -> Step:
        """Play one action in each game. `dice`, of shape `(n, game.max_dice)`, replaces the env's rolls."""
        if self._last is None:
            raise InputError("call reset() before step()")
        game, states, legal = self.game, self._last.states, self._last.legal
        indices = game.check_actions(actions, self.num_envs)
        illegal = np.flatnonzero(~legal.allows(indices))
        if len(illegal):
            if self.on_illegal == "raise":
                row = illegal[0]
                raise IllegalActionError(f"game {row}: {game.illegal(states[row], int(indices[row]))}")
            indices = indices.copy()
            indices[illegal] = legal.actions[illegal, 0]  # a stand-in, whose result is thrown away
        rolls = game.roll(self.num_envs, self._rng) if dice is None else game.check_dice(dice, self.num_envs)
        reached = game.apply(states, indices, rolls, check=False)
        results, done = game.results(reached), game.finished(reached)
        if len(illegal):
            reached[illegal] = states[illegal]
            results[illegal] = 2 * states[illegal, PLAYER] - 1
            done[illegal] = True
        return self._finish(reached, results, done, rolls)

    def position(self, index: int) -> Position:
        """The current position of one game."""
        if self._last is None:
            raise InputError("call reset() before position()")
        return self.game.position(self._last.states[index])

    def _finish(self, reached: Array, results: Array, done: Array, dice: Array) -> Step:
        states = reached.copy()
        states[done] = self._start
        rewards = np.stack([results, 0 - results], axis=1)
        self._last = Step(self.game, states, self.game.legal(states), rewards, done, reached, dice)
        return self._last
