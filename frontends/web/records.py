"""Opening the games of a record file. Only the game that is opened is checked against the rules."""

import threading
import warnings

from ...arena.records.files import Entry, list_games
from ...runtime.errors import InputError, TronoWarning
from . import schema
from .hall import Hall
from .limits import MAX_RECORD_ACTIONS
from .table import Table

_READING = threading.Lock()  # catching warnings is not safe in two threads at once


def load(hall: Hall, data: bytes, name: str, number: int | None) -> schema.Loaded:
    entries = list(list_games(data, name))
    if not entries:
        raise InputError(f"{name} holds no game; the board reads Trono's records and PGN")
    return pick(hall, entries, name, number)


def pick(hall: Hall, entries: list[Entry], name: str, number: int | None) -> schema.Loaded:
    """Opens game `number`, counted from 1, or else the first that can be read."""
    if number and number > len(entries):
        raise InputError(f"{name} has no game {number}; it has {len(entries)}")
    causes = []
    for entry in [entries[number - 1]] if number else entries:
        try:
            table, notes = _open(hall, entry)
        except InputError as error:
            causes.append(str(error))
            continue
        table.file = schema.Source(name=name, number=entry.number, games=len(entries))
        table.entries = entries
        if causes:
            notes.append(f"skipped {len(causes):,} of {len(entries):,} games; the first is {causes[0]}")
        warning = ". ".join(notes) or None
        return schema.Loaded(**dict(hall.admit(table).view(0)), games_in_file=len(entries), warning=warning)
    raise InputError(causes[0])


def _open(hall: Hall, entry: Entry) -> tuple[Table, list[str]]:
    """A game, and any doubts about how it was read."""
    with _READING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TronoWarning)
        record = entry.read()
    if len(record.actions) > MAX_RECORD_ACTIONS:
        raise InputError(f"{entry.origin}: the board opens games of {MAX_RECORD_ACTIONS:,} actions at most")
    table = Table(hall.offer_for(record.game), record.start, hall.next_seed())
    table.restore(record)
    return table, [str(each.message) for each in caught if each.category is TronoWarning]
