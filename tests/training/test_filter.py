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
    chances = filter_advantages(advantages, share, rng)
    kept = np.flatnonzero(chances)
    assert len(kept) / len(advantages) == pytest.approx(share, abs=0.02)
    assert (advantages[kept] / chances[kept]).sum() / len(advantages) == pytest.approx(0.5, abs=0.01)
    assert advantages[kept].mean() > 0.6


def test_a_row_with_no_advantage_keeps_a_chance():
    rng = np.random.default_rng(0)
    kept = np.flatnonzero(filter_advantages(np.repeat([0.0, 1.0], 50_000), 0.3, rng))
    assert (kept < 50_000).sum() / 50_000 == pytest.approx(0.1, abs=0.005)
    assert (filter_advantages(np.zeros(50_000), 0.3, rng) > 0).mean() == pytest.approx(0.3, abs=0.01)


class Frozen(SelfPlayPPO):
    """Adds up its gradients over many draws from one rollout, and takes no step."""

    total, rows = 0, 0

    def forward(self, batch):
        self.rows += len(batch.states)
        return super().forward(batch)

    def apply_gradients(self):
        self.total = self.total + torch.cat([weight.grad.flatten() for weight in self.policy.parameters()])


@pytest.mark.parametrize("league", [{}, {"league_share": 0.5, "opponents": ["random"]}])
def test_the_mean_gradient_is_that_of_all_rows(throne, tiny, league):
    settings = tiny | league | {"batch_size": 512, "n_epochs": 60, "start_share": 1, "precision": "float32"}
    whole, filtered = (Frozen(throne, seed=0, gradient_share=s, **settings).learn(1) for s in (1, 0.35))
    assert filtered.rows / whole.rows == pytest.approx(0.35, abs=0.02)
    assert (filtered.total - whole.total).norm() < 0.15 * whole.total.norm()


@pytest.mark.parametrize("own_pass", [False, True])
def test_a_plain_mean_in_a_users_loss_is_over_all_rows(throne, tiny, own_pass):
    class Pulled(Frozen):
        def loss(self, batch):
            values = self.run_network(batch.states).values if own_pass else self.forward(batch).values
            return 0 * super().loss(batch) + (values - batch.advantages.abs()).square().mean()

    settings = tiny | {"batch_size": 512, "precision": "float32"}
    whole, filtered = (Pulled(throne, seed=0, gradient_share=s, **settings).learn(1) for s in (1, 0.35))
    assert whole.total.norm() > 0.1
    torch.testing.assert_close(filtered.total, whole.total)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_subclass_that_only_calls_ppos_loss_learns_its_very_weights(tiny, same, threads):
    class Passing(SelfPlayPPO):
        def loss(self, batch):
            return super().loss(batch)

    settings = tiny | {"gradient_share": 0.35, "threads": threads, "seed": 0}
    assert same(*(kind(**settings).learn(1024) for kind in (SelfPlayPPO, Passing)))


def test_ppos_term_takes_its_rows_from_a_pass_that_a_subclass_has_made(throne, tiny):
    class Curious(Frozen):
        def loss(self, batch):
            self.forward(batch)
            return super().loss(batch)

        def run_network(self, states, *rest):
            self.passes = getattr(self, "passes", 0) + torch.is_grad_enabled()
            return super().run_network(states, *rest)

    settings = tiny | {"batch_size": 512, "precision": "float32", "gradient_share": 0.35}
    plain, curious = (kind(throne, seed=0, **settings).learn(1) for kind in (Frozen, Curious))
    assert curious.passes == 1
    torch.testing.assert_close(curious.total, plain.total)


def test_a_minibatch_that_keeps_no_row_does_no_harm(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, gradient_share=1e-6, **tiny).learn(1024)
    assert all(weight.isfinite().all() for weight in model.policy.parameters())


def test_a_share_of_nothing_is_refused(throne):
    with pytest.raises(InputError, match="gradient_share cannot be 0"):
        SelfPlayPPO(throne, gradient_share=0)
