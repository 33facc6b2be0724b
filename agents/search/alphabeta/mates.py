"""A search for mates that tries every move, so that no pruning or zugzwang can hide one. It is a template."""

from typing import Any

from ....envs.actions import NO_ACTION
from ....envs.compiled.nodes import ALL_MOVES, MAX_PAST, SCRAMBLE
from ....envs.layout import ENDING, PLAYER, RESULT, Array
from ....networks.cpu.accumulators import Record
from ....runtime.compile.kernels import kernel
from . import frames, transpositions
from .transpositions import UPPER
from .workspace import MATE

REMEMBERED_PLIES = 3  # a shorter search costs less than its entry in the table

rules: Any = None


@kernel
def search_for_win(works: Array, plies: int) -> bool:
    """`find`, for the side to move in a search that has begun."""
    work = works[0]
    return find(work, work.frames[0].node.state[PLAYER], plies)


@kernel
def find(work: Record, winner: int, plies: int) -> bool:
    """Whether `winner` wins by force within so many plies. If so, that is the search's answer."""
    root = work.frames[0]
    root.action = work.pv[0]  # tried first, so that among equally long defences it stays the best by score
    if not _wins(work, 0, winner, plies) or work.done:
        return False
    score = MATE - root.pv_length
    frames.answer(work, score if root.node.state[PLAYER] == winner else -score)
    return True


@kernel
def _wins(work: Record, ply: int, winner: int, plies: int) -> bool:
    """It leaves in the frame a line in which the loser holds out longest."""
    frame = work.frames[ply]
    child = work.frames[ply + 1]
    node = frame.node
    frame.pv_length = 0
    attacks = node.state[PLAYER] == winner
    if ply and node.state[ENDING]:
        return node.state[RESULT] == 1 - 2 * winner
    if work.done or not (plies or node.in_check) or (ply and _stood_twice(work, ply)):
        return False

    # Under a key of its own, the table holds for how many plies there is no win.
    key = node.key ^ SCRAMBLE + winner
    remembers = ply > 0 and attacks and plies >= REMEMBERED_PLIES and node.idle + plies < 100
    if remembers and transpositions.probe(work, frame, key, ply) and frame.table_depth >= plies:
        return False

    frames.count_node(work)
    count = rules.list_moves(node, work.actions, ALL_MOVES)
    if not (count and plies):
        return not count and node.in_check and not attacks
    for slot in range(count):
        frame.moves[slot] = work.actions[slot]
        if frame.moves[slot] == frame.action:  # the killer: what settled the last position at this ply
            frame.moves[0], frame.moves[slot] = frame.moves[slot], frame.moves[0]
    for slot in range(count):
        action = frame.moves[slot]
        if not frames.is_allowed(work, ply, action):
            continue
        rules.play(node, action, child.node)
        wins = _wins(work, ply + 1, winner, plies - 1)
        if wins and child.pv_length >= frame.pv_length:
            frames.extend_pv(work, ply, action)
        if wins == attacks:
            frame.action = action
            return wins
    if remembers and not work.done:
        transpositions.store(work, frame, key, ply, NO_ACTION, 0, plies, UPPER)
    return not attacks


@kernel
def _stood_twice(work: Record, ply: int) -> bool:
    """In the game so far. The shortest mate repeats no position of its own line."""
    node = work.frames[ply].node
    seen = 0
    for back in range(ply, node.reversible + 1):
        seen += work.keys[MAX_PAST + ply - back] == node.key
    return seen >= 2
