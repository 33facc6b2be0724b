"""Writing files so that a crash leaves either the old content or the new."""

import os
import secrets
import tempfile
from pathlib import Path

from .errors import InputError, TronoError

PARTIAL_SUFFIX = ".partial"

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes | str) -> None:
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


def cache_root() -> Path:
    if chosen := os.environ.get("TRONO_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trono"
