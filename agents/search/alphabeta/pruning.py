"""The conditions and amounts of alpha-beta's pruning, reductions and extensions. It is a template."""

from typing import Any

import numpy as np

from ....envs.actions import NO_ACTION
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .parameters import PLY
from .transpositions import LOWER
from .workspace import WON

# The most depth at which a method applies.
REVERSE_FUTILITY_DEPTH = 8
MOVE_PRUNING_DEPTH = 8
# The least.
NULL_MOVE_DEPTH = 3
VERIFICATION_DEPTH = 14
INTERNAL_REDUCTION_DEPTH = 4
REDUCTION_DEPTH = 2
SINGULAR_DEPTH = 6

SINGULAR_SLACK = 3  # the table's score may be this much shallower
MANY_CUTOFFS = 3
LOG_UNIT = 64
LOGS = np.rint(LOG_UNIT * np.log(np.arange(256).clip(min=1))).astype(np.int64)

rules: Any = None


@inlined
@kernel
def reverse_futility(work: Record, frame: Record, beta: int, depth: int) -> bool:
    """The side is so far ahead that no search is likely to bring it below beta."""
    margins = work.margins
    margin = margins.reverse_futility_slope * depth - margins.reverse_futility_improving * frame.improving
    is_far_ahead = frame.estimate - max(margin, 0) >= beta
    return work.uses.reverse_futility and depth <= REVERSE_FUTILITY_DEPTH and is_far_ahead


@inlined
@kernel
def null_move_may_cut(work: Record, frame: Record, beta: int, depth: int) -> bool:
    return work.uses.null_move and not work.verifying and depth >= NULL_MOVE_DEPTH and frame.estimate >= beta


@inlined
@kernel
def null_move_reduction(work: Record, frame: Record, beta: int, depth: int) -> int:
    margins = work.margins
    for_lead = min((frame.estimate - beta) * margins.null_move_lead // 100, 3 * PLY)
    return max((margins.null_move_base + margins.null_move_slope * depth + for_lead) // PLY, 1)


@inlined
@kernel
def internal_iterative_reduction(work: Record, frame: Record, depth: int) -> bool:
    """No earlier search found a move where one is expected, so the position matters less."""
    lacks_move = frame.table_move == NO_ACTION and (frame.is_pv or frame.cut_node)
    return work.uses.reductions and depth >= INTERNAL_REDUCTION_DEPTH and lacks_move


@inlined
@kernel
def may_be_singular(work: Record, frame: Record, ply: int, depth: int) -> bool:
    """Whether the table's move is worth testing against all others."""
    if not (work.uses.extensions and depth >= SINGULAR_DEPTH and 0 < ply < 2 * work.depth):
        return False
    has_move = frame.table_move != NO_ACTION and frame.excluded == NO_ACTION
    is_deep = frame.table_depth >= depth - SINGULAR_SLACK
    return has_move and is_deep and frame.table_bound & LOWER != 0 and abs(frame.table_score) < WON


@inlined
@kernel
def late_move_pruning(work: Record, frame: Record, depth: int, number: int) -> bool:
    """This quiet move comes so late, or has done so badly, that it and those after it are left out."""
    margins = work.margins
    growth = margins.late_move_square + margins.late_move_improving * frame.improving
    is_late = 100 * number > margins.late_move_base + growth * depth * depth
    is_poor = frame.history < -margins.history_pruning_slope * depth
    return work.uses.late_move_pruning and (is_late or is_poor)


@inlined
@kernel
def futility(work: Record, frame: Record, alpha: int, reduced_depth: int) -> bool:
    """No quiet move is likely to bring the score up to alpha."""
    most = frame.static_eval + work.margins.futility_base + work.margins.futility_slope * reduced_depth
    return work.uses.futility and most <= alpha


@inlined
@kernel
def loses_exchange(work: Record, frame: Record, action: int, depth: int, reduced_depth: int) -> bool:
    margins = work.margins
    if frame.is_quiet:
        loss = margins.exchange_quiet_slope * reduced_depth
    else:
        loss = margins.exchange_capture_slope * depth
    return work.uses.exchanges and not rules.wins_exchange(frame.node, action, work.net.worth, -loss)


@inlined
@kernel
def usual_reduction(work: Record, frame: Record, depth: int, number: int) -> int:
    """In hundredths of a ply, by what is known of a move before it is played."""
    margins = work.margins
    lateness = LOGS[depth & 255] * LOGS[min(number, 255) & 255]
    reduction = margins.reduction_base + margins.reduction_scale * lateness // (LOG_UNIT * LOG_UNIT)
    reduction -= margins.reduction_capture * (not frame.is_quiet)
    return reduction - margins.reduction_history * frame.history // 10_000


@inlined
@kernel
def late_move_reduction(work: Record, frame: Record, child: Record, usual: int, table_captures: bool) -> int:
    """In plies. Late moves seldom turn out best, so they are first searched less deeply."""
    margins = work.margins
    reduction = usual
    reduction -= margins.reduction_pv * frame.was_pv
    reduction -= margins.reduction_check * child.node.in_check
    reduction += margins.reduction_cut_node * frame.cut_node
    reduction += margins.reduction_not_improving * (not frame.improving)
    reduction += margins.reduction_table_capture * table_captures
    reduction += margins.reduction_cutoffs * (child.cutoffs > MANY_CUTOFFS)
    return max(reduction // PLY, 0)
