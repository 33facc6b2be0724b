"""Reading files of records: JSON Lines, or PGN for a game that has it."""

import functools
import itertools
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...envs import Game, Outcome, load_game
from ...envs.layout import ENDING, Array
from ...envs.pgn import RESULTS, UNFINISHED, Draft, PgnError, split_games
from ...envs.presentation import PgnGame, Presentation
from ...envs.registry import as_game, game_names
from ...runtime.errors import InputError, TronoWarning
from ...runtime.files import PathLike
from ...runtime.text import Line, numbered_lines, read_blocks
from ..stats.pairs import FORFEIT
from .record import MAX_LINE, Record, Replayed, check_records, replay_all
from .selection import Selection, Texts

PGN_FORFEIT = "rules infraction"

_AT_ONCE = 512  # records that are checked side by side
_JSON = re.compile(r'\A[\ufeff\s]*\{\s*["}]|"actions":')
_JSON_ARRAY = re.compile(r"\s*\[\s*\{")

Source = PathLike | Iterable[Record]


class HarmlessError(InputError):
    """An entry that cannot be read, and breaks no rule: a chess variant, or what a killed writer left."""


class Skipped:
    """Counts the entries of a file that were left out, for one warning at its end."""

    def __init__(self, what: str) -> None:
        self._what = what
        self.count = 0
        self._first = ""

    def add(self, error: InputError) -> None:
        self.count += 1
        self._first = self._first or str(error)

    def report(self, kept: int) -> None:
        """Where nothing else was there, the first one's fault is an error."""
        if self.count and not kept:
            raise InputError(self._first)
        if self.count:
            message = (
                f"skipped {self.count:,} of {self.count + kept:,} {self._what}; the first is {self._first}"
            )
            warnings.warn(message, TronoWarning, 3)


@dataclass(frozen=True)
class Entry:
    """A game of a file that has been found, and not yet read."""

    number: int  # from 1
    origin: str
    written: Line | Draft
    game: Game | None = None  # for PGN, which does not name one

    @property
    def white(self) -> str:
        return self.tags.get("White", "?")

    @property
    def black(self) -> str:
        return self.tags.get("Black", "?")

    @property
    def result(self) -> str:
        """As PGN writes it."""
        return self.tags.get("Result", UNFINISHED)

    def read(self, *, check: bool = True) -> Record:
        if check:
            check_records([self._record])
        return self._record

    @functools.cached_property
    def _record(self) -> Record:
        if isinstance(self.written, Draft):
            return _from_pgn(self.read_pgn(), self.game or _pgn_game(), self.origin)
        if not self.written.ended and is_cut_short(self.written.text):
            raise HarmlessError(f"{self.origin}: the file ends in the middle of this game")
        return Record.from_line(self.written.text, origin=self.origin, check=False)

    def read_pgn(self) -> PgnGame:
        draft = self.written
        assert isinstance(draft, Draft)
        # Trono ends each game with its result. Others may not, so their last game is only in doubt.
        cut = draft.last and not draft.closed and "Event" in draft.tags
        ending = "the file ends in the middle of this game"
        if cut and draft.tags["Event"] == "?":
            raise HarmlessError(f"{self.origin}: {ending}")
        try:
            found = next((self.game or _pgn_game()).read_pgn(draft.text))
        except PgnError as error:
            kind = InputError if error.breaks_rules else HarmlessError
            raise kind(f"{self.origin}, line {draft.line + error.line - 1}: {error.cause}") from None
        doubt = draft.doubt or (cut and "no result follows its moves, so the file may be cut short")
        if doubt:
            warnings.warn(f"{self.origin}: {doubt}", TronoWarning, 2)
        return found

    @functools.cached_property
    def tags(self) -> dict[str, str]:
        """As PGN has them, with the players and the result. An unreadable game has none."""
        if isinstance(self.written, Draft):
            return {**self.written.tags, "Result": self.written.result}
        try:
            record = self.read(check=False)
        except InputError:
            return {}
        return pgn_tags(record)


def list_games(
    source: PathLike | bytes, name: str | None = None, game: Game | None = None
) -> Iterator[Entry]:
    """The games in a file, or in its content, with no move played. `name` stands for it in messages."""
    name = name or ("the file" if isinstance(source, bytes) else os.fspath(source))
    blocks = read_blocks(source)
    blocks = itertools.chain([head := next(blocks, "")], blocks)
    suffix = "" if isinstance(source, bytes) else Path(source).suffix.lower()
    if suffix in (".jsonl", ".json") or (suffix != ".pgn" and _JSON.search(head)):
        if _JSON_ARRAY.match(head):
            raise InputError(f"{name} is a JSON array, and records are JSON Lines: a game on each line")
        lines = numbered_lines(blocks, name, MAX_LINE)
        return (Entry(number, line.place, line) for number, line in enumerate(lines, 1))
    return pgn_entries(blocks, name, game)


def pgn_entries(blocks: Iterable[str], name: object, game: Game | None) -> Iterator[Entry]:
    for number, draft in enumerate(split_games(blocks, name), 1):
        draft.moves = []  # they take many times the room of the text, which is read again when it is needed
        yield Entry(number, f"{name}, game {number}", draft, game)


