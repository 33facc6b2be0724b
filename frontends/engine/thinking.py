"""One `go`: the agent thinks in a thread, so that the engine can still hear `stop` and `isready`."""

import contextlib
import math
import threading
import time
from collections.abc import Callable

import numpy as np

from ...agents import Agent
from ...agents.search.lines import MAX_DEPTH, Analyst, Line
from ...envs import Position
from ...envs.layout import SIDES
from .commands import Go

MAX_VALUE = 0.999  # keeps a score finite


class Thinking:
    def __init__(
        self,
        agent: Agent,
        position: Position | None,
        go: Go,
        say: Callable[[str], None],
        fail: Callable[[str], None],
    ) -> None:
        self._agent, self._position, self._go, self._say, self._fail = agent, position, go, say, fail
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def is_timed(self) -> bool:
        return self._go.seconds is not None

    def finish(self, seconds: float | None = None) -> bool:
        """Whether the answer comes within `seconds`. A search that would never end by itself is stopped."""
        if self._go.waits:
            self._stop.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # the client has left, as the server is about to see
            self._answer()

    def _answer(self) -> None:
        action = None
        try:
            action = self._think()
        except Exception as error:  # a user's agent may raise anything, and `go` must still be answered
            self._fail(f"{self._agent.label} failed: {type(error).__name__}: {error}")
        if self._go.waits:
            self._stop.wait()
        self._say(f"bestmove {action or '(none)'}")

    def _think(self) -> str | None:
        position, go, started = self._position, self._go, time.monotonic()
        if position is None or position.outcome:
            return None
        seconds = math.inf if go.waits and go.seconds is None else go.seconds
        if isinstance(self._agent, Analyst):
            return self._agent.analyse(
                position,
                nodes=go.nodes,
                seconds=seconds,
                depth=go.depth and min(go.depth, MAX_DEPTH),
                among=go.among,
                stop=self._stop,
                report=lambda line: self._say(_info(line)),
            ).actions[0]
        score = _centipawns(self._value(position.player, [(1.0, position)]))
        action = self._agent.think(position, nodes=go.nodes, seconds=seconds, stop=self._stop)
        if go.among and action not in go.among:
            action = max(go.among, key=lambda name: self._value(position.player, position.transitions(name)))
        self._say(f"info depth 1 time {1000 * (time.monotonic() - started):.0f} score cp {score} pv {action}")
        return action

    def _value(self, side: str, chances: list[tuple[float, Position]]) -> float:
        """What `side` expects from these positions."""
        values = self._agent.values(np.stack([position.state for _, position in chances]))
        for_white = float(np.dot([probability for probability, _ in chances], values))
        return for_white if side == SIDES[0] else -for_white


def _info(line: Line) -> str:
    score = f"cp {line.score}" if line.moves_to_mate is None else f"mate {line.moves_to_mate}"
    effort = (
        f"nodes {line.nodes} nps {line.nodes / max(line.seconds, 1e-6):.0f} time {1000 * line.seconds:.0f}"
    )
    return f"info depth {line.depth} score {score} {effort} pv {' '.join(line.actions)}"


def _centipawns(value: float) -> int:
    """On Elo's scale: at 400, the expected score is ten times the opponent's."""
    value = min(max(value, -MAX_VALUE), MAX_VALUE)
    return round(400 * math.log10((1 + value) / (1 - value)))
