"""AlphaZero with few simulations and exact chance nodes, in the order in which it runs.

A search chooses each action, and the network learns to predict the search's policy and value. The search is
that of Danihelka et al., *Policy improvement by planning with Gumbel* (2022).
"""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from torch import Tensor

from ...agents.policy import Estimate, Evaluator
from ...agents.search.mcts.growing import MAX_SIMULATIONS, Budget, Search
from ...agents.search.mcts.settings import GUMBEL, PUCT, SearchSettings
from ...envs import Game, Legal
from ...envs.layout import Array, deciders_sign
from ...networks.cpu.frozen import freeze_network
from ...networks.running import Outputs
from ...runtime.errors import InputError
from ...runtime.memory import require_memory
from ..gradients import Stats
from ..sb3 import SelfPlayAlgorithm
from ..selfplay.collector import legal_slots
from ..selfplay.rollout import Rollout
from ..settings import Count, Positive, SelfPlaySettings, SettingError, Share, Weight
from .replay import ReplayBuffer

FEW_ACTIONS = 16
# In units of a search's simulation, fitted to Throne, Connect Four and Othello.
DECISION_COST = 3.0
ROW_COST = 3.1  # of a minibatch
PYTHON_FACTOR = 1.5  # on playing, for a game from another library


class AlphaZero(SelfPlayAlgorithm):
    """AlphaZero with a Gumbel search of few simulations, and exact chance nodes.

    It takes every field of `Settings` as a keyword. To change it, override `compute_returns` or `loss`.
    """

    class Settings(SelfPlaySettings):
        simulations: Annotated[Count, pydantic.Field(le=MAX_SIMULATIONS)] = 8
        """MCTS simulations for each decision. One that rolls dice visits every result."""
        search: dict[str, pydantic.JsonValue] = {}  # noqa: RUF012
        """Any other [constants of the search](search.md#settings), as in `search.considered=16`."""
        buffer_size: Count = 65_536
        """The latest positions that are kept, by all learners together."""
        replay_ratio: Positive = 2.0
        """How often a position is learned from, on average."""
        td_lambda: Share = 0.7
        """At 0 a value's target is its search's. Towards 1, later searches and the result correct that."""
        vf_coef: Weight = 10.0
        """The weight of the value loss."""
        gamma: Share = 1.0
        """The discount."""
        heuristic_weight: Share = 0.0
        """The share of each leaf's value that is the heuristic value. It fades with the curriculum."""
        num_envs: Count = pydantic.Field(512, frozen=True)
        """Games that are played at once, by all learners together."""
        batch_size: Count = 1024
        """The rows in a minibatch, of all learners together."""
        curriculum_timesteps: Annotated[int, pydantic.Field(ge=0, strict=False)] = 500_000
        """The steps over which the start-state curriculum fades out."""

        @classmethod
        def check(cls, values: Mapping[str, Any], beside: Iterable[str] = ()) -> Self:
            settings = super().check(values, beside)
            try:
                search_settings(settings.search)
            except InputError as error:
                raise SettingError(str(error), "search") from None
            return settings

    simulations: int
    search: dict[str, Any]
    buffer_size: int
    replay_ratio: float
    td_lambda: float
    vf_coef: float
    gamma: float
    heuristic_weight: float

    many_learners = True
    learns_from_buffer = True

    def __init__(self, game: Game | str = "throne", **keywords: Any) -> None:
        super().__init__(game, **keywords)
        self.game.require_perfect_information("AlphaZero's search")
        row_bytes = 2 * (self.game.width + self.game.max_legal)
        # It is held twice while it grows, and again while it is saved.
        require_memory(3 * self.buffer_size * row_bytes, f"buffer_size={self.buffer_size}")
        self.buffer = ReplayBuffer(self.buffer_size)

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Search wherever there is a choice. Where a frozen opponent decides, `legal` shows none."""
        rows = np.flatnonzero(legal.counts > 1)
        choices = Legal(legal.actions[rows], legal.counts[rows])
        settings = search_settings({"leaf_wins": _finds_wins_cheaply(self.game)} | self.search)
        search = Search(self.game, self._evaluator(), settings, rng, type(self).__name__)
        priors, values = _estimate_of(outputs)
        estimates = self._shaped(states, values, deciders_sign(states))
        budget = Budget(self.simulations, "simulations")
        found = search.run(states[rows], choices, budget, (priors[rows], estimates[rows]))

        actions = legal.actions[:, 0].astype(np.int64)
        actions[rows] = found.actions
        policies = np.zeros(legal.actions.shape, np.float16)  # slot by slot; all 0 where there was no search
        policies[rows] = found.policy
        search_values = np.zeros(len(states))
        search_values[rows] = found.values
        action_values = np.zeros(len(states))
        action_values[rows] = found.action_values[np.arange(len(rows)), legal_slots(choices, found.actions)]
        return actions, {"policy": policies, "search_value": search_values, "action_value": action_values}

    def _evaluator(self) -> Evaluator:
        """The network at the leaves. On a device, one batch holds those of all games."""

        def by_torch(states: Array, legal: Legal) -> Estimate:
            return _estimate_of(self.run_network(states, legal.take(slice(None))))

        def evaluate(states: Array, legal: Legal) -> Estimate:
            policy, values = network(states, legal)
            return policy, self._shaped(states, values, deciders_sign(states))

        network = freeze_network(self.policy, self.game.max_legal) or by_torch
        return evaluate

    def _shaped(self, states: Array, values: Array, signs: Array | int = 1) -> Array:
        """What the values of unfinished `states` are worth one decision earlier."""
        weight = self.heuristic_weight * self.curriculum
        if weight:
            values = values + weight * (signs * self.game.heuristic(states) - values)
        return self.gamma * values

    def complete_rollout(self, rollout: Rollout) -> None:
        if not self.game.steps_in_python:  # there it would cost a step for each result
            self.measure_luck(rollout)

    def compute_returns(self, rollout: Rollout) -> Array:
        """Value targets of shape `(steps, games)`, for whoever made each decision.

        Each is its search's value, corrected by how the action taken really turned out, less the luck of its
        dice. The action's own value is taken off, so that exploring costs the target nothing.

        Args:
            rollout: Games that have just been played.

        Returns:
            The targets.
        """
        signs = rollout.signs
        searched = rollout.extras["policy"].sum(2) > 0
        search_values = signs * rollout.extras["search_value"]
        action_values = signs * rollout.extras["action_value"]
        weights = np.where(searched, self.td_lambda, 1.0)  # without a search, both values are 0
        weights[-1] = ~searched[-1]  # beyond the rollout, the network alone knows less than that search
        returns = np.empty(signs.shape, np.float32)
        later = rollout.values[-1]
        for step in reversed(range(len(returns))):
            going = self._shaped(rollout.reached[step], later)
            outcome = np.where(rollout.endings[step] != 0, rollout.rewards[step], going) - rollout.luck[step]
            later = search_values[step] + weights[step] * (outcome - action_values[step])
            returns[step] = later
        return returns * signs

    def learning_share(self) -> float:
        playing = (DECISION_COST + self.simulations) * (PYTHON_FACTOR if self.game.steps_in_python else 1)
        learning = ROW_COST * self.replay_ratio
        return learning / (learning + playing)

    def train(self, rollout: Rollout) -> None:
        policies = rollout.extras["policy"]
        self.buffer.capacity = self.buffer_size
        self.buffer.add(
            states=rollout.states.reshape(-1, self.game.width),
            policies=policies.reshape(-1, policies.shape[2]),
            values=self.compute_returns(rollout).ravel(),
        )
        decisions = len(rollout.states) * self.num_envs  # of all learners, so that each makes as many updates
        updates = math.ceil(self.replay_ratio * decisions / self.batch_size)
        rng = self.generator("replay")
        for _ in range(updates):
            self.compute_gradients(self.loss, *self.buffer.sample(self.batch_size // self.team.size, rng))
            self.apply_gradients()

    def loss(self, states: Array, policies: Array, returns: Array) -> tuple[Tensor, Stats]:
        """Cross-entropy against the search's policy, and the squared error of the value.

        Args:
            states: One thread's share of a minibatch, of shape `(n, width)`.
            policies: The search's improved policies, slot by slot.
            returns: Value targets of shape `(n,)`, for whoever decides.

        Returns:
            The loss, and numbers to log.
        """
        legal = self.game.legal(states).take(slice(None))
        logits, values = self.run_network(states, legal)
        width = min(logits.shape[1], policies.shape[1])
        log_probs = logits.log_softmax(1)
        targets = self.tensor(policies[:, :width].astype(np.float32))
        policy_loss = -(targets * log_probs[:, :width]).sum(1).mean()
        value_loss = (values - self.tensor(returns)).square().mean()
        entropy = -(log_probs.detach().exp() * log_probs.detach()).sum(1).mean()
        stats: Stats = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return policy_loss + self.vf_coef * value_loss, stats


def _estimate_of(outputs: Outputs) -> Estimate:
    return outputs.logits.softmax(1).cpu().numpy(), outputs.values.cpu().numpy()


def _finds_wins_cheaply(game: Game) -> bool:
    """Without a way of its own, a game tries every action, which among many costs more than the network."""
    has_own_way = type(game)._winning_actions is not Game._winning_actions and not game.steps_in_python
    return has_own_way or game.max_legal <= FEW_ACTIONS


# Self-play must explore, so each rule has its own noise here.
_SELF_PLAY: dict[str, dict[str, Any]] = {
    GUMBEL: {"gumbel_scale": 1, "considered": 4},
    PUCT: {"dirichlet_share": 0.25, "temperature": 1},
}


def search_settings(given: Mapping[str, Any]) -> SearchSettings:
    """Both sides are the same player, so the search treats them alike."""
    if given.keys() & {"nodes", "simulations", "seconds"}:
        raise InputError("search: its budget is the key simulations, outside of search")
    rule = str(given.get("rule", GUMBEL)).lower()
    noise = _SELF_PLAY.get(rule, {"temperature": 1})
    return SearchSettings.of({"rule": rule, **noise, **given}, even=True)
