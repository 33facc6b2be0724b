"""AlphaZero with few simulations and exact chance nodes, in the order in which it runs.

A search chooses each action, and the network learns to predict the search's policy and value. The search is
that of Danihelka et al., *Policy improvement by planning with Gumbel* (2022).
"""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pydantic
from torch import Tensor

from ...agents.policy import Evaluator
from ...agents.search.mcts.growing import MAX_SIMULATIONS, Budget, Search
from ...agents.search.mcts.settings import GUMBEL, PUCT, SearchSettings
from ...envs import Game, Legal
from ...envs.layout import Array, deciders_sign
from ...networks.cpu.frozen import freeze_network
from ...networks.running import Outputs
from ...runtime.errors import InputError
from ...runtime.memory import require_memory
from ..selfplay.collector import legal_slots
from ..selfplay.rollout import Rollout, join_padded
from ..settings import Count, Positive, SelfPlaySettings, SettingError, Share, Weight
from .base import SelfPlayAlgorithm
from .learner import Stats


class Targets(NamedTuple):
    """Positions and what the network should say of them. This is the replay buffer, the newest last."""

    states: Array
    policies: Array  # float16, slot by slot; all 0 where there was no search
    values: Array  # for whoever decides


class AlphaZero(SelfPlayAlgorithm):
    """`AlphaZero(game, seed=0).learn(total_timesteps=200_000).save("agent.safetensors")`

    It takes every field of `Settings` as a keyword. To change it, override `compute_returns` or `loss`.
    """

    class Settings(SelfPlaySettings):
        simulations: Annotated[Count, pydantic.Field(le=MAX_SIMULATIONS)] = 8
        """Walks down the tree for each decision. One that rolls dice visits every result."""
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

    def __init__(self, game: Game | str = "throne", **keywords: Any) -> None:
        super().__init__(game, **keywords)
        states, policies = self.game.start_states(0), np.zeros((0, 1), np.float16)
        self.buffer = Targets(states, policies, np.zeros(0, np.float32))
        # It is held twice while it grows, and again while it is saved.
        size = 3 * self.buffer_size * 2 * (self.game.width + self.game.max_legal)
        require_memory(size, f"buffer_size={self.buffer_size}")

    def choose_actions(
        self, states: Array, legal: Legal, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Search wherever there is a choice. Where a frozen opponent decides, `legal` shows none."""
        actions, rows = legal.actions[:, 0].astype(np.int64), np.flatnonzero(legal.counts > 1)
        search = Search(self.game, self._evaluator(), search_settings(self.search), rng, type(self).__name__)
        choices = Legal(legal.actions[rows], legal.counts[rows])
        found = search.run(states[rows], choices, Budget(self.simulations, "simulations"))
        policies, (values, taken) = np.zeros(legal.actions.shape, np.float16), np.zeros((2, len(states)))
        actions[rows], policies[rows], values[rows] = found.actions, found.policy, found.values
        taken[rows] = found.action_values[np.arange(len(rows)), legal_slots(choices, found.actions)]
        return actions, {"policy": policies, "search_value": values, "action_value": taken}

    def _evaluator(self) -> Evaluator:
        """The network at the leaves. On a device, one batch holds those of all games."""

        def by_torch(states: Array, legal: Legal) -> tuple[Array, Array]:
            logits, values = self.run_network(states, legal.take(slice(None)))
            return logits.softmax(1).cpu().numpy(), values.cpu().numpy()

        def evaluate(states: Array, legal: Legal) -> tuple[Array, Array]:
            policy, values = network(states, legal)
            return policy, self._shaped(states, values, deciders_sign(states))

        network = freeze_network(self.policy, self.game.max_legal) or by_torch
        return evaluate

    def _shaped(self, states: Array, values: Array, signs: Array | int = 1) -> Array:
        """What the values of unfinished `states` are worth one decision earlier."""
        if weight := self.heuristic_weight * self.curriculum:
            values = values + weight * (signs * self.game.heuristic(states) - values)
        return self.gamma * values

    def complete_rollout(self, rollout: Rollout) -> None:
        self.measure_luck(rollout)

    def compute_returns(self, rollout: Rollout) -> Array:
        """Value targets of shape `(steps, games)`, for whoever made each decision.

        Each is its search's value, corrected by how the action taken really turned out, less the luck of its
        dice. The action's own value is taken off, so that exploring costs the target nothing.
        """
        signs, searched = rollout.signs, rollout.extras["policy"].sum(2) > 0
        values, taken = (signs * rollout.extras[name] for name in ("search_value", "action_value"))
        weights = np.where(searched, self.td_lambda, 1.0)  # without a search, both values are 0
        weights[-1] = ~searched[-1]  # beyond the rollout, the network alone knows less than that search
        returns, later = np.empty(signs.shape, np.float32), rollout.values[-1]
        for step in reversed(range(len(returns))):
            going = self._shaped(rollout.reached[step], later)
            outcome = np.where(rollout.endings[step] != 0, rollout.rewards[step], going) - rollout.luck[step]
            returns[step] = later = values[step] + weights[step] * (outcome - taken[step])
        return returns * signs

    def train(self, rollout: Rollout) -> None:
        new = rollout.states, rollout.extras["policy"], self.compute_returns(rollout)
        kept = max(1, self.buffer_size // self.team.size)
        self.buffer = Targets._make(
            join_padded([old, part.reshape(-1, *part.shape[2:])], 0)[-kept:]
            for old, part in zip(self.buffer, new, strict=True)
        )
        # As many in every learner.
        updates = math.ceil(self.replay_ratio * len(rollout.states) * self.n_envs / self.batch_size)
        rng = self.generator("replay")
        for rows in rng.integers(len(self.buffer.states), size=(updates, self.batch_size // self.team.size)):
            self.compute_gradients(self.loss, *(column[rows] for column in self.buffer))
            self.apply_gradients()

    def loss(self, states: Array, policies: Array, returns: Array) -> tuple[Tensor, Stats]:
        """The loss of a minibatch. Each thread of each learner calls this on its share."""
        legal = self.game.legal(states).take(slice(None))
        logits, values = self.run_network(states, legal)
        width = min(logits.shape[1], policies.shape[1])
        log_probs, targets = logits.log_softmax(1), self.tensor(policies[:, :width].astype(np.float32))
        policy_loss = -(targets * log_probs[:, :width]).sum(1).mean()
        value_loss = (values - self.tensor(returns)).square().mean()
        entropy = -(log_probs.detach().exp() * log_probs.detach()).sum(1).mean()
        stats: Stats = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return policy_loss + self.vf_coef * value_loss, stats

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"buffer": [column.copy() for column in self.buffer]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.buffer = Targets._make(column.copy() for column in state["buffer"])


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
