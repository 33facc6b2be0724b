"""Alpha-beta search, as kernels. It is a template, in which `rules` is a game's `NodeKernels`.

Scores are whole numbers on Elo's scale, for whoever decides. Each kernel gets the record `work`, which
`workspace.py` lays out, the transposition `table`, and the network's `rows`. docs/nnue.md names the methods.
"""

from typing import Any

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.compiled.nodes import MAX_PAST, SCRAMBLE
from ....envs.layout import ENDING, PLAYER, RESULT, Array
from ....networks.cpu import accumulators
from ....networks.cpu.accumulators import NO_VIEW, Record
from ....runtime.compile.kernels import kernel
from ....runtime.compile.templates import inlined
from ..lines import MAX_DEPTH
from . import histories, pruning
from .transpositions import EXACT, LOWER, UPPER, cutoff, entry_of, prefetch, remember
from .workspace import CAPTURE_RANK, INFINITE, MATE, MAX_PLY, QUIET_RANK, TABLE_RANK, UNKNOWN, WON

PASS = -2  # in place of an action, for a null move
MAX_STATIC = 10_000
FIRST_PLY_NODES = 1000  # that it may take beyond a smaller limit. After them it follows no more captures.
ACTION_BITS = 16  # below the rank, in an entry of a frame's moves

ASPIRATION_DEPTH, ASPIRATION_WIDTH = 4, 18
EVEN_TRADE, CAPTURE_LOSS, QUIET_LOSS = 50, 80, 45  # an exchange may lose this; the last two for each ply left
TRADE_GAIN = 60  # the most that an even trade is taken to gain, beyond the last ply
NULL_DEPTH, UNHINTED_DEPTH, SINGULAR_DEPTH = 2, 4, 6  # the fewest plies left for each
SINGULAR_SLACK = 3  # the table's score may be this much shallower
DOUBLE_MARGIN = 15  # a move that is singular by this much more gets two plies
MOST_IDLE = 90  # from here on the table is not believed, since its keys leave out the fifty-move clock

rules: Any = None


@kernel
def search_batch(works: Array, table: Array, rows: Array, states: Array, found: Array, deepest: int) -> None:
    """Deepens each state's search up to `deepest`. A record of `found` with a depth of 0 starts a new one."""
    work = works[0]
    for row in range(len(states)):
        result = found[row]
        if not result.depth:
            _begin(work, table, rows, states[row], result.salt)
        while work.depth < deepest and not work.done:
            depth, width, proven = work.depth + 1, ASPIRATION_WIDTH, work.score
            narrow = work.uses.aspiration and depth >= ASPIRATION_DEPTH and abs(work.score) < WON
            alpha, beta = (work.score - width, work.score + width) if narrow else (-INFINITE, INFINITE)
            while True:
                score = _search(work, table, rows, 0, alpha, beta, depth)
                if work.done or alpha < score < beta:
                    break
                width *= 2
                alpha, beta = (
                    max(min(alpha, score - width), -INFINITE),
                    min(max(beta, score + width), INFINITE),
                )
            if work.done:
                # The moves tried so far only bound the score from below, and the first may just be refuted.
                work.score = max(work.score, proven)
            else:
                # Reductions can hide a shorter mate, so one that is found is searched well beyond its length.
                settled = depth >= min(2 * (MATE - abs(score)) + 2, MAX_DEPTH)
                work.depth, work.done = depth, settled or work.nodes >= work.enough
        result.action, result.score, result.depth, result.nodes = (
            work.line[0],
            work.score,
            work.depth,
            work.nodes,
        )
        root = work.frames[0].node
        result.quiet = not (root.in_check or rules.urgency(root, result.action, work.net.worth))


@kernel
def _begin(work: Record, table: Array, rows: Array, state: Array, salt: int) -> None:
    root = work.frames[0]
    rules.enter(state, root.node, work.keys[:MAX_PAST])
    work.keys[MAX_PAST], root.sums.views[0], root.sums.views[1] = root.node.key, NO_VIEW, NO_VIEW
    accumulators.update(work.net, rows, root.node.state, root.sums, root.node.state, root.sums)
    root.principal = root.summed = True
    work.salt, work.nodes, work.depth, work.done, work.line[0] = salt, 0, 0, False, NO_ACTION
    work.age += 1
    root.excluded = NO_ACTION
    histories.begin(work, len(table))
    if work.forgets:
        for place in range(len(table)):
            table[place].key = table[place].bound = 0


