"""The path that a GPU takes, run on CPU tensors and on fake ones."""

import contextlib

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from trono.agents import load_agent
from trono.envs import load_game
from trono.networks import running
from trono.runtime import TronoError
from trono.training import SelfPlayPPO, train
from trono.training.algorithms.ppo import estimate_advantages
from trono.training.selfplay.collector import draw_slots


class Spy(SelfPlayPPO):
    def train(self, rollout):
        self.rollout = rollout
        super().train(rollout)


@pytest.mark.parametrize(
    ("game", "network"), [("throne", "relational"), ("throne", "mlp"), ("chess", "relational")]
)
def test_the_device_path_gives_the_sparse_paths_rollout_and_gradients(tiny, as_device, game, network):
    settings = tiny | {"network": network, "seed": 0, "batch_size": 512, "threads": 2, "precision": "float32"}
    settings |= {"league_share": 0.25, "opponents": ["random"], "heuristic_weight": 0.1}
    host = Spy(game, **settings).learn(1)
    as_device()
    device = Spy(game, **settings).learn(1)
    assert (device.rollout.states == host.rollout.states).all()
    for name in ("log_probs", "values", "luck"):
        np.testing.assert_allclose(getattr(device.rollout, name), getattr(host.rollout, name), atol=1e-5)
    torch.testing.assert_close(
        *([w.grad for w in m.policy.parameters()] for m in (device, host)), atol=1e-5, rtol=1e-3
    )


def test_players_and_search_take_the_device_path_too(throne, midgame, as_device):
    agent, search = load_agent("champion"), load_agent("search(nodes=8):champion")
    expected = agent.probabilities(midgame), agent.values(midgame), search.act(midgame[:16])
    as_device()
    found = agent.probabilities(midgame), agent.values(midgame), search.act(midgame[:16])
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_draw_never_takes_an_action_without_a_chance():
    probabilities = torch.tensor([[0, 0.25, 0, 0.7499, 0]]).expand(5, -1)
    assert draw_slots(probabilities, torch.tensor([0, 0.2499, 0.25, 0.9, 1])).tolist() == [1, 1, 3, 3, 3]


def test_a_nan_loss_on_a_device_is_caught_before_anything_is_stored(tiny, as_device, tmp_path):
    as_device()
    with pytest.raises(TronoError, match="NaN"):
        train(tiny | {"vf_coef": 1e300, "total_timesteps": 512}, out=tmp_path)
    assert not list(tmp_path.glob("checkpoints/*"))


def test_the_gpu_recipe_trains(as_device, tmp_path):
    as_device()
    small = {"device": "cpu", "num_envs": 16, "batch_size": 256, "total_timesteps": 256, "eval_games": 0}
    assert train("gpu", small, out=tmp_path).steps == 256


@pytest.mark.parametrize("network", ["relational", "mlp", "resnet"])
def test_no_step_mixes_devices_and_no_update_waits_for_one(tiny, network, monkeypatch):
    """A fake tensor has a device and no values, so reading one fails, as does mixing it with the CPU's."""
    model = Spy(
        load_game("throne"), **tiny | {"network": network, "network_kwargs": {}, "num_envs": 4}
    ).learn(1)
    rollout, device = model.rollout, torch.device("meta")
    advantages = model.compute_advantages(rollout)
    model.compute_advantages = lambda _: advantages
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # it knows no "meta"
    with FakeTensorMode(allow_non_fake_inputs=True):
        model.device = device
        for module in model.policy.modules():
            for name, weight in [
                *module.named_parameters(recurse=False),
                *module.named_buffers(recurse=False),
            ]:
                fake = torch.empty(weight.shape, dtype=weight.dtype, device=device)
                setattr(module, name, torch.nn.Parameter(fake) if weight.requires_grad else fake)
        model.optimizer = torch.optim.Adam(model.policy.parameters())
        running._encoder.cache_clear()
        logits, values = model.run_network(rollout.states[0])
        results = logits, values, draw_slots(logits.softmax(1), model.tensor(np.zeros(4, np.float32)))
        results += estimate_advantages(rollout, 1, 0.9, 0.1, device)
        model.optimizer.step = lambda: None
        model.train(rollout)
        assert {
            tensor.device for tensor in (*results, *(weight.grad for weight in model.policy.parameters()))
        } == {device}
        with pytest.raises(RuntimeError, match="device"):
            values + torch.zeros(4)
    running._encoder.cache_clear()
