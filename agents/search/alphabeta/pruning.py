"""Which positions and moves alpha-beta skips or searches less deeply, as far as scores and ranks tell."""

import numpy as np

from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from .workspace import CAPTURE_RANK, QUIET_RANK

SHALLOW = 7  # the most plies left at which moves and positions are pruned by margins
REVERSE_FUTILITY_MARGIN = 65  # for each ply left
FUTILITY_BASE, FUTILITY_MARGIN = 60, 70
LATE_MOVES = 3  # and half the square of the plies left, or all of it in a position that improves
POOR_HISTORY = -4000  # for each ply left
HISTORY_A_PLY = 9000
NULL_REDUCTION, NULL_LEAD, MOST_FOR_LEAD = 3, 140, 3  # a ply more for each such lead
_LOGS = np.log(np.arange(64).clip(min=1))
REDUCTIONS = (0.8 + np.outer(_LOGS, _LOGS) / 2.3).astype(np.int8)  # by plies left, and moves tried


@inlined
@kernel
def is_far_ahead(work: Record, frame: Record, beta: int, depth: int) -> bool:
    margin = REVERSE_FUTILITY_MARGIN * (depth - frame.improving)
    return work.uses.reverse_futility and depth <= SHALLOW and frame.estimate - margin >= beta


@inlined
@kernel
def null_reduction(frame: Record, beta: int, depth: int) -> int:
    return NULL_REDUCTION + depth // 4 + min((frame.estimate - beta) // NULL_LEAD, MOST_FOR_LEAD)


@inlined
@kernel
def the_rest_are_futile(work: Record, frame: Record, alpha: int, depth: int, slot: int, rank: int) -> bool:
    """Whether to leave out this quiet move, and all that come after it."""
    if abs(rank) >= QUIET_RANK or frame.node.in_check or frame.principal:
        return False
    late = slot >= LATE_MOVES + depth * depth * (1 + frame.improving) // 2 or rank < POOR_HISTORY * depth
    hopeless = frame.static + FUTILITY_BASE + FUTILITY_MARGIN * depth <= alpha
    return (work.uses.late_move_pruning and late) or (work.uses.futility and hopeless)


@inlined
@kernel
def reduction(work: Record, ply: int, rank: int, depth: int, tried: int) -> int:
    """Late moves seldom turn out best, so they are first searched less deeply."""
    if not work.uses.reductions or depth < 3 or tried < 2 or rank >= CAPTURE_RANK:
        return 0
    frame = work.frames[ply]
    plies = REDUCTIONS[min(depth, 63), min(tried, 63)] + (not frame.improving) + frame.cuts - frame.principal
    history = int(rank / HISTORY_A_PLY) if abs(rank) < QUIET_RANK else 0
    return min(max(plies - work.frames[ply + 1].node.in_check - history, 0), depth - 2)
