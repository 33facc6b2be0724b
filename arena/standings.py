"""What a tournament found."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from rich.console import Group, RenderableType
from scipy.special import ndtr

from ..envs import Game
from ..envs.layout import Array
from ..runtime.errors import InputError, unknown
from .entrant import Entrant
from .exports import to_csv, to_pgn
from .notes import caveats, on_luck, on_sweeps
from .stats.elo import Results, expected_score, fit_elo, fit_elo_by_colour, results_of
from .stats.groups import (
    Contrast,
    GroupDifference,
    compare_together,
    games_errors,
    measured_from,
    rate_groups,
)
from .stats.nash import find_cycles, nash_mixture
from .stats.pairs import Z95, Pairing
from .terminal import as_text, chance, new_table, p_value, plain, signed, span

CYCLE_CERTAINTY = 0.99  # of each win in a cycle; many pairings give many chances of a fluke


class Rating(NamedTuple):
    agent: str
    elo: float
    low: float
    """Of the 95% interval."""
    high: float
    unbounded: bool
    """A clean sweep stands between it and the anchor, so `elo` is no measurement."""
    elo_as_white: float | None
    """Its White above the anchor's White."""
    elo_as_black: float | None
    nash_average: float
    """Its score against the mixture of agents that none of them beats."""
    nash_weight: float
    """Its share of that mixture."""
    games: int
    score: float
    step: int | None
    run: str | None
    fingerprint: str | None
    raw_score: float
    """With its luck left in."""


def describe_differences(heading: str, differences: Sequence[GroupDifference]) -> list[RenderableType]:
    """A table, and with several differences a line on how they are corrected."""
    is_corrected = len(differences) > 1
    corrections = ("all at once", "corrected p") * is_corrected
    table = new_table(heading, "Elo", "95% interval", "chance better", *corrections)
    for gap in differences:
        cells = [signed(gap.elo) + "*" * gap.unbounded, span(gap.low, gap.high), chance(gap.chance_better)]
        if is_corrected:
            cells += [span(gap.corrected_low, gap.corrected_high), p_value(gap.corrected_p)]
        table.add_row(plain(f"{gap.a} over {gap.b}"), *cells)
    note = (
        f"The last two columns allow for {len(differences)} comparisons, by Bonferroni's and Holm's methods."
    )
    return [table, *[plain(note)] * is_corrected]


