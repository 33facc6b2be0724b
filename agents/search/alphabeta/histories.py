"""What alpha-beta learns as it goes: which moves refute others, and where the network errs.

It is a template. Each table is hashed, and is used only up to `work.history_mask`, so that a search of few
nodes has little to clear.
"""

from typing import Any

import numpy as np

from ....envs.compiled.nodes import ASPECTS, SCRAMBLE
from ....envs.layout import PLAYER
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .workspace import CORRECTION_PLACES, HISTORY_PLACES, MOST_TRIED

TABLES = ("history", "corrections")  # its fields of `work`
MAX_HISTORY = 1 << 14
MAX_CORRECTION = 1 << 13
CORRECTION_UNIT = 256  # in the table, for a score of 1
PLACES_AN_ENTRY = 4  # of the transposition table

# Numbers to hash, which no signature has.
_BUTTERFLY = 1 << 20
_CAPTURE = 2 << 20
_NULL_MOVE = 3 << 20
_ROOT = 4 << 20

rules: Any = None


@kernel
def begin(work: Record) -> None:
    places = min(PLACES_AN_ENTRY * (work.table_mask + 1), HISTORY_PLACES)
    work.history_mask = places - 1
    work.frames[0].after_last = _hashed(_ROOT)
    work.frames[0].after_own = _hashed(_ROOT + 1)
    if work.forgets_history:
        for place in range(np.uint64(places)):
            work.history[place] = 0
        for place in range(np.uint64(min(places, CORRECTION_PLACES))):
            work.corrections[place] = 0


@inlined
@kernel
def follow(frame: Record, action: int, child: Record) -> None:
    """Tells the next frame which continuation histories are its own. A negative action is a null move."""
    signature = rules.signature(frame.node, action) if action >= 0 else _NULL_MOVE
    child.after_last = _hashed(signature)
    child.after_own = frame.after_last


@inlined
@kernel
def of_quiet(work: Record, frame: Record, action: int) -> int:
    """How well a quiet move has done: anywhere, against the last move, and after the side's own last."""
    butterfly, after_last, after_own = _quiet_places(work, frame, action)
    return work.history[butterfly] + work.history[after_last] + work.history[after_own]


@inlined
@kernel
def of_capture(work: Record, frame: Record, action: int, urgency: int) -> int:
    return work.history[_capture_place(work, frame, action, urgency)]


@kernel
def reward_cutoff(work: Record, frame: Record, tried: int, depth: int) -> None:
    """The move that has just cut off is tried sooner from now on, and the `tried` ones before it later."""
    margins = work.margins
    bonus = min(margins.history_bonus_slope * depth, margins.history_most)
    malus = min(margins.history_malus_slope * depth, margins.history_most)
    _credit(work, frame, frame.action, bonus, True)
    for earlier in range(min(tried, MOST_TRIED)):
        _credit(work, frame, frame.tried[earlier], -malus, frame.is_quiet)


@inlined
@kernel
def correction(work: Record, frame: Record) -> int:
    """By how much searches have beaten the network's score, in positions that shared an aspect with this."""
    total = 0
    for aspect in range(ASPECTS + 1):
        total += work.corrections[_correction_place(work, frame, aspect)]
    unit = 100 * CORRECTION_UNIT
    return (total * work.margins.correction_weight + unit // 2) // unit


@inlined
@kernel
def correct(work: Record, frame: Record, error: int, depth: int) -> None:
    step = work.margins.correction_rate * error * depth // 100
    step = min(max(step, -MAX_CORRECTION // 4), MAX_CORRECTION // 4)
    for aspect in range(ASPECTS + 1):
        place = _correction_place(work, frame, aspect)
        work.corrections[place] = _with_gravity(work.corrections[place], step, MAX_CORRECTION)


@kernel
def _credit(work: Record, frame: Record, action: int, step: int, also_if_quiet: bool) -> None:
    urgency = rules.urgency(frame.node, action, work.net.worth)
    if urgency:
        place = _capture_place(work, frame, action, urgency)
        work.history[place] = _with_gravity(work.history[place], step, MAX_HISTORY)
    elif also_if_quiet:
        for place in _quiet_places(work, frame, action):
            work.history[place] = _with_gravity(work.history[place], step, MAX_HISTORY)


@inlined
@kernel
def _quiet_places(work: Record, frame: Record, action: int) -> Any:
    butterfly = _hashed(_BUTTERFLY + 2 * rules.danger(frame.node, action) + frame.node.state[PLAYER])
    signature = rules.signature(frame.node, action)
    return (
        np.uint64(butterfly + action & work.history_mask),
        np.uint64(frame.after_last + signature & work.history_mask),
        np.uint64(frame.after_own + signature & work.history_mask),
    )


@inlined
@kernel
def _capture_place(work: Record, frame: Record, action: int, urgency: int) -> Any:
    return np.uint64(_hashed(_CAPTURE + urgency) + rules.signature(frame.node, action) & work.history_mask)


@inlined
@kernel
def _correction_place(work: Record, frame: Record, aspect: int) -> Any:
    """The last aspect is the two moves that led here."""
    key = frame.node.aspects[aspect] if aspect < ASPECTS else 2 * frame.after_last + frame.after_own
    place = _hashed(key ^ key >> 29) + 2 * aspect + frame.node.state[PLAYER]
    return np.uint64(place & work.history_mask & CORRECTION_PLACES - 1)


@inlined
@kernel
def _hashed(number: int) -> int:
    return number * SCRAMBLE >> 44


@inlined
@kernel
def _with_gravity(value: int, step: int, most: int) -> int:
    """Steps shrink as a value nears its limit, so recent ones count most."""
    return value + step - value * abs(step) // most
