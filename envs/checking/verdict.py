"""The two forms of the check, and what each makes of its findings."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...runtime.errors import InputError, TronoWarning
from ...runtime.seeds import generator
from ...runtime.values import whole_number
from ..game import Game
from ..layout import RESULT
from ..registry import BUILT_IN, as_game
from . import findings
from .playing import Fault, Played, play_at_random


class Effort(NamedTuple):
    games: int
    positions: int  # that get the slower tests


WHOLE = Effort(games=512, positions=2048)
SHORT = Effort(games=128, positions=128)
IMPORTED_SHARE = 1 / 16  # of that effort; a library's games are slow, and have less that can be wrong


class Soundness(NamedTuple):
    """What a check that found no fault has seen."""

    game: str
    perfect_information: bool
    games: int
    positions: int
    longest: int  # game, in decisions
    most_legal: int
    white_wins: int
    draws: int
    black_wins: int

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    def __str__(self) -> str:
        hidden = " It hides information, or cannot tell, so it gets PPO and no search."
        return (
            f"{self.game} is sound, as far as {self.games:,} random games with {self.positions:,} positions "
            f"show.{hidden * (not self.perfect_information)}\n"
            f"White won {self.white_wins:,}, Black {self.black_wins:,}, and {self.draws:,} were drawn. "
            f"The longest had {self.longest:,} decisions, and the most legal actions were {self.most_legal}."
        )


def check_game(game: Game | str, games: int | None = None, seed: int = 0) -> Soundness:
    """Play random games, and test the rules on their positions.

    Args:
        game: The game, or its name.
        games: How many to play. By default 512, or 32 for a game from another library.
        seed: Fixes those games.

    Returns:
        Counts of what was played, which print as a summary.

    Raises:
        InputError: The game is unsound. The message names each fault, with a position that shows it.
    """
    game = as_game(game)
    effort = _suited(WHOLE, game)
    if games is not None:
        games = whole_number("games", games, 1, 100_000)
        effort = Effort(games, games * effort.positions // effort.games)
    played, faults = _examine(game, effort, seed)
    if faults or not played:
        raise InputError(f"{game.name} is unsound: {'; and '.join(fault.cause for fault in faults)}")
    results = played.finals[:, RESULT]
    return Soundness(
        game=game.name,
        perfect_information=game.perfect_information,
        games=effort.games,
        positions=played.decisions,
        longest=played.longest,
        most_legal=played.most_legal,
        white_wins=int(np.sum(results > 0)),
        draws=int(np.sum(results == 0)),
        black_wins=int(np.sum(results < 0)),
    )


def require_sound(game: Game) -> None:
    """The short form, once a process for each plugged-in game. A fault that spoils no result only warns."""
    if game.name not in BUILT_IN:
        _require_sound(type(game), game)


@functools.lru_cache(maxsize=256)
def _require_sound(kind: type[Game], game: Game) -> None:
    """Games are equal by their name and rules, so the class is a key too."""
    _, faults = _examine(game, _suited(SHORT, game), seed=0)
    fatal = [fault.cause for fault in faults if fault.fatal]
    if fatal:
        raise InputError(f"{game.name} is unsound: {'; and '.join(fatal)}")
    for fault in faults:
        warnings.warn(f"{game.name} is unsound: {fault.cause}", TronoWarning, 3)


def _suited(effort: Effort, game: Game) -> Effort:
    share = IMPORTED_SHARE if game.steps_in_python else 1
    return Effort(round(share * effort.games), round(share * effort.positions))


def _examine(game: Game, effort: Effort, seed: int) -> tuple[Played | None, list[Fault]]:
    """A fatal fault ends it, since the later tests rest on the earlier ones."""
    rng = generator(seed, "check")
    played = None
    faults: list[Fault] = []
    try:
        played = play_at_random(game, effort.games, rng)
        for fault in _findings(game, played, effort.positions, rng):
            faults.append(fault)
    except Fault as fault:
        faults.append(fault)
    return played, faults


def _findings(game: Game, played: Played, positions: int, rng: np.random.Generator) -> Iterator[Fault]:
    few = played.steps.sample(positions, rng).joined(played.last_steps)
    if game.steps_in_python:
        findings.check_repeatable(game, few, rng)
        yield from findings.check_text(game, few)
        return
    findings.check_repeatable(game, played.steps, rng)
    findings.check_transitions(game, few, rng)
    findings.check_kernels(game, few)
    findings.check_symmetries(game, few)
    findings.check_helpers(game, few, rng)
    yield from findings.check_text(game, few)
    yield from findings.check_planes(game, played.steps, few, rng)
    if played.circle:
        yield played.circle
