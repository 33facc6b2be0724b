"""The public layers' kernels, against torch's own convolutions and its gradients."""

import copy
import itertools
from pathlib import Path

import numpy as np
import pytest
import torch

from trono.envs import load_game
from trono.networks import PatternTables, ReluLinear, build_network
from trono.networks.cpu.frozen import freeze_network
from trono.networks.cpu.tuples import TABLE_GAIN
from trono.networks.owners import plane_owners
from trono.networks.running import forward_legal
from trono.runtime import InputError
from trono.tests.conftest import random_states

ROOT = Path(__file__).parents[2]
GAMES = [
    "throne",
    f"py:{ROOT}/examples/connect_four.py:ConnectFour",
    f"py:{ROOT}/tests/games/rows.py:Rows",
    "open_spiel:othello",
    "open_spiel:hex(board_size=5)",
]

pytestmark = pytest.mark.usefixtures("forgetful")


def noisy(game, **sizes):
    torch.manual_seed(0)
    network = build_network("patterns", game, sizes)
    with torch.no_grad():
        for weights in network.parameters():
            weights += (
                0.05 * torch.randn_like(weights) / (TABLE_GAIN if weights is network.tables.table else 1)
            )
    return network


def observations_of(game):
    return torch.from_numpy(game.observe(np.vstack([random_states(game, 5, steps) for steps in (8, 9)])))


@pytest.mark.parametrize("channels", [16, 32])
@pytest.mark.parametrize("name", GAMES)
def test_kernels_give_torchs_outputs_and_gradients(name, channels):
    game = load_game(name)
    compiled = noisy(game, channels=channels)
    plain = copy.deepcopy(compiled).double()  # which no kernel takes
    plain.value.forward = lambda hidden: torch.tanh(hidden @ plain.value.weight.T + plain.value.bias)[:, 0]
    observations = observations_of(game)
    outputs = compiled(observations), plain(observations.double())
    for logits, values in outputs:
        (logits.sin().sum() + values.sum()).backward()
    assert outputs[0][0].std() > 0.01
    for ours, torchs in zip(*outputs, strict=True):
        assert torch.allclose(ours.double(), torchs, atol=1e-4)
    for (name, ours), torchs in zip(compiled.named_parameters(), plain.parameters(), strict=True):
        assert torchs.grad.abs().max() > 0, name
        assert (ours.grad - torchs.grad).abs().max() < 1e-4 * torchs.grad.abs().max(), name


@pytest.mark.parametrize("sizes", [{}, {"channels": 32, "net_arch": [64]}])
@pytest.mark.parametrize("name", [*GAMES, "open_spiel:connect_four"])
def test_a_search_gets_torchs_outputs(name, sizes):
    game = load_game(name)
    network = noisy(game, **sizes)
    states = np.vstack([random_states(game, 5, steps) for steps in (4, 5)])
    legal = game.legal(states)
    policy, values = freeze_network(network, game.max_legal)(states, legal)
    with torch.no_grad():
        logits, torchs_values = forward_legal(network, game, states, legal)
    assert np.allclose(policy[legal.actions >= 0], logits.softmax(1)[legal.actions >= 0], atol=1e-4)
    assert np.allclose(values, torchs_values, atol=1e-4)


def test_no_bias_can_switch_off_every_feature():
    game = load_game("open_spiel:othello")
    network = noisy(game)
    with torch.no_grad():
        network.tables.places -= 100
    assert network(observations_of(game))[1].std() > 0.01


def test_a_gradient_for_the_observation_is_refused():
    game = load_game(GAMES[1])
    with pytest.raises(InputError, match="no gradient for an observation"):
        noisy(game)(observations_of(game).requires_grad_())


def test_a_piece_changes_just_the_cells_whose_shapes_see_it():
    game = load_game(GAMES[2])
    tables = PatternTables(game, shapes=[[(0, 0), (0, 4)], [(-3, -2)]])
    empty = torch.from_numpy(game.start().observation())[None]
    one = empty.clone()
    one[0, 5, 6, 1] = 1
    changed = set(map(tuple, (tables(one) != tables(empty))[0].any(2).nonzero().tolist()))
    assert changed == {(5, 2), (8, 8), *itertools.product((4, 5, 6), (5, 6, 7))}


@pytest.mark.parametrize(
    ("name", "whites", "blacks"),
    [
        (GAMES[1], [1, 2], [1, 2]),
        # As OpenSpiel's sources order them.
        ("open_spiel:othello", [0, 1, 2], [0, 1, 2]),
        ("open_spiel:connect_four", [1, 2, 0], [2, 1, 0]),
        ("open_spiel:go(board_size=5)", [1, 2, 0, 0], [2, 1, 0, 0]),
        ("open_spiel:hex(board_size=5)", [2, 2, 2, 2, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 2, 2, 2, 2]),
        ("pettingzoo:pettingzoo.classic.tictactoe_v3", [1, 2], [1, 2]),
    ],
)
def test_each_planes_owner_is_found(name, whites, blacks):
    assert plane_owners(load_game(name)).tolist() == [whites, blacks]


def test_a_cells_logit_is_read_at_that_cell():
    for name, action, cell in ((GAMES[2], 13, 13), (GAMES[3], 19, 19), (GAMES[1], 2, [2, 9, 16, 23, 30, 37])):
        game = load_game(name)
        network = noisy(game)
        torch.nn.init.zeros_(network.policy.weight)
        network(observations_of(game))[0][:, action].sum().backward()
        assert network.tables.places.grad[0].any(1).nonzero().squeeze().tolist() == cell


@pytest.mark.parametrize("widths", [(128, 64), (10, 3)])
def test_relu_linear_takes_any_widths_and_batch_shape(widths):
    layer, inputs = ReluLinear(*widths), torch.randn(3, 5, widths[0])
    assert torch.allclose(layer(inputs), inputs.relu() @ layer.weight.T + layer.bias, atol=1e-5)


def test_a_game_without_a_board_is_refused():
    with pytest.raises(InputError, match="need a board"):
        build_network("patterns", load_game("open_spiel:backgammon"))
