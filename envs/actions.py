"""A game's table of actions, and the lists of those that are legal in a batch of states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.compile.kernels import kernel
from .layout import NO_SQUARE, Array

NO_ACTION = -1


class Action(NamedTuple):
    """One action index. Its squares are as the deciding side sees them, so mirrored for Black."""

    names: tuple[str, str] | None  # for White and for Black; None if no position ever allows it
    kind: str
    source: int = NO_SQUARE
    target: int = NO_SQUARE


class ActionTable:
    """What each action index means. Networks, reports and frontends read it in place of the rules."""

    def __init__(self, actions: Sequence[Action]) -> None:
        self.names = tuple(tuple(a.names[side] if a.names else None for a in actions) for side in range(2))
        self.indices = tuple({name: i for i, name in enumerate(names) if name} for names in self.names)
        self.kind_names = tuple(dict.fromkeys(action.kind for action in actions))
        self.kinds = np.array([self.kind_names.index(action.kind) for action in actions], np.int16)
        self.sources = np.array([action.source for action in actions], np.int16)
        self.targets = np.array([action.target for action in actions], np.int16)

    def __len__(self) -> int:
        return len(self.kinds)


class Legal(NamedTuple):
    """The legal actions of a batch: row `i` of `actions` holds `counts[i]` indices, then -1s."""

    actions: Array
    """Shape `(n, width)`, int16, in no promised order."""
    counts: Array
    """Shape `(n,)`, int16."""

    @classmethod
    def from_mask(cls, masks: Array) -> "Legal":
        rows, actions = np.nonzero(masks)
        counts = np.bincount(rows, minlength=len(masks))
        lists = np.full((len(masks), counts.max(initial=1)), NO_ACTION, np.int16)
        lists[rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]] = actions
        return cls(lists, counts.astype(np.int16))

    def mask(self, num_actions: int) -> Array:
        """The same lists as a dense mask.

        Args:
            num_actions: `len(game.actions)`.

        Returns:
            An `int8` array of shape `(n, num_actions)`.
        """
        masks = np.zeros((len(self.counts), num_actions), np.int8)
        _fill_masks(self.actions, self.counts, masks)
        return masks

    def spread(self, values: Array, num_actions: int) -> Array:
        """Turn values that are given slot by slot into values by action index.

        Args:
            values: Of the shape of `actions`.
            num_actions: `len(game.actions)`.

        Returns:
            Shape `(n, num_actions)`, with 0 for illegal actions.
        """
        rows, slots = np.nonzero(self.actions != NO_ACTION)
        dense = np.zeros((len(self.counts), num_actions), values.dtype)
        dense[rows, self.actions[rows, slots]] = values[rows, slots]
        return dense

    def allows(self, actions: Array) -> Array:
        """For each row, whether its entry of `actions` is legal."""
        allowed = np.zeros(len(self.counts), np.bool_)
        _find(self.actions, self.counts, np.require(actions, np.int64, ("C", "W")), allowed)
        return allowed

    def sample(self, rng: np.random.Generator) -> Array:
        """Draw a legal action for each row, uniformly.

        Args:
            rng: The source of randomness.

        Returns:
            Action indices of shape `(n,)`.
        """
        slots = (rng.random(len(self.counts)) * self.counts).astype(np.intp)
        return self.actions[np.arange(len(slots)), slots].astype(np.int64)

    def take(self, rows: Array | slice) -> "Legal":
        """Some of the rows, no wider than their longest list."""
        counts = self.counts[rows]
        return Legal(np.ascontiguousarray(self.actions[rows, : counts.max(initial=1)]), counts)


@kernel
def _fill_masks(lists: Array, counts: Array, masks: Array) -> None:
    for row in range(len(counts)):
        for slot in range(counts[row]):
            masks[row, lists[row, slot]] = 1


@kernel
def _find(lists: Array, counts: Array, actions: Array, allowed: Array) -> None:
    for row in range(len(counts)):
        found = False
        for slot in range(counts[row]):
            found |= lists[row, slot] == actions[row]
        allowed[row] = found
