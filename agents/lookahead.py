"""The values of actions, from those of the states that they can lead to."""

from collections.abc import Callable

import numpy as np

from ..envs import Game, Legal
from ..envs.actions import NO_ACTION
from ..envs.layout import Array, deciders_sign


def action_values(game: Game, states: Array, legal: Legal, state_values: Callable[[Array], Array]) -> Array:
    """Each legal action's exact mean over its rolls, for whoever decides.

    Args:
        game: One with perfect information.
        states: Shape `(n, width)`.
        legal: Their legal actions.
        state_values: Gives White's values for a batch of states, finished ones too.

    Returns:
        Values in the shape of `legal.actions`, with minus infinity in the unused slots.
    """
    values = np.full(legal.actions.shape, -np.inf)
    signs = deciders_sign(states)
    all_rows, all_slots = np.nonzero(legal.actions != NO_ACTION)
    for first in range(0, len(all_rows), game.transitions_at_once):
        rows = all_rows[first : first + game.transitions_at_once]
        slots = all_slots[first : first + game.transitions_at_once]
        outcomes = game.transitions(states[rows], legal.actions[rows, slots], check=False)
        whites = np.bincount(outcomes.parents, outcomes.probabilities * state_values(outcomes.states))
        values[rows, slots] = whites * signs[rows]
    return values
