"""Playing one task: all of its games at once, with each agent called once a step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...agents import Agent
from ...envs import Outcome
from ...envs.actions import NO_ACTION
from ...envs.layout import ENDING, PLAYER, RESULT, SIDES, Array, deciders_sign
from ...runtime.errors import AgentError
from ...runtime.seeds import derive_seed
from ..entrant import Entrant
from ..records.record import Record
from ..stats.pairs import PAIR, ending_names
from .dice import PairedDice, hashed, row_digests
from .judge import MAX_ROWS, Luck
from .roster import Roster
from .tasks import Fixture

_UNFINISHED = -1


class Task(NamedTuple):
    roster: Roster
    fixtures: list[Fixture]
    seed: int
    starts: Array  # a state for each pair
    recorded: Array  # for each pair, whether its games are wanted as records
    forfeit: bool
    judge: Entrant | None


class Played(NamedTuple):
    keys: tuple[str, str]  # of its fixture, whose agents are large, and may be of a class that a worker lacks
    pairs: Array  # those that were finished
    records: list[Record]
    numbers: list[int]  # of each record's pair


class TaskResult(NamedTuple):
    played: list[Played]
    forfeits: list[str]  # the reason for each
    fault: str | None  # what stopped the task early
    forfeitable: bool  # whether forfeits would have let it go on


def play(task: Task) -> TaskResult:
    try:
        return _play(task)
    finally:
        task.roster.trim()


def _play(task: Task) -> TaskResult:
    batch = _Batch(task)
    fault = None
    try:
        while len(batch.games):
            batch.step()
    except AgentError as error:
        fault = str(error)
        batch.retire(np.ones(len(batch.games), np.bool_), 0, _UNFINISHED)
    return TaskResult(list(batch.played()), batch.forfeits, fault, batch.forfeitable)


class _Batch:
    """Games `2 * i` and `2 * i + 1` are a pair. `games` lists the unfinished ones, as `states` does.

    A game's digest is a hash of its actions and dice, by which a repeat of an earlier game is known.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.game = task.roster.game
        entrants = {e.key: e for fixture in task.fixtures for e in (fixture.first, fixture.second)}
        identity = [part for fixture in task.fixtures for part in (*fixture.keys, fixture.numbers.start)]
        seed = derive_seed(task.seed, "agents", *identity)
        self.agents = [task.roster.agent(e, derive_seed(seed, key)) for key, e in entrants.items()]

        sizes = [len(fixture.numbers) for fixture in task.fixtures]
        self.numbers = np.concatenate([fixture.numbers for fixture in task.fixtures])
        places = np.repeat([[list(entrants).index(key) for key in f.keys] for f in task.fixtures], sizes, 0)
        self.seats = np.stack([places, places[:, ::-1]], 1).reshape(-1, 2)  # each game's White and Black
        seeds = np.repeat([derive_seed(task.seed, "dice", *f.keys) for f in task.fixtures], sizes)
        self.dice = PairedDice(hashed(seeds, self.numbers).repeat(2), self.game)

        self.states = task.starts.repeat(2, axis=0)
        self.games = np.arange(len(self.states))
        self.digests = row_digests(self.states)
        self.results, self.endings, self.lengths = np.zeros((3, len(self.games)), np.int64)
        self.luck = task.judge and Luck(task.roster.agent(task.judge, seed), len(self.games))
        self.steps = 0
        self.forfeits = list[str]()
        self.forfeitable = False
        self.recorded = task.recorded.repeat(2)
        self.moves: dict[int, list[tuple[str, tuple[int, ...]]]] = {
            game: [] for game in np.flatnonzero(self.recorded).tolist()
        }

    def step(self) -> None:
        actions = self._decide()
        failed = actions == NO_ACTION
        if failed.any():
            self.retire(failed, -deciders_sign(self.states[failed]), 0)
            actions = actions[~failed]
        needed = self.game.dice_needed(self.states, actions, check=False)
        dice = self.dice.roll(self.games, self.states, actions, needed)
        if self.moves:
            self._record_step(actions, dice, needed)
        before = self.states
        self.states = self.game.apply(self.states, actions, dice, check=False)
        if self.luck:
            rolled = np.flatnonzero(needed)
            self.luck.add(self.games[rolled], before[rolled], actions[rolled], self.states[rolled])
        self.steps += 1
        digests = self.digests[self.games]
        # An environment's seed may change nothing, and then games that differ only in it are repeats.
        chance = dice.T if self.game.perfect_information else [row_digests(self.game.as_seen(self.states))]
        for column in (actions, *chance):
            digests = hashed(digests, column)
        self.digests[self.games] = digests
        over = self.game.finished(self.states)
        if over.any():
            self.retire(over, self.states[over, RESULT], self.states[over, ENDING])

    def retire(self, over: Array, results: Array | int, endings: Array | int) -> None:
        ended = self.games[over]
        self.results[ended] = results
        self.endings[ended] = endings
        self.lengths[ended] = self.steps
        for agent, seats in self._by_agent(self.seats[ended].ravel()):
            agent.finish(ended[seats // 2])
        self.games = self.games[~over]
        self.states = self.states[~over]

    def played(self) -> Iterator[Played]:
        pairs = np.zeros(len(self.numbers), PAIR)
        pairs["number"] = self.numbers
        pairs["digest"] = hashed(self.digests[::2], self.digests[1::2])
        for name in ("results", "endings", "lengths"):
            pairs[name] = getattr(self, name).reshape(-1, 2)
        if self.luck:
            pairs["judged"] = True
            pairs["luck"] = self.luck.sums().reshape(len(pairs), 2, -1)
        wanted = self.recorded & (self.endings != _UNFINISHED)
        end = 0
        for fixture in self.task.fixtures:
            start = end
            end += len(fixture.numbers)
            finished = (pairs["endings"][start:end] != _UNFINISHED).all(1)
            games = 2 * start + np.flatnonzero(wanted[2 * start : 2 * end])
            records = list(map(self._record, games.tolist()))
            yield Played(fixture.keys, pairs[start:end][finished], records, self.numbers[games // 2].tolist())

    def _decide(self) -> Array:
        """An action for each game, or `NO_ACTION` where its player forfeits."""
        movers = self.seats[self.games, self.states[:, PLAYER]]
        actions = np.full(len(movers), NO_ACTION)
        failed = np.zeros(len(movers), np.bool_)
        seen = self.game.as_seen(self.states)
        for agent, rows in self._by_agent(movers):
            self.forfeitable = agent.can_forfeit
            if self.task.forfeit and agent.can_forfeit:
                for row in rows[:, np.newaxis]:  # one at a time, so that a failure costs one game
                    try:
                        actions[row] = agent.act(seen[row], self.games[row])
                    except AgentError as error:
                        failed[row] = True
                        self.forfeits.append(str(error))
            else:
                actions[rows] = agent.act(seen[rows], self.games[rows])
        for row in np.flatnonzero(~self.game.legal(self.states).allows(actions) & ~failed):
            illegal = self.game.illegal(self.states[row], int(actions[row]))
            reason = f"{self.agents[movers[row]].label} chose the {illegal}"
            if not self.task.forfeit:
                self.forfeitable = True
                raise AgentError(reason)
            actions[row] = NO_ACTION
            self.forfeits.append(reason)
        return actions

    def _by_agent(self, places: Array) -> Iterator[tuple[Agent, Array]]:
        """Each agent that occurs in `places`, with the rows where it does."""
        order = np.argsort(places.astype(np.int16), kind="stable")
        end = 0
        for agent, count in zip(self.agents, np.bincount(places).tolist(), strict=False):
            end += count
            for start in range(end - count, end, MAX_ROWS):
                yield agent, order[start : min(start + MAX_ROWS, end)]

    def _record_step(self, actions: Array, dice: Array, needed: Array) -> None:
        rows = np.flatnonzero(self.recorded[self.games])
        columns = (column[rows].tolist() for column in (self.games, actions, dice, needed))
        for state, game, action, rolls, count in zip(self.states[rows], *columns, strict=True):
            self.moves[game].append((self.game.action_name(state, action), tuple(rolls[:count])))

    def _record(self, game: int) -> Record:
        moves = self.moves.pop(game)
        result = self.results[game]
        winner = SIDES[int(result < 0)] if result else None
        white, black = (self.agents[place].label for place in self.seats[game])
        return Record(
            self.game.position(self.task.starts[game // 2]),
            tuple(name for name, _ in moves),
            tuple(rolls for _, rolls in moves),
            white,
            black,
            Outcome(winner, ending_names(self.game)[self.endings[game]]),
        )
