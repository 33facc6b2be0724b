"""Reading text as people save it: UTF-8 or UTF-16, with or without a byte-order mark, and any line ends."""

import codecs
import contextlib
import io
import os
from collections.abc import Iterator

from .errors import InputError
from .files import PathLike

_UNREADABLE = "\ufffd"
_NOT_UNICODE = "this is not UTF-8 text; save the file as UTF-8"


def read_text(path: PathLike, longest: int, fallback: str | None = None) -> str:
    """A whole file of at most `longest` bytes. One that is not Unicode is read as `fallback`."""
    text = _read(path, longest, "utf-8-sig")
    if _UNREADABLE not in text:
        return text
    if fallback:
        return _read(path, longest, fallback)
    line = text.count("\n", 0, text.index(_UNREADABLE)) + 1
    raise InputError(f"{path}, line {line}: {_NOT_UNICODE}")


def numbered_lines(path: PathLike, longest: int) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place, such as `games.jsonl, line 3`."""
    with _open(path, "utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), start=1):
            place = f"{path}, line {number}"
            if len(line) > longest:
                raise InputError(f"{place}: a line may have {longest:,} characters at most")
            if _UNREADABLE in line:
                raise InputError(f"{place}: {_NOT_UNICODE}")
            if line := line.lstrip("\ufeff").strip():  # joined files have byte-order marks inside
                yield place, line


def _read(path: PathLike, longest: int, encoding: str) -> str:
    with _open(path, encoding) as file:
        # A pipe has no size, and must be read to find out.
        if os.fstat(file.fileno()).st_size > longest or len(text := file.read(longest + 1)) > longest:
            raise InputError(f"{path} is larger than the limit of {longest:,} bytes")
    return text


@contextlib.contextmanager
def _open(path: PathLike, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with open(path, "rb") as file:
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(file, "utf-16" if wide else encoding, errors="replace") as text:
                yield text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
