"""What a sweep found. Every interval is over seeds, since one run's games share its luck."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from rich.console import Group, RenderableType

from ...arena import Standings
from ...arena.report import Tables
from ...arena.report.paper import table_as_csv, table_as_latex
from ...arena.standings import describe_differences
from ...arena.stats.groups import GroupDifference, GroupRating
from ...arena.terminal import as_text, new_table, plain


@dataclass(frozen=True)
class Balance:
    """How one setting's runs fare as White against one another. A single run plays itself."""

    setting: str
    white_score: float
    low: float | None  # None with one seed
    high: float | None
    by_seed: list[float]  # of each run's White
    mean_length: float
    endings: dict[str, float]
    raw_white_score: float  # with the luck that a judge takes out of `white_score`
    games: int


@dataclass(frozen=True, repr=False)
class Comparison:
    """Its JSON has the same names."""

    standings: list[Standings]
    """A tournament for each set of rules that several settings share."""
    main_effects: list[GroupDifference]
    """Where several keys vary within a tournament."""
    balance: list[Balance]
    """If the settings' rules differ, so that Elo cannot compare them all."""
    tables: Tables = field(default_factory=dict)
    """Those of the report."""
    failed: Mapping[str, str] = field(default_factory=dict)
    """The settings that are left out, and why."""

    @property
    def groups(self) -> list[GroupRating]:
        """Each setting's rating, the best of each tournament first."""
        return [group for standings in self.standings for group in standings.groups]

    @property
    def group_differences(self) -> list[GroupDifference]:
        """Between each two settings of a tournament, or between each and the one that is its anchor."""
        return [gap for standings in self.standings for gap in standings.group_differences]

    def to_csv(self, table: str = "settings") -> str:
        """One of `tables`, with all its columns."""
        return table_as_csv(self.tables, table)

    def to_latex(self, table: str = "settings") -> str:
        """`settings`, `setting_differences`, `main_effects`, `balance` or `runs`, for booktabs."""
        return table_as_latex(self.tables, table)

    def to_json(self) -> dict[str, Any]:
        return {
            "groups": [group._asdict() for group in self.groups],
            "group_differences": [gap._asdict() for gap in self.group_differences],
            "main_effects": [effect._asdict() for effect in self.main_effects],
            "balance": [asdict(row) for row in self.balance],
            "standings": [standings.to_json() for standings in self.standings],
            "tables": self.tables,
            "failed": dict(self.failed),
        }

    def __rich__(self) -> Group:
        parts: list[RenderableType] = list(self.standings)
        if self.main_effects:
            parts += ["", *describe_differences("main effect", self.main_effects)]
        if self.balance:
            endings = list(dict.fromkeys(name for row in self.balance for name in row.endings))
            judged = any(abs(row.white_score - row.raw_white_score) > 1e-9 for row in self.balance)
            headings = "White's score", "95% interval", *["raw"] * judged, "decisions"
            table = new_table("setting", *headings, *endings)
            for row in self.balance:
                interval = "needs 2 seeds" if row.low is None else f"{row.low:.1%} to {row.high:.1%}"
                shares = (f"{row.endings.get(name, 0):.0%}" for name in endings)
                scores = f"{row.white_score:.1%}", interval, *[f"{row.raw_white_score:.1%}"] * judged
                table.add_row(plain(row.setting), *scores, f"{row.mean_length:.0f}", *shares)
            parts += [plain("The balance between the colours, in cross-play between seeds", "bold"), table]
        return Group(*parts, *map(plain, itertools.starmap(left_out, self.failed.items())))

    def __repr__(self) -> str:
        return as_text(self)


def left_out(setting: str, cause: str) -> str:
    return f"The setting {setting} is left out, since {cause}"
