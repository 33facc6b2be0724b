"""What alpha-beta learns as it goes: which quiet moves refute others, and where the network errs.

The hashed tables are used only up to `work.mask`, so that a search of few nodes has little to clear.
"""

from typing import Any

import numpy as np

from ....envs.compiled.nodes import ASPECTS, SCRAMBLE
from ....envs.layout import PLAYER
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .workspace import CORRECTIONS, REPLIES

TABLES = ("history", "replies", "corrections")  # its fields of `work`
MAX_HISTORY = 1 << 14  # in each table
HISTORY_STEP, MAX_HISTORY_STEP = 250, 2000  # the first for each ply left
MAX_CORRECTION, CORRECTION_STEP, CORRECTION_BITS = 1 << 13, 3, 8
REPLIES_AN_ENTRY = 4  # of the transposition table


@kernel
def begin(work: Record, entries: int) -> None:
    work.mask = min(REPLIES_AN_ENTRY * entries, REPLIES) - 1
    # Replies share their places, so what earlier searches left there must fade.
    kept = 0 if work.forgets else 1
    for place in range(np.uint64(work.mask + 1)):
        work.replies[place] = kept * (work.replies[place] + (work.replies[place] < 0) >> 1)
    if work.forgets:
        for place in range(np.uint64(min(work.mask + 1, CORRECTIONS))):
            work.corrections[place] = 0
        for place in range(np.uint64(len(work.history))):
            work.history[place] = 0


@inlined
@kernel
def follow(frame: Record, action: int, child: Record) -> None:
    """Tells the next frame where the replies to the last two moves are."""
    child.answering = (2 * action + frame.node.state[PLAYER] + 1) * SCRAMBLE >> 32
    child.continuing = ~frame.answering


@inlined
@kernel
def rank_of(work: Record, frame: Record, action: int) -> int:
    """How well a quiet move has done: anywhere, against the last move, and after the side's own last."""
    anywhere, answering, continuing = _places(work, frame, action)
    return work.history[anywhere] + work.replies[answering] + work.replies[continuing]


@inlined
@kernel
def credit(work: Record, frame: Record, action: int, depth: int, refutes: bool) -> None:
    step = min(HISTORY_STEP * depth, MAX_HISTORY_STEP) * (1 if refutes else -1)
    anywhere, answering, continuing = _places(work, frame, action)
    work.history[anywhere] = _nudged(work.history[anywhere], step, MAX_HISTORY)
    work.replies[answering] = _nudged(work.replies[answering], step, MAX_HISTORY)
    work.replies[continuing] = _nudged(work.replies[continuing], step, MAX_HISTORY)


@inlined
@kernel
def correction(work: Record, node: Record) -> int:
    """By how much searches have beaten the network's score, in positions that shared an aspect with this."""
    total = 1 << CORRECTION_BITS - 1
    for aspect in range(ASPECTS):
        total += work.corrections[_aspect_place(work, node, aspect)]
    return total >> CORRECTION_BITS


@inlined
@kernel
def correct(work: Record, node: Record, error: int, depth: int) -> None:
    step = min(max(CORRECTION_STEP * error * depth, -MAX_CORRECTION // 4), MAX_CORRECTION // 4)
    for aspect in range(ASPECTS):
        place = _aspect_place(work, node, aspect)
        work.corrections[place] = _nudged(work.corrections[place], step, MAX_CORRECTION)


@inlined
@kernel
def _places(work: Record, frame: Record, action: int) -> Any:
    return (
        np.uint64(2 * action + frame.node.state[PLAYER]),
        np.uint64(frame.answering + action & work.mask),
        np.uint64(frame.continuing + action & work.mask),
    )


@inlined
@kernel
def _aspect_place(work: Record, node: Record, aspect: int) -> Any:
    mixed = (node.aspects[aspect] ^ node.aspects[aspect] >> 29) * SCRAMBLE >> 44
    return np.uint64(mixed + 2 * aspect + node.state[PLAYER] & work.mask & CORRECTIONS - 1)


@inlined
@kernel
def _nudged(value: int, step: int, most: int) -> int:
    """Steps shrink as a value nears its limit, so recent ones count most."""
    return value + step - value * abs(step) // most
