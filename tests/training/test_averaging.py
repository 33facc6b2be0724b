"""The key `ema`."""

import copy

import numpy as np
import pytest
import torch

from trono.agents import load_agent
from trono.agents.storage.checkpoint import read_tensors
from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError
from trono.training import SelfPlayPPO, train


class Remembering(SelfPlayPPO):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.history = []

    def apply_gradients(self):
        super().apply_gradients()
        self.history.append(copy.deepcopy(self.policy.state_dict()))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_checkpoint_holds_the_weighted_mean_of_every_step(tiny, tmp_path, optimizer):
    model = Remembering(seed=0, ema=0.8, optimizer=optimizer, **tiny).learn(1536)
    model.save(tmp_path / "mean.safetensors")
    saved = read_tensors(tmp_path / "mean.safetensors")
    shares = 0.8 ** np.arange(len(model.history))[::-1]
    assert len(shares) == 6
    for name, _ in model.policy.named_parameters():
        mean = np.average([weights[name].numpy() for weights in model.history], axis=0, weights=shares)
        np.testing.assert_allclose(saved[name], mean, atol=1e-6)
    assert any(not np.allclose(saved[name], last) for name, last in model.history[-1].items())


def test_averaging_changes_nothing_of_training(tiny, same):
    assert same(*(SelfPlayPPO(seed=0, ema=ema, **tiny).learn(1024) for ema in (None, 0.9)))


def test_all_that_plays_has_the_average_until_weights_are_set(tiny, tmp_path, midgame, throne):
    model = SelfPlayPPO(seed=0, ema=0.9, learning_rate=0.05, **tiny).learn(1024)
    model.save(path := tmp_path / "mean.safetensors")
    assert np.array_equal(model.as_agent().values(midgame), load_agent(path).values(midgame))
    observations = throne.observe(midgame)
    mine, loaded = (
        one.predict(observations, deterministic=True)[0] for one in (model, SelfPlayPPO.load(path))
    )
    assert np.array_equal(mine, loaded)

    other = SelfPlayPPO(seed=1, **tiny).learn(512)
    model.set_parameters(other.get_parameters())
    assert np.array_equal(model.as_agent().values(midgame), other.as_agent().values(midgame))


def test_steps_that_an_algorithm_takes_itself_are_averaged(tiny):
    class Plain(SelfPlayPPO):
        def train(self, rollout):
            self.optimizer.zero_grad()
            self.run_network(rollout.states[0]).values.sub(1).square().mean().backward()
            self.optimizer.step()

    model = Plain(seed=0, ema=0.5, **tiny).learn(512)
    first = copy.deepcopy(list(model.policy.parameters()))
    model.learn(512, reset_num_timesteps=False)
    for mean, one, two in zip(model.saved_policy.parameters(), first, model.policy.parameters(), strict=True):
        torch.testing.assert_close(mean, (one + 2 * two) / 3)


@pytest.mark.parametrize("learners", [1, 2])
def test_a_resume_keeps_both_the_weights_and_their_average(tiny, tmp_path, after, followers, learners):
    config = tiny | {"total_timesteps": 2048, "eval_games": 0, "ema": 0.9, "learners": learners}
    whole = RunFolder(train(config, out=tmp_path / "whole").path)
    stopped = train(config, out=tmp_path / "parts", callback=after(2, SelfPlayPPO.request_stop))
    assert stopped.steps == 1024
    parts = RunFolder(train(out=stopped.path, resume=True).path)
    assert parts.checkpoint(2048).read_bytes() == whole.checkpoint(2048).read_bytes()


@pytest.mark.parametrize("ema", [1, -0.1, True, 1000])
def test_a_decay_that_averages_nothing_is_refused(ema):
    with pytest.raises(InputError, match="ema cannot be"):
        SelfPlayPPO(ema=ema)
