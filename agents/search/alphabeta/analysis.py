"""A search of one position that can be watched and stopped, with a clock, threads or several lines."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....envs import Position
from ....envs.actions import NO_ACTION
from ....networks.cpu.accumulators import SCALE
from ..lines import MAX_DEPTH, Clock, Line
from .searcher import Searcher, Worker
from .transpositions import fullness
from .workspace import FOUND, MATE, WON

POLL_SECONDS = 0.002  # between looks at `stop`
FORCED_DEPTH = 4  # for an only move: enough for a score, and a reply to ponder on
#: What the soft limit is multiplied by, after so many depths in a row with one best move.
STABILITY = (1.9, 1.3, 1.05, 0.9, 0.8)
EFFORT_BASE, EFFORT_SCALE = 1.5, 1.3  # the more of the nodes that the best move took, the less time


class Question(NamedTuple):
    position: Position
    salt: int
    nodes: int | None = None
    depth: int | None = None
    clock: Clock | None = None
    mate: int | None = None  # in so many moves: the search ends once it finds one, or that there is none
    among: Sequence[int] = ()
    lines: int = 1
    threads: int = 1


class Variation(NamedTuple):
    """A `Line` as the kernels have it."""

    actions: list[int]
    score: int
    depth: int
    settled: bool  # a deeper search would find nothing new


class Analysis:
    """Further threads search the same position, and help only through the table, as in Lazy SMP."""

    def __init__(
        self,
        searcher: Searcher,
        question: Question,
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> None:
        self._began = time.monotonic()
        self._searcher = searcher
        self._question = question
        self._stop = stop
        self._report = report
        self._states = question.position.state[None]
        self._choices = sorted(set(question.among or question.position.legal_indices()))
        self._workers = searcher.prepare(question.nodes, None, question.threads, question.clock is not None)
        self._main = self._workers[0]
        self._found = self._new_search()
        self._best: list[Variation] = []
        self._stable_depths = 0
        self._proven_plies = 0  # within which there is no mate
        self._proof_nodes = 0
        for helper in self._workers[1:]:
            helper.work["nodes"] = helper.work["depth"] = 0
            self._restrict(helper, self._choices)

    def run(self) -> list[Line]:
        """The best line first. All are reported after each depth."""
        question = self._question
        deepest = question.depth or MAX_DEPTH
        if question.clock and question.clock.hard < math.inf and len(question.position.legal_indices()) == 1:
            deepest = min(deepest, FORCED_DEPTH)
        with self._watching():
            self._deepen(1)  # before the helpers start, since it may clear the table
            with self._helping(deepest):
                for depth in range(2, deepest + 1):
                    if self._is_over():
                        break
                    if self._report:
                        self._tell()
                    self._deepen(depth)
                    self._prove(hurry=True)
                self._prove(hurry=False)
        self._prefer_deeper_helper()
        return self._tell()

    def _deepen(self, depth: int) -> None:
        """MultiPV: each line is a search of the moves with which no better one starts."""
        work = self._main.work
        earlier = self._best
        found: list[Variation] = []
        for _ in range(min(self._question.lines, len(self._choices))):
            taken = {variation.actions[0] for variation in found}
            last = next((variation for variation in earlier if variation.actions[0] not in taken), None)
            if last and last.settled:
                found.append(last)
                continue
            self._restrict(self._main, [action for action in self._choices if action not in taken])
            work["depth"] = depth - 1
            work["done"] = False
            work["score"] = last.score if last else 0
            work["pv_length"] = len(last.actions) if last else 0
            work["pv"][: max(work["pv_length"], 1)] = last.actions if last else NO_ACTION
            self._main.deepen(self._searcher.table, self._states, self._found, depth)
            found.append(self._variation(self._main))
        self._best = sorted(found, key=lambda variation: -variation.score)
        is_stable = bool(earlier) and earlier[0].actions[0] == self._best[0].actions[0]
        self._stable_depths = self._stable_depths + 1 if is_stable else 0

    def _prove(self, hurry: bool) -> None:
        """Tries every move for a mate. The usual search finds most far sooner, so they share the nodes."""
        work = self._main.work
        while self._seeks_mate() and not self._is_cut_short():
            if hurry and 2 * self._proof_nodes > work["nodes"]:
                return
            nodes_before = int(work["nodes"])
            self._proven_plies += 2 if self._proven_plies else 1
            self._restrict(self._main, self._choices)
            work["done"] = False
            if self._main.search_for_win(self._proven_plies):
                mate = self._variation(self._main)._replace(settled=True)
                others = [variation for variation in self._best if variation.actions[0] != mate.actions[0]]
                self._best = [mate, *others][: len(self._best)]
            self._proof_nodes += int(work["nodes"]) - nodes_before

    def _seeks_mate(self) -> bool:
        most_plies = 2 * (self._question.mate or 0) - 1
        return self._proven_plies < most_plies and self._best[0].score < MATE - most_plies

    def _is_cut_short(self) -> bool:
        return bool(self._main.work["nodes"] >= self._main.work["limit"])

    def _is_over(self) -> bool:
        if self._is_cut_short() or all(variation.settled for variation in self._best):
            return True
        if self._question.mate and not self._seeks_mate():
            return True
        effort = EFFORT_SCALE * (EFFORT_BASE - self._main.work["best_share"] / 100)
        stability = STABILITY[min(self._stable_depths, len(STABILITY) - 1)]
        clock = self._question.clock
        return clock is not None and clock.is_enough(effort * stability)

    def _prefer_deeper_helper(self) -> None:
        if len(self._best) > 1:
            return
        for helper in self._workers[1:]:
            if helper.work["depth"] > self._best[0].depth and helper.work["score"] >= self._best[0].score:
                self._best = [self._variation(helper)]

    def _restrict(self, worker: Worker, actions: list[int]) -> None:
        worker.work["restricted"] = len(actions) < len(self._question.position.legal_indices())
        if worker.work["restricted"]:
            worker.work["allowed"] = 0
            worker.work["allowed"][actions] = 1

    def _new_search(self) -> np.ndarray:
        found = np.zeros(1, FOUND)
        found["salt"] = self._question.salt
        return found

    @contextlib.contextmanager
    def _helping(self, deepest: int) -> Iterator[None]:
        helpers = self._workers[1:]
        threads = [
            threading.Thread(
                target=helper.deepen,
                args=(self._searcher.table, self._states, self._new_search(), deepest),
                daemon=True,
            )
            for helper in helpers
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            _halt(helpers)
            for thread in threads:
                thread.join()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        """A kernel has no clock, so a thread ends the search by taking its nodes away."""
        clock = self._question.clock or Clock()
        stop = self._stop
        if clock.hard == math.inf and stop is None:
            yield
            return
        over = threading.Event()

        def watch() -> None:
            while (left := clock.left()) > 0 and not (stop and stop.is_set()):
                if over.wait(min(left, POLL_SECONDS if stop or clock.pondering else threading.TIMEOUT_MAX)):
                    return
            _halt(self._workers)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _variation(self, worker: Worker) -> Variation:
        work = worker.work
        settled = bool(work["done"] and work["nodes"] < work["limit"])
        return Variation(
            work["pv"][: work["pv_length"]].tolist(), int(work["score"]), int(work["depth"]), settled
        )

    def _tell(self) -> list[Line]:
        lines = [self._line(variation, rank) for rank, variation in enumerate(self._best, 1)]
        for line in lines if self._report else ():
            self._report(line)  # type: ignore[misc]
        return lines

    def _line(self, variation: Variation, rank: int) -> Line:
        game = self._searcher.game
        names = []
        states = self._states
        for action in variation.actions:
            names.append(game.action_name(states[0], action))
            states = game.apply(states, [action], check=False)
        score = variation.score
        return Line(
            actions=tuple(names),
            score=score,
            value=math.tanh(score / SCALE),
            mate=MATE - score if score >= WON else -MATE - score if score <= -WON else None,
            depth=variation.depth,
            nodes=sum(int(worker.work["nodes"]) for worker in self._workers),
            seconds=time.monotonic() - self._began,
            rank=rank,
            selective_depth=max(int(self._main.work["selective_depth"]), len(names)),
            fullness=fullness(self._searcher.table, int(self._main.work["age"])),
        )


def _halt(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.work["limit"] = 0
