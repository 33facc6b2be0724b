"""The sequential probability ratio test, over pairs of games."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...envs.layout import Array
from ...runtime.errors import InputError
from .elo import expected_score

MAX_ELO = 1000


class Verdict(NamedTuple):
    accepted: str | None  # "H0", "H1", or None if the games ran out first
    llr: float  # the log-likelihood ratio of H1 to H0
    pairs: int  # that it took


@dataclass(frozen=True)
class Sprt:
    """H0: A is `elo0` ahead. H1: it is `elo1` ahead. Each means a score of `1 / (1 + 10 ** (-elo / 400))`.

    `alpha` is the chance of accepting H1 when H0 is true, and `beta` that of the opposite mistake.
    """

    elo0: float = 0.0
    elo1: float = 10.0
    alpha: float = 0.05
    beta: float = 0.05

    def __post_init__(self) -> None:
        if not all(isinstance(value, Real) for value in asdict(self).values()):
            raise InputError(f"the settings of an SPRT are numbers, and those of {self} are not")
        if not -MAX_ELO <= self.elo0 < self.elo1 <= MAX_ELO:
            raise InputError(
                f"elo0 must be below elo1, within ±{MAX_ELO}; got {self.elo0:g} and {self.elo1:g}"
            )
        if not (0 < self.alpha < 0.5 and 0 < self.beta < 0.5):
            raise InputError(
                f"alpha and beta must be between 0 and 0.5; got {self.alpha:g} and {self.beta:g}"
            )

    @property
    def scores(self) -> tuple[float, float]:
        return float(expected_score(self.elo0)), float(expected_score(self.elo1))

    @property
    def bounds(self) -> tuple[float, float]:
        """Wald's: the ratio accepts H0 below the first, and H1 above the second."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def judge(self, scores: Array, fresh: Array | None = None) -> Verdict:
        """The verdict at the first pair that allows one. `fresh` says which pairs are no repeats."""
        count = np.arange(1, len(scores) + 1)
        worth = 1.0 if fresh is None else fresh.cumsum() / count
        pairs = worth * count
        points = worth * scores.cumsum()
        squares = worth * (scores**2).cumsum()
        # An added win and loss keep the variance of the first few pairs from looking like none.
        variance = (squares + 1) / (pairs + 2) - ((points + 1) / (pairs + 2)) ** 2
        (low, high) = self.scores
        (lower, upper) = self.bounds
        ratios = (high - low) * (points - pairs * (low + high) / 2) / variance
        decided = np.flatnonzero((ratios <= lower) | (ratios >= upper))
        if not len(decided):
            return Verdict(None, float(ratios[-1]), len(scores))
        ratio = float(ratios[decided[0]])
        return Verdict("H1" if ratio >= upper else "H0", ratio, int(decided[0]) + 1)

    def to_json(self, verdict: Verdict) -> dict[str, Any]:
        return {**asdict(self), "accepted": verdict.accepted, "llr": verdict.llr, "bounds": list(self.bounds)}
