"""Scores by the position that games started from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from .pairs import Pairing, interval, share_distinct, white_points


def scores_by_opening(pairing: Pairing, openings: Array) -> list[dict[str, Any]]:
    """The first agent's score from each opening, best first."""
    found = []
    for head, rows in _split(pairing.game, pairing.pairs, openings):
        pairs = pairing.pairs[rows]
        scores = pairing.scores[rows].mean(1)
        raw = pairing.raw_scores[rows].mean(1)
        low, high = interval(scores, share_distinct(pairs), raw)
        figures = {"score": float(scores.mean().clip(0, 1)), "low": low, "high": high}
        found.append(head | figures | {"raw_score": float(raw.mean())})
    return sorted(found, key=lambda row: -row["score"])


def balance_by_opening(game: Game, pairs: Array, openings: Array) -> list[dict[str, Any]]:
    """White's score from each opening, whoever played, best first."""
    found = []
    for head, rows in _split(game, pairs, openings):
        low, high = interval(white_points(pairs[rows]).mean(1), share_distinct(pairs[rows]))
        found.append(head | {"low": low, "high": high})
    return sorted(found, key=lambda row: -row["white_score"])


def _split(game: Game, pairs: Array, openings: Array) -> Iterator[tuple[dict[str, Any], Array]]:
    """`openings` are in the order in which pairs take them."""
    places = pairs["number"] % len(openings)
    order = np.argsort(places, kind="stable")
    used, starts = np.unique(places[order], return_index=True)
    for opening, rows in zip(openings[used], np.split(order, starts[1:]), strict=False):
        white = float(white_points(pairs[rows]).mean())
        yield {"opening": game.format_state(opening), "games": 2 * len(rows), "white_score": white}, rows
