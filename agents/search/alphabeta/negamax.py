"""Alpha-beta search, as kernels. It is a template, in which `rules` is a game's `NodeKernels`.

Scores are whole numbers on Elo's scale, for whoever decides. Each kernel gets the record `work`, which
`workspace.py` lays out. The steps have the names that the Chess Programming Wiki gives them.
"""

from typing import Any

import numpy as np

from ....envs.actions import NO_ACTION
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from ..lines import MAX_DEPTH
from . import frames, histories, move_picker, pruning, transpositions
from .frames import NULL_MOVE
from .move_picker import BAD_CAPTURES, GOOD_CAPTURES
from .parameters import PLY
from .transpositions import EXACT, LOWER, UPPER
from .workspace import INFINITE, MATE, MOST_TRIED, UNKNOWN, WON

rules: Any = None


@kernel
def search(work: Record, ply: int, alpha: int, beta: int, depth: int) -> int:
    """The score, if it lies between `alpha` and `beta`, and else a bound on it."""
    if depth <= 0:
        return quiescence(work, ply, alpha, beta)
    known = frames.enter(work, ply, alpha, beta, depth)
    if known != UNKNOWN:
        return known
    frame = work.frames[np.uint64(ply)]
    child = work.frames[np.uint64(ply + 1)]
    work.frames[np.uint64(ply + 2)].cutoffs = 0
    margins = work.margins
    in_check = frame.node.in_check
    if not ply:
        frame.table_move = work.pv[0]

    if not (frame.is_pv or in_check) and frame.excluded == NO_ACTION and abs(beta) < WON:
        # Reverse futility pruning.
        if pruning.reverse_futility(work, frame, beta, depth):
            return (frame.estimate + beta) // 2

        # Null move pruning: a side that is ahead even after passing need not search.
        may_pass = work.frames[np.uint64(ply - 1)].action != NULL_MOVE
        if (
            may_pass
            and pruning.null_move_may_cut(work, frame, beta, depth)
            and frames.play_null_move(work, ply)
        ):
            reduced = depth - pruning.null_move_reduction(work, frame, beta, depth)
            score = -search(work, ply + 1, -beta, 1 - beta, reduced)
            if score >= beta and depth >= pruning.VERIFICATION_DEPTH:  # it may be in zugzwang
                work.verifying = True
                score = search(work, ply, beta - 1, beta, reduced)
                work.verifying = False
            if score >= beta or work.done:
                return score if score < WON else beta

    # Internal iterative reductions.
    if ply and pruning.internal_iterative_reduction(work, frame, depth):
        depth -= 1

    # Singular extensions: the table's move is searched more deeply if no other comes near its score.
    extension = 0
    if pruning.may_be_singular(work, frame, ply, depth):
        singular_beta = frame.table_score - margins.singular_slope * depth // 100
        is_pv = frame.is_pv
        frame.is_pv = False
        frame.excluded = frame.table_move
        score = search(work, ply, singular_beta - 1, singular_beta, (depth - 1) // 2)
        frame.is_pv = is_pv
        frame.excluded = NO_ACTION
        if work.done:
            return 0
        if score < singular_beta:
            extension = 2 if score < singular_beta - margins.double_extension_margin and not is_pv else 1
        elif singular_beta >= beta and not is_pv:  # multi-cut: two moves reach beta
            return singular_beta
        elif frame.table_score >= beta or frame.cut_node:  # a negative extension
            extension = -2 if frame.cut_node else -1

    table_captures = frame.table_move != NO_ACTION and _is_capture(work, frame, frame.table_move)
    first_alpha = alpha
    first_node = work.nodes
    best = -INFINITE
    best_action = NO_ACTION
    best_nodes = 0
    number = 0  # of the move, among those that were searched or pruned
    tried = 0
    move_picker.start(frame, False)
    while True:
        action = move_picker.next_move(work, frame, margins.exchange_good_capture)
        if action == NO_ACTION:
            break
        if action == frame.excluded or not frames.is_allowed(work, ply, action):
            continue
        number += 1
        usual_reduction = pruning.usual_reduction(work, frame, depth, number)

        # Where a mate is in sight, any move might escape it, or give a shorter one.
        if not frame.is_pv and best > -WON and alpha < WON and depth <= pruning.MOVE_PRUNING_DEPTH:
            reduced = max(depth - max(usual_reduction // PLY, 0), 0)

            # Late move pruning, history pruning and futility pruning.
            if frame.is_quiet and not in_check:
                is_late = pruning.late_move_pruning(work, frame, depth, number)
                if is_late or pruning.futility(work, frame, alpha, reduced):
                    frame.skips_quiets = True
                    continue

            # Pruning by static exchange evaluation.
            if frame.stage != GOOD_CAPTURES and pruning.loses_exchange(work, frame, action, depth, reduced):
                continue

        nodes_before = work.nodes
        sign = frames.play(work, ply, action)
        full_depth = depth - 1 if tried else min(depth - 1 + extension, MAX_DEPTH)

        # Late move reductions.
        child_depth = full_depth
        if work.uses.reductions and depth >= pruning.REDUCTION_DEPTH and tried > frame.is_pv:
            reduction = pruning.late_move_reduction(work, frame, child, usual_reduction, table_captures)
            child_depth = max(full_depth - reduction, 1)

        # Principal variation search: a later move only has to show that it is no better, which a null
        # window does cheaply. One that is better is searched again at full depth, then in the full window.
        ceiling = alpha + 1 if tried and work.uses.null_window else beta
        child.is_pv = frame.is_pv and not tried
        while True:
            child.cut_node = not child.is_pv and (child_depth < full_depth or not frame.cut_node)
            low, high = (alpha, ceiling) if sign > 0 else (-ceiling, -alpha)
            score = sign * search(work, ply + 1, low, high, child_depth)
            if work.done or score <= alpha:
                break
            if child_depth < full_depth:
                full_depth += score > best + margins.deeper_margin + depth and ply < 2 * work.depth
                child_depth = full_depth
            elif frame.is_pv and not child.is_pv and work.uses.null_window:
                ceiling = beta
                child.is_pv = True
            else:
                break
        if work.done:
            return 0

        best = max(best, score)
        if score > alpha:
            alpha = score
            best_action = action
            best_nodes = work.nodes - nodes_before
            if frame.is_pv:
                frames.extend_pv(work, ply, action)
            if not ply:
                frames.answer(work, score)
            if score >= beta:
                frame.cutoffs += 1
                if work.uses.history:
                    histories.reward_cutoff(work, frame, tried, depth)
                break
        if tried < MOST_TRIED:
            frame.tried[tried] = action
        tried += 1

    if frame.excluded != NO_ACTION:
        return best if number else alpha
    if not number:
        return ply - MATE if in_check else 0
    if not ply:
        work.best_share = 100 * best_nodes // (work.nodes - first_node)
    bound = LOWER if best >= beta else EXACT if best > first_alpha else UPPER
    _learn_error(work, frame, best_action, best, depth, bound)
    if ply or not work.restricted:  # the best of some moves says little about the position
        transpositions.store(work, frame, frame.node.key, ply, best_action, best, depth, bound)
    return best


@kernel
def quiescence(work: Record, ply: int, alpha: int, beta: int) -> int:
    """Beyond the last ply, a side may stand pat on the network's score, or capture. In check it must move."""
    known = frames.enter(work, ply, alpha, beta, 0)
    if known != UNKNOWN:
        return known
    frame = work.frames[np.uint64(ply)]
    margins = work.margins
    in_check = frame.node.in_check
    best = ply - MATE if in_check else frame.estimate
    best_action = NO_ACTION
    quiet_evasions = 0
    move_picker.start(frame, not in_check)
    while best < beta:
        action = move_picker.next_move(work, frame, margins.exchange_quiescence)
        if action == NO_ACTION or (frame.stage == BAD_CAPTURES and best > -WON):
            break
        alpha = max(alpha, best)

        # Futility pruning: a side that is behind needs more than an even trade.
        after_trade = frame.static_eval + margins.quiescence_futility
        is_behind = work.uses.futility and not in_check and after_trade <= alpha
        if is_behind and not rules.wins_exchange(frame.node, action, work.net.worth, 1):
            best = max(best, after_trade)
            continue

        sign = frames.play(work, ply, action)
        work.frames[np.uint64(ply + 1)].is_pv = frame.is_pv
        low, high = (alpha, beta) if sign > 0 else (-beta, -alpha)
        score = sign * quiescence(work, ply + 1, low, high)
        if work.done:
            return 0
        if score > best:
            best = score
            best_action = action
        quiet_evasions += frame.is_quiet
        if best > -WON and quiet_evasions >= margins.quiet_evasions:
            frame.skips_quiets = True
    bound = LOWER if best >= beta else UPPER
    transpositions.store(work, frame, frame.node.key, ply, best_action, best, 0, bound)
    return best


@inlined
@kernel
def _learn_error(work: Record, frame: Record, action: int, score: int, depth: int, bound: int) -> None:
    """Only a quiet position tells of the network's error, and a bound only if it lies beyond its score."""
    is_quiet = not frame.node.in_check and (action == NO_ACTION or not _is_capture(work, frame, action))
    if work.uses.corrections and is_quiet and bound & (LOWER if score > frame.static_eval else UPPER):
        histories.correct(work, frame, score - frame.static_eval, depth)


@inlined
@kernel
def _is_capture(work: Record, frame: Record, action: int) -> bool:
    return rules.urgency(frame.node, action, work.net.worth) != 0
