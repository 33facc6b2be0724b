"""What a match and a tournament share: getting tasks played, and keeping their results."""

import collections
import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...agents import Agent
from ...agents.loading import AgentLike, Loader, choose_game
from ...agents.shipping import ship_agents
from ...envs import Game
from ...envs.checking import require_sound
from ...envs.layout import Array
from ...runtime.errors import AgentError, TronoWarning
from ...runtime.executor import open_executor, results_in_order
from ...runtime.files import PathLike, check_outputs
from ...runtime.seeds import derive_seed, generator
from ...runtime.values import whole_number
from ..entrant import Entrant
from ..outputs import REPORT, is_foreign_record, record_kind
from ..records.record import Record
from ..records.writer import RecordWriter
from ..report import Tables, check_figures, publish
from ..standings import Standings
from ..stats.pairs import NO_PAIRS, Pairing, list_pairings
from ..terminal import progress_bar
from .books import read_openings
from .judge import check_judge
from .ladder import Ladder
from .playout import Task, TaskResult, play
from .roster import Roster
from .tasks import Fixture, cut_tasks

MAX_GAMES = 100_000_000


class Arrangements(NamedTuple):
    """The keywords that `match` and `rate` have in common."""

    game: Game | str | None = None
    rules: Mapping[str, object] | None = None
    seed: int | None = 0
    judge: AgentLike | None = None
    openings: PathLike | None = None
    record: PathLike | None = None
    report: PathLike | None = None
    figures: PathLike | None = None
    force: bool = False
    tables: bool = False
    forfeit: bool = False
    workers: int = 1
    ray: str | None = None
    device: str = "cpu"
    trust_code: bool = False
    progress: bool = False

    @property
    def published(self) -> bool:
        """Whether a report's tables are wanted, in any form."""
        return self.tables or self.report is not None or self.figures is not None


