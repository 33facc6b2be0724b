"""`open_spiel:NAME`: a game of OpenSpiel's, as one of Trono's.

The chance node that follows an action is that action's die, whose face is 1 + the outcome's number. At any
other chance node, such as the first, the only action is `deal`.
"""

import array
import contextlib
import functools
import importlib
import math
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ...runtime.errors import InputError, import_extra, unknown
from ..actions import NO_ACTION, Legal
from ..contract import Transitions
from ..dice import MAX_FACES
from ..layout import ENDING, PLAYER, Array, sign
from ..symmetry import Symmetry
from .found_symmetries import FoundSymmetries
from .imported import (
    CONCEALED,
    DEALING,
    LENGTH,
    OBSERVATION,
    OVER,
    PLAYERS,
    RESULTS,
    TURNS,
    History,
    ImportedGame,
    Sights,
    check_sizes,
    refusal,
    step_of,
)
from .live_states import LiveStates
from .stored_planes import StoredPlanes

pyspiel: Any = import_extra("pyspiel", "openspiel")
observation: Any = import_extra("open_spiel.python.observation", "openspiel")

PREFIX = "open_spiel:"
LONGEST = 4096  # steps of a history, where the game's own bound is higher


class OpenSpielGame(ImportedGame):
    draws_itself = True
    source: ClassVar[Any]  # OpenSpiel's game
    _live: ClassVar[LiveStates]
    _recalls: ClassVar[bool]  # whether an observation is the information state
    _observers: ClassVar[threading.local]  # each writes to a tensor of its own

    def state_of(self, state: Array) -> Any:
        """OpenSpiel's own state for a row."""
        return self._live.find(self.histories(state[None]))[0].clone()

    @functools.cached_property
    def all_symmetries(self) -> FoundSymmetries:
        return FoundSymmetries(self)

    @property
    def symmetries(self) -> Sequence[Symmetry]:  # type: ignore[override]
        return self.all_symmetries.found

    def _look(self, histories: list[History], observers: Array, keep: bool) -> Sights:
        states = self._live.advance(histories) if keep else self._live.find(histories, keep=False)
        observer = self._observer()
        players: list[int] = []
        observations = []
        legal = array.array("h")
        counts = []
        returns = {}
        for state, onlooker in zip(states, observers.tolist(), strict=True):
            player = state.current_player()
            if player == OVER:
                returns[len(players)] = state.returns()
                self._live.forget(histories[len(players)])
            observer.set_from(state, onlooker if player < 0 else player)
            actions = [] if player < 0 else state.legal_actions()
            players.append(player)
            observations.append(observer.tensor.tobytes())
            legal.fromlist(actions)
            counts.append(len(actions))
        tensors = np.frombuffer(b"".join(observations), np.float32)
        return Sights(np.array(players, int), tensors, np.asarray(legal), np.array(counts, int), returns)

    def _observation(self, history: History, side: int) -> Array:
        observer = self._observer()
        observer.set_from(self._live.find([history])[0], side)
        return observer.tensor

    def _observer(self) -> Any:
        if not hasattr(self._observers, "own"):
            self._observers.own = _new_observer(self.source, self._recalls)
        return self._observers.own

    def _play_text(self, words: list[str]) -> tuple[History, int]:
        state = self.source.new_initial_state()
        history = ""
        player = 0
        for place, word in enumerate(words, 1):
            numbers = {str(action): action for action in state.legal_actions()}
            action = numbers[word] if word in numbers else _named_actions(state).get(word)
            if action is None:
                raise InputError(f"its step {place}, {word[:40]!r}, is no legal action or chance outcome")
            player = player if state.is_chance_node() else state.current_player()
            state.apply_action(action)
            history += step_of(action)
        return history, player

    # Steps and chance.

    def _apply(self, states: Array, actions: Array, dice: Array) -> Array:
        return self._complete(self._extended(states, actions, dice))

    def _extended(self, states: Array, actions: Array, dice: Array) -> Array:
        after = states.copy()
        self._append(after, actions, states[:, DEALING] == 0)
        if self.max_dice:
            self._append(after, dice[:, 0] - 1, self._dice_needed(states, actions))
        return after

    def _after(self, states: Array, actions: Array) -> list[History]:
        """The histories after the actions, and before their dice."""
        rows = zip(self.histories(states), actions.tolist(), states[:, DEALING].tolist(), strict=True)
        return [history if deals else history + step_of(action) for history, action, deals in rows]

    def _dice_needed(self, states: Array, actions: Array) -> Array:
        if not self.max_dice:
            return np.zeros(len(states), np.int64)
        waiting = self._live.find(self._after(states, actions))
        return np.array([state.is_chance_node() for state in waiting], np.int64)

    def _odds(self, states: Array, actions: Array, dice: Array) -> Array:
        odds = np.zeros((len(states), self.die_faces))
        for row, state in zip(odds, self._live.find(self._after(states, actions)), strict=True):
            for outcome, probability in state.chance_outcomes():
                row[outcome] += probability
        return odds

    def settle(self, states: Array, actions: Array, rolls: Array) -> Array:
        """Straight from OpenSpiel's lists of outcomes, which is several times faster than by `_odds`."""
        if not self.max_dice or rolls.dtype.kind != "f":
            return np.require(rolls, self.dice_dtype, ("C", "W"))
        waiting = self._live.advance(self._after(states, actions))  # dice are settled for a step to come
        draws = zip(waiting, rolls[:, 0].tolist(), strict=True)
        outcomes = [_drawn(state, draw) if state.is_chance_node() else 0 for state, draw in draws]
        return 1 + np.array(outcomes, self.dice_dtype).reshape(-1, 1)

    def _transitions(self, states: Array, actions: Array) -> Transitions:
        """Histories that differ are different rows, so there is nothing to merge."""
        self._live.find(self.histories(states))
        parents, probabilities, dice = self.all_rolls(states, actions)
        after = self._extended(states[parents], actions[parents], dice)
        return Transitions(parents, probabilities, self._complete(after, keep=False))

    # Looking one action ahead, with no rows for what is seen.

    def _outcomes(self, states: Array, legal: Legal) -> Array:
        """Slot by slot: the decider's result if the action ends the game, and else 0."""
        outcomes = np.zeros(legal.actions.shape)
        rows = np.flatnonzero((states[:, ENDING] == 0) & (states[:, DEALING] == 0))
        for row, state in zip(rows, self._live.find(self.histories(states[rows])), strict=True):
            for slot, action in enumerate(legal.actions[row, : legal.counts[row]].tolist()):
                after = state.child(action)
                if after.is_terminal():
                    outcomes[row, slot] = after.returns()[0]
        return outcomes * sign(states[:, [PLAYER]])

    def _winning_actions(self, states: Array) -> Array:
        legal = self.legal(states).take(slice(None))
        wins = self._outcomes(states, legal) > 0
        first_wins = legal.actions[np.arange(len(states)), wins.argmax(1)]
        return np.where(wins.any(1), first_wins, NO_ACTION).astype(np.int64)

    def _greedy(self, states: Array, legal: Legal, rng: np.random.Generator) -> Array:
        legal = legal.take(slice(None))
        scores = self._outcomes(states, legal) + rng.random(legal.actions.shape) / 2
        slots = np.where(legal.actions == NO_ACTION, -np.inf, scores).argmax(1)
        return legal.actions[np.arange(len(states)), slots].astype(np.int64)

    @property
    def has_heuristic(self) -> bool:
        return False

    # Words.

    def action_name(self, state: Array, index: int) -> str:
        names = {action: name for name, action in self._names(state).items()}
        return names.get(index) or super().action_name(state, index)

    def action_index(self, state: Array, name: str) -> int:
        names = self._names(state)
        return names[name] if name in names else super().action_index(state, name)

    def _names(self, state: Array) -> dict[str, int]:
        if state[LENGTH] == CONCEALED or state[DEALING] or state[ENDING]:
            return {}
        return _named_actions(self._live.find(self.histories(state[None]))[0])

    def describe(self, state: Array) -> dict[str, str]:
        return {} if state[LENGTH] == CONCEALED else {"State": str(self.state_of(state)).rstrip()}


