"""Recorded games as arrays, for offline learning."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...envs import Game, Outcome
from ...envs.layout import SIDES, Array, sign
from ...runtime.errors import InputError
from ...runtime.memory import require_memory
from .files import Source, read_records
from .record import replay_all


@dataclass(frozen=True, eq=False)
class Decisions:
    """A row for each decision, game after game. All is from the side of whoever decided."""

    game: Game
    states: Array
    actions: Array
    """Int64 indices."""
    results: Array
    """Float32: +1, -1, 0 for a draw, and NaN in an unfinished game."""
    players: Array
    """Int8; 0 is White."""
    games: Array
    """Int64: the record's place, from 0."""
    plies: Array
    """Int64: the actions before this one in its game."""
    labels: Array
    """Of whoever decided."""

    @cached_property
    def observations(self) -> Array:
        self._require(4 * int(np.prod(self.game.encoding.shape)), "observations")
        return self.game.observe(self.states)

    @cached_property
    def masks(self) -> Array:
        self._require(len(self.game.actions), "masks")
        return self.game.legal(self.states).mask(len(self.game.actions))

    def _require(self, row_bytes: int, name: str) -> None:
        require_memory(len(self.states) * row_bytes, f"building the {name} of all these games at once")

    def __len__(self) -> int:
        return len(self.states)


def read_decisions(source: Source) -> Decisions:
    """Recorded games as arrays, for offline learning. All of them are held in memory.

    Args:
        source: A file, or some records, all under the same rules.

    Returns:
        A row for each decision: `observations`, `masks`, `actions`, `results` and more.
    """
    records = list(read_records(source) if isinstance(source, str | os.PathLike) else source)
    if not records:
        raise InputError("there are no games to read")
    game = records[0].game
    lengths = np.array([len(record.actions) for record in records])
    require_memory(int(lengths.sum()) * (4 * game.width + 40), "reading all these games at once")
    games, states, actions, _ = replay_all(records)
    players = game.players(states)
    firsts = lengths.cumsum() - lengths
    plies = np.arange(len(games)) - firsts[games]
    rewards = np.array([white_reward(record.result) for record in records], np.float32)
    labels = np.array([(record.white, record.black) for record in records], object)[games, players]
    return Decisions(game, states, actions, rewards[games] * sign(players), players, games, plies, labels)


def white_reward(result: Outcome | None) -> float:
    return np.nan if result is None else sign(SIDES.index(result.winner)) if result.winner else 0
