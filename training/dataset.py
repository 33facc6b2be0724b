"""The decisions in a file of records, as examples to learn from."""

import collections
import hashlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arena.records.decisions import white_reward
from ..arena.records.files import Entry, Skipped, list_games, pgn_tags, replay_entries
from ..arena.records.record import Record
from ..arena.records.selection import Selection
from ..envs import Game
from ..envs.layout import Array
from ..runtime.errors import InputError
from ..runtime.files import PathLike
from .spool import Spool

UNFINISHED = 2  # in place of White's result
FURTHER_COLUMNS = 3  # of a row, beside the state
HELD_OUT_ROWS = 32_768  # the most that the held-out figures are taken over
SHOWN_VALUES = 5  # of a tag, when a filter matches nothing


class Examples(NamedTuple):
    states: Array  # as whoever decides sees them
    actions: Array
    results: Array  # White's reward in the end, or NaN in an unfinished game
    chosen: Array  # whether the selection chose the side that decided

    @classmethod
    def of(cls, rows: Array) -> "Examples":
        """From a spool's rows, which hold each of the fields in turn."""
        states = np.ascontiguousarray(rows[:, :-FURTHER_COLUMNS])
        actions, results, chosen = rows[:, -FURTHER_COLUMNS:].T.copy()
        results = np.where(results == UNFINISHED, np.nan, results).astype(np.float32)
        return cls(states, actions, results, chosen.astype(np.bool_))


class Source(NamedTuple):
    """All that decides what a `Dataset` holds."""

    path: str
    game: Game
    selection: Selection
    held_out: float
    max_games: int | None


class Dataset:
    """It reads the file once, a part at a time, and keeps the decisions of the chosen games on disk."""

    def __init__(self, source: Source, on_progress: Callable[[int], None] = lambda games: None) -> None:
        self.source = source
        self.games = 0  # that were chosen
        self._training = Spool(source.game.width + FURTHER_COLUMNS)
        held_out = Spool(source.game.width + FURTHER_COLUMNS)
        for records, rows, games in _decisions(source):
            is_held_out = np.array([_lot_of(record) < source.held_out for record in records])
            self._training.append(rows[~is_held_out[games]])
            held_out.append(rows[is_held_out[games]])
            self.games += len(records)
            on_progress(self.games)
        if not len(self._training):
            cause = f"held_out={source.held_out} takes them all" if len(held_out) else "they have no actions"
            raise InputError(
                f"none of the {self.games:,} games of {source.path} is left to learn from: {cause}"
            )
        count = min(len(held_out), HELD_OUT_ROWS)
        self.held_out = Examples.of(held_out.take(0, count, seed=0)) if count else None

    def __len__(self) -> int:
        """The decisions that are learned from."""
        return len(self._training)

    @property
    def checksum(self) -> int:
        return self._training.checksum

    def take(self, start: int, count: int, seed: int) -> Examples:
        """Counting on through the epochs, each of which has every decision once."""
        return Examples.of(self._training.take(start, count, seed))

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.source,)  # another learner reads the file for itself


def game_of_records(path: PathLike) -> Game:
    """That of the first game which can be read."""
    skipped = Skipped("games")
    for entry in list_games(path):
        try:
            return entry.read(check=False).game
        except InputError as error:
            skipped.add(error)
    skipped.report(kept=0)
    raise InputError(f"{os.fspath(path)} holds no games")


def require_game(found: Game, wanted: Game, origin: object) -> None:
    if found.name != wanted.name:
        raise InputError(f"{origin} holds {found.name}, and this run trains on {wanted.name}")
    if found != wanted:
        differences = found.rule_differences(wanted)
        raise InputError(f"{origin} was played under other rules: this run has {differences}")


def _decisions(source: Source) -> Iterator[tuple[list[Record], Array, Array]]:
    """Some chosen records at a time, a row for each of their decisions, and that row's place among them."""
    game = source.game

    def vet(record: Record) -> None:
        require_game(record.game, game, record.origin)

    for records, replayed in replay_entries(_chosen_entries(source), vet, source.max_games):
        is_chosen = np.zeros((len(records), 2), np.bool_)
        for place, record in enumerate(records):
            is_chosen[place, source.selection.sides(pgn_tags(record))] = True
        rewards = np.array([white_reward(record.result) for record in records])
        results = np.nan_to_num(rewards, nan=UNFINISHED)[replayed.games]
        chosen = is_chosen[replayed.games, game.players(replayed.states)]
        columns = [game.as_seen(replayed.states), replayed.actions, results, chosen]
        yield records, np.column_stack([column.astype(np.int16) for column in columns]), replayed.games


def _chosen_entries(source: Source) -> Iterator[Entry]:
    """Tags are read before any move is played, so a filter makes a large file quick."""
    selection = source.selection
    seen = collections.defaultdict[str, dict[str, None]](dict)  # a few values of each tag
    count = 0
    matched = False
    for entry in list_games(source.path):
        count += 1
        if not entry.tags:  # it is unreadable, which reading on reports
            yield entry
        elif selection.sides(entry.tags):
            matched = True
            yield entry
        elif not matched:
            for name, value in entry.tags.items():
                if len(seen[name]) < SHOWN_VALUES:
                    seen[name][value[:60]] = None
    if seen and not matched:
        raise InputError(
            f"none of the {count:,} games of {source.path} has {selection}; {_hint(selection, seen)}"
        )


def _hint(selection: Selection, seen: dict[str, dict[str, None]]) -> str:
    spellings = {name.lower(): name for name in seen}
    asked = [condition.tag for condition in selection.conditions]
    asked += ["White", "Black"] * bool(selection.players) + ["Result"] * bool(selection.results)
    missing = [tag for tag in asked if tag.lower() not in spellings]
    if missing:
        return f"there is no tag {missing[0]}, only {', '.join(list(seen)[:30])}"
    names = dict.fromkeys(spellings[tag.lower()] for tag in asked)
    return "; ".join(f"{name} has values such as {', '.join(map(repr, seen[name]))}" for name in names)


def _lot_of(record: Record) -> float:
    """From 0 to 1, by the game's moves alone. So no seed changes what is held out, and no repeat leaks."""
    text = repr((record.actions, record.dice)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest()) / 2**32