def _drawn(state: Any, draw: float) -> int:
    """The chance outcome at which the running sum of the probabilities passes `draw`."""
    drawn = 0
    for outcome, probability in state.chance_outcomes():
        if probability:  # rounding may leave a little over, which must not go to what cannot happen
            drawn = outcome
            draw -= probability
            if draw < 0:
                break
    return drawn


def _named_actions(state: Any) -> dict[str, int]:
    """By OpenSpiel's words, as single ones. There are none where they could be taken for one another."""
    actions = state.legal_actions()
    names = {_as_word(state.action_to_string(action)): action for action in actions}
    distinct = len(names) == len(actions) and not any(name.isdigit() or not name for name in names)
    return names if distinct else {}


def _as_word(text: str) -> str:
    """An engine's protocol parts actions by spaces, and an action from its dice by a slash."""
    return "_".join(text.split()).replace("/", "-")


def knows(name: str) -> bool:
    return name in pyspiel.registered_names()


@functools.cache
def game_type(text: str) -> type[OpenSpielGame]:
    """`text` is as `pyspiel.load_game` takes it. Texts that mean the same game give the same class."""
    short_name = text.partition("(")[0].strip().lower()
    if short_name.startswith("python_"):
        importlib.import_module("open_spiel.python.games")
    if not knows(short_name):
        raise unknown("OpenSpiel game", short_name, pyspiel.registered_names())
    _, bracket, parameters = "".join(text.split()).partition("(")
    with _explained(PREFIX + text):
        plainest = _plainest(pyspiel.game_parameters_from_string(short_name + bracket + parameters))
        return _declared(pyspiel.game_parameters_to_string(plainest).removesuffix("()"))


