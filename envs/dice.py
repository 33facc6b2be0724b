"""The part of the game contract that rolls dice: the usual ones, and those with odds of their own."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.errors import InputError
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


class Dice(ABC):
    """A base of `Game`."""

    name: ClassVar[str]
    max_dice: ClassVar[int] = 0  # the most dice that one action rolls
    die_faces: ClassVar[int] = DIE_FACES  # a die is any draw of a number from 1 to this, such as a card

    @abstractmethod
    def format_state(self, state: Array) -> str: ...

    @abstractmethod
    def action_name(self, state: Array, index: int) -> str: ...

    # What a game may write.

    def _dice_needed(self, states: Array, actions: Array) -> Array:
        return np.full(len(states), self.max_dice, np.int64)

    def _odds(self, states: Array, actions: Array, dice: Array) -> Array:
        """The next die's weights, of shape `(n, die_faces)`. `dice` are those that were rolled before it."""
        return np.ones((len(states), self.die_faces))

    # What callers use.

    @cached_property
    def fair_dice(self) -> bool:
        """Whether every face is always as likely as any other."""
        return type(self)._odds is Dice._odds

    @cached_property
    def dice_dtype(self) -> type[np.integer]:
        return np.int8 if self.die_faces == DIE_FACES else np.int16

    def roll(self, count: int, rng: np.random.Generator) -> Array:
        """Roll enough dice for any actions.

        Args:
            count: The number of actions.
            rng: The source of randomness.

        Returns:
            Shape `(count, max_dice)`. Where the odds depend on the state, these are draws from 0 to 1, which
            `apply` or `settle` turns into faces.
        """
        if not self.fair_dice:
            return rng.random((count, self.max_dice))
        if self.die_faces == DIE_FACES:
            return roll_dice(count, self.max_dice, rng)
        return rng.integers(1, self.die_faces, (count, self.max_dice), self.dice_dtype, endpoint=True)

    def settle(self, states: Array, actions: Array, rolls: Array) -> Array:
        """The faces that `rolls`, as `roll` gives them, show for these legal actions."""
        if self.fair_dice or rolls.dtype.kind != "f":
            return np.require(rolls, self.dice_dtype, ("C", "W"))
        dice = np.ones(rolls.shape, self.dice_dtype)
        needed = self._dice_needed(states, actions)
        for die in range(needed.max(initial=0)):
            rows = np.flatnonzero(needed > die)
            odds = self._checked_odds(states[rows], actions[rows], dice[rows, :die])
            dice[rows, die] = faces_drawn(odds, rolls[rows, die])
        return dice

    def all_rolls(self, states: Array, actions: Array) -> Rolls:
        """Every roll that these legal actions can have. The last die turns fastest."""
        needed = self._dice_needed(states, actions).astype(int)
        if self.fair_dice and self.die_faces ** int(needed.max(initial=0)) > MAX_ROLLS:
            raise InputError(f"an action of {self.name} has too many rolls to list: over {MAX_ROLLS:,}")
        parents = np.arange(len(states))
        weights = np.ones(len(states))
        dice = np.ones((len(states), self.max_dice), self.dice_dtype)
        for die in range(needed.max(initial=0)):
            rolling = needed[parents] > die
            odds = np.zeros((len(parents), self.die_faces))
            odds[~rolling, 0] = 1
            if self.fair_dice:
                odds[rolling] = 1  # whole numbers, whose sums are exact
            else:
                rows = parents[rolling]
                given = self._checked_odds(states[rows], actions[rows], dice[rolling, :die])
                odds[rolling] = given / given.sum(1, keepdims=True)
            earlier, faces = np.nonzero(odds)
            parents = parents[earlier]
            weights = weights[earlier] * odds[earlier, faces]
            dice = dice[earlier]
            dice[:, die] = 1 + faces
        return Rolls(parents, weights, dice)

    # Checks.

    def check_dice(self, dice: ArrayLike, states: Array, actions: Array) -> Array:
        """`dice` as an array, if they can be rolled for these legal actions."""
        rolls = np.asarray(dice)
        if rolls.shape != (len(states), self.max_dice):
            raise InputError(f"dice must have shape ({len(states)}, {self.max_dice}), not {rolls.shape}")
        are_draws = rolls.dtype.kind == "f" and not self.fair_dice
        if not rolls.size or (are_draws and ((rolls >= 0) & (rolls < 1)).all()):
            return rolls
        if rolls.dtype.kind not in "iu" or rolls.min() < 1 or rolls.max() > self.die_faces:
            raise InputError(f"dice must be whole numbers from 1 to {self.die_faces}")
        possible = self.can_roll(states, actions, rolls)
        if not possible.all():
            row = possible.argmin()
            raise self.impossible(states[row], actions[row], rolls[row].tolist())
        return rolls

    def can_roll(self, states: Array, actions: Array, dice: Array) -> Array:
        """For each row of faces, whether the odds allow it."""
        possible = np.ones(len(states), np.bool_)
        if self.fair_dice:
            return possible
        needed = self._dice_needed(states, actions)
        for die in range(needed.max(initial=0)):
            rows = np.flatnonzero((needed > die) & possible)
            odds = self._checked_odds(states[rows], actions[rows], dice[rows, :die].astype(self.dice_dtype))
            possible[rows] = odds[np.arange(len(rows)), dice[rows, die] - 1] > 0
        return possible

    def impossible(self, state: Array, action: int, dice: list[int]) -> InputError:
        """The error for dice that the odds rule out."""
        name = self.action_name(state, int(action))
        return InputError(f"{name!r} cannot roll {dice} in {self.format_state(state)!r}")

    def _checked_odds(self, states: Array, actions: Array, dice: Array) -> Array:
        odds = np.asarray(self._odds(states, actions, dice), np.float64)
        if odds.shape != (len(states), self.die_faces):
            wanted = (len(states), self.die_faces)
            raise InputError(f"the _odds of {self.name} have the shape {odds.shape}, not {wanted}")
        totals = odds.sum(1)
        sound = (odds >= 0).all(1) & (totals > 0) & np.isfinite(totals)
        if not sound.all():
            state = states[sound.argmin()]
            name = self.action_name(state, int(actions[sound.argmin()]))
            raise InputError(
                f"the _odds of {name!r} in {self.format_state(state)!r} are no distribution: "
                "they must be finite, none below 0, and not all 0"
            )
        return odds


def roll_dice(count: int, dice: int, rng: np.random.Generator) -> Array:
    if count != 1:
        return rng.integers(1, DIE_FACES + 1, (count, dice), np.int8)
    # The same dice from the same bits. Calling NumPy for them would be a quarter of a single game's step.
    source = rng.bit_generator.ctypes
    faces = b""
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
