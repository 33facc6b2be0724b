"""Defaults for any game: the recipe, varied starts, symmetries, and a run that says when it has failed."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from trono.arena import match
from trono.envs import load_game
from trono.runtime import InputError, TronoWarning
from trono.runtime.yaml import format_yaml, parse_yaml
from trono.tests.conftest import random_states
from trono.training import AlphaZero, SelfPlayPPO, check_resume, train
from trono.training.runs.planning import load_config

EXAMPLES = Path(__file__).parents[2] / "examples"
CONNECT_FOUR = f"py:{EXAMPLES}/connect_four.py:ConnectFour"
SMALL = {"num_envs": 64, "n_steps": 8, "batch_size": 128, "threads": 1}

pytestmark = pytest.mark.usefixtures("forgetful")


@pytest.mark.parametrize(
    ("keys", "algorithm", "network"),
    [
        ({"game": "throne"}, "SelfPlayPPO", None),
        ({"game": "chess"}, "SelfPlayNNUE", None),
        ({"game": f"py:{EXAMPLES}/pig.py:Pig"}, "SelfPlayPPO", None),
        ({"game": CONNECT_FOUR}, "AlphaZero", "patterns"),
        ({"game": "open_spiel:othello"}, "AlphaZero", "patterns"),
        ({"game": "open_spiel:nim"}, "AlphaZero", "mlp"),
        ({"game": "open_spiel:backgammon"}, "SelfPlayPPO", "mlp"),
        ({"game": "open_spiel:liars_dice"}, "SelfPlayPPO", "mlp"),
        # What only PPO has, or only it can train, gets PPO.
        ({"game": CONNECT_FOUR, "gae_lambda": 0.9}, "SelfPlayPPO", None),
        ({"game": CONNECT_FOUR, "algorithm": "SelfPlayPPO"}, "SelfPlayPPO", None),
        ({"game": CONNECT_FOUR, "network": "resnet"}, "AlphaZero", "resnet"),
        ({"game": "chess", "network": "mlp"}, "SelfPlayPPO", "mlp"),
        ({"game": "chess", "ent_coef": 0.1}, "SelfPlayPPO", None),
    ],
    ids=lambda value: str(value)[-50:],
)
def test_the_recipe_suits_the_game(keys, algorithm, network):
    config = load_config(keys)
    assert (config.algorithm, config.network) == (algorithm, network)


def test_the_recipe_does_not_follow_the_name():
    class Renamed(type(load_game("chess"))):
        name = "quick"

    class Namesake(type(load_game(CONNECT_FOUR))):
        name = "nnue"

    assert load_config({"game": Renamed}).algorithm == "SelfPlayNNUE"
    assert load_config({"game": Namesake}).algorithm == "AlphaZero"


def test_the_default_run_learns_and_meets_a_plain_search(cli, tmp_path):
    keys = "total_timesteps=20000", "checkpoint_interval=20000", "eval_games=20", "threads=1"
    done = cli("train", "--game", CONNECT_FOUR, *keys, "--out", tmp_path, "--json")
    assert "recipe board, AlphaZero on connect_four, network patterns" in done.err
    assert "warning" not in done.err
    ratings = {row["agent"]: row for row in json.loads(done.out)["ratings"]}
    assert ratings["search(nodes=200):greedy"]["games"] == 40
    assert match(f"top:{tmp_path}", "random", games=200).low > 0.8


def test_only_a_game_without_chance_gets_random_starts():
    def begun(game, **keys):
        games = SelfPlayPPO(game, num_envs=400, start_share=0, seed=0, **keys).games
        assert not load_game(game).finished(games.states).any()
        assert np.array_equal(games.regular, (games.states == load_game(game).start_state()).all(1))
        return games.states

    discs = np.count_nonzero(begun(CONNECT_FOUR)[:, :64], axis=1)
    assert 0.05 < np.mean(discs == 0) < 0.15
    assert 8 <= discs.max() <= 13  # a random game has about 21
    assert np.count_nonzero(begun(CONNECT_FOUR, random_plies=2)[:, :64], axis=1).max() == 2
    for game in ("throne", "open_spiel:liars_dice"):
        assert len(np.unique(begun(game), axis=0)) == 1


def test_a_collapse_is_told_and_random_starts_prevent_it(tmp_path):
    class Stubborn(torch.nn.Module):
        """It has settled on one line, as PPO does after some ten million steps from the start alone."""

        def __init__(self, game):
            super().__init__()
            self.logits = torch.nn.Parameter(30 * torch.arange(7.0))

        def forward(self, observation):
            logits = self.logits.expand(len(observation), -1)
            return logits, logits[:, 0]

    keys = SMALL | {"game": CONNECT_FOUR, "network": Stubborn, "total_timesteps": 2048, "eval_games": 0}
    keys |= {"num_envs": 128}
    with pytest.warns(
        TronoWarning, match=r"collapsed to a few lines: 128 games in progress are in only \d+ "
    ):
        train("quick", keys | {"random_starts": 0}, out=tmp_path / "narrow")
    with warnings.catch_warnings(record=True, action="always") as caught:
        train("quick", keys, out=tmp_path / "varied")
    assert not [warning for warning in caught if "collapsed" in str(warning.message)]


def test_symmetries_turn_the_lesson_and_keep_the_slots():
    class Leftmost(torch.nn.Module):
        """Each column's logit is its number of discs, and the value tells which way round it looks."""

        def __init__(self, game):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(()))

        def forward(self, observation):
            heights = self.scale * observation[..., :2].sum((1, 3))
            return heights, heights[:, 0] - heights[:, -1]

    model = SelfPlayPPO(CONNECT_FOUR, network=Leftmost, **SMALL)
    states = random_states(model.game, 200, 11)
    with torch.no_grad():
        plain = model.run_network(states)
    turned = model.run_network(states)
    assert torch.equal(turned.logits, plain.logits)
    assert torch.equal(turned.values.abs(), plain.values.abs())
    assert 0.3 < (turned.values != plain.values)[plain.values != 0].float().mean() < 0.7
    model.symmetries = False
    assert torch.equal(model.run_network(states).values, plain.values)
    with pytest.raises(InputError, match="symmetries=true needs a game that has some"):
        SelfPlayPPO("throne", symmetries=True)


