"""One learner against any agent, as a Stable-Baselines3 `VecEnv` that steps all its games at once."""

import time
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ...envs import Game
from ...envs.adapters.spaces import action_space, observation_space
from ...envs.layout import Array
from ...envs.registry import as_game
from ...runtime.errors import InputError
from ..loading import AgentLike
from .seats import Versus


class VsBotVecEnv(VecEnv):
    """Games against a fixed opponent, as a `VecEnv` of Stable-Baselines3.

    A step is the learner's decision, and all of the opponent's that follow. Observations have the shape
    `(num_envs, *game.encoding.shape)`. A finished game's info has `seat`, `winner`, `reason`,
    `terminal_observation` and `episode`.

    Args:
        game: The game, or its name.
        num_envs: The number of games.
        opponent: An agent, or its name. It decides for all games in one call.
        seat: The learner's colour: `"white"`, `"black"`, or `"random"` for each game.
        seed: Fixes the dice, the seats and the opponent.
        on_illegal: `"raise"`, or `"forfeit"` for an algorithm that has no masks.
    """

    def __init__(
        self,
        game: Game | str,
        num_envs: int,
        opponent: AgentLike = "greedy",
        seat: str = "random",
        seed: int | None = 0,
        *,
        on_illegal: str = "raise",
    ) -> None:
        self.game = as_game(game)
        self.render_mode = None
        self._versus = Versus(self.game, num_envs, opponent, seat, seed, on_illegal)
        self._actions = np.zeros(0, np.int64)
        self._lengths = np.zeros(self._versus.num_envs, np.int64)
        self._began = time.monotonic()
        super().__init__(self._versus.num_envs, observation_space(self.game), action_space(self.game))

    @property
    def np_random(self) -> np.random.Generator:
        """As in `VsBotEnv`, and shared by all the games."""
        return self._versus.np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self._versus.np_random = rng

    def reset(self) -> Array:
        """Uses the first of the seeds that `seed()` set: neighbouring seeds then share no games."""
        positions = {options.get("position") for options in self._options}
        if len(positions) > 1:
            raise InputError("the games of a VsBotVecEnv all start from one position")
        self._versus.reset(self._seeds[0], positions.pop())
        self._reset_seeds()
        self._reset_options()
        self._lengths[:] = 0
        return self._versus.observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, done, endings = self._versus.step(self._actions)
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if endings:
            rows = np.flatnonzero(done)
            seconds = time.monotonic() - self._began
            for row, observation in zip(rows.tolist(), self._versus.observations(rows), strict=True):
                episode = {"r": float(rewards[row]), "l": int(self._lengths[row]), "t": seconds}
                infos[row] = {**endings[row], "terminal_observation": observation, "episode": episode}
            self._lengths[rows] = 0
            self._versus.restart(done)
        return self._versus.observations(), rewards, done, infos

    def action_masks(self) -> Array:
        """Whether each action is legal in each game."""
        return self._versus.masks()

    def close(self) -> None:
        self._versus.close()

    # SB3 reaches into single envs through the rest. Here there are none, so the batch answers for each.

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        if method_name != "action_masks":
            raise AttributeError(f"the games of a VsBotVecEnv have no method {method_name!r}")
        masks = self.action_masks()
        return masks if indices is None else masks[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name != "np_random" or indices is not None:
            raise AttributeError(
                f"the games of a VsBotVecEnv have no attribute {attr_name!r} to set one by one"
            )
        self.np_random = value

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        # The infos have `episode`, which is what SB3 wants to know when it asks for a `Monitor`.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
