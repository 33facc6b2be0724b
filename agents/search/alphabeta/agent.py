"""A player that searches by alpha-beta. It needs only its network's integers, and so no torch."""

import math
import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ....envs import Game, Position
from ....envs.layout import Array
from ....networks.cpu.accumulators import Quantized
from ....runtime.errors import unknown
from ....runtime.values import parse_value, positive_number, whole_number
from ...agent import Agent, Pace
from ...names import AgentName, check_options
from ..lines import DEFAULT_HASH, MAX_DEPTH, MAX_THREADS, Clock, Line
from .analysis import Analysis, Question
from .parameters import MAX_MARGIN, METHODS, Margins
from .searcher import TUNED, UNLIMITED, Limits, Searcher, values_of

VERSION = 2  # part of the fingerprint, so that ladders never mix the results of two searches
DEFAULT_NODES = 4000
SEARCH_NODES = 100_000  # behind `search:`
VALUE_NODES = 200  # the least that a value gets
VALUE_SHARE = 20  # or else it gets this part of a move's nodes
DEFAULT_NOISE = 4  # a little, so that two agents do not play one game over and over
MAX_NOISE = 5000
NODES_A_TASK = 250_000  # for one decision in all the games that are played at once
OPTIONS = (*Limits._fields, "noise", "without", "threads", *Margins._fields)


