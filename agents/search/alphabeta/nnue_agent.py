"""An NNUE as a player: alpha-beta search over the network's scores."""

import math
import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ....envs import Game, Position
from ....envs.layout import Array
from ....networks.nnue import Nnue
from ....networks.running import shortcut, torch_threads
from ....runtime.errors import AgentError, unknown
from ....runtime.values import parse_value, positive_number, whole_number
from ...agent import Pace
from ...names import AgentName, check_options
from ...network_agent import NetworkAgent
from ..lines import DEFAULT_HASH, MAX_DEPTH, Line, can_search
from .searcher import UNLIMITED, Limits, Searcher, values_of
from .workspace import METHODS

VERSION = 1  # part of the fingerprint, so that ladders never mix the results of two searches
DEFAULT_NODES, SEARCH_NODES = 4000, 100_000  # by itself, and behind `search:`
VALUE_NODES, VALUE_SHARE = 200, 20  # a value gets at least so many nodes, or this part of a move's
DEFAULT_NOISE, MAX_NOISE = 4, 5000  # a little, so that two agents do not play one game over and over
NODES_A_TASK = 250_000  # for one decision in all the games that are played at once
_SHARED = ("label", "header", "step", "run", "rng", "code")


class NnueAgent(NetworkAgent):
    """`evaluate` gives the network's own outputs. All else comes from a search."""

    def __init__(self, game: Game, network: Nnue, seed: int | None = 0) -> None:
        super().__init__(game, network, seed)
        self.limits = Limits(DEFAULT_NODES)
        self.noise = DEFAULT_NOISE
        self.without = tuple[str, ...]()
        self.hash_megabytes = DEFAULT_HASH
        self._network_fingerprint: str | None = None

    @property
    def fingerprint(self) -> str | None:
        if (
            not self._network_fingerprint or self.limits.seconds
        ):  # a clock makes another player on every machine
            return None
        style = self.limits.nodes, self.limits.depth, self.noise, *self.without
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
    ) -> Self:
        """The same network at another strength: the arguments are the options of `search:`."""
        twin = self.spawn(0)
        limits = _checked(nodes, seconds, depth)
        for method in without:
            if method not in METHODS:
                raise unknown("method of the search", method, METHODS)
        twin.rng.bit_generator.state = self.rng.bit_generator.state
        twin.limits = limits if any(limits) else Limits(SEARCH_NODES)
        twin.noise = whole_number("search: noise", noise, 0, MAX_NOISE)
        twin.without = tuple(sorted(set(without)))
        return twin

    def without_search(self) -> NetworkAgent:
        """The player that samples the network's policy."""
        plain = NetworkAgent(self.game, self.network)
        vars(plain).update(
            {name: getattr(self, name) for name in _SHARED}, fingerprint=self._network_fingerprint
        )
        return plain

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        if self.limits.seconds:  # for each decision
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

    def analyse(
        self,
        position: Position,
        *,
        nodes: int | None = None,
        seconds: float | None = None,
        depth: int | None = None,
        among: Sequence[str] = (),
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> Line:
        """The best line that starts with one of `among`. Any limit that is given replaces the agent's own.

        `report` gets the line so far after each depth. With `seconds=math.inf`, `stop` alone ends the search.
        """
        self._batch_of(position)
        if illegal := [name for name in among if name not in position.legal_actions()]:
            raise self.game.illegal(position.state, illegal[0])
        given = _checked(nodes, None if seconds == math.inf else seconds, depth)._replace(seconds=seconds)
        limits = given if any(given) else self.limits
        allowed = list(map(position.action_index, among))
        return self._ready(self.noise).analyse(
            position, int(self._salts(1)[0]), limits, allowed, stop, report
        )

    def finish(self, game_ids: Array) -> None:
        if "_searcher" in vars(self):
            self._searcher.forget()

    def __getstate__(self) -> dict[str, Any]:
        """Each copy searches in memory of its own."""
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    @cached_property
    def _searcher(self) -> Searcher:
        assert isinstance(self.network, Nnue)
        with torch_threads(1):
            if not all(weight.isfinite().all() for weight in self.network.parameters()):
                raise AgentError(
                    f"the network of {self.label} holds NaN or infinity; its training has diverged"
                )
            return Searcher(self.game, self.network.quantize(), self.without)

    def _ready(self, noise: int) -> Searcher:
        self._searcher.noise = noise
        self._searcher.hash_megabytes = self.hash_megabytes
        return self._searcher

    def _salts(self, count: int) -> Array:
        return self.rng.integers(2**63, size=count)


def with_search(agent: NetworkAgent) -> NetworkAgent:
    """An NNUE searches, in any game that lets it. Any other network's agent stays as it is."""
    network = agent.network
    if not (isinstance(network, Nnue) and shortcut(network, "quantize") and can_search(agent.game)):
        return agent
    searching = NnueAgent(agent.game, network)
    vars(searching).update({name: getattr(agent, name) for name in _SHARED})
    searching.fingerprint = agent.fingerprint
    return searching


def load(name: AgentName, inner: NnueAgent) -> NnueAgent:
    """`search(...):` in front of an NNUE."""
    check_options(name, (*Limits._fields, "noise", "without"))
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
