"""Boards beyond 8 by 8, and of hexagons: `examples/hex.py`, held against OpenSpiel's Hex."""

import copy
from pathlib import Path

import numpy as np
import pyspiel
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from trono.agents import load_agent
from trono.arena import match
from trono.envs import check_game, load_game
from trono.envs.authoring import Encoding, Grid, Piece, format_board, parse_board, register_game
from trono.envs.render import render_image, render_text
from trono.networks import build_network, forward_legal
from trono.networks.cpu.features import build_tables
from trono.networks.cpu.frozen import freeze_network
from trono.networks.encoder import Encoder
from trono.networks.running import forward_observations
from trono.runtime import InputError
from trono.tests.conftest import random_states
from trono.training import SelfPlayPPO

ROOT = Path(__file__).parents[2]
HEX, ROWS = f"py:{ROOT}/examples/hex.py:Hex", f"py:{ROOT}/tests/games/rows.py:Rows"

pytestmark = pytest.mark.usefixtures("forgetful")


def resized_hex(folder, side):
    source = (ROOT / "examples" / "hex.py").read_text().replace("Grid(11, 11", f"Grid({side}, {side}")
    (folder / f"hex{side}.py").write_text(source.replace('name = "hex"', f'name = "hex{side}"'))
    return load_game(f"py:{folder}/hex{side}.py:Hex")


@pytest.mark.parametrize("side", [5, 11, 19])
def test_hex_goes_as_open_spiels_does(side, tmp_path):
    game, theirs = resized_hex(tmp_path, side), pyspiel.load_game("hex", {"board_size": side})
    rng = np.random.default_rng(0)
    for _ in range(4):
        position, state = game.start(), theirs.new_initial_state()
        while not state.is_terminal():
            assert position.legal_indices() == state.legal_actions()
            action = int(rng.choice(state.legal_actions()))
            assert position.action_name(action) == state.action_to_string(action)
            position = position.play(action)
            state.apply_action(action)
        assert game.results(position.state[None])[0] == state.returns()[0]
        assert game.parse(str(position)) == position


@given(st.integers(1, 19), st.integers(1, 19), st.floats(0, 1))
def test_a_boards_text_reads_back(ranks, files, fullness):
    grid, rng = Grid(ranks, files), np.random.default_rng(0)
    board = np.zeros(grid.size, int)
    board[grid.squares] = rng.integers(1, 3, grid.shape) * (rng.random(grid.shape) < fullness)
    assert parse_board(format_board(board.tolist(), ".Xo", grid), ".Xo", (ranks, files)) == board.tolist()


def test_planes_of_a_mirrored_board_that_is_not_square():
    game = load_game(ROWS)
    position = game.start().play("l10").play("a2").play("k9")
    assert (position.piece_at("l10"), position.piece_at("a2"), position.piece_at("a1")) == ("X", "o", None)
    assert np.argwhere(position.observation("white")[..., :3]).tolist() == [
        [1, 0, 1],
        [8, 10, 0],
        [8, 10, 2],
        [9, 11, 0],
    ]
    assert np.argwhere(position.observation("black")[..., :3]).tolist() == [
        [0, 11, 1],
        [1, 10, 1],
        [1, 10, 2],
        [8, 0, 0],
    ]
    states = random_states(game, steps=5)
    assert np.array_equal(Encoder(game)(torch.from_numpy(states)), game.observe(states))
    assert np.array_equal(game.states_showing(game.observe(states)), states)
    assert check_game(game, 8).games == 8
    with pytest.raises(InputError, match="from a1 to l10"):
        position.piece_at("m1")


@pytest.mark.parametrize("name", ["relational", "mlp", "resnet", "patterns"])
@pytest.mark.parametrize("reference", [19, ROWS], ids=["hex19", "rows"])
@torch.no_grad()
def test_each_way_of_running_a_network_agrees(reference, name, tmp_path):
    game = resized_hex(tmp_path, 19) if reference == 19 else load_game(reference)
    network = build_network(name, game)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.05)
    states = np.vstack([random_states(game, 4, steps) for steps in (6, 7)])
    legal = game.legal(states)
    logits, values = forward_legal(network, game, states, legal)
    dense = forward_observations(network, game, game.observe(states), legal)
    assert torch.allclose(logits, dense.logits, atol=1e-4)
    assert torch.allclose(values, dense.values, atol=1e-4)
    assert logits[logits > -1e8].std() > 1e-3
    if frozen := freeze_network(network, game.max_legal):
        policy, frozen_values = frozen(states, legal)
        assert np.allclose(policy[:, :50], logits.softmax(1)[:, :50], atol=1e-5)
        assert np.allclose(frozen_values, values, atol=1e-4)


def test_the_default_network_sees_all_six_neighbours():
    game = load_game(HEX)
    grid = game.encoding.grid
    seen = {grid.names[square] for square in build_tables(game).neighbours[grid.square("f6")]}
    assert seen == {"f5", "f7", "e6", "g6", "e7", "g5"}


def test_hex_is_learned_and_searched(tmp_path):
    game = resized_hex(tmp_path, 9)
    model = SelfPlayPPO(game, seed=0, num_envs=128, n_steps=16, batch_size=512, threads=1).learn(100_000)
    assert match(model, "random", games=200).low > 0.6
    # Black's only defence against e9 is to play there first.
    position = game.parse("2oo1o3/4X4/4X4/4X4/4X4/4X4/4X4/4X4/ooo1X2oo b")
    assert load_agent("search(nodes=300):greedy", game).choose(position) == "e9"


def test_pictures_of_hexagons():
    position = load_game(HEX).start().play("a1").play("k11").play("b10")
    lines = render_text(position, "b10").splitlines()
    assert lines[0].startswith(" " * 20 + "11   .   .")
    assert lines[1].startswith(" " * 18 + "10   .  [X]  .")
    assert lines[10].startswith(" 1   X   .")
    assert lines[11].split() == list("abcdefghijk")
    before, after = render_image(position), render_image(position.play("k10"))
    assert before.shape[0] % 16 == before.shape[1] % 16 == 0
    rows, columns = np.nonzero((before != after).any(2)[:, :690])
    # k10 is the last cell of the second row, which is half a cell short of the top one's end.
    assert (round(rows.mean() / 10), round(columns.mean() / 10)) == (9, 63)


def test_what_cannot_work_is_refused():
    with pytest.raises(InputError, match=r"board's ranks must be .* 1 to 19"):
        Grid(20, 19)
    with pytest.raises(InputError, match="hexagons cannot be mirrored"):
        Encoding(pieces=[Piece("stone", 1)], board=Grid(5, 5, hexagonal=True), mirror=True)
    game = load_game(ROWS)
    with pytest.raises(InputError, match="up to 8 by 8"):
        build_network("nnue", game)
    with pytest.raises(InputError, match="width of hex, 67, must hold"):
        register_game(type("Narrow", (type(load_game(HEX)),), {"width": 67}))
    assert copy.deepcopy(game) == game
