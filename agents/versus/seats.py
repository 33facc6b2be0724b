"""A batch of games as one learner sees them: its opponent is part of the environment."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...envs import BatchEnv, Game, Position, Step
from ...envs.layout import PLAYER, SIDES, Array
from ...runtime.errors import AgentError, InputError, unknown
from ...runtime.seeds import derive_seed, generator
from ..agent import Agent
from ..loading import AgentLike, load_agent

SEATS = (*SIDES, "random")


class Ended(NamedTuple):
    """What a step gave the learner."""

    rewards: Array  # (n,) float32
    done: Array  # (n,) bool
    infos: dict[int, dict[str, Any]]  # for each game that is done


class Versus:
    """After `reset` and `step`, each game waits for the learner or is over. `restart` replaces the latter.

    A game can end before the learner's first decision. It then waits all the same, with one action
    allowed, so that the next step can hand over the reward.
    """

    def __init__(
        self, game: Game, num_envs: int, opponent: AgentLike, seat: str, seed: int | None, on_illegal: str
    ) -> None:
        if seat not in SEATS:
            raise unknown("seat", seat, SEATS)
        self.game = game
        self._seat = seat
        self._batch = BatchEnv(game, num_envs, seed, on_illegal=on_illegal)
        self.num_envs = self._batch.num_envs
        self._owned = not isinstance(opponent, Agent)
        self._original = opponent if isinstance(opponent, Agent) else load_agent(opponent, game)
        if self._original.game != game:
            raise InputError(f"{self._original.label} plays {self._original.game!r}, not {game!r}")
        self._seed_players(seed)
        self.seats = np.zeros(self.num_envs, np.int64)
        self._over = np.zeros(self.num_envs, bool)
        # Of the games that are over: the last state, the learner's reward, and how they ended.
        self._finals = game.start_states(self.num_envs)
        self._rewards = np.zeros(self.num_envs, np.float32)
        self._infos: dict[int, dict[str, Any]] = {}
        # Called with the first game's start, and with each action and step, by envs that render them.
        self.on_start: Callable[[Array], None] | None = None
        self.on_step: Callable[[int, Step], None] | None = None

    @property
    def states(self) -> Array:
        return np.where(self._over[:, None], self._finals, self._batch.last.states)

    @property
    def np_random(self) -> np.random.Generator:
        """The dice's generator. One that is assigned decides the seats and the opponent's choices too."""
        return self._batch.np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        if not isinstance(rng, np.random.Generator):
            raise InputError(f"np_random must be a numpy.random.Generator, not {rng!r:.80}")
        self._batch.np_random = self._rng = rng
        # The opponent gets a stream of its own, so that it cannot see future dice.
        self._opponent.rng = generator(int(copy.deepcopy(rng).integers(2**63)), "opponent")

    def observations(self, rows: Array | slice = slice(None)) -> Array:
        return self.game.observe(self.states[rows], self.seats[rows])

    def masks(self) -> Array:
        """No mask is empty, because a masked policy would then sample any action."""
        masks = self._batch.last.legal.mask(len(self.game.actions)).view(bool)
        masks[self._over] = np.arange(masks.shape[1]) == 0
        return masks

    def reset(self, seed: int | None, position: Position | str | None) -> None:
        step = self._batch.reset(seed, position=position)
        self._opponent.finish(np.flatnonzero(~self._over))
        if seed is not None:
            self._opponent.close()
            self._seed_players(seed)
        elif self._rng is self.np_random:  # its owner may have put back an earlier state
            self.np_random = self._rng
        if self.on_start:
            self.on_start(step.states[0])
        self.restart(np.ones_like(self._over))

    def step(self, actions: ArrayLike) -> Ended:
        playing = ~self._over
        self._play(self.game.check_actions(actions, len(playing))[playing], playing)
        self._let_opponent_play()
        infos = self._infos
        self._infos = {}
        return Ended(np.where(self._over, self._rewards, np.float32(0)), self._over.copy(), infos)

    def restart(self, games: Array) -> None:
        """Seat the learner in the new games that the batch has started in place of these."""
        count = np.count_nonzero(games)
        random = self._seat == "random"
        self.seats[games] = self._rng.integers(len(SIDES), size=count) if random else SIDES.index(self._seat)
        self._over[games] = False
        self._infos.clear()
        self._let_opponent_play()

    def close(self) -> None:
        self._opponent.close()
        if self._owned:
            self._original.close()

    def _seed_players(self, seed: int | None) -> None:
        self._rng = generator(seed, "seat")
        self._opponent = self._original.spawn(derive_seed(seed, "opponent"))

    def _let_opponent_play(self) -> None:
        while (turn := (self._batch.last.states[:, PLAYER] != self.seats) & ~self._over).any():
            rows = np.flatnonzero(turn)
            last = self._batch.last
            chosen = self._opponent.act(self.game.as_seen(last.states[rows]), rows)
            actions = self.game.check_actions(chosen, len(rows))
            # Under `forfeit`, a broken opponent would otherwise look like a beaten one.
            allowed = last.legal.take(rows).allows(actions)
            if not allowed.all():
                error = self.game.illegal(last.states[rows[allowed.argmin()]], int(actions[allowed.argmin()]))
                raise AgentError(f"{self._opponent.label} chose an {error}")
            self._play(actions, turn)

    def _play(self, actions: Array, where: Array) -> None:
        step = self._batch.step(actions, where=None if where.all() else where)
        if self.on_step and where[0]:
            self.on_step(actions[0], step)
        ended = np.flatnonzero(step.done)
        if not len(ended):
            return
        self._over[ended] = True
        self._finals[ended] = step.reached[ended]
        self._rewards[ended] = step.rewards[ended, self.seats[ended]]
        for row in ended.tolist():
            outcome = step.outcome(row)
            if outcome:
                self._infos[row] = {"seat": SIDES[self.seats[row]], **outcome._asdict()}
        self._opponent.finish(ended)
