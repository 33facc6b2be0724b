"""The memory of alpha-beta, and searches of a batch within a count of nodes."""

import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from ....envs import Game
from ....envs.compiled.nodes import Kernels, NodeKernels
from ....envs.compiled.row_nodes import over_rows
from ....envs.layout import Array
from ....networks.cpu.accumulators import SCALE, Quantized
from ....runtime.compile.templates import specialise
from ....runtime.errors import InputError
from ....runtime.memory import require_memory
from ..lines import DEFAULT_HASH, MAX_DEPTH, can_search
from . import deepening, histories
from .parameters import METHODS, Margins
from .transpositions import ENTRY
from .workspace import FOUND, work_type

UNLIMITED = 2**62
LEAST_ENTRIES = 1024
ENTRIES_A_NODE = 4
TUNED = Margins()


class Limits(NamedTuple):
    """A search ends at whichever comes first. It always tries every move of the first ply."""

    nodes: int | None = None
    seconds: float | None = None
    depth: int | None = None


class Compiled(NamedTuple):
    """The search with one game's rules built in."""

    node: np.dtype[Any]
    search_batch: Callable[..., None]
    search_for_win: Callable[..., bool]


class Worker:
    """One thread's memory: all but the transposition table."""

    def __init__(self, game: Game, network: Quantized, without: Collection[str], margins: Margins) -> None:
        self._compiled = compiled_for(game)
        self._works = np.zeros(1, work_type(game, self._compiled.node))
        self.work = self._works[0]
        self.work["net"] = network.layout
        self.work["uses"] = tuple(method not in without for method in METHODS)
        self.work["margins"] = margins
        self._rows = network.with_room(self.work["frames"]["sums"])

    def deepen(self, table: Array, states: Array, found: Array, deepest: int) -> None:
        self._compiled.search_batch(self._works, table, self._rows, states, found, deepest)

    def search_for_win(self, plies: int) -> bool:
        """In the position that it has begun to deepen."""
        return self._compiled.search_for_win(self._works, plies)


class Searcher:
    """The memory of one search at a time. Scores get up to `noise` added, which a search's salt decides."""

    def __init__(
        self, game: Game, network: Quantized, without: Collection[str] = (), margins: Margins = TUNED
    ) -> None:
        require_kernels(game)
        self.game = game
        self.noise = 0
        self.hash_megabytes = DEFAULT_HASH
        self.table = np.zeros(0, ENTRY)
        self._new_worker = functools.partial(Worker, game, network, without, margins)
        self._workers = [self._new_worker()]
        self._remembers = False

    def search(self, states: Array, salts: Array | int, limits: Limits, enough: int | None = None) -> Array:
        """A `FOUND` for each unfinished state, searched afresh. No depth starts after `enough` nodes."""
        found = np.zeros(len(states), FOUND)
        found["salt"] = salts
        (worker,) = self.prepare(limits.nodes, enough)
        worker.deepen(self.table, states, found, limits.depth or MAX_DEPTH)
        return found

    def forget(self) -> None:
        self._remembers = False

    def prepare(
        self, nodes: int | None, enough: int | None = None, threads: int = 1, goes_on: bool = False
    ) -> list[Worker]:
        """Workers that share the nodes. A search that `goes_on` builds on the last one, if that did too."""
        nodes = min(nodes or UNLIMITED, UNLIMITED)
        self._workers = self._workers[:threads] + [
            self._new_worker() for _ in range(len(self._workers), threads)
        ]
        # Few nodes get a small table, which takes no time to clear.
        most = self.hash_megabytes * 2**20 // ENTRY.itemsize
        wanted = min(most, max(ENTRIES_A_NODE * (enough or nodes), LEAST_ENTRIES))
        self._resize(1 << wanted.bit_length() - 1)
        forgets = not (goes_on and self._remembers)
        self._remembers = goes_on
        first = self._workers[0]
        for worker in self._workers:
            work = worker.work
            work["limit"] = max(nodes // threads, 1)
            work["enough"] = enough or work["limit"]
            work["noise"] = self.noise
            work["age"] = first.work["age"]
            work["restricted"] = False
            work["forgets_history"] = forgets
            work["forgets_table"] = forgets and worker is first
        return self._workers

    def _resize(self, entries: int) -> None:
        if entries == len(self.table):
            return
        if self.hash_megabytes > DEFAULT_HASH:
            require_memory(entries * ENTRY.itemsize, f"a hash table of {self.hash_megabytes} MB")
        if len(self.table):
            for worker in self._workers:
                for name in histories.TABLES:
                    worker.work[name] = 0
        self.table = np.zeros(entries, ENTRY)
        self._remembers = True  # a search that forgot would clear the new table on its clock


def require_kernels(game: Game) -> None:
    if not can_search(game):
        cause = "rolls dice" if game.max_dice else "has no kernels(); see docs/adding-a-game.md"
        cause = "has a board of more than 8 by 8" if game.encoding.grid.large else cause
        raise InputError(f"alpha-beta cannot search {game.name}, which {cause}")


def values_of(scores: Array) -> Array:
    return np.tanh(scores / SCALE)


def compiled_for(game: Game) -> Compiled:
    return _compiled(game.kernels(), game.width, f"{game.name}_{type(game).__qualname__}")


@functools.cache
def _compiled(kernels: Kernels | NodeKernels, width: int, tag: str) -> Compiled:
    rules = over_rows(kernels, width, tag) if isinstance(kernels, Kernels) else kernels
    own = specialise(deepening, tag, rules._asdict())
    return Compiled(rules.node, own.search_batch, own.mates.search_for_win)
