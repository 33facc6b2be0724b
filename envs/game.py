"""A game and its immutable positions, with actions by name: the contract at a batch size of one."""

from collections.abc import Iterable
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..runtime.errors import InputError
from .contract import GameContract
from .layout import ENDING, PLAYER, RESULT, SIDES, Array, parse_side
from .render.image import render_png

_WINNERS = {1: "white", -1: "black", 0: None}


class Outcome(NamedTuple):
    winner: str | None
    """"white", "black", or None for a draw."""
    reason: str


class Chance(NamedTuple):
    """One of the positions that an action can lead to."""

    position: "Position"
    probability: float
    rolls: list[list[int]]  # all that lead there


class Position:
    """A position of any game. Wherever a method takes an action, it takes a name or an index."""

    __slots__ = ("_game", "_legal", "_states")

    def __init__(self, game: "Game", state: Array) -> None:
        self._game = game
        self._states = game.check_states(np.array(state)[None])
        self._legal: tuple[int, ...] | None = None

    @property
    def game(self) -> "Game":
        return self._game

    @property
    def state(self) -> Array:
        """A copy of the row that the batched functions take."""
        return self._states[0].copy()

    @property
    def player(self) -> str:
        """Who decides now."""
        return SIDES[self._states.item(PLAYER)]

    @property
    def outcome(self) -> Outcome | None:
        ending = self._states.item(ENDING)
        if not ending:
            return None
        return Outcome(_WINNERS[self._states[0, RESULT]], self._game.endings[ending - 1])

    def piece_at(self, square: str) -> str | None:
        """The piece on a square.

        Args:
            square: A name such as `"e1"`.

        Returns:
            Its letter, in capitals for White, or `None`.
        """
        grid = self._game.encoding.grid
        code = self._states[0, grid.first + grid.square(square)]
        return self._game.piece_letters[code] if code else None

    def legal_indices(self) -> list[int]:
        """The legal actions' indices, in ascending order."""
        if self._legal is None:
            actions, counts = self._game.legal(self._states)
            self._legal = tuple(sorted(actions[0, : counts[0]].tolist()))
        return list(self._legal)

    def legal_actions(self) -> list[str]:
        """The legal actions' names, in the order of their indices."""
        state = self._states[0]
        return [self._game.action_name(state, index) for index in self.legal_indices()]

    def action_index(self, name: str) -> int:
        """Look an action up by its name.

        Args:
            name: Such as `"e2-e3"`. It need not be legal here.

        Returns:
            Its index in masks and logits.
        """
        return self._game.action_index(self._states[0], name)

    def action_name(self, index: int) -> str:
        """Look an action up by its index.

        Args:
            index: From 0 to `len(game.actions) - 1`.

        Returns:
            Its name, for the side that decides here.
        """
        return self._game.action_name(self._states[0], index)

    def action_mask(self) -> Array:
        """An `int8` array of shape `(actions,)`, with 1 at each legal action."""
        mask = np.zeros(len(self._game.actions), np.int8)
        mask[self.legal_indices()] = 1
        return mask

    def observation(self, side: str | None = None) -> Array:
        """What a network sees.

        Args:
            side: `"white"` or `"black"`. By default it is whoever decides.

        Returns:
            A `float32` array of shape `game.encoding.shape`.
        """
        return self._game.observe_one(self._states[0], parse_side(self.player if side is None else side))

    def dice_needed(self, action: str | int) -> int:
        """How many dice an action rolls.

        Args:
            action: A legal action's name or index.

        Returns:
            The count, which may be 0.
        """
        return int(self._game._dice_needed(self._states, np.array([self._legal_index(action)]))[0])

    def play(self, action: str | int, dice: Iterable[int] = ()) -> Self:
        """Play an action with the given dice. This position does not change.

        Args:
            action: A legal action's name or index.
            dice: Exactly the dice that it rolls.

        Returns:
            The next position.

        Raises:
            IllegalActionError: The rules forbid the action.
        """
        game = self._game
        index = self._legal_index(action)
        rolls = list(dice) if isinstance(dice, Iterable) else None
        actions = np.array([index])
        needed = int(game._dice_needed(self._states, actions)[0])
        if rolls is None or len(rolls) != needed or not all(_is_die(roll, game.die_faces) for roll in rolls):
            wanted = ("no dice", "1 die")[needed] if needed < 2 else f"{needed} dice"
            faces = f" from 1 to {game.die_faces}" if needed else ""
            raise InputError(f"{self.action_name(index)!r} takes {wanted}{faces}, and got dice={dice!r}")
        padded = np.array([rolls + [1] * (game.max_dice - needed)], game.dice_dtype)
        if not (game.fair_dice or game.can_roll(self._states, actions, padded)[0]):
            raise game.impossible(self._states[0], index, rolls)
        return type(self)(game, game._apply(self._states, actions, padded)[0])

    def roll(self, action: str | int, rng: np.random.Generator) -> list[int]:
        """Roll the dice of an action, by their odds.

        Args:
            action: A legal action's name or index.
            rng: The source of randomness.

        Returns:
            The dice, as `play` takes them.
        """
        game = self._game
        actions = np.array([self._legal_index(action)])
        dice = game.settle(self._states, actions, game.roll(1, rng))
        return dice[0, : self.dice_needed(action)].tolist()

    def transitions(self, action: str | int) -> list[tuple[float, Self]]:
        """All that an action can lead to.

        Args:
            action: A legal action's name or index.

        Returns:
            A pair of its probability and the position, for each distinct result.
        """
        after = self._game._transitions(self._states, np.array([self._legal_index(action)]))
        positions = (type(self)(self._game, state) for state in after.states)
        return list(zip(after.probabilities.tolist(), positions, strict=True))

    def chances(self, action: str | int) -> list[Chance]:
        """What `transitions` gives, with the rolls that lead to each position."""
        game = self._game
        needed = self.dice_needed(action)
        actions = np.array([self._legal_index(action)])
        parents, weights, dice = game.all_rolls(self._states, actions)
        places: dict[Position, list[int]] = {}
        for place, state in enumerate(game._apply(self._states[parents], actions[parents], dice)):
            places.setdefault(type(self)(game, state), []).append(place)
        return [
            Chance(after, float(weights[alike].sum() / weights.sum()), dice[alike, :needed].tolist())
            for after, alike in places.items()
        ]

    def _legal_index(self, action: str | int) -> int:
        if not isinstance(action, (str, int, Integral)) or isinstance(action, bool):
            raise InputError(f"an action is a name or an index, not {action!r}")
        index = self.action_index(action) if isinstance(action, str) else int(action)
        if index not in self.legal_indices():
            raise self._game.illegal(self._states[0], action)
        return index

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position):
            return NotImplemented
        return self._states.tobytes() == other._states.tobytes() and self._game == other._game

    def __hash__(self) -> int:
        return hash(self._states.tobytes())

    def __str__(self) -> str:
        return self._game.format_state(self._states[0])

    def __repr__(self) -> str:
        return f"{self._game!r}.parse({str(self)!r})"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _repr_png_(self) -> bytes:
        """A notebook shows this."""
        return render_png(self)


