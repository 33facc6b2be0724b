"""What a judge finds in a whole file of games: each player's error rate, luck and worst blunders."""

import collections
import contextlib
import heapq
import itertools
import json
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType

from ...agents import Agent
from ...agents.loading import AgentLike, Loader, as_source
from ...envs import Game
from ...envs.registry import as_game
from ...runtime.errors import InputError, TronoError
from ...runtime.values import whole_number
from ..games.judge import check_judge
from ..records.files import Source, list_games, numbered_records
from ..terminal import as_text, new_table, plain, progress_bar
from .judging import BLUNDER, PHASES, Decision, Review, review

SHOWN_PLAYERS = 20

Row = dict[str, Any]


class SpooledRows:
    """Rows that wait in a temporary file, so that any number of them fit in memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._count = 0
        weakref.finalize(self, self._file.close)

    def extend(self, rows: list[Row]) -> None:
        try:
            with open(self._file.fileno(), "ab", closefd=False) as file:
                file.write(json.dumps(rows).encode() + b"\n")
        except OSError as error:
            raise TronoError(
                f"cannot keep the decisions in {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        self._count += len(rows)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        place = 0
        while True:
            with open(self._file.fileno(), "rb", closefd=False) as file:
                file.seek(place)  # each reader keeps its own
                line = file.readline()
            if not line:
                return
            place += len(line)
            yield from json.loads(line)


@dataclass
class _Tally:
    """Of decisions that had a choice."""

    decisions: int = 0
    loss: float = 0.0
    blunders: int = 0

    def add(self, decision: Decision) -> None:
        self.decisions += 1
        self.loss += decision.loss
        self.blunders += decision.loss >= BLUNDER

    def to_json(self) -> Row:
        return {
            "decisions": self.decisions,
            "error_rate": self.loss / max(self.decisions, 1),
            "blunders": self.blunders,
        }


class _Player:
    def __init__(self) -> None:
        self.games = 0
        self.luck = 0.0
        self.all = _Tally()
        self.kinds = collections.defaultdict[str, _Tally](_Tally)
        self.phases = {name: _Tally() for name in PHASES}
        self.worst: list[tuple[Decision, Review]] = []


class Analysis:
    """Each table is a list of rows, as `pandas.DataFrame` takes them. `decisions` is read from disk."""

    def __init__(self, judge: str, most_blunders: int) -> None:
        self.judge = judge
        self.games = 0
        self.decisions = SpooledRows()
        self._players = collections.defaultdict[str, _Player](_Player)
        self._most = most_blunders

    def add(self, found: Review) -> None:
        self.games += 1
        self.decisions.extend([decision._asdict() for decision in found.decisions])
        luck = sum(d.luck if d.side == "white" else -d.luck for d in found.decisions)
        for label, own in ((found.record.white, luck), (found.record.black, -luck)):
            self._players[label].luck += own
        for label in {found.record.white, found.record.black}:
            self._players[label].games += 1
        for decision in (decision for decision in found.decisions if decision.choices > 1):
            player = self._players[decision.player]
            for tally in (player.all, player.kinds[decision.kind], player.phases[decision.phase]):
                tally.add(decision)
            if decision.loss >= BLUNDER:
                player.worst = heapq.nlargest(
                    self._most, [*player.worst, (decision, found)], lambda kept: kept[0].loss
                )

    @property
    def players(self) -> list[Row]:
        """The most accurate first. `luck` is the mean of a game, from the rolls of both sides."""
        rows: list[Row] = [
            {
                "player": label,
                "games": player.games,
                **player.all.to_json(),
                "luck": player.luck / player.games,
            }
            for label, player in self._players.items()
        ]
        return sorted(rows, key=lambda row: row["error_rate"])

    @property
    def kinds(self) -> list[Row]:
        return self._split("kind", ((label, player.kinds) for label, player in self._players.items()))

    @property
    def phases(self) -> list[Row]:
        return self._split("phase", ((label, player.phases) for label, player in self._players.items()))

    @property
    def blunders(self) -> list[Row]:
        """Each player's worst, with the position in which it was made."""
        return [self._blunder(*kept) for kept in self._worst()]

    @property
    def curves(self) -> dict[int, list[float]]:
        """White's chance in each position of the games that `blunders` are in."""
        return {decision.game: found.curve for decision, found in self._worst()}

    def summary(self) -> Row:
        """All of `to_json` but the decisions."""
        return {
            name: getattr(self, name) for name in ("judge", "games", "players", "kinds", "phases", "blunders")
        }

    def to_json(self) -> Row:
        return {**self.summary(), "decisions": list(self.decisions)}

    def _worst(self) -> list[tuple[Decision, Review]]:
        return sorted(
            (kept for p in self._players.values() for kept in p.worst), key=lambda kept: -kept[0].loss
        )

    @staticmethod
    def _blunder(decision: Decision, found: Review) -> Row:
        return {**decision._asdict(), "position": str(found.record.positions()[decision.ply])}

    @staticmethod
    def _split(name: str, tallies: Iterable[tuple[str, dict[str, _Tally]]]) -> list[Row]:
        return [
            {"player": label, name: part, **tally.to_json()}
            for label, parts in tallies
            for part, tally in parts.items()
            if tally.decisions
        ]

    def __rich__(self) -> Group:
        busiest = set(heapq.nlargest(SHOWN_PLAYERS, self._players, lambda label: self._players[label].games))
        shown = [row for row in self.players if row["player"] in busiest]
        players = new_table("player", "games", "decisions", "error rate", *PHASES, "blunders", "luck")
        kinds = new_table("error rate by kind", *(names := sorted({row["kind"] for row in self.kinds})))
        for row in shown:
            label = plain(row["player"])
            player = self._players[row["player"]]
            counts = (f"{row[name]:,}" for name in ("games", "decisions"))
            phases = map(_rate, player.phases.values())
            players.add_row(
                label,
                *counts,
                _rate(player.all),
                *phases,
                f"{row['blunders']:,}",
                f"{100 * row['luck']:+.1f}",
            )
            kinds.add_row(label, *(_rate(player.kinds.get(name)) for name in names))
        title = f"Games: {self.games:,}. Decisions: {len(self.decisions):,}. The judge is {self.judge}."
        lines = [
            "Figures are in percentage points of the chance of winning. The error rate is the mean loss in a "
            f"decision, a blunder loses {100 * BLUNDER:.0f} or more, and luck is the mean of a game."
        ]
        if len(shown) < len(self._players):
            lines.append(
                f"These {len(shown)} of {len(self._players):,} players played most; --json has them all."
            )
        return Group(plain(title, "bold"), "", players, "", kinds, "", *lines, *self._blunder_lines(busiest))

    def _blunder_lines(self, players: set[str]) -> Iterator[RenderableType]:
        for label in filter(players.__contains__, self._players):
            worst = self._players[label].worst
            if worst:
                yield from ("", plain(f"The worst blunders of {label}", "bold"))
            for row in itertools.starmap(self._blunder, worst):
                yield plain(
                    f"Game {row['game'] + 1}, action {row['ply'] + 1}: {row['action']} lost "
                    f"{100 * row['loss']:.0f}, and {row['best']} was best, in {row['position']}"
                )

    def __repr__(self) -> str:
        return as_text(self)


