"""`search:AGENT`: tree search, guided by another agent's policy and value."""

import threading
from typing import Any, Self

import numpy as np

from ....envs import Legal, Position
from ....envs.layout import Array, deciders_sign
from ....runtime.errors import InputError
from ....runtime.values import parse_value, positive_number, whole_number
from ...agent import SEARCHING, Agent
from ...names import AgentName, check_options
from ...policy import PolicyAgent
from .growing import MAX_NODES, MAX_SIMULATIONS, Budget, Search, SearchResult
from .settings import KEYS, SearchSettings

VERSION = 3  # part of the fingerprint, so that ladders never mix the results of two searches
DEFAULT_NODES = 2000
OWN_OPTIONS = ("simulations", *KEYS)  # which alpha-beta does not share


class SearchAgent(Agent):
    """Monte Carlo tree search with exact chance nodes, guided by another agent's policy and value.

    It takes a certain win within the turn, and otherwise the action that its search found best.

    Args:
        inner: The agent that guides it.
        nodes: The states that `inner` is asked about for each decision. With no budget at all, it is 2,000.
        seconds: A budget in time, for each call.
        seed: Fixes any noise.
        simulations: A budget in simulations, for each decision.
        **settings: The rule and the constants of the search, such as `rule="gumbel"`.
    """

    def __init__(
        self,
        inner: Agent,
        nodes: int | None = None,
        seconds: float | None = None,
        seed: int | None = 0,
        *,
        simulations: int | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(inner, Agent):
            raise InputError(f"a search needs an Agent, as from load_agent(name), not {inner!r}")
        inner.game.require_perfect_information("a search")
        super().__init__(inner.game, seed)
        self.inner = inner
        self.step = inner.step
        self.run = inner.run
        self.budget = _budget(nodes, simulations, seconds)
        # With no policy to keep to, the opponent looks for its best reply.
        self.settings = SearchSettings.of(settings, even=not self.guide)
        if seconds is None:  # a clock makes another player on every machine
            guide = inner.fingerprint if self.guide else "heuristic"
            self.batch_pace = SEARCHING
            changes = self.settings.changes_from(SearchSettings.of({}, even=not self.guide))
            options = ",".join(
                f"{k}={v}" for k, v in ({self.budget.unit: self.budget.amount} | changes).items()
            )
            if guide and not callable(self.settings.rule):
                self.fingerprint = f"search-v{VERSION}({options}):{guide}"

    @property
    def guide(self) -> PolicyAgent | None:
        """Without one, the search goes by the game's heuristic value."""
        return self.inner if isinstance(self.inner, PolicyAgent) else None

    def search(self, states: Array | Position) -> SearchResult:
        """Search, and return all that was found.

        Args:
            states: Unfinished states of shape `(n, width)`, or one `Position`.

        Returns:
            The actions, values, visit counts and improved policy, with a row for each state.
        """
        states = self._batch_of(states) if isinstance(states, Position) else states
        states = self.game.check_states(states, unfinished=True)
        legal = self.game.legal(states).take(slice(None))
        count = len(self.game.actions)
        found = self._search().run(states, legal, self.budget)
        visits, values, policy = (
            legal.spread(part, count) for part in (found.visits, found.action_values, found.policy)
        )
        values[legal.mask(count) == 0] = np.nan
        return found._replace(visits=visits, action_values=values, policy=policy)

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        return self._choose(states, self.budget)

    def probabilities(self, states: Array) -> Array:
        """The agent's policy, as the search has improved it."""
        return self.search(states).policy

    def values(self, states: Array) -> Array:
        return self.inner.values(states)

    def think(
        self,
        position: Position,
        *,
        nodes: int | None = None,
        seconds: float | None = None,
        stop: threading.Event | None = None,
    ) -> str:
        budget = self.budget
        if nodes is not None or seconds is not None:
            budget = Budget(
                MAX_NODES if nodes is None else max(1, min(int(nodes), MAX_NODES)), seconds=seconds
            )
        return position.action_name(
            int(self._choose(self._batch_of(position), budget._replace(stop=stop))[0])
        )

    def spawn(self, seed: int | None) -> Self:
        twin = super().spawn(seed)
        twin.inner = self.inner.spawn(seed)
        return twin

    def close(self) -> None:
        self.inner.close()

    def _choose(self, states: Array, budget: Budget) -> Array:
        states = self.game.check_states(states, unfinished=True)
        legal = self.game.legal(states)
        actions = legal.actions[:, 0].astype(np.int64)
        rows = np.flatnonzero(legal.counts > 1)
        if len(rows):
            actions[rows] = self._search().run(states[rows], legal.take(rows), budget).actions
        return actions

    def _search(self) -> Search:
        evaluate = self.guide.evaluator() if self.guide else self._guess
        return Search(self.game, evaluate, self.settings, self.rng, self.inner.label)

    def _guess(self, states: Array, legal: Legal) -> tuple[Array, Array]:
        """An even policy, with a little noise so that ties do not always fall to the first action."""
        policy = 1 + 0.01 * self.rng.random((len(states), legal.counts.max(initial=1)), np.float32)
        return policy / legal.counts.clip(min=1)[:, None], self.game.heuristic(states) * deciders_sign(states)


def _budget(nodes: Any, simulations: Any, seconds: Any) -> Budget:
    seconds = None if seconds is None else positive_number("search: seconds", seconds)
    if simulations is None:
        nodes = (MAX_NODES if seconds else DEFAULT_NODES) if nodes is None else nodes
        return Budget(whole_number("search: nodes", nodes, 1, MAX_NODES), "nodes", seconds)
    if nodes is not None:
        raise InputError("search: takes nodes or simulations, and not both")
    return Budget(
        whole_number("search: simulations", simulations, 1, MAX_SIMULATIONS), "simulations", seconds
    )


def load(name: AgentName, inner: Agent, seed: int | None) -> SearchAgent:
    check_options(name, ("nodes", "seconds", *OWN_OPTIONS))
    options: dict[str, Any] = {key: parse_value(text) for key, text in name.options.items()}
    return SearchAgent(inner, seed=seed, **options)