class Game(GameContract):
    """One game under one choice of rules.

    Its methods are pure functions over batches of states. A state is a row of `width` numbers of type
    `int16`. To write a game, subclass this, declare its attributes, and write `start_state`, `parse_state`,
    `format_state`, `_legal` and `_apply`.
    """

    position_type: ClassVar[type[Position]] = Position

    def start(self) -> Position:
        """The starting position."""
        return self.position(self.start_state())

    def parse(self, text: str) -> Position:
        """Read a position.

        Args:
            text: In the game's notation, as `str(position)` gives it.

        Returns:
            The position.

        Raises:
            InputError: The text is invalid. The message names the cause.
        """
        if not isinstance(text, str):
            raise InputError(f"a position is written as text, not as {type(text).__name__}")
        try:
            return self.position(self.parse_state(text))
        except InputError as error:
            shown = text if len(text) <= 160 else text[:160] + "..."
            raise InputError(f"invalid position {shown!r}: {error}") from None

    def position(self, state: Array) -> Position:
        """One state as a `Position`.

        Args:
            state: A row of shape `(width,)`, which is copied.

        Returns:
            The position.
        """
        return self.position_type(self, state)

    def parse_opening(self, line: str) -> Position:
        """The position on one line of a file of openings."""
        return self.parse(line)


def _is_die(value: object, faces: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= faces
