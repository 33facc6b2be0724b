"""Fast games of chess between two alpha-beta searches, for tests that need thousands.

A move has a count of nodes. Each side keeps its tables through a game, as it does against the clock, and a
game that both sides take for decided is adjudicated.
"""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from trono.agents.search.alphabeta.searcher import TUNED, Limits, Searcher
from trono.agents.search.alphabeta.workspace import FOUND
from trono.agents.search.lines import MAX_DEPTH
from trono.arena.stats.pairs import interval
from trono.envs import load_game
from trono.envs.layout import ENDING, PLAYER, RESULT
from trono.runtime.limits import usable_cores

GAME = load_game("chess")
RANDOM_PLIES = 8
BALANCED = 70  # the most that an opening may score
OPENING_NODES = 1000
PAIRS_A_ROUND = 20


class Adjudication(NamedTuple):
    """A game ends once both sides' scores have agreed for so many plies."""

    won_score: int
    won_plies: int
    drawn_score: int
    drawn_plies: int
    drawn_after: int

    def points(self, scores):
        """White's, by White's scores so far. `None` while the game goes on."""
        if len(scores) < self.won_plies:
            return None
        if all(score >= self.won_score for score in scores[-self.won_plies :]):
            return 1.0
        if all(score <= -self.won_score for score in scores[-self.won_plies :]):
            return 0.0
        is_level = all(abs(score) <= self.drawn_score for score in scores[-self.drawn_plies :])
        return 0.5 if is_level and len(scores) >= self.drawn_after else None


REFEREE = Adjudication(won_score=400, won_plies=4, drawn_score=8, drawn_plies=10, drawn_after=60)


class Player(NamedTuple):
    network: object  # quantized
    nodes: int
    without: tuple = ()
    margins: tuple = TUNED

    def searcher(self):
        return Searcher(GAME, self.network, self.without, self.margins)


def openings(network, seed):
    """States after random plies, which the network's search finds about even. They never run out."""
    searcher = Searcher(GAME, network)
    rng = np.random.default_rng(seed)
    while True:
        states = GAME.start_states(100)
        for _ in range(RANDOM_PLIES):
            states = GAME.apply(states, GAME.legal(states).sample(rng))
            states = states[~GAME.finished(states)]
        found = searcher.search(states, 0, Limits(OPENING_NODES))
        yield from states[np.abs(found["score"]) <= BALANCED]


def play_game(white, black, opening):
    """White's points, and White's score before each move."""
    sides = [(player.searcher(), player.nodes) for player in (white, black)]
    states = opening[None]
    scores = []
    while not states[0, ENDING]:
        side = int(states[0, PLAYER])
        searcher, nodes = sides[side]
        (worker,) = searcher.prepare(nodes, goes_on=True)
        found = np.zeros(1, FOUND)
        worker.deepen(searcher.table, states, found, MAX_DEPTH)
        scores.append(int(found["score"][0]) * (1 - 2 * side))
        if (points := REFEREE.points(scores)) is not None:
            return points, scores
        states = GAME.apply(states, found["action"], check=False)
    return (1 + int(states[0, RESULT])) / 2, scores


def play_pair(one, other, opening):
    """The first player's mean points, over both colours."""
    return (play_game(one, other, opening)[0] + 1 - play_game(other, one, opening)[0]) / 2


def play_match(one, other, book, games, sprt=None, workers=None):
    """The first player's points in each pair, and the hypothesis that an `sprt` accepted."""
    scores = []
    with ThreadPoolExecutor(workers or usable_cores()) as pool:
        while 2 * len(scores) < games:
            chosen = [next(book) for _ in range(PAIRS_A_ROUND)]
            scores += pool.map(functools.partial(play_pair, one, other), chosen)
            if sprt and (accepted := sprt.judge(np.array(scores)).accepted):
                return np.array(scores), accepted
    return np.array(scores), None


def elo_words(scores):
    low, mean, high = (elo_of(share) for share in sorted([scores.mean(), *interval(scores)]))
    return f"{mean:+.0f} Elo ({low:+.0f} to {high:+.0f}) in {2 * len(scores):,} games"


def elo_of(share):
    share = np.clip(share, 1e-3, 1 - 1e-3)
    return 400 * np.log10(share / (1 - share))
