"""Bradley-Terry ratings with a term for colour, from one fit to all results.

White's expected score is `1 / (1 + 10 ** -((white - black + advantage) / 400))`. Errors come from a
sandwich estimate over pairs of games, so they hold with draws, and with dice that a pair shares.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ...envs.layout import Array
from .pairs import Pairing

ELO = 400 / math.log(10)  # Elo points in one unit of log odds

_SCANT_INFORMATION = 5.0  # twenty even games; with less, residuals say little about the variance
_MAX_STEPS = 200


class Results(NamedTuple):
    """Who met whom, as numbers below `agents`, and how it went."""

    agents: int
    first: Array  # (m,)
    second: Array  # (m,)
    moments: Array  # (m, 3, 3), as from `moments_of`
    noise: Array | float = 1.0  # (m,) the share of the variance that is left once luck is out

    def met(self, agent: int) -> Array:
        """For each agent, whether a chain of pairings joins it to `agent`."""
        return _joined(self.agents, self.first, self.second, agent)

    def scores(self) -> Array:
        """The first agent's score as White and as Black, of shape `(m, 2)`."""
        return (self.moments[:, 0, 1:] / self.moments[:, 0, :1]).clip(0, 1)


class Estimates(NamedTuple):
    """Numbers in Elo points, with their joint uncertainty."""

    values: Array
    covariance: Array
    #: Where the likelihood has no maximum, as after a clean sweep. The value then rests on one added draw.
    unbounded: Array

    @property
    def errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal().clip(min=0))

    @property
    def difference_errors(self) -> Array:
        return np.sqrt(of_differences(self.covariance).clip(min=1e-12))


def of_differences(covariance: Array) -> Array:
    """The variance of the difference between each two."""
    return np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance


def moments_of(scores: Array) -> Array:
    """Sums over pairs, of the products of 1, the first agent's score as White, and that as Black."""
    terms = np.column_stack([np.ones(len(scores)), scores])
    return terms.T @ terms


def results_of(labels: Sequence[str], pairings: Sequence[Pairing]) -> Results:
    places = {label: place for place, label in enumerate(labels)}
    first, second = np.array([(places[p.a], places[p.b]) for p in pairings], np.int64).reshape(-1, 2).T
    moments = np.array([pairing.worth * moments_of(pairing.scores) for pairing in pairings])
    return Results(len(labels), first, second, moments, np.array([pairing.noise for pairing in pairings]))


def fit_elo(results: Results, anchor: int, *, colour: bool = True) -> Estimates:
    """Each agent's rating above the anchor's, and then White's advantage. All must be joined by games."""
    count = results.agents
    gap = _columns(results.first, count + 1) - _columns(results.second, count + 1)
    advantage = _columns(np.full(len(results.first), count), count + 1)
    contrasts = np.eye(count + 1)
    contrasts[:count, anchor] -= 1
    contrasts[count, count] = colour
    return _fit(results, gap + advantage, gap - advantage, [anchor] if colour else [anchor, count], contrasts)


def fit_elo_by_colour(results: Results, anchor: int) -> Estimates | None:
    """Each agent's White above the anchor's White, and then each one's Black above the anchor's Black.

    It is `None` if the games cannot tell a strong White from a weak Black, as with only two agents.
    """
    count = results.agents
    first = results.first
    second = results.second
    if not _joined(2 * count, np.append(first, second), count + np.append(second, first), anchor).all():
        return None
    as_white = _columns(first, 2 * count) - _columns(count + second, 2 * count)
    as_black = _columns(count + first, 2 * count) - _columns(second, 2 * count)
    contrasts = np.eye(2 * count)
    contrasts[:count, anchor] -= 1
    contrasts[count:, count + anchor] -= 1
    return _fit(results, as_white, as_black, [anchor], contrasts)


def expected_score(gap: Array | float, advantage: float = 0.0) -> Array:
    """The score, over both colours, of an agent that is `gap` Elo points ahead."""
    return (expit((gap + advantage) / ELO) + expit((gap - advantage) / ELO)) / 2


def _fit(
    results: Results,
    as_white: sparse.csr_array,
    as_black: sparse.csr_array,
    zeros: list[int],
    contrasts: Array,
) -> Estimates:
    """A logistic regression with a row for each pairing and colour. The parameters in `zeros` stay 0."""
    free = np.delete(np.arange(len(contrasts)), zeros)
    design = sparse.vstack([as_white, as_black], format="csr")[:, free]
    contrasts = contrasts[:, free]
    games = np.tile(results.moments[:, 0, 0], 2)
    scores = results.scores().T.ravel()
    runaway = _runaway_rows(design, scores)
    draws = _added_draws(results, runaway)
    solution = _maximise(design, games + draws, games * scores + draws / 2)
    expected = expit(design @ solution)
    information = (games + draws) * expected * (1 - expected)
    bread = contrasts @ np.linalg.inv(_gram(design, information))
    meat = (design.T @ _residual_covariance(results, expected, information) @ design).toarray()
    unbounded = _undetermined(design[np.flatnonzero(~runaway)], contrasts)
    return Estimates(ELO * contrasts @ solution, ELO**2 * bread @ meat @ bread.T, unbounded)


