"""Ratings of groups, such as the seeds of one method. The unit of their intervals is the run."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...envs.layout import Array
from ..entrant import Entrant
from .elo import Estimates
from .seeds import Doubt, doubt_over


class GroupRating(NamedTuple):
    group: str
    elo: float  # the mean over its runs
    low: float | None  # one run gives no interval
    high: float | None
    seeds: int
    agents: list[str]
    unbounded: bool  # the rating of one of its agents is


class GroupDifference(NamedTuple):
    a: str
    b: str
    elo: float  # `a` above `b`
    low: float
    high: float
    chance_better: float
    unbounded: bool


def rate_groups(
    groups: Mapping[str, Sequence[str]], entrants: Sequence[Entrant], fit: Estimates
) -> tuple[list[GroupRating], list[GroupDifference]]:
    """Each group's rating, best first, and the difference between any two that have several runs."""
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
    differences = []
    for a, b in itertools.combinations([rating for rating in ratings if rating.seeds > 1], 2):
        elo = a.elo - b.elo
        doubt = _doubt([runs[a.group], -runs[b.group]], fit)
        ends = elo - doubt.margin, elo + doubt.margin
        better = doubt.chance_positive(elo)
        differences.append(GroupDifference(a.group, b.group, elo, *ends, better, a.unbounded or b.unbounded))
    return ratings, differences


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
