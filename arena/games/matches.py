"""One pairing: is A better than B, by how much, and how sure is that?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from ...agents.agent import Pace
from ...agents.loading import AgentLike
from ...envs.layout import BLACK, WHITE
from ...runtime.errors import InputError
from ...runtime.keywords import keywords_of
from ..entrant import Entrant
from ..notes import caveats, on_luck, on_sweeps
from ..report import sample_size
from ..standings import Standings
from ..stats.elo import Estimates, fit_elo, results_of
from ..stats.luck import without_luck_in_turn
from ..stats.openings import scores_by_opening
from ..stats.pairs import NO_PAIRS, Z95, Pairing, half_points, own_luck
from ..stats.sprt import Sprt, Verdict
from ..terminal import as_text, chance, new_table, percentages, plain, signed, span
from .playout import Played
from .referee import Arrangements, Referee, count_pairs
from .roster import list_agents
from .tasks import split

DEFAULT_GAMES = 1000
MAX_SPRT_GAMES = 200_000
SHOWN_OPENINGS = 20

_SPRT_PACE = Pace(64, 1024)


@dataclass(frozen=True, eq=False, repr=False)
class MatchResult(Pairing):
    """Scores and Elo points are those of `a` against `b`."""

    seed: int | None = 0
    sprt: Sprt | None = None
    verdict: Verdict | None = None
    judge: str | None = None
    openings: list[dict[str, Any]] = field(default_factory=list)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # a report's, if one was asked for

    @property
    def elo(self) -> float:
        """The difference in rating, with White's advantage taken out."""
        return float(self._fit.values[0])

    @property
    def white_advantage(self) -> float:
        return float(self._fit.values[-1])

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must know."""
        notes = caveats([self]) + on_sweeps([self.a] if self.unbounded else [], [self])
        if self.sprt and self.verdict:
            notes.append(_describe_test(self.sprt, self.verdict))
        return notes + on_luck([self], self.judge)

    @property
    def elo_low(self) -> float:
        """The lower end of the 95% interval of `elo`."""
        return self.elo - Z95 * float(self._fit.errors[0])

    @property
    def elo_high(self) -> float:
        return self.elo + Z95 * float(self._fit.errors[0])

    @property
    def elo_as_white(self) -> float:
        return self.elo + self.white_advantage

    @property
    def elo_as_black(self) -> float:
        return self.elo - self.white_advantage

    @property
    def unbounded(self) -> bool:
        """Whether a clean sweep leaves `elo` no measurement."""
        return bool(self._fit.unbounded[0])

    @property
    def rules(self) -> dict[str, Any]:
        return dict(self.game.rules)

    def to_json(self) -> dict[str, Any]:
        names = (
            *("chance_better", "elo", "elo_low", "elo_high", "elo_as_white", "elo_as_black", "unbounded"),
            *("white_advantage", "notes", "rules", "seed", "judge", "openings", "tables"),
        )
        return {
            **super().to_json(),
            **{name: getattr(self, name) for name in names},
            "sprt": self.sprt and self.verdict and self.sprt.to_json(self.verdict),
            "game": self.game.name,
        }

    @cached_property
    def _fit(self) -> Estimates:
        return fit_elo(results_of([self.a, self.b], [self]), anchor=1)

    def __rich__(self) -> Group:
        raw = ["raw score"] if self.judged_games else []
        table = new_table("", "score", "95% interval", *raw, "Elo", "95% interval")
        for name, score, side, colour in (
            ("overall", self.score, None, 0),
            ("as White", self.score_as_white, WHITE, 1),
            ("as Black", self.score_as_black, BLACK, -1),
        ):
            weights = np.array([1, 0, colour])
            lucky = self.raw_scores if side is None else self.raw_scores[:, side]
            elo = weights @ self._fit.values
            margin = Z95 * np.sqrt(weights @ self._fit.covariance @ weights)
            flag = "*" * bool(self.unbounded and (not colour or score in (0, 1)))
            cells = f"{score:.1%}", percentages(*self.interval(side)), *(f"{lucky.mean():.1%}" for _ in raw)
            table.add_row(name, *cells, signed(elo) + flag, span(elo - margin, elo + margin))
        endings = ", ".join(
            f"{name} {count / self.games:.1%}" for name, count in self.endings.items() if count
        )
        lines = (
            f"Won {self.wins:,}, drew {self.draws:,}, lost {self.losses:,}. "
            f"The chance that {self.a} is better: {chance(self.chance_better)}.",
            f"White scored {self.white_score:.1%}. Allowing for the gap between the players, "
            f"being White is worth {signed(self.white_advantage)} Elo.",
            f"Endings: {endings}. A game had {self.mean_length:.0f} decisions on average.",
        )
        title = plain(f"{self.a} against {self.b}: {self.games:,} games of {self.game.name}", "bold")
        return Group(title, "", table, "", *map(plain, (*lines, *self.notes)), *self._opening_table())

    def _opening_table(self) -> Iterator[RenderableType]:
        rows = self.openings
        if not rows:
            return
        table = new_table("opening", "games", "score", "95% interval", "White's score")
        half = SHOWN_OPENINGS // 2
        for row in rows if len(rows) <= SHOWN_OPENINGS else rows[:half] + rows[-half:]:
            score = f"{row['score']:.1%}"
            interval = percentages(row["low"], row["high"])
            table.add_row(
                plain(row["opening"]), f"{row['games']:,}", score, interval, f"{row['white_score']:.1%}"
            )
        yield from ("", table)
        if len(rows) > SHOWN_OPENINGS:
            yield f"These are the best and the worst {half} of {len(rows):,} openings; --json has them all."

    def __repr__(self) -> str:
        return as_text(self)


@keywords_of(Arrangements)
def match(
    a: AgentLike, b: AgentLike, *, games: int | None = None, sprt: Sprt | bool = False, **shared: Any
) -> MatchResult:
    """Play two agents, in pairs of games with the colours swapped and the same dice.

    Args:
        a: The agent whose score is given: a name, a path, an `Agent` or a model.
        b: Its opponent.
        games: By default 1,000. With `sprt` it is a limit, by default 200,000.
        sprt: Stop as soon as a sequential test has a verdict. `True` tests 0 against 10 Elo.
        game: The game, or its name. By default it is the checkpoints' own, or else Throne.
        rules: Rule options on top of the game's.
        seed: Fixes the dice and the agents' choices, whatever the number of workers.
        judge: An agent whose values take the luck of the dice out of the scores.
        openings: A file of positions, or of PGN, from which the games start.
        record: A file to write the games to, as JSON Lines, or as PGN if it ends in `.pgn`.
        report: An HTML file to write a report to.
        figures: A folder for plots, as PDF and PNG.
        force: Let an output replace earlier work.
        tables: Add the report's tables to the result, without writing it.
        forfeit: Score a crash, a hang or an illegal action as a loss, and play on.
        workers: The processes to play in.
        ray: The address of a Ray cluster, or `"local"`.
        device: Where networks run.
        trust_code: Let a stored agent run the code that it names.
        progress: Show progress on standard error.

    Returns:
        The score and the Elo of `a`, with their intervals. It prints as a table.
    """
    test = sprt if isinstance(sprt, Sprt) else Sprt() if sprt else None
    pairs = count_pairs((MAX_SPRT_GAMES if test else DEFAULT_GAMES) if games is None else games)
    agents = list_agents([a, b])
    if len(agents) != 2:
        raise InputError(f"a match is between two agents, and these names stand for {len(agents)}")
    asked = Arrangements(**shared)
    verdict = None
    with Referee(agents, asked) as referee:
        one, other = referee.enter(agents)
        referee.sample_pairs = sample_size(2, 1) if asked.published else 0
        if test:
            verdict = _play_test(referee, one, other, pairs, test)
        else:
            referee.play([referee.fixture(one, other, pairs)])
        (pairing,) = referee.pairings([one, other])
        judge = referee.judge.label if referee.judge else None
        openings = [] if asked.openings is None else scores_by_opening(pairing, referee.openings)
        result = MatchResult(
            referee.game, pairing.a, pairing.b, pairing.pairs, asked.seed, test, verdict, judge, openings
        )
        if not asked.published:
            return result
        standings = Standings(
            referee.game, [one, other], [pairing], other.label, seed=asked.seed, judge=judge
        )
        return replace(result, tables=referee.publish(standings, result.to_json()))


def _play_test(referee: Referee, one: Entrant, other: Entrant, most: int, test: Sprt) -> Verdict:
    """Games come in growing batches. Those beyond the pair that decides the test do not count."""
    fixture = referee.fixture(one, other, most)
    pairs = NO_PAIRS
    sizes = map(min, fixture.pace, _SPRT_PACE)
    for result in referee.run([part] for part in split(fixture, *sizes)):
        if result.fault:
            referee.keep(result)  # which raises
        ((keys, new, records, numbers),) = result.played
        known = len(pairs)
        pairs = np.concatenate([pairs, new])
        points = half_points(pairs) / 2
        if pairs["judged"].any():
            points = without_luck_in_turn(points, own_luck(pairs))
        scores = points.mean(1)
        fresh = np.zeros(len(pairs), np.bool_)  # not a repeat of an earlier pair
        fresh[np.unique(pairs["digest"], return_index=True)[1]] = True
        verdict = test.judge(scores if fixture.first is one else 1 - scores, fresh)
        needed = verdict.pairs - known
        counted = Played(keys, new[:needed], records[: 2 * needed], numbers[: 2 * needed])
        referee.keep(result._replace(played=[counted]))
        only_repeats = len(new) >= _SPRT_PACE.least and not fresh[known:].any()
        if verdict.accepted or only_repeats:
            break
    return verdict


def _describe_test(test: Sprt, verdict: Verdict) -> str:
    low, high = test.scores
    lower, upper = test.bounds
    said = {
        "H0": f"accepts H0, a score of {low:.1%} or less, and rejects {high:.1%}",
        "H1": f"accepts H1, a score of {high:.1%} or more, and rejects {low:.1%}",
        None: f"is undecided between scores of {low:.1%} and {high:.1%}",
    }
    return f"The SPRT {said[verdict.accepted]} (LLR {verdict.llr:.2f}; bounds {lower:.2f} and {upper:.2f})."
