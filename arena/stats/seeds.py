"""95% intervals whose unit is the training run. Every interval over seeds comes from here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ...envs.layout import Array
from .pairs import interval


class Doubt(NamedTuple):
    """The error of a mean over runs, or of the difference between two such means.

    A few runs say little about their own spread, which calls for Student's interval. They can also agree by
    chance, or share an error that no spread shows, which calls for a normal one. The wider of the two holds.
    """

    spread: float  # the standard error that the runs show
    freedom: float  # the degrees of freedom of `spread`
    whole: float  # the standard error with what they share

    @property
    def margin(self) -> float:
        return self.margin_among(1)

    def margin_among(self, comparisons: int) -> float:
        """Bonferroni's: with 95% certainty, all of so many intervals hold at once."""
        level = 1 - 0.025 / comparisons
        return max(float(stdtrit(self.freedom, level)) * self.spread, float(ndtri(level)) * self.whole)

    def p_value(self, estimate: float) -> float:
        """Two-sided, against a true value of 0."""
        return 2 * self.chance_positive(-abs(estimate))

    def chance_positive(self, estimate: float) -> float:
        """It passes 97.5% just where the interval leaves out 0."""
        students = stdtr(self.freedom, estimate / max(self.spread, 1e-12))
        normal = ndtr(estimate / max(self.whole, 1e-12))
        return float(min(students, normal, key=lambda chance: abs(chance - 0.5)))


def doubt_over(samples: Sequence[Array], shared: float = 0.0, least: float = 0.0) -> Doubt:
    """Of a sum of the samples' means. Each sample has a value for each of at least two runs.

    `shared` is the variance of an error that all runs have in common, and `least` a floor under the whole.
    """
    variances = np.array([np.var(sample, ddof=1) / len(sample) for sample in samples])
    freedoms = np.array([len(sample) - 1 for sample in samples])
    variance = float(variances.sum())
    welchs = variance**2 / (variances**2 / freedoms).sum() if variance else freedoms.sum()
    return Doubt(math.sqrt(variance), float(welchs), math.sqrt(max(variance + shared, least)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction. Of those that it leaves under 0.05, the chance that any is a fluke is under 5%."""
    order = np.argsort(p_values)
    remaining = np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(remaining * np.asarray(p_values)[order])
    return corrected.clip(max=1).tolist()


def cross_play_interval(white_scores: Array, pairs: Array, raw_pairs: Array) -> tuple[float, float]:
    """Of White's mean score, where `white_scores[i, j]` is that of run `i` as White against run `j`.

    `pairs` has White's score in each pair of games, and `raw_pairs` the same with its luck left in.
    """
    count = len(white_scores)
    played = np.where(np.eye(count, dtype=bool), 0, white_scores)
    mean = float(played.sum()) / (count * (count - 1))
    if count == 2:
        by_run = played.sum(1)
    else:
        # A run counts as White and as Black, so it is left out of both: the jackknife's pseudo-values.
        without_run = (played.sum() - played.sum(0) - played.sum(1)) / ((count - 1) * (count - 2))
        by_run = count * mean - (count - 1) * without_run
    margin = doubt_over([by_run]).margin
    # Seeds can agree more closely than their games allow, as when Black wins every game.
    low, high = interval(pairs, raw=raw_pairs)
    return max(min(low, mean - margin), 0.0), min(max(high, mean + margin), 1.0)
