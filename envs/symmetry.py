"""A game's symmetries: ways to turn or flip the board under which its rules stay the same."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.errors import InputError
from .actions import NO_ACTION, ActionTable, Legal
from .encoding import Encoding
from .layout import NO_SQUARE, PLAYER, Array

MAX_SYMMETRIES = 256


class Symmetry(NamedTuple):
    """`board` turns an array by rank and file, as `np.fliplr` and `np.transpose` do.

    `actions` gives the index that each index becomes. By default an action becomes the one of its kind
    between the turned squares, and one without squares stays.
    """

    name: str
    board: Callable[[Array], Array]
    actions: Sequence[int] | None = None


class Symmetries(ABC):
    """All of a game's. The identity is number 0, and those of `game.symmetries` follow."""

    def __init__(self, indices: Array) -> None:
        """`indices` has the index that each action becomes, by symmetry and side."""
        # It ends in -1, so that NO_ACTION stays as it is.
        self._actions = np.pad(indices.astype(np.int16), [(0, 0), (0, 0), (0, 1)], constant_values=NO_ACTION)

    def __len__(self) -> int:
        return len(self._actions)

    @abstractmethod
    def states(self, states: Array, which: Array) -> Array:
        """Each state under the symmetry of its number."""

    def actions(self, states: Array, actions: Array, which: Array) -> Array:
        """A row of action indices for each state, as they are called in the turned one."""
        return self._actions[which[:, None], states[:, [PLAYER]], actions]

    def legal(self, states: Array, legal: Legal, which: Array) -> Legal:
        """Each action keeps its slot."""
        return Legal(self.actions(states, legal.actions, which), legal.counts)


class DeclaredSymmetries(Symmetries):
    """All that the declared ones generate."""

    def __init__(self, declared: Sequence[Symmetry], encoding: Encoding, actions: ActionTable) -> None:
        self._encoding = encoding
        size = encoding.grid.size
        generators = [_as_permutations(symmetry, encoding, actions) for symmetry in declared]
        group = [(np.arange(size), np.tile(np.arange(len(actions)), (2, 1))), *generators]
        known = {squares.tobytes() + indices.tobytes() for squares, indices in group}
        for squares, indices in group:  # which grows meanwhile
            for then_squares, then_indices in generators:
                both = then_squares[squares], np.take_along_axis(then_indices, indices, 1)
                key = both[0].tobytes() + both[1].tobytes()
                if key not in known:
                    known.add(key)
                    group.append(both)
            if len(group) > MAX_SYMMETRIES:
                raise InputError(f"the symmetries generate more than {MAX_SYMMETRIES}")
        super().__init__(np.array([indices for _, indices in group]))
        self._squares = np.array([[*squares, NO_SQUARE] for squares, _ in group], np.int16)
        self._origins = np.argsort(self._squares[:, :-1], axis=1)

    def states(self, states: Array, which: Array) -> Array:
        """The board and the marks move, and all else stays."""
        grid = self._encoding.grid
        marks = self._encoding.mark_columns
        marks = marks[marks < states.shape[1]]  # a buffer may keep the first columns alone
        turned = states.copy()
        grid.board(turned)[:] = np.take_along_axis(grid.board(states), self._origins[which], 1)
        turned[:, marks] = self._squares[which[:, None], states[:, marks]]
        return turned


def _as_permutations(symmetry: Symmetry, encoding: Encoding, actions: ActionTable) -> tuple[Array, Array]:
    """Where each square goes, and each side's action indices."""
    grid = encoding.grid
    origins = np.asarray(symmetry.board(grid.squares))
    if origins.shape != grid.shape or sorted(origins.flat) != sorted(grid.squares.flat):
        raise InputError(f"the symmetry {symmetry.name!r} does not turn a board of {grid.shape} into itself")
    squares = np.arange(grid.size)
    squares[origins] = grid.squares
    if symmetry.actions is None:
        # An action's squares are as its side sees them.
        return squares, np.array(
            [_turned_actions(symmetry, seen[squares[seen]], actions) for seen in encoding.squares]
        )
    if sorted(symmetry.actions) != list(range(len(actions))):
        raise InputError(f"the actions of the symmetry {symmetry.name!r} must hold each action index once")
    return squares, np.tile(np.array(symmetry.actions, int), (2, 1))


def _turned_actions(symmetry: Symmetry, squares: Array, actions: ActionTable) -> list[int]:
    turned = [*squares.tolist(), NO_SQUARE]
    described = list(
        zip(actions.kinds.tolist(), actions.sources.tolist(), actions.targets.tolist(), strict=True)
    )
    indices = {description: index for index, description in enumerate(described)}
    found = []
    for index, (kind, source, target) in enumerate(described):
        stays = source == target == NO_SQUARE
        found.append(index if stays else indices.get((kind, turned[source], turned[target]), NO_ACTION))
    if sorted(found) != list(range(len(actions))):
        raise InputError(
            f"kinds and squares do not tell what each action becomes under the symmetry {symmetry.name!r}; "
            "give its `actions`"
        )
    return found
