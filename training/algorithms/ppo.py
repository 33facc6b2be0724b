"""Masked PPO in which one network plays both sides, in the order in which it runs.

Schulman et al., *Proximal Policy Optimization Algorithms* (2017), with the advantages of Schulman et al.,
*High-Dimensional Continuous Control Using Generalized Advantage Estimation* (2016).
"""

import itertools
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pydantic
import torch
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from ...envs import Legal
from ...envs.layout import Array
from ...networks.running import Outputs, to_device
from ..selfplay.collector import learner_legal, legal_slots
from ..selfplay.rollout import Rollout
from ..settings import Count, Positive, Scheduled, SelfPlaySettings, Share, Weight
from .base import SelfPlayAlgorithm
from .learner import Stats

_CPU = torch.device("cpu")
_NO_LIMIT = 1e30  # a wider clipping range would overflow float32


@dataclass
class Minibatch:
    """What `SelfPlayPPO.loss` gets. Values, advantages and returns are those of whoever decides."""

    states: Array
    legal: Legal
    slots: Tensor  # the place of the action taken in `legal.actions`
    learned: Tensor  # 1 for the learner's decisions and 0 for a frozen opponent's
    old_log_probs: Tensor
    old_values: Tensor
    advantages: Tensor
    returns: Tensor
    #: Which decisions of the rollout these are, counted through `rollout.actions.ravel()`.
    rows: Array | None = field(default=None, kw_only=True)
    #: Their rows of `rollout.extras`.
    extras: dict[str, Tensor] = field(default_factory=dict, kw_only=True)
    #: With a `gradient_share` below 1, how many decisions each stands for. Their mean is about 1.
    weights: Tensor | float = field(default=1.0, kw_only=True)
    #: Numbers that `loss` puts here are averaged and logged under `train/`.
    stats: Stats = field(default_factory=dict)
    #: Kept by `SelfPlayPPO.forward`. A copy made with `dataclasses.replace` starts without them.
    outputs: Outputs | None = field(default=None, init=False, repr=False)

    def mean(self, values: Tensor) -> Tensor:
        """The mean over all decisions, those that were left out included."""
        return (values * self.weights).mean()

    def learned_mean(self, values: Tensor) -> Tensor:
        """The same over the learner's own."""
        counts = self.learned * self.weights
        return (values * counts).sum() / counts.sum().clamp(min=1)