@pytest.mark.parametrize("algorithm", [SelfPlayPPO, AlphaZero])
def test_random_starts_and_symmetries_resume_to_the_same_bits(algorithm):
    check_resume(algorithm, CONNECT_FOUR, network="patterns", symmetries=True, threads=2, precision="float32")


def test_a_run_from_before_these_keys_keeps_to_its_method(tmp_path):
    keys = SMALL | {"game": CONNECT_FOUR, "total_timesteps": 512, "eval_games": 0}
    train("quick", keys | {"random_starts": 0, "symmetries": False}, out=tmp_path)
    config = parse_yaml((tmp_path / "config.yaml").read_text(), "config")
    older = {
        key: value
        for key, value in config.items()
        if key not in ("random_starts", "random_plies", "symmetries")
    }
    (tmp_path / "config.yaml").write_text(format_yaml(older))
    resumed = train("quick", keys | {"total_timesteps": 1024}, out=tmp_path, resume=True)
    assert (resumed.steps, resumed.config.random_starts, resumed.config.symmetries) == (1024, 0, False)


def test_the_example_of_a_fast_network_trains(tmp_path):
    keys = {"game": f"py:{EXAMPLES}/hex.py:Hex", "network": f"{EXAMPLES}/fast_network.py:Bridges"}
    keys |= {"num_envs": 8, "n_steps": 4, "batch_size": 16, "total_timesteps": 64, "eval_games": 0}
    assert train("board", keys, out=tmp_path).steps == 64
