"""The contract between a game and the rest of Trono: batched functions over rows of integers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.errors import IllegalActionError, InputError
from .actions import NO_ACTION, ActionTable, Legal
from .compiled.diceless import portable_kernels
from .compiled.nodes import Kernels, NodeKernels
from .compiled.portable import Portable
from .dice import MAX_ROLLS, Dice
from .encoding import Encoding
from .layout import ENDING, PLAYER, RESULT, STATE_DTYPE, Array, deciders_sign
from .options import Option, resolve_rules
from .presentation import Presentation
from .symmetry import DeclaredSymmetries, Symmetries, Symmetry

TRANSITION_COLUMNS = 2**27

# The methods that a game may work out from its own rules, and the rules that each then depends on.
_SHORTCUTS = {
    "_transitions": ("_apply", "_dice_needed", "_odds", "die_faces"),
    "_winning_actions": ("_apply", "_legal", "_odds", "die_faces"),
    "fastest_wins": ("_apply", "_legal"),
    "kernels": ("_apply", "_legal"),
    "_portable": ("_apply", "_legal", "_dice_needed", "_odds", "die_faces", "kernels"),
    "scatter": ("_apply", "_legal", "parse_state"),
    "age": ("_apply", "_legal", "parse_state"),
    "symmetries": ("_apply", "_legal", "encoding", "actions"),
}


class Transitions(NamedTuple):
    """Every distinct result of a batch of actions. The results of one action are adjacent."""

    parents: Array
    """Shape `(m,)`, the row of the batch that each result comes from, ascending."""
    probabilities: Array
    """Shape `(m,)`, float64, which sum to 1 for each parent."""
    states: Array
    """Shape `(m, width)`."""


class GameContract(Dice, Presentation, ABC):
    """A game's rules. They hold no position and no random state.

    `states` is always an `int16` array of shape `(n, width)`, laid out as `layout.py` describes.
    A subclass declares the attributes below and writes the abstract methods. The methods with a
    leading underscore may trust their input, because the public ones check it.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 0
    """Of the observation and the action indices."""
    options: ClassVar[Mapping[str, Option]] = {}
    width: ClassVar[int]
    """Columns in a state."""
    piece_letters: ClassVar[str] = "."
    """Indexed by piece code, so the first stands for an empty square."""
    endings: ClassVar[tuple[str, ...]]
    actions: ClassVar[ActionTable]
    encoding: ClassVar[Encoding]
    max_legal: ClassVar[int]
    """The most legal actions that a position can have."""
    steps_in_python: ClassVar[bool] = False
    """Whether it steps one game at a time, holding the interpreter's lock, as another library's does."""
    perfect_information: ClassVar[bool] = True
    """Only a game from another library may lack it."""
    symmetries: ClassVar[Sequence[Symmetry]] = ()
    """Their combinations need not be listed."""
    unseen_columns_matter: ClassVar[bool] = True
    """Whether `_legal` may read a column that no plane shows."""

    def __init_subclass__(cls, **keywords: object) -> None:
        """A variant that changes a rule loses the shortcuts that were written for the old one."""
        super().__init_subclass__(**keywords)
        for shortcut, rules in _SHORTCUTS.items():
            nearest = next(vars(owner) for owner in cls.__mro__ if vars(owner).keys() & {shortcut, *rules})
            if shortcut not in nearest:
                setattr(cls, shortcut, getattr(GameContract, shortcut))

    def __init__(self, **rules: object) -> None:
        self.rules = resolve_rules(self.options, rules)

    # What a game must write.

    @abstractmethod
    def start_state(self) -> Array:
        """The row of the starting position."""

    @abstractmethod
    def parse_state(self, text: str) -> Array:
        """The row for a position's text. Raises `InputError` if the text is invalid."""

    @abstractmethod
    def format_state(self, state: Array) -> str:
        """The text of one row."""

    @abstractmethod
    def _legal(self, states: Array, actions: Array, counts: Array) -> None:
        """List each state's legal actions in `actions`, and count them. A finished game has none."""

    @abstractmethod
    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        """New states, after legal actions. `dice` has `max_dice` columns, of which the first are used."""

    # What a game may write, beside what `Dice` and `Presentation` have.

    def _transitions(self, states: Array, actions: Array) -> Transitions:
        """Tries every roll, and merges equal results. A game can do better from its rules."""
        if not self.max_dice:
            results = self._apply(states, actions, np.ones((len(states), 0), np.int8))
            return Transitions(np.arange(len(states)), np.ones(len(states)), results)
        parents, weights, dice = self.all_rolls(states, actions)
        results = self._apply(states[parents], actions[parents], dice)
        # Unsigned and big-endian, rows sort as bytes do, which is many times faster than column by column.
        keys = (np.column_stack([parents, results]) - np.iinfo(STATE_DTYPE).min).astype(">u4", order="C")
        keys = keys.view(f"V{4 * keys.shape[1]}").ravel()
        _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
        probabilities = np.bincount(places, weights) / np.bincount(parents, weights)[parents[rows]]
        return Transitions(parents[rows], probabilities, results[rows].astype(STATE_DTYPE, order="C"))

    def _heuristic(self, states: Array) -> Array:
        return np.zeros(len(states), np.float32)

    def _greedy(self, states: Array, legal: Legal, rng: np.random.Generator) -> Array:
        """Looks one action ahead, and takes the best by the heuristic value."""
        rows, slots = np.nonzero(legal.actions != NO_ACTION)
        after = self._transitions(states[rows], legal.actions[rows, slots].astype(np.int64))
        values = np.bincount(after.parents, after.probabilities * self.heuristic(after.states))
        scores = np.full(legal.actions.shape, -np.inf)
        scores[rows, slots] = values * deciders_sign(states)[rows] + 1e-6 * rng.random(len(rows))
        return legal.actions[np.arange(len(states)), scores.argmax(1)].astype(np.int64)

    def _winning_actions(self, states: Array) -> Array:
        """Finds wins by a single action, which is all there are where a turn has one."""
        legal = self.legal(states)
        rows, slots = np.nonzero(legal.actions != NO_ACTION)
        actions = legal.actions[rows, slots].astype(np.int64)
        after = self._transitions(states[rows], actions)
        misses = after.states[:, RESULT] != deciders_sign(states)[rows[after.parents]]
        wins = np.bincount(after.parents, misses, len(rows)) == 0
        found = np.full(len(states), NO_ACTION)
        found[rows[wins]] = actions[wins]
        return found

    def kernels(self) -> Kernels | NodeKernels | None:
        """The rules for one position at a time, with which a game without dice gets alpha-beta search."""
        return None

    def fastest_wins(self, state: Array) -> list[int]:
        """The actions that win soonest, in an ending that the game has solved. Elsewhere there are none."""
        return []

    def _portable(self) -> Portable | None:
        """The rules as an exported bundle holds them."""
        if self.max_dice or not isinstance(kernels := self.kernels(), Kernels):
            return None
        return portable_kernels(kernels, self.width, self.max_legal)

    def training_starts(self, count: int, rng: np.random.Generator) -> Array:
        """Unfinished states from which even a weak player reaches the game's rewards."""
        return self.start_states(count)

    def scatter(self, states: Array, rng: np.random.Generator) -> Array:
        """Unfinished states that are like these, but changed at random as play would seldom change them."""
        return states

    def age(self, states: Array, share: float, rng: np.random.Generator) -> Array:
        """These states, of which a random `share` look as if their game had gone on for long, unfinished."""
        return states

    @property
    def max_decisions(self) -> int:
        """A length that no game exceeds."""
        return 10_000

    def reopen(self, states: Array) -> Array:
        """`states`, less any automatic draw that other programs let players go on through."""
        return states

    def history(self, state: Array) -> tuple[str, list[str]]:
        """A position's text and actions that together give all of `state`, where its own text does not."""
        return self.format_state(state), []

    def as_seen(self, states: Array) -> Array:
        """`states` as an agent gets them: without whatever is hidden from whoever decides."""
        return states

    def action_name(self, state: Array, index: int) -> str:
        """An action's name in one state, whether it is legal there or not."""
        name = self.actions.names[state[PLAYER]][index] if 0 <= index < len(self.actions) else None
        if name is None:
            raise IllegalActionError(f"{index} is not an action index of {self.name}")
        return name

    def action_index(self, state: Array, name: str) -> int:
        if name not in self.actions.indices[state[PLAYER]]:
            raise self.illegal(state, name)
        return self.actions.indices[state[PLAYER]][name]

    # What callers use.

    def start_states(self, count: int) -> Array:
        """A batch at the start of the game.

        Args:
            count: The number of games.

        Returns:
            States of shape `(count, width)`.
        """
        return np.tile(self.start_state(), (count, 1))

    def legal(self, states: Array) -> Legal:
        """List the legal actions.

        Args:
            states: Shape `(n, width)`.

        Returns:
            A list of indices for each state. A finished game has none.
        """
        states = self.check_states(states)
        actions = np.full((len(states), self.max_legal), NO_ACTION, np.int16)
        counts = np.zeros(len(states), np.int16)
        self._legal(states, actions, counts)
        return Legal(actions, counts)

    def apply(
        self, states: Array, actions: ArrayLike, dice: ArrayLike | None = None, *, check: bool = True
    ) -> Array:
        """Play one action in each state. The arguments do not change.

        Args:
            states: Shape `(n, width)`.
            actions: Indices of shape `(n,)`.
            dice: Shape `(n, max_dice)`, as `roll` gives them. An action ignores spare dice.
            check: Whether to test that the actions are legal.

        Returns:
            The next states, of shape `(n, width)`.
        """
        states, indices = self._check_step(states, actions, check)
        if dice is None:
            if self._dice_needed(states, indices).any():
                raise InputError("these actions roll dice; pass dice=game.roll(len(states), rng)")
            dice = np.ones((len(states), self.max_dice), self.dice_dtype)
        elif check:
            dice = self.check_dice(dice, states, indices)
        return self._apply(states, indices, self.settle(states, indices, np.asarray(dice)))

    def transitions(self, states: Array, actions: ArrayLike, *, check: bool = True) -> Transitions:
        """Every state that the actions can lead to, with its exact probability.

        Args:
            states: Shape `(n, width)`.
            actions: Indices of shape `(n,)`.
            check: Whether to test that the actions are legal.

        Returns:
            The distinct results of all actions, each with the row that it comes from.
        """
        return self._transitions(*self._check_step(states, actions, check))

    def dice_needed(self, states: Array, actions: ArrayLike, *, check: bool = True) -> Array:
        """How many dice each action rolls.

        Args:
            states: Shape `(n, width)`.
            actions: Indices of shape `(n,)`.
            check: Whether to test that the actions are legal.

        Returns:
            Counts of shape `(n,)`.
        """
        return self._dice_needed(*self._check_step(states, actions, check))

    @cached_property
    def all_symmetries(self) -> Symmetries:
        return DeclaredSymmetries(self.symmetries, self.encoding, self.actions)

    @property
    def transitions_at_once(self) -> int:
        """For how many actions to ask `transitions` in one call, so that all that it may give will fit."""
        most_results = min(self.die_faces**self.max_dice, MAX_ROLLS)
        return max(1, TRANSITION_COLUMNS // (most_results * self.width))

    @property
    def has_luck(self) -> bool:
        """Whether there are dice whose luck a judge can weigh."""
        return bool(self.max_dice) and self.perfect_information

    @property
    def has_heuristic(self) -> bool:
        """Whether `greedy` goes by more than the wins and losses in sight."""
        kind = type(self)
        return kind._heuristic is not GameContract._heuristic or kind._greedy is not GameContract._greedy

    def observe(self, states: Array, observers: ArrayLike | None = None) -> Array:
        """What a network sees.

        Args:
            states: Shape `(n, width)`.
            observers: 0 for White or 1 for Black, once or for each state. By default whoever decides.

        Returns:
            A `float32` array of shape `(n, *encoding.shape)`.
        """
        states = self.check_states(states)
        if observers is None:
            return self.encoding.observe(states)
        sides = np.asarray(observers)
        if sides.shape not in ((), (len(states),)) or not ((sides == 0) | (sides == 1)).all():
            raise InputError("observers must be 0 (White) or 1 (Black), once or for each state")
        return self._observe(states, sides if sides.ndim else sides.repeat(len(states)))

    def _observe(self, states: Array, sides: Array) -> Array:
        return self.encoding.observe(states, sides)

    def observe_one(self, state: Array, side: int) -> Array:
        """One observation, with no checks."""
        return self.encoding.observe_one(state, side)

    def states_showing(self, observations: Array) -> Array:
        """Rows that encode to these observations. What no plane shows is as at the start."""
        if np.shape(observations)[1:] != self.encoding.shape:
            wanted = ("n", *self.encoding.shape)
            found = np.shape(observations)
            raise InputError(f"{self.name} observations have the shape {wanted}, not {found}")
        states = self.start_states(len(observations))
        self.encoding.decode(observations, states)
        return states

    def legal_in(self, observations: Array) -> Legal:
        """List the legal actions, for a caller that has observations and no masks.

        Args:
            observations: Shape `(n, *encoding.shape)`, each from the side of whoever decides.

        Returns:
            What `legal` gives for their states.
        """
        if (
            self.unseen_columns_matter
            and set(range(self.encoding.grid.end, self.width)) - self.encoding.columns
        ):
            raise InputError(f"the planes of {self.name} do not show all of its state, so pass action_masks")
        states = self.states_showing(observations)
        for row, state in enumerate(states):
            try:  # through its text, since that is where a game checks a position
                state[:] = self.parse_state(self.format_state(state))
            except InputError as error:
                raise InputError(
                    f"observation {row} shows no position ({error}); pass action_masks"
                ) from None
        return self.legal(states)

    def players(self, states: Array) -> Array:
        """Who decides.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Shape `(n,)`: 0 for White and 1 for Black.
        """
        return states[:, PLAYER].astype(np.int8)

    def finished(self, states: Array) -> Array:
        """Which games are over.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Booleans of shape `(n,)`.
        """
        return states[:, ENDING] != 0

    def results(self, states: Array) -> Array:
        """White's rewards.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Shape `(n,)`: 1, -1, or 0 for a draw and for a game that goes on.
        """
        return states[:, RESULT].astype(np.float32)

    def for_white(self, states: Array, values: Array) -> Array:
        """Values for whoever decides, turned into White's. A finished game gets its result."""
        return np.where(self.finished(states), self.results(states), values * deciders_sign(states))

    def heuristic(self, states: Array) -> Array:
        """The game's own estimate of how well White stands.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Values from -1 to 1, of shape `(n,)`. That of a finished game is its result.
        """
        states = self.check_states(states)
        return np.where(self.finished(states), self.results(states), self._heuristic(states))

    def greedy(self, states: Array, rng: np.random.Generator) -> Array:
        """Ask the game's scripted player.

        Args:
            states: Unfinished states of shape `(n, width)`.
            rng: Breaks its ties.

        Returns:
            Action indices of shape `(n,)`.
        """
        self.require_perfect_information("greedy")
        states = self.check_states(states, unfinished=True)
        return self._greedy(states, self.legal(states), rng)

    def winning_actions(self, states: Array) -> Array:
        """Find wins that are certain within the turn.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Shape `(n,)`: the first action of such a win, or -1.
        """
        return self._winning_actions(self.check_states(states))

    # Checks. Kernels do not check bounds, so nothing of the wrong shape may reach them.

    def check_states(self, states: Array, *, unfinished: bool = False) -> Array:
        """`states` as the kernels need it. Raises `InputError` if it is no batch of this game."""
        if not isinstance(states, np.ndarray) or states.shape[1:] != (self.width,):
            found = states.shape if isinstance(states, np.ndarray) else type(states).__name__
            raise InputError(f"{self.name} states are an array of shape (n, {self.width}), not {found}")
        if states.dtype != STATE_DTYPE or not states.flags.carray:
            states = np.array(states, STATE_DTYPE, order="C")
        if unfinished and states[:, ENDING].any():
            text = self.format_state(states[self.finished(states).argmax()])
            raise InputError(f"there is nothing to choose, because the game is over in {text!r}")
        return states

    def require_perfect_information(self, peeker: str) -> None:
        if not self.perfect_information:
            raise InputError(
                f"{peeker} would have to see the whole state, and {self.name} hides some of it from a "
                "player, or cannot tell that it does not; such a game gets PPO, and ratings against random"
            )

    def check_actions(self, actions: ArrayLike, count: int) -> Array:
        """`actions` as `count` indices, legal or not."""
        indices = np.asarray(actions)
        if indices.shape != (count,) or (count and indices.dtype.kind not in "iu"):
            found = f"{indices.dtype} of shape {indices.shape}"
            raise InputError(f"actions must be whole numbers of shape ({count},), not {found}")
        return indices if indices.dtype == np.int64 and indices.flags.carray else indices.astype(np.int64)

    def illegal(self, state: Array, action: int | str) -> IllegalActionError:
        """The error for playing an action, given by index or by name, where it is not legal."""
        label = repr(action)
        if not isinstance(action, str):
            known = 0 <= action < len(self.actions) and self.actions.names[state[PLAYER]][action]
            label = f"{self.action_name(state, action)!r} (index {action})" if known else f"index {action}"
        reason = ": the game is over" if state[ENDING] else ""
        return IllegalActionError(f"illegal action {label} in {self.format_state(state)!r}{reason}")

    def _check_step(self, states: Array, actions: ArrayLike, check: bool) -> tuple[Array, Array]:
        states = self.check_states(states)
        indices = self.check_actions(actions, len(states))
        if check and not (allowed := self.legal(states).allows(indices)).all():
            row = allowed.argmin()
            raise self.illegal(states[row], int(indices[row]))
        return states, indices

    def with_rules(self, rules: Mapping[str, object] | None) -> Self:
        """The same game under other rules.

        Args:
            rules: Options that go on top of this game's.

        Returns:
            A game of the same class.
        """
        return type(self)(**{**self.rules, **rules}) if rules else self

    def same_spaces(self, other: "GameContract | type[GameContract]") -> bool:
        """Whether `other` has the same planes and action indices, so that one network runs on both."""
        return self.actions.names == other.actions.names and self.encoding.same_planes(other.encoding)

    def lineage(self) -> list[str]:
        """This game's name, and then those of the games that it inherits from with the same spaces."""
        declared = {"name", "actions", "encoding"}
        games: list[Any] = [game for game in type(self).__mro__ if declared <= set(dir(game))]
        return list(dict.fromkeys(game.name for game in games if self.same_spaces(game)))

    def rule_differences(self, other: "GameContract") -> str:
        """The rules of `other` that differ from these, such as `max_turns=60 (not 100)`."""
        pairs = ((name, other.rules.get(name), value) for name, value in self.rules.items())
        return ", ".join(f"{name}={theirs} (not {ours})" for name, theirs, ours in pairs if theirs != ours)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GameContract) and (self.name, self.rules) == (other.name, other.rules)

    def __hash__(self) -> int:
        return hash((self.name, *self.rules.values()))

    def __repr__(self) -> str:
        changed = (f", {k}={v!r}" for k, v in self.rules.items() if v != self.options[k].default)
        return f"load_game({self.name!r}{''.join(changed)})"