def _plainest(parameters: dict[str, Any]) -> dict[str, Any]:
    """Without those that change nothing."""
    whole = _load(parameters).get_parameters()
    for key in sorted(parameters.keys() - {"name"}):
        fewer = {other: value for other, value in parameters.items() if other != key}
        with contextlib.suppress(pyspiel.SpielError):
            if _load(fewer).get_parameters() == whole:
                parameters = fewer
    return parameters


def _load(parameters: dict[str, Any]) -> Any:
    return pyspiel.load_game(pyspiel.game_parameters_to_string(parameters))


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    """OpenSpiel prints each error before it raises it, which would put a second line before ours."""
    usual = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"OpenSpiel cannot load {name}: {str(error)[:400]}") from None
    finally:
        os.dup2(usual, 2)
        os.close(usual)


@functools.cache
def _declared(text: str) -> type[OpenSpielGame]:
    name = PREFIX + text
    source = pyspiel.load_game(text)
    facts = source.get_type()
    _check_kind(name, source)
    perfect = facts.information == pyspiel.GameType.Information.PERFECT_INFORMATION
    recalls = facts.provides_information_state_tensor and not (perfect and facts.provides_observation_tensor)
    if not (recalls or facts.provides_observation_tensor):
        raise refusal(name, "has no observation tensor", "a network needs one")
    shape = tuple(source.information_state_tensor_shape() if recalls else source.observation_tensor_shape())
    layout = source.information_state_tensor_layout() if recalls else source.observation_tensor_layout()
    check_sizes(name, source.num_distinct_actions(), math.prod(shape))

    game: Any = type("OpenSpielGame", (OpenSpielGame,), {"name": name, "source": source})
    game.perfect_information = perfect
    game._live = LiveStates(source)
    game._recalls = recalls
    game.observation_source = f"OpenSpiel's {'information_state' if recalls else 'observation'}_tensor()"
    game._observers = threading.local()
    longest = source.max_game_length()
    if facts.chance_mode != pyspiel.GameType.ChanceMode.DETERMINISTIC:
        game.max_dice = 1
        game.die_faces = source.max_chance_outcomes()
        longest = source.max_history_length()
    planes = StoredPlanes(
        shape,
        np.float32,
        OBSERVATION,
        planes_first=layout == pyspiel.TensorLayout.CHW,
        same_for_both=_is_same_for_both(source, recalls),
    )
    # One more, so that a game which keeps to its own bound never meets ours.
    game.declare(planes, source.num_distinct_actions(), min(longest + 1, LONGEST))
    return game


def _check_kind(name: str, source: Any) -> None:
    facts = source.get_type()
    kinds = pyspiel.GameType
    payoffs = source.min_utility(), source.max_utility()
    if source.num_players() != 2:
        raise refusal(name, f"has {source.num_players()} player{'s' * (source.num_players() > 1)}", PLAYERS)
    if facts.dynamics != kinds.Dynamics.SEQUENTIAL:
        raise refusal(name, "has simultaneous moves", TURNS)
    if facts.utility != kinds.Utility.ZERO_SUM:
        raise refusal(name, "has results that are not zero-sum", RESULTS)
    if payoffs != (-1, 1):
        raise refusal(name, f"has results from {payoffs[0]:g} to {payoffs[1]:g}", RESULTS)
    if facts.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC:
        raise refusal(name, "draws its chance for itself", "such a game cannot be replayed")
    if source.max_chance_outcomes() > MAX_FACES:
        fact = f"has {source.max_chance_outcomes():,} chance outcomes"
        raise refusal(name, fact, f"Trono takes up to {MAX_FACES:,}")


def _new_observer(source: Any, recalls: bool) -> Any:
    return observation.make_observation(source, observation.INFO_STATE_OBS_TYPE if recalls else None)


def _is_same_for_both(source: Any, recalls: bool) -> bool:
    """Whether the players' observations agree throughout one fixed game."""
    white, black = (_new_observer(source, recalls) for _ in range(2))
    state = source.new_initial_state()
    while not state.is_terminal() and state.move_number() < LONGEST:
        white.set_from(state, 0)
        black.set_from(state, 1)
        if not np.array_equal(white.tensor, black.tensor):
            return False
        actions = state.legal_actions()
        state.apply_action(actions[state.move_number() % len(actions)])
    return True
