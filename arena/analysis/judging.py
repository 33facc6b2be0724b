"""A judge goes through recorded games: what each decision cost, and what each roll brought."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...agents import Agent
from ...agents.search.lines import Analyst
from ...envs import Game, Position
from ...envs.actions import NO_ACTION
from ...envs.layout import PLAYER, SIDES, Array, deciders_sign, fewer_if_wide
from ...runtime.errors import InputError
from ...runtime.seeds import generator
from ..games.judge import surprises, values_of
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
        best, losses, lucks, starts, reached = _by_search(examiner, records[0], before, after)
    else:
        best, losses, lucks, starts, reached = _by_values(judge, records, before, actions, after)
    choices = game.legal(before).counts
    groups = game.action_groups(before, actions)
    rows = zip(before, best.tolist(), losses.tolist(), lucks.tolist(), groups, choices.tolist(), strict=True)
    end = 0
    names = game.action_group_names
    for place, record in enumerate(records):
        start = end
        end = end + len(record.actions)
        curve = [float(starts[place]), *reached[start:end].tolist()]
        decisions = []
        for ply, (action, (state, better, loss, luck, group, count)) in enumerate(
            zip(record.actions, rows, strict=False)
        ):
            side = state[PLAYER]
            decisions.append(
                Decision(
                    game=first + place,
                    ply=ply,
                    player=(record.white, record.black)[side],
                    side=SIDES[side],
                    action=action,
                    best=game.action_name(state, better),
                    chance=1 - curve[ply] if side else curve[ply],
                    loss=loss,
                    luck=luck,
                    kind=names[group],
                    phase=PHASES[len(PHASES) * ply // len(record.actions)],
                    choices=count,
                )
            )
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
    rows, slots = np.nonzero(legal.actions != NO_ACTION)
    means = np.full(legal.actions.shape, -np.inf)
    for first in range(0, len(rows), game.transitions_at_once):
        some = slice(first, first + game.transitions_at_once)
        pairs = rows[some], slots[some]
        outcomes = game.transitions(states[rows[some]], legal.actions[pairs], check=False)
        values = _settled(judge, outcomes.states, _quiescence(game))
        whites = np.bincount(outcomes.parents, outcomes.probabilities * values)
        means[pairs] = whites * deciders_sign(states)[rows[some]]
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
    values = np.where(won, signs, _values(judge, states))
    if depth and len(rows := np.flatnonzero(~won & ~game.finished(states))):
        after = game.apply(states[rows], game.greedy(states[rows], generator(0, "analysis")), check=False)
        values[rows] = signs[rows] * np.maximum(
            signs[rows] * values[rows], signs[rows] * _settled(judge, after, depth - 1)
        )
    return values


def _luck(judge: Agent, before: Array, actions: Array, after: Array) -> Array:
    outcomes = judge.game.transitions(before, actions, check=False)
    weights = surprises(outcomes, after)
    rows = np.flatnonzero(weights)
    sums = np.bincount(
        outcomes.parents[rows], weights[rows] * _values(judge, outcomes.states[rows]), len(before)
    )
    return sums * deciders_sign(before) / 2 + 0.0  # no -0.0


def _chances(judge: Agent, states: Array) -> Array:
    """Without dice they follow exchanges, as losses do, so a piece is lost when it is left to be taken."""
    values = (
        _values(judge, states) if judge.game.max_dice else _settled(judge, states, _quiescence(judge.game))
    )
    return (1 + values) / 2


def _values(judge: Agent, states: Array) -> Array:
    return np.where(judge.game.finished(states), judge.game.results(states), values_of(judge, states))
