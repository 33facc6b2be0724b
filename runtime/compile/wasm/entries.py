"""What a WebAssembly module exports: kernels, and how each gets its arguments."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

ANY_LENGTH = 1 << 30  # for an array whose length no kernel asks for


class Pointer:
    """An array, given by its address. An extent that is a name is a further argument, after all others."""

    def __init__(self, dtype: DTypeLike, *shape: int | str) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dtype!r}, {self.shape})"


class Scratch(Pointer):
    """An array that the module keeps to itself, so it is no argument. It starts as zeros."""


class Entry(NamedTuple):
    """`int` and `bool` are passed as `i32`, and `float` as `f64`. A tuple's members come one by one."""

    kernel: Callable[..., Any]
    parameters: tuple[type | Pointer | tuple[Pointer, ...], ...]


Entries = Mapping[str, Entry]
