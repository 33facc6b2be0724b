"""Choosing and holding a run's folder, so that nothing is overwritten."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from ...agents.storage.run_folder import RunFolder
from ...runtime.errors import InputError, TronoError
from ...runtime.files import PARTIAL_SUFFIX
from .manifest import read_manifest
from .recipes import Source, recipe_names

RUNS = Path("checkpoints")

_LOCK = ".lock"


def default_folder(name: str, *, latest: bool = False) -> Path:
    """The first free one of `checkpoints/NAME`, `NAME-2` and so on; or else the last that is taken."""
    taken = None
    for number in itertools.count(1):
        path = RUNS / (name if number == 1 else f"{name}-{number}")
        if not path.exists():
            break
        taken = path
    return taken if latest and taken else path


@contextlib.contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system frees the lock however this one ends.

    A folder that this makes, and that gets nothing, is removed again.
    """
    is_new = not os.path.exists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is working in {folder}") from None
    except OSError as error:
        raise TronoError(f"cannot write in {folder}: {error.strerror or error}") from error
    try:
        with lock:
            for pattern in (f".*{PARTIAL_SUFFIX}", f"checkpoints/.*{PARTIAL_SUFFIX}"):
                for leftover in folder.glob(pattern):
                    leftover.unlink()
            yield
    finally:
        with contextlib.suppress(OSError):
            if is_new and not any(map(_is_content, folder.iterdir())):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()


def holds_run(folder: RunFolder) -> bool:
    """Or else the folder is new, empty, or holds a start that was cut short. Anything else is refused."""
    path = folder.path
    if _is_run(folder):
        return True
    names = {file.name for file in path.iterdir() if _is_content(file)} if path.is_dir() else set()
    first_files = {file.name for file in (folder.manifest, folder.code, folder.opponents, folder.init)}
    if folder.manifest.name in names and names <= first_files and read_manifest(folder).starts:
        return False
    if names or (path.exists() and not path.is_dir()):
        raise InputError(f"{path} already exists and is not a run; choose a new or empty folder")
    return False


def run_at(source: Source) -> RunFolder | None:
    """The run that `source` names, by its folder or its config. A recipe's name wins over a folder's."""
    if not isinstance(source, str | os.PathLike) or not source or str(source).lower() in recipe_names():
        return None
    path = Path(source)
    folder = RunFolder(path if os.path.isdir(path) else path.parent)
    return folder if path in (folder.path, folder.config) and _is_run(folder) else None


def discard_start(folder: RunFolder) -> None:
    """Remove what a run writes before it has learned anything, so that the corrected command finds room."""
    for file in (folder.config, folder.resume, folder.init, folder.manifest):
        with contextlib.suppress(OSError):
            file.unlink()
    for inner in (folder.code, folder.opponents, folder.events):
        shutil.rmtree(inner, ignore_errors=True)


def _is_run(folder: RunFolder) -> bool:
    """A config.yaml that Trono did not write makes no run."""
    return os.path.isfile(folder.config) and (folder.manifest.exists() or folder.resume.exists())


def _is_content(path: Path) -> bool:
    return path.name != _LOCK and not path.name.endswith(PARTIAL_SUFFIX)
