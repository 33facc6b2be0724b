from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent
from trono.envs import BatchEnv, load_game
from trono.frontends.export.checking import played_states
from trono.networks import build_network, forward_legal, forward_values
from trono.networks.devices import find_device
from trono.networks.encoder import Encoder
from trono.networks.mlp import Mlp
from trono.networks.running import forward_observations
from trono.runtime import InputError
from trono.runtime.plugins import load_object

EXAMPLES = Path(__file__).parents[2] / "examples"
KWARGS = {
    "mlp": {"net_arch": [128, 64]},
    "relational": {"net_arch": [128, 64], "action_width": 128},
    "resnet": {},
}


def shaken(name, game, **keywords):
    """New networks are nearly flat, which would hide a wrong index."""
    torch.manual_seed(0)
    network = build_network(name, game, KWARGS[name] | keywords)
    for weight in network.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    return network


def played(game):
    batch, rng = BatchEnv(game, 4, seed=0), np.random.default_rng(0)
    steps = [batch.reset()]
    for _ in range(81 if game.name == "chess" else 9):
        steps.append(batch.step(steps[-1].legal.sample(rng)))
    return np.vstack([steps[-1].states, steps[-2].states])


@pytest.mark.parametrize("name", KWARGS)
@pytest.mark.parametrize("game_name", ["throne", "chess", "connect_four.py:ConnectFour", "pig.py:Pig"])
def test_the_fast_path_gives_the_outputs_and_gradients_of_forward(name, game_name, midgame):
    game = load_object(str(EXAMPLES / game_name))() if ":" in game_name else load_game(game_name)
    states = midgame[-24:] if game_name == "throne" else played(game)
    network, legal = shaken(name, game), game.legal(states).take(slice(None))
    real = torch.from_numpy(legal.actions >= 0)
    slopes = torch.randn(real.shape)

    def results(logits, values):
        loss = (logits * slopes)[real].sum() + (values * slopes[:, 0]).sum()
        return (
            logits[real],
            values,
            *torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True),
        )

    dense, values = network(torch.from_numpy(game.observe(states)))
    assert dense.shape == (len(states), len(game.actions))
    plain = results(dense.gather(1, torch.from_numpy(legal.actions).long().clamp(min=0)), values)
    for fast, expected in zip(results(*forward_legal(network, game, states, legal)), plain, strict=True):
        torch.testing.assert_close(fast, expected, atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(forward_values(network, game, states), values, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["throne", "chess"])
def test_torch_encodes_exactly_as_the_environment_does(name):
    game = load_game(name)
    states = played_states(load_agent("random", game), 1000, seed=3)
    assert np.array_equal(Encoder(game)(torch.from_numpy(states)), game.observe(states))
    assert Encoder(game).to("meta")(torch.from_numpy(states).to("meta")).shape[1:] == game.encoding.shape


@pytest.mark.parametrize("name", KWARGS)
def test_a_plane_that_is_left_out_reads_as_zero_on_every_path(name, throne, midgame):
    without, states = ["enemy_pawn", "own_king", "wounded", "is_black", "turns_left_*"], midgame[-24:]
    whole, ablated, legal = shaken(name, throne), shaken(name, throne, without=without), throne.legal(states)
    blanked = throne.observe(states)
    blanked[..., [6, 5, 12, 13, 22, 23, 24]] = 0
    expected = tuple(forward_observations(whole, throne, blanked, legal))
    from_planes = forward_observations(ablated, throne, throne.observe(states), legal)
    from_states = forward_legal(ablated, throne, states, legal)
    torch.testing.assert_close(tuple(from_planes), expected)
    torch.testing.assert_close(tuple(from_states), expected, atol=1e-4, rtol=0)
    assert not torch.allclose(forward_values(whole, throne, states), expected[1], atol=1e-3)


def test_the_residual_net_gives_each_action_an_output_of_its_own(throne):
    assert len(set(build_network("resnet", throne).order.tolist())) == len(throne.actions)


@pytest.mark.parametrize("name", KWARGS)
def test_evaluate_gives_a_distribution_over_the_legal_actions(name, throne, midgame):
    agent, masks = NetworkAgent(throne, shaken(name, throne)), throne.legal(midgame).mask(len(throne.actions))
    probabilities, values = agent.evaluate(throne.observe(midgame), masks)
    assert ((probabilities > 0) == masks).all()
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(probabilities, agent.probabilities(midgame), atol=1e-5)
    np.testing.assert_allclose(values * (1 - 2 * throne.players(midgame)), agent.values(midgame), atol=1e-5)


def test_actions_are_drawn_with_the_policys_probabilities(throne):
    network = build_network("mlp", throne)
    network.policy.bias.data[:3] = torch.tensor([0.6, 0.3, 0.1]).log()
    actions = NetworkAgent(throne, network).act(throne.start_states(20_000))
    np.testing.assert_allclose(np.bincount(actions) / 20_000, [0.6, 0.3, 0.1], atol=0.015)


def test_evaluate_refuses_an_empty_mask_and_a_wrong_shape(throne):
    agent, start = NetworkAgent(throne, build_network("mlp", throne)), throne.start()
    with pytest.raises(InputError, match="mask 0 allows no action"):
        agent.evaluate(start.observation()[None], 0 * start.action_mask()[None])
    with pytest.raises(InputError, match="must have the shapes"):
        agent.evaluate(start.observation(), start.action_mask())


def test_a_subclass_that_changes_forward_is_not_bypassed(throne):
    class Gloomy(Mlp):
        def forward(self, observation):
            logits, values = super().forward(observation)
            return logits, values * 0 - 0.5

    assert NetworkAgent(throne, Gloomy(throne)).values(throne.start_states(1)) == [-0.5]


def test_a_network_with_the_wrong_outputs_is_told_so(throne):
    with pytest.raises(InputError, match=r"must return logits \(2, \d+\) and values \(2,\)"):
        NetworkAgent(throne, nn.Flatten()).act(throne.start_states(2))


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("resnt", {}, "did you mean 'resnet'"),
        ("mlp", {"netarch": [64]}, "did you mean 'net_arch'"),
        ("mlp", {"net_arch": [100]}, "multiples of 64"),
        ("resnet", {"channels": 0}, "channels must be"),
        ("relational", {"without": ["woundd"]}, "did you mean 'wounded'"),
        ("mlp", {"without": 3}, "must list names"),
    ],
)
def test_a_bad_network_is_refused(throne, name, kwargs, message):
    with pytest.raises(InputError, match=message):
        build_network(name, throne, kwargs)


