"""Reading text as editors save it, and checking that results can be written before any game is played."""

import codecs
import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..runtime.errors import InputError

PathLike = str | os.PathLike[str]


def numbered_lines(path: PathLike, longest: int) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place, such as `games.jsonl, line 3`."""
    with _open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), start=1):
            place = f"{path}, line {number}"
            if len(line) > longest:
                raise InputError(f"{place}: a line may have {longest:,} characters at most")
            if not line.isascii() and "\ufffd" in line:
                raise InputError(f"{place}: this is not UTF-8 text")
            if line := line.lstrip("\ufeff").strip():  # joined files have byte-order marks inside
                yield place, line


def read_any_text(path: PathLike, longest: int) -> str:
    """A whole file. What is not Unicode is read as Latin-1, which is PGN's own encoding."""
    for fallback in ("utf-8-sig", "latin-1"):
        with _open_text(path, fallback) as file:
            if os.fstat(file.fileno()).st_size > longest or len(text := file.read(longest + 1)) > longest:
                raise InputError(f"{path} is larger than {longest // 2**20} MB; split it")
        if "\ufffd" not in text:
            break
    return text


def check_outputs(*outputs: PathLike | None, inputs: tuple[PathLike | None, ...] = ()) -> None:
    """Fail now, rather than after hours of play, if a file cannot be written or would replace another."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in (Path(output) for output in outputs if output is not None):
        if path.resolve() in taken:
            raise InputError(f"{path} is named for two purposes; give each a file of its own")
        taken.add(path.resolve())
        try:
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def _open_text(path: PathLike, encoding: str = "utf-8-sig") -> Iterator[io.TextIOWrapper]:
    try:
        with open(path, "rb") as file:
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(file, "utf-16" if wide else encoding, errors="replace") as text:
                yield text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
