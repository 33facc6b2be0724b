"""Who plays whom. With many agents, the pairings that tell most, so cost grows with their number alone."""

import collections
import itertools
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from ...envs.layout import Array
from ...runtime.errors import TronoWarning
from ..entrant import Entrant
from ..stats.elo import ELO, Estimates, fit_elo, of_differences, results_of
from ..stats.pairs import Z95, Pairing
from .referee import Referee

Meeting = tuple[int, int]

_GROWTH = 3  # the most that one round adds, as a multiple of the games so far
_AIM = 0.85  # of the variance that is wanted; a few games too many cost less than one more round
_PATIENCE = 100  # times the games that evenly matched agents would need for a precision
_ROUNDS_FOR_SWEEPS = 2
_AGENTS_A_PICK = 16  # with more agents, meetings are chosen several at once, so choosing stays cheap
_DOUBT = 5.0  # a variance, in points, below which games say little about their own noise


class Schedule:
    def __init__(self, referee: Referee, entrants: Sequence[Entrant], anchor: int, pairs: int) -> None:
        self._referee = referee
        self._entrants = entrants
        self._anchor = anchor
        self._pairs = pairs

    def play_opponents(self, opponents: int) -> None:
        """Until each agent has played in full against so many others, or against them all."""
        if opponents >= len(self._entrants) - 1:
            self._fill(itertools.combinations(range(len(self._entrants)), 2))
            return
        begun = [(one, other) for one, other in np.argwhere(self._counts()).tolist()]
        self._fill(begun + self._introductions())
        for wanted in (opponents // 2, opponents):
            met = self._counts() > 0
            if met.sum(1).min() < wanted:
                self._fill(_closest(_Forecast(self._fit(), self._pairs), met, wanted))

    def play_to_precision(self, precision: float) -> None:
        """Until each 95% interval is within `precision` of its rating, or more games stop helping."""
        self._fill(self._introductions())
        count = len(self._entrants)
        goal = (precision / Z95) ** 2
        for rounds in itertools.count():
            fit = self._fit()
            played = int(self._counts().sum()) // 2
            wide = (fit.errors**2 > goal)[:count]
            if not wide.any():
                return
            pairings = self._referee.pairings(self._entrants)
            distinct = sum(pairing.distinct_games for pairing in pairings)
            hopeless = rounds >= _ROUNDS_FOR_SWEEPS and (
                fit.unbounded[:count][wide].all() or distinct < played
            )
            if hopeless or played > _PATIENCE * count * 2 * ELO**2 / goal:
                reason = "more games hardly help, as agents repeat their games or are too far from the anchor"
                warnings.warn(
                    f"{wide.sum()} ratings are not within ±{precision:g}: {reason}", TronoWarning, 3
                )
                return
            size = max(self._pairs, played // (2 * count))
            forecast = _Forecast(fit, size * _efficiency(pairings))
            chosen = _sharpest(forecast, _AIM * goal, _GROWTH * played // size)
            self._play((meeting, size * times) for meeting, times in collections.Counter(chosen).items())

    def _introductions(self) -> list[Meeting]:
        """Meetings with neighbours in training steps, for agents that are new or apart from the rest."""
        counts = self._counts()
        entrants = self._entrants
        order = sorted(range(len(entrants)), key=lambda i: (i != self._anchor, entrants[i].step or 0, i))
        joined = DisjointSet(order)
        for one, other in np.argwhere(counts).tolist():
            joined.merge(one, other)
        # Without one triangle, a strong White would look like a weak Black.
        near = [*itertools.pairwise(order), *zip(order, order[2:3], strict=False)]
        return [(i, j) for i, j in near if joined.merge(i, j) or not (counts[i].any() and counts[j].any())]

    def _fill(self, meetings: Iterable[Meeting]) -> None:
        counts = self._counts()
        distinct = {(min(meeting), max(meeting)) for meeting in meetings}
        self._play((meeting, self._pairs - int(counts[meeting])) for meeting in distinct)

    def _play(self, plan: Iterable[tuple[Meeting, int]]) -> None:
        entrants = self._entrants
        self._referee.play(self._referee.fixture(entrants[i], entrants[j], pairs) for (i, j), pairs in plan)

    def _counts(self) -> Array:
        return self._referee.counts(self._entrants)

    def _fit(self) -> Estimates:
        labels = [entrant.label for entrant in self._entrants]
        return fit_elo(results_of(labels, self._referee.pairings(self._entrants)), self._anchor)


class _Forecast:
    """The covariance that the ratings will have, once the meetings chosen so far are played."""

    def __init__(self, fit: Estimates, pairs: float) -> None:
        self.covariance = fit.covariance[:-1, :-1].copy()
        gaps = np.subtract.outer(fit.values[:-1], fit.values[:-1])
        advantage = fit.values[-1]
        scores = expit(np.array([gaps + advantage, gaps - advantage]) / ELO)
        self.information = pairs * (scores * (1 - scores)).sum(0) / ELO**2

    def add(self, meetings: Sequence[Meeting]) -> None:
        """By the Woodbury identity."""
        one, other = np.array(meetings).T
        change = (self.covariance[one] - self.covariance[other]) * (
            roots := np.sqrt(self.information[one, other])
        )[:, None]
        inner = np.eye(len(meetings)) + (change[:, one] - change[:, other]) * roots
        self.covariance -= change.T @ np.linalg.solve(inner, change)


def _efficiency(pairings: list[Pairing]) -> float:
    """How many pairs of independent, decisive games ours is worth, with all that lessens its noise."""
    plain = sum(len(p.pairs) * (p.raw_scores.mean(0) * (1 - p.raw_scores.mean(0))).sum() for p in pairings)
    actual = sum(len(p.pairs) * p.scores.sum(1).var() for p in pairings)
    return (plain + _DOUBT) / (actual + _DOUBT)


def _closest(forecast: _Forecast, met: Array, opponents: int) -> list[Meeting]:
    """New meetings until all have enough opponents: each time, the one whose result is least foreseeable."""
    chosen = list[Meeting]()
    open_ = ~met & ~np.eye(len(met), dtype=np.bool_)
    missing = opponents - met.sum(1)
    while (needy := missing > 0).any():
        gains = forecast.information * of_differences(forecast.covariance).clip(min=1e-30)
        # A meeting that both agents need costs half as much.
        gains *= open_ * np.add.outer(needy, needy, dtype=np.int8) ** 4
        meetings = _best(gains)
        forecast.add(meetings)
        chosen += meetings
        for one, other in meetings:
            open_[one, other] = open_[other, one] = False
            missing[[one, other]] -= 1
    return chosen


def _sharpest(forecast: _Forecast, goal: float, most: int) -> list[Meeting]:
    """Meetings, perhaps repeated: each time, the one that most shrinks the variances above `goal`."""
    chosen: list[Meeting] = []
    while len(chosen) < most and (wide := forecast.covariance.diagonal() > goal).any():
        rows = forecast.covariance[wide]
        information = forecast.information
        gains = of_differences(rows.T @ rows) / (1 + information * of_differences(forecast.covariance))
        meetings = _best(gains * information)[: most - len(chosen)]
        forecast.add(meetings)
        chosen += meetings
    return chosen


def _best(gains: Array) -> list[Meeting]:
    """The meeting that gains most, and with many agents the next few among those who are still free."""
    np.fill_diagonal(gains, -1)
    meetings = list[Meeting]()
    free = np.ones(len(gains), np.bool_)
    for one in np.argsort(-gains.max(1), kind="stable").tolist():
        other = int(np.where(free, gains[one], -1).argmax())
        if not meetings or (free[one] and free[other] and gains[one, other] > 0):
            meetings.append((min(one, other), max(one, other)))
            free[[one, other]] = False
        if len(meetings) >= len(gains) // _AGENTS_A_PICK:
            break
    return meetings
