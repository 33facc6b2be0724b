"""Masked PPO in which one network plays both sides, in the order in which it runs.

Schulman et al., *Proximal Policy Optimization Algorithms* (2017), with the advantages of Schulman et al.,
*High-Dimensional Continuous Control Using Generalized Advantage Estimation* (2016).
"""

from typing import Annotated

import numpy as np
import pydantic
import torch
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from ...envs.layout import PLAYER, Array
from ...networks.running import Outputs, to_device
from ...runtime.errors import InputError
from ..gradients import Stats
from ..sb3 import SelfPlayAlgorithm
from ..selfplay.collector import learner_legal, legal_slots
from ..selfplay.minibatch import Minibatch, drawn_rows
from ..selfplay.rollout import Rollout
from ..settings import Count, NumberOrSchedule, Positive, Scheduled, SelfPlaySettings, Share, Weight

_CPU = torch.device("cpu")
_NO_LIMIT = 1e30  # a wider clipping range would overflow float32


class SelfPlayPPO(SelfPlayAlgorithm):
    """PPO with action masks, in which one network plays both sides.

    It takes every field of `Settings` as a keyword, as in `SelfPlayPPO("throne", seed=0,
    gamma=0.99).learn(100_000)`. To change it, override `compute_advantages`, `surrogate_objective` or
    `loss`.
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
        """Take each roll's luck out of the advantages, but for a game from another library."""
        gradient_share: Annotated[Share, pydantic.Field(gt=0)] = 1.0
        """The share of each minibatch that is learned from, drawn by the size of its advantages."""
        heuristic_weight: Share = 0.0
        """The share of each next state's value that is the heuristic value. It fades with the curriculum."""

    n_epochs: int
    gamma: float
    gae_lambda: float
    clip_range: NumberOrSchedule
    clip_range_vf: float | None
    normalize_advantage: bool
    ent_coef: NumberOrSchedule
    ent_coef_final_scale: float
    vf_coef: float
    target_kl: float | None
    average_dice: bool
    gradient_share: float
    heuristic_weight: float

    many_learners = True

    def complete_rollout(self, rollout: Rollout) -> None:
        """Note the luck of each roll, and the heuristic value of each state reached."""
        if self.heuristic_weight * self.curriculum > 0:
            rollout.heuristics.flat[:] = self.game.heuristic(rollout.reached.reshape(-1, self.game.width))
        if self.average_dice and not self.game.steps_in_python:  # there it would cost a step for each result
            self.measure_luck(rollout)

    def compute_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        """Generalised advantage estimation, with the luck of the dice taken out.

        Args:
            rollout: Games that have just been played.

        Returns:
            The advantages and the value targets, each of shape `(steps, games)`, for whoever decided.
        """
        if not self.game.perfect_information:
            return estimate_own_advantages(rollout, self.gamma, self.gae_lambda)
        weight = self.heuristic_weight * self.curriculum
        found = estimate_advantages(rollout, self.gamma, self.gae_lambda, weight, self.device)
        advantages, returns = torch.stack(found).cpu().numpy()
        return advantages, returns

    def train(self, rollout: Rollout) -> None:
        advantages, returns = map(np.ravel, self.compute_advantages(rollout))
        values = (rollout.values[:-1] * rollout.signs).ravel()
        learned = rollout.learned.ravel()
        loss_is_ours = getattr(self.loss, "__func__", None) is SelfPlayPPO.loss

        def share_loss(rows: Array, scaled: Array, chances: Array) -> tuple[Tensor, Stats]:
            if self.gradient_share < 1 and loss_is_ours:  # the other rows would be built only to be dropped
                drawn, weights = drawn_rows(chances)
                batch = self._minibatch(rollout, rows[drawn], scaled[drawn], values, returns)
                batch.weights = self.tensor(weights)
            else:
                batch = self._minibatch(rollout, rows, scaled, values, returns)
                batch.chances = chances if self.gradient_share < 1 else None
            loss = self.loss(batch)
            batch.outputs = None  # so that keeping a minibatch does not keep its graph
            return loss, batch.stats

        rng = self.generator("shuffle")
        # Equal parts, so that no minibatch is a small remainder, and as many in every learner.
        parts = -(-len(rollout.actions) * self.num_envs // self.batch_size)
        epochs = (np.array_split(rng.permutation(len(values)), parts) for _ in range(self.n_epochs))
        for rows in (rows for epoch in epochs for rows in epoch):
            scaled = advantages[rows]
            own = scaled[learned[rows]]
            if self.normalize_advantage and len(own) > 1:
                scaled = (scaled - own.mean()) / (own.std() + 1e-8)
            chances = filter_advantages(advantages[rows], self.gradient_share, rng)
            stats = self.compute_gradients(share_loss, rows, scaled, chances)
            if self.target_kl and self.team.mean(stats.get("approx_kl", 0)) > 1.5 * self.target_kl:
                break
            self.apply_gradients()

        self.logger.record("train/explained_variance", explained_variance(values, returns))
        self.logger.record("train/ent_coef", self.current("ent_coef"))
        self.logger.record("train/clip_range", self.current("clip_range"))

    def loss(self, batch: Minibatch) -> Tensor:
        """PPO's clipped loss, with its value and entropy terms.

        Advantages are filtered here and no sooner, so the terms that a subclass adds see every row.

        Args:
            batch: One thread's share of a minibatch. Numbers that are put in `batch.stats` are logged.

        Returns:
            A tensor of one number.
        """
        batch = batch.filtered()
        logits, values = self.forward(batch)
        log_probs = logits.log_softmax(1)
        log_ratio = log_probs.gather(1, batch.slots[:, None])[:, 0] - batch.old_log_probs
        ratio = log_ratio.exp()
        policy_loss = -batch.learned_mean(self.surrogate_objective(batch, ratio))
        entropy = batch.learned_mean(-(logits.softmax(1) * log_probs).sum(1))

        if self.clip_range_vf is not None:
            reach = min(self.clip_range_vf, _NO_LIMIT)
            values = batch.old_values + (values - batch.old_values).clamp(-reach, reach)
        value_loss = batch.mean((values - batch.returns).square())

        with torch.no_grad():
            clip = min(self.current("clip_range"), _NO_LIMIT)
            batch.stats |= {
                "policy_gradient_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "approx_kl": batch.learned_mean(ratio - 1 - log_ratio),
                "clip_fraction": batch.learned_mean(((ratio - 1).abs() > clip).float()),
            }
        return policy_loss + self.vf_coef * value_loss - self.current("ent_coef") * entropy

    def surrogate_objective(self, batch: Minibatch, ratio: Tensor) -> Tensor:
        """What the policy maximises in each decision: PPO's clipped objective.

        Args:
            batch: The `n` decisions that advantage filtering has drawn.
            ratio: Shape `(n,)`: the probability of each action taken, over that when it was taken.

        Returns:
            Shape `(n,)`.
        """
        clip = min(self.current("clip_range"), _NO_LIMIT)
        return torch.min(batch.advantages * ratio, batch.advantages * ratio.clamp(1 - clip, 1 + clip))

    def forward(self, batch: Minibatch) -> Outputs:
        """The network's outputs for a minibatch. They are computed once, however often you ask.

        Args:
            batch: A minibatch of `n` decisions.

        Returns:
            `logits` of shape `(n, slots)`, one for each entry of `batch.legal.actions`, and `values` of shape
            `(n,)`. Unused slots have a probability of 0.
        """
        if batch.outputs is None:
            batch.outputs = self.run_network(batch.states, batch.legal)
        return batch.outputs

    def _minibatch(
        self, rollout: Rollout, rows: Array, advantages: Array, values: Array, returns: Array
    ) -> Minibatch:
        """`advantages` are those of `rows`, and `values` and `returns` of the whole rollout."""

        def take(column: Array) -> Array:
            return column.reshape(-1, *column.shape[2:])[rows]

        states = take(rollout.states)
        learned = take(rollout.learned)
        legal = learner_legal(self.game, states, learned)
        # One array, so that a device gets one copy.
        columns = [learned, take(rollout.log_probs), values[rows], advantages, returns[rows]]
        numbers = self.tensor(np.array(columns, np.float32))
        return Minibatch(
            states=states,
            legal=legal,
            slots=self.tensor(legal_slots(legal, take(rollout.actions))),
            learned=numbers[0],
            old_log_probs=numbers[1],
            old_values=numbers[2],
            advantages=numbers[3],
            returns=numbers[4],
            rows=rows,
            extras={name: self.tensor(take(column)) for name, column in rollout.extras.items()},
        )


def filter_advantages(advantages: Array, share: float, rng: np.random.Generator) -> Array:
    """Draws about a `share` of the rows. Each gets the chance that it had, and the others 0.

    A decision's gradient grows with its advantage, for policy and value alike, and so does its chance.
    """
    if share == 1 or not len(advantages):
        return np.ones(len(advantages))
    sizes = chances = np.abs(advantages) + 1e-12
    for _ in range(12):  # clipping changes the mean, so scale and clip in turn
        sizes = sizes * share / chances.mean()
        chances = sizes.clip(share / 3, 1)
    return chances * (rng.random(len(chances)) < chances)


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

    def tensor(column: Array) -> Tensor:
        return to_device(column, device).float()

    going = tensor(rollout.endings == 0)
    values = tensor(rollout.values)
    signs = tensor(rollout.signs)
    discounts = going * (gamma * (1 - heuristic_weight))
    rewards = tensor(rollout.rewards) + going * (gamma * heuristic_weight) * tensor(rollout.heuristics)
    errors = rewards + discounts * values[1:] - values[:-1] - tensor(rollout.luck)

    advantages = torch.empty_like(errors)
    later = torch.zeros_like(errors[0])
    for step in reversed(range(len(errors))):
        later = errors[step] + gae_lambda * discounts[step] * later
        advantages[step] = later
    return advantages * signs, (advantages + values[:-1]) * signs


def estimate_own_advantages(rollout: Rollout, gamma: float, gae_lambda: float) -> tuple[Array, Array]:
    """The same for a game that hides information: the sums run over each player's own decisions.

    The opponent's value rests on what the opponent knows, so it would take a bluff for the hand it feigns.

    A decision that the rollout shows no sequel to gets an advantage of 0. So do all of the last step, since
    keeping just those that ended their game would favour or punish ending it.
    """
    steps, count = rollout.actions.shape
    if steps < 2:
        raise InputError(
            "a game that hides information needs n_steps of 2 or more, to see a player's next decision"
        )
    games = np.arange(count)
    sides = rollout.states[..., PLAYER]
    values = rollout.values[:-1]

    # For each side of each game, in White's frame: what its next decision, or the end, is expected to bring.
    sequels = np.full((2, count), np.nan, np.float32)
    sequels[rollout.reached[-1, :, PLAYER], games] = gamma * rollout.values[-1]
    advantages = np.zeros_like(values)
    for step in reversed(range(steps)):
        ended = rollout.endings[step] != 0
        sequels[:, ended] = rollout.rewards[step, ended]
        if step < steps - 1:
            advantages[step] = np.nan_to_num(sequels[sides[step], games] - values[step])
        sequels[sides[step], games] = gamma * (values[step] + gae_lambda * advantages[step])
    return advantages * rollout.signs, (advantages + values) * rollout.signs
