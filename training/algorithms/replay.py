"""The replay buffer, which a run stores, and shares out again when its number of learners changes."""

from collections.abc import Sequence

import numpy as np

from ...envs.layout import Array
from ...runtime.errors import InputError
from ...runtime.values import whole_number
from ..selfplay.rollout import join_padded

GROWTH = 1.25  # of the arrays, when they are full and the buffer may hold more

Columns = dict[str, Array]


class ReplayBuffer:
    """The latest rows of some named arrays. As an attribute of a model, it is saved and resumed with it.

    Args:
        capacity: The rows of all learners together, of which each keeps its share. It may be changed later,
            which takes effect at the next `add`.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = whole_number("a replay buffer's capacity", capacity, 1)
        self.learners = 1  # the model sets it
        self._rings: Columns = {}
        self._oldest = 0  # its place in the rings
        self._count = 0

    def __len__(self) -> int:
        """This learner's rows."""
        return self._count

    def __getitem__(self, name: str) -> Array:
        """A copy of one column, the oldest row first."""
        return self._rings[name][self._places(np.arange(self._count))]

    def add(self, **columns: Array) -> None:
        """Append rows. The oldest make room.

        Args:
            **columns: Arrays of shape `(rows, ...)`, under the same names each time. What is recorded slot by
                slot may differ in width from one call to the next, and is padded with zeros.
        """
        columns = {name: np.asarray(column) for name, column in columns.items()}
        self._check(columns)
        limit = max(1, self.capacity // self.learners)
        columns = {name: column[-limit:] for name, column in columns.items()}
        added = _rows_in(columns)
        dropped = max(0, self._count + added - limit)
        self._oldest = int(self._places(np.array(dropped)))
        self._count -= dropped
        self._make_room(columns, self._count + added)
        places = self._places(self._count + np.arange(added))
        for name, column in columns.items():
            self._rings[name][places] = _padded(column, self._rings[name].shape[1:])
        self._count += added

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, ...]:
        """Draw rows evenly, with replacement.

        Args:
            count: How many. An empty buffer gives none.
            rng: The source of randomness.

        Returns:
            An array of shape `(count, ...)` for each column, in the order of `add`.
        """
        places = self._places(rng.integers(self._count, size=count if self._count else 0))
        return tuple(ring[places] for ring in self._rings.values())

    def state_dict(self) -> Columns:
        return {name: self[name] for name in self._rings}

    def load_state_dict(self, columns: Columns) -> None:
        self._rings = {name: np.array(column) for name, column in columns.items()}
        self._oldest = 0
        self._count = _rows_in(columns)

    def _places(self, rows: Array) -> Array:
        return (self._oldest + rows) % max(1, _rows_in(self._rings))

    def _check(self, columns: Columns) -> None:
        shapes = {name: column.shape for name, column in columns.items()}
        if len({shape[:1] for shape in shapes.values()}) != 1 or () in shapes.values():
            raise InputError(f"a replay buffer takes arrays with equally many rows, not the shapes {shapes}")
        held = {name: ring.ndim for name, ring in self._rings.items()}
        if held and held != {name: len(shape) for name, shape in shapes.items()}:
            raise InputError(f"the replay buffer holds columns of the dimensions {held}, and got {shapes}")

    def _make_room(self, columns: Columns, needed: int) -> None:
        rings = self._rings or {name: column[:0] for name, column in columns.items()}
        widths = {name: tuple(map(max, rings[name].shape[1:], columns[name].shape[1:])) for name in rings}
        kinds = {name: np.promote_types(rings[name].dtype, columns[name].dtype) for name in rings}
        fits = all(
            (ring.shape[1:], ring.dtype) == (widths[name], kinds[name]) for name, ring in rings.items()
        )
        if self._rings and fits and needed <= _rows_in(rings):
            return
        kept = self._places(np.arange(self._count))
        for name, ring in rings.items():
            self._rings[name] = np.zeros((int(GROWTH * needed), *widths[name]), kinds[name])
            self._rings[name][: self._count] = _padded(ring[kept], widths[name])
        self._oldest = 0


def share_out(buffers: Sequence[Columns], learners: int) -> list[Columns]:
    """The rows of these learners' buffers, dealt to another number of them. Each gets old and new alike."""
    filled = [columns for columns in buffers if columns]
    if not filled:
        return [{} for _ in range(learners)]
    ages = np.concatenate([np.linspace(1, 0, _rows_in(columns), endpoint=False) for columns in filled])
    order = np.argsort(-ages, kind="stable")
    joined = {name: join_padded([columns[name] for columns in filled], 0) for name in filled[0]}
    return [
        {name: column[order[rank::learners]] for name, column in joined.items()} for rank in range(learners)
    ]


def _rows_in(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _padded(column: Array, widths: tuple[int, ...]) -> Array:
    gaps = [(0, wide - narrow) for wide, narrow in zip(widths, column.shape[1:], strict=True)]
    return column if column.shape[1:] == widths else np.pad(column, [(0, 0), *gaps])
