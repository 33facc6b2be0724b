"""Search trees with exact chance nodes, many at once, in two flat tables.

A node is a state. An edge is an action, and leads to a child for each distinct result of its dice.
Values are White's, and a node's `sign` says which way its player wants them.

A node is worth what its improved policy would get there. That policy is the network's, tilted towards the
actions that turned out well: `policy * exp(trust * value)`. A mean over visits would instead count every
bad action that was only tried to rule it out.
"""

import math
from typing import NamedTuple

import numpy as np

from ..envs import Legal
from ..envs.actions import NO_ACTION
from ..envs.layout import Array
from ..runtime.kernels import kernel

NONE = -1
FPU = 0.01  # first-play urgency
_LEAST_CHANCE = 1e-8  # no action is ruled out unseen

NODE = np.dtype(
    [
        ("sign", "f4"),
        ("trust", "f4"),
        ("estimate", "f4"),  # from the network alone
        ("value", "f4"),
        ("probability", "f4"),  # of the dice that lead here
        ("visits", "i4"),
        ("root", "i4"),
        ("parent_edge", "i4"),
        ("first_edge", "i4"),
        ("edges", "i4"),  # 0 where the result is known
    ]
)
EDGE = np.dtype(
    [
        ("prior", "f4"),  # how much to explore it
        ("logit", "f4"),  # the log of its probability under the policy
        ("value", "f4"),  # the mean over its children, by their probability
        ("visits", "i4"),
        ("action", "i4"),
        ("node", "i4"),
        ("first_child", "i4"),
        ("children", "i4"),
    ]
)


class Temper(NamedTuple):
    """How far one side's choices may stray from the policy."""

    trust: float  # in values, against the policy
    power: float  # it explores by the policy to this power, so below 1 it tries second thoughts too


class Forest:
    """Nodes 0 to n - 1 are the roots. Whoever decides at a root has the temper `own` all through its tree."""

    def __init__(self, width: int, dtype: np.dtype, exploration: float, own: Temper, other: Temper) -> None:
        self.exploration, self._tempers = float(exploration), np.array([own, other], np.float32)
        self.states = np.empty((0, width), dtype)
        self.nodes, self.edges = np.empty(0, NODE), np.empty(0, EDGE)
        self.num_nodes = self.num_edges = 0

    def add(
        self,
        states: Array,
        signs: Array,
        values: Array,
        legal: Legal,
        policy: Array,
        parents: Array,
        odds: Array,
    ) -> None:
        """Add a node for each state, under the edges `parents`. The children of one edge must be adjacent."""
        nodes, edges = self.num_nodes + len(states), self.num_edges + int(legal.counts.sum())
        self.states, self.nodes = _with_room(self.states, nodes), _with_room(self.nodes, nodes)
        self.edges = _with_room(self.edges, edges)
        self.states[self.num_nodes : nodes] = states
        new = self.nodes[self.num_nodes : nodes]
        new["sign"], new["estimate"], new["value"], new["visits"] = signs, values, values, 1
        new["probability"], new["parent_edge"], new["edges"] = odds, parents, legal.counts
        policy = np.require(policy, "f4", ("C", "W"))
        _link(self.nodes, self.edges, self.num_nodes, self.num_edges, legal.actions, policy, self._tempers)
        self.num_nodes, self.num_edges = nodes, edges

    def select(self, roots: Array) -> Array:
        """Walk down from each of `roots`, count the visits, and return the edges at which the walks end.

        A root may be listed several times, and no untried edge is then found twice. A walk that has
        nowhere else to go gives NONE.
        """
        edges = np.empty(len(roots), np.int64)
        _select(self.nodes, self.edges, roots, self.exploration, edges)
        return edges

    def back_up(self, edges: Array) -> None:
        """Bring the values up to date, from these edges to their roots."""
        _back_up(self.nodes, self.edges, edges)

    def leads(self, roots: Array) -> Array:
        """By how many visits each root's best action is ahead of all others, or behind."""
        leads = np.empty(len(roots), np.int64)
        _find_leads(self.nodes, self.edges, roots, leads)
        return leads

    def improved_policy(self, legal: Legal) -> Array:
        """At the roots, slot by slot. An action that was never tried gets nothing."""
        roots = self.nodes[: len(legal.counts), None]
        edges = self.edges[
            (roots["first_edge"] + np.arange(legal.actions.shape[1])).clip(max=self.num_edges - 1)
        ]
        tried = (legal.actions != NO_ACTION) & (edges["children"] > 0)
        merits = np.where(tried, edges["logit"] + roots["trust"] * roots["sign"] * edges["value"], -np.inf)
        weights = np.exp(merits - merits.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)