class Standings:
    """Ratings from one fit to all games, best first. Those with no link to the anchor are `unrated`.

    The anchor is an agent's label, or the name of one of `groups`, whose mean rating is then 0.
    """

    def __init__(
        self,
        game: Game,
        entrants: Sequence[Entrant],
        pairings: Sequence[Pairing],
        anchor: str,
        groups: Mapping[str, Sequence[str]] | None = None,
        *,
        seed: int | None = None,
        new_games: int = 0,
        judge: str | None = None,
        other_judges: bool = False,
        openings: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.game = game
        self.anchor = anchor
        self.seed = seed
        self.new_games = new_games
        self.judge = judge
        self.openings = list(openings)
        self._other_judges = other_judges
        self.tables: dict[str, list[dict[str, Any]]] = {}  # those of a report, if one was asked for
        labels = [entrant.label for entrant in entrants]
        groups = groups or {}
        self._anchors = [anchor] if anchor in labels else list(groups[anchor])
        joined = results_of(labels, pairings).met(labels.index(self._anchors[0]))
        if joined.sum() < 2:
            raise InputError(f"the anchor {anchor} has no games, so nobody can be rated against it")
        self.unrated = [label for label, met in zip(labels, joined, strict=True) if not met]
        self._entrants = [entrant for entrant, met in zip(entrants, joined, strict=True) if met]
        self._places = {entrant.label: place for place, entrant in enumerate(self._entrants)}
        self.pairings = [pairing for pairing in pairings if pairing.a in self._places]
        self.games = sum(pairing.games for pairing in self.pairings)

        results = results_of(list(self._places), self.pairings)
        fit = fit_elo(results, self._places[self._anchors[0]])
        self._fit = measured_from(fit, self._anchors, self._entrants)
        self.white_advantage = float(self._fit.values[-1])
        margin = Z95 * float(self._fit.errors[-1])
        self.white_advantage_low = self.white_advantage - margin
        self.white_advantage_high = self.white_advantage + margin
        self.ratings = sorted(self._rate(results), key=lambda rating: -rating.elo)
        """A `Rating` for each agent, the best first."""
        self.cycles = self._find_cycles(results)
        baseline = None if anchor in labels else anchor
        group_ratings, differences = rate_groups(groups, self._entrants, self._fit, baseline)
        self.groups = group_ratings
        """Each group's mean rating, with its interval over seeds."""
        self.group_differences = differences
        """The differences between groups, which are the figures to quote."""

    @property
    def rules(self) -> dict[str, Any]:
        return dict(self.game.rules)

    def compare(self, contrasts: Sequence[Contrast]) -> list[GroupDifference]:
        """Further differences with intervals over seeds, corrected for being tested together."""
        return compare_together(contrasts, self._entrants, self._fit)

    def chance_better(self, a: str, b: str) -> float:
        """How sure it is that one agent is stronger than another.

        Args:
            a: An agent's label.
            b: Another's.

        Returns:
            The chance that the true rating of `a` is above that of `b`.
        """
        for label in (a, b):
            if label not in self._places:
                raise unknown("rated agent", label, self._places)
        return float(self._chances[self._places[a], self._places[b]])

    def games_errors(self, agents: Sequence[str]) -> tuple[float, float]:
        """The variance that these agents' ratings share, and that of their mean, from the games alone."""
        return games_errors(agents, self._entrants, self._fit)

    def difference_errors(self) -> Array:
        """The standard error of the difference between each two ratings, in the order of `ratings`."""
        return self._in_order(self._fit.difference_errors)

    @cached_property
    def _chances(self) -> Array:
        chances = ndtr(np.subtract.outer(self._fit.values, self._fit.values) / self._fit.difference_errors)
        if len(self.pairings) == 1:  # a match, whose games must give one answer
            (only,) = self.pairings
            a = self._places[only.a]
            b = self._places[only.b]
            chances[a, b] = only.chance_better
            chances[b, a] = 1 - only.chance_better
        return chances

    def _in_order(self, table: Array) -> Array:
        order = [self._places[rating.agent] for rating in self.ratings]
        return table[np.ix_(order, order)]

    @property
    def notes(self) -> list[str]:
        """What a reader of the ratings must know."""
        unbounded = [rating.agent for rating in self.ratings if rating.unbounded]
        notes = caveats(self.pairings) + on_sweeps(unbounded, self.pairings)
        notes += [f"A cycle that the ratings hide: {' beats '.join([*c, c[0]])}." for c in self.cycles]
        if self.unrated:
            notes.append(f"Not rated, as no games join them to the anchor: {', '.join(self.unrated)}.")
        return notes + on_luck(self.pairings, self.judge, self._other_judges)

    def to_json(self) -> dict[str, Any]:
        return {
            "game": self.game.name,
            "rules": self.rules,
            "seed": self.seed,
            "games": self.games,
            "new_games": self.new_games,
            "anchor": self.anchor,
            "judge": self.judge,
            "ratings": [rating._asdict() for rating in self.ratings],
            "white_advantage": self.white_advantage,
            "white_advantage_low": self.white_advantage_low,
            "white_advantage_high": self.white_advantage_high,
            "chance_better": self._in_order(self._chances).round(4).tolist(),
            "groups": [rating._asdict() for rating in self.groups],
            "group_differences": [difference._asdict() for difference in self.group_differences],
            "cycles": self.cycles,
            "unrated": self.unrated,
            "notes": self.notes,
            "pairings": [pairing.to_json() for pairing in self.pairings],
            "openings": self.openings,
            "tables": self.tables,
        }

    def to_csv(self) -> str:
        return to_csv([rating._asdict() for rating in self.ratings])

    def to_pgn(self) -> str:
        return to_pgn(self.pairings)

    def _rate(self, results: Results) -> Iterator[Rating]:
        count = results.agents
        elos = self._fit.values[:-1]
        scores = expected_score(np.subtract.outer(elos, elos), self.white_advantage)  # for those not met
        games = collections.Counter[str]()
        points = collections.defaultdict[str, Array](lambda: np.zeros(2))
        for pairing, first, second in zip(self.pairings, results.first, results.second, strict=True):
            scores[first, second] = pairing.score
            scores[second, first] = 1 - pairing.score
            both = np.array([pairing.score, pairing.raw_score])
            for label, score in ((pairing.a, both), (pairing.b, 1 - both)):
                games[label] += pairing.games
                points[label] += pairing.games * score
        mixture = nash_mixture(scores)
        colours = fit_elo_by_colour(results, self._places[self._anchors[0]])
        by_colour: list[float | None] = [None] * (2 * count)
        if colours is not None:
            for first in (0, count):  # the Whites, and the Blacks
                colours = measured_from(colours, self._anchors, self._entrants, first)
            for place in np.flatnonzero(~colours.unbounded).tolist():
                by_colour[place] = float(colours.values[place])
        for place, entrant in enumerate(self._entrants):
            elo = float(elos[place])
            margin = Z95 * float(self._fit.errors[place])
            adjusted, raw = (points[entrant.label] / games[entrant.label]).tolist()
            yield Rating(
                agent=entrant.label,
                elo=elo,
                low=elo - margin,
                high=elo + margin,
                unbounded=bool(self._fit.unbounded[place]),
                elo_as_white=by_colour[place],
                elo_as_black=by_colour[count + place],
                nash_average=float(scores[place] @ mixture),
                nash_weight=float(mixture[place]),
                games=games[entrant.label],
                score=adjusted,
                step=entrant.step,
                run=entrant.run,
                fingerprint=entrant.fingerprint,
                raw_score=raw,
            )

    def _find_cycles(self, results: Results) -> list[list[str]]:
        chances = np.full((results.agents, results.agents), 0.5)
        chances[results.first, results.second] = found = np.array([p.chance_better for p in self.pairings])
        chances[results.second, results.first] = 1 - found
        return [[self._entrants[i].label for i in cycle] for cycle in find_cycles(chances > CYCLE_CERTAINTY)]

    def __rich__(self) -> Group:
        scores = ("score", "raw") if any(pairing.judged_games for pairing in self.pairings) else ()
        table = new_table(
            "agent", "Elo", "95% interval", "White", "Black", "Nash", *scores, "games", "> next"
        )
        for row, below in zip(self.ratings, [*self.ratings[1:], None], strict=True):
            table.add_row(
                plain(row.agent),
                signed(row.elo) + "*" * row.unbounded,
                "anchor" if row.agent == self.anchor else span(row.low, row.high),
                signed(row.elo_as_white),
                signed(row.elo_as_black),
                f"{row.nash_average:.1%}",
                *([f"{row.score:.1%}", f"{row.raw_score:.1%}"] if scores else []),
                f"{row.games:,}",
                chance(self.chance_better(row.agent, below.agent)) if below else "",
            )
        interval = span(self.white_advantage_low, self.white_advantage_high)
        played = f", {self.new_games:,} of them new" if self.new_games < self.games else ""
        summary = (
            f"{self.games:,} games of {self.game.name}{played}. The anchor is {self.anchor}. "
            f"White's advantage: {signed(self.white_advantage)} Elo ({interval})."
        )
        return Group(table, "", plain(summary), *map(plain, self.notes), *self._group_tables())

    def _group_tables(self) -> Iterator[RenderableType]:
        if not self.groups:
            return
        table = new_table("group", "Elo", "95% interval over seeds", "seeds")
        for row in self.groups:
            interval = "needs two seeds" if row.low is None or row.high is None else span(row.low, row.high)
            table.add_row(plain(row.group), signed(row.elo) + "*" * row.unbounded, interval, str(row.seeds))
        yield from ("", table)
        if self.group_differences:
            yield from ("", *describe_differences("difference", self.group_differences))

    def __repr__(self) -> str:
        return as_text(self)
