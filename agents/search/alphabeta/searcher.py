"""Runs the alpha-beta kernels: on a batch within a count of nodes, or on one position against the clock."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....envs import Game, Position
from ....envs.compiled.nodes import Kernels, NodeKernels
from ....envs.compiled.row_nodes import over_rows
from ....envs.layout import Array
from ....networks.cpu.accumulators import Quantized
from ....networks.nnue import SCALE
from ....runtime.compile.templates import specialise
from ....runtime.errors import InputError
from ....runtime.memory import require_memory
from ..lines import DEFAULT_HASH, MAX_DEPTH, Line, can_search
from . import histories, negamax
from .transpositions import ENTRY
from .workspace import FOUND, MATE, METHODS, WON, work_type

UNLIMITED = 2**62
LEAST_ENTRIES = 1024
POLL_SECONDS = 0.002  # between looks at `stop`


class Limits(NamedTuple):
    """A search ends at whichever comes first. It always tries every move of the first ply."""

    nodes: int | None = None
    seconds: float | None = None
    depth: int | None = None


def require_kernels(game: Game) -> None:
    if not can_search(game):
        cause = "rolls dice" if game.max_dice else "has no kernels(); see docs/adding-a-game.md"
        cause = "has a board of more than 8 by 8" if game.encoding.grid.large else cause
        raise InputError(f"alpha-beta cannot search {game.name}, which {cause}")


def values_of(scores: Array) -> Array:
    return np.tanh(scores / SCALE)


class Searcher:
    """The memory of one search at a time. Scores get up to `noise` added, which a search's salt decides."""

    def __init__(self, game: Game, network: Quantized, without: Collection[str] = ()) -> None:
        require_kernels(game)
        self.game = game
        self.noise = 0
        self.hash_megabytes = DEFAULT_HASH
        node, self._kernel = compiled_for(game)
        self._works = np.zeros(1, work_type(game, node))
        work = self._work = self._works[0]
        work["net"] = network.layout
        work["uses"] = tuple(m not in without for m in METHODS)
        self._rows = network.with_room(work["frames"]["sums"])
        self._table = np.zeros(0, ENTRY)
        self._remembers = False

    def search(self, states: Array, salts: Array | int, limits: Limits, enough: int | None = None) -> Array:
        """A `FOUND` for each unfinished state, searched afresh. No depth starts after `enough` nodes."""
        found = np.zeros(len(states), FOUND)
        found["salt"] = salts
        table = self._prepare(limits._replace(seconds=None), enough, ())
        self._kernel(self._works, table, self._rows, states, found, limits.depth or MAX_DEPTH)
        return found

    def analyse(
        self,
        position: Position,
        salt: int,
        limits: Limits,
        among: Sequence[int] = (),
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> Line:
        """Reports the line after each depth. Against the clock, it builds on what earlier searches found."""
        began = time.monotonic()
        states = position.state[None]
        found = np.zeros(1, FOUND)
        found["salt"] = salt
        seconds = math.inf if limits.seconds is None else limits.seconds
        table = self._prepare(limits, None, among)
        deepest = min(limits.depth or MAX_DEPTH, MAX_DEPTH)
        if seconds < math.inf and len(position.legal_indices()) == 1:
            deepest = 1  # the clock is better spent where there is a choice
        with self._watching(began + seconds, stop):
            for depth in range(1, deepest + 1):
                self._kernel(self._works, table, self._rows, states, found, depth)
                if self._work["done"] or depth == deepest:
                    break
                if report:
                    report(self._line(position, began))
        line = self._line(position, began)
        if report:
            report(line)
        return line

    def forget(self) -> None:
        self._remembers = False

    def _prepare(self, limits: Limits, enough: int | None, among: Sequence[int]) -> Array:
        """Returns the table. Few nodes get a small one, which takes no time to clear."""
        work = self._work
        nodes = min(limits.nodes or UNLIMITED, UNLIMITED)
        timed = limits.seconds is not None
        most = self.hash_megabytes * 2**20 // ENTRY.itemsize
        entries = 1 << min(most, max(4 * (enough or nodes), LEAST_ENTRIES)).bit_length() - 1
        if entries != len(self._table):
            if self.hash_megabytes > DEFAULT_HASH:
                require_memory(entries * ENTRY.itemsize, f"a hash table of {self.hash_megabytes} MB")
            self._table = np.zeros(entries, ENTRY)
            self._remembers = True
            for name in histories.TABLES:  # a search that forgot would clear the new table on its clock
                work[name] = 0
        work["limit"] = nodes
        work["enough"] = enough or nodes
        work["restricted"] = bool(among)
        work["forgets"] = not (timed and self._remembers)
        self._remembers = timed
        work["noise"] = self.noise
        if among:
            work["allowed"] = np.isin(np.arange(len(self.game.actions)), among)
        return self._table

    @contextlib.contextmanager
    def _watching(self, deadline: float, stop: threading.Event | None) -> Iterator[None]:
        """A kernel has no clock, so a thread ends the search by taking its nodes away."""
        if deadline == math.inf and stop is None:
            yield
            return
        over = threading.Event()

        def watch() -> None:
            while (left := deadline - time.monotonic()) > 0 and not (stop and stop.is_set()):
                if over.wait(min(left, POLL_SECONDS if stop else threading.TIMEOUT_MAX)):
                    return
            self._work["limit"] = 0

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _line(self, position: Position, began: float) -> Line:
        work = self._work
        names = []
        states = position.state[None]
        for action in work["line"][: work["length"]].tolist():
            names.append(self.game.action_name(states[0], action))
            states = self.game.apply(states, [action], check=False)
        score, depth, nodes = (int(work[name]) for name in ("score", "depth", "nodes"))
        mate = MATE - score if score >= WON else -MATE - score if score <= -WON else None
        value = math.tanh(score / SCALE)
        return Line(tuple(names), score, value, mate, depth, nodes, time.monotonic() - began)


def compiled_for(game: Game) -> tuple[np.dtype[Any], Callable[..., None]]:
    """The type of a game's nodes, and its own `search_batch`."""
    return _compiled(game.kernels(), game.width, f"{game.name}_{type(game).__qualname__}")


@functools.cache
def _compiled(
    kernels: Kernels | NodeKernels, width: int, tag: str
) -> tuple[np.dtype[Any], Callable[..., None]]:
    rules = over_rows(kernels, width, tag) if isinstance(kernels, Kernels) else kernels
    return rules.node, specialise(negamax, tag, rules._asdict()).search_batch
