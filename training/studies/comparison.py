"""Comparing the settings of a sweep. Every interval is over seeds, since one run's games share its luck."""

import functools
import itertools
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from ...agents import Agent
from ...agents.baselines import yardstick
from ...agents.loading import Loader
from ...arena import Standings, rate
from ...arena.games.judge import check_judge
from ...arena.games.roster import label_of
from ...arena.outputs import REPORT
from ...arena.report import Row, Tables, changed_rules, check_figures, publish_sweep
from ...arena.stats.seeds import cross_play_interval
from ...arena.terminal import as_text, new_table, plain
from ...envs import Game
from ...runtime.files import PathLike, check_outputs
from ...runtime.notices import notify
from .curves import EloCurves, elo_curves, logged_curves, over_seeds

CURVE_OPPONENTS = 10  # of each checkpoint, which share the games of one pairing of finished runs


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
    standings: list[Standings]  # a tournament for each set of rules that several settings share
    balance: list[Balance]  # if the settings' rules differ, so that Elo cannot compare them all
    tables: Tables = field(default_factory=dict)  # those of the report
    failed: Mapping[str, str] = field(default_factory=dict)  # the settings that are left out, and why

    def to_json(self) -> dict[str, Any]:
        tournaments = [standings.to_json() for standings in self.standings]
        return {
            "groups": [group for tournament in tournaments for group in tournament["groups"]],
            "balance": [asdict(row) for row in self.balance],
            "tournaments": tournaments,
            "tables": self.tables,
            "failed": dict(self.failed),
        }

    def __rich__(self) -> Group:
        parts: list[RenderableType] = list(self.standings)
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


def check_comparison(
    games: Iterable[Game],
    judge: Agent | str | None,
    report: PathLike | None,
    figures: PathLike | None,
    force: bool,
    trust_code: bool,
) -> None:
    """Fail now, rather than after hours of training."""
    check_outputs((report, REPORT), force=force)
    check_figures(figures, force)
    if judge is not None:
        for game in dict.fromkeys(games):
            with Loader(game, trust_code=trust_code).load(judge) as agent:
                check_judge(agent)


