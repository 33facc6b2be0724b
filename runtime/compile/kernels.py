"""The one decorator that compiles Trono's kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types

from ..notices import notify
from .cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A decorator that compiles a function with numba on first use, and caches it on disk.

    Args:
        function: Plain Python over numbers and arrays. It cannot allocate, so its caller passes in every
            array.

    Returns:
        The compiled function, which runs without the interpreter's lock and checks no bounds.
    """
    # Without numba's allocator there is no reference counting, which would cost more than the rules do.
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    if numba.config.DISABLE_JIT:
        return function
    _NOTICE.kernels.add(compiled)
    # Left alone, numba compiles a kernel again for each width of integer and each constant it is given.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def _widened(argument: types.Type) -> types.Type:
    argument = types.unliteral(argument)
    return types.int64 if isinstance(argument, types.Integer) and argument.bitwidth < 64 else argument


class _CompileNotice(event.Listener):
    """Explains the pause, the first time that a process finds a kernel missing from the cache."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and compilation.data["dispatcher"] in self.kernels:
            self.given = True
            notify("Compiling Trono's kernels; later runs reuse them.")

    def on_end(self, compilation: event.Event) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
