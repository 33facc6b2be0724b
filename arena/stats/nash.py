"""What one number for each agent hides: cycles, and how each does against the best mixture of all."""

import numpy as np
from scipy import linalg, optimize
from scipy.sparse import csgraph
from scipy.special import xlogy

from ...envs.layout import Array


def nash_mixture(scores: Array) -> Array:
    """The mixture of agents that none of them beats. Of several, the one with the most entropy.

    `scores[i, j]` is what agent `i` scores against `j`. Copies of an agent share its weight, so adding
    one changes nobody's score against the mixture.
    """
    edges = (scores - scores.T) / 2
    count = len(scores)
    # Every agent is either in some equilibrium or loses to one. Find one that shows which, for them all.
    found = optimize.linprog(
        np.append(np.zeros(count), -1),
        A_ub=np.block([[edges, np.zeros((count, 1))], [edges - np.eye(count), np.ones((count, 1))]]),
        b_ub=np.zeros(2 * count),
        A_eq=[np.append(np.ones(count), 0)],
        b_eq=[1],
    ).x[:count]
    inside = found > -edges @ found
    mixture = np.where(inside, found, 0)
    free = linalg.null_space(np.vstack([edges[np.ix_(inside, inside)], np.ones(inside.sum())]), 1e-9)
    if free.shape[1]:
        limits = np.vstack([np.eye(inside.sum()), -edges[np.ix_(~inside, inside)]])
        mixture[inside] = _most_even(mixture[inside], free, limits)
    return mixture / mixture.sum()


def find_cycles(beats: Array, most: int = 5) -> list[list[int]]:
    """The shortest cycles, in each of which an agent beats the next and the last beats the first."""
    distances, previous = csgraph.shortest_path(
        beats.astype(float), unweighted=True, return_predecessors=True
    )
    closing = np.argwhere(beats.T & np.isfinite(distances))  # a way from one to the other, and a win back
    cycles: dict[frozenset[int], list[int]] = {}
    for start, end in sorted(closing.tolist(), key=lambda ends: distances[ends[0], ends[1]]):
        path = [end]
        while path[0] != start:
            path.insert(0, int(previous[start, path[0]]))
        if len(cycles) < most:
            cycles.setdefault(frozenset(path), path)
    return list(cycles.values())


def _most_even(start: Array, free: Array, limits: Array) -> Array:
    """The `start + free @ x` with the most entropy among those where `limits @ weights >= 0`."""

    def objective(x: Array) -> tuple[float, Array]:
        weights = (start + free @ x).clip(min=1e-12)
        return xlogy(weights, weights).sum(), free.T @ np.log(weights)

    best = optimize.minimize(
        objective,
        np.zeros(free.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=optimize.LinearConstraint(limits @ free, lb=-limits @ start),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return (start + free @ best.x).clip(min=0) if best.success else start
