"""Throne's kernels as a WebAssembly module exports them."""

import numpy as np

from ...runtime.compile.kernels import kernel
from ...runtime.compile.wasm.entries import Scratch
from ..compiled.portable import Portable, standard_entries
from ..layout import Array
from . import chance, rules, wins
from .actions import ATTACK, CHARGE, MAX_LEGAL, VERB
from .legal import list_actions
from .state import FLAGS, WIDTH


@kernel
def dice_needed(flags: Array, state: Array, action: int) -> int:
    return chance.DICE_NEEDED[action]


@kernel
def apply(flags: Array, state: Array, action: int, dice: Array, after: Array) -> None:
    rules.apply(flags, state, action, dice[0], dice[1], after)


@kernel
def fight(flags: Array, state: Array, action: int, strengths: Array) -> bool:
    if VERB[action] not in (ATTACK, CHARGE):
        return False
    strengths[0], strengths[1] = rules.strengths(state, action)
    return True


PORTABLE = Portable(
    standard_entries(
        WIDTH,
        MAX_LEGAL,
        2,
        legal=(list_actions,),
        dice_needed=(dice_needed,),
        apply=(apply,),
        transitions=(chance.expand, Scratch(np.int64, *chance.RESULTS_SHAPE)),
        winning=(wins.find_win, *(Scratch(dtype, *shape) for dtype, shape in wins.SCRATCH)),
        judge=(rules.judge,),
        fight=(fight,),
    ),
    FLAGS,
    any_rules=True,
)
