"""Writing files so that a crash leaves either the old content or the new."""

import contextlib
import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import InputError, TronoError

PARTIAL_SUFFIX = ".partial"

_HEAD = 2**16

PathLike = str | os.PathLike[str]


class Kind(NamedTuple):
    """A kind of output, and how to know one."""

    name: str  # such as "a report"
    start: bytes  # a pattern for its first bytes
    line: bytes | None = None  # one for each whole line that is not empty, where people may have added some
    remade: bool = True  # it can be made again from what is kept, so a newer one may take its place

    def fits(self, path: Path) -> bool:
        with path.open("rb") as file:
            if not re.match(self.start, file.read(_HEAD)):
                return False
            file.seek(0)
            pattern = re.compile(b"(?:%b)?\n|[^\n]*" % (self.line or b""))
            return not self.line or all(map(pattern.fullmatch, file))


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Replace `path` with `content` in one step, and make its folder if need be."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    partial = target.parent / f".{target.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TronoError(f"cannot write {path}: {error.strerror or error}") from error


def check_outputs(
    *outputs: PathLike | tuple[PathLike | None, Kind] | None,
    inputs: tuple[PathLike | None, ...] = (),
    force: bool = False,
) -> None:
    """Fail now, rather than after hours of play, if a file cannot be written or would replace another.

    An output that comes with its kind may replace only an empty file, or one of that kind that can be
    remade. With `force` it may replace any but the `inputs`.
    """
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for name, kind in (output if isinstance(output, tuple) else (output, None) for output in outputs):
        if name is None or _is_stream(path := Path(name)):
            continue
        if path.resolve() in taken:
            raise InputError(f"{path} is named for two purposes; give each a file of its own")
        taken.add(path.resolve())
        try:
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            if kind and not force and path.is_file() and path.stat().st_size:
                if not kind.fits(path):
                    raise would_be_lost(path, f"is not {kind.name} as Trono wrote it")
                if not kind.remade:
                    raise would_be_lost(path, f"is {kind.name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def would_be_lost(path: PathLike, because: str) -> InputError:
    return InputError(f"{path} {because}, and would be lost; choose another name, or replace it with --force")


@contextlib.contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keeps out another command that would replace `path`."""
    import filelock  # slow to import

    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
    with contextlib.ExitStack() as stack:
        try:
            if not path.is_char_device():
                stack.enter_context(filelock.FileLock(cache_root() / "locks" / name, timeout=0))
        except filelock.Timeout:
            raise InputError(f"another command is writing {path}; choose another name") from None
        except OSError:
            pass  # a cache that cannot be written is no reason not to work
        yield


def _is_stream(path: Path) -> bool:
    """Such as `/dev/null` or a pipe, which must be written to and not replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def cache_root() -> Path:
    chosen = os.environ.get("TRONO_CACHE_DIR")
    if chosen:
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trono"
