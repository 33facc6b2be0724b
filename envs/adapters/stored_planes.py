"""The observations of a game from another library, which each state holds whole."""

import math

import numpy as np

from ..encoding import Encoding, View
from ..grid import MAX_SIDE
from ..layout import PLAYER, SQUARES, STATE_DTYPE, Array

ALIGNMENT = 4  # columns, so that numbers of any size can be read in place


def aligned(columns: int) -> int:
    return -(-columns // ALIGNMENT) * ALIGNMENT


class StoredPlanes(Encoding):
    """The library's observation for whoever decides, as `(rows, columns, planes)`, from column `first` on.

    One that is the same for both players gets the plane `is_black`, since it need not say who decides.
    """

    signed = True

    def __init__(
        self, own_shape: tuple[int, ...], dtype: type, first: int, *, planes_first: bool, same_for_both: bool
    ) -> None:
        super().__init__(mirror=False)
        self.own_shape = own_shape
        self.dtype = np.dtype(dtype)
        self.same_for_both = same_for_both
        self.planes_first = planes_first and len(own_shape) in (2, 3)
        rows, columns, self.own_planes = _as_image(own_shape, self.planes_first)
        self.names = (
            *(f"plane_{number}" for number in range(self.own_planes)),
            *["is_black"] * same_for_both,
        )
        self.shape = (rows, columns, len(self.names))
        self.num_scalars = math.prod(self.shape)
        size = self.num_scalars * self.dtype.itemsize
        self.span = slice(first, first + aligned(-(-size // np.dtype(STATE_DTYPE).itemsize)))

    @property
    def has_board(self) -> bool:
        return min(self.shape[:2]) > 1 and max(self.shape[:2]) <= MAX_SIDE

    def stored(self, states: Array) -> Array:
        """A view of the observations in `states`."""
        flat = states[:, self.span].view(self.dtype)[:, : self.num_scalars]
        return flat.reshape(len(states), *self.shape)

    def fill(self, observations: Array, own: Array, sides: Array) -> None:
        """Write the library's observations, made by `sides`, into ours."""
        count = len(observations)
        rows, columns, _ = self.shape
        if self.planes_first:
            own = own.reshape(count, self.own_planes, rows, columns).transpose(0, 2, 3, 1)
        observations[..., : self.own_planes] = own.reshape(count, rows, columns, self.own_planes)
        if self.same_for_both:
            observations[..., -1] = sides[:, None, None]

    def own(self, states: Array) -> Array:
        """The observations as the library gives them."""
        planes = self.observe(states)[..., : self.own_planes]
        planes = planes.transpose(0, 3, 1, 2) if self.planes_first else planes
        return np.ascontiguousarray(planes).reshape(len(states), *self.own_shape)

    def observe(self, states: Array, observers: Array | None = None) -> Array:
        assert observers is None, "only the game can ask its library for the other side's"
        return self.stored(states).astype(np.float32)

    def view(self, states: Array) -> View:
        count = len(states)
        scalars = self.observe(states).reshape(count, self.num_scalars)
        return View(np.zeros((count, SQUARES), np.uint8), np.zeros((count, 0), np.int16), scalars)

    def decode(self, observations: Array, states: Array) -> None:
        self.stored(states)[:] = observations
        if self.same_for_both:
            states[:, PLAYER] = observations[:, 0, 0, -1] > 0.5

    def same_planes(self, other: Encoding) -> bool:
        """Planes without names cannot be told to mean the same, and another game stores them elsewhere."""
        return other is self


def _as_image(shape: tuple[int, ...], planes_first: bool) -> tuple[int, int, int]:
    match shape:
        case (planes, rows, columns) if planes_first:
            return rows, columns, planes
        case (planes, columns) if planes_first:
            return 1, columns, planes
        case (rows, columns, planes):
            return rows, columns, planes
        case (rows, columns):
            return rows, columns, 1
    return 1, 1, math.prod(shape)
