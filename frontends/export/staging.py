"""Putting a bundle in its place: it is built aside, and replaces only what an export wrote."""

import contextlib
import hashlib
import json
import shutil
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...agents.external import BUNDLE_MANIFEST, bundle
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.files import PARTIAL_SUFFIX, reserved, would_be_lost

# The bot plays the same whatever is done to these.
_BY_HAND = (".md", ".html", ".css", ".svg", "package.json")
_EXPORT_SECONDS = 5  # between the first file of an export and its last, at most


def own_files(out: Path) -> set[str]:
    """Those of the bundle in `out`, which may be a new or an empty folder instead."""
    try:
        if out.exists() and any(not file.name.startswith(".") for file in out.iterdir()):
            listed = bundle.read_manifest(out).files
            return {name for name in listed if out.resolve() in (out / name).resolve().parents}
    except OSError as error:
        raise InputError(f"cannot export to {out}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{out} is neither empty nor a bundle to replace; choose another folder") from error
    return set()


def digest_of(file: Path) -> str:
    content = file.read_bytes()
    if file.name == BUNDLE_MANIFEST:  # which holds its own
        content = json.dumps(json.loads(content) | {"digests": None}, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def edited_files(out: Path) -> set[str]:
    """The bundle's own that were changed since. One that the bot needs is an error, as it cannot stay."""
    present = {name for name in own_files(out) if (out / name).is_file()}
    if not present:
        return set()
    digests = bundle.read_manifest(out).digests
    if digests:
        edited = {name for name in present if digest_of(out / name) != digests.get(name)}
    else:  # a bundle that holds none has only its files' dates to tell by
        written = (out / BUNDLE_MANIFEST).stat().st_mtime + _EXPORT_SECONDS
        edited = {name for name in present if (out / name).stat().st_mtime > written}
    needed = sorted(name for name in edited if not name.endswith(_BY_HAND))
    if needed:
        raise would_be_lost(out / needed[0], "was edited")
    return edited


def users_files(out: Path, names: Iterable[str]) -> list[str]:
    """What somebody has edited in `out`, or put there under one of `names`, as npm does. It stays."""
    own = own_files(out)
    added = {name for name in names if name not in own and (out / name).exists()}
    kept = sorted(added | edited_files(out))
    if kept:
        message = f"{out} has a {' and a '.join(kept)} of your own, which stayed in place of the bundle's"
        warnings.warn(message, TronoWarning, 3)
    return kept


@contextlib.contextmanager
def staged(out: Path, kept: Iterable[str]) -> Iterator[Path]:
    """A hidden folder, whose files become those of `out` unless the block fails."""
    # A folder that exists may be a mount or somebody's working directory, so it is filled and not replaced.
    existing = out.exists()
    old = own_files(out).difference(kept)
    tag = hashlib.sha256(bytes(out.resolve())).hexdigest()[:8]
    places = [parent / f".bundle.{tag}{PARTIAL_SUFFIX}" for parent in (out, out.parent)]
    folder = places[not existing]
    with reserved(out):
        try:
            for left in places:  # by an export that was killed
                shutil.rmtree(left, ignore_errors=True)
            folder.mkdir(parents=True)
            yield folder
            if existing:
                _move_in(folder, out, old)
            else:
                folder.rename(out)
        except OSError as error:
            raise TronoError(f"cannot write {out}: {error.strerror}") from error
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _move_in(folder: Path, out: Path, old: set[str]) -> None:
    new = {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
    for name in sorted(new, key=lambda name: name == BUNDLE_MANIFEST):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).replace(out / name)
    for name in old - new:
        (out / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):  # it is not empty
                (out / parent).rmdir()
