"""Where training games go on from: the start, a training start, a random opening or a scattered position."""

import functools
from typing import NamedTuple

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from ...runtime.seeds import generator
from .rollout import SELF_PLAY, Games

SCATTER_STEPS = 32  # decisions between two scatters of a game, on average
RANDOM_STARTS = 0.9
MOST_RANDOM_PLIES = 30
MEASURED_GAMES = 32


class Variety(NamedTuple):
    """How new games differ from the real start."""

    start_share: float = 0.0  # that are one of the game's training starts
    random_starts: float = 0.0  # of the others
    random_plies: int = 0


class Scatter(NamedTuple):
    """Which games have their pieces moved at random, now and then."""

    share: float
    league: bool  # whether games against frozen opponents do too
    ageing: float  # the share of the scattered positions that are aged first


class Starts:
    """Restarts games for one rollout."""

    def __init__(self, game: Game, variety: Variety, num_games: int, rng: np.random.Generator) -> None:
        self._game = game
        self._variety = variety
        self._rng = rng
        self._start = game.start_state()
        # A game may take long to make such states, and less long for each if asked for many.
        self._refill = 1 + num_games // 8
        self._spare = game.start_states(0)
        self._spare_openings = game.start_states(0)

    def restart(self, games: Games, rows: Array) -> None:
        games.states[rows] = self._start
        games.lengths[rows] = 0
        games.regular[rows] = True
        helped = self._some(rows, self._variety.start_share)
        if len(self._spare) < len(helped):
            self._spare = self._game.training_starts(max(len(helped), self._refill), self._rng)
        games.states[helped], self._spare = np.split(self._spare, [len(helped)])
        games.regular[helped] = (games.states[helped] == self._start).all(1)

        opened = self._some(rows[games.regular[rows]], self._variety.random_starts)
        if len(self._spare_openings) < len(opened):
            count = max(len(opened), self._refill)
            self._spare_openings = random_openings(self._game, count, self._variety.random_plies, self._rng)
        games.states[opened], self._spare_openings = np.split(self._spare_openings, [len(opened)])
        games.regular[opened] = False

    def _some(self, rows: Array, share: float) -> Array:
        return rows[self._rng.random(len(rows)) < share] if share else rows[:0]


def random_openings(game: Game, count: int, most_plies: int, rng: np.random.Generator) -> Array:
    """States after 1 to `most_plies` random actions. They stop short of one that would end the game."""
    states = game.start_states(count)
    plies = rng.integers(1, most_plies, count, endpoint=True)
    rows = np.arange(count)
    while len(rows):
        before = states[rows]
        after = game.apply(before, game.legal(before).sample(rng), game.roll(len(rows), rng), check=False)
        going = ~game.finished(after)
        rows = rows[going]
        states[rows] = after[going]
        plies[rows] -= 1
        rows = rows[plies[rows] > 0]
    return states


def usual_random_starts(game: Game) -> float:
    """Dice vary a game by themselves. With hidden information, random actions would teach wrong beliefs."""
    return RANDOM_STARTS if game.perfect_information and not game.max_dice else 0.0


@functools.lru_cache(maxsize=64)
def usual_random_plies(game: Game) -> int:
    """Half of the median length of a random game."""
    rng = generator(0, "random plies")
    states = game.start_states(MEASURED_GAMES)
    length = 0
    while 2 * len(states) > MEASURED_GAMES and length < 2 * MOST_RANDOM_PLIES:
        states = game.apply(states, game.legal(states).sample(rng), game.roll(len(states), rng), check=False)
        states = states[~game.finished(states)]
        length += 1
    return max(1, length // 2)


def scatter_games(game: Game, games: Games, scatter: Scatter, steps: int, rng: np.random.Generator) -> Array:
    """Before a rollout of `steps`, so that no return spans a scatter. Returns which games are open to it.

    Those are always the same rows, so the others show what untouched games are like, however long.
    """
    exposed = np.diff(np.floor(np.arange(len(games.states) + 1) * scatter.share)) > 0
    if not scatter.league:
        exposed &= games.opponents == SELF_PLAY
    if exposed.any():
        rows = np.flatnonzero(exposed & (rng.random(len(exposed)) < steps / SCATTER_STEPS))
        if scatter.ageing:
            games.states[rows] = game.age(games.states[rows], scatter.ageing, rng)
        games.states[rows] = game.scatter(games.states[rows], rng)
        games.regular[rows] = False
    return exposed


def new_games(game: Game, count: int, variety: Variety, rng: np.random.Generator) -> Games:
    games = Games(
        game.start_states(count),
        lengths=np.zeros(count, np.int32),
        opponents=np.full(count, SELF_PLAY),
        learner_sides=np.zeros(count, np.int8),
        regular=np.ones(count, np.bool_),
    )
    Starts(game, variety, count, rng).restart(games, np.arange(count))
    return games
