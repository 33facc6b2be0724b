"""Results. Their unit is the pair: two games from one start and one dice seed, with colours swapped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from ..entrant import Entrant
from .luck import POWERS, without_luck

Z95 = NormalDist().inv_cdf(0.975)
FORFEIT = "forfeit"  # the ending numbered 0; the game's own follow

#: In each field of two, the first agent of the pairing has White in the first game.
PAIR = np.dtype(
    [
        ("number", np.int64),
        ("results", np.int8, 2),  # White's reward
        ("endings", np.int8, 2),
        ("lengths", np.int32, 2),  # in decisions
        ("digest", np.int64),  # equal for pairs with the same start, actions and dice
        ("judged", np.bool_),
        ("luck", np.float32, (2, len(POWERS))),  # White's, in points; 0 if no judge saw the pair
    ]
)
NO_PAIRS = np.zeros(0, PAIR)

_DOUBT = 0.5  # the sum of squares that an added win and loss bring


def ending_names(game: Game) -> tuple[str, ...]:
    return (FORFEIT, *game.endings)


def swapped(pairs: Array) -> Array:
    """The same pairs, as the other agent of the pairing sees them."""
    other = pairs.copy()
    for name in ("results", "endings", "lengths", "luck"):
        other[name] = pairs[name][:, ::-1]
    return other


def half_points(pairs: Array) -> Array:
    """What the first agent got as White and as Black: 0 for a loss, 1 for a draw, 2 for a win."""
    return 1 + pairs["results"].astype(np.int64) * (1, -1)


def white_points(pairs: Array) -> Array:
    return (1 + pairs["results"]) / 2


def own_luck(pairs: Array) -> Array:
    """The first agent's, as White and as Black."""
    return pairs["luck"] * np.array([[1], [-1]])


def share_distinct(pairs: Array) -> float:
    """Leaves out each pair that repeats an earlier one, action for action."""
    return len(np.unique(pairs["digest"])) / len(pairs)


def noise_left(scores: Array, raw: Array) -> float:
    """The share of the raw scores' variance that adjusted ones keep. With few of them, it is near 1."""
    return float((len(raw) * scores.var() + _DOUBT) / (len(raw) * raw.var() + _DOUBT))


def mean_and_error(scores: Array, worth: float = 1.0, raw: Array | None = None) -> tuple[float, float]:
    """The centre and the standard error of an interval for the mean of scores from 0 to 1.

    Each score counts as `worth` of one. As in the Agresti-Coull interval, a win and a loss are added, so
    that a clean sweep or a short match does not claim certainty. If the scores are `raw` ones less their
    luck, those two weigh as much less as the variance does.
    """
    added = 1.0 if raw is None else min(noise_left(scores, raw), 1.0)
    weights = np.append(np.full(len(scores), worth), (added, added))
    padded = np.append(scores, (0, 1))
    mean = np.average(padded, weights=weights)
    variance = np.average((padded - mean) ** 2, weights=weights)
    return float(mean.clip(0, 1)), math.sqrt(variance / weights.sum())


def interval(scores: Array, worth: float = 1.0, raw: Array | None = None) -> tuple[float, float]:
    mean, error = mean_and_error(scores, worth, raw)
    return max(0.0, mean - Z95 * error), min(1.0, mean + Z95 * error)


@dataclass(frozen=True, eq=False)
class Pairing:
    """All the games between two agents. Scores are those of `a`, from 0 to 1, with a draw as a half.

    They are adjusted for any luck that a judge has measured, except those called raw.
    """

    game: Game
    a: str
    b: str
    pairs: Array

    @property
    def games(self) -> int:
        return 2 * len(self.pairs)

    @property
    def distinct_games(self) -> int:
        return round(self.games * self.worth)

    @property
    def judged_games(self) -> int:
        return 2 * int(self.pairs["judged"].sum())

    @cached_property
    def worth(self) -> float:
        """What each pair counts for in an interval. Repeats move the score, but add no certainty."""
        return share_distinct(self.pairs)

    @cached_property
    def raw_scores(self) -> Array:
        """For each pair, as White and as Black."""
        return half_points(self.pairs) / 2

    @cached_property
    def scores(self) -> Array:
        return without_luck(self.raw_scores, own_luck(self.pairs)) if self.judged_games else self.raw_scores

    @property
    def noise(self) -> float:
        """The share of the raw score's variance that is left."""
        return noise_left(self.scores.mean(1), self.raw_scores.mean(1)) if self.judged_games else 1.0

    @property
    def score(self) -> float:
        return float(self.scores.mean().clip(0, 1))

    @property
    def raw_score(self) -> float:
        return float(self.raw_scores.mean())

    @property
    def score_as_white(self) -> float:
        return float(self.scores[:, 0].mean().clip(0, 1))

    @property
    def score_as_black(self) -> float:
        return float(self.scores[:, 1].mean().clip(0, 1))

    def interval(self, side: int | None = None) -> tuple[float, float]:
        """The 95% interval of the score.

        Args:
            side: 0 for the games as White, 1 for those as Black, or `None` for both.

        Returns:
            Its lower and upper end.
        """
        if side is None:
            return interval(self.scores.mean(1), self.worth, self.raw_scores.mean(1))
        return interval(self.scores[:, side], self.worth, self.raw_scores[:, side])

    @property
    def low(self) -> float:
        return self.interval()[0]

    @property
    def high(self) -> float:
        return self.interval()[1]

    @property
    def chance_better(self) -> float:
        """The chance that the true score is above a half."""
        mean, error = mean_and_error(self.scores.mean(1), self.worth, self.raw_scores.mean(1))
        return 1 - NormalDist(mean, error).cdf(0.5)

    @property
    def wins(self) -> int:
        return int((self.raw_scores == 1).sum())

    @property
    def draws(self) -> int:
        return int((self.raw_scores == 0.5).sum())

    @property
    def losses(self) -> int:
        return int((self.raw_scores == 0).sum())

    @property
    def white_score(self) -> float:
        """White's share of the points, whoever played it."""
        return float(white_points(self.pairs).mean())

    @property
    def endings(self) -> dict[str, int]:
        """How many games ended in each way."""
        names = ending_names(self.game)
        counts = np.bincount(self.pairs["endings"].ravel(), minlength=len(names)).tolist()
        return {name: count for name, count in zip(names, counts, strict=True) if count or name != FORFEIT}

    @property
    def mean_length(self) -> float:
        """In decisions, of both sides."""
        return float(self.pairs["lengths"].mean())

    def to_json(self) -> dict[str, Any]:
        names = (
            *("a", "b", "games", "distinct_games", "score", "low", "high", "score_as_white"),
            *("score_as_black", "wins", "draws", "losses", "white_score", "endings", "mean_length"),
            *("raw_score", "judged_games"),
        )
        return {name: getattr(self, name) for name in names}


def list_pairings(
    game: Game, entrants: Sequence[Entrant], pairs: Mapping[tuple[str, str], Array]
) -> list[Pairing]:
    """`pairs` is by the entrants' keys. In each pairing, `a` is the one that `entrants` lists first."""
    places = {entrant.key: place for place, entrant in enumerate(entrants)}
    found = {}
    for (first, second), played in pairs.items():
        a, b = sorted((places[first], places[second]))
        if len(played):
            oriented = played if a == places[first] else swapped(played)
            found[a, b] = Pairing(game, entrants[a].label, entrants[b].label, oriented)
    return [found[meeting] for meeting in sorted(found)]