def compare(
    runs: Mapping[str, Sequence[PathLike]],
    games_by_setting: Mapping[str, Game],
    root: Path,
    *,
    games: int,
    judge: Agent | str | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    failed: Mapping[str, str],
    **options: Any,
) -> Comparison:
    """The games are kept in ladders in `root`, so none is ever played twice. `options` go to `rate`."""

    anchor = yardstick(min(games_by_setting.values(), key=lambda game: game.perfect_information))

    def play(purpose: str, game: Game, agents: Sequence[str], **changes: Any) -> Standings:
        # Stored games cannot be judged later, so each judge has ladders of its own.
        ending = "" if judge is None else f"-{zlib.crc32(os.fsencode(label_of(judge))):08x}"
        ladder = root / "ladders" / f"{purpose}{ending}.sqlite"
        # The runs are the user's own, and `check_comparison` has vetted the judge.
        fixed: dict[str, Any] = {
            "game": game,
            "games": games,
            "judge": judge,
            "ladder": ladder,
            "trust_code": True,
        }
        if options.get("progress"):
            notify(f"Comparing {len(agents)} players for the {purpose}")
        return rate(agents, **options | fixed | changes)

    def play_checkpoints(game: Game, agents: list[str]) -> Standings:
        few = {"games": max(games // CURVE_OPPONENTS, 2), "opponents": CURVE_OPPONENTS}
        return play("curves", game, [*agents, anchor], anchor=anchor, **few)

    seeds = {name: [label_of(os.fspath(run)) for run in folders] for name, folders in runs.items()}
    by_game: dict[Game, dict[str, list[str]]] = {}
    for name, game in games_by_setting.items():
        by_game.setdefault(game, {})[name] = seeds[name]
    standings = {}
    elos = dict[str, EloCurves]()
    balance = []
    for game, groups in by_game.items():
        players = list(itertools.chain(*groups.values()))
        if len(groups) > 1 or len(by_game) == 1:
            standings[game] = play("settings", game, [*players, anchor], groups=groups, anchor=anchor)
        elos |= elo_curves(groups, functools.partial(play_checkpoints, game), standings.get(game))
    for name, game in games_by_setting.items() if len(by_game) > 1 else ():
        # Two agents are done before a pool of workers has started.
        balance.append(_balance(name, seeds[name], functools.partial(play, "balance", game, workers=1)))

    tournaments = list(standings.values())
    drawn = report is not None or figures is not None
    tables = _tables(tournaments, balance) | {"curves": _curves(seeds, elos, logged=drawn)}
    facts = {
        "settings": len(seeds),
        "runs": sum(map(len, seeds.values())),
        "games": sum(one.games for one in tournaments) + sum(row.games for row in balance),
        "anchor": anchor,
        "judge": judge and label_of(judge),
        "notes": [
            *itertools.starmap(left_out, failed.items()),
            *dict.fromkeys(note for one in tournaments for note in one.notes),
        ],
    }
    return Comparison(tournaments, balance, publish_sweep(tables, game, facts, report, figures), failed)


def _balance(name: str, runs: Sequence[str], play: Callable[[list[str]], Standings]) -> Balance:
    meetings = list(itertools.combinations(range(len(runs)), 2)) or [(0, 0)]
    results = [play([runs[one], runs[other]]).pairings[0] for one, other in meetings]
    white_scores = np.full((len(runs), len(runs)), np.nan)
    for meeting, result in zip(meetings, results, strict=True):
        a, b = meeting if result.a == runs[meeting[0]] else meeting[::-1]
        as_white = result.score_as_white, 1 - result.score_as_black
        white_scores[a, b], white_scores[b, a] = as_white if a != b else (np.mean(as_white),) * 2
    scores = np.nanmean(white_scores, axis=1)
    mean = float(scores.mean())
    low = None
    high = None
    games = sum(result.games for result in results)
    if len(runs) > 1:
        pairs = 0.5 + np.concatenate([result.scores for result in results]) @ (0.5, -0.5)
        raw_pairs = 0.5 + np.concatenate([result.raw_scores for result in results]) @ (0.5, -0.5)
        low, high = cross_play_interval(white_scores, pairs, raw_pairs)
    endings = {e: sum(r.endings[e] for r in results) / games for e in results[0].game.endings}
    length, raw = np.mean([(r.mean_length, r.white_score) for r in results], axis=0).tolist()
    return Balance(name, mean, low, high, scores.tolist(), length, endings, raw, games)


def _tables(tournaments: list[Standings], balance: list[Balance]) -> Tables:
    tables: Tables = {"settings": [], "setting_differences": [], "runs": []}
    for standings in tournaments:
        ratings = {rating.agent: rating for rating in standings.ratings}
        tables["setting_differences"] += [gap._asdict() for gap in standings.group_differences]
        for group in standings.groups:
            setting = {"setting": group.group}
            own = [ratings[agent]._asdict() for agent in group.agents]
            row = {key: getattr(group, key) for key in ("elo", "low", "high", "unbounded", "seeds")}
            row |= {key: float(np.mean([run[key] for run in own])) for key in ("score", "raw_score")}
            tables["settings"].append(setting | {"rules": changed_rules(standings.game)} | row)
            columns = "step", "elo", "low", "high", "unbounded", "score", "raw_score", "games"
            for run in own:
                tables["runs"].append(
                    setting | {"run": Path(run["run"]).name} | {key: run[key] for key in columns}
                )
    flat = [
        {key: value for key, value in asdict(row).items() if key != "endings"}
        | {f"ending_{name}": share for name, share in row.endings.items()}
        for row in balance
    ]
    return tables | {"balance": flat}


def _curves(seeds: Mapping[str, list[str]], elos: Mapping[str, EloCurves], logged: bool) -> list[Row]:
    rows: list[Row] = []
    for name, runs in seeds.items():
        own: list[Row] = []
        if name in elos:
            own += over_seeds([{"elo": curve} for curve in elos[name].runs], *elos[name].games_errors)
        if logged:
            own += over_seeds(list(map(logged_curves, runs)))
        rows += [{"setting": name} | row for row in own]
    return rows
