"""A game's Gymnasium spaces. Each call makes a new one, because a space has a random state of its own."""

import numpy as np
from gymnasium import spaces

from ..game import Game


def observation_space(game: Game) -> spaces.Box:
    low, high = (-np.inf, np.inf) if game.encoding.signed else (0, 1)
    return spaces.Box(low, high, game.encoding.shape, np.float32)


def mask_space(game: Game) -> spaces.Box:
    return spaces.Box(0, 1, (len(game.actions),), np.int8)


def action_space(game: Game) -> spaces.Discrete:
    return spaces.Discrete(len(game.actions))
