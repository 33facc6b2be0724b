"""Results kept in SQLite, so that no game has to be played twice."""

import contextlib
import hashlib
import itertools
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from ...envs.registry import load_known_game
from ...runtime.errors import InputError, TronoError
from ...runtime.files import PathLike
from ...runtime.paths import has_absolute_path, without_absolute_paths
from ..entrant import Entrant, numbered
from ..stats.pairs import PAIR

LADDER_VERSION = 1
APPLICATION_ID = int.from_bytes(b"Tron")
BUSY_SECONDS = 60  # to wait for another process that writes to the same ladder

_SCHEMA = (
    """CREATE TABLE settings (
        id INTEGER PRIMARY KEY, game TEXT, env_version INTEGER, rules TEXT, openings TEXT,
        UNIQUE (game, env_version, rules, openings))""",
    "CREATE TABLE agents (id INTEGER PRIMARY KEY, key TEXT UNIQUE, label TEXT, step INTEGER, run TEXT)",
    """CREATE TABLE pairs (
        setting INTEGER, first INTEGER, second INTEGER, number INTEGER,
        result1 INTEGER, result2 INTEGER, ending1 INTEGER, ending2 INTEGER,
        length1 INTEGER, length2 INTEGER, digest INTEGER,
        PRIMARY KEY (setting, first, second, number)) WITHOUT ROWID""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {LADDER_VERSION}",
)
# Added when a judge first needs it. A ladder without it, or a release that ignores it, has the raw results.
_LUCK = """CREATE TABLE IF NOT EXISTS luck (
    setting INTEGER, first INTEGER, second INTEGER, number INTEGER, judge TEXT, sums BLOB,
    PRIMARY KEY (setting, first, second, number)) WITHOUT ROWID"""
_SUMS = np.dtype("<f4")
_COLUMNS: dict[str, Any] = {"number": 0, "results": [1, 2], "endings": [3, 4], "lengths": [5, 6], "digest": 7}


class Ladder:
    """One setting of a ladder file at a time: a game, its rules and its openings."""

    def __init__(self, path: PathLike, *, create: bool = True) -> None:
        self.path = Path(path)
        if not create and not self.path.is_file():
            raise InputError(f"there is no ladder {path}")
        with self._explained():
            self._database = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)
        try:
            self._check_format(create)
        except BaseException:
            self.close()
            raise
        self._setting = 0
        self._ids: dict[str, int] = {}
        self._judge = ""

    def close(self) -> None:
        self._database.close()

    def join(self, game: Game, openings: Array, entrants: Iterable[Entrant], judge: Entrant | None) -> None:
        """Turn to a setting, and enter those of the agents whose behaviour has a name."""
        with self._transaction() as execute:
            if judge:
                execute(_LUCK)
                self._judge = _stored_key(judge.key)
            self._hide_older_paths()
            self._setting = self._enter_setting(game, _name_openings(game, openings))
            for entrant in (entrant for entrant in entrants if entrant.fingerprint):
                facts = self._shareable(entrant.label), entrant.step, self._shareable(entrant.run)
                key = _stored_key(entrant.key)
                execute("INSERT OR IGNORE INTO agents (key) VALUES (?)", (key,))
                execute("UPDATE agents SET (label, step, run) = (?, ?, ?) WHERE key = ?", (*facts, key))
                (self._ids[entrant.key],) = execute("SELECT id FROM agents WHERE key = ?", (key,)).fetchone()

    def browse(self, game: str | None, rules: Mapping[str, object]) -> tuple[Game, list[Entrant]]:
        """Turn to the one setting that fits. Returns its game, and everyone who has played in it."""
        with self._explained():
            self._setting, chosen = self._find_setting(game, rules)
            rows = self._database.execute(
                """SELECT id, key, label, step, run FROM agents WHERE id IN (
                    SELECT first FROM pairs WHERE setting = :id
                    UNION SELECT second FROM pairs WHERE setting = :id
                ) ORDER BY id""",
                {"id": self._setting},
            ).fetchall()
            self._ids = {str(key): number for number, key, *_ in rows}
            labels = numbered([str(row[2]) for row in rows])
            return chosen, [
                Entrant(label, str(key), None, key, step and int(step), run and str(run))
                for label, (_, key, _, step, run) in zip(labels, rows, strict=True)
            ]

    def read(self, game: Game) -> dict[tuple[str, str], Array]:
        """The stored pairs among the agents that were entered, by their two keys."""
        keys = {number: key for key, number in self._ids.items()}
        found = {}
        with self._transaction(write=False) as execute:
            source = "pairs.*, NULL FROM pairs"
            if execute("SELECT 1 FROM sqlite_master WHERE name = 'luck'").fetchone():
                source = "pairs.*, sums FROM pairs LEFT JOIN luck USING (setting, first, second, number)"
            rows = execute(
                f"SELECT {source} WHERE setting = ? ORDER BY first, second, number", (self._setting,)
            )
            for (first, second), group in itertools.groupby(rows, lambda row: row[1:3]):
                if first in keys and second in keys:
                    found[keys[first], keys[second]] = _to_pairs([row[3:] for row in group], game)
        return found

    def has_other_judges(self) -> bool:
        """Whether games among the agents that were entered have had another judge than the present one."""
        query = "SELECT DISTINCT first, second FROM luck WHERE setting = ? AND judge != ?"
        entered = set(self._ids.values())
        with self._transaction(write=False) as execute:
            return any(
                entered.issuperset(two) for two in execute(query, (self._setting, self._judge)).fetchall()
            )

    @contextlib.contextmanager
    def adding(self, results: Sequence[tuple[tuple[str, str], Array]]) -> Iterator[list[set[int] | None]]:
        """Store all of these pairs, or none if the block fails. Other processes wait until it ends.

        For each result it gives the numbers of the pairs that are new, or `None` if its agents are not kept.
        """
        with self._transaction():
            yield [
                self._add(keys, pairs) if set(keys) <= self._ids.keys() else None for keys, pairs in results
            ]

    def _add(self, keys: tuple[str, str], pairs: Array) -> set[int]:
        """A pair that another process has stored stays as it is."""
        head = self._setting, *(self._ids[key] for key in keys)
        first = int(min(pairs["number"], default=0))
        query = "SELECT number FROM pairs WHERE (setting, first, second) = (?, ?, ?) AND number >= ?"
        new = pairs[~np.isin(pairs["number"], self._database.execute(query, (*head, first)).fetchall())]
        rows = np.column_stack([new[name] for name in _COLUMNS]).tolist()
        self._database.executemany(
            f"INSERT INTO pairs VALUES ({', '.join('?' * 11)})", ((*head, *row) for row in rows)
        )
        if new["judged"].any():
            sums = ((*head, int(p["number"]), self._judge, p["luck"].astype(_SUMS).tobytes()) for p in new)
            self._database.executemany("INSERT OR REPLACE INTO luck VALUES (?, ?, ?, ?, ?, ?)", sums)
        return set(new["number"].tolist())

    def _shareable(self, text: str | None) -> str | None:
        return text and _storable(without_absolute_paths(text, self.path))

    def _hide_older_paths(self) -> None:
        """A ladder that an earlier release wrote loses them when it is added to."""
        execute = self._database.execute
        execute("PRAGMA secure_delete = ON")  # or else the old text would stay in the file's free space
        for number, *stored in execute("SELECT id, key, label, run FROM agents").fetchall():
            key, label, run = stored
            hidden = [_stored_key(key), self._shareable(label), self._shareable(run)]
            if hidden != stored:
                execute("UPDATE agents SET (key, label, run) = (?, ?, ?) WHERE id = ?", (*hidden, number))
        if execute("SELECT 1 FROM sqlite_master WHERE name = 'luck'").fetchone():
            for (judge,) in execute("SELECT DISTINCT judge FROM luck").fetchall():
                if _stored_key(judge) != judge:
                    execute("UPDATE luck SET judge = ? WHERE judge = ?", (_stored_key(judge), judge))

    def _check_format(self, create: bool) -> None:
        with self._transaction(write=create) as execute:
            if create and not execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    execute(statement)
            if execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise InputError(f"{self.path} is not a ladder that Trono wrote")
            version = execute("PRAGMA user_version").fetchone()[0]
            if version > LADDER_VERSION:
                raise InputError(
                    f"{self.path} has ladder format {version}, and this Trono reads up to {LADDER_VERSION}"
                )

    def _enter_setting(self, game: Game, openings: str) -> int:
        """A rule that a stored setting lacks is newer than it, and had its default."""
        execute = self._database.execute
        defaults = {name: option.default for name, option in game.options.items()}
        find = "SELECT id, rules FROM settings WHERE (game, env_version, openings) = (?, ?, ?) ORDER BY id"
        for number, stored in execute(find, (game.name, game.version, openings)).fetchall():
            if defaults | json.loads(stored) == game.rules:
                return int(number)
        setting = game.name, game.version, json.dumps(game.rules, sort_keys=True), openings
        return execute("INSERT INTO settings VALUES (NULL, ?, ?, ?, ?)", setting).lastrowid or 0

    def _find_setting(self, name: str | None, rules: Mapping[str, object]) -> tuple[int, Game]:
        query = "SELECT * FROM settings WHERE EXISTS (SELECT 1 FROM pairs WHERE setting = settings.id)"
        fitting = []
        for number, stored_name, version, text, openings in self._database.execute(query):
            if name in (None, stored_name):
                game = load_known_game(stored_name, **json.loads(text))
                if game.version == version and all(game.rules.get(k) == v for k, v in rules.items()):
                    fitting.append((number, game, openings))
        plain = [s for s in fitting if not s[2] and s[1] == load_known_game(s[1].name, **rules)]
        if not fitting:
            raise InputError(f"{self.path} holds no results{' under these rules' if name or rules else ''}")
        if len(fitting) > 1 and len(plain) != 1:
            listed = "; ".join(f"{game!r}{' from openings' * bool(other)}" for _, game, other in fitting)
            raise InputError(f"{self.path} holds {listed}; choose with --game and --rule, or name the agents")
        return (plain or fitting)[0][:2]

    @contextlib.contextmanager
    def _transaction(self, *, write: bool = True) -> Iterator[Any]:
        with self._explained():
            self._database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._database:
                yield self._database.execute

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TronoError:
            raise
        except sqlite3.OperationalError as error:
            raise TronoError(f"cannot use the ladder {self.path}: {error}") from error
        except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{self.path} is damaged, or is no ladder: {error}") from error


def _name_openings(game: Game, openings: Array) -> str:
    if np.array_equal(openings, game.start_states(1)):
        return ""
    return hashlib.sha256("\n".join(sorted(map(game.format_state, openings))).encode()).hexdigest()[:24]


def _stored_key(key: str) -> str:
    """An engine's holds its command, and so perhaps a path."""
    key = _storable(key)
    return f"hashed:{hashlib.sha256(key.encode()).hexdigest()[:24]}" if has_absolute_path(key) else key


def _storable(text: str) -> str:
    """A file's name need not be valid Unicode, and SQLite's text must."""
    return text.encode(errors="backslashreplace").decode()


def _to_pairs(rows: list[tuple[Any, ...]], game: Game) -> Array:
    table = np.array([row[:-1] for row in rows], np.int64)
    pairs = np.zeros(len(rows), PAIR)
    results = table[:, _COLUMNS["results"]]
    endings = table[:, _COLUMNS["endings"]]
    if np.abs(results).max() > 1 or endings.max() > len(game.endings) or table[:, 3:7].min() < 0:
        raise ValueError("a result is out of range")
    for name, columns in _COLUMNS.items():
        pairs[name] = table[:, columns]
    pairs["judged"] = judged = [row[-1] is not None for row in rows]
    sums = np.frombuffer(b"".join(row[-1] for row in itertools.compress(rows, judged)), _SUMS)
    if not np.isfinite(sums).all():
        raise ValueError("a game's luck is not a number")
    pairs["luck"][pairs["judged"]] = sums.reshape(sum(judged), *PAIR["luck"].shape)
    return pairs
