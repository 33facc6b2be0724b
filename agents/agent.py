"""What every player offers."""

import copy
import threading
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from ..envs import Game, Position
from ..envs.layout import Array
from ..runtime.errors import InputError
from ..runtime.seeds import generator


class Pace(NamedTuple):
    """How many pairs of games an agent plays at once: at first, and at most."""

    least: int
    most: int


FAST = Pace(2048, 2048)
SEARCHING = Pace(64, 256)
SLOW = Pace(1, 64)  # starting small shows progress early, and leaves finished games if the agent soon fails


class Agent(ABC):
    """A player of one game. It sees states only, so it cannot know future dice.

    Where a game hides information, they come through `game.as_seen`, and hold only the agent's own view.
    """

    fingerprint: str | None = None
    """Names the player's behaviour, whatever its path or label. `None` if that can change unseen."""
    step: int | None = None
    """For a checkpoint: the steps that it was trained for, and the run folder that it is in."""
    run: str | None = None
    nbytes: int | None = None
    """The size of its weights, if it can tell. Tournaments hold many small agents at once."""
    batch_pace = SLOW
    can_forfeit = False
    """Whether it is another's code, which may crash or hang in one game and play on in the rest."""

    def __init__(self, game: Game, seed: int | None = 0) -> None:
        self.game = game
        self.label = type(self).__name__
        self.rng = generator(seed, "agent")

    @abstractmethod
    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        """Choose an action in each state.

        Args:
            states: Unfinished states of shape `(n, width)`.
            game_ids: Shape `(n,)`: the game of each row, for agents that remember. By default 0, 1, 2...

        Returns:
            Legal action indices of shape `(n,)`.
        """

    def values(self, states: Array) -> Array:
        """What the agent expects White to get. Without a network, it is the game's heuristic.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Values from -1 to 1, of shape `(n,)`.
        """
        return self.game.heuristic(states)

    def probabilities(self, states: Array) -> Array | None:
        """The agent's policy.

        Args:
            states: Shape `(n, width)`.

        Returns:
            Shape `(n, len(game.actions))`, or `None` if the agent cannot tell.
        """
        return None

    def finish(self, game_ids: Array) -> None:  # noqa: B027
        """These games are over, and their ids may be given to new ones."""

    def close(self) -> None:  # noqa: B027
        """Release any process that the agent started."""

    def spawn(self, seed: int | None) -> Self:
        """The same player again, with no game in progress. Weights are shared.

        Args:
            seed: For its own randomness.

        Returns:
            The new agent.
        """
        twin = copy.copy(self)
        twin.rng = generator(seed, "agent")
        return twin

    def choose(self, position: Position) -> str:
        """Choose an action in one position.

        Args:
            position: An unfinished position of the agent's game.

        Returns:
            The action's name.
        """
        states = self._batch_of(position)
        return position.action_name(int(self.act(states)[0]))

    def _batch_of(self, position: Position) -> Array:
        if not isinstance(position, Position):
            raise InputError(f"choose() takes a Position, as from game.parse(text), not {position!r}")
        if position.game != self.game:
            raise InputError(f"{self.label} plays {self.game!r}, but the position is of {position.game!r}")
        return self.game.as_seen(self.game.check_states(position.state[np.newaxis], unfinished=True))

    def think(
        self,
        position: Position,
        *,
        nodes: int | None = None,
        seconds: float | None = None,
        stop: threading.Event | None = None,
    ) -> str:
        """`choose`, within a budget and until `stop` is set. Only agents that search need either."""
        return self.choose(position)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label!r}>"
