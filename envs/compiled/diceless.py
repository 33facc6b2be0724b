"""The portable rules of a game without dice. It is a template, in which `rules` is the game's kernels."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.compile.kernels import kernel
from ...runtime.compile.templates import specialise
from ...runtime.compile.wasm.entries import Entry, Scratch
from ..actions import NO_ACTION
from ..layout import ENDING, PLAYER, RESULT, STATE_DTYPE, Array
from .nodes import Kernels
from .portable import Portable, standard_entries

rules: Any = None


def diceless_entries(
    list_moves: Callable[..., int], play: Callable[..., Any], width: int, max_legal: int, **others: Any
) -> dict[str, Entry]:
    """`play` takes `(state, action, after)`. `others` are as for `standard_entries`."""
    own = specialise(sys.modules[__name__], "portable", {"list_moves": list_moves, "play": play})
    kernels = {name: (getattr(own, name),) for name in ("legal", "dice_needed", "apply", "transitions")}
    room = Scratch(np.int16, max_legal), Scratch(STATE_DTYPE, width)
    return standard_entries(width, max_legal, 0, **kernels, winning=(own.winning, *room), **others)


def portable_kernels(kernels: Kernels, width: int, max_legal: int) -> Portable:
    play = specialise(sys.modules[__name__], "in_place", {"play": kernels.play}).play_on_copy
    return Portable(diceless_entries(kernels.list_moves, play, width, max_legal))


@kernel
def legal(flags: Array, state: Array, actions: Array) -> int:
    return 0 if state[ENDING] else rules.list_moves(state, actions)


@kernel
def dice_needed(flags: Array, state: Array, action: int) -> int:
    return 0


@kernel
def apply(flags: Array, state: Array, action: int, dice: Array, after: Array) -> None:
    rules.play(state, action, after)


@kernel
def transitions(flags: Array, state: Array, action: int, odds: Array, results: Array) -> int:
    rules.play(state, action, results[0])
    odds[0] = 1
    return 1


@kernel
def winning(flags: Array, state: Array, actions: Array, after: Array) -> int:
    for slot in range(legal(flags, state, actions)):
        rules.play(state, actions[slot], after)
        if after[RESULT] == 1 - 2 * state[PLAYER]:
            return actions[slot]
    return NO_ACTION


@kernel
def play_on_copy(state: Array, action: int, after: Array) -> None:
    for column in range(len(state)):
        after[column] = state[column]
    rules.play(after, action)
