"""An opening explorer: each side's commonest first decisions in recorded games, and how they score."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rich.console import Group, RenderableType

from ...envs import Game
from ...envs.layout import PLAYER, SIDES, Array, sign
from ...envs.registry import as_game
from ...runtime.errors import InputError, unknown
from ...runtime.values import whole_number
from ..records.decisions import white_reward
from ..records.files import Source, numbered_records
from ..records.record import Record, replay
from ..stats.pairs import Z95
from ..terminal import as_text, new_table, percentages, plain

_AT_ONCE = 512


class _Line(NamedTuple):
    side: int
    start: str
    actions: tuple[str, ...]  # that side's own


@dataclass(frozen=True, repr=False)
class Openings:
    games: int  # that were finished
    lines: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return {"games": self.games, "lines": self.lines}

    def __rich__(self) -> Group:
        starts = len({row["start"] for row in self.lines}) > 1
        parts: list[RenderableType] = [
            plain(f"The commonest first decisions in {self.games:,} games", "bold")
        ]
        for side, rows in itertools.groupby(self.lines, lambda row: row["side"]):
            table = new_table(side.title(), "games", "share", "score", "95% interval")
            for _, group in itertools.groupby(rows, lambda row: row["depth"]):
                for row in group:
                    name = plain(row["spelt"] + f" from {row['start']}" * starts)
                    figures = f"{row['games']:,}", f"{row['share']:.1%}", f"{row['score']:.1%}"
                    table.add_row(name, *figures, percentages(row["low"], row["high"]))
                table.add_section()
            parts += ["", table]
        return Group(*parts)

    def __repr__(self) -> str:
        return as_text(self)


def explore(
    source: Source,
    *,
    depth: int = 3,
    most: int = 5,
    player: str | None = None,
    game: Game | str | None = None,
) -> Openings:
    """Count each side's commonest first decisions in recorded games. Unfinished games are left out.

    Args:
        source: A file of records or PGN, or some records.
        depth: The most of one side's own decisions in a line.
        most: The lines to keep for each side and length.
        player: A label. Only that player's lines count.
        game: The game, if it is one of your own.

    Returns:
        The `lines`, each with its games, share and score.
    """
    depth = whole_number("depth", depth, 1, 50)
    most = whole_number("most", most, 1)
    finished = (
        record for _, record in numbered_records(source, as_game(game) if game else None) if record.result
    )
    sums = collections.defaultdict[_Line, Array](lambda: np.zeros((2, 3)))
    spelt: dict[_Line, str] = {}  # as it was first met, since `Nf3` may be `Nxf3` in another game
    seats = [0, 0]
    labels = set[str]()
    games = 0
    for pair in _pairs(_with_lines(finished, depth)):
        found = collections.defaultdict[_Line, Array](lambda: np.array([1.0, 0, 0]))
        for record, lines in pair:
            games += 1
            labels |= {record.white, record.black}
            for side, label in enumerate((record.white, record.black)):
                if player in (None, label):
                    seats[side] += 1
                    for length in range(1, len(lines[side]) + 1):
                        steps = lines[side][:length]
                        line = _Line(side, str(record.start), tuple(action for _, action in steps))
                        if line not in spelt:
                            spelt[line] = " ".join(itertools.starmap(record.game.spell_action, steps))
                        found[line] += 0, 1, (1 + sign(side) * white_reward(record.result)) / 2
        for line, terms in found.items():
            sums[line] += np.outer(terms[1:], terms)
    if not games:
        raise InputError("there are no finished games to explore")
    if player is not None and player not in labels:
        raise unknown("player", player, sorted(labels)[:1000])
    ranked = sorted(sums, key=lambda line: (line.side, len(line.actions), -sums[line][0, 0], line))
    groups = itertools.groupby(ranked, lambda line: (line.side, len(line.actions)))
    lines_kept = (line for _, group in groups for line in itertools.islice(group, most))
    return Openings(
        games, [_describe(line, spelt[line], sums[line], seats[line.side]) for line in lines_kept]
    )


_Steps = list[tuple[Array, str]]  # each action, after the state in which it was taken
_Opened = tuple[Record, list[_Steps]]


def _with_lines(records: Iterable[Record], depth: int) -> Iterator[_Opened]:
    """Each record, with the first decisions of White and of Black."""
    for _, group in itertools.groupby(records, lambda record: record.game):
        while chunk := list(itertools.islice(group, _AT_ONCE)):
            lines: list[list[_Steps]] = [[[], []] for _ in chunk]
            for step in replay(chunk):
                for row, state in zip(step.rows.tolist(), step.before, strict=True):
                    own = lines[row][state[PLAYER]]
                    if len(own) < depth:
                        own.append((state, chunk[row].actions[step.number]))
                if all(min(map(len, lines[row])) >= depth for row in step.rows):
                    break
            yield from zip(chunk, lines, strict=True)


def _pairs(games: Iterable[_Opened]) -> Iterator[list[_Opened]]:
    """Neighbours with one start and swapped colours share their dice, so they are one unit of an interval."""
    waiting: list[_Opened] = []
    for record, lines in games:
        twin = record.start, record.black, record.white
        if len(waiting) == 2 or any((other.start, other.white, other.black) != twin for other, _ in waiting):
            yield waiting
            waiting = []
        waiting.append((record, lines))
    yield waiting


def _describe(line: _Line, spelt: str, sums: Array, seats: int) -> dict[str, Any]:
    """`sums` is over pairs: their games and their points, times 1, their games and their points."""
    (games, counts, products), (points, _, squares) = sums.tolist()
    centre = (points + 1) / (games + 2)  # as in a match, a win and a loss are added
    spread = squares - 2 * centre * products + centre**2 * counts + centre**2 + (1 - centre) ** 2
    margin = Z95 * math.sqrt(spread) / (games + 2)
    return {
        "side": SIDES[line.side],
        "start": line.start,
        "depth": len(line.actions),
        "line": " ".join(line.actions),
        "spelt": spelt,
        "games": round(games),
        "share": games / seats,
        "score": points / games,
        "low": max(centre - margin, 0.0),
        "high": min(centre + margin, 1.0),
    }
