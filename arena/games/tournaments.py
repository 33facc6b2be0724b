"""Many agents: a tournament, and one fit of all its results."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...agents.loading import AgentLike
from ...envs import Game, load_game
from ...runtime.errors import InputError, unknown
from ...runtime.files import PathLike, check_outputs
from ...runtime.keywords import keywords_of
from ...runtime.values import positive_number, whole_number
from ..entrant import Entrant
from ..outputs import REPORT
from ..report import check_figures, publish, sample_size
from ..standings import Standings
from ..stats.openings import balance_by_opening
from ..stats.pairs import list_pairings
from .grouping import Groups, gather_groups, group_labels
from .ladder import Ladder
from .referee import Arrangements, Referee, count_pairs
from .roster import list_agents
from .schedule import Schedule

MAX_AGENTS = 2000

_ANCHORS = ("random-v1", "greedy-v1")


@keywords_of(Arrangements)
def rate(
    agents: Iterable[AgentLike] = (),
    *,
    games: int = 200,
    anchor: str | None = None,
    groups: Groups | None = None,
    opponents: int = 20,
    precision: float | None = None,
    ladder: PathLike | None = None,
    **shared: Any,
) -> Standings:
    """Play a tournament, and fit every agent's Elo to all of its games.

    Args:
        agents: Names, paths, `Agent`s or models. `RUN@all` stands for a run's checkpoints.
        games: The games of each pairing.
        anchor: The label of the agent at 0 Elo, or a group's name. By default `random`, `greedy` or the
            earliest checkpoint.
        groups: By a method's name, the labels, names or globs of its runs. Each gets an interval over seeds.
        opponents: With more agents than this, each meets only those that tell most about it.
        precision: Play on until every 95% interval is within so many Elo points.
        ladder: A file that keeps the results, so that only missing games are played. With no agents, all that
            it holds are rated.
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
        The ratings, the best first. They print as a table.
    """
    pairs = count_pairs(games, least=0 if ladder else 1)
    sources = list_agents(agents)
    asked = Arrangements(**shared)
    opponents = whole_number("opponents", opponents, 2)
    if precision is not None and positive_number("precision", precision) < 0.1:
        raise InputError(f"precision must be a number of Elo points from 0.1 up, not {precision!r}")
    if ladder is not None and not sources:
        if any(setting is not None for setting in (precision, asked.openings, asked.record, asked.judge)):
            raise InputError(
                "a ladder alone plays no games; name its agents to use precision, openings, record or judge"
            )
        return _rate_stored(ladder, asked, anchor, groups or {})
    sources, members = gather_groups(sources, groups or {})
    if not 2 <= len(sources) <= MAX_AGENTS:
        raise InputError(f"rating takes from 2 to {MAX_AGENTS} agents, and got {len(sources)}")
    with Referee(sources, asked, ladder) as referee:
        entrants = sorted(referee.enter(sources), key=lambda entrant: entrant.key)
        base = _choose_anchor(entrants, anchor, members)
        if ladder is not None:
            referee.open_ladder(ladder, entrants)
        if asked.published:
            referee.sample_pairs = sample_size(len(entrants), min(opponents, len(entrants) - 1))
        schedule = Schedule(referee, entrants, _place_of(base, entrants, members), pairs)
        if pairs and precision:
            schedule.play_to_precision(precision)
        elif pairs:
            schedule.play_opponents(opponents)
        new = np.concatenate(referee.new_pairs)
        standings = Standings(
            referee.game,
            entrants,
            referee.pairings(entrants),
            base,
            members,
            seed=asked.seed,
            new_games=referee.new_games,
            judge=referee.judge.label if referee.judge else None,
            other_judges=referee.has_other_judges,
            openings=[]
            if asked.openings is None
            else balance_by_opening(referee.game, new, referee.openings),
        )
        if asked.published:
            _complete_sample(referee, entrants)
            standings.tables = referee.publish(standings)
    return standings


def _rate_stored(path: PathLike, asked: Arrangements, anchor: str | None, groups: Groups) -> Standings:
    check_outputs((asked.report, REPORT), inputs=(path,), force=asked.force)
    check_figures(asked.figures, asked.force)
    game = asked.game
    rules = asked.rules or {}
    if isinstance(game, Game):
        rules = {**game.rules, **rules}
        game = game.name
    elif game:
        game = load_game(game).name
    with contextlib.closing(Ladder(path, create=False)) as ladder:
        stored_game, entrants = ladder.browse(game, rules)
        pairings = list_pairings(stored_game, entrants, ladder.read(stored_game))
    members = group_labels([entrant.label for entrant in entrants], groups)
    standings = Standings(stored_game, entrants, pairings, _choose_anchor(entrants, anchor, members), members)
    if asked.published:
        standings.tables = publish(standings, [], report=asked.report, figures=asked.figures)
    return standings


def _choose_anchor(entrants: Sequence[Entrant], label: str | None, groups: Mapping[str, list[str]]) -> str:
    """The agent or the group that is named; or else `random`, `greedy` or the earliest checkpoint."""
    if label is not None:
        known = [*(entrant.label for entrant in entrants), *groups]
        if str(label) not in known:
            raise unknown("anchor", label, known)
        return str(label)
    by_key = {entrant.key: entrant for entrant in entrants}
    earliest = min(entrants, key=lambda entrant: (entrant.step is None, entrant.step, entrant.key))
    return next((by_key[key] for key in _ANCHORS if key in by_key), earliest).label


def _place_of(anchor: str, entrants: Sequence[Entrant], groups: Mapping[str, list[str]]) -> int:
    """In a schedule, its first agent stands for a group."""
    labels = [entrant.label for entrant in entrants]
    return labels.index(anchor if anchor in labels else groups[anchor][0])


def _complete_sample(referee: Referee, entrants: list[Entrant]) -> None:
    """A ladder keeps no moves, so agents that had nothing left to play show their style in extra games."""
    seen = {label for record in referee.sample for label in (record.white, record.black)}
    by_label = {entrant.label: entrant for entrant in entrants}
    referee.exhibit(
        referee.fixture(
            by_label[pairing.a], by_label[pairing.b], min(referee.sample_pairs, len(pairing.pairs))
        )
        for pairing in referee.pairings(entrants)
        if not {pairing.a, pairing.b} <= seen
    )
