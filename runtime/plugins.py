"""Loading the classes and functions that a user names as `FILE_OR_MODULE:NAME`."""

import atexit
import contextlib
import gc
import hashlib
import importlib
import importlib.util
import operator
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError, unknown

_from_files: set[str] = set()  # the modules that were loaded by a path


def load_object(reference: str) -> Any:
    """Import `path/to/file.py:name` or `package.module:name`. This runs the code that it names."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise InputError(f"{reference!r} should read FILE.py:NAME or MODULE:NAME")
    module = import_source(source)
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        public_names = (key for key in vars(module) if not key.startswith("_"))
        raise unknown(f"name in {source}:", name, public_names) from None


def import_source(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    if is_file and not os.path.isfile(source):
        raise InputError(f"there is no file {source}")
    with importing(source):
        return _import_file(Path(source).resolve()) if is_file else _import_module(source)


@contextlib.contextmanager
def importing(source: str) -> Iterator[None]:
    if not source.startswith("trono."):
        atexit.unregister(gc.freeze)  # the command's quick exit would leave a user's open files unflushed
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {source}: {type(error).__name__}: {error}") from error


def is_from_file(module: ModuleType) -> bool:
    """Such a module has a name that no other process can import."""
    return module.__name__ in _from_files


def look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _import_module(name: str) -> ModuleType:
    # An installed command, unlike `python -m`, does not look in the working directory.
    look_in(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    # Two files may share a stem, so the module's name comes from the whole path.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    look_in(path.parent)
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    _from_files.add(name)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
