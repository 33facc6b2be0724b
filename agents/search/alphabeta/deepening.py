"""Iterative deepening, which is the search's entry from Python and from JavaScript. It is a template."""

from typing import Any

from ....envs.actions import NO_ACTION
from ....envs.layout import PLAYER, Array
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ..lines import MAX_DEPTH
from . import frames, histories, mates, negamax, transpositions
from .workspace import INFINITE, MATE, WON

ASPIRATION_DEPTH = 4
MATE_SEARCH_DEPTH = 3
MATE_SEARCH_PLIES = 4  # a mate in two, for either side

rules: Any = None


@kernel
def search_batch(works: Array, table: Array, rows: Array, states: Array, found: Array, deepest: int) -> None:
    """Deepens each state's search up to `deepest`. A record of `found` with a depth of 0 starts a new one."""
    work = works[0]
    work.table = table.ctypes.data
    work.table_mask = len(table) - 1
    work.rows = rows.ctypes.data
    work.rows_length = len(rows)
    for row in range(len(states)):
        result = found[row]
        if not result.depth:
            _begin(work, states[row], result.salt)
        while work.depth < deepest and not work.done:
            depth = work.depth + 1
            if depth == MATE_SEARCH_DEPTH and work.uses.mate_search and _finds_short_mate(work):
                work.depth = depth
                work.done = True
                break

            # Aspiration windows: the score is sought near the last one, and then further and further off.
            last_score = work.score
            is_narrow = work.uses.aspiration and depth >= ASPIRATION_DEPTH and abs(last_score) < WON
            width = max(work.margins.aspiration_window, 1) if is_narrow else 2 * INFINITE
            alpha = max(last_score - width, -INFINITE)
            beta = min(last_score + width, INFINITE)
            reduction = 0
            while not work.done:
                score = negamax.search(work, 0, alpha, beta, max(depth - reduction, 1))
                width += width // 2 + 1
                if score <= alpha:
                    beta = (alpha + beta + 1) // 2
                    alpha = max(score - width, -INFINITE)
                    reduction = 0
                elif score >= beta:
                    beta = min(score + width, INFINITE)
                    reduction += work.uses.reductions and score < WON
                else:
                    break

            if work.done:
                # The moves tried so far only bound the score from below, and the first may just be refuted.
                work.score = max(work.score, last_score)
            else:
                # Reductions can hide a shorter mate, so one that is found is searched well beyond its length.
                is_settled = depth >= min(2 * (MATE - abs(work.score)) + 2, MAX_DEPTH)
                work.depth = depth
                work.done = is_settled or work.nodes >= work.enough
        root = work.frames[0].node
        result.action = work.pv[0]
        result.score = work.score
        result.depth = work.depth
        result.nodes = work.nodes
        result.quiet = not (root.in_check or rules.urgency(root, result.action, work.net.worth))


@kernel
def _begin(work: Record, state: Array, salt: int) -> None:
    work.salt = salt
    work.age += 1
    work.nodes = work.depth = work.selective_depth = work.score = 0
    work.done = False
    work.pv[0] = NO_ACTION
    frames.set_root(work, state)
    histories.begin(work)
    if work.forgets_table:
        transpositions.clear(work)


@kernel
def _finds_short_mate(work: Record) -> bool:
    for ply in range(MATE_SEARCH_PLIES):  # no killers, which an earlier search would decide
        work.frames[ply].action = NO_ACTION
    side = work.frames[0].node.state[PLAYER]
    for plies in range(1, MATE_SEARCH_PLIES + 1):
        # The last move of a game is as a rule the winner's.
        if mates.find(work, side if plies & 1 else 1 - side, plies):
            return True
    return False
