"""How the dice of a rollout fell, by the learner's own values."""

from collections.abc import Callable

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from .rollout import Rollout


def measure_luck(game: Game, rollout: Rollout, state_values: Callable[[Array], Array]) -> None:
    """Fill in `rollout.luck`: each roll's value, less the mean over all that could have been rolled."""
    if not game.has_luck:
        return
    states = rollout.states.reshape(-1, game.width)
    reached = rollout.reached.reshape(-1, game.width)
    actions = rollout.actions.ravel()
    actual = np.where(rollout.endings != 0, rollout.rewards, rollout.values[1:]).ravel()
    all_rolled = np.flatnonzero(game.dice_needed(states, actions, check=False))
    for first in range(0, len(all_rolled), game.transitions_at_once):
        rolled = all_rolled[first : first + game.transitions_at_once]
        possible = game.transitions(states[rolled], actions[rolled], check=False)
        decisions = rolled[possible.parents]
        values = actual[decisions]
        differences = np.empty(len(decisions), np.int64)
        _count_differences(possible.states, reached, decisions, differences)
        unseen = np.flatnonzero(differences)
        values[unseen] = state_values(possible.states.take(unseen, 0))
        expected = np.bincount(possible.parents, possible.probabilities * values, len(rolled))
        rollout.luck.flat[rolled] = actual[rolled] - expected


@kernel
def _count_differences(states: Array, reached: Array, decisions: Array, differences: Array) -> None:
    for row in range(len(states)):
        actual = reached[decisions[row]]
        count = 0
        for column in range(len(actual)):
            count += states[row, column] != actual[column]
        differences[row] = count
