"""Importing this registers every game with OpenSpiel as `trono_NAME`, and so each that is plugged in later.

An action that rolls dice leads to a chance node. Its outcomes are the distinct results, each numbered
by the first roll that gives it.
"""

from typing import Any

import numpy as np

from ..runtime.errors import InputError, import_extra
from . import registry
from .game import Game, Position
from .layout import PLAYER, RESULT, SIDES, Array

__all__ = ["state_of"]

pyspiel: Any = import_extra("pyspiel", "openspiel")

PREFIX = "trono_"


def state_of(position: Position) -> Any:
    """Hand a position to OpenSpiel.

    Args:
        position: One of a game of Trono's, or of your own.

    Returns:
        An OpenSpiel state with an empty history. Its `position` leads back.
    """
    game = position.game
    if registry.is_imported(game.name):
        raise InputError(f"{game.name} comes from another library, and is not handed on to OpenSpiel")
    if PREFIX + game.name not in pyspiel.registered_names():
        registry.register_game(type(game))
    return _State(_load(game), position)


class _Game(pyspiel.Game):
    source: type[Game]
    description: Any

    def __init__(self, rules: dict[str, Any] | None = None) -> None:
        self.game = game = self.source(**(rules or {}))
        facts = pyspiel.GameInfo(
            num_distinct_actions=len(game.actions),
            max_chance_outcomes=game.die_faces**game.max_dice if game.max_dice else 0,
            num_players=len(SIDES),
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=game.max_decisions,
        )
        super().__init__(self.description, facts, rules or {})

    def new_initial_state(self, text: str | None = None) -> "_State":
        return _State(self, self.game.start() if text is None else self.game.parse(text))

    def max_chance_nodes_in_history(self) -> int:
        return self.game.max_decisions if self.game.max_dice else 0

    def observation_tensor_layout(self) -> Any:
        return pyspiel.TensorLayout.HWC

    def make_py_observer(self, kind: Any = None, params: dict[str, Any] | None = None) -> "_Observer":
        if params:
            raise InputError(f"an observer of {self} takes no parameters, not {params}")
        return _Observer(self.game, perfect_recall=bool(kind and kind.perfect_recall))

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, (self.game,)


class _State(pyspiel.State):
    def __init__(self, game: _Game, position: Position) -> None:
        super().__init__(game)
        self.position = position
        self.origin = str(position)
        self._rolling: int | None = None  # the action that waits for its dice

    def current_player(self) -> int:
        if self.is_terminal():
            return pyspiel.PlayerId.TERMINAL
        return pyspiel.PlayerId.CHANCE if self._rolling is not None else SIDES.index(self.position.player)

    def is_terminal(self) -> bool:
        return self.position.outcome is not None

    def returns(self) -> list[float]:
        result = self.position.state.item(RESULT)
        return [float(result), float(-result)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        assert self._rolling is not None
        chances = self.position.chances(self._rolling)
        return sorted((min(map(self._number, chance.rolls)), chance.probability) for chance in chances)

    def _legal_actions(self, player: int) -> list[int]:
        return self.position.legal_indices()

    def _apply_action(self, action: int) -> None:
        if self._rolling is not None:
            self.position = self.position.play(self._rolling, self._dice(action))
            self._rolling = None
        elif self.position.dice_needed(action):
            self._rolling = action
        else:
            self.position = self.position.play(action)

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return "rolled " + ", ".join(map(str, self._dice(action)))
        state = self.position.state
        state[PLAYER] = player
        return self.position.game.action_name(state, action)

    def _number(self, dice: list[int]) -> int:
        """The first die turns fastest."""
        return sum((face - 1) * self.position.game.die_faces**place for place, face in enumerate(dice))

    def _dice(self, roll: int) -> list[int]:
        game = self.position.game
        count = game.max_dice if self._rolling is None else self.position.dice_needed(self._rolling)
        if not 0 <= roll < game.die_faces**count:
            raise InputError(f"a chance outcome here is from 0 to {game.die_faces**count - 1}, not {roll}")
        return [1 + roll // game.die_faces**place % game.die_faces for place in range(count)]

    def __str__(self) -> str:
        rolling = "" if self._rolling is None else f" rolling for {self.position.action_name(self._rolling)}"
        return f"{self.position}{rolling}"


class _Observer:
    """Trono's planes, or for perfect recall the first position and the history, as text alone."""

    def __init__(self, game: Game, perfect_recall: bool) -> None:
        self._perfect_recall = perfect_recall
        planes = np.zeros(game.encoding.shape, np.float32)
        self.tensor: Array | None = None if perfect_recall else planes.ravel()
        self.dict = {} if perfect_recall else {"observation": planes}

    def set_from(self, state: _State, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.position.observation(SIDES[player]).ravel()

    def string_from(self, state: _State, player: int) -> str:
        return f"{state.origin} | {state.history_str()}" if self._perfect_recall else str(state)


def _load(game: Game) -> _Game:
    return pyspiel.load_game(PREFIX + game.name, game.rules)


def _register(source: type[Game]) -> None:
    if registry.is_imported(source.name):
        return
    kinds = pyspiel.GameType
    description = kinds(
        short_name=PREFIX + source.name,
        long_name=f"Trono's {source.name}",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC
        if source.max_dice
        else kinds.ChanceMode.DETERMINISTIC,
        information=kinds.Information.PERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=len(SIDES),
        min_num_players=len(SIDES),
        provides_information_state_string=True,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification={name: option.default for name, option in source.options.items()},
    )
    game_type = type(source.__name__, (_Game,), {"source": source, "description": description})
    pyspiel.register_game(description, game_type)


for _name in registry.game_names():
    _register(type(registry.load_known_game(_name)))
registry.listeners.append(_register)
