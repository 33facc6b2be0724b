"""`py:FILE_OR_MODULE:FACTORY`: a player that the user wrote in Python."""

import hashlib
import itertools
import sys
import threading
from pathlib import Path
from typing import Self

import numpy as np

from ...envs import Game
from ...envs.layout import Array
from ...runtime.errors import AgentError
from ...runtime.values import parse_value, positive_number
from ..agent import Agent
from ..names import MAX_TIMEOUT, AgentName, check_options
from .python_host import Players, PlayersProcess, Request

DEFAULT_TIMEOUT = 30.0  # seconds for one decision


class PythonAgent(Agent):
    """Calls `factory(game, seed)` once for each game, and `choose(position)` on what that returns.

    The players run in a process of their own, unless `timeout` is `None`.
    """

    can_forfeit = True

    def __init__(
        self, game: Game, reference: str, seed: int | None = 0, timeout: float | None = DEFAULT_TIMEOUT
    ) -> None:
        super().__init__(game, seed)
        self.label = f"py:{reference}"
        self._host = _Host(game, reference, timeout)
        self._owns_host = True
        self._host.players()  # so that a wrong name shows before any game
        self._seats: dict[int, tuple[int, int]] = {}  # by game id

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        ids = range(len(states)) if game_ids is None else game_ids.tolist()
        actions: list[int] = []
        with self._host.lock:
            request = Request(states, [self._seat(game_id) for game_id in ids], self._host.retired)
            self._host.retired = []
            try:
                for action in self._host.players().answer(request):
                    actions.append(action)
            except AgentError as error:
                position = self.game.format_state(states[len(actions)])
                raise AgentError(f"{self.label} {error}, in {position!r}") from error.__cause__
            except BaseException:
                self._host.close()  # it still owes answers, which the next request must not get
                raise
        return np.array(actions, np.int64)

    def finish(self, game_ids: Array) -> None:
        with self._host.lock:
            self._host.retired += [self._seats.pop(i)[0] for i in game_ids.tolist() if i in self._seats]

    def spawn(self, seed: int | None) -> Self:
        twin = super().spawn(seed)
        twin._seats = {}
        twin._owns_host = False
        return twin

    def close(self) -> None:
        self.finish(np.array(list(self._seats), np.int64))
        if self._owns_host:
            self._host.close()

    def _seat(self, game_id: int) -> tuple[int, int]:
        if game_id not in self._seats:
            self._seats[game_id] = next(self._host.numbers), int(self.rng.integers(2**31))
        return self._seats[game_id]


class _Host:
    """The players that an agent shares with its spawns. A copy makes its own when it first needs them."""

    def __init__(self, game: Game, reference: str, timeout: float | None, first_number: int = 0) -> None:
        self._settings = game, reference, timeout
        self._players: Players | PlayersProcess | None = None
        self.lock = threading.Lock()
        self.numbers = itertools.count(first_number)
        self.retired = list[int]()

    def players(self) -> Players | PlayersProcess:
        game, reference, timeout = self._settings
        if self._players is None:
            apart = timeout and not _only_in_memory(reference.rpartition(":")[0])
            self._players = (
                PlayersProcess(game, reference, timeout or 0) if apart else Players(game, reference)
            )
        return self._players

    def close(self) -> None:
        if self._players:
            self._players.close()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Host, (*self._settings, next(self.numbers))


def load(name: AgentName, game: Game, seed: int | None) -> Agent:
    check_options(name, ("timeout", "version"))
    timeout = parse_value(name.options.get("timeout", str(DEFAULT_TIMEOUT)))
    seconds = None if timeout is None else positive_number("a timeout, unless none,", timeout, MAX_TIMEOUT)
    agent = PythonAgent(game, name.rest, seed, seconds)
    if "version" in name.options:
        source, _, factory = name.rest.rpartition(":")
        if source.endswith(".py"):  # two files may both be at version 1, and one may move
            source = hashlib.sha256(Path(source).read_bytes()).hexdigest()[:24]
        agent.fingerprint = f"py:{source}:{factory}:{name.options['version']}"
    return agent


def _only_in_memory(module: str) -> bool:
    """Whether no other process could import it, as with the code in a notebook."""
    return module == "__main__" or (
        module in sys.modules and not getattr(sys.modules[module], "__file__", "")
    )
