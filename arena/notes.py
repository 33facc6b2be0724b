"""Sentences that a reader of results must know, in one wording for matches, tournaments and reports."""

import collections
from collections.abc import Sequence

from ..agents.loading import champions
from .stats.pairs import Pairing, half_points


def caveats(pairings: Sequence[Pairing]) -> list[str]:
    """On repeated and forfeited games, if there are enough to matter."""
    notes = []
    repeating = [pairing for pairing in pairings if pairing.worth < 0.9]
    if repeating:
        games = sum(p.games for p in repeating)
        distinct = sum(p.distinct_games for p in repeating)
        whose = (
            f"{repeating[0].a} and {repeating[0].b}" if len(repeating) == 1 else f"{len(repeating)} pairings"
        )
        notes.append(
            f"Only {distinct:,} of the {games:,} games of {whose} are no repeats, and the intervals count "
            "only those. Vary the games with --openings."
        )
    forfeits = collections.Counter[str]()
    for pairing in pairings:
        lost = half_points(pairing.pairs)[pairing.pairs["endings"] == 0] == 0
        forfeits.update({pairing.a: int(lost.sum()), pairing.b: int((~lost).sum())})
    return notes + [f"Games that {label} lost by forfeit: {n:,}." for label, n in forfeits.items() if n]


def on_sweeps(unbounded: Sequence[str], pairings: Sequence[Pairing]) -> list[str]:
    """Why these agents' ratings are no measurements."""
    if not unbounded:
        return []
    who = ", ".join(unbounded) if len(unbounded) < 5 else f"{len(unbounded)} agents"
    swept = any(pairing.raw_score in (0, 1) for pairing in pairings)
    cause = "Clean sweeps leave" if swept else "A score of 0% or 100% with one colour leaves"
    return [
        f"* {cause} no finite best rating for {who}. "
        "The figures count one added draw, so the true gaps may be far larger."
    ]


def on_luck(pairings: Sequence[Pairing], judge: str | None, other_judges: bool = False) -> list[str]:
    """How much luck has been taken out, or how to have that done."""
    game = pairings[0].game
    games = sum(pairing.games for pairing in pairings)
    judged = sum(pairing.judged_games for pairing in pairings)
    if not game.has_luck:
        return [f"There are no dice in {game.name}, so the judge changes nothing."] if judge else []
    if not judged and judge:
        return ["The judge saw none of these games, so their luck is still in. Add some with more --games."]
    if not judged:
        example = "champion or another agent" if champions(game) else "and a trained agent"
        return [f"To take the luck of the dice out, and need fewer games, add --judge {example}."]
    which = f"{judged:,} of the {games:,} games" if judged < games else "the scores and ratings"
    worth = 1 / (sum(pairing.games * pairing.noise for pairing in pairings) / games)
    by = f" by the judge {judge}" if judge else ""
    if other_judges:
        by = f", each by the judge that it was played under, which was not always {judge}"
    return [f"Luck is taken out of {which}{by}. That makes a game worth about {worth:.1f} raw ones."]
