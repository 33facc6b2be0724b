"""Playing one task: all of its games at once, with each agent called once a step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..agents import Agent
from ..envs.layout import ENDING, PLAYER, RESULT, Array
from ..runtime.errors import AgentError
from ..runtime.seeds import derive_seed, generator
from .dice import PairedDice, hashed
from .entrants import Roster
from .pairs import PAIR
from .tasks import Fixture


class Task(NamedTuple):
    roster: Roster
    fixtures: list[Fixture]
    seed: int
    openings: Array  # the states that pairs start from, in turn


class Played(NamedTuple):
    fixture: Fixture
    pairs: Array  # those that were finished


def play(task: Task) -> list[Played]:
    batch = _Batch(task)
    try:
        while len(batch.games):
            batch.step()
    finally:
        task.roster.trim()
    return list(batch.played())


class _Batch:
    """Games `2 * i` and `2 * i + 1` are a pair. `games` lists the unfinished ones, as `states` does."""

    def __init__(self, task: Task) -> None:
        self.task, self.game = task, task.roster.game
        entrants = {e.key: e for fixture in task.fixtures for e in (fixture.first, fixture.second)}
        name = [part for fixture in task.fixtures for part in (*fixture.keys, fixture.numbers.start)]
        seed = derive_seed(task.seed, "agents", *name)
        self.agents = [task.roster.agent(e, derive_seed(seed, key)) for key, e in entrants.items()]

        sizes = [len(fixture.numbers) for fixture in task.fixtures]
        self.numbers = np.concatenate([fixture.numbers for fixture in task.fixtures])
        places = np.repeat([[list(entrants).index(key) for key in f.keys] for f in task.fixtures], sizes, 0)
        self.seats = np.stack([places, places[:, ::-1]], 1).reshape(-1, 2)  # each game's White and Black
        seeds = np.repeat([derive_seed(task.seed, "dice", *f.keys) for f in task.fixtures], sizes)
        self.dice = PairedDice(hashed(seeds, self.numbers).repeat(2), self.game.max_dice)

        order = generator(task.seed, "openings").permutation(len(task.openings))
        self.openings = order[self.numbers % len(order)].repeat(2)
        self.states = task.openings[self.openings]
        self.games = np.arange(len(self.states))
        self.digests = hashed(self.openings, self.openings)
        self.results, self.endings, self.lengths = np.zeros((3, len(self.games)), np.int64)
        self.steps = 0

    def step(self) -> None:
        sides = self.states[:, PLAYER]
        actions = self._decide(self.seats[self.games, sides])
        needed = self.game.dice_needed(self.states, actions, check=False)
        dice = self.dice.roll(self.games, sides, needed)
        self.states = self.game.apply(self.states, actions, dice, check=False)
        self.steps += 1
        for column in (actions, *dice.T):
            self.digests[self.games] = hashed(self.digests[self.games], column)
        if (over := self.game.finished(self.states)).any():
            self._retire(over, self.states[over, RESULT], self.states[over, ENDING])

    def played(self) -> Iterator[Played]:
        pairs = np.zeros(len(self.numbers), PAIR)
        pairs["number"] = self.numbers
        pairs["digest"] = hashed(self.digests[::2], self.digests[1::2])
        for name in ("results", "endings", "lengths"):
            pairs[name] = getattr(self, name).reshape(-1, 2)
        start = 0
        for fixture in self.task.fixtures:
            yield Played(fixture, pairs[start : start + len(fixture.numbers)])
            start += len(fixture.numbers)

    def _decide(self, movers: Array) -> Array:
        actions = np.empty(len(movers), np.int64)
        for agent, rows in self._by_agent(movers):
            actions[rows] = agent.act(self.states[rows], self.games[rows])
        if not (legal := self.game.legal(self.states).allows(actions)).all():
            row = legal.argmin()
            error = self.game.illegal(self.states[row], int(actions[row]))
            raise AgentError(f"{self.agents[movers[row]].label} chose the {error}")
        return actions

    def _retire(self, over: Array, results: Array, endings: Array) -> None:
        ended = self.games[over]
        self.results[ended], self.endings[ended], self.lengths[ended] = results, endings, self.steps
        for agent, seats in self._by_agent(self.seats[ended].ravel()):
            agent.finish(ended[seats // 2])
        self.games, self.states = self.games[~over], self.states[~over]

    def _by_agent(self, places: Array) -> Iterator[tuple[Agent, Array]]:
        """Each agent that occurs in `places`, with the rows where it does."""
        order = np.argsort(places.astype(np.int16), kind="stable")
        start = 0
        for place, count in enumerate(np.bincount(places).tolist()):
            if count:
                yield self.agents[place], order[start : start + count]
                start += count
