"""A game's rules in the form that compiles to WebAssembly. docs/wasm.md is the interface that results."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...runtime.compile.wasm.entries import Entries, Entry, Pointer
from ..layout import DIE_FACES, STATE_DTYPE
from ..options import RuleValue


class Portable(NamedTuple):
    entries: Entries
    #: What each of the kernels' flags says: that a rule has a value.
    flags: tuple[tuple[str, RuleValue], ...] = ()
    #: Whether the flags and the notation carry every rule, so that one module serves for them all.
    any_rules: bool = False
    #: Names for columns that the notation needs, beyond the plain ones.
    columns: Mapping[str, int] = {}


def standard_entries(
    width: int, max_legal: int, max_dice: int, **kernels: tuple[Callable[..., Any], *tuple[Pointer, ...]]
) -> dict[str, Entry]:
    """Each keyword is a kernel, and then any scratch that it takes after the arguments of its name."""
    state = Pointer(STATE_DTYPE, width)
    most = DIE_FACES**max_dice
    further: dict[str, tuple[Any, ...]] = {
        "legal": (Pointer(np.int16, max_legal),),
        "dice_needed": (int,),
        "apply": (int, Pointer(np.int8, max_dice), state),
        "transitions": (int, Pointer(np.float64, most), Pointer(STATE_DTYPE, most, width)),
        "fight": (int, Pointer(np.int16, 2)),
    }
    return {
        name: Entry(kernel, (Pointer(np.bool_, 0), state, *further.get(name, ()), *scratch))
        for name, (kernel, *scratch) in kernels.items()
    }
