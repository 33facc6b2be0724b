"""A tournament's results as tables: lists of flat rows, which `pandas.DataFrame` takes."""

import collections
import math
from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

from ...envs.layout import SIDES, Array
from ..standings import Standings
from ..stats.pairs import ending_names

LENGTH_BINS = 40

Row = dict[str, Any]
Tables = dict[str, list[Row]]


def result_tables(standings: Standings) -> Tables:
    order = [rating.agent for rating in standings.ratings]
    above = [*map(standings.chance_better, order, order[1:]), None]
    pairings = [pairing.to_json() for pairing in standings.pairings]
    return {
        "ratings": [
            rating._asdict() | {"above_next": chance}
            for rating, chance in zip(standings.ratings, above, strict=True)
        ],
        "groups": [group._asdict() for group in standings.groups],
        "group_differences": [gap._asdict() for gap in standings.group_differences],
        "training": list(_training(standings)),
        "pairings": [{key: value for key, value in row.items() if key != "endings"} for row in pairings],
        "cross_table": [
            {"white": white, "black": black, "score": score, "games": row["games"] // 2}
            for row in pairings
            for white, black, score in (
                (row["a"], row["b"], row["score_as_white"]),
                (row["b"], row["a"], 1 - row["score_as_black"]),
            )
        ],
        "endings": _endings(standings, order),
        "lengths": _lengths(standings),
    }


def _training(standings: Standings) -> Iterator[Row]:
    trained = [rating for rating in standings.ratings if rating.step is not None]
    curves = collections.defaultdict(list)
    for rating in sorted(trained, key=lambda rating: rating.step or 0):
        # `search:` and `top:` make other players of the same checkpoints, so each gets its own curve.
        wrappers = "".join((rating.fingerprint or "").rpartition(":")[:2])
        curves[wrappers + (rating.run or "checkpoints")].append(rating._asdict())
    if len({rating.step for rating in trained}) > 1:
        for curve, rows in curves.items():
            columns = "agent", "step", "elo", "low", "high", "unbounded"
            yield from ({"curve": curve} | {key: row[key] for key in columns} for row in rows)


def _endings(standings: Standings, order: list[str]) -> list[Row]:
    """How many of each agent's games with each colour ended in each way."""
    names = ending_names(standings.game)
    counts = {(agent, side): np.zeros(len(names), np.int64) for agent in order for side in SIDES}
    for pairing in standings.pairings:
        for endings, players in zip(
            pairing.pairs["endings"].T, permutations((pairing.a, pairing.b)), strict=True
        ):
            for seat in zip(players, SIDES, strict=True):
                counts[seat] += np.bincount(endings, minlength=len(names))
    met = np.unique(all_games(standings, "endings"))
    return [
        {"agent": agent, "colour": side, "games": int(ended.sum())}
        | {f"ending_{names[number]}": int(ended[number]) for number in met}
        for (agent, side), ended in counts.items()
    ]


def all_games(standings: Standings, field: str) -> Array:
    return np.concatenate([pairing.pairs[field] for pairing in standings.pairings]).ravel()


def _lengths(standings: Standings) -> list[Row]:
    """A histogram for each ending, whose last bin holds all longer games too."""
    lengths = all_games(standings, "lengths")
    endings = all_games(standings, "endings")
    longest = int(np.quantile(lengths, 0.995)) + 1
    width = math.ceil(longest / LENGTH_BINS)
    bins = math.ceil(longest / width)
    places = np.minimum(lengths // width, bins - 1)
    counts = {
        f"ending_{name}": np.bincount(places[endings == number], minlength=bins).tolist()
        for number, name in enumerate(ending_names(standings.game))
        if (endings == number).any()
    }
    return [
        {"start": place * width, "end": (place + 1) * width} | {name: counts[name][place] for name in counts}
        for place in range(bins)
    ]
