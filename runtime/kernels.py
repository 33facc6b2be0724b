"""The one decorator that compiles Trono's kernels, and their cache on disk."""

import functools
import hashlib
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types

from .files import cache_root

Function = TypeVar("Function", bound=Callable[..., Any])

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, and its caller allocates every array."""
    # Without numba's allocator there is no reference counting, which would cost more than the rules do.
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    if numba.config.DISABLE_JIT:
        return function
    _NOTICE.kernels.add(compiled)
    # Left alone, numba compiles a kernel again for each width of integer and each constant it is given.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)
    source = Path(function.__code__.co_filename)
    if source.is_file() and (folder := cache_folder(source)):
        # numba reads this setting once, as caching is switched on.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual
    return cast(Function, compiled)


def _widened(argument: types.Type) -> types.Type:
    argument = types.unliteral(argument)
    return types.int64 if isinstance(argument, types.Integer) and argument.bitwidth < 64 else argument


@functools.cache
def cache_folder(source: Path) -> Path | None:
    """Where the kernels of one file are cached, or `None` if nothing can be written there.

    numba notices changes to a kernel's own file only, although it builds in the kernels and
    constants of others. So the folder is named after the file and all that it imports.
    """
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for path in sorted(_with_imports(source, set())):
        digest.update(path.read_bytes())
    try:
        folder = cache_root() / "kernels" / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # RuntimeError: the user has no home folder
        return None
    return folder


def _with_imports(source: Path, found: set[Path]) -> set[Path]:
    if source in found or not source.is_file():
        return found
    found.add(source)
    for dots, module, names in _RELATIVE_IMPORT.findall(source.read_text(encoding="utf-8")):
        base = source.parents[len(dots) - 1].joinpath(*module.split("."))
        for candidate in (base, *(base / name for name in re.findall(r"\w+", names))):
            _with_imports(candidate.with_suffix(".py"), found)
    return found


class _CompileNotice(event.Listener):
    """Explains the pause, the first time that a process finds a kernel missing from the cache."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and compilation.data["dispatcher"] in self.kernels:
            self.given = True
            print("Compiling Trono's kernels; later runs reuse them.", file=sys.stderr, flush=True)

    def on_end(self, compilation: event.Event) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
