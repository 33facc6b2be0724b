"""Comparing the settings of a sweep. Every interval is over seeds, since one run's games share its luck."""

import functools
import itertools
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agents import Agent
from ...agents.baselines import default_anchor
from ...agents.loading import Loader
from ...arena import Standings, rate
from ...arena.games.judge import check_judge
from ...arena.games.roster import label_of
from ...arena.outputs import REPORT
from ...arena.report import Row, Tables, changed_rules, check_figures, publish_sweep
from ...arena.report.paper import check_tables, write_tables
from ...arena.stats.groups import GroupDifference
from ...arena.stats.seeds import cross_play_interval
from ...envs import Game
from ...runtime.errors import InputError
from ...runtime.files import PathLike, check_outputs
from ...runtime.notices import notify
from .comparison import Balance, Comparison, left_out
from .curves import EloCurves, elo_curves, logged_curves, over_seeds
from .effects import main_effects
from .grid import Setting, matching

CURVE_OPPONENTS = 10  # of each checkpoint, which share the games of one pairing of finished runs


class Candidate(NamedTuple):
    setting: Setting
    game: Game
    folders: list[Path]  # of its runs, by seed


class Terms(NamedTuple):
    """What the user asks of a comparison. `sweep` explains each."""

    games: int
    judge: Agent | str | None
    anchor: Agent | str | None
    anchors_a_setting: bool
    report: PathLike | None
    figures: PathLike | None
    csv: PathLike | None
    latex: PathLike | None


def check_comparison(candidates: Sequence[Candidate], terms: Terms, force: bool, trust_code: bool) -> None:
    """Fail now, rather than after hours of training."""
    check_outputs((terms.report, REPORT), force=force)
    check_figures(terms.figures, force)
    check_tables(terms.csv, terms.latex, force)
    for game, rivals in _by_game(candidates).items():
        loader = Loader(game, trust_code=trust_code)
        if terms.judge is not None:
            with loader.load(terms.judge) as agent:
                check_judge(agent)
        example = rivals[0].setting.name
        if terms.anchors_a_setting and len(rivals) == 1:
            raise InputError(
                f"the anchor cannot be a setting, since {example} shares its rules with no other"
            )
        if terms.anchors_a_setting and not _baseline(terms.anchor, rivals):
            raise InputError(f"the anchor {terms.anchor} must name just one setting, as {example} does")
        if terms.anchor is not None and not terms.anchors_a_setting:
            try:
                loader.load(terms.anchor).close()
            except InputError as error:
                raise InputError(
                    f"the anchor is no setting, as {example} is, and no agent: {error}"
                ) from None


