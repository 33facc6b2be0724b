"""A finished run, and the table that it ends with."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.table import Table

from ...arena import Standings
from ...arena.terminal import Command, as_text, new_table, plain, signed, span
from .config import Config

WIDTH = 100
LONGEST_NAME = 44  # of a checkpoint, beyond which the run's folder is left out of it


@dataclass(frozen=True, repr=False)
class Run:
    """What `train` returns. Printed, it is the closing table."""

    path: Path
    """The run's folder, which is also the name of its last checkpoint as an agent."""
    config: Config
    """Every key, as an attribute. `as_dict()` gives them all."""
    steps: int
    seconds: float
    standings: Standings | None
    """The closing tournament, or `None` with `eval_games=0`."""
    held_out: dict[str, float] = field(default_factory=dict)
    """For an algorithm that learns from records: its losses and accuracy on games that it has not seen."""
    names_code: bool = False
    """Whether its checkpoints need `--trust-code`."""

    @property
    def run(self) -> str:
        """`path`, as the JSON has it."""
        return str(self.path)

    def to_json(self) -> dict[str, Any]:
        facts = {"run": self.run, "steps": self.steps, "seconds": self.seconds, "held_out": self.held_out}
        return facts | (self.standings.to_json() if self.standings else {"ratings": []})

    def __rich__(self) -> Group:
        parts: list[RenderableType] = [
            plain(f"{self.path}: {self.steps:,} steps in {self.seconds / 60:.1f} minutes", "bold")
        ]
        if self.held_out:
            figures = (f"{name.replace('_', ' ')} {number:.3f}" for name, number in self.held_out.items())
            parts.append(plain(f"On held-out games: {', '.join(figures)}"))
        if self.standings:
            explanations = [self._legend(self.standings), *self.standings.notes]
            parts += ["", self._table(self.standings), "", *map(plain, explanations)]
        return Group(Constrain(Group(*parts), WIDTH), "", *self._next_steps())

    def __repr__(self) -> str:
        return as_text(self)

    def _table(self, standings: Standings) -> Table:
        anchor = standings.anchor
        scores = {}  # against the anchor: over both colours, as White and as Black
        for one in standings.pairings:
            if one.b == anchor:
                scores[one.a] = one.score, one.score_as_white, one.score_as_black
            elif one.a == anchor:
                scores[one.b] = 1 - one.score, 1 - one.score_as_black, 1 - one.score_as_white
        table = new_table("agent", "Elo", "95% interval", "score", "as White", "as Black")
        for row in standings.ratings:
            name = row.agent.removeprefix(self.run) if len(row.agent) > LONGEST_NAME else row.agent
            table.add_row(
                plain(name),
                signed(row.elo) + "*" * row.unbounded,
                "anchor" if row.agent == anchor else span(row.low, row.high),
                *(f"{score:.1%}" for score in scores.get(row.agent, ())),
            )
        return table

    def _legend(self, standings: Standings) -> str:
        start = ", and init is where it began" * (self.config.init is not None)
        return (
            f"@N is the checkpoint after N steps{start}. Elo is the rating above {standings.anchor}, from "
            f"all {standings.games:,} games between these agents. The scores are against {standings.anchor} "
            "alone, with a draw as a half."
        )

    def _next_steps(self) -> list[Command]:
        agent = shlex.quote(self.run)
        trust = " --trust-code" * self.names_code
        if self.standings and not self.standings.game.perfect_information:
            return [Command("Next, look for its weaknesses", f"trono exploit {agent}{trust}")]
        rival = self.standings.anchor if self.standings else "random"
        steps = [
            Command("Next, see how it plays", f"trono match {agent} {rival} --report report.html{trust}")
        ]
        return steps + [Command("Or play it yourself", f"trono play {agent}{trust}")] * bool(self.standings)
