"""The tables and kernels of search trees with exact chance nodes.

A node is a state. An edge is an action and its chance node, with a branch for each distinct result of the
dice. Transpositions share one node, since a turn's actions can mostly be played in any order.
Values are White's, and a node's `sign` says which way its player wants them.

A node is worth what its improved policy would get there. That policy is the network's, tilted towards the
actions that turned out well: `policy * exp(value_scale * value)`. A mean over visits instead counts every
bad action that was only tried to rule it out.
"""

import math

import numpy as np

from ....envs.actions import NO_ACTION
from ....envs.layout import ENDING, PLAYER, RESULT, Array
from ....runtime.compile.kernels import kernel

NONE = -1
MAX_DEPTH = 64  # actions from a root
# A larger tree takes more simulations at once, since each call of the network has a fixed cost.
NODES_A_SIMULATION = 16
# The table of constants has these columns, which are τ, k and c in the equations, and these rows.
VALUE_SCALE, POWER, EXPLORATION = range(3)
ROOT, OWN, OPPONENT = range(3)

_LEAST_CHANCE = 1e-8  # no action is ruled out unseen
_NEGLIGIBLE = -20.0  # the log of a weight that float32 would lose beside 1
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_FACTORS = np.random.default_rng(0).integers(2**32, size=256, dtype=np.uint32)  # of the columns, in a hash

TREE = np.dtype([("spent", "i8"), ("nodes", "i8")])
NODE = np.dtype(
    [
        ("sign", "f4"),
        ("value_scale", "f4"),
        ("estimate", "f4"),  # from the network alone
        ("value", "f4"),
        ("visits", "i4"),
        ("root", "i4"),
        ("hash", "u4"),  # of its state and root
        ("first_edge", "i4"),
        ("edges", "i4"),  # 0 where the result is known
        ("tried", "i4"),  # these edges come first, and then the likeliest of the rest
    ]
)
EDGE = np.dtype(
    [
        ("prior", "f4"),  # how much to explore it
        ("logit", "f4"),  # the log of its probability under the policy
        ("value", "f4"),  # the mean over its branches, by their probability
        ("visits", "i4"),
        ("action", "i2"),
        ("slot", "i2"),  # its place in the node's legal list
        ("node", "i4"),
        ("first_branch", "i4"),
        ("branches", "i4"),  # 0 until it is tried
    ]
)
BRANCH = np.dtype([("node", "i4"), ("probability", "f4")])

Tables = tuple[Array, Array, Array, Array]  # trees, nodes, edges and branches


# Finding and adding nodes.


@kernel
def plant(tables: Tables, states: Array, index: Array, roots: Array) -> None:
    for root in range(len(roots)):
        _find(tables, states, index, root, roots[root], root)


@kernel
def _find(tables: Tables, states: Array, index: Array, root: int, state: Array, new: int) -> int:
    """The node of `state` in the tree of `root`. If there is none, it becomes the node `new`."""
    trees = tables[0]
    nodes = tables[1]
    mask = len(index) - 1
    total = np.uint32(root)
    for first in range(0, len(state), len(_FACTORS)):
        part = state[first : first + len(_FACTORS)]
        for column in range(len(part)):
            total = np.uint32(total + np.uint32(part[column]) * _FACTORS[column])
    key = np.uint32(total * _MIXER >> np.uint64(32))
    place = key & mask
    while index[place] != NONE:
        known = index[place]
        if nodes[known].hash == key and nodes[known].root == root and _same(states[known], state):
            return known
        place = (place + 1) & mask
    node = nodes[new]
    index[place] = new
    node.hash = key
    node.root = root
    _copy(state, states[new])
    trees[root].nodes += 1
    return new


@kernel
def _same(state: Array, other: Array) -> bool:
    differences = 0
    for column in range(len(state)):
        differences |= state[column] ^ other[column]
    return differences == 0


@kernel
def _copy(state: Array, target: Array) -> None:
    for column in range(len(state)):
        target[column] = state[column]


@kernel
def reindex(nodes: Array, index: Array) -> None:
    for node in range(len(nodes)):
        place = nodes[node].hash & (len(index) - 1)
        while index[place] != NONE:
            place = (place + 1) & (len(index) - 1)
        index[place] = node


@kernel
def add_branches(
    tables: Tables,
    states: Array,
    index: Array,
    next_node: int,
    next_branch: int,
    count_nodes: bool,
    untried: Array,
    parents: Array,
    probabilities: Array,
    results: Array,
) -> int:
    """Returns the new number of nodes."""
    trees, nodes, edges, branches = tables
    paid = False
    for row in range(len(parents)):
        edge = edges[untried[parents[row]]]
        branch = branches[next_branch + row]
        if not edge.branches:
            edge.first_branch = next_branch + row
            paid = True  # its simulation has paid for one node
        edge.branches += 1
        root = nodes[edge.node].root
        branch.node = _find(tables, states, index, root, results[row], next_node)
        branch.probability = probabilities[row]
        if branch.node == next_node:
            trees[root].spent += count_nodes and not paid
            next_node += 1
            paid = False
    return next_node