def _maximise(design: sparse.csr_array, games: Array, points: Array) -> Array:
    """Newton's method. It halves a step until the likelihood rises."""

    def likelihood(parameters: Array) -> float:
        odds = design @ parameters
        return points @ odds - games @ np.logaddexp(0, odds)

    solution = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        expected = expit(design @ solution)
        curvature = _gram(design, games * (expected * (1 - expected)).clip(min=1e-12))
        step = np.linalg.solve(curvature, design.T @ (points - games * expected))
        while np.abs(step).max() > 1e-7 and likelihood(solution + step) < likelihood(solution):
            step /= 2
        solution += step
        if np.abs(step).max() <= 1e-7:
            break
    return solution


def _runaway_rows(design: sparse.csr_array, scores: Array) -> Array:
    """The clean sweeps that ever larger ratings would fit ever better, at no cost to any other result."""
    runaway = np.isclose(np.abs(scores - 0.5), 0.5, rtol=0, atol=1e-12)
    swept = np.flatnonzero(runaway)
    mixed = np.flatnonzero(~runaway)
    size = design.shape[1]
    if not _undetermined(design[mixed], np.eye(size)).any():
        return np.zeros_like(runaway)
    from scipy.optimize import linprog  # slow to import, and seldom needed

    # Find a direction that leaves the mixed rows alone, and gains a margin on the most swept ones.
    toward_winner = sparse.diags_array(np.sign(scores[swept] - 0.5)) @ design[swept]
    margins = linprog(
        np.append(np.zeros(size), -np.ones(len(swept))),
        A_ub=sparse.hstack([-toward_winner, sparse.eye_array(len(swept))]),
        b_ub=np.zeros(len(swept)),
        A_eq=sparse.hstack([design[mixed], sparse.csr_array((len(mixed), len(swept)))]),
        b_eq=np.zeros(len(mixed)),
        bounds=[(None, None)] * size + [(0, 1)] * len(swept),
    ).x[size:]
    runaway[swept] = margins > 0.5
    return runaway


def _added_draws(results: Results, runaway: Array) -> Array:
    """One drawn game for an agent that won or lost everything, shared among the rows that say so."""
    first = np.tile(results.first, 2)
    second = np.tile(results.second, 2)
    counts = np.bincount(np.append(first, second), np.tile(runaway, 2), results.agents)
    return runaway / np.maximum(counts[first], counts[second]).clip(min=1)


def _residual_covariance(results: Results, expected: Array, information: Array) -> sparse.csr_array:
    """The covariance of the rows' points. The two rows of a pairing vary together, as they share dice."""
    count = len(results.first)
    means = expected.reshape(2, count).T
    (pairs, points) = np.split(results.moments[:, 0], [1], 1)
    shift = means[:, :, None] * (points - pairs * means / 2)[:, None]
    residuals = results.moments[:, 1:, 1:] - shift - shift.swapaxes(1, 2)
    squares = np.append(residuals[:, 0, 0], residuals[:, 1, 1])
    products = residuals[:, 0, 1]
    # Where an agent has few telling games, lean on the model's own variance.
    known = np.bincount(
        np.append(results.first, results.second), np.tile(information.reshape(2, -1).sum(0), 2)
    )
    least = np.minimum(known[results.first], known[results.second])
    trust = least / (least + _SCANT_INFORMATION)
    variances = np.tile(trust, 2) * squares + np.tile((1 - trust) * results.noise, 2) * information
    return sparse.diags_array([variances, trust * products, trust * products], offsets=[0, count, -count])


def _undetermined(design: sparse.csr_array, contrasts: Array) -> Array:
    """Which contrasts these rows leave free."""
    strengths, directions = np.linalg.eigh(_gram(design, np.ones(design.shape[0])))
    return (np.abs(contrasts @ directions[:, strengths < 1e-9]) > 1e-6).any(1)


def _gram(design: sparse.csr_array, weights: Array) -> Array:
    return (design.T @ design.multiply(weights[:, None])).toarray()


def _columns(columns: Array, width: int) -> sparse.csr_array:
    """A row for each entry of `columns`, with a one there."""
    rows = len(columns)
    return sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)), shape=(rows, width))


def _joined(nodes: int, one: Array, other: Array, origin: int) -> Array:
    edges = sparse.coo_array((np.ones(len(one)), (one, other)), shape=(nodes, nodes))
    parts = connected_components(edges, directed=False)[1]
    return parts == parts[origin]
