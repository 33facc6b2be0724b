"""Ratings of groups, such as the seeds of one method. The unit of their intervals is the run."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...envs.layout import Array
from ..entrant import Entrant
from .elo import Estimates
from .seeds import Doubt, doubt_over, holm


class GroupRating(NamedTuple):
    group: str
    elo: float
    """The mean over its runs."""
    low: float | None
    """One run gives no interval."""
    high: float | None
    seeds: int
    agents: list[str]
    unbounded: bool
    """The rating of one of its agents is."""


class GroupDifference(NamedTuple):
    a: str
    b: str
    elo: float
    """`a` above `b`."""
    low: float
    high: float
    chance_better: float
    unbounded: bool
    p_value: float
    corrected_p: float
    """The rest allow for all the differences that it was tested with: Holm's p, and Bonferroni's interval."""
    corrected_low: float
    corrected_high: float


class Contrast(NamedTuple):
    """Two things to compare. Each has the labels of some agents for each seed, whose ratings are averaged."""

    a: str
    b: str
    seeds_of_a: Sequence[Sequence[str]]
    seeds_of_b: Sequence[Sequence[str]]


def rate_groups(
    groups: Mapping[str, Sequence[str]],
    entrants: Sequence[Entrant],
    fit: Estimates,
    anchor: str | None = None,
) -> tuple[list[GroupRating], list[GroupDifference]]:
    """Each group's rating, best first, and the difference between any two that have several runs.

    If `anchor` names a group, each of the others is compared with that one alone.
    """
    runs = {name: _runs(labels, entrants, len(fit.values)) for name, labels in groups.items()}
    unbounded = {
        name: bool(np.any(weights * fit.unbounded)) for name, weights in runs.items() if len(weights)
    }
    ratings = []
    for name, weights in runs.items():
        if len(weights):
            elo = float(weights.mean(0) @ fit.values)
            low = None
            high = None
            if len(weights) > 1:
                margin = _doubt([weights], fit).margin
                low = elo - margin
                high = elo + margin
            ratings.append(
                GroupRating(name, elo, low, high, len(weights), list(groups[name]), unbounded[name])
            )
    ratings.sort(key=lambda rating: -rating.elo)
    compared = [rating.group for rating in ratings if rating.seeds > 1]
    if anchor in groups:
        pairs = [(name, anchor) for name in compared if name != anchor and anchor in compared]
    else:
        pairs = list(itertools.combinations(compared, 2))
    return ratings, _differences([(a, b, runs[a], runs[b]) for a, b in pairs], fit)


def compare_together(
    contrasts: Sequence[Contrast], entrants: Sequence[Entrant], fit: Estimates
) -> list[GroupDifference]:
    """The difference in each contrast, corrected for all of them."""

    def weights(seeds: Sequence[Sequence[str]]) -> Array:
        return np.array([_runs(labels, entrants, len(fit.values)).mean(0) for labels in seeds])

    return _differences([(a, b, weights(first), weights(second)) for a, b, first, second in contrasts], fit)


def measured_from(
    fit: Estimates, labels: Sequence[str], entrants: Sequence[Entrant], first: int = 0
) -> Estimates:
    """`fit` with the mean over these agents' runs at 0. The entrants' ratings begin at place `first`."""
    ratings = slice(first, first + len(entrants))
    shift = np.eye(len(fit.values))
    shift[ratings, ratings] -= _runs(labels, entrants, len(entrants)).mean(0)
    unbounded = fit.unbounded.copy()
    unbounded[ratings] |= np.any(fit.unbounded[ratings] & [one.label in labels for one in entrants])
    return Estimates(shift @ fit.values, shift @ fit.covariance @ shift.T, unbounded)


def _differences(pairs: Sequence[tuple[str, str, Array, Array]], fit: Estimates) -> list[GroupDifference]:
    """Each pair has two names, and for each of those a row of weights a seed."""
    elos = [float((first.mean(0) - second.mean(0)) @ fit.values) for _, _, first, second in pairs]
    doubts = [_doubt([first, -second], fit) for _, _, first, second in pairs]
    p_values = [doubt.p_value(elo) for doubt, elo in zip(doubts, elos, strict=True)]
    corrected = holm(p_values)
    differences = []
    for place, (a, b, first, second) in enumerate(pairs):
        elo = elos[place]
        doubt = doubts[place]
        wider_margin = doubt.margin_among(len(pairs))
        difference = GroupDifference(
            a=a,
            b=b,
            elo=elo,
            low=elo - doubt.margin,
            high=elo + doubt.margin,
            chance_better=doubt.chance_positive(elo),
            unbounded=bool(np.any(np.vstack([first, second]) * fit.unbounded)),
            p_value=p_values[place],
            corrected_p=corrected[place],
            corrected_low=elo - wider_margin,
            corrected_high=elo + wider_margin,
        )
        differences.append(difference)
    return differences


def games_errors(labels: Sequence[str], entrants: Sequence[Entrant], fit: Estimates) -> tuple[float, float]:
    """What `doubt_over` takes as `shared` and `least`, for the mean rating of these agents' runs."""
    return _games_errors([_runs(labels, entrants, len(fit.values))], fit)


def _runs(labels: Sequence[str], entrants: Sequence[Entrant], width: int) -> Array:
    """A row of weights for each run, which averages its checkpoints, because they share their luck."""
    rows: dict[str, Array] = {}
    for place, entrant in enumerate(entrants):
        if entrant.label in labels:
            rows.setdefault(entrant.run or entrant.label, np.zeros(width))[place] = 1
    return np.array([row / row.sum() for row in rows.values()])


def _doubt(samples: list[Array], fit: Estimates) -> Doubt:
    return doubt_over([weights @ fit.values for weights in samples], *_games_errors(samples, fit))


def _games_errors(samples: list[Array], fit: Estimates) -> tuple[float, float]:
    total = np.sum([weights.mean(0) for weights in samples], axis=0)
    measured = float(total @ fit.covariance @ total)
    # The spread between runs holds each one's own error of measurement, but not the error that they share.
    own = 0.0
    for weights in samples:
        count = len(weights)
        centred = weights - weights.mean(0)
        own += np.trace(centred @ fit.covariance @ centred.T) / max(count - 1, 1) / count
    return max(measured - own, 0.0), measured