class AlphaBetaAgent(Agent):
    limits = Limits(DEFAULT_NODES)
    noise = DEFAULT_NOISE
    without: tuple[str, ...] = ()
    margins = TUNED
    threads = 1
    hash_megabytes = DEFAULT_HASH
    _network_fingerprint: str | None = None

    @abstractmethod
    def quantized(self) -> Quantized:
        """The network, as the search runs it."""

    @property
    def fingerprint(self) -> str | None:
        # A clock makes another player on every machine, and threads do in every search.
        if not self._network_fingerprint or self.limits.seconds or self.threads > 1:
            return None
        changed = (
            f"{name}={value}"
            for name, value in self.margins._asdict().items()
            if value != getattr(TUNED, name)
        )
        style = self.limits.nodes, self.limits.depth, self.noise, *self.without, *changed
        return f"alphabeta-v{VERSION}({','.join(map(str, style))}):{self._network_fingerprint}"

    @fingerprint.setter
    def fingerprint(self, of_network: str | None) -> None:
        self._network_fingerprint = of_network

    @property
    def nodes(self) -> int | None:
        return self.limits.nodes

    @property
    def batch_pace(self) -> Pace:  # type: ignore[override]
        pairs = max(1, min(NODES_A_TASK // (self.limits.nodes or NODES_A_TASK), 256))
        return Pace(max(1, pairs // 8), pairs)

    def limited(
        self,
        nodes: int | None = None,
        seconds: float | None = None,
        depth: int | None = None,
        noise: int = DEFAULT_NOISE,
        without: Collection[str] = (),
        threads: int = 1,
        **margins: int,
    ) -> Self:
        """The same network at another strength: the arguments are the options of `search:`."""
        twin = self.spawn(0)
        limits = _checked(nodes, seconds, depth)
        for method in without:
            if method not in METHODS:
                raise unknown("method of the search", method, METHODS)
        for name, margin in margins.items():
            if name not in Margins._fields:
                raise unknown("option of search:", name, OPTIONS)
            margins[name] = whole_number(f"search: {name}", margin, 0, MAX_MARGIN)
        twin.rng.bit_generator.state = self.rng.bit_generator.state
        twin.limits = limits if any(limits) else Limits(SEARCH_NODES)
        twin.noise = whole_number("search: noise", noise, 0, MAX_NOISE)
        twin.without = tuple(sorted(set(without)))
        twin.threads = whole_number("search: threads", threads, 1, MAX_THREADS)
        twin.margins = Margins(**margins)
        return twin

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        if self.limits.seconds or self.threads > 1:  # for each decision
            positions = map(self.game.position, states)
            return np.array([one.action_index(self.think(one)) for one in positions], np.int64)
        return self._ready(self.noise).search(states, self._salts(len(states)), self.limits)["action"].copy()

    def probabilities(self, states: Array) -> Array:
        states = self.game.check_states(states)
        shares = np.zeros((len(states), len(self.game.actions)), np.float32)
        rows = ~self.game.finished(states)
        shares[rows, self.act(states[rows])] = 1
        return shares

    def values(self, states: Array) -> Array:
        """By a short search without noise, since the network knows only quiet positions."""
        states = self.game.check_states(states)
        values = np.zeros(len(states), np.float32)
        rows = ~self.game.finished(states)
        limits = Limits(max(VALUE_NODES, (self.limits.nodes or 0) // VALUE_SHARE))
        values[rows] = values_of(self._ready(0).search(states[rows], 0, limits)["score"])
        return self.game.for_white(states, values)

    def think(
        self,
        position: Position,
        *,
        nodes: int | None = None,
        seconds: float | None = None,
        stop: threading.Event | None = None,
    ) -> str:
        return self.analyse(position, nodes=nodes, seconds=seconds, stop=stop).actions[0]

    def analyse(self, position: Position, **options: Any) -> Line:
        """The best line. It takes the options of `best_lines`."""
        return self.best_lines(position, 1, **options)[0]

    def best_lines(
        self,
        position: Position,
        count: int,
        *,
        nodes: int | None = None,
        seconds: float | Clock | None = None,
        depth: int | None = None,
        mate: int | None = None,
        among: Sequence[str] = (),
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> list[Line]:
        """The best lines, which start with `count` different moves of `among`, or with all that there are.

        Any limit that is given replaces the agent's own. With `seconds=math.inf`, `stop` alone ends the
        search. With `mate`, it ends on a mate in so many moves, or on the proof that there is none.
        `report` gets the lines so far after each depth.
        """
        self._batch_of(position)
        illegal = [name for name in among if name not in position.legal_actions()]
        if illegal:
            raise self.game.illegal(position.state, illegal[0])
        if nodes is None and seconds is None and depth is None and mate is None:
            nodes, seconds, depth = self.limits
        limits = _checked(
            nodes, None if isinstance(seconds, Clock) or seconds == math.inf else seconds, depth
        )
        first_actions = list(map(position.action_index, among))
        # A count of nodes must give the exported bot's move, and that has no endgame table.
        if seconds is not None and nodes is None and count == 1 and not among:
            first_actions = self.game.fastest_wins(position.state)
        question = Question(
            position,
            salt=int(self._salts(1)[0]),
            nodes=limits.nodes,
            depth=limits.depth,
            clock=seconds if seconds is None or isinstance(seconds, Clock) else Clock(hard=seconds),
            mate=None if mate is None else whole_number("the moves to mate", mate, 1, MAX_DEPTH // 2),
            among=first_actions,
            lines=whole_number("the count of lines", count, 1),
            threads=self.threads,
        )
        return Analysis(self._ready(self.noise), question, stop, report).run()

    def finish(self, game_ids: Array) -> None:
        if "_searcher" in vars(self):
            self._searcher.forget()

    def __getstate__(self) -> dict[str, Any]:
        """Each copy searches in memory of its own."""
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.game, self.quantized(), self.without, self.margins)

    def _ready(self, noise: int) -> Searcher:
        self._searcher.noise = noise
        self._searcher.hash_megabytes = self.hash_megabytes
        return self._searcher

    def _salts(self, count: int) -> Array:
        return self.rng.integers(2**63, size=count)


class QuantizedAgent(AlphaBetaAgent):
    def __init__(self, game: Game, network: Quantized, seed: int | None = 0) -> None:
        super().__init__(game, seed)
        self._network = network

    def quantized(self) -> Quantized:
        return self._network


def load(name: AgentName, inner: AlphaBetaAgent) -> AlphaBetaAgent:
    """`search(...):` in front of an NNUE."""
    check_options(name, OPTIONS)
    options: dict[str, Any] = {key: parse_value(text) for key, text in name.options.items()}
    if "without" in options:
        options["without"] = name.options["without"].split("+")
    return inner.limited(**options)


def _checked(nodes: int | None, seconds: float | None, depth: int | None) -> Limits:
    return Limits(
        None if nodes is None else whole_number("search: nodes", nodes, 1, UNLIMITED),
        None if seconds is None else positive_number("search: seconds", seconds),
        None if depth is None else whole_number("search: depth", depth, 1, MAX_DEPTH),
    )
