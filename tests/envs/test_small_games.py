"""Games with a smaller board and with none: `examples/connect_four.py` and `examples/pig.py`."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from pettingzoo.test import api_test

from trono.envs import load_game, registry
from trono.envs.adapters.aec import GameEnv
from trono.envs.authoring import HEADER, NO_SQUARE, PLAYER, Count, Encoding, Flag, Mark, Piece, register_game
from trono.envs.render import render_image, render_text
from trono.networks.encoder import Encoder
from trono.runtime import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
CONNECT_FOUR, PIG = f"py:{EXAMPLES / 'connect_four.py'}:ConnectFour", f"py:{EXAMPLES / 'pig.py'}:Pig"
BOTH = pytest.mark.parametrize("reference", [CONNECT_FOUR, PIG], ids=["connect_four", "pig"])


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    monkeypatch.setattr(registry, "_remembered", {})


def after(position, actions):
    for action in actions:
        position = position.play(action)
    return position


def test_connect_fours_rules():
    game = load_game(CONNECT_FOUR)
    for actions, winner in ("abababa", "white"), ("aabbccd", "white"), ("gabbcgccdddd", "black"):
        assert after(game.start(), actions[:-1]).outcome is None
        assert after(game.start(), actions).outcome == (winner, "four")
    assert after(game.start(), "aaaaaa").legal_actions() == list("bcdefg")
    assert after(game.start(), "fagbacb").play("b").outcome is None  # a line does not wrap round the edge
    assert game.parse("1XoXoXo/oXoXoXo/XoXoXoX/XoXoXoX/oXoXoXo/oXoXoXo b").play("a").outcome == (None, "full")
    for text, cause in (
        ("7/7/7/7/X6/7 b", "floats"),
        ("8/7/7/7/7/7 w", "8 squares, not 7"),
        ("7 w", "6 ranks"),
    ):
        with pytest.raises(InputError, match=cause):
            game.parse(text)


def test_without_the_mirror_black_sees_discs_at_the_bottom():
    position = after(load_game(CONNECT_FOUR).start(), "ccg")
    assert str(position) == "7/7/7/7/2o4/2X3X b"
    assert position.observation().shape == (6, 7, 3)
    assert np.argwhere(position.observation()[..., :2]).tolist() == [[0, 2, 1], [0, 6, 1], [1, 2, 0]]
    assert render_text(position).splitlines()[6:] == [
        "1 | .  .  X  .  .  .  X |",
        "  +---------------------+",
        "    a  b  c  d  e  f  g",
    ]


def test_pigs_rules_and_planes():
    game = load_game(PIG, goal=30)
    position = game.parse("b 10 20 5 50")
    assert position.observation().tolist() == [[pytest.approx([1, 0.2, 0.1, 0.05, 0.25])]]
    assert str(position.play("hold")) == "w 10 25 0 49"
    assert str(position.play("roll", [1])) == "w 10 20 0 49"
    assert position.play("roll", [5]).outcome == ("black", "goal")
    assert [chance for chance, _ in position.transitions("roll")] == pytest.approx([1 / 6] * 6)
    assert game.parse("w 1 2 3 1").play("hold").outcome == (None, "limit")
    assert render_text(position) == "Black to play\nWhite: 10\nBlack: 20\nStake: 5\nTurns left: 50"


def test_each_kind_of_plane_on_a_small_mirrored_board():
    class Planes:
        encoding = Encoding(
            pieces=[Piece("own", (1, 2))],
            marks=[Mark("last", HEADER)],
            flags=[Flag("ready", HEADER + 1, (0, 1))],
            counts=[Count("left", HEADER + 2, 4)],
            board=(3, 2),
        )

    states = np.zeros((2, HEADER + 3), np.int16)
    states[:, 1], states[:, PLAYER], states[:, HEADER:] = 2, 1, [[16, 1, 9], [NO_SQUARE, 0, 1]]
    seen = Planes.encoding.observe(states)
    assert np.argwhere(seen[..., :2]).tolist() == [[0, 0, 0, 1], [0, 2, 1, 0], [1, 2, 1, 0]]
    assert (seen[..., 2:] == np.array([[1, 1, 1], [1, 0, 0.25]])[:, None, None]).all()
    assert np.array_equal(Encoder(Planes)(torch.from_numpy(states)), seen)
    Planes.encoding.decode(seen, decoded := np.zeros_like(states))
    assert np.array_equal(Planes.encoding.observe(decoded), seen)


def test_declarations_that_cannot_work_are_refused():
    with pytest.raises(InputError, match=r"board's files must be .* 1 to 19"):
        Encoding(pieces=[Piece("stone", 1)], board=(8, 20))
    with pytest.raises(InputError, match="scale of score"):
        Encoding(counts=[Count("score", HEADER, 0)])
    for base, change, cause in (
        (PIG, {"width": HEADER}, "width"),
        (CONNECT_FOUR, {"piece_letters": "."}, "letter"),
    ):
        with pytest.raises(InputError, match=cause):
            register_game(type("Broken", (type(load_game(base)),), change))


@BOTH
def test_it_passes_pettingzoos_test_and_has_pictures(reference):
    env = GameEnv(reference)
    with warnings.catch_warnings(action="ignore"):
        api_test(env, num_cycles=50)
    start = env.game.start()
    first, second = render_image(start), render_image(start.transitions(start.legal_actions()[1])[0][1])
    assert first.shape == second.shape
    assert first.shape[0] % 16 == first.shape[1] % 16 == 0
    assert (first != second).any()


@BOTH
@pytest.mark.parametrize("network", ["relational", "mlp", "resnet"])
def test_each_network_trains_on_it_and_its_games_replay(reference, network, cli, tmp_path):
    run, record = tmp_path / "run", tmp_path / "games.jsonl"
    budget = "total_timesteps=256", "num_envs=16", "n_steps=16", "batch_size=128", "threads=1", "eval_games=0"
    for command in (
        ["train", "smoke", f"game={reference}", f"network={network}", *budget, "--out", run],
        ["match", run, "greedy", "--games", 2, "--record", record, "--game", reference],
        ["replay", record, "--check", "--game", reference],
    ):
        done = cli(*command)
        assert done.status == 0, done.err
    assert all(json.loads(line) for line in record.read_text().splitlines())
