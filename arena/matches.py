"""One pairing: is A better than B, by how much, and how sure is that?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rich.console import Group

from ..agents.loading import AgentLike
from ..envs import Game
from ..runtime.errors import InputError
from .display import as_text, chance, new_table, plain, signed
from .elo import Estimates, Results, fit_elo
from .entrants import Roster, list_agents, settle_game
from .pairs import Z95, Pairing
from .referee import Referee, count_pairs


@dataclass(frozen=True, eq=False, repr=False)
class MatchResult(Pairing):
    """Scores and Elo points are those of `a` against `b`."""

    seed: int | None = 0

    @property
    def elo(self) -> float:
        """The difference in rating, with White's advantage taken out."""
        return float(self._fit.values[0])

    @property
    def white_advantage(self) -> float:
        return float(self._fit.values[-1])

    def to_json(self) -> dict[str, Any]:
        margin = Z95 * float(self._fit.errors[0])
        return {
            **super().to_json(),
            "elo": self.elo,
            "elo_low": self.elo - margin,
            "elo_high": self.elo + margin,
            "elo_as_white": self.elo + self.white_advantage,
            "elo_as_black": self.elo - self.white_advantage,
            "unbounded": bool(self._fit.unbounded[0]),
            "white_advantage": self.white_advantage,
            "chance_better": self.chance_better,
            "game": self.game.name,
            "rules": self.game.rules,
            "seed": self.seed,
        }

    @cached_property
    def _fit(self) -> Estimates:
        return fit_elo(Results(2, np.array([0]), np.array([1]), self.table[None]), anchor=1)

    def __rich__(self) -> Group:
        facts = self.to_json()
        table = new_table("", "score", "95% interval", "Elo", "95% interval")
        table.add_row(
            "overall",
            f"{self.score:.1%}",
            f"{self.low:.1%} to {self.high:.1%}",
            signed(self.elo),
            f"{signed(facts['elo_low'])} to {signed(facts['elo_high'])}",
        )
        return Group(
            plain(f"{self.a} against {self.b}: {self.games:,} games of {self.game.name}", "bold"),
            table,
            plain(f"The chance that {self.a} is better: {chance(self.chance_better)}."),
        )

    def __repr__(self) -> str:
        return as_text(self)


def match(
    a: AgentLike,
    b: AgentLike,
    *,
    game: Game | str | None = None,
    rules: Mapping[str, object] | None = None,
    games: int = 1000,
    seed: int | None = 0,
    workers: int = 1,
    device: str = "cpu",
    trust_code: bool = False,
    progress: bool = False,
) -> MatchResult:
    """Play `a` against `b`, in pairs of games with colours swapped and the same dice."""
    pairs, agents = count_pairs(games), list_agents([a, b])
    if len(agents) != 2:
        raise InputError(f"a match is between two agents, and these names stand for {len(agents)}")
    roster = Roster(settle_game(agents, game, rules), device, trust_code)
    with Referee(roster, seed, workers=workers, progress=progress) as referee:
        one, other = roster.enter(agents)
        referee.play([referee.fixture(one, other, pairs)])
    return MatchResult(roster.game, one.label, other.label, referee.pairing(one, other).pairs, seed)
