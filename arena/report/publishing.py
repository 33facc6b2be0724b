"""What goes into the tables, the page and the figures of each kind of result."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...agents import Agent, load_agent
from ...envs import Game
from ...runtime.errors import InputError, TronoWarning
from ...runtime.files import PathLike
from ...runtime.paths import without_absolute_paths
from ..analysis.blunders import Analysis
from ..analysis.explorer import explore
from ..records.record import Record
from ..standings import Standings
from ..stats.pairs import Z95
from . import strategies
from .figures import write_figures
from .games import describe_games, worth_showing
from .names import WIDTH, shorten
from .page import write_page
from .tables import Row, Tables, all_games, result_tables

SAMPLE_GAMES = 1000  # for each agent, to tell its strategy from
MAX_SAMPLE_GAMES = 20_000
MAX_PLOTTED_PLAYERS = 8

_NAME_COLUMNS = ("agent", "player", "group", "curve", "setting", "opening", "a", "b")


def sample_size(agents: int, opponents: int) -> int:
    """How many pairs of each pairing a report wants as records."""
    return math.ceil(min(SAMPLE_GAMES, 2 * MAX_SAMPLE_GAMES / agents) / opponents / 2)


def publish(
    standings: Standings,
    sample: Sequence[Record],
    *,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    judge: Agent | None = None,
    match: Mapping[str, Any] | None = None,
) -> Tables:
    """The tables of a tournament, or of the match whose JSON is `match`. `sample` holds some of the games."""
    game = standings.game
    labels = [rating.agent for rating in standings.ratings]
    sample = [record for record in sample if record.white not in standings.unrated]
    found = standings.to_json()
    compared = [match["a"], match["b"]] if match else labels[:2]
    tables = result_tables(standings) | {"openings": (match or found)["openings"]}
    if sample:
        tables |= strategies.Strategies(labels, sample).tables()
        tables["differences"] = strategies.differences(tables.get("habits", []), *compared)
        tables["explorer"] = _explorer(sample, labels)
    if report is None:
        return _write(tables, game, {"compared": compared}, None, figures)
    shown = worth_showing(sample, labels)
    analyst = judge or (_champion(game) if shown else None)
    games, tables["decisions"] = describe_games(shown, analyst)
    facts = {
        **{key: found[key] for key in found if key not in ("chance_better", "tables", *tables)},
        "match": match,
        "notes": (match or found)["notes"],
        "changed_rules": changed_rules(game),
        "median_length": float(np.median(all_games(standings, "lengths"))),
        "gaps": _gaps(standings, labels),
        "compared": compared,
        "strategy": strategies.SETTINGS,
        "shown": games,
        "analyst": analyst and analyst.label,
    }
    return _write(tables, game, facts, report, figures)


def publish_sweep(
    tables: Tables, game: Game, facts: Mapping[str, Any], report: PathLike | None, figures: PathLike | None
) -> Tables:
    # A setting's name holds only what the sweep varies, so little of it can be spared.
    return _write(tables, game, facts, report, figures, "sweepPage", 2 * WIDTH)


def draw_analysis(figures: PathLike, analysis: Analysis) -> None:
    busiest = sorted(analysis.players, key=lambda row: -row["decisions"])[:MAX_PLOTTED_PLAYERS]
    blunders = {(row["game"], row["ply"] + 1) for row in analysis.blunders}
    tables: Tables = {
        "error_rates": [
            row | {"by": by, "part": str(row[by])}
            for by, rows in (("kind", analysis.kinds), ("phase", analysis.phases))
            for row in rows
            if row["player"] in [player["player"] for player in busiest]
        ],
        "game_curves": [
            {"game": game, "ply": ply, "chance": chance, "blunder": (game, ply) in blunders}
            for game, curve in analysis.curves.items()
            for ply, chance in enumerate(curve)
        ],
    }
    tables = without_absolute_paths(tables, figures)
    write_figures(figures, tables, shorten(_names_in(tables)), {})


def changed_rules(game: Game) -> str:
    return ", ".join(
        f"{key}={value}" for key, value in game.rules.items() if value != game.options[key].default
    )


def _write(
    tables: Tables,
    game: Game,
    facts: Mapping[str, Any],
    report: PathLike | None,
    figures: PathLike | None,
    main: str = "tournamentPage",
    width: int = WIDTH,
) -> Tables:
    tables = {name: rows for name, rows in tables.items() if rows}
    facts = {
        **facts,
        "game": game.name,
        "board": game.encoding.grid.shape,
        "hexagonal": game.encoding.grid.hexagonal,
        "stride": game.encoding.grid.stride,
        "squares": game.encoding.grid.names,
        "marked_squares": dict(game.marked_squares),
    }
    # The caller gets the agents' own labels, and the files, which people share, get no absolute path.
    shared_tables, shared_facts = without_absolute_paths((tables, facts), report or figures)
    anchor = [shared_facts["anchor"]] if "anchor" in shared_facts else []
    short = shorten([*_names_in(shared_tables), *anchor], width)
    if report is not None:
        write_page(report, main, shared_tables | _names_table(short), shared_facts)
    if figures is not None:
        write_figures(figures, shared_tables | _names_table(short), short, shared_facts)
    shown = {
        name: short[without_absolute_paths(name, report or figures)]
        for name in dict.fromkeys(_names_in(tables))
    }
    return tables | _names_table(shown)


def _names_table(short: Mapping[str, str]) -> Tables:
    cut = [{"name": name, "shown_as": form} for name, form in short.items() if form != name]
    return {"names": cut} if cut else {}


def _names_in(tables: Tables) -> Iterable[str]:
    return (row[key] for rows in tables.values() for row in rows for key in _NAME_COLUMNS if row.get(key))


def _explorer(sample: Sequence[Record], labels: list[str]) -> list[Row]:
    """The lines of everyone, whose `agent` is `None`, and then of each agent."""
    games: dict[str | None, list[Record]] = {None: list(sample)} | {label: [] for label in labels}
    for record in sample:
        games[record.white].append(record)
        games[record.black].append(record)
    return [
        {"agent": agent} | row
        for agent, records in games.items()
        for row in (explore(records, player=agent).lines if records else ())
    ]


def _gaps(standings: Standings, labels: list[str]) -> list[list[tuple[float, float]]]:
    """Of each agent and each rated higher: the chance that it is better, and the margin of their gap."""
    margins = (Z95 * standings.difference_errors()).round(2).tolist()
    return [
        [(round(standings.chance_better(a, b), 7), margins[i][j]) for j, b in enumerate(labels[:i])]
        for i, a in enumerate(labels)
    ]


def _champion(game: Game) -> Agent | None:
    """It draws the curves where no judge was named. A game of the user's own has none."""
    try:
        with warnings.catch_warnings(action="ignore", category=TronoWarning):  # of other rules than its own
            return load_agent("champion", game)
    except InputError:
        return None
