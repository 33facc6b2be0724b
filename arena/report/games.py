"""The few games that a page shows, with their positions and what a judge makes of them."""

import collections
from collections.abc import Sequence
from typing import Any

from ...agents import Agent
from ...envs.render import headline
from ..analysis.judging import BLUNDER, brisk_examiner, review
from ..records.record import Record, describe_result
from .tables import Row

SHOWN_GAMES = 6
MAX_SHOWN_ACTIONS = 1500


def worth_showing(sample: Sequence[Record], ranking: list[str]) -> list[Record]:
    """Games of the best agents, each of the usual length for its players and result, in many endings."""
    kinds = collections.defaultdict(list)
    for record in sample:
        if 0 < len(record.actions) <= MAX_SHOWN_ACTIONS:
            kinds[record.white, record.black, record.result].append(record)
    rank = {label: place for place, label in enumerate(ranking)}
    typical = []
    seen = collections.Counter[object]()
    for (*_, result), records in sorted(kinds.items(), key=lambda kind: rank[kind[0][0]] + rank[kind[0][1]]):
        typical.append((seen[result], sorted(records, key=lambda r: len(r.actions))[len(records) // 2]))
        seen[result] += 1
    return [record for _, record in sorted(typical, key=lambda item: item[0])[:SHOWN_GAMES]]


def describe_games(records: Sequence[Record], judge: Agent | None) -> tuple[list[dict[str, Any]], list[Row]]:
    """What the page needs of each game, and the judge's row for each decision."""
    games = [_describe(record) for record in records]
    rows = []
    reviews = review(records, judge, brisk_examiner(judge)) if judge else ()
    for shown, found in zip(games, reviews, strict=False):
        game = found.record.game
        decisions = found.decisions
        states = [position.state for position in found.record.positions()]
        shown["chances"] = [round(float(chance), 4) for chance in found.curve]
        shown["spelt_best"] = [game.spell_action(states[one.ply], one.best) for one in decisions]
        rows += [one._asdict() | {"blunder": one.loss >= BLUNDER} for one in decisions]
    return games, rows


def _describe(record: Record) -> dict[str, Any]:
    game = record.game
    positions = record.positions()
    frames = [
        {
            "board": "".join(game.piece_letters[code] for code in game.encoding.grid.board(position.state)),
            "headline": headline(position),
            "player": position.player,
            "details": game.describe(position.state),
        }
        for position in positions
    ]
    return {
        "white": record.white,
        "black": record.black,
        "result": describe_result(record.result),
        "empty": game.piece_letters[0],
        "actions": record.actions,
        "spelt": list(map(game.spell_action, (position.state for position in positions), record.actions)),
        "dice": record.dice,
        "frames": frames,
    }
