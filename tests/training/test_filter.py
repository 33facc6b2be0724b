"""Advantage filtering learns from fewer rows, and on average takes the same step."""

import numpy as np
import pytest
import torch

from trono.runtime import InputError
from trono.training import SelfPlayPPO
from trono.training.algorithms.ppo import filter_advantages


@pytest.mark.parametrize("share", [0.1, 0.35, 0.8])
def test_a_share_is_kept_and_its_weighted_mean_is_that_of_all(share):
    rng = np.random.default_rng(0)
    advantages = rng.exponential(size=200_000) - 0.5
    kept, weights = filter_advantages(advantages, share, rng)
    assert len(kept) / len(advantages) == pytest.approx(share, abs=0.02)
    assert (advantages[kept] * weights).mean() == pytest.approx(0.5, abs=0.01)
    assert advantages[kept].mean() > 0.6


def test_a_row_with_no_advantage_keeps_a_chance():
    rng = np.random.default_rng(0)
    kept, _ = filter_advantages(np.repeat([0.0, 1.0], 50_000), 0.3, rng)
    assert (kept < 50_000).sum() / 50_000 == pytest.approx(0.1, abs=0.005)
    assert len(filter_advantages(np.zeros(50_000), 0.3, rng)[0]) / 50_000 == pytest.approx(0.3, abs=0.01)


class Frozen(SelfPlayPPO):
    """Adds up its gradients over many draws from one rollout, and takes no step."""

    total, rows = 0, 0

    def loss(self, batch):
        self.rows += len(batch.states)
        return super().loss(batch)

    def apply_gradients(self):
        self.total = self.total + torch.cat([weight.grad.flatten() for weight in self.weights])


@pytest.mark.parametrize("league", [{}, {"league_share": 0.5, "opponents": ["random"]}])
def test_the_mean_gradient_is_that_of_all_rows(throne, tiny, league):
    settings = tiny | league | {"batch_size": 512, "n_epochs": 60, "start_share": 1, "precision": "float32"}
    whole, filtered = (Frozen(throne, seed=0, gradient_share=s, **settings).learn(1) for s in (1, 0.35))
    assert filtered.rows / whole.rows == pytest.approx(0.35, abs=0.02)
    assert (filtered.total - whole.total).norm() < 0.15 * whole.total.norm()


def test_a_minibatch_that_keeps_no_row_does_no_harm(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, gradient_share=1e-6, **tiny).learn(1024)
    assert all(weight.isfinite().all() for weight in model.policy.parameters())


def test_a_share_of_nothing_is_refused(throne):
    with pytest.raises(InputError, match="gradient_share cannot be 0"):
        SelfPlayPPO(throne, gradient_share=0)
