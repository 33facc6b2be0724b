"""Compiled kernels on disk, each under a digest of all that was built into it.

numba notices changes to a kernel's own file only, although it builds in the kernels and constants of
others. Following what a kernel refers to finds those, however they were imported or computed.
"""

import contextlib
import hashlib
import inspect
import linecache
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, EnumType
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

from ..files import cache_root

_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}  # numba checks its own version


class KernelCache(NullCache):
    """Opens at the first call, when all that the kernel uses is defined. A failing disk only costs time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._store = NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Machines that share a disk get a folder for each processor, because numba does not lock its index.
        digest = hashlib.sha256(repr(context.codegen().magic_tuple()).encode())
        digest.update(Path(__file__).with_name("kernels.py").read_bytes())  # how kernels are compiled
        for part in describe(self._function, (), set()):
            digest.update(part)
        usual = numba.config.CACHE_DIR
        try:
            (folder := cache_root() / "kernels" / digest.hexdigest()[:16]).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()  # or else numba would write beside the source
            numba.config.CACHE_DIR = str(folder)
            self._store = FunctionCache(self._function)
            rtsys.initialize(context)  # all that compiled code needs; `load_overload` imports the compiler
            return self._store._load_overload(signature, context)
        except (OSError, RuntimeError):  # RuntimeError: no home folder, or a kernel without a file
            return None
        finally:
            numba.config.CACHE_DIR = usual

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            self._store.save_overload(signature, compiled)


def describe(
    value: Any, names: tuple[str, ...], seen: set[object], by_source: bool = False
) -> Iterator[bytes]:
    """Bytes that change whenever `value` would compile differently, in code that uses `names`.

    `by_source` leaves out what differs between versions of Python, and the rest of a function's file.
    """
    value = inspect.unwrap(value) if callable(value) else value  # a kernel's or an intrinsic's Python
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, Number | str | bytes | Enum | np.generic | np.dtype | numba.types.Type | None):
        yield repr(value).encode()
    elif isinstance(value, tuple | EnumType):
        yield repr((getattr(value, "_fields", ()), len(value))).encode()
        parts = value
    elif isinstance(value, CodeType):
        parts = () if by_source else (value.co_code, value.co_consts, value.co_names)
    elif _is_from_library(value):
        yield b"" if by_source else str(getattr(value, "__name__", type(value))).encode()
    elif isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        if not (by_source or str(value.__module__).startswith("trono.")):
            # numba imports it by that name, and a user's file has several.
            yield str(value.__module__).encode()
        lines = linecache.getlines(inspect.getfile(value))  # all of them, for decorators and overloads
        yield "".join(
            inspect.getblock(lines[value.__code__.co_firstlineno - 1 :]) if by_source else lines
        ).encode()
        names = _names(value.__code__)
        scope = value.__globals__
        names = tuple(sorted(set(names))) if by_source else names
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        parts = value.__code__, value.__defaults__, *cells, *(scope[name] for name in names if name in scope)
    elif isinstance(value, ModuleType | type) and (value, names) not in seen:
        seen.add((value, names))
        parts = [vars(value)[name] for name in (*names, "_fields") if name in vars(value)]
    for part in parts:
        yield from describe(part, names, seen, by_source)


def _is_from_library(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (module or type(value).__module__).partition(".")[0] in _LIBRARIES


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return (*code.co_names, *inner)
