"""The order of a position's moves. It is a template.

Each stage is listed only when it is reached, since most positions are left after a move or two.
"""

from typing import Any

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.compiled.nodes import CAPTURES, QUIETS
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from . import histories

TABLE_MOVE, LIST_CAPTURES, GOOD_CAPTURES, LIST_QUIETS, QUIET_MOVES, BAD_CAPTURES = range(6)
ACTION_BITS = 16  # below the rank, in an entry of a frame's moves
ACTION_MASK = (1 << ACTION_BITS) - 1

rules: Any = None


@inlined
@kernel
def start(frame: Record, skips_quiets: bool) -> None:
    frame.stage = TABLE_MOVE
    frame.skips_quiets = skips_quiets


@kernel
def next_move(work: Record, frame: Record, good_capture_loss: int) -> int:
    """`NO_ACTION` once none is left. It sets the frame's `is_quiet` and `history` to the move's.

    A capture that loses more than `good_capture_loss` comes after the quiet moves.
    """
    node = frame.node
    if frame.stage == TABLE_MOVE:
        frame.stage = LIST_CAPTURES
        if frame.table_move != NO_ACTION:
            frame.is_quiet = not rules.urgency(node, frame.table_move, work.net.worth)
            frame.history = 0
            if not (frame.is_quiet and frame.skips_quiets):
                return frame.table_move

    if frame.stage == LIST_CAPTURES:
        _list_captures(work, frame)
        frame.stage = GOOD_CAPTURES

    if frame.stage == GOOD_CAPTURES:
        while frame.cursor < frame.listed:
            action = _take_best(frame) & ACTION_MASK
            if not work.uses.exchanges or rules.wins_exchange(
                node, action, work.net.worth, -good_capture_loss
            ):
                return _as_capture(work, frame, action)
            frame.moves[frame.bad_captures] = action
            frame.bad_captures += 1
        frame.stage = LIST_QUIETS

    if frame.stage == LIST_QUIETS:
        if not frame.skips_quiets:
            _list_quiets(work, frame)
        frame.stage = QUIET_MOVES

    if frame.stage == QUIET_MOVES:
        if frame.cursor < frame.listed and not frame.skips_quiets:
            move = _take_best(frame)
            frame.is_quiet = True
            frame.history = move >> ACTION_BITS
            return move & ACTION_MASK
        frame.stage = BAD_CAPTURES
        frame.cursor = 0

    if frame.cursor == frame.bad_captures:
        return NO_ACTION
    frame.cursor += 1
    return _as_capture(work, frame, frame.moves[frame.cursor - 1])


@inlined
@kernel
def _list_captures(work: Record, frame: Record) -> None:
    """The most valuable victim first, as their history bends that."""
    listed = 0
    for slot in range(rules.list_moves(frame.node, work.actions, CAPTURES)):
        action = work.actions[slot]
        urgency = rules.urgency(frame.node, action, work.net.worth)
        if urgency and action != frame.table_move:
            history = histories.of_capture(work, frame, action, urgency)
            rank = 100 * urgency + work.margins.capture_history_weight * history
            frame.moves[listed] = rank * work.uses.capture_order << ACTION_BITS | action
            listed += 1
    frame.listed = listed
    frame.cursor = frame.bad_captures = 0


@inlined
@kernel
def _list_quiets(work: Record, frame: Record) -> None:
    listed = frame.listed
    for slot in range(rules.list_moves(frame.node, work.actions, QUIETS)):
        action = work.actions[slot]
        if action != frame.table_move and not rules.urgency(frame.node, action, work.net.worth):
            frame.moves[listed] = histories.of_quiet(work, frame, action) << ACTION_BITS | action
            listed += 1
    frame.listed = listed


@inlined
@kernel
def _take_best(frame: Record) -> int:
    """One pass of a selection sort."""
    moves = frame.moves
    best = moves[frame.cursor]
    for other in range(np.uint64(frame.cursor + 1), np.uint64(frame.listed)):
        best, moves[other] = max(best, moves[other]), min(best, moves[other])
    frame.cursor += 1
    return best


@inlined
@kernel
def _as_capture(work: Record, frame: Record, action: int) -> int:
    frame.is_quiet = False
    frame.history = histories.of_capture(
        work, frame, action, rules.urgency(frame.node, action, work.net.worth)
    )
    return action
