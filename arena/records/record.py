"""One recorded game, its line of JSON, and replaying records by the rules."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pydantic

from ...envs import Game, Outcome, Position
from ...envs.layout import Array
from ...envs.options import PiecesOption, RuleValue
from ...envs.registry import load_known_game
from ...runtime.errors import InputError

RECORD_VERSION = 1
MAX_LINE = 4 * 2**20  # characters; several times the longest game that any rules allow


@dataclass(frozen=True)
class Record:
    """A game as it was played. It is not checked against the rules until it is read or replayed."""

    start: Position
    actions: tuple[str, ...]
    dice: tuple[tuple[int, ...], ...]
    """What each action rolled."""
    white: str = "?"
    black: str = "?"
    result: Outcome | None = None
    """`None` for an unfinished game. A reason that the rules lack, such as `forfeit`, ends one early."""
    origin: str = field(default="", compare=False, repr=False)
    """Where it was read, for messages."""
    tags: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Whatever else is known of the game, such as the tags `Event` and `WhiteElo` of PGN."""

    @property
    def game(self) -> Game:
        return self.start.game

    def positions(self) -> list[Position]:
        """The start, and the position after each action."""
        return [self.start, *(self.game.position(step.after[0]) for step in replay([self]))]

    def to_line(self) -> str:
        """One line of a record file, without its newline."""
        fields = {
            "version": RECORD_VERSION,
            "game": self.game.name,
            "rules": _stated_rules(self.game),
            "players": {"white": self.white, "black": self.black},
            "result": self.result and self.result._asdict(),
            "start": str(self.start),
            "actions": self.actions,
            "dice": self.dice,
        }
        if self.tags:
            fields["tags"] = self.tags
        return json.dumps(fields, separators=(",", ":"))

    @classmethod
    def from_line(cls, line: str, *, origin: str = "", check: bool = True) -> Self:
        """Read one line of a record file.

        Args:
            line: As `to_line` gives it.
            origin: Where it is from, for error messages.
            check: Replay it by the rules.

        Returns:
            The record.

        Raises:
            InputError: The line is malformed, or breaks the rules.
        """
        try:
            fields = _parse_line(line)
            start = _start(fields.game, json.dumps(fields.rules), fields.start)
        except InputError as error:
            raise _fault(origin, str(error)) from None
        dice = fields.dice or ((),) * len(fields.actions)
        result = Outcome(fields.result.winner, fields.result.reason) if fields.result else None
        players = fields.players
        tags = _as_tags(fields.tags)
        record = cls(start, fields.actions, dice, players.white, players.black, result, origin, tags)
        if check:
            check_records([record])
        return record


class Step(NamedTuple):
    """One action from each of several records."""

    rows: Array  # which records
    number: int  # of actions before these
    before: Array
    actions: Array
    after: Array


def replay(records: Sequence[Record]) -> Iterator[Step]:
    """Plays records of one game side by side. Raises `InputError` at anything that breaks its rules."""
    game = records[0].game
    for record in records:
        if record.game != game:
            raise _fault(
                record.origin, f"this is a game of {record.game!r}, and an earlier one is of {game!r}"
            )
        if len(record.dice) != len(record.actions):
            raise _fault(
                record.origin, f"there are {len(record.actions)} actions, but dice for {len(record.dice)}"
            )
    states = np.array([record.start.state for record in records])
    lengths = np.array([len(record.actions) for record in records])
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        playing = [records[row] for row in rows.tolist()]
        before = game.reopen(states[rows])
        actions = _legal_indices(playing, before, number)
        dice = _dice(playing, before, actions, number)
        states[rows] = after = game.apply(before, actions, dice, check=False)
        yield Step(rows, number, before, actions, after)
    for record, state in zip(records, states, strict=True):
        _check_result(record, game.position(state))


class Replayed(NamedTuple):
    """A row for each decision of some records, game after game."""

    games: Array  # the record's place among them
    states: Array
    actions: Array
    reached: Array


def replay_all(records: Sequence[Record]) -> Replayed:
    lengths = np.array([len(record.actions) for record in records])
    firsts = lengths.cumsum() - lengths
    states = records[0].game.start_states(lengths.sum())
    actions = np.zeros(len(states), np.int64)
    reached = np.empty_like(states)
    for step in replay(records):
        rows = firsts[step.rows] + step.number
        states[rows] = step.before
        actions[rows] = step.actions
        reached[rows] = step.after
    return Replayed(np.arange(len(records)).repeat(lengths), states, actions, reached)


