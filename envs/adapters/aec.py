"""Any game as a PettingZoo AEC environment.

It plays as a `BatchEnv` of one game does, but calls the rules itself: at this size, a batch's array
operations would cost several times more than the game.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from ...runtime.errors import InputError, unknown
from ...runtime.seeds import generator
from ...runtime.values import whole_number
from ..actions import Legal
from ..batch import check_on_illegal, forfeit, starting_state
from ..game import Game, Outcome, Position
from ..layout import ENDING, PLAYER, SIDES, WHITE, Array
from ..registry import as_game
from .render_modes import Screen, render_metadata
from .spaces import action_space, mask_space, observation_space

AGENTS = ("player_0", "player_1")  # White, Black


class GameEnv(AECEnv):
    """One step is one decision, so the same agent is often selected several times in a row.

    `max_cycles` truncates a game after twice that many decisions. `on_illegal` is as in `BatchEnv`.
    """

    def __init__(
        self,
        game: Game | str,
        render_mode: str | None = None,
        *,
        max_cycles: int | None = None,
        on_illegal: str = "raise",
        **rules: object,
    ) -> None:
        game = as_game(game).with_rules(rules)
        self.game = game
        self.max_cycles = None if max_cycles is None else whole_number("max_cycles", max_cycles, 1)
        self.render_mode = render_mode
        self._screen = Screen(game, render_mode)
        self.metadata = {
            "name": f"{game.name}_v{game.version}",
            "is_parallelizable": False,
            **render_metadata(),
        }
        self.possible_agents = list(AGENTS)
        self.action_spaces = {agent: action_space(game) for agent in AGENTS}
        self.observation_spaces = {
            agent: spaces.Dict(observation=observation_space(game), action_mask=mask_space(game))
            for agent in AGENTS
        }
        self.state_space = observation_space(game)
        self.on_illegal = check_on_illegal(on_illegal)
        self.np_random = generator(None, "dice")
        self._states: Array | None = None  # a batch of one
        self._action = np.zeros(1, np.int64)
        self._legal = Legal(np.empty((1, game.max_legal), np.int16), np.zeros(1, np.int16))  # reused

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    @property
    def position(self) -> Position:
        return self.game.position(self._current()[0])

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game: from `options["position"]` if that is given. Other keys are ignored."""
        states = self.game.check_states(starting_state(self.game, (options or {}).get("position"))[None])
        if seed is not None:
            self.np_random = generator(seed, "dice")
        self.agents = list(AGENTS)
        self._enter(states)
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in AGENTS}
        self._decisions = 0
        self._over = False
        self._screen.start(states[0])

    def step(self, action: int | str | None, dice: Iterable[int] | None = None) -> None:
        """Play an action, by index or by name. `dice` replaces the env's roll, as in `Position.play`."""
        game = self.game
        before = self._current()
        if self._over:
            self._retire(before[0], action)
            return
        index = self._index(before[0], action)
        if not (0 <= index < len(self._mask) and self._mask[index]):
            if self.on_illegal == "raise":
                raise game.illegal(before[0], index)
            game.roll(1, self.np_random)  # a batch rolls for every action
            self._terminate(forfeit(before[0]))
            self._screen.show(before[0], None)
            return
        rolls = game.roll(1, self.np_random) if dice is None else self._padded(index, dice)
        self._action[0] = index
        if not game.fair_dice:
            rolls = game.settle(before, self._action, rolls)
        self._enter(after := game._apply(before, self._action, rolls))
        self._decisions += 1
        if after.item(ENDING) and (outcome := self.position.outcome):
            self._terminate(outcome)
        elif self.max_cycles and self._decisions == len(AGENTS) * self.max_cycles:
            self.truncations = dict.fromkeys(AGENTS, True)
            self._over = True
        if self.render_mode:
            self._screen.show(after[0], (before[0], index, rolls[0]))

    def observe(self, agent: str) -> dict[str, Array]:
        """An agent with nothing to decide gets a mask of zeros."""
        if agent not in AGENTS:
            raise unknown("agent", agent, AGENTS)
        state = self._current()[0]
        side = AGENTS.index(agent)
        mask = self._mask.copy() if side == self._side else np.zeros_like(self._mask)
        return {"observation": self.game.observe_one(state, side), "action_mask": mask}

    def state(self) -> Array:
        """White's observation tensor, which with perfect information is the whole state."""
        return self.observe(AGENTS[WHITE])["observation"]

    def render(self) -> Array | str | None:
        return self._screen.render()

    def close(self) -> None:
        pass

    def _retire(self, state: Array, action: int | str | None) -> None:
        if action is not None or not self.agents:
            raise InputError(
                f"cannot play {action!r}: the episode is over in {self.game.format_state(state)!r}; "
                "each agent steps once with None, and then the env needs reset()"
            )
        self._was_dead_step(None)

    def _current(self) -> Array:
        if self._states is None:
            raise InputError("call reset() first")
        return self._states

    def _enter(self, states: Array) -> None:
        self._states = states
        self._side = states.item(PLAYER)
        self.agent_selection = AGENTS[self._side]
        self._legal.counts[0] = 0
        self.game._legal(states, *self._legal)
        self._mask = self._legal.mask(len(self.game.actions))[0]

    def _index(self, state: Array, action: int | str | None) -> int:
        if type(action) is int or isinstance(action, np.integer):
            return int(action)
        if action is None:
            raise InputError(
                f"{self.agent_selection} must choose an action; None is for after the game's end"
            )
        if isinstance(action, str):
            return self.game.action_index(state, action)
        return self.game.check_actions([action], 1).item()

    def _terminate(self, outcome: Outcome) -> None:
        if outcome.winner:
            self.rewards = {
                a: 1.0 if s == outcome.winner else -1.0 for a, s in zip(AGENTS, SIDES, strict=True)
            }
        self._accumulate_rewards()
        self.infos = {agent: outcome._asdict() for agent in AGENTS}
        self.terminations = dict.fromkeys(AGENTS, True)
        self._over = True
        self._mask[:] = 0

    def _padded(self, index: int, dice: Iterable[int]) -> Array:
        rolls = list(dice) if isinstance(dice, Iterable) else dice
        self.position.play(index, rolls)  # for its checks on the dice
        return np.array([rolls + [1] * (self.game.max_dice - len(rolls))], self.game.dice_dtype)
