"""Going down a line: making a move, and what is known of a position at once. It is a template."""

from typing import Any

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.compiled.nodes import MAX_PAST, SCRAMBLE
from ....envs.layout import ENDING, PLAYER, RESULT, Array
from ....networks.cpu import accumulators
from ....networks.cpu.accumulators import NO_VIEW, Record
from ....runtime.compile.addresses import array_at
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from . import histories, transpositions
from .transpositions import LOWER, UPPER
from .workspace import MATE, MAX_PLY, UNKNOWN, WON

NULL_MOVE = -2  # in place of an action
MAX_EVAL = 10_000
FIRST_PLY_NODES = 1000  # that it may take beyond a smaller limit. After them it follows no more captures.
MOST_IDLE = 90  # from here on the table is not believed, since its keys leave out the fifty-move clock

rules: Any = None


@kernel
def set_root(work: Record, state: Array) -> None:
    root = work.frames[0]
    rules.enter(state, root.node, work.keys[:MAX_PAST])
    work.keys[MAX_PAST] = root.node.key
    root.sums.views[0] = root.sums.views[1] = NO_VIEW
    rows = array_at(work.rows, work.rows_length, np.int16)
    accumulators.update(work.net, rows, root.node.state, root.sums, root.node.state, root.sums)
    root.is_pv = root.summed = True
    root.excluded = NO_ACTION
    work.frames[1].cutoffs = 0


@inlined
@kernel
def play(work: Record, ply: int, action: int) -> int:
    """Fills the next frame. Returns what turns its scores into this one's: 1 if the same side goes on."""
    frame = work.frames[np.uint64(ply)]
    child = work.frames[np.uint64(ply + 1)]
    rules.play(frame.node, action, child.node)
    _descend(work, ply, action)
    return 1 if child.node.state[PLAYER] == frame.node.state[PLAYER] else -1


@kernel
def play_null_move(work: Record, ply: int) -> bool:
    """Returns whether the rules let the side pass."""
    frame = work.frames[ply]
    child = work.frames[ply + 1]
    if not rules.skip(frame.node, child.node):
        return False
    child.is_pv = False
    child.cut_node = not frame.cut_node
    _descend(work, ply, NULL_MOVE)
    return True


@kernel
def enter(work: Record, ply: int, alpha: int, beta: int, depth: int) -> int:
    """The score, if it is known without trying a move. If not, this fills the frame and returns `UNKNOWN`."""
    frame = work.frames[np.uint64(ply)]
    node = frame.node
    frame.pv_length = 0
    if frame.excluded != NO_ACTION:  # it has been entered already
        return UNKNOWN
    if ply:
        if work.done:
            return 0
        if node.state[ENDING]:
            return node.state[RESULT] * (1 - 2 * node.state[PLAYER]) * (MATE - ply)
        if is_repetition(work, ply):
            return 0
        # Mate distance pruning.
        if alpha >= MATE - ply:
            return alpha
        if beta < ply - MATE:
            return beta

    is_hit = transpositions.probe(work, frame, node.key, ply)
    trusts_table = is_hit and not frame.is_pv and node.idle < MOST_IDLE
    if trusts_table and transpositions.cuts_off(frame, alpha, beta, depth):
        return frame.table_score

    is_overdue = ply > 0 and not work.depth and work.nodes >= max(work.limit, FIRST_PLY_NODES)
    is_last = ply >= MAX_PLY or is_overdue or not (depth or work.uses.quiescence)
    if node.in_check and not is_last:
        frame.raw_eval = frame.static_eval = frame.estimate = UNKNOWN
        frame.improving = False
        return UNKNOWN
    if not is_hit or frame.raw_eval == UNKNOWN:
        frame.raw_eval = _evaluate(work, ply)
    # The score fades as a draw for lack of progress nears, so the side that is ahead gets on with it.
    kept = 10_000 - work.margins.fifty_move_fade * node.idle
    static_eval = ((frame.raw_eval + histories.correction(work, frame)) * kept + 5000) // 10_000
    frame.static_eval = frame.estimate = min(max(static_eval, -MAX_EVAL), MAX_EVAL)
    if is_last:
        return frame.static_eval

    tighter = LOWER if frame.table_score > frame.static_eval else UPPER
    if frame.table_bound & tighter and abs(frame.table_score) < WON:
        frame.estimate = frame.table_score
    earlier = work.frames[np.uint64(ply - 2)].static_eval if ply >= 2 else UNKNOWN
    frame.improving = earlier == UNKNOWN or frame.static_eval > earlier
    return UNKNOWN


@inlined
@kernel
def is_allowed(work: Record, ply: int, action: int) -> bool:
    return ply != 0 or not work.restricted or work.allowed[action] != 0


@inlined
@kernel
def is_repetition(work: Record, ply: int) -> bool:
    """Once is enough within the search, as a side could do it again. Before the root, it takes two."""
    node = work.frames[np.uint64(ply)].node
    seen = 0
    for back in range(4, node.reversible + 1, 2):
        if work.keys[np.uint64(MAX_PAST + ply - back)] == node.key:
            seen += 1
            if back < ply or seen == 2:
                return True
    return False


@kernel
def extend_pv(work: Record, ply: int, action: int) -> None:
    """The move just searched leads the principal variation from here."""
    frame = work.frames[ply]
    child = work.frames[ply + 1]
    frame.pv[0] = action
    frame.pv_length = 1 + child.pv_length
    for step in range(child.pv_length):
        frame.pv[1 + step] = child.pv[step]


@kernel
def answer(work: Record, score: int) -> None:
    """The root's principal variation is the answer so far."""
    root = work.frames[0]
    work.score = score
    if root.pv_length == 1 and root.pv[0] == work.pv[0] and abs(score) < WON:
        return  # a move that fails high has no replies, so it keeps those of the last depth
    work.pv_length = root.pv_length
    for step in range(root.pv_length):
        work.pv[step] = root.pv[step]


@inlined
@kernel
def count_node(work: Record) -> None:
    work.nodes += 1
    if work.nodes >= work.limit and work.depth:  # every move of the first ply is tried
        work.done = True


@inlined
@kernel
def _descend(work: Record, ply: int, action: int) -> None:
    frame = work.frames[np.uint64(ply)]
    child = work.frames[np.uint64(ply + 1)]
    transpositions.ask_ahead(work, child.node.key)
    frame.action = action
    work.keys[np.uint64(MAX_PAST + ply + 1)] = child.node.key
    child.summed = False
    child.excluded = NO_ACTION
    histories.follow(frame, action, child)
    work.selective_depth = max(work.selective_depth, ply + 1)
    count_node(work)


@inlined
@kernel
def _evaluate(work: Record, ply: int) -> int:
    """The network's score, from the nearest sums that are known, plus noise that the position fixes."""
    rows = array_at(work.rows, work.rows_length, np.int16)
    summed = ply
    while not work.frames[np.uint64(summed)].summed:
        summed -= 1
    for later in range(np.uint64(summed + 1), np.uint64(ply + 1)):
        known = work.frames[later - np.uint64(1)]
        frame = work.frames[later]
        accumulators.update(work.net, rows, known.node.state, known.sums, frame.node.state, frame.sums)
        frame.summed = True
    frame = work.frames[np.uint64(ply)]
    draw = (frame.node.key ^ work.salt) * SCRAMBLE >> 48 & 0xFFFF
    noise = (draw * (2 * work.noise + 1) >> 16) - work.noise
    score = accumulators.score(work.net, rows, frame.node.state, frame.sums) + noise
    return min(max(score, -MAX_EVAL), MAX_EVAL)
