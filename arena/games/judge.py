"""What a judge says of positions and of rolls."""

import warnings

import numpy as np

from ...agents import Agent, Solution
from ...envs import Transitions
from ...envs.layout import Array
from ...runtime.errors import AgentError, InputError, TronoError, TronoWarning
from ..stats.luck import POWERS

MAX_ROWS = 4096  # in one call of an agent; more would cost a large network memory, and gain no speed


def check_judge(judge: Agent) -> None:
    """Refuse a judge whose values are unfit, before any time is spent."""
    judge.game.require_perfect_information("a judge")
    if type(judge).values is Agent.values and judge.can_forfeit:
        message = f"the judge {judge.label} gives no values, so the game's heuristic value stands in for them"
        warnings.warn(message, TronoWarning, 2)
    start = judge.start if isinstance(judge, Solution) else judge.game.start()
    values_of(judge, start.state[None])


def values_of(judge: Agent, states: Array) -> Array:
    """What White can expect in each state, from -1 to 1."""
    values = np.empty(len(states))
    for start in range(0, len(states), MAX_ROWS):
        some = states[start : start + MAX_ROWS]
        try:
            found = np.asarray(judge.values(some))
        except AgentError as error:  # which would be taken for a player's
            raise InputError(f"the judge cannot be used: {error}") from error
        if found.shape != (len(some),):
            raise InputError(
                f"the judge {judge.label} gave values of shape {found.shape}, not {(len(some),)}"
            )
        finite = np.isfinite(found)
        if not finite.all():
            position = judge.game.format_state(some[finite.argmin()])
            raise InputError(f"the judge {judge.label} gave a value of NaN or infinity in {position!r}")
        values[start : start + MAX_ROWS] = found
    return values.clip(-1, 1)


def values_or_results(judge: Agent, states: Array) -> Array:
    """`values_of`, but a finished game has its result, whatever the judge says."""
    return np.where(judge.game.finished(states), judge.game.results(states), values_of(judge, states))


def surprises(outcomes: Transitions, reached: Array) -> Array:
    """For each outcome of a chance node: whether it came about, less its probability.

    A roll's luck is the sum of these times the outcomes' values, so its mean is zero whatever the values.
    """
    shares = outcomes.probabilities * (outcomes.states == reached[outcomes.parents]).all(1)
    totals = np.bincount(outcomes.parents, shares, len(reached))
    if not totals.all():
        raise TronoError("the game's rules reached a state that its `transitions` do not list")
    return shares / totals[outcomes.parents] - outcomes.probabilities


class Luck:
    """Sums White's luck, in points, in each of some games. Rolls wait until they make a batch."""

    def __init__(self, judge: Agent, games: int) -> None:
        self._judge = judge
        self._sums = np.zeros((games, len(POWERS)))
        self._waiting: list[tuple[Array, ...]] = []
        self._rolls = 0

    def add(self, games: Array, before: Array, actions: Array, after: Array) -> None:
        self._waiting.append((games, before, actions, after))
        self._rolls += len(games)
        if self._rolls >= MAX_ROWS:
            self.sums()

    def sums(self) -> Array:
        if self._rolls:
            games, before, actions, after = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting = []
            self._rolls = 0
            at_once = self._judge.game.transitions_at_once
            for first in range(0, len(games), at_once):
                some = slice(first, first + at_once)
                self._weigh(games[some], before[some], actions[some], after[some])
        return self._sums

    def _weigh(self, games: Array, before: Array, actions: Array, after: Array) -> None:
        outcomes = self._judge.game.transitions(before, actions, check=False)
        weights = surprises(outcomes, after)
        rows = np.flatnonzero(weights)  # a roll with one outcome holds no luck
        # Early on, most games are in the same few states.
        firsts, places = _distinct(outcomes.states[rows])
        values = values_of(self._judge, outcomes.states[rows[firsts]])[places]
        points = weights[rows, None] * values[:, None] ** POWERS / 2
        np.add.at(self._sums, games[outcomes.parents[rows]], points)


def _distinct(states: Array) -> tuple[Array, Array]:
    """The first row of each distinct state, and each row's place among those."""
    keys = states.view(f"V{states.shape[1] * states.itemsize}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