class SelfPlayPPO(SelfPlayAlgorithm):
    """`SelfPlayPPO(game, seed=0).learn(total_timesteps=1_000_000).save("agent.safetensors")`

    It takes every field of `Settings` as a keyword. To change it, override `compute_advantages` or `loss`.
    """

    class Settings(SelfPlaySettings):
        n_epochs: Count = 1
        """Passes over each rollout."""
        gamma: Share = 1.0
        """The discount. Below 1, it pays the side that is behind for playing slowly."""
        gae_lambda: Share = 0.85
        """GAE's λ."""
        clip_range: Annotated[Positive, Scheduled] = 0.2
        """How far the probability ratio may pay off, either side of 1."""
        clip_range_vf: Positive | None = None
        """The same for a value's distance from its old one."""
        normalize_advantage: bool = True
        """Scale each minibatch's advantages to mean 0 and deviation 1, in each learner."""
        ent_coef: Annotated[Weight, Scheduled] = 0.05
        """The weight of the entropy bonus, at the start."""
        ent_coef_final_scale: Share = 0.2
        """The share of a plain number's `ent_coef` that is left at the end. It falls linearly."""
        vf_coef: Weight = 10.0
        """The weight of the value loss."""
        target_kl: Positive | None = None
        """Leave a rollout once the policy has moved 1.5 times this far."""
        average_dice: bool = True
        """Take each roll's luck out of the advantages."""
        gradient_share: Annotated[Share, pydantic.Field(gt=0)] = 1.0
        """The share of each minibatch that is learned from, drawn by the size of its advantages."""
        heuristic_weight: Share = 0.0
        """The share of each next state's value that is the heuristic value. It fades with the curriculum."""

    def complete_rollout(self, rollout: Rollout) -> None:
        """Note the luck of each roll, and the heuristic value of each state reached."""
        if self.heuristic_weight * self.curriculum > 0:
            rollout.heuristics.flat[:] = self.game.heuristic(rollout.reached.reshape(-1, self.game.width))
        if self.average_dice:
            self.measure_luck(rollout)

    def compute_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        """Advantages and value targets, of shape `(steps, games)`, for whoever made each decision."""
        weight = self.heuristic_weight * self.curriculum
        found = estimate_advantages(rollout, self.gamma, self.gae_lambda, weight, self.device)
        advantages, returns = torch.stack(found).cpu().numpy()
        return advantages, returns

    def train(self, rollout: Rollout) -> None:
        advantages, returns = (np.ravel(part) for part in self.compute_advantages(rollout))
        values, learned = (rollout.values[:-1] * rollout.signs).ravel(), rollout.learned.ravel()

        def share_loss(rows: Array, scaled: Array, weights: Array) -> tuple[Tensor, Stats]:
            batch = self._minibatch(rollout, rows, values[rows], scaled, returns[rows], weights)
            loss = self.loss(batch)
            batch.outputs = None  # so that keeping a minibatch does not keep its graph
            return loss, batch.stats

        # Equal parts, so that no minibatch is a small remainder, and as many in every learner.
        rng, parts = self.generator("shuffle"), -(-len(rollout.actions) * self.n_envs // self.batch_size)
        epochs = (np.array_split(rng.permutation(len(values)), parts) for _ in range(self.n_epochs))
        for rows in itertools.chain.from_iterable(epochs):
            scaled = advantages[rows]
            if self.normalize_advantage and len(own := scaled[learned[rows]]) > 1:
                scaled = (scaled - own.mean()) / (own.std() + 1e-8)
            kept, weights = filter_advantages(advantages[rows], self.gradient_share, rng)
            stats = self.compute_gradients(share_loss, rows[kept], scaled[kept], weights)
            if (
                self.target_kl is not None
                and self.team.mean(stats.get("approx_kl", 0)) > 1.5 * self.target_kl
            ):
                break
            self.apply_gradients()

        self.logger.record("train/explained_variance", explained_variance(values, returns))
        for name in ("ent_coef", "clip_range"):
            self.logger.record(f"train/{name}", self.current(name))

    def loss(self, batch: Minibatch) -> Tensor:
        """The loss of a minibatch. Each thread of each learner calls this on its share."""
        logits, values = self.forward(batch)
        log_probs = logits.log_softmax(1)
        log_ratio = log_probs.gather(1, batch.slots[:, None])[:, 0] - batch.old_log_probs
        ratio = log_ratio.exp()
        clip = min(self.current("clip_range"), _NO_LIMIT)
        gains = torch.min(batch.advantages * ratio, batch.advantages * ratio.clamp(1 - clip, 1 + clip))
        policy_loss = -batch.learned_mean(gains)
        entropy = batch.learned_mean(-(logits.softmax(1) * log_probs).sum(1))

        if self.clip_range_vf is not None:
            reach = min(self.clip_range_vf, _NO_LIMIT)
            values = batch.old_values + (values - batch.old_values).clamp(-reach, reach)
        value_loss = batch.mean((values - batch.returns).square())

        with torch.no_grad():
            batch.stats |= {
                "policy_gradient_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "approx_kl": batch.learned_mean(ratio - 1 - log_ratio),
                "clip_fraction": batch.learned_mean(((ratio - 1).abs() > clip).float()),
            }
        return policy_loss + self.vf_coef * value_loss - self.current("ent_coef") * entropy

    def forward(self, batch: Minibatch) -> Outputs:
        """The network's logits for `batch.legal`, slot by slot, and its values. They are computed once."""
        if batch.outputs is None:
            batch.outputs = self.run_network(batch.states, batch.legal)
        return batch.outputs

    def _minibatch(
        self, rollout: Rollout, rows: Array, values: Array, advantages: Array, returns: Array, weights: Array
    ) -> Minibatch:
        def take(column: Array) -> Array:
            return column.reshape(-1, *column.shape[2:])[rows]

        states, learned = take(rollout.states), take(rollout.learned)
        legal = learner_legal(self.game, states, learned)
        slots = self.tensor(legal_slots(legal, take(rollout.actions)))
        columns = [learned, take(rollout.log_probs), values, advantages, returns, weights]
        *numbers, counts = self.tensor(np.array(columns, np.float32))
        extras = {name: self.tensor(take(column)) for name, column in rollout.extras.items()}
        return Minibatch(states, legal, slots, *numbers, rows=rows, extras=extras, weights=counts)


def filter_advantages(advantages: Array, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """About a `share` of the rows, and weights that keep any mean over them unbiased.

    A decision's gradient grows with its advantage, for policy and value alike, and so does its chance.
    """
    if share == 1 or not len(advantages):
        return np.arange(len(advantages)), np.ones(len(advantages))
    sizes = chances = np.abs(advantages) + 1e-12
    for _ in range(12):  # clipping changes the mean, so scale and clip in turn
        sizes = sizes * share / chances.mean()
        chances = sizes.clip(share / 3, 1)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    return kept, len(kept) / len(chances) / chances[kept]


def estimate_advantages(
    rollout: Rollout,
    gamma: float,
    gae_lambda: float,
    heuristic_weight: float = 0.0,
    device: torch.device = _CPU,
) -> tuple[Tensor, Tensor]:
    """Each decision's advantage and return, for whoever made it.

    The sums run in White's frame, and the sign flips once at the end, by who decided. So it does not
    matter how many decisions a turn has, or whose they are.

    Luck has mean 0 whatever the action, so taking it out lowers the variance and adds no bias.
    `heuristic_weight` of the value of each next state comes from the game's heuristic value instead.
    """
    columns = (
        rollout.endings == 0,
        rollout.rewards,
        rollout.heuristics,
        rollout.values,
        rollout.luck,
        rollout.signs,
    )
    going, rewards, heuristics, values, luck, signs = (
        to_device(column, device).float() for column in columns
    )
    discounts = going * (gamma * (1 - heuristic_weight))
    rewards = rewards + going * (gamma * heuristic_weight) * heuristics
    errors = rewards + discounts * values[1:] - values[:-1] - luck

    advantages, later = torch.empty_like(errors), torch.zeros_like(errors[0])
    for step in reversed(range(len(errors))):
        advantages[step] = later = errors[step] + gae_lambda * discounts[step] * later
    return advantages * signs, (advantages + values[:-1]) * signs
