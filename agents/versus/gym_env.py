"""One learner against any agent, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from ...envs import Game, Position
from ...envs.adapters.render_modes import Screen, render_metadata
from ...envs.adapters.spaces import action_space, observation_space
from ...envs.layout import SIDES, Array
from ...envs.registry import as_game
from ...runtime.errors import InputError
from ..loading import AgentLike
from .seats import Versus


class VsBotEnv(gymnasium.Env):
    """A step is one decision of the learner's, and all of the opponent's that follow it.

    `seat` is `"white"`, `"black"` or `"random"`. An illegal action forfeits the game, because
    Gymnasium lets a caller take any action of the space; `on_illegal="raise"` refuses it.
    """

    metadata = render_metadata()

    def __init__(
        self,
        game: Game | str,
        opponent: AgentLike = "greedy",
        seat: str = "random",
        render_mode: str | None = None,
        *,
        on_illegal: str = "forfeit",
        **rules: object,
    ) -> None:
        self.game = as_game(game).with_rules(rules)
        self.observation_space = observation_space(self.game)
        self.action_space = action_space(self.game)
        self.render_mode = render_mode
        self._screen = Screen(self.game, render_mode)
        self._versus = Versus(self.game, 1, opponent, seat, None, on_illegal)
        self._versus.on_start = self._screen.start
        self._versus.on_step = self._screen.played
        self._playing = False

    @property
    def position(self) -> Position:
        return self.game.position(self._versus.states[0])

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator, and all chance comes from it until a `reset` with a seed."""
        return self._versus.np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        self._versus.np_random = self._np_random = rng
        self._np_random_seed = -1  # Gymnasium's mark for an unknown seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game: from `options["position"]` if that is given. Other keys are ignored."""
        self._versus.reset(seed, (options or {}).get("position"))
        super().reset(seed=None if seed is None else int(seed))
        self._playing = True
        return self._versus.observations()[0], {"seat": SIDES[self._versus.seats[0]]}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise InputError("no game is in progress; call reset() first")
        rewards, done, infos = self._versus.step([action])
        self._playing = not done[0]
        return self._versus.observations()[0], float(rewards[0]), bool(done[0]), False, infos.get(0, {})

    def action_masks(self) -> Array:
        """Whether each action is legal, under the name that `MaskablePPO` looks for."""
        return self._versus.masks()[0]

    def render(self) -> Any:
        return self._screen.render()

    def close(self) -> None:
        self._versus.close()