def check_records(records: Sequence[Record]) -> None:
    """Raises `InputError` for a record that breaks the rules of its game."""
    for game in dict.fromkeys(record.game for record in records):
        for _ in replay([record for record in records if record.game == game]):
            pass


def describe_result(result: Outcome | None) -> str:
    if result is None:
        return "unfinished"
    return f"{f'{result.winner} wins' if result.winner else 'draw'} ({result.reason})"


def _legal_indices(records: list[Record], states: Array, number: int) -> Array:
    game = records[0].game
    indices = np.full(len(records), -1)
    for row, (record, state) in enumerate(zip(records, states, strict=True)):
        try:
            indices[row] = game.action_index(state, record.actions[number])
        except InputError:
            break
    legal = game.legal(states).allows(indices)
    if not legal.all():
        record = records[legal.argmin()]
        state = states[legal.argmin()]
        raise _fault(record.origin, f"action {number + 1}: {game.illegal(state, record.actions[number])}")
    return indices


def _dice(records: list[Record], states: Array, actions: Array, number: int) -> Array:
    game = records[0].game
    needed = game.dice_needed(states, actions, check=False)
    dice = np.ones((len(records), game.max_dice), game.dice_dtype)
    for row, (record, count) in enumerate(zip(records, needed.tolist(), strict=True)):
        rolls = record.dice[number]
        if len(rolls) != count or not all(1 <= roll <= game.die_faces for roll in rolls):
            wanted = (
                f"{count} {'die' if count == 1 else 'dice'} from 1 to {game.die_faces}"
                if count
                else "no dice"
            )
            name = record.actions[number]
            raise _fault(
                record.origin, f"action {number + 1}: {name!r} rolls {wanted}, not {list(rolls[:9])}"
            )
        if count:
            dice[row, :count] = rolls
    possible = game.can_roll(states, actions, dice)
    if not possible.all():
        row = int(possible.argmin())
        error = game.impossible(states[row], actions[row], list(records[row].dice[number]))
        raise _fault(records[row].origin, f"action {number + 1}: {error}")
    return dice


def _check_result(record: Record, last: Position) -> None:
    game = record.game
    result = record.result
    playable = not game.finished(game.reopen(last.state[np.newaxis]))[0]
    if result != last.outcome and not (playable and (result is None or result.reason not in game.endings)):
        said = describe_result(result)
        found = describe_result(last.outcome)
        raise _fault(record.origin, f"the result is given as {said}, but by the rules it is {found}")


def _fault(origin: str, message: str) -> InputError:
    shown = message if len(message) <= 600 else message[:600] + "..."
    return InputError(f"{origin}: {shown}" if origin else shown)


_Name = Annotated[str, pydantic.Field(max_length=8192)]
_Rolls = Annotated[tuple[int, ...], pydantic.Field(fail_fast=True)]


class _Players(pydantic.BaseModel):
    white: _Name = "?"
    black: _Name = "?"


class _Result(pydantic.BaseModel):
    winner: Literal["white", "black"] | None
    reason: _Name


class _Versioned(pydantic.BaseModel):
    version: int = pydantic.Field(ge=1)


class _Line(_Versioned):
    game: _Name
    rules: dict[_Name, Any]
    players: _Players = _Players()
    result: _Result | None
    start: str
    actions: tuple[str, ...] = pydantic.Field(fail_fast=True)
    dice: tuple[_Rolls, ...] = pydantic.Field((), fail_fast=True)
    tags: Any = None  # the format lets a user's own keys pass, and one of those may have this name


def _as_tags(written: Any) -> dict[str, str]:
    if not isinstance(written, dict):
        return {}
    return {name: str(value) for name, value in written.items() if isinstance(value, str | int | float)}


def _parse_line(line: str) -> _Line:
    if len(line) > MAX_LINE:
        raise InputError(f"a record may have {MAX_LINE:,} characters at most")
    try:
        version = _Versioned.model_validate_json(line, strict=True).version
        if version > RECORD_VERSION:
            raise InputError(f"this is record version {version}, and this Trono reads up to {RECORD_VERSION}")
        return _Line.model_validate_json(line, strict=True)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:80]
        raise InputError(f"this is no game record: {where and where + ': '}{fault['msg']}") from None


@functools.lru_cache(maxsize=64)
def _start(game: str, rules: str, text: str) -> Position:
    """Most records of a file share it."""
    return load_known_game(game, **json.loads(rules)).parse(text)


def _stated_rules(game: Game) -> dict[str, RuleValue]:
    """A full army goes without saying, on each of a file's many lines."""
    full = {name: option.default for name, option in game.options.items() if isinstance(option, PiecesOption)}
    return {name: value for name, value in game.rules.items() if value != full.get(name)}