def compare(
    candidates: Sequence[Candidate],
    terms: Terms,
    root: Path,
    failed: Mapping[str, str],
    options: dict[str, Any],
) -> Comparison:
    """The games are kept in ladders in `root`, so none is ever played twice. `options` go to `rate`."""
    judge = terms.judge
    by_game = _by_game(candidates)
    seeds = {one.setting.label: [label_of(os.fspath(run)) for run in one.folders] for one in candidates}
    outsider: Agent | str = default_anchor(min(by_game, key=lambda game: game.perfect_information))
    if terms.anchor is not None and not terms.anchors_a_setting:
        outsider = terms.anchor

    def play(purpose: str, game: Game, agents: Sequence[Agent | str], **changes: Any) -> Standings:
        # Stored games cannot be judged later, so each judge has ladders of its own.
        ending = "" if judge is None else f"-{zlib.crc32(os.fsencode(label_of(judge))):08x}"
        fixed: dict[str, Any] = {
            "game": game,
            "games": terms.games,
            "judge": judge,
            "ladder": root / "ladders" / f"{purpose}{ending}.sqlite",
            "trust_code": True,  # the runs are the user's own, and `check_comparison` has vetted the rest
        }
        if options.get("progress"):
            notify(f"Comparing {len(agents)} players for the {purpose}")
        return rate(agents, **options | fixed | changes)

    def play_checkpoints(game: Game, agents: list[str]) -> Standings:
        few = {"games": max(terms.games // CURVE_OPPONENTS, 2), "opponents": CURVE_OPPONENTS}
        return play("curves", game, [*agents, outsider], anchor=label_of(outsider), **few)

    tournaments = []
    effects = []
    elos = dict[str, EloCurves]()
    for game, rivals in by_game.items():
        groups = {one.setting.label: seeds[one.setting.label] for one in rivals}
        standings = None
        if len(rivals) > 1 or len(by_game) == 1:
            baseline = _baseline(terms.anchor, rivals)  # none if its runs have failed
            anchor = baseline.label if baseline else label_of(outsider)
            players = [*itertools.chain(*groups.values()), outsider]
            standings = play("settings", game, players, groups=groups, anchor=anchor)
            tournaments.append(standings)
            effects.append(main_effects(standings, [one.setting for one in rivals], seeds, baseline))
        elos |= elo_curves(groups, functools.partial(play_checkpoints, game), standings)
    balance = []
    for candidate in candidates if len(by_game) > 1 else ():
        label = candidate.setting.label
        # Two agents are done before a pool of workers has started.
        play_two = functools.partial(play, "balance", candidate.game, workers=1)
        balance.append(_balance(label, seeds[label], play_two))

    is_logged = any(output is not None for output in (terms.report, terms.figures, terms.csv))
    tables = _tables(tournaments, effects, balance) | {"curves": _curves(seeds, elos, is_logged)}
    anchors = dict.fromkeys(standings.anchor for standings in tournaments) or [label_of(outsider)]
    facts = {
        "settings": len(seeds),
        "runs": sum(map(len, seeds.values())),
        "games": sum(one.games for one in tournaments) + sum(row.games for row in balance),
        "anchor": " or ".join(anchors),
        "baselines": [anchor for anchor in anchors if anchor in seeds],
        "judge": judge and label_of(judge),
        "notes": [
            *itertools.starmap(left_out, failed.items()),
            *dict.fromkeys(note for one in tournaments for note in one.notes),
        ],
    }
    tables = publish_sweep(tables, game, facts, terms.report, terms.figures)
    write_tables(tables, terms.csv, terms.latex)
    return Comparison(tournaments, list(itertools.chain(*effects)), balance, tables, failed)


def _by_game(candidates: Sequence[Candidate]) -> dict[Game, list[Candidate]]:
    by_game: dict[Game, list[Candidate]] = {}
    for candidate in candidates:
        by_game.setdefault(candidate.game, []).append(candidate)
    return by_game


def _baseline(anchor: Agent | str | None, rivals: Sequence[Candidate]) -> Setting | None:
    found = matching(anchor, [one.setting for one in rivals]) if isinstance(anchor, str) else []
    return found[0] if len(found) == 1 else None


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


def _tables(
    tournaments: list[Standings], effects: list[list[GroupDifference]], balance: list[Balance]
) -> Tables:
    tables: Tables = {"settings": [], "setting_differences": [], "main_effects": [], "runs": []}
    for standings, own_effects in zip(tournaments, effects, strict=True):
        rules = {"rules": changed_rules(standings.game)}
        ratings = {rating.agent: rating for rating in standings.ratings}
        tables["setting_differences"] += [gap._asdict() | rules for gap in standings.group_differences]
        tables["main_effects"] += [effect._asdict() | rules for effect in own_effects]
        for group in standings.groups:
            setting = {"setting": group.group}
            own = [ratings[agent]._asdict() for agent in group.agents]
            row = {key: getattr(group, key) for key in ("elo", "low", "high", "unbounded", "seeds")}
            row |= {key: float(np.mean([run[key] for run in own])) for key in ("score", "raw_score")}
            tables["settings"].append(setting | rules | row)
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
