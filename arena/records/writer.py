"""Writing a file of records as games finish."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...envs import Game
from ...envs.presentation import PgnGame
from ...runtime.errors import TronoError
from ...runtime.files import PathLike, reserved, write_atomically
from .files import is_cut_short, is_pgn, pgn_tags
from .record import MAX_LINE, Record

_WHOLE_PGN = re.compile(rb"(?s:.*)\s(?:1-0|0-1|1/2-1/2|\*)(?:\n+|\Z)")


class RecordWriter:
    """An older file is replaced only once there is a game to write."""

    def __init__(self, path: PathLike, game: Game, *, append: bool = False) -> None:
        self.path = Path(path)
        self._replacing = not append
        if is_pgn(path):
            game.write_pgn(PgnGame({}, str(game.start()), []))  # a game without PGN says so now

    def reserved(self) -> contextlib.AbstractContextManager[None]:
        """A ladder orders the commands that append."""
        return reserved(self.path) if self._replacing else contextlib.nullcontext()

    def write(self, records: Iterable[Record]) -> None:
        """Writes all of these or, if the disk fills, none."""
        content = "".join(map(_to_pgn if is_pgn(self.path) else _to_line, records)).encode(errors="replace")
        if not content:
            return
        if self._replacing:
            write_atomically(self.path, content)
            self._replacing = False
            return
        size = None
        try:
            if self.path.is_file():
                size = self._mend()
            with self.path.open("ab") as file:
                file.write(content)
        except OSError as error:
            if size:
                with contextlib.suppress(OSError):
                    os.truncate(self.path, size)
            raise TronoError(f"cannot write {self.path}: {error.strerror or error}") from error

    def _mend(self) -> int:
        """Drop a game that a killed writer left half written, and end the last one. Returns the size."""
        with self.path.open("r+b") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - MAX_LINE, 0))
            whole = file.read()
            ending = b"\n"
            if is_pgn(self.path):
                found = _WHOLE_PGN.match(whole)
                ending = b"\n\n"
                whole = found[0] if found else whole if start else b""
            elif is_cut_short((last := whole.rpartition(b"\n")[2]).decode(errors="replace")):
                whole = whole.removesuffix(last)
            whole = whole.rstrip(b"\n")
            file.seek(start + len(whole))
            file.write(ending if whole else b"")
            return file.truncate()


def _to_line(record: Record) -> str:
    return record.to_line() + "\n"


def _to_pgn(record: Record) -> str:
    text = record.game.write_pgn(PgnGame(pgn_tags(record), str(record.start), list(record.actions)))
    return text.rstrip("\n") + "\n\n"
