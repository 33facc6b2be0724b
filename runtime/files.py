"""Writing files so that a crash leaves either the old content or the new."""

import os
import secrets
from pathlib import Path

from .errors import TronoError

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` with `content` in one step, and make its folder if need be."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TronoError(f"cannot write {path}: {error.strerror or error}") from error