@kernel
def open_nodes(
    tables: Tables,
    first_node: int,
    next_edge: int,
    constants: Array,
    states: Array,
    actions: Array,
    counts: Array,
    policy: Array,
    values: Array,
    wins: Array,
) -> int:
    """Returns the new number of edges, or NONE."""
    nodes = tables[1]
    edges = tables[2]
    for row in range(len(states)):
        node = nodes[first_node + row]
        won = wins[row] != NO_ACTION
        node.sign = 1 - 2 * states[row, PLAYER]
        value = 1.0 if won else min(max(values[row], -1.0), 1.0)
        node.estimate = node.value = states[row, RESULT] if states[row, ENDING] else node.sign * value
        node.visits = 1
        node.first_edge = next_edge
        node.edges = 0 if won else counts[row]
        node.tried = 0
        role = ROOT if node.root == first_node + row else OWN + (node.sign != nodes[node.root].sign)
        own_constants = constants[role]
        node.value_scale = own_constants[VALUE_SCALE]
        total = _link(
            first_node + row,
            edges[next_edge : next_edge + node.edges],
            actions[row],
            policy[row],
            own_constants,
        )
        if not math.isfinite(total + values[row]):
            return NONE
        _line_up(node, edges)
        next_edge += node.edges
    return next_edge


@kernel
def _link(node: int, edges: Array, actions: Array, policy: Array, own_constants: Array) -> float:
    """Fill in a node's edges. Returns the sum of its policy."""
    total = chances = 0.0
    for slot in range(len(edges)):
        edge = edges[slot]
        chance = np.float32(max(policy[slot], _LEAST_CHANCE))
        edge.logit = math.log(chance)
        edge.prior = chance if own_constants[POWER] == 1 else math.exp(own_constants[POWER] * edge.logit)
        edge.action = actions[slot]
        edge.slot = slot
        edge.node = node
        edge.value = 0
        edge.visits = 0
        edge.first_branch = 0
        edge.branches = 0
        total += edge.prior
        chances += policy[slot]
    for slot in range(len(edges)):
        edges[slot].prior *= 1 / total
    return chances


@kernel
def add_noise(tables: Tables, noise: Array, share: float) -> None:
    nodes = tables[1]
    edges = tables[2]
    for root in range(len(noise)):
        for edge in edges[nodes[root].first_edge :][: nodes[root].edges]:
            edge.prior += share * (noise[root, edge.slot] - edge.prior)
        _line_up(nodes[root], edges)


@kernel
def read_roots(
    tables: Tables, actions: Array, logits: Array, priors: Array, visits: Array, values: Array
) -> None:
    nodes = tables[1]
    edges = tables[2]
    for root in range(len(actions)):
        for edge in edges[nodes[root].first_edge :][: nodes[root].edges]:
            cell = root, edge.slot
            actions[cell] = edge.action
            logits[cell] = edge.logit
            priors[cell] = edge.prior
            visits[cell] = edge.visits
            if edge.branches:
                values[cell] = nodes[root].sign * edge.value


# Selection.


@kernel
def allow(tables: Tables, budget: int, least_share: float, max_walks: int, counts: Array) -> None:
    for root in range(len(counts)):
        spent = tables[0][root].spent
        # The standard deviation of the result, if the value is right, is how much is left to play for.
        stakes = math.sqrt(max(1 - tables[1][root].value ** 2, least_share**2))
        counts[root] = min(1 + spent // NODES_A_SIMULATION, max_walks, budget - spent) * (
            spent < budget * stakes
        )


@kernel
def select(
    tables: Tables, constants: Array, fpu: float, roots: Array, slots: Array, paths: Array, depths: Array
) -> None:
    trees, nodes, edges, branches = tables
    for row in range(len(roots)):
        root = node = roots[row]
        depth = 0
        while node != NONE and depth < MAX_DEPTH:
            if depth == 0 and len(slots):
                index = _forced_edge(nodes[node], edges, slots[row])
            else:
                role = ROOT if node == root else OWN + (nodes[node].sign != nodes[root].sign)
                index = _best_edge(nodes[node], edges, constants[role, EXPLORATION], fpu)
            if index == NONE:
                depth = 0
                break
            paths[row, depth] = index
            node = _least_visited_child(edges[index], nodes, branches)
            depth += 1
        depths[row] = depth
        trees[root].spent += depth > 0
        for index in paths[row, :depth]:
            edges[index].visits += 1
            nodes[edges[index].node].visits += 1