@kernel
def _search(work: Record, table: Array, rows: Array, ply: int, alpha: int, beta: int, depth: int) -> int:
    """The score, if it lies between `alpha` and `beta`, and else a bound on it."""
    if depth <= 0:
        return _quiesce(work, table, rows, ply, alpha, beta)
    frame, child = work.frames[ply], work.frames[ply + 1]
    known = _open(work, table, rows, ply, alpha, beta, depth)
    if known != UNKNOWN:
        return known
    if not (frame.principal or frame.node.in_check) and frame.excluded == NO_ACTION and abs(beta) < WON:
        if pruning.is_far_ahead(work, frame, beta, depth):
            return (frame.estimate + beta) // 2
        if _pass_turn(work, ply, beta, depth):
            reach = depth - 1 - pruning.null_reduction(frame, beta, depth)
            score = -_search(work, table, rows, ply + 1, -beta, 1 - beta, reach)
            if score >= beta or work.done:
                return score if score < WON else beta
    if work.uses.reductions and ply and depth >= UNHINTED_DEPTH and frame.hint == NO_ACTION:
        depth -= frame.principal or frame.cuts  # no earlier search found a move here, so it matters less

    # The table's move is singular, and is searched more deeply, if no other comes near its score.
    extension, bar = 0, _singular_bar(work, table, ply, depth)
    if bar != UNKNOWN:
        frame.excluded, principal, frame.principal = frame.hint, frame.principal, False
        score = _search(work, table, rows, ply, bar - 1, bar, (depth - 1) // 2)
        frame.hint, frame.excluded, frame.principal = frame.excluded, NO_ACTION, principal
        if work.done or (score >= bar >= beta and not principal):  # two moves reach beta
            return bar
        extension = 1 + (score < bar - DOUBLE_MARGIN and not principal) if score < bar else -int(frame.cuts)

    count = _list_moves(work, ply, False)
    if not count:
        return ply - MATE if frame.node.in_check or frame.excluded != NO_ACTION else 0
    best, best_action, floor, tried = -INFINITE, NO_ACTION, alpha, 0
    for slot in range(count):
        rank, action = _pick(frame, slot, count)
        # Any move might be the one that escapes a mate, or that gives a shorter one.
        if ply and best > -WON and alpha < WON and depth <= pruning.SHALLOW:
            if pruning.the_rest_are_futile(work, frame, alpha, depth, slot, rank):
                break
            if _loses_too_much(work, frame, action, rank, depth):
                continue
        sign = _play(work, table, ply, action)
        full = depth - 1 if tried else min(depth - 1 + extension, MAX_DEPTH)
        reach = full - pruning.reduction(work, ply, rank, depth, tried)
        # A move after the first only has to show that it is no better, which a narrow window does cheaply.
        top = alpha + 1 if tried and work.uses.null_window else beta
        child.principal = frame.principal and not tried
        while True:
            low, high = (alpha, top) if sign > 0 else (-top, -alpha)
            child.cuts = not child.principal and (reach < full or not frame.cuts)
            score = sign * _search(work, table, rows, ply + 1, low, high, reach)
            if work.done or score <= alpha or (reach == full and (top == beta or score >= beta)):
                break
            if reach == full:
                top, child.principal = beta, frame.principal
            reach = full
        if work.done:
            return 0
        tried, best = tried + 1, max(best, score)
        if score > alpha:
            alpha, best_action = score, action
            _extend_line(work, ply, score)
            if score >= beta:
                _reward(work, frame, slot, depth)
                break
    if frame.excluded == NO_ACTION:
        bound = LOWER if best >= beta else EXACT if best > floor else UPPER
        _learn_error(work, frame, best_action, best, depth, bound)
        _close(work, table, ply, best_action, best, depth, bound)
    return best


@kernel
def _quiesce(work: Record, table: Array, rows: Array, ply: int, alpha: int, beta: int) -> int:
    """Beyond the last ply, a side may stand on the network's score or capture. In check it must move."""
    frame = work.frames[ply]
    known = _open(work, table, rows, ply, alpha, beta, 0)
    if known != UNKNOWN:
        return known
    in_check = frame.node.in_check
    best, best_action = ply - MATE if in_check else frame.estimate, NO_ACTION
    count = _list_moves(work, ply, not in_check) if best < beta else 0
    for slot in range(count):
        rank, action = _pick(frame, slot, count)
        if rank < CAPTURE_RANK and best > -WON and work.uses.capture_order:
            break
        alpha = max(alpha, best)
        behind = work.uses.futility and not in_check and frame.static + TRADE_GAIN <= alpha
        if behind and not rules.wins_exchange(frame.node, action, work.net.worth, 1):
            best = max(best, frame.static + TRADE_GAIN)
            continue
        sign = _play(work, table, ply, action)
        work.frames[ply + 1].principal = frame.principal
        low, high = (alpha, beta) if sign > 0 else (-beta, -alpha)
        score = sign * _quiesce(work, table, rows, ply + 1, low, high)
        if work.done:
            return 0
        if score > best:
            best, best_action = score, action
            if score >= beta:
                break
    _close(work, table, ply, best_action, best, 0, LOWER if best >= beta else UPPER)
    return best


# Entering and leaving a position.


@kernel
def _open(work: Record, table: Array, rows: Array, ply: int, alpha: int, beta: int, depth: int) -> int:
    """The score, if it is known without trying a move. If not, this fills the frame and returns `UNKNOWN`."""
    frame = work.frames[ply]
    node, frame.length = frame.node, 0
    if frame.excluded != NO_ACTION:  # it is open already
        return UNKNOWN
    if ply:
        if work.done:
            return 0
        if node.state[ENDING]:
            return node.state[RESULT] * (1 - 2 * node.state[PLAYER]) * (MATE - ply)
        if _is_repeated(work, ply):
            return 0
        if alpha >= MATE - ply or beta < ply - MATE:  # a shorter mate is known
            return alpha if alpha > 0 else beta
    entry = entry_of(table, node.key)
    hit = work.uses.table and entry.key == node.key
    frame.hint = entry.action if hit else NO_ACTION
    if hit and not frame.principal and node.idle < MOST_IDLE and entry.depth >= depth:
        known = cutoff(entry, ply, alpha, beta)
        if known != UNKNOWN:
            return known
    frame.raw = entry.raw if hit else _evaluate(work, rows, ply)
    # The score fades as a draw for lack of progress nears, so the side that is ahead gets on with it.
    frame.static = frame.estimate = (frame.raw + histories.correction(work, node)) * (256 - node.idle) >> 8
    overdue = not work.depth and work.nodes >= max(work.limit, FIRST_PLY_NODES)
    if ply >= MAX_PLY or overdue or not (depth or work.uses.quiescence):
        return frame.static
    if hit and abs(entry.score) < WON and entry.bound & (LOWER if entry.score > frame.static else UPPER):
        frame.estimate = entry.score
    frame.improving = ply >= 2 and not node.in_check and frame.static > work.frames[ply - 2].static
    return UNKNOWN


@inlined
@kernel
def _close(work: Record, table: Array, ply: int, action: int, score: int, depth: int, bound: int) -> None:
    frame = work.frames[ply]
    if ply or not work.restricted:  # the best of some moves says little about the position
        entry = entry_of(table, frame.node.key)
        remember(entry, frame.node.key, action, score, frame.raw, depth, bound, ply, work.age)


@inlined
@kernel
def _learn_error(work: Record, frame: Record, action: int, score: int, depth: int, bound: int) -> None:
    """Only a quiet position tells of the network's error, and a bound only if it lies beyond its score."""
    captures = action != NO_ACTION and rules.urgency(frame.node, action, work.net.worth) != 0
    quiet = not (frame.node.in_check or captures)
    if work.uses.corrections and quiet and bound & (LOWER if score > frame.static else UPPER):
        histories.correct(work, frame.node, score - frame.static, depth)


@inlined
@kernel
def _is_repeated(work: Record, ply: int) -> bool:
    """Once is enough within the search, as a side could do it again. Before the root, it takes two."""
    node, seen = work.frames[ply].node, 0
    for back in range(2, node.reversible + 1, 2):
        if work.keys[MAX_PAST + ply - back] == node.key:
            seen += 1
            if back < ply or seen == 2:
                return True
    return False


@inlined
@kernel
def _evaluate(work: Record, rows: Array, ply: int) -> int:
    """The network's score, from the nearest sums that are known, plus noise that the position fixes."""
    frame, earlier = work.frames[ply], ply
    while not work.frames[earlier].summed:
        earlier -= 1
    if earlier < ply:
        known = work.frames[earlier]
        accumulators.update(work.net, rows, known.node.state, known.sums, frame.node.state, frame.sums)
        frame.summed = True
    draw = (frame.node.key ^ work.salt) * SCRAMBLE >> 48 & 0xFFFF
    noise = (draw * (2 * work.noise + 1) >> 16) - work.noise
    score = accumulators.score(work.net, rows, frame.node.state, frame.sums) + noise
    return min(max(score, -MAX_STATIC), MAX_STATIC)


@inlined
@kernel
def _play(work: Record, table: Array, ply: int, action: int) -> int:
    """Fills the next frame. Returns what turns its scores into this one's: 1 if the same side goes on."""
    frame, child = work.frames[ply], work.frames[ply + 1]
    rules.play(frame.node, action, child.node)
    prefetch(table, child.node.key & len(table) - 1)
    _count_node(work, ply, action)
    return 1 if child.node.state[PLAYER] == frame.node.state[PLAYER] else -1


@inlined
@kernel
def _count_node(work: Record, ply: int, action: int) -> None:
    child = work.frames[ply + 1]
    work.frames[ply].action, work.keys[MAX_PAST + ply + 1], child.summed = action, child.node.key, False
    child.excluded = NO_ACTION
    histories.follow(work.frames[ply], action, child)
    work.nodes += 1
    if work.nodes >= work.limit and work.depth:  # every move of the first ply is tried
        work.done = True


@kernel
def _extend_line(work: Record, ply: int, score: int) -> None:
    """The move just played leads the best line from here. At the root, that is the answer so far."""
    frame, child = work.frames[ply], work.frames[ply + 1]
    if frame.principal:
        frame.line[0], frame.length = frame.action, 1 + child.length
        for step in range(child.length):
            frame.line[1 + step] = child.line[step]
    if not ply:
        work.score, work.length = score, frame.length
        for step in range(frame.length):
            work.line[step] = frame.line[step]


# Move ordering.


@kernel
def _list_moves(work: Record, ply: int, captures: bool) -> int:
    """Ranks the moves in the frame, and counts them."""
    frame, count = work.frames[ply], 0
    node, worth, uses = frame.node, work.net.worth, work.uses
    hint = frame.hint if ply else work.line[0]
    for slot in range(rules.list_moves(node, work.actions, captures)):
        action = work.actions[slot]
        if action == frame.excluded or (not ply and work.restricted and not work.allowed[action]):
            continue
        urgency = rules.urgency(node, action, worth)
        if captures and not urgency:
            continue
        if action == hint:
            rank = TABLE_RANK
        elif urgency and uses.capture_order:
            loses = uses.exchanges and not rules.wins_exchange(node, action, worth, -EVEN_TRADE)
            rank = urgency - CAPTURE_RANK if loses else urgency + CAPTURE_RANK
        elif urgency:
            rank = QUIET_RANK
        else:
            rank = histories.rank_of(work, frame, action)
        frame.moves[count] = rank << ACTION_BITS | action
        count += 1
    return count


@inlined
@kernel
def _pick(frame: Record, slot: int, count: int) -> tuple[int, int]:
    """Brings the best of the moves that are left to `slot`. Most lists are left early, so none is sorted."""
    moves, best = frame.moves, frame.moves[slot]
    for other in range(np.uint64(slot + 1), np.uint64(count)):
        best, moves[other] = max(best, moves[other]), min(best, moves[other])
    moves[slot] = best
    return best >> ACTION_BITS, best & (1 << ACTION_BITS) - 1


@kernel
def _reward(work: Record, frame: Record, slot: int, depth: int) -> None:
    """A quiet move that refutes the last one is tried sooner from now on, and those before it later."""
    if work.uses.history and not rules.urgency(frame.node, frame.action, work.net.worth):
        for earlier in range(slot + 1):
            histories.credit(
                work, frame, frame.moves[earlier] & (1 << ACTION_BITS) - 1, depth, earlier == slot
            )


# Pruning and extensions that ask the rules or the table.


@kernel
def _pass_turn(work: Record, ply: int, beta: int, depth: int) -> bool:
    """Plays a null move, if one is worth trying: a side that is ahead even after passing need not search."""
    frame, child = work.frames[ply], work.frames[ply + 1]
    hopeful = depth >= NULL_DEPTH and frame.estimate >= beta and work.frames[ply - 1].action != PASS
    if not (work.uses.null_move and hopeful and rules.skip(frame.node, child.node)):
        return False
    child.principal, child.cuts = False, not frame.cuts
    _count_node(work, ply, PASS)
    return True


@inlined
@kernel
def _loses_too_much(work: Record, frame: Record, action: int, rank: int, depth: int) -> bool:
    if rank >= QUIET_RANK or frame.principal or not work.uses.exchanges:
        return False
    loss = depth * (CAPTURE_LOSS if rank < -QUIET_RANK else QUIET_LOSS)
    return not rules.wins_exchange(frame.node, action, work.net.worth, -loss)


@inlined
@kernel
def _singular_bar(work: Record, table: Array, ply: int, depth: int) -> int:
    """A little under the score of the table's move, if that is worth testing against the others."""
    frame = work.frames[ply]
    if not (work.uses.extensions and depth >= SINGULAR_DEPTH and 0 < ply < 2 * work.depth):
        return UNKNOWN
    entry = entry_of(table, frame.node.key)
    known = entry.key == frame.node.key and entry.bound & LOWER and entry.depth >= depth - SINGULAR_SLACK
    hinted = frame.hint != NO_ACTION and frame.excluded == NO_ACTION
    return entry.score - depth if known and hinted and abs(entry.score) < WON else UNKNOWN
