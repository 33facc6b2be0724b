"""Backward induction: each position's value, from those of the positions that follow it."""

import numpy as np

from ...envs.layout import PLAYER, WHITE, Array
from ...runtime.compile.kernels import kernel
from ...runtime.errors import InputError
from .graph import Graph

NOBODY = -1
_UNSEEN, _OPEN, _DONE = range(3)


class Induction:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        count = len(graph.states)
        self._order = np.empty(count, np.int32)
        scratch = np.zeros(count, np.int8), np.empty((count, 2), np.uint32)
        repeated = _order_backwards(
            graph.first_actions, graph.first_outcomes, graph.children, *scratch, self._order
        )
        if repeated >= 0:
            position = graph.game.format_state(graph.states[repeated])
            raise InputError(
                f"{graph.game.name} can go on for ever, since {position!r} can follow from itself"
            )
        self._players = graph.states[:, PLAYER].astype(np.int8)
        self._results = graph.game.results(graph.states)

    def values(self, side: int = NOBODY, policy: Array | None = None) -> Array:
        """White's, under the best play. One `side` may keep to a `policy`, with a share for each action."""
        graph = self.graph
        values = self._results.astype(np.float64)
        edges = graph.first_actions, graph.first_outcomes, graph.children, graph.probabilities
        policy = np.empty(0, np.float32) if policy is None else policy
        _back_up(*edges, self._order, self._players, side, policy, values)
        return values


@kernel
def _order_backwards(
    first_actions: Array, first_outcomes: Array, children: Array, marks: Array, stack: Array, order: Array
) -> int:
    """Lists each position after all that follow it, by depth-first search. Returns one on a cycle, or -1."""
    listed = 0
    top = 0
    stack[0, 0] = stack[0, 1] = 0  # a position, and its next outcome
    marks[0] = _OPEN
    while top >= 0:
        position = stack[top, 0]
        outcome = stack[top, 1]
        if outcome == first_outcomes[first_actions[position + 1]]:
            marks[position] = _DONE
            order[listed] = position
            listed += 1
            top -= 1
            continue
        stack[top, 1] += 1
        child = children[outcome]
        if marks[child] == _OPEN:
            return child
        if marks[child] == _UNSEEN:
            marks[child] = _OPEN
            top += 1
            stack[top, 0] = child
            stack[top, 1] = first_outcomes[first_actions[child]]
    return -1


@kernel
def _back_up(
    first_actions: Array,
    first_outcomes: Array,
    children: Array,
    probabilities: Array,
    order: Array,
    players: Array,
    side: int,
    policy: Array,
    values: Array,
) -> None:
    for position in order:
        if first_actions[position] == first_actions[position + 1]:
            continue  # it keeps its result
        sign = 1.0 if players[position] == WHITE else -1.0
        best = -np.inf
        weighted = shares = 0.0
        for action in range(first_actions[position], first_actions[position + 1]):
            value = 0.0
            for outcome in range(first_outcomes[action], first_outcomes[action + 1]):
                value += probabilities[outcome] * values[children[outcome]]
            best = max(best, sign * value)
            if players[position] == side:
                weighted += policy[action] * value
                shares += policy[action]
        values[position] = weighted / shares if players[position] == side else sign * best
