"""A judge goes through recorded games: what each decision cost, and what each roll brought."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...agents import Agent
from ...agents.lookahead import action_values
from ...agents.search.lines import Analyst
from ...envs import Game, Position
from ...envs.actions import NO_ACTION
from ...envs.layout import PLAYER, SIDES, Array, deciders_sign, fewer_if_wide
from ...runtime.errors import InputError
from ...runtime.seeds import generator
from ..games.judge import surprises, values_or_results
from ..records.record import Record, replay_all
from .examiner import USUAL_NODES, Examiner

BLUNDER = 0.1  # of the chance of winning
PHASES = ("early", "middle", "late")  # thirds of a game
QUIESCENCE = 4  # actions

_GAMES_AT_ONCE = 32
_DECISIONS_AT_ONCE = 256  # each has dozens of actions, with several outcomes


class Decision(NamedTuple):
    """Chances are those of whoever decided, from 0 to 1, with a draw as a half."""

    game: int  # from 0
    ply: int  # the actions before this one
    player: str  # the label
    side: str
    action: str
    best: str
    chance: float  # before the action
    loss: float  # what the action cost, beside the best
    luck: float  # what its roll brought, beside the mean roll
    kind: str
    phase: str
    choices: int  # legal actions


class Review(NamedTuple):
    record: Record
    curve: list[float]  # White's chance in each position, from the start to the end
    decisions: list[Decision]

    def blunders(self, most: int = 5) -> list[Decision]:
        """The worst first."""
        found = (decision for decision in self.decisions if decision.loss >= BLUNDER)
        return sorted(found, key=lambda decision: -decision.loss)[:most]


class _Verdicts(NamedTuple):
    """A row for each decision, game after game, but for `starts`, which has one for each game."""

    best: Array
    losses: Array
    lucks: Array
    starts: Array  # White's chance
    reached: Array  # White's chance after the decision


def review(records: Iterable[Record], judge: Agent, examiner: Examiner | None = None) -> Iterator[Review]:
    """Each game, as the judge sees it. Only a few are in memory at a time.

    A judge that searches works through an `examiner`, by default one in proportion to its own strength.
    """
    records = iter(records)
    examiner = examiner or (Examiner(judge) if isinstance(judge, Analyst) else None)
    done = 0
    while chunk := list(itertools.islice(records, 1 if examiner else _GAMES_AT_ONCE)):
        if chunk[0].game != judge.game:
            raise InputError(f"the judge {judge.label} plays {judge.game!r}, not {chunk[0].game!r}")
        yield from _review(chunk, judge, examiner, done)
        done += len(chunk)


def brisk_examiner(judge: Agent) -> Examiner | None:
    """For pages, which someone waits for, however strong the judge is."""
    return Examiner(judge, USUAL_NODES) if isinstance(judge, Analyst) else None


def _review(
    records: Sequence[Record], judge: Agent, examiner: Examiner | None, first: int
) -> Iterator[Review]:
    game = judge.game
    _, before, actions, after = replay_all(records)
    if examiner:
        verdicts = _by_search(examiner, records[0], before, after)
    else:
        verdicts = _by_values(judge, records, before, actions, after)
    choices = game.legal(before).counts
    groups = game.action_groups(before, actions)
    group_names = game.action_group_names
    first_row = 0
    for place, record in enumerate(records):
        length = len(record.actions)
        curve = [float(verdicts.starts[place]), *verdicts.reached[first_row : first_row + length].tolist()]
        decisions = []
        for ply, action in enumerate(record.actions):
            row = first_row + ply
            side = before[row, PLAYER]
            decisions.append(
                Decision(
                    game=first + place,
                    ply=ply,
                    player=(record.white, record.black)[side],
                    side=SIDES[side],
                    action=action,
                    best=game.action_name(before[row], int(verdicts.best[row])),
                    chance=1 - curve[ply] if side else curve[ply],
                    loss=float(verdicts.losses[row]),
                    luck=float(verdicts.lucks[row]),
                    kind=group_names[groups[row]],
                    phase=PHASES[len(PHASES) * ply // length],
                    choices=int(choices[row]),
                )
            )
        first_row += length
        yield Review(record, curve, decisions)


def _by_search(examiner: Examiner, record: Record, before: Array, after: Array) -> _Verdicts:
    # Unlike `after`, these are open where a recorded game went on through a draw.
    positions = [record.game.position(state) for state in (*before, *after[-1:])] or [record.start]
    values, best = examiner.examine(positions, list(record.actions))
    chances = (1 + np.array(values)) / 2
    indices = np.array(list(map(Position.action_index, positions, best)), np.int64)
    losses = np.abs(np.diff(chances))
    return _Verdicts(indices, losses, np.zeros(len(best)), chances[:1], chances[1:])


def _by_values(
    judge: Agent, records: Sequence[Record], before: Array, actions: Array, after: Array
) -> _Verdicts:
    best = actions.copy()
    losses, lucks = np.zeros((2, len(actions)))
    at_once = fewer_if_wide(_DECISIONS_AT_ONCE, judge.game.width)
    for start in range(0, len(actions), at_once):
        some = slice(start, start + at_once)
        best[some], losses[some] = _compare(judge, before[some], actions[some])
        lucks[some] = _luck(judge, before[some], actions[some], after[some])
    starts = np.array([record.start.state for record in records])
    return _Verdicts(best, losses, lucks, _chances(judge, starts), _chances(judge, after))


def _compare(judge: Agent, states: Array, chosen: Array) -> tuple[Array, Array]:
    """The best action in each state, and what the chosen one loses beside it."""
    game = judge.game
    legal = game.legal(states).take(slice(None))
    depth = _quiescence(game)
    means = action_values(game, states, legal, lambda reached: _settled(judge, reached, depth))
    losses = (means.max(1) - means[legal.actions == chosen[:, None]]) / 2
    losses[losses < 1e-6] = 0  # rounding
    best = legal.actions[np.arange(len(states)), means.argmax(1)]
    return np.where(losses, best, chosen), losses


def _quiescence(game: Game) -> int:
    """With dice, values weigh an exchange better than a scripted line does. And a random line is noise."""
    return QUIESCENCE if game.has_heuristic and not game.max_dice else 0


def _settled(judge: Agent, states: Array, depth: int) -> Array:
    """Values after a quiescence search, in which each side may stop or act as `greedy` would."""
    game = judge.game
    signs = deciders_sign(states)
    won = game.winning_actions(states) != NO_ACTION
    values = np.where(won, signs, values_or_results(judge, states))
    rows = np.flatnonzero(~won & ~game.finished(states))
    if depth and len(rows):
        actions = game.greedy(states[rows], generator(0, "analysis"))
        after = game.apply(states[rows], actions, check=False)
        stopping = signs[rows] * values[rows]
        acting = signs[rows] * _settled(judge, after, depth - 1)
        values[rows] = signs[rows] * np.maximum(stopping, acting)
    return values


def _luck(judge: Agent, before: Array, actions: Array, after: Array) -> Array:
    outcomes = judge.game.transitions(before, actions, check=False)
    weights = surprises(outcomes, after)
    rows = np.flatnonzero(weights)
    values = values_or_results(judge, outcomes.states[rows])
    sums = np.bincount(outcomes.parents[rows], weights[rows] * values, len(before))
    return sums * deciders_sign(before) / 2 + 0.0  # no -0.0


def _chances(judge: Agent, states: Array) -> Array:
    """Without dice they follow exchanges, as losses do, so a piece is lost when it is left to be taken."""
    if judge.game.max_dice:
        values = values_or_results(judge, states)
    else:
        values = _settled(judge, states, _quiescence(judge.game))
    return (1 + values) / 2
