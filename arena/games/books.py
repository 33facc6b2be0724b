"""Positions for games to start from."""

import itertools
import re
import warnings
from collections.abc import Iterator

import numpy as np

from ...envs import Game, Position
from ...envs.layout import Array
from ...runtime.errors import InputError, TronoWarning
from ...runtime.files import PathLike
from ...runtime.text import Line, numbered_lines, read_blocks
from ..records.files import Entry, Skipped, is_pgn, last_state, pgn_entries

MAX_OPENINGS = 1_000_000  # that are all read
SAMPLED_OPENINGS = 2**17  # the most that are read of a larger book
MAX_LINE = 10_000

_PGN = re.compile(r'^(?:\[[A-Za-z]+ "|1\. ?[A-Za-z])', re.MULTILINE)


def read_openings(path: PathLike | None, game: Game) -> Array:
    """The distinct states in a book, or else the game's one start."""
    if path is None:
        return game.start_states(1)
    states = []
    skipped = Skipped("openings")
    for entry in _sample(_entries(path, game), path):
        try:
            states.append(_read(entry, game).state)
        except InputError as error:
            skipped.add(error)
    skipped.report(len(states))
    if not states:
        raise InputError(f"{path} holds no openings")
    return np.unique(states, axis=0)


def _entries(path: PathLike, game: Game) -> Iterator[Line | Entry]:
    blocks = read_blocks(path)
    blocks = itertools.chain([head := next(blocks, "")], blocks)
    if is_pgn(path) or _PGN.search(head):
        return pgn_entries(blocks, path, game)
    return (line for line in numbered_lines(blocks, path, MAX_LINE) if not line.text.startswith("#"))


def _sample(entries: Iterator[Line | Entry], path: PathLike) -> list[Line | Entry]:
    """All of them, or of a vast book an evenly spaced part. No seed enters, so ladders know it again."""
    kept = list[Line | Entry]()
    stride = 1
    total = 0
    for total, entry in enumerate(entries, 1):
        if (total - 1) % stride == 0:
            kept.append(entry)
        while total > MAX_OPENINGS and len(kept) > SAMPLED_OPENINGS:
            kept = kept[::2]
            stride = 2 * stride
    if stride > 1:
        message = f"{path} holds {total:,} openings; games start from {len(kept):,} of them, one in {stride}"
        warnings.warn(message, TronoWarning, 3)
    return kept


def _read(entry: Line | Entry, game: Game) -> Position:
    if isinstance(entry, Line):
        place = entry.place
        text = entry.text
    else:  # through its text, as a record's start has no history
        place = entry.origin
        text = game.format_state(last_state(entry.read_pgn(), game))
    try:
        position = game.parse_opening(text)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if position.outcome:
        raise InputError(f"{place}: the game is already over there, by {position.outcome.reason}")
    return position
