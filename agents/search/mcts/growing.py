"""Searching a batch of states: their trees grow together, and share each call of the network."""

import threading
import time
from typing import NamedTuple

import numpy as np

from ....envs import Game, Legal
from ....envs.actions import NO_ACTION
from ....envs.layout import Array, fewer_if_wide
from ....runtime.errors import AgentError
from ...policy import Estimate, Evaluator
from .forest import Forest
from .root import rule_of
from .settings import SearchSettings

MAX_NODES = 500_000  # in one tree, which is then a few hundred megabytes
MAX_SIMULATIONS = 100_000  # each may add a node for every result of its dice
NODES_AT_ONCE = 100_000  # over the trees that grow together


class Budget(NamedTuple):
    amount: int  # for each state
    unit: str = "nodes"  # or "simulations"
    seconds: float | None = None  # for the whole batch
    stop: threading.Event | None = None


class SearchResult(NamedTuple):
    """What a search found, with a row for each state. Values are for whoever decides there."""

    actions: Array
    """Shape `(n,)`: the action index that it plays."""
    values: Array
    """Shape `(n,)`."""
    nodes: Array
    """Shape `(n,)`: the states in the tree."""
    visits: Array
    """Shape `(n, actions)`."""
    action_values: Array
    """Shape `(n, actions)`: NaN for an action that was not tried."""
    policy: Array
    """Shape `(n, actions)`: the improved policy."""


class Search(NamedTuple):
    game: Game
    evaluate: Evaluator
    settings: SearchSettings
    rng: np.random.Generator
    label: str  # of whoever evaluates

    def run(self, states: Array, legal: Legal, budget: Budget, known: Estimate | None = None) -> SearchResult:
        """The result's columns are the slots of `legal`. A win that is certain needs no tree.

        `known` is what `evaluate` would say of `states`, for a caller that has it already.
        """
        began = time.monotonic()
        wins = self.game.winning_actions(states)
        won = (legal.actions == wins[:, None]) & (legal.actions != NO_ACTION)
        found = SearchResult(
            actions=wins.astype(np.int64),
            values=np.ones(len(states), np.float32),
            nodes=np.zeros(len(states), np.int64),
            visits=np.zeros(won.shape, np.int64),
            action_values=np.where(won, 1, np.nan).astype(np.float32),
            policy=won.astype(np.float32),
        )
        rows = np.flatnonzero(wins == NO_ACTION)
        at_once = max(1, fewer_if_wide(NODES_AT_ONCE, self.game.width) // budget.amount)
        if budget.seconds is not None:  # one clock for all, so they must grow together
            at_once = max(len(rows), 1)
            budget = budget._replace(
                amount=max(1, min(budget.amount, fewer_if_wide(MAX_NODES, self.game.width) // at_once))
            )
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            roots = known and (known[0][some], known[1][some])
            grown = self._grow(states[some], Legal(*(part[some] for part in legal)), roots, budget, began)
            for whole, part in zip(found, grown, strict=True):
                whole[some] = part
        return found

    def _grow(
        self, states: Array, legal: Legal, known: Estimate | None, budget: Budget, began: float
    ) -> SearchResult:
        settings = self.settings
        game = self.game
        room = min(
            len(states) * (budget.amount + budget.amount // 4 + 8), fewer_if_wide(NODES_AT_ONCE, game.width)
        )
        by_visits = settings.backup == "visits"
        count_nodes = budget.unit == "nodes"
        forest = Forest(states, settings.constants(), settings.fpu, by_visits, count_nodes, room)
        no_wins = np.full(len(states), NO_ACTION)  # `run` has taken those out
        self._expand(forest, legal, known or self.evaluate(states, legal), no_wins)
        rule = rule_of(settings)(forest, legal.actions.shape[1], settings, budget.amount, self.rng)
        elapsed = 0.0
        while np.count_nonzero(
            allowed := forest.allow(budget.amount, settings.least_share, settings.max_walks)
        ):
            simulations = forest.select(*rule.plan(allowed, elapsed))
            if len(simulations.untried):
                forest.branch(
                    simulations.untried,
                    game.transitions(simulations.states, simulations.actions, check=False),
                )
                self._open(forest)
            forest.back_up(simulations)
            if budget.seconds is not None:
                elapsed = (time.monotonic() - began) / max(budget.seconds, 1e-9)
            if elapsed >= 1 or (budget.stop and budget.stop.is_set()):
                break
        roots = rule.roots()
        policy, slots, values = rule.conclude(roots)
        actions = roots.actions[rule.trees, slots]
        return SearchResult(actions, values, forest.trees["nodes"], roots.visits, roots.action_values, policy)

    def _open(self, forest: Forest) -> None:
        states = forest.unopened
        if len(states):
            legal = self.game.legal(states)
            estimate = self.evaluate(states, legal)
            wins = (
                self.game.winning_actions(states)
                if self.settings.leaf_wins
                else np.full(len(states), NO_ACTION)
            )
            self._expand(forest, legal, estimate, wins)

    def _expand(self, forest: Forest, legal: Legal, estimate: Estimate, wins: Array) -> None:
        policy, values = estimate
        if not forest.open(legal, _floats(policy), _floats(values), wins):
            raise AgentError(
                f"the network of {self.label} puts out NaN or infinity; its training has diverged"
            )


def _floats(array: Array) -> Array:
    """In the one form for which the kernels are compiled."""
    return (
        array if array.dtype == np.float32 and array.flags.carray else np.array(array, np.float32, order="C")
    )