def _with_room(table: Array, rows: int) -> Array:
    if rows <= len(table):
        return table
    larger = np.empty((2 * rows, *table.shape[1:]), table.dtype)
    larger[: len(table)].view(np.uint8)[:] = table.view(np.uint8)  # records would be copied field by field
    return larger


@kernel
def _link(
    nodes: Array, edges: Array, first_node: int, next_edge: int, actions: Array, policy: Array, tempers: Array
) -> None:
    for row in range(len(actions)):
        node = nodes[first_node + row]
        node.first_edge, node.root = next_edge, first_node + row
        if node.parent_edge != NONE:
            parent = edges[node.parent_edge]
            parent.first_child = first_node + row - parent.children
            parent.children += 1
            node.root = nodes[parent.node].root
        temper = tempers[int(node.sign != nodes[node.root].sign)]
        node.trust, total = temper[0], 0.0
        for slot in range(node.edges):
            edge = edges[next_edge + slot]
            edge.logit = math.log(np.float32(max(policy[row, slot], _LEAST_CHANCE)))
            edge.prior = math.exp(temper[1] * edge.logit)
            total += edge.prior
        for slot in range(node.edges):
            edge = edges[next_edge + slot]
            edge.prior /= total
            edge.action, edge.node = actions[row, slot], first_node + row
            edge.value, edge.visits, edge.first_child, edge.children = 0, 0, 0, 0
        next_edge += node.edges


@kernel
def _select(nodes: Array, edges: Array, roots: Array, exploration: float, found: Array) -> None:
    for row in range(len(roots)):
        node = roots[row]
        while node != NONE:
            index = found[row] = _best_edge(nodes[node], edges, exploration)
            node = NONE if index == NONE else _neediest_child(edges[index], nodes)
        while index != NONE:
            edges[index].visits += 1
            nodes[edges[index].node].visits += 1
            index = nodes[edges[index].node].parent_edge


@kernel
def _best_edge(node: np.record, edges: Array, exploration: float) -> int:
    """PUCT. An untried action is taken to be a little worse than its node."""
    best, most, urge = NONE, -math.inf, exploration * math.sqrt(node.visits)
    for index in range(node.first_edge, node.first_edge + node.edges):
        edge = edges[index]
        value = edge.value if edge.children else node.value - node.sign * FPU
        score = node.sign * value + urge * edge.prior / (1 + edge.visits)
        taken = edge.visits and not edge.children  # by an earlier walk of this round
        if score > most and not taken:
            best, most = index, score
    return best


@kernel
def _neediest_child(edge: np.record, nodes: Array) -> int:
    """The open child whose visits lag its probability most, or NONE. No die is ever sampled."""
    neediest, most = NONE, 0.0
    for index in range(edge.first_child, edge.first_child + edge.children):
        child = nodes[index]
        if child.edges and child.probability / child.visits > most:
            neediest, most = index, child.probability / child.visits
    return neediest


@kernel
def _back_up(nodes: Array, edges: Array, leaves: Array) -> None:
    for index in leaves:
        while index != NONE:
            edge = edges[index]
            edge.value = 0
            for child in range(edge.first_child, edge.first_child + edge.children):
                edge.value += nodes[child].probability * nodes[child].value
            node = nodes[edge.node]
            # The network's own estimate counts as one visit.
            improved = _improved_value(node, edges)
            node.value = improved + (node.estimate - improved) / node.visits
            index = node.parent_edge


@kernel
def _merit(node: np.record, edge: np.record) -> float:
    """An action's logit under the improved policy."""
    return edge.logit + node.trust * node.sign * edge.value if edge.children else -math.inf


@kernel
def _favourite(node: np.record, edges: Array) -> int:
    best = node.first_edge
    for index in range(node.first_edge + 1, node.first_edge + node.edges):
        if _merit(node, edges[index]) > _merit(node, edges[best]):
            best = index
    return best


@kernel
def _improved_value(node: np.record, edges: Array) -> float:
    most = _merit(node, edges[_favourite(node, edges)])
    total = weights = 0.0
    for index in range(node.first_edge, node.first_edge + node.edges):
        if edges[index].children:
            weight = math.exp(np.float32(_merit(node, edges[index]) - most))
            total, weights = total + weight * edges[index].value, weights + weight
    return total / weights


@kernel
def _find_leads(nodes: Array, edges: Array, roots: Array, leads: Array) -> None:
    for row in range(len(roots)):
        root = nodes[roots[row]]
        best, rival_visits = _favourite(root, edges), 0
        for index in range(root.first_edge, root.first_edge + root.edges):
            if index != best:
                rival_visits = max(rival_visits, edges[index].visits)
        leads[row] = edges[best].visits - rival_visits
