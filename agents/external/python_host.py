"""Running a user's Python players: in this process, or in one that can be stopped if they hang."""

import contextlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...envs import Game
from ...envs.layout import Array
from ...runtime.code.naming import code_of
from ...runtime.code.sources import SCRIPT
from ...runtime.errors import AgentError, InputError
from ...runtime.plugins import load_object
from ...runtime.processes import TICK_SECONDS, PythonChild
from ...runtime.seeds import generator

START_SECONDS = 120.0  # at least, for starting Python and importing the user's code


class Request(NamedTuple):
    states: Array
    seats: list[tuple[int, int]]  # for each state, its player's number and seed
    retired: list[int]  # the numbers of players whose games are over


class Players:
    """The user's players, one for each game in progress."""

    def __init__(self, game: Game, reference: str) -> None:
        self._game = game
        self._players = dict[int, Any]()
        with contextlib.redirect_stdout(sys.stderr):
            # A worker never runs the script, and gets what the first process has named of it.
            in_script = reference.startswith(f"{SCRIPT}:")
            self._factory = code_of(reference).target if in_script else load_object(reference)
        if not callable(self._factory):
            raise InputError(f"{reference} should be a function or class that takes (game, seed)")
        # Loading the game's kernels must not count against the time for a decision.
        start = game.start()
        action = start.legal_actions()[0]
        start.play(action, start.roll(action, generator(0, "warming"))).observation()
        if game.perfect_information:
            start.transitions(action)

    def answer(self, request: Request) -> Iterator[int]:
        """An action's index for each state. An `AgentError` says what went wrong, but not with whom."""
        for number in request.retired:
            self._players.pop(number, None)
        for state, (number, seed) in zip(request.states, request.seats, strict=True):
            with contextlib.redirect_stdout(sys.stderr):
                action = self._choose(state, number, seed)
            yield self._index(state, action)

    def close(self) -> None:
        self._players.clear()

    def _choose(self, state: Array, number: int, seed: int) -> object:
        try:
            if number not in self._players:
                self._players[number] = self._factory(self._game, seed)
            return self._players[number].choose(self._game.position(state))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            own = [frame for frame in frames if frame.filename == frames[0].filename]
            place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
            raise AgentError(f"crashed with {type(error).__name__}: {str(error)[:400]}{place}") from error

    def _index(self, state: Array, action: object) -> int:
        if not isinstance(action, str):
            raise AgentError(f"returned {action!r:.80}, which is not an action's name")
        with contextlib.suppress(InputError):
            index = self._game.action_index(state, action)
            if index in self._game.legal(state[None]).actions[0].tolist():
                return index
        raise AgentError(f"chose the illegal action {str(action)[:80]!r}")


class PlayersProcess:
    """`Players` in another process. It is started again whenever it is needed after being stopped."""

    def __init__(self, game: Game, reference: str, timeout: float) -> None:
        self._game = game
        self._reference = reference
        self._timeout = timeout
        self._folder = Path.cwd()
        self._pace = 0.0  # seconds for a decision, lately
        self._start()

    def answer(self, request: Request) -> Iterator[int]:
        if not self._child.close.alive:
            self._start()
        count = len(request.seats)
        began = time.perf_counter()
        self._child.allow(self._timeout)
        self._child.send(request)
        if count > 1:
            # Waking for each answer would double the cost on a shared core, so let most of them pile up.
            time.sleep(min(0.9 * count * self._pace, TICK_SECONDS))
        for _ in range(count):
            if isinstance(reply := self._receive(self._timeout), str):
                raise AgentError(reply)
            yield reply
        self._pace = min((time.perf_counter() - began) / max(count, 1), 2 * self._pace + 1e-5)

    def close(self) -> None:
        self._child.close()

    def _start(self) -> None:
        self._child = PythonChild(_serve, self._game, self._reference, cwd=self._folder)
        try:
            fault = self._receive(max(START_SECONDS, self._timeout))
        except AgentError as error:
            raise AgentError(f"{self._reference}, on being imported, {error}") from None
        if fault:
            self.close()
            raise InputError(fault)

    def _receive(self, seconds: float) -> Any:
        try:
            return self._child.receive(seconds)
        except TimeoutError:
            fault = f"gave no answer in {seconds:g} s (py(timeout=SECONDS):... sets this limit)"
        except EOFError:
            fault = f"ended its process with status {self._child.process.returncode}"
        raise AgentError(fault)


def _serve(requests: Iterator[Request], reply: Callable[[object], None], game: Game, reference: str) -> None:
    try:
        players = Players(game, reference)
    except InputError as error:
        reply(str(error))
        return
    reply(None)
    for request in requests:
        try:
            for index in players.answer(request):
                reply(index)
        except AgentError as error:
            reply(str(error))
