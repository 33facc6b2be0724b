"""Playing one rollout with all threads of all learners and actors."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.seeds import generator
from ..parallel.machine import Threads
from ..parallel.team import Team
from .collector import Collector, Player
from .curriculum import Scatter, Variety
from .league import League
from .rollout import Games, Rollout, Tally

# A learner beside actors plays no fewer games than these, which are worth the calls that each step costs.
LEAST_GAMES = 4  # for each thread
LEAST_SHARE = 0.1


class Round(NamedTuple):
    """What decides a rollout, beside the weights and the games."""

    seed: int
    number: int
    steps: int
    variety: Variety
    scatter: Scatter
    league_share: float
    learning_share: float | None = None  # of all work. It is given if the other processes are actors


class Played(NamedTuple):
    rollout: Rollout  # this learner's share, or with actors all of it
    tally: Tally  # in the first learner, of all games
    games: Games  # in the first learner, as they stand now


class SelfPlay:
    """The first learner keeps all games and seats the league, so its state is the run's."""

    def __init__(self, player: Player, team: Team, threads: Threads) -> None:
        self._team = team
        self._threads = threads
        self._collectors = [Collector(player) for _ in range(threads.count)]

    def play(self, games: Games, league: League, plan: Round, meanwhile: Callable[[], None]) -> Played:
        """`meanwhile` is what this process does first, once the others have begun."""
        team = self._team
        league.seat(games, plan.league_share, plan.number, generator(plan.seed, "league", plan.number))
        shares = team.hand_out(lambda rank: self._shares_of(rank, games, plan.learning_share))
        members = league.agents()
        meanwhile()

        def collect(thread: int) -> Rollout:
            rng = generator(plan.seed, "rollout", plan.number, team.rank * self._threads.count + thread)
            collector = self._collectors[thread]
            return collector.collect(shares[thread], members, plan.steps, plan.variety, plan.scatter, rng)

        parts = self._threads.map(collect, range(len(shares)))
        if plan.learning_share is None:
            rollout = Rollout.join(parts)
            everyones = team.hand_in((Tally.of(rollout), shares), "collect")
            tally = Tally.join([own for own, _ in everyones]) if everyones else Tally.of(rollout)
        else:
            everyones = team.hand_in((parts, shares), "collect")
            rollout = Rollout.join([part for own, _ in everyones for part in own] or parts)
            tally = Tally.of(rollout)
        if everyones:
            games = Games.join([share for _, own in everyones for share in own])
            league.record(tally, games)
        league.adopt_scores(team.hand_out(lambda _: league.scores()))
        return Played(rollout, tally, games)

    def close(self) -> None:
        for collector in self._collectors:
            collector.close()

    def _shares_of(self, rank: int, games: Games, learning_share: float | None) -> Sequence[Games]:
        """A copy of some games for each thread of one process."""
        count = len(games.states)
        size = self._team.size
        threads = self._threads.count
        if learning_share is None:
            edges = np.linspace(0, count, size * threads + 1)[rank * threads :]
        else:
            # The learner plays as many as leave it the same work as an actor.
            first = int(count * (1 / size - learning_share) / (1 - learning_share))
            first = first if first >= max(LEAST_GAMES * threads, LEAST_SHARE * count) else 0
            if rank:
                edges = np.linspace(first, count, (size - 1) * threads + 1)[(rank - 1) * threads :]
            else:
                edges = np.linspace(0, first, threads + 1 if first else 0)
        return [games.take(slice(*ends)) for ends in itertools.pairwise(edges[: threads + 1].astype(int))]
