"""Where training games go on from: the real start, a game's own training starts, or a scattered position."""

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from .rollout import SELF_PLAY, Games

SCATTER_STEPS = 32  # decisions between two scatters of a game, on average


class Starts:
    """Restarts games for one rollout, a `share` of them from training starts."""

    def __init__(self, game: Game, share: float, num_games: int, rng: np.random.Generator) -> None:
        self._game = game
        self._share = share
        self._rng = rng
        self._start = game.start_state()
        # A game may take long to make such states, and less long for each if asked for many.
        self._refill = 1 + num_games // 8
        self._spare = game.start_states(0)

    def restart(self, games: Games, rows: Array) -> None:
        games.states[rows] = self._start
        games.lengths[rows] = 0
        games.regular[rows] = True
        if not self._share or not len(helped := rows[self._rng.random(len(rows)) < self._share]):
            return
        if len(self._spare) < len(helped):
            self._spare = self._game.training_starts(max(len(helped), self._refill), self._rng)
        games.states[helped], self._spare = np.split(self._spare, [len(helped)])
        games.regular[helped] = (games.states[helped] == self._start).all(1)


def scatter_games(game: Game, games: Games, share: float, steps: int, rng: np.random.Generator) -> Array:
    """Before a rollout of `steps`, so that no return spans a scatter. Returns which games are open to it.

    Those are always the same rows, so the others show what untouched games are like, however long.
    """
    exposed = (np.diff(np.floor(np.arange(len(games.states) + 1) * share)) > 0) & (
        games.opponents == SELF_PLAY
    )
    if exposed.any():
        rows = np.flatnonzero(exposed & (rng.random(len(exposed)) < steps / SCATTER_STEPS))
        games.states[rows] = game.scatter(games.states[rows], rng)
        games.regular[rows] = False
    return exposed


def new_games(game: Game, count: int, start_share: float, rng: np.random.Generator) -> Games:
    games = Games(
        game.start_states(count),
        lengths=np.zeros(count, np.int32),
        opponents=np.full(count, SELF_PLAY),
        learner_sides=np.zeros(count, np.int8),
        regular=np.ones(count, np.bool_),
    )
    Starts(game, start_share, count, rng).restart(games, np.arange(count))
    return games
