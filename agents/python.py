"""`py:FILE_OR_MODULE:FACTORY`: a player that the user wrote in Python."""

from typing import Any, Self

import numpy as np

from ..envs import Game
from ..envs.layout import Array
from ..runtime.errors import AgentError
from ..runtime.plugins import load_object
from .agent import Agent
from .names import AgentName, check_options


class PythonAgent(Agent):
    """Calls `factory(game, seed)` once for each game, and `choose(position)` on what that returns."""

    def __init__(self, game: Game, reference: str, seed: int | None = 0) -> None:
        super().__init__(game, seed)
        self._factory = load_object(reference)
        self._players: dict[int, Any] = {}

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        ids = range(len(states)) if game_ids is None else game_ids.tolist()
        return np.array([self._act(state, i) for state, i in zip(states, ids, strict=True)], np.int64)

    def finish(self, game_ids: Array) -> None:
        for game_id in game_ids.tolist():
            self._players.pop(game_id, None)

    def spawn(self, seed: int | None) -> Self:
        twin = super().spawn(seed)
        twin._players = {}
        return twin

    def _act(self, state: Array, game_id: int) -> int:
        position = self.game.position(state)
        if game_id not in self._players:
            self._players[game_id] = self._factory(self.game, int(self.rng.integers(2**31)))
        action = self._players[game_id].choose(position)
        if action not in position.legal_actions():
            raise AgentError(f"{self.label} chose the illegal action {action!r} in {str(position)!r}")
        return position.action_index(action)


def load(name: AgentName, game: Game, seed: int | None) -> Agent:
    check_options(name, ("version",))
    agent = PythonAgent(game, name.rest, seed)
    if "version" in name.options:
        agent.fingerprint = f"py:{name.rest.rpartition(':')[2]}:{name.options['version']}"
    return agent
