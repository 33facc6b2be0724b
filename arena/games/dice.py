"""Common random numbers: dice that the two games of a pair share.

A roll is a hash of the pair's seed, the colour that rolls, the number of dice and how many such rolls
that colour has made. So White's third summon is the same in both games, however the players get there.
Where the odds depend on the state, the games share the draw from 0 to 1 that picks the face.
"""

import functools

import numpy as np

from ...envs import Game
from ...envs.layout import PLAYER, Array
from ...runtime.compile.kernels import kernel

# The constants of SplitMix64.
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_DRAW_STEPS = 2**53  # as many as a float64 has between 0 and 1


class PairedDice:
    def __init__(self, seeds: Array, game: Game) -> None:
        """`seeds` has an entry for each game."""
        self._seeds = seeds
        self._counts = np.zeros((len(seeds), 2, game.max_dice + 1), np.int64)
        self._game = game

    def roll(self, games: Array, states: Array, actions: Array, needed: Array) -> Array:
        """Dice as `Game.apply` takes them: `needed` rolls in each row, and then ones."""
        game = self._game
        faces = game.die_faces if game.fair_dice else _DRAW_STEPS
        sides = states[:, PLAYER].astype(np.int64)
        rolls = np.ones((len(games), game.max_dice), np.int64)
        _roll(self._seeds, self._counts, games, sides, needed.astype(np.int64), faces, rolls)
        return game.settle(states, actions, rolls if game.fair_dice else (rolls - 1) / _DRAW_STEPS)


def hashed(seeds: Array, values: Array) -> Array:
    """A new `int64` seed for each seed and value."""
    mixed = np.empty(len(seeds), np.int64)
    _mix_all(seeds.astype(np.int64), values.astype(np.int64), mixed)
    return mixed


def row_digests(states: Array) -> Array:
    """An `int64` for each state."""
    return np.einsum("ij,j->i", states, _column_factors(states.shape[1]))


@functools.cache
def _column_factors(width: int) -> Array:
    return hashed(np.zeros(width), np.arange(width))


@kernel
def _mix(seed: int, value: int) -> int:
    bits = np.uint64(seed) + (np.uint64(value) + np.uint64(1)) * _GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def _mix_all(seeds: Array, values: Array, mixed: Array) -> None:
    for row in range(len(seeds)):
        mixed[row] = _mix(seeds[row], values[row])


@kernel
def _roll(
    seeds: Array, counts: Array, games: Array, sides: Array, needed: Array, faces: int, dice: Array
) -> None:
    for row in range(len(games)):
        game = games[row]
        side = sides[row]
        size = needed[row]
        if size:
            roll = _mix(_mix(_mix(seeds[game], side), size), counts[game, side, size])
            counts[game, side, size] += 1
            for die in range(size):
                dice[row, die] = 1 + _mix(roll, die) % faces
