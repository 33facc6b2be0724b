"""Paths in files that people share. An absolute one would give away its user's name and folders."""

import contextlib
import os
import re
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .files import PathLike

ELIDED = "…"  # begins what stands for a folder that cannot be named

_ROOT = r"(?:/|[A-Za-z]:[\\/]|\\\\)(?=[^\s/\\])"
_START = rf"""(?<![^\s=:,(\["']){_ROOT}"""
# A folder's name may hold a space, so this runs to the last separator before the next absolute path.
_FOLDER = re.compile(rf"{_START}(?:(?:(?!{_START}).)*(?!{_START})[/\\])?")


def below(path: Path, folder: Path) -> str | None:
    """`path` from `folder`, if it lies there and that hides the home folder's name."""
    if path.is_relative_to(folder) and _hides_the_user(folder):
        return path.relative_to(folder).as_posix()
    return None


def without_absolute_paths(value: Any, output: PathLike | None = None) -> Any:
    """Plain data for the file `output`, with the paths in its text made relative.

    They start from the working directory, or else from one of the two folders above `output`. Any other
    keeps only its last name, after a short code that tells its folder from others.
    """
    folders = [Path.cwd(), *(Path(os.path.abspath(output)).parents[:2] if output else ())]
    prefixes = [f"{folder}{os.sep}" for folder in folders if _hides_the_user(folder)]

    def relative(found: re.Match[str]) -> str:
        for prefix in prefixes:
            if found[0].startswith(prefix):
                return found[0].removeprefix(prefix)
        return f"{ELIDED}{zlib.crc32(found[0].encode(errors='replace')):08x}/"

    return _map_text(value, lambda text: _FOLDER.sub(relative, text) if "/" in text or "\\" in text else text)


def has_absolute_path(text: str) -> bool:
    return _FOLDER.search(text) is not None


def with_portable_paths(value: Any) -> Any:
    """For paths that must still lead somewhere: from `~`, or else from the working directory."""

    def portable(text: str) -> str:
        if not os.path.isabs(text) or not os.path.exists(text):
            return text
        with contextlib.suppress(ValueError, RuntimeError):
            return f"~/{Path(text).relative_to(Path.home()).as_posix()}"
        with contextlib.suppress(ValueError):  # another drive
            return os.path.relpath(text)
        return Path(text).name

    return _map_text(value, portable)


def with_home_expanded(value: Any) -> Any:
    return _map_text(value, lambda text: os.path.expanduser(text) if text.startswith("~/") else text)


def _hides_the_user(folder: Path) -> bool:
    return folder != folder.parent and folder not in Path(os.path.expanduser("~")).parents


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str | os.PathLike):
        return change(os.fspath(value))
    if isinstance(value, Mapping):
        return {_map_text(key, change): _map_text(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(part, change) for part in value]
    return value