def read_records(
    path: PathLike,
    game: Game | str | None = None,
    *,
    strict: bool = True,
    player: Texts = None,
    result: Texts = None,
    where: Texts = None,
) -> Iterator[Record]:
    """The games in a file, each checked against the rules, and read a part at a time.

    Args:
        path: A file of JSON Lines or PGN.
        game: The game of a PGN file, which does not name one.
        strict: Whether a malformed or illegal game is an error. Otherwise it is skipped with a warning.
        player: Keep only the games of this player, or of these.
        result: Keep only `1-0`, `0-1` or `1/2-1/2`, or a `win`, `draw` or `loss` of `player`, or several.
        where: Keep only games whose tags meet these conditions, such as `WhiteElo>=2000`.

    Returns:
        The records, one by one.
    """
    selection = Selection.of(player, result, where)
    entries = list_games(path, game=as_game(game) if game else None)
    return (record for _, record in read_entries(selected(entries, selection), strict=strict))


def selected(entries: Iterator[Entry], selection: Selection) -> Iterator[Entry]:
    """Unreadable games stay, so that whoever reads on reports them."""
    if selection.is_everything:
        return entries
    return (entry for entry in entries if _is_unreadable(entry) or selection.sides(entry.tags))


def _is_unreadable(entry: Entry) -> bool:
    return not entry.tags


def read_entries(
    entries: Iterator[Entry], *, strict: bool, needed: int | None = None
) -> Iterator[tuple[int, Record]]:
    """Each readable game, after its number. The one numbered `needed` is never skipped."""
    skipped = Skipped("games")
    kept = 0
    while chunk := list(itertools.islice(entries, _AT_ONCE)):
        for entry, found in zip(chunk, _checked([_attempt(entry) for entry in chunk]), strict=True):
            if isinstance(found, Record):
                kept += 1
                yield entry.number, found
            elif entry.number == needed or (strict and not isinstance(found, HarmlessError)):
                raise found
            else:
                skipped.add(found)
    skipped.report(kept)


def replay_entries(
    entries: Iterator[Entry], vet: Callable[[Record], None], most: int | None = None
) -> Iterator[tuple[list[Record], Replayed]]:
    """Up to `most` readable games, some at a time, each played only once. `vet` sees each before that."""
    skipped = Skipped("games")
    kept = 0
    wanted = sys.maxsize if most is None else most
    while chunk := [_attempt(entry) for entry in itertools.islice(entries, min(_AT_ONCE, wanted - kept))]:
        records = _records_among(chunk)
        for record in records:
            vet(record)
        try:
            replayed = replay_all(records) if records else None
        except InputError:
            chunk = _checked(chunk)
            records = _records_among(chunk)
            replayed = replay_all(records) if records else None
        for found in chunk:
            if isinstance(found, InputError):
                skipped.add(found)
        if replayed:
            kept += len(records)
            yield records, replayed
    skipped.report(kept)


def numbered_records(source: Source, game: Game | None = None) -> Iterator[tuple[int, Record]]:
    """The readable games of a file, or some records, each after its place from 0."""
    if not isinstance(source, str | os.PathLike):
        return enumerate(source)
    return (
        (number - 1, record) for number, record in read_entries(list_games(source, game=game), strict=False)
    )


def is_pgn(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".pgn"


def is_cut_short(line: str) -> bool:
    """Whether this is the start of a record as Trono writes it. After a power cut, NULs may follow."""
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return '{"version":'.startswith(line.rstrip("\0")[:11])
    return False


def pgn_tags(record: Record) -> dict[str, str]:
    result = RESULTS[record.result.winner] if record.result else UNFINISHED
    tags = record.tags | {"White": record.white, "Black": record.black, "Result": result}
    if record.result and record.result.reason == FORFEIT:
        tags["Termination"] = PGN_FORFEIT
    return tags


def last_state(found: PgnGame, game: Game) -> Array:
    state = game.parse(found.start).state[np.newaxis]
    for name in found.actions:
        state = game.reopen(state) if state[0, ENDING] else state
        state = game.apply(state, [game.action_index(state[0], name)], check=False)
    return state[0]


def _attempt(entry: Entry) -> Record | InputError:
    try:
        return entry.read(check=False)
    except InputError as error:
        return error


def _records_among(found: list[Record | InputError]) -> list[Record]:
    return [record for record in found if isinstance(record, Record)]


def _checked(found: list[Record | InputError]) -> list[Record | InputError]:
    """With its error in place of each record that breaks the rules. Halving finds them."""
    try:
        check_records(_records_among(found))
    except InputError as error:
        half = len(found) // 2
        return _checked(found[:half]) + _checked(found[half:]) if half else [error]
    return found


@functools.cache
def _pgn_game() -> Game:
    games = map(load_game, game_names())
    return next(game for game in games if type(game).read_pgn is not Presentation.read_pgn)


def _from_pgn(found: PgnGame, game: Game, origin: str) -> Record:
    white = found.tags.get("White", "?")
    black = found.tags.get("Black", "?")
    actions = tuple(found.actions)
    no_dice = ((),) * len(actions)
    outcome = game.position(last_state(found, game)).outcome
    record = Record(
        game.parse(found.start), actions, no_dice, white, black, outcome, origin, dict(found.tags)
    )
    winners = {text: winner for winner, text in RESULTS.items()}
    given = found.tags.get("Result")
    if given not in winners or (outcome and outcome.winner == winners[given]):
        return record
    # PGN says who won, but seldom why: by resignation, on time or by agreement.
    reason = FORFEIT if found.tags.get("Termination") == PGN_FORFEIT else "declared"
    return replace(record, result=Outcome(winners[given], reason))
