"""Files that travel to workers who share no disk with us.

Ray's `runtime_env` uploads folders only in `ray.init`: too early for new checkpoints and shared connections.
"""

import functools
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ..errors import InputError
from ..files import write_atomically

MAX_FOLDER_BYTES = 500_000_000
MAX_FOLDER_FILES = 10_000

Contents = dict[str, bytes]  # by relative path


class Parcel(NamedTuple):
    """Stands for a text that names files."""

    token: str  # parcels of the same files share it
    fetch: Callable[[], Contents]
    around: tuple[str, str]  # the text before the folder that holds those files, and after it


#: Inside a task on a cluster: its parcels, by the text that each stands for.
delivered = ContextVar[Mapping[str, Parcel]]("delivered", default=MappingProxyType({}))
_scratch = functools.cache(functools.partial(tempfile.TemporaryDirectory, prefix="trono-cargo-"))


def locate(text: str) -> str:
    """`text`, pointing to this machine's copy of any files that were sent for it."""
    parcel = delivered.get().get(text)
    if not parcel:
        return text
    folder = Path(_scratch().name, parcel.token)
    if not folder.exists():
        unpack(parcel.fetch(), folder.with_suffix(".new"))
        folder.with_suffix(".new").rename(folder)
    return str(folder).join(parcel.around)


def pack(root: Path, files: Iterable[Path]) -> Contents:
    try:
        return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}
    except OSError as error:
        raise InputError(f"cannot send {error.filename} to the workers: {error.strerror}") from error


def unpack(contents: Mapping[str, bytes], root: Path) -> None:
    for name, content in contents.items():
        write_atomically(root / name, content)


def list_folder(root: Path, suffix: str = "") -> list[Path]:
    """The files under `root`, less hidden ones, caches and virtual environments."""
    files = []
    size = 0
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if not _is_clutter(Path(folder, child))]
        for file in (Path(folder, name) for name in names if name.endswith(suffix) and name[0] != "."):
            if file.is_file():
                files.append(file)
                size += file.stat().st_size
        if size > MAX_FOLDER_BYTES or len(files) > MAX_FOLDER_FILES:
            raise InputError(
                f"{root} would travel to the workers, but it holds over {MAX_FOLDER_BYTES // 10**6} MB or "
                f"{MAX_FOLDER_FILES:,} files; put the code and its files in a folder of their own"
            )
    return files


def _is_clutter(folder: Path) -> bool:
    cache = folder.name in ("__pycache__", "node_modules")
    return cache or folder.name.startswith(".") or (folder / "pyvenv.cfg").exists()
