"""What a rollout holds: compact states, never observation tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from ...envs.layout import Array, deciders_sign

SELF_PLAY = -1


class Games(NamedTuple):
    """The games in progress, one a row. With the weights and a seed, they decide the next rollout."""

    states: Array
    lengths: Array  # decisions so far
    opponents: Array  # the id of a league member, or SELF_PLAY
    learner_sides: Array  # the side that the learner plays against that member
    regular: Array  # from the real start and against one opponent throughout, so its result counts

    def take(self, rows: slice) -> "Games":
        return Games(*(column[rows].copy() for column in self))

    @staticmethod
    def join(parts: Sequence["Games"]) -> "Games":
        return Games(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Rollout:
    """Arrays of shape `(steps, games, ...)`. Values and rewards are White's, whoever decides."""

    states: Array
    actions: Array
    log_probs: Array
    learned: Array
    """False where a frozen opponent decided."""
    values: Array
    """With one more step, for the states that the next rollout starts from."""
    rewards: Array
    endings: Array
    """0 unless the action ended the game."""
    luck: Array
    """How much better for White the dice fell than on average; 0 unless an algorithm fills it."""
    heuristics: Array
    """The heuristic value of the state reached; 0 unless an algorithm fills it."""
    lengths: Array
    """Of the game so far, with this action."""
    regular: Array
    """As in `Games`."""
    reached: Array = field(default_factory=lambda: np.zeros(0))
    """The state that each action led to, before any restart."""
    extras: dict[str, Array] = field(default_factory=dict)
    """What `choose_actions` recorded beside its actions, by name."""

    @property
    def signs(self) -> Array:
        """+1 where White decided, and -1 where Black did. Times this, White's values are the decider's."""
        return deciders_sign(self.states)

    @staticmethod
    def join(parts: Sequence["Rollout"]) -> "Rollout":
        if len(parts) == 1:
            return parts[0]
        columns = (f.name for f in fields(Rollout) if f.name != "extras")
        return Rollout(
            **{name: np.concatenate([getattr(part, name) for part in parts], 1) for name in columns},
            extras={name: join_padded([part.extras[name] for part in parts], 1) for name in parts[0].extras},
        )


class Tally(NamedTuple):
    """The few columns of a rollout that every learner needs of all games."""

    learned: Array
    rewards: Array
    endings: Array
    lengths: Array
    regular: Array

    @staticmethod
    def of(rollout: Rollout) -> "Tally":
        return Tally(*(getattr(rollout, name) for name in Tally._fields))

    @staticmethod
    def join(parts: Sequence["Tally"]) -> "Tally":
        return Tally(*(np.concatenate(columns, 1) for columns in zip(*parts, strict=True)))


def join_padded(parts: Sequence[Array], axis: int) -> Array:
    """What is recorded slot by slot is as wide as each batch's longest legal list, so it gets zeros."""
    shapes = np.array([part.shape for part in parts])
    shape = shapes.max(0)
    shape[axis] = shapes[:, axis].sum()
    joined = np.zeros(shape, np.result_type(*{part.dtype for part in parts}))
    places = np.split(joined, shapes[:-1, axis].cumsum(), axis)
    for place, part in zip(places, parts, strict=True):
        place[tuple(map(slice, part.shape))] = part
    return joined
