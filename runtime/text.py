"""Reading text as people save it: Unicode or Windows-1252, with any byte-order mark and line ends."""

import codecs
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .errors import InputError
from .files import PathLike

BLOCK = 2**18  # characters

# A byte that is no part of a UTF-8 character is the letter that older Windows programs mean by it.
_AS_WINDOWS = "trono.cp1252"


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


class Line(NamedTuple):
    place: str  # such as `games.jsonl, line 3`
    text: str
    ended: bool  # by a line end, which a file's last line may lack


def read_text(path: PathLike, longest: int) -> str:
    """A whole file of at most `longest` characters."""
    text = ""
    for block in read_blocks(path):
        text += block
        if len(text) > longest:
            raise InputError(f"{path} is larger than the limit of {longest:,} characters")
    return text


def read_blocks(source: PathLike | bytes) -> Iterator[str]:
    """The text of a file or of its content, a part at a time, with `\\n` for every line end."""
    try:
        with (
            io.BufferedReader(io.BytesIO(source)) if isinstance(source, bytes) else open(source, "rb") as file
        ):
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), _AS_WINDOWS)
            yield from iter(lambda: text.read(BLOCK), "")
    except OSError as error:
        raise InputError(f"cannot read {source!s}: {error.strerror or error}") from error


def numbered_lines(blocks: Iterable[str], name: object, longest: int) -> Iterator[Line]:
    """Each line that is not blank."""
    numbers = itertools.count(1)
    rest = ""
    for block in itertools.chain(blocks, [None]):
        lines = (rest + (block or "")).split("\n")
        rest = lines.pop() if block is not None and len(lines[-1]) <= longest else ""
        for line, number in zip(lines, numbers, strict=False):
            if len(line) > longest:
                raise InputError(f"{name}, line {number}: a line may have {longest:,} characters at most")
            line = line.lstrip("\ufeff").strip()
            if line:  # joined files have byte-order marks inside
                yield Line(f"{name}, line {number}", line, block is not None)
