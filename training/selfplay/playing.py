"""Playing one rollout with all threads of all learners."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.seeds import generator
from ..parallel.machine import Threads
from ..parallel.team import Team
from .collector import Collector, Player
from .curriculum import Variety
from .league import League
from .rollout import Games, Rollout, Tally


class Round(NamedTuple):
    """What decides a rollout, beside the weights and the games."""

    seed: int
    number: int
    steps: int
    variety: Variety
    scatter_share: float


class Played(NamedTuple):
    rollout: Rollout  # this learner's share
    tally: Tally  # in the first learner, of all games
    games: Games  # in the first learner, as they stand now


class SelfPlay:
    """The first learner keeps all games and seats the league, so its state is the run's."""

    def __init__(self, player: Player, team: Team, threads: Threads) -> None:
        self._team = team
        self._threads = threads
        self._collectors = [Collector(player) for _ in range(threads.count)]

    def play(self, games: Games, league: League, plan: Round) -> Played:
        team = self._team
        league.seat(games, plan.number, generator(plan.seed, "league", plan.number))
        shares = team.hand_out(lambda rank: self._shares_of(rank, games))
        members = league.agents()

        def collect(thread: int) -> Rollout:
            rng = generator(plan.seed, "rollout", plan.number, team.rank * len(shares) + thread)
            collector = self._collectors[thread]
            return collector.collect(
                shares[thread], members, plan.steps, plan.variety, plan.scatter_share, rng
            )

        rollout = Rollout.join(self._threads.map(collect, range(len(shares))))
        tally = Tally.of(rollout)
        everyones = team.hand_in((tally, Games.join(shares)), "collect")
        if everyones:
            tally = Tally.join([own_tally for own_tally, _ in everyones])
            games = Games.join([own_games for _, own_games in everyones])
            league.record(tally, games)
        league.adopt_scores(team.hand_out(lambda _: league.scores()))
        return Played(rollout, tally, games)

    def close(self) -> None:
        for collector in self._collectors:
            collector.close()

    def _shares_of(self, rank: int, games: Games) -> Sequence[Games]:
        """A copy of some games for each thread of one learner."""
        threads = self._threads.count
        edges = np.linspace(0, len(games.states), self._team.size * threads + 1).astype(int)
        own_edges = edges[rank * threads :][: threads + 1]
        return [games.take(slice(*ends)) for ends in itertools.pairwise(own_edges)]
