"""Rolling dice: the usual ones, and those with odds of their own."""

from typing import NamedTuple

import numpy as np

from .layout import DIE_FACES, Array

MAX_FACES = 32_767
MAX_ROLLS = 1_000_000  # of one action, that are ever listed

# Lemire's way from a random byte to a die, which is NumPy's.
_FACES = bytes(1 + byte * DIE_FACES // 256 for byte in range(256))
_UNFAIR_BYTES = bytes(byte for byte in range(256) if byte * DIE_FACES % 256 < 256 % DIE_FACES)


class Rolls(NamedTuple):
    """Every way in which the dice of a batch of actions can fall. Those of one action are adjacent."""

    parents: Array  # (m,) the row of the batch that each comes from, ascending
    weights: Array  # (m,) float64, in proportion to the probabilities among those of one parent
    dice: Array  # (m, max_dice), with ones for those that are not rolled


def roll_dice(count: int, dice: int, rng: np.random.Generator) -> Array:
    if count != 1:
        return rng.integers(1, DIE_FACES + 1, (count, dice), np.int8)
    # The same dice from the same bits. Calling NumPy for them would be a quarter of a single game's step.
    source, faces = rng.bit_generator.ctypes, b""
    while len(faces) < dice:
        faces += source.next_uint32(source.state).to_bytes(4, "little").translate(_FACES, _UNFAIR_BYTES)
    return np.array([list(faces[:dice])], np.int8)


def faces_drawn(odds: Array, draws: Array) -> Array:
    """For each row of weights, the face at which its running sum passes the share `draws` of the whole."""
    sums = odds.cumsum(1, dtype=np.float64)
    totals = sums[:, -1:]
    marks = np.minimum(
        draws[:, None] * totals, np.nextafter(totals, 0)
    )  # rounding must not pass the last face
    return 1 + (sums > marks).argmax(1)
