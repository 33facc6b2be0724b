"""One `go`: the agent thinks in a thread, so that the engine can still hear `stop` and `isready`."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...agents import Agent
from ...agents.search.lines import MAX_DEPTH, Analyst, Clock
from ...envs import Position
from ...envs.layout import SIDES
from . import scores
from .commands import Go
from .options import UCI


class Voice(NamedTuple):
    """How a search speaks to the client."""

    say: Callable[[str], None]
    fail: Callable[[str], None]
    lines: int = 1
    with_wdl: bool = False


class Thinking:
    def __init__(self, agent: Agent, position: Position | None, go: Go, voice: Voice) -> None:
        self._agent = agent
        self._position = position
        self._go = go
        self._voice = voice
        self._clock = Clock(go.soft, go.hard, pondering=go.ponder)
        self._stop = threading.Event()
        self._may_answer = threading.Event()
        if not (go.infinite or go.ponder):
            self._may_answer.set()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._may_answer.set()
        self._thread.join()

    def ponder_hit(self) -> None:
        """The expected move was played, so the search goes on, now on its own clock."""
        if not self._go.ponder or self._go.infinite:
            return
        self._clock.start()
        self._may_answer.set()
        if not (self.is_timed or self._go.nodes or self._go.depth or self._go.mate):
            self.stop()

    @property
    def is_timed(self) -> bool:
        return self._go.hard < math.inf

    def finish(self, seconds: float | None = None) -> bool:
        """Whether the answer comes within `seconds`. A search that would never end by itself is stopped."""
        if not self._may_answer.is_set():
            self._stop.set()
            self._may_answer.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # the client has left, as the server is about to see
            self._answer()

    def _answer(self) -> None:
        actions: tuple[str, ...] = ()
        try:
            actions = self._think()
        except Exception as error:  # a user's agent may raise anything, and `go` must still be answered
            self._voice.fail(f"{self._agent.label} failed: {type(error).__name__}: {error}")
        self._may_answer.wait()
        self._voice.say(f"bestmove {' ponder '.join(actions) or '(none)'}")

    def _think(self) -> tuple[str, ...]:
        """The action, and perhaps the reply to ponder on."""
        position = self._position
        if position is None:
            return ()
        if position.outcome:
            if position.game.protocol == UCI:
                self._voice.say(f"info depth 0 score {'mate' if position.outcome.winner else 'cp'} 0")
            return ()
        if isinstance(self._agent, Analyst):
            return self._search(self._agent, position)
        return (self._choose(position),)

    def _search(self, agent: Analyst, position: Position) -> tuple[str, ...]:
        go = self._go
        best, *_ = agent.best_lines(
            position,
            self._voice.lines,
            nodes=go.nodes,
            seconds=self._clock if self.is_timed or go.infinite or go.ponder else None,
            depth=go.depth and min(go.depth, MAX_DEPTH),
            mate=go.mate and min(go.mate, MAX_DEPTH // 2),
            among=go.among,
            stop=self._stop,
            report=lambda line: self._voice.say(scores.info(line, self._voice.with_wdl)),
        )
        has_reply = len(best.actions) > 1 and position.play(best.actions[0]).player != position.player
        return best.actions[: 1 + has_reply]

    def _choose(self, position: Position) -> str:
        go = self._go
        began = time.monotonic()
        seconds = min(go.soft, go.hard) if self.is_timed or go.infinite or go.ponder else None
        score = scores.centipawns(self._value(position.player, [(1.0, position)]))
        action = self._agent.think(position, nodes=go.nodes, seconds=seconds, stop=self._stop)
        if go.among and action not in go.among:
            action = max(go.among, key=lambda name: self._value(position.player, position.transitions(name)))
        wdl = scores.wdl_words(score) if self._voice.with_wdl else ""
        milliseconds = 1000 * (time.monotonic() - began)
        self._voice.say(f"info depth 1 time {milliseconds:.0f} score cp {score} {wdl} pv {action}")
        return action

    def _value(self, side: str, chances: list[tuple[float, Position]]) -> float:
        """What `side` expects from these positions."""
        values = self._agent.values(np.stack([position.state for _, position in chances]))
        for_white = float(np.dot([probability for probability, _ in chances], values))
        return for_white if side == SIDES[0] else -for_white
