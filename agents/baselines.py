"""The two players that a game has from the start."""

import numpy as np

from ..envs import Game
from ..envs.layout import Array
from .agent import FAST, Agent


class RandomAgent(Agent):
    fingerprint = "random-v1"
    batch_pace = FAST

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        return self.game.legal(self.game.check_states(states, unfinished=True)).sample(self.rng)

    def probabilities(self, states: Array) -> Array:
        masks = self.game.legal(states).mask(len(self.game.actions)).astype(np.float32)
        return masks / masks.sum(1, keepdims=True).clip(min=1)


class GreedyAgent(Agent):
    """The game's own scripted player."""

    fingerprint = "greedy-v1"
    batch_pace = FAST

    def __init__(self, game: Game, seed: int | None = 0) -> None:
        game.require_perfect_information("greedy")
        super().__init__(game, seed)

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        return self.game.greedy(states, self.rng)


def default_anchor(game: Game) -> str:
    """The better of the two that `game` allows. Ratings above one that loses every game would be vague."""
    return "greedy" if game.perfect_information else "random"
