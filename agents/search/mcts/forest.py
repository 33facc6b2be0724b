"""Many search trees at once: the memory in which the kernels of `tree.py` work."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....envs import Legal, Transitions
from ....envs.actions import NO_ACTION
from ....envs.layout import Array
from . import tree
from .tree import BRANCH, EDGE, MAX_DEPTH, NODE, NONE, TREE, Tables


class Roots(NamedTuple):
    """What a search knows at its roots. Values are for whoever decides there.

    The first five have a row for each root, and a column for each slot of its legal list.
    """

    actions: Array
    """Action indices, and then -1s."""
    logits: Array
    """The logs of the policy's probabilities; -inf beyond the legal actions."""
    priors: Array
    """The policy to the power `root_power`, normalised, with any Dirichlet noise."""
    visits: Array
    action_values: Array
    """NaN until an action is tried."""
    estimates: Array
    """Each root's value by the network alone."""
    values: Array
    """And by the search so far."""


class Simulations(NamedTuple):
    """One round of descents from the roots."""

    edges: Array  # each simulation's, from the root on
    depths: Array  # 0 for a simulation that had nowhere to go
    untried: Array  # the edges at which simulations ended for the first time
    states: Array  # and their states and actions
    actions: Array


class Forest:
    """Nodes 0 to n - 1 are the roots. A round is `select`, `branch`, `open` and `back_up`.

    `room` is the number of nodes to expect. A simulation costs 1, or with `count_nodes` the nodes it adds.
    """

    def __init__(
        self,
        roots: Array,
        constants: ArrayLike,
        fpu: float,
        by_visits: bool,
        count_nodes: bool,
        room: int = 0,
    ) -> None:
        self._constants = np.array(constants, np.float32)
        self._fpu = float(fpu)
        self._by_visits = by_visits
        self._count_nodes = count_nodes
        self.trees = np.zeros(len(roots), TREE)
        self.nodes = np.empty(0, NODE)
        self.edges = np.empty(0, EDGE)
        self.branches = np.empty(room, BRANCH)
        self.states = roots[:0]
        self.num_nodes = self.num_open = self.num_edges = self.num_branches = 0
        self._make_room(max(room, len(roots)))
        tree.plant(self._tables, self.states, self._index, roots)
        self.num_nodes = len(roots)

    @property
    def _tables(self) -> Tables:
        return self.trees, self.nodes, self.edges, self.branches

    @property
    def unopened(self) -> Array:
        """The states of the nodes that `open` must be told about."""
        return self.states[self.num_open : self.num_nodes]

    def open(self, legal: Legal, policy: Array, values: Array, wins: Array) -> bool:
        """Give the new nodes their edges, and `values` for whoever decides. False if a number is not finite.

        A node that has an action in `wins` is won, and gets no edges.
        """
        most = self.num_edges + legal.actions.size
        if most > len(self.edges):
            expected = len(self.nodes) * int(legal.counts.sum()) // len(legal.counts)
            self.edges = _with_room(self.edges, self.num_edges, most + expected)
        batch = self.unopened, *legal, policy, values, wins
        self.num_edges = tree.open_nodes(self._tables, self.num_open, self.num_edges, self._constants, *batch)
        self.num_open = self.num_nodes
        return self.num_edges != NONE

    def add_noise(self, noise: Array, share: float) -> None:
        """Before any simulation, mix `noise`, slot by slot, into the roots' priors."""
        tree.add_noise(self._tables, noise, share)

    def allow(self, budget: int, least_share: float, max_walks: int) -> Array:
        """How many simulations each tree may take in this round. It is 0 for those that are done."""
        counts = np.empty(len(self.trees), np.int64)
        tree.allow(self._tables, budget, least_share, max_walks, counts)
        return counts

    def select(self, roots: Array, slots: Array | None = None) -> Simulations:
        """Descend from each of `roots` by PUCT, and count the visits. `slots` force the first steps.

        A root may be listed several times, and no untried edge is then found twice.
        """
        count = len(roots)
        width = self.states.shape[1]
        edges = np.empty((count, MAX_DEPTH), np.int32)
        depths = np.empty(count, np.int64)
        untried = np.empty(count, np.int64)
        actions = np.empty(count, np.int64)
        states = np.empty((count, width), self.states.dtype)
        slots = roots[:0] if slots is None else slots
        tree.select(self._tables, self._constants, self._fpu, roots, slots, edges, depths)
        found = tree.list_untried(self._tables, self.states, edges, depths, untried, states, actions)
        return Simulations(edges, depths, untried[:found], states[:found], actions[:found])

    def branch(self, edges: Array, after: Transitions) -> None:
        """Give `edges` their results. Each state that is new to its tree becomes a node."""
        nodes = self.num_nodes + len(after.states)
        if nodes > len(self.nodes):
            self._make_room(2 * nodes)
        branches = self.num_branches + len(after.states)
        if branches > len(self.branches):
            self.branches = _with_room(self.branches, self.num_branches, 2 * branches)
        sizes = self.num_nodes, self.num_branches
        self.num_nodes = tree.add_branches(
            self._tables, self.states, self._index, *sizes, self._count_nodes, edges, *after
        )
        self.num_branches = branches

    def back_up(self, simulations: Simulations) -> None:
        """Bring the values along these simulations up to date."""
        tree.back_up(self._tables, self._by_visits, simulations.edges, simulations.depths)

    def roots(self, width: int) -> Roots:
        """`width` is at least the longest of the roots' legal lists."""
        shape = (len(self.trees), width)
        nodes = self.nodes[: len(self.trees)]
        slots = [np.full(shape, blank) for blank in (NO_ACTION, -np.inf, 0.0, 0, np.nan)]
        tree.read_roots(self._tables, *slots)
        return Roots._make([*slots, nodes["sign"] * nodes["estimate"], nodes["sign"] * nodes["value"]])

    def _make_room(self, nodes: int) -> None:
        self.states = _with_room(self.states, self.num_nodes, nodes)
        self.nodes = _with_room(self.nodes, self.num_nodes, nodes)
        # Open addressing, and at most half full.
        self._index = np.full(1 << (2 * nodes).bit_length(), NONE, np.int32)
        tree.reindex(self.nodes[: self.num_nodes], self._index)


def _with_room(table: Array, used: int, rows: int) -> Array:
    larger = np.empty((rows, *table.shape[1:]), table.dtype)
    larger[:used].view(np.uint8)[:] = table[:used].view(np.uint8)  # records would be copied field by field
    return larger