@kernel
def _best_edge(node: np.record, edges: Array, exploration: float, fpu: float) -> int:
    """PUCT. An untried action is taken to be a little worse than its node."""
    best = NONE
    most = -math.inf
    bonus_scale = exploration * math.sqrt(node.visits)
    untried = node.first_edge + node.tried
    for index in range(node.first_edge, untried):
        edge = edges[np.uint64(index)]
        score = node.sign * edge.value + bonus_scale * edge.prior / (1 + edge.visits)
        if score > most and edge.branches:  # without any, an earlier simulation of this round has taken it
            best = index
            most = score
    if node.tried < node.edges and node.sign * node.value - fpu + bonus_scale * edges[untried].prior > most:
        return _try(node, edges, untried)
    return best


@kernel
def _forced_edge(node: np.record, edges: Array, slot: int) -> int:
    index = node.first_edge
    while edges[index].slot != slot:
        index += 1
    if index >= node.first_edge + node.tried:
        return _try(node, edges, index)
    return index if edges[index].branches else NONE


@kernel
def _try(node: np.record, edges: Array, index: int) -> int:
    """Move an untried edge to the end of the tried ones, and return its place."""
    place = node.first_edge + node.tried
    _swap(edges[place], edges[index])
    node.tried += 1
    _line_up(node, edges)
    return place


@kernel
def _line_up(node: np.record, edges: Array) -> None:
    """Put the likeliest untried edge first among them, so that no simulation need look at the others."""
    untried = edges[node.first_edge + node.tried : node.first_edge + node.edges]
    likeliest = 0
    most = -1.0
    for place in range(len(untried)):
        if untried[place].prior > most:
            likeliest = place
            most = untried[place].prior
    if likeliest:
        _swap(untried[0], untried[likeliest])


@kernel
def _swap(one: np.record, other: np.record) -> None:
    """Two untried edges of one node, which differ only in these."""
    one.prior, other.prior = other.prior, one.prior
    one.logit, other.logit = other.logit, one.logit
    one.action, other.action = other.action, one.action
    one.slot, other.slot = other.slot, one.slot


@kernel
def _least_visited_child(edge: np.record, nodes: Array, branches: Array) -> int:
    """The open child whose visits lag its probability most, or NONE. No die is ever sampled."""
    chosen = NONE
    most = 0.0
    for index in range(edge.first_branch, edge.first_branch + edge.branches):
        branch = branches[index]
        child = nodes[branch.node]
        if child.edges and branch.probability / child.visits > most:
            chosen = branch.node
            most = branch.probability / child.visits
    return chosen


@kernel
def list_untried(
    tables: Tables, states: Array, paths: Array, depths: Array, untried: Array, parents: Array, actions: Array
) -> int:
    count = 0
    for row in range(len(paths)):
        if not depths[row]:
            continue
        last = paths[row, depths[row] - 1]
        edge = tables[2][last]
        if not edge.branches:
            untried[count] = last
            actions[count] = edge.action
            _copy(states[edge.node], parents[count])
            count += 1
    return count


# Backing up.


@kernel
def back_up(tables: Tables, by_visits: bool, paths: Array, depths: Array) -> None:
    _, nodes, edges, branches = tables
    for row in range(len(paths)):
        for depth in range(depths[row] - 1, 0, -1):
            _revalue(nodes[edges[paths[row, depth]].node], nodes, edges, branches, by_visits)
    last = NONE
    for row in range(len(paths)):  # each root only once, since it has the most edges
        if depths[row] and edges[paths[row, 0]].node != last:
            last = edges[paths[row, 0]].node
            _revalue(nodes[last], nodes, edges, branches, by_visits)


@kernel
def _revalue(node: np.record, nodes: Array, edges: Array, branches: Array, by_visits: bool) -> None:
    tried = edges[node.first_edge : node.first_edge + node.tried]
    for edge in tried:  # every one, since a simulation by another way may have changed any child
        value = np.float32(0)
        for index in range(edge.first_branch, edge.first_branch + edge.branches):
            branch = branches[np.uint64(index)]
            value += branch.probability * nodes[np.uint64(branch.node)].value
        edge.value = value
    improved = _mean_by_visits(tried) if by_visits else _mean_by_improved_policy(node, tried)
    node.value = improved + (node.estimate - improved) / node.visits  # the network's counts as one visit


@kernel
def _mean_by_visits(edges: Array) -> float:
    total = visits = 0.0
    for edge in edges:
        total += edge.visits * edge.value
        visits += edge.visits
    return total / visits


@kernel
def _mean_by_improved_policy(node: np.record, edges: Array) -> float:
    most = -math.inf
    for edge in edges:
        most = max(most, _improved_logit(node, edge))
    total = weights = 0.0
    for edge in edges:
        lag = _improved_logit(node, edge) - most
        if lag > _NEGLIGIBLE:
            weight = math.exp(np.float32(lag)) if lag else 1.0
            total += weight * edge.value
            weights += weight
    return total / weights


@kernel
def _improved_logit(node: np.record, edge: np.record) -> float:
    """An action's logit under the tilted policy."""
    return edge.logit + node.value_scale * node.sign * edge.value
