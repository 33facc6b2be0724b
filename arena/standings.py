"""What a tournament found."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from rich.console import Group

from ..envs import Game
from .display import as_text, new_table, plain, signed
from .elo import Results, fit_elo
from .entrants import Entrant
from .groups import rate_groups
from .pairs import Z95, Pairing


class Rating(NamedTuple):
    agent: str
    elo: float
    low: float
    high: float
    step: int | None


class Standings:
    def __init__(
        self,
        game: Game,
        entrants: Sequence[Entrant],
        pairings: Sequence[Pairing],
        anchor: str,
        groups: Mapping[str, Sequence[str]],
    ) -> None:
        self.game, self.anchor, self.pairings = game, anchor, list(pairings)
        places = {entrant.label: place for place, entrant in enumerate(entrants)}
        first, second = np.array([(places[p.a], places[p.b]) for p in pairings]).T
        results = Results(len(entrants), first, second, np.array([p.table for p in pairings]))
        fit = fit_elo(results, places[anchor])
        rows = zip(entrants, fit.values.tolist(), (Z95 * fit.errors).tolist(), strict=False)
        ratings = (Rating(e.label, elo, elo - margin, elo + margin, e.step) for e, elo, margin in rows)
        self.ratings = sorted(ratings, key=lambda rating: -rating.elo)
        self.groups, self.group_differences = rate_groups(groups, entrants, fit)

    def to_json(self) -> dict[str, Any]:
        return {
            "anchor": self.anchor,
            "ratings": [rating._asdict() for rating in self.ratings],
            "groups": [rating._asdict() for rating in self.groups],
            "group_differences": [difference._asdict() for difference in self.group_differences],
        }

    def __rich__(self) -> Group:
        table = new_table("agent", "Elo", "95% interval")
        for row in self.ratings:
            table.add_row(plain(row.agent), signed(row.elo), f"{signed(row.low)} to {signed(row.high)}")
        return Group(table, plain(f"The anchor, at 0, is {self.anchor}."))

    def __repr__(self) -> str:
        return as_text(self)
