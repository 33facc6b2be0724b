"""Knowing the user's game by how it goes on in some fixed random games."""

import functools
import hashlib

import numpy as np

from ..envs import Game
from ..envs.layout import Array
from ..envs.registry import game_code
from ..runtime.seeds import generator

GAMES = 16
PLIES = 96


def rules_digest(game: Game) -> str | None:
    """It changes with nearly any rule of a user's game. It is `None` for a game of ours."""
    return _digest(type(game), game) if game_code(type(game)) else None


# Games are equal by their name and rules, so the class is a key of these caches too.


@functools.lru_cache(maxsize=64)
def random_play(_: type[Game], game: Game) -> Array:
    """Unfinished states of shape `(PLIES, GAMES, width)`."""
    rng = generator(0, "probes")
    states = game.start_states(GAMES)
    seen = []
    for _ply in range(PLIES):
        seen.append(states)
        masks = game.legal(states).mask(len(game.actions))  # a list's order is no part of the rules
        actions = (masks * (1 + rng.random(masks.shape))).argmax(1)
        states = game.apply(states, actions, game.roll(GAMES, rng), check=False)
        states[game.finished(states)] = game.start_state()
    return np.stack(seen)


@functools.lru_cache(maxsize=64)
def _digest(kind: type[Game], game: Game) -> str:
    return hashlib.sha256(random_play(kind, game).astype("<i2").tobytes()).hexdigest()[:24]
