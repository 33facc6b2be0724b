"""Thousands of games, stepped in one call."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.errors import IllegalActionError, InputError, unknown
from ..runtime.memory import require_memory
from ..runtime.seeds import generator
from ..runtime.values import whole_number
from .actions import Legal
from .game import Game, Outcome, Position
from .layout import BLACK, PLAYER, SIDES, WHITE, Array, deciders_sign
from .registry import as_game

ON_ILLEGAL = ("raise", "forfeit")


@dataclass(frozen=True, eq=False)
class Step:
    """The games after a step. A game that has just ended has already restarted.

    Later steps never write to these arrays. The observation and the mask are built when first read.
    """

    game: Game
    states: Array
    """Shape `(n, width)`."""
    legal: Legal
    rewards: Array
    """Shape `(n, 2)`, float32: White's and Black's."""
    done: Array
    """Shape `(n,)`, bool."""
    reached: Array
    """Shape `(n, width)`: what the action led to, before any restart."""
    dice: Array
    """Shape `(n, max_dice)`: the dice on offer; an action uses the first `game.dice_needed` of them."""

    @cached_property
    def observation(self) -> Array:
        return self.game.observe(self.states)

    @cached_property
    def action_mask(self) -> Array:
        return self.legal.mask(len(self.game.actions))

    @cached_property
    def player(self) -> Array:
        return self.game.players(self.states)

    def outcome(self, index: int) -> Outcome | None:
        """How one game ended on this step.

        Args:
            index: Its place in the batch.

        Returns:
            The winner and the reason, or `None` if it goes on. An illegal action ends it by `forfeit`.
        """
        if not self.done[index]:
            return None
        state = self.reached[index]
        return self.game.position(state).outcome or forfeit(state)


class BatchEnv:
    """Many independent games. Each step takes one action for whoever decides in each.

    Args:
        game: The game, or its name.
        num_envs: The number of games, called `n` below.
        seed: Fixes the dice.
        on_illegal: With `"raise"`, an illegal action raises `IllegalActionError` and changes no game. With
            `"forfeit"`, it loses its own game.
    """

    def __init__(
        self, game: Game | str, num_envs: int = 1, seed: int | None = None, *, on_illegal: str = "raise"
    ) -> None:
        self.game: Game = as_game(game)
        self.num_envs: int = whole_number("num_envs", num_envs, 1)
        # Two steps' states and lists of actions. Observations are built only when they are read.
        require_memory(self.num_envs * 8 * (self.game.width + self.game.max_legal), f"{num_envs=}")
        self.on_illegal: str = check_on_illegal(on_illegal)
        self.np_random: np.random.Generator = generator(seed, "dice")
        self._start: Array = self.game.start_state()
        self._last: Step | None = None

    @property
    def last(self) -> Step:
        """What the latest `reset` or `step` returned."""
        if self._last is None:
            raise InputError("call reset() first")
        return self._last

    def reset(self, seed: int | None = None, *, position: Position | str | None = None) -> Step:
        """Start every game afresh.

        Args:
            seed: A new seed for the dice.
            position: Where the games start and restart, until the next reset.

        Returns:
            The first step, with no rewards.
        """
        game = self.game
        count = self.num_envs
        start = starting_state(game, position)
        if seed is not None:
            self.np_random = generator(seed, "dice")
        self._start = start
        states = np.tile(start, (count, 1))
        rewards = np.zeros((count, 2), np.float32)
        done = np.zeros(count, bool)
        dice = np.ones((count, game.max_dice), game.dice_dtype)
        self._last = Step(game, states, game.legal(states), rewards, done, states, dice)
        return self._last

    def step(
        self, actions: ArrayLike, dice: ArrayLike | None = None, *, where: ArrayLike | None = None
    ) -> Step:
        """Play one action in each game. A game that ends restarts within the same step.

        Args:
            actions: Indices of shape `(n,)`.
            dice: Shape `(n, game.max_dice)`, in place of the environment's own rolls.
            where: Booleans of shape `(n,)`. The other games wait, and `actions` and `dice` leave them out.

        Returns:
            The new states, with their observations, masks and rewards.
        """
        last = self.last
        if where is None:
            self._last = self._play(last.states, last.legal, actions, dice, range(self.num_envs))
            return self._last
        flags = np.asarray(where)
        if flags.shape != (self.num_envs,) or flags.dtype != bool:
            raise InputError(
                f"where must be {self.num_envs} booleans, not {flags.dtype} of shape {flags.shape}"
            )
        rows = np.flatnonzero(flags)
        part = self._play(
            last.states[rows], Legal(*(array[rows] for array in last.legal)), actions, dice, rows
        )
        self._last = Step(
            self.game,
            _patched(last.states, rows, part.states),
            Legal(*(_patched(old, rows, new) for old, new in zip(last.legal, part.legal, strict=True))),
            _patched(np.zeros_like(last.rewards), rows, part.rewards),
            _patched(np.zeros_like(last.done), rows, part.done),
            _patched(last.states, rows, part.reached),
            _patched(np.ones_like(last.dice), rows, part.dice),
        )
        return self._last

    def position(self, index: int) -> Position:
        """Look at one game.

        Args:
            index: Its place in the batch.

        Returns:
            Its current position.
        """
        return self.game.position(self.last.states[index])

    def _play(
        self, states: Array, legal: Legal, actions: ArrayLike, dice: ArrayLike | None, numbers: Array | range
    ) -> Step:
        game = self.game
        count = len(states)
        indices = game.check_actions(actions, count)
        illegal = (~legal.allows(indices)).nonzero()[0]
        if len(illegal):
            if self.on_illegal == "raise":
                row = illegal[0]
                error = game.illegal(states[row], int(indices[row]))
                raise error if self.num_envs == 1 else IllegalActionError(f"game {numbers[row]}: {error}")
            indices = _patched(indices, illegal, legal.actions[illegal, 0])  # their results are thrown away
        if dice is None:
            rolls = game.settle(states, indices, game.roll(count, self.np_random))
        else:
            rolls = game.settle(states, indices, game.check_dice(dice, states, indices)).copy()
        reached = game.apply(states, indices, rolls, check=False)
        results = game.results(reached)
        done = game.finished(reached)
        if len(illegal):
            reached[illegal] = states[illegal]
            results[illegal] = -deciders_sign(states[illegal])
            done[illegal] = True
        rewards = np.empty((count, 2), np.float32)
        rewards[:, WHITE] = results
        rewards[:, BLACK] = 0 - results  # `-results` would give -0.0
        states = _patched(reached, done, self._start) if np.count_nonzero(done) else reached
        return Step(game, states, game.legal(states), rewards, done, reached, rolls)


def check_on_illegal(on_illegal: str) -> str:
    if on_illegal not in ON_ILLEGAL:
        raise unknown("on_illegal", on_illegal, ON_ILLEGAL)
    return on_illegal


def starting_state(game: Game, position: Position | str | None) -> Array:
    """The row that an env resets to."""
    if position is None:
        return game.start_state()
    if not isinstance(position, Position):
        position = game.parse(position)
    elif position.game != game:
        position = game.parse(str(position))
    return game.check_states(position.state[None], unfinished=True)[0]


def forfeit(state: Array) -> Outcome:
    """The outcome of an illegal action."""
    return Outcome(SIDES[1 - state[PLAYER]], "forfeit")


def _patched(array: Array, rows: Array, values: Array) -> Array:
    array = array.copy()
    array[rows] = values
    return array