class Referee(contextlib.ExitStack):
    """Leaving its block ends the workers, and the processes of all agents that were given by name."""

    def __init__(
        self, agents: Sequence[AgentLike], arrangements: Arrangements, ladder: PathLike | None = None
    ) -> None:
        super().__init__()
        self.game = choose_game(
            agents, arrangements.game, arrangements.rules, trust_code=arrangements.trust_code
        )
        self._arrangements = arrangements
        require_sound(self.game)
        loader = Loader(self.game, arrangements.device, arrangements.trust_code)
        self.roster = Roster(loader, plays_here=arrangements.ray is None)
        self._seed = derive_seed(arrangements.seed, "arena")
        self.openings = read_openings(arrangements.openings, self.game)
        generator(self._seed, "openings").shuffle(self.openings)
        record = arrangements.record
        # A ladder adds to its record, and to nothing else that `force` lets pass.
        appended = ladder is not None and not (arrangements.force and is_foreign_record(record))
        check_outputs(
            ladder,
            (record, record_kind(record, appended=appended)),
            (arrangements.report, REPORT),
            inputs=(arrangements.openings,),
            force=arrangements.force,
        )
        check_figures(arrangements.figures, arrangements.force)
        self._writer = None if record is None else RecordWriter(record, self.game, append=appended)
        self.judge: Entrant | None = None
        self._ladder: Ladder | None = None
        self._pairs: dict[tuple[str, str], Array] = {}  # by the two keys, in order
        self.new_games = 0
        self.new_pairs = [NO_PAIRS]
        #: For a report: how many of each pairing's pairs to keep as records, and those records.
        self.sample_pairs = 0
        self.sample = list[Record]()
        # By the two keys: the pairs that have been handed out, and those that have come back.
        self._asked = collections.Counter[tuple[str, str]]()
        self._sampled = collections.Counter[tuple[str, str]]()
        self._warned = False
        self._progress = progress_bar("Playing", arrangements.progress)
        self._bar = self._progress.add_task("", total=None)
        self._expected = 0

    def __enter__(self) -> Self:
        if self._writer:
            self.enter_context(self._writer.reserved())
        asked = self._arrangements
        self._executor = self.enter_context(open_executor(asked.workers, asked.ray, asked.device))
        self.callback(self.roster.close)
        self.enter_context(self._progress)
        return self

    def enter(self, agents: Sequence[Agent | str]) -> list[Entrant]:
        """An entrant for each agent. The judge is entered apart, so that it changes nobody's games."""
        if self._arrangements.judge is not None:
            (self.judge,) = self.roster.enter([self._arrangements.judge])
            check_judge(self.roster.agent(self.judge, self._seed))
        return self.roster.enter(agents)

    def open_ladder(self, path: PathLike, entrants: Sequence[Entrant]) -> None:
        self._ladder = self.enter_context(contextlib.closing(Ladder(path)))
        self._ladder.join(self.game, self.openings, entrants, self.judge)
        self._pairs = self._ladder.read(self.game)
        for entrant in (entrant for entrant in entrants if not entrant.fingerprint):
            message = f"the ladder keeps no results of {entrant.label}, whose play may change unseen"
            warnings.warn(f"{message}; give it a version, as in py(version=1):...", TronoWarning, 3)

    @property
    def has_other_judges(self) -> bool:
        return bool(self.judge and self._ladder and self._ladder.has_other_judges())

    def counts(self, entrants: Sequence[Entrant]) -> Array:
        """The pairs that each two entrants have played."""
        places = {entrant.key: place for place, entrant in enumerate(entrants)}
        counts = np.zeros((len(entrants),) * 2, np.int64)
        for (first, second), pairs in self._pairs.items():
            counts[places[first], places[second]] = len(pairs)
        return counts + counts.T

    def fixture(self, one: Entrant, other: Entrant, pairs: int) -> Fixture:
        """Pairs that these two have not played yet."""
        first, second = sorted((one, other), key=lambda entrant: entrant.key)
        start = int(self._pairs.get((first.key, second.key), NO_PAIRS)["number"].max(initial=-1)) + 1
        return Fixture(first, second, range(start, start + pairs))

    def pairings(self, entrants: Sequence[Entrant]) -> list[Pairing]:
        """Everything that has been played. In each pairing, `a` is the one that `entrants` lists first."""
        return list_pairings(self.game, entrants, self._pairs)

    def play(self, fixtures: Iterable[Fixture]) -> None:
        needed = [fixture for fixture in fixtures if fixture.numbers]
        self._expected += 2 * sum(len(fixture.numbers) for fixture in needed)
        self._progress.update(self._bar, total=self._expected)
        for result in self.run(cut_tasks(needed, self.game.width)):
            self.keep(result)

    def exhibit(self, fixtures: Iterable[Fixture]) -> None:
        """Play games for the sample alone. They count for nothing."""
        for result in self.run(cut_tasks(fixtures, self.game.width)):
            self.sample += [record for played in result.played for record in played.records]

    def publish(self, standings: Standings, match: Mapping[str, Any] | None = None) -> Tables:
        asked = self._arrangements
        judge = self.roster.agent(self.judge, self._seed) if self.judge else None
        return publish(
            standings, self.sample, report=asked.report, figures=asked.figures, judge=judge, match=match
        )

    def run(self, tasks: Iterable[list[Fixture]]) -> Iterator[TaskResult]:
        """Each task's games, in order. They count once they are given to `keep`."""
        ahead = 2 * (self._executor.size - 1)
        return results_in_order(self._executor, play, map(self._task, tasks), ahead)

    def keep(self, result: TaskResult) -> None:
        if self._ladder:
            with self._ladder.adding([(played.keys, played.pairs) for played in result.played]) as new:
                self._record(result, new)
        else:
            self._record(result, [None] * len(result.played))
        for keys, pairs, records, _ in result.played:
            self._pairs[keys] = np.concatenate([self._pairs.get(keys, NO_PAIRS), pairs])
            self.sample += records[: 2 * max(self.sample_pairs - self._sampled[keys], 0)]
            self._sampled[keys] += len(pairs)
            self.new_games += 2 * len(pairs)
            self.new_pairs.append(pairs)
        self._progress.update(self._bar, completed=self.new_games)
        if result.forfeits and not self._warned:
            self._warned = True
            warnings.warn(f"the first forfeit: {result.forfeits[0]}", TronoWarning, 2)
        if result.fault:
            hint = "; --forfeit scores such a game as a loss and plays on" * result.forfeitable
            raise AgentError(result.fault + self._what_is_kept() + hint)

    def _record(self, result: TaskResult, stored: Sequence[set[int] | None]) -> None:
        """With a ladder, only the pairs that it took just now, so that none is written twice."""
        if self._writer:
            self._writer.write(
                record
                for played, numbers in zip(result.played, stored, strict=True)
                for record, number in zip(played.records, played.numbers, strict=True)
                if numbers is None or number in numbers
            )

    def _task(self, fixtures: list[Fixture]) -> Task:
        judge = self.judge if self.game.has_luck else None
        entrants = [entrant for fixture in fixtures for entrant in (fixture.first, fixture.second)]
        ship_agents(self._executor, [judge.source] if judge else [])
        ship_agents(self._executor, {entrant.key: entrant.source for entrant in entrants}.values())
        numbers = np.concatenate([fixture.numbers for fixture in fixtures])
        recorded = []
        for fixture in fixtures:
            wanted = len(numbers) if self._writer else self.sample_pairs - self._asked[fixture.keys]
            recorded.append(np.arange(len(fixture.numbers)) < wanted)
            self._asked[fixture.keys] += len(fixture.numbers)
        starts = self.openings[numbers % len(self.openings)]
        forfeit = self._arrangements.forfeit
        return Task(self.roster, fixtures, self._seed, starts, np.concatenate(recorded), forfeit, judge)

    def _what_is_kept(self) -> str:
        files = [str(store.path) for store in (self._writer, self._ladder) if store and self.new_games]
        return f"; the finished games are in {' and '.join(files)}" if files else ""


def count_pairs(games: int, least: int = 1) -> int:
    """The pairs that it takes to play `games` games. An odd number is rounded up."""
    return (whole_number("games", games, least, MAX_GAMES) + 1) // 2
