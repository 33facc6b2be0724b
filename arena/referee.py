"""What a match and a tournament share: getting tasks played, and keeping their results."""

import contextlib
from collections.abc import Iterable, Iterator
from numbers import Integral

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..runtime.errors import InputError
from ..runtime.executor import open_executor, results_in_order
from ..runtime.seeds import derive_seed
from .entrants import Entrant, Roster
from .pairs import NO_PAIRS, Pairing, swapped
from .play import Played, Task, play
from .tasks import Fixture, cut_tasks

MAX_GAMES = 100_000_000


class Referee(contextlib.ExitStack):
    """Closing it ends the workers, and the processes of all agents that were given by name."""

    def __init__(self, roster: Roster, seed: int | None, *, workers: int = 1, progress: bool = False) -> None:
        super().__init__()
        self.roster, self.game = roster, roster.game
        self.seed = derive_seed(seed, "arena")
        self.openings = self.game.start_states(1)
        self.pairs: dict[tuple[str, str], np.ndarray] = {}  # by the two keys, in order
        self.callback(roster.close)
        self._executor = self.enter_context(open_executor(workers))
        self._ahead = 2 * (workers - 1)
        columns = "Playing", BarColumn(), MofNCompleteColumn(), "games", TimeRemainingColumn()
        console = Console(stderr=True)
        shown = progress and console.is_terminal
        self._progress = self.enter_context(
            Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not shown)
        )
        self._bar, self._expected = self._progress.add_task("", total=None), 0

    def count(self, one: Entrant, other: Entrant) -> int:
        """The pairs that two entrants have played."""
        return len(self.pairs.get(_keys(one, other), NO_PAIRS))

    def fixture(self, one: Entrant, other: Entrant, pairs: int) -> Fixture:
        """Pairs that these two have not played yet."""
        first, second = sorted((one, other), key=lambda entrant: entrant.key)
        start = int(self.pairs.get(_keys(one, other), NO_PAIRS)["number"].max(initial=-1)) + 1
        return Fixture(first, second, range(start, start + pairs))

    def pairing(self, one: Entrant, other: Entrant) -> Pairing:
        pairs = self.pairs[_keys(one, other)]
        return Pairing(self.game, one.label, other.label, pairs if one.key < other.key else swapped(pairs))

    def play(self, fixtures: list[Fixture]) -> None:
        self.expect(sum(len(fixture.numbers) for fixture in fixtures))
        for played in self.run(cut_tasks(fixtures)):
            self.keep(played)

    def expect(self, pairs: int) -> None:
        self._expected += 2 * pairs
        self._progress.update(self._bar, total=self._expected)

    def run(self, tasks: Iterable[list[Fixture]]) -> Iterator[list[Played]]:
        """Each task's games, in order."""
        work = (Task(self.roster, fixtures, self.seed, self.openings) for fixtures in tasks)
        return results_in_order(self._executor, play, work, self._ahead)

    def keep(self, played: list[Played]) -> None:
        for fixture, pairs in played:
            self.pairs[fixture.keys] = np.concatenate([self.pairs.get(fixture.keys, NO_PAIRS), pairs])
            self._progress.advance(self._bar, 2 * len(pairs))


def count_pairs(games: int, least: int = 1) -> int:
    """The pairs that it takes to play `games` games. An odd number is rounded up."""
    if not isinstance(games, Integral) or isinstance(games, bool) or not least <= games <= MAX_GAMES:
        raise InputError(f"games must be a whole number from {least} to {MAX_GAMES:,}, not {games!r}")
    return (int(games) + 1) // 2


def _keys(one: Entrant, other: Entrant) -> tuple[str, str]:
    return min(one.key, other.key), max(one.key, other.key)