def test_a_missing_device_is_an_error_and_auto_takes_any_accelerator(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device("mps"))
    assert find_device("auto").type == "mps"
    with pytest.raises(InputError, match="cuda is not available"):
        find_device("cuda")
    with pytest.raises(InputError, match="unknown device 'gpu'"):
        find_device("gpu")


@pytest.mark.parametrize(
    ("name", "rows", "threads"), [("relational", 8, 1), ("mlp", 512, 1), ("resnet", 8, 1), ("resnet", 512, 3)]
)
def test_an_agent_uses_torchs_threads_only_where_they_gain(
    name, rows, threads, throne, midgame, request, monkeypatch
):
    monkeypatch.setattr("trono.networks.running.usable_cores", lambda: 4)
    usual, seen = torch.get_num_threads(), []
    request.addfinalizer(lambda: torch.set_num_threads(usual))
    torch.set_num_threads(3)
    agent, states = NetworkAgent(throne, shaken(name, throne)), midgame[np.arange(rows) % 8]
    agent.network.value.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    agent.act(states)
    agent.values(states)
    agent.evaluate(throne.observe(states), throne.legal(states).mask(len(throne.actions)))
    assert seen == [threads] * 3
    assert torch.get_num_threads() == 3


def test_the_default_network_gives_a_state_the_same_logits_in_any_batch(throne, midgame):
    network, legal = shaken("relational", throne), throne.legal(midgame)
    together = forward_legal(network, throne, midgame, legal).logits[:3]
    alone = forward_legal(network, throne, midgame[:3], throne.legal(midgame[:3])).logits
    assert torch.equal(together, alone)


def test_a_hook_or_an_added_layer_is_not_passed_by(throne, midgame):
    hooked, changed, seen = shaken("relational", throne), shaken("relational", throne), []
    hooked.body.register_forward_hook(lambda _, __, hidden: seen.append(len(hidden)))
    forward_values(hooked, throne, midgame)
    assert seen == [len(midgame)]
    changed.body.append(nn.Tanh())
    expected = changed(torch.from_numpy(throne.observe(midgame[:4])))[1]
    torch.testing.assert_close(forward_values(changed, throne, midgame[:4]), expected)


@pytest.mark.parametrize("name", ["relational", "nnue"])
def test_a_network_that_looks_pieces_up_refuses_a_saliency_map(name, throne, midgame):
    network = build_network(name, throne)
    planes = torch.from_numpy(throne.observe(midgame[-4:]))
    with pytest.raises(InputError, match="parts of pieces"):
        network(planes / 2)
    with pytest.raises(InputError, match="no gradient for an observation"):
        network(planes.requires_grad_())