def analyse(
    source: Source,
    *,
    judge: AgentLike = "champion",
    blunders: int = 5,
    game: Game | str | None = None,
    device: str = "cpu",
    trust_code: bool = False,
    progress: bool = False,
) -> Analysis:
    """Find what each recorded decision cost, and what each roll brought.

    Args:
        source: A file of records or PGN, or some records. It is read a part at a time.
        judge: The agent whose values count.
        blunders: How many of each player's worst decisions to keep.
        game: The game, if it is one of your own.
        device: Where the judge's network runs.
        trust_code: Let a stored judge run the code that it names.
        progress: Show progress on standard error.

    Returns:
        The tables `players`, `kinds`, `phases`, `blunders` and `decisions`, each as rows.
    """
    most = whole_number("blunders", blunders, 0, 1000)
    analysis = None
    judges = dict[Game, Agent]()
    given = as_source(judge)
    records = numbered_records(source, as_game(game) if game else None)
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(progress_bar("Analysing", progress))
        task = bar.add_task("", total=_count_games(source) if progress else None)
        for played, group in itertools.groupby(records, lambda numbered: numbered[1].game):
            if played not in judges:
                played.require_perfect_information("an analysis")
                loader = Loader(played, device, trust_code)
                judges[played] = (
                    loader.adopt(given)
                    if isinstance(given, Agent)
                    else stack.enter_context(loader.load(given))
                )
                check_judge(judges[played])
            analysis = analysis or Analysis(judges[played].label, most)
            numbers, same = itertools.tee(group)
            for (number, _), found in zip(
                numbers, review((record for _, record in same), judges[played]), strict=True
            ):
                analysis.add(found._replace(decisions=[d._replace(game=number) for d in found.decisions]))
                bar.update(task, advance=1)
    if analysis is None:
        raise InputError("there are no games to analyse")
    return analysis


def _count_games(source: Source) -> int | None:
    """Listing a file plays no move, so it takes no time beside the analysis. A pipe can be read only once."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        return sum(1 for _ in list_games(source))
    return None


def _rate(tally: _Tally | None) -> str:
    return f"{100 * tally.loss / tally.decisions:.2f}" if tally and tally.decisions else ""
