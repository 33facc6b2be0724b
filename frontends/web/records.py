"""An open game as a record file's text, and back."""

import os
import re
import tempfile
from pathlib import Path

from ...arena import Record, read_records
from ...runtime.errors import InputError
from .hall import Hall
from .limits import MAX_RECORD_ACTIONS
from .table import Table


def save(table: Table) -> str:
    actions = tuple(played.name for played in table.history)
    dice = tuple(tuple(played.dice) for played in table.history)
    record = Record(
        table.positions[0], actions, dice, table.names["white"], table.names["black"], table.result
    )
    return record.to_line() + "\n"


def load(hall: Hall, text: str, number: int) -> tuple[Table, int]:
    """One game of a file, counted from 1, and how many the file has."""
    records = _read(text)
    if number > len(records):
        raise InputError(f"the file has no game {number}; it has {len(records)}")
    record = records[number - 1]
    if len(record.actions) > MAX_RECORD_ACTIONS:
        raise InputError(f"the board opens games of {MAX_RECORD_ACTIONS:,} actions at most")
    table = Table(hall.offer_for(record.game), record.start, hall.next_seed())
    for action, dice in zip(record.actions, record.dice, strict=True):
        table.add(action, list(dice))
    table.names, table.result = {"white": record.white, "black": record.black}, record.result
    return table, len(records)


def _read(text: str) -> list[Record]:
    """Through a file of our own, so that the board reads exactly what `trono replay` does."""
    is_json = re.match(r'[\ufeff\s]*\{\s*["}]', text) or '"actions":' in text
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "record.jsonl" if is_json else "record.pgn")
        path.write_bytes(text.encode(errors="replace"))
        try:
            return list(read_records(path))
        except InputError as error:
            raise InputError(str(error).replace(folder + os.sep, "")) from None
