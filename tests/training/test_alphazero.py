import json
import runpy
import signal
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from trono.agents.search.mcts.growing import Budget, Search
from trono.agents.storage.run_folder import RunFolder
from trono.envs import registry
from trono.runtime import InputError, TronoWarning
from trono.training import AlphaZero, train
from trono.training.algorithms.alphazero import search_settings
from trono.training.runs.planning import load_config

ROOT = Path(__file__).parents[2]


class Spy(AlphaZero):
    def train(self, rollout):
        self.rollout = rollout
        super().train(rollout)


@pytest.fixture
def small(tiny, monkeypatch):
    monkeypatch.setattr(registry, "_remembered", {})
    return tiny | {"num_envs": 16, "n_steps": 8, "batch_size": 64, "buffer_size": 300, "seed": 0}


@pytest.mark.parametrize(("game", "steps", "most"), [("TicTacToe", 40_960, 0.2), ("ShortPig", 12_288, 0.04)])
def test_its_values_approach_the_exact_ones(small, game, steps, most):
    solved = runpy.run_path(str(ROOT / "benchmarks" / "solved.py"))
    game = solved[game]()
    model = AlphaZero(game, seed=0, **solved["SETTINGS"] | {"n_steps": 4})
    assert min(solved["errors"](model)) > 0.5
    assert max(solved["errors"](model.learn(steps))) < most


def test_returns_by_hand_across_turns_forced_actions_and_a_games_end(small):
    model = Spy(**small | {"num_envs": 1, "n_steps": 5, "td_lambda": 0.5}).learn(1)
    rollout, extras = model.rollout, model.rollout.extras
    rollout.states[:, 0, 64] = 0, 0, 1, 1, 0  # White twice, Black twice, and White in a new game
    rollout.endings[:, 0], rollout.rewards[:, 0] = (0, 0, 0, 1, 0), (0, 0, 0, -1, 0)
    rollout.luck[:, 0] = 0.1, 0.05, 0, -0.4, 0.3
    extras["policy"][:, 0, 0], extras["policy"][:, 0, 1:] = (1, 0, 1, 1, 1), 0  # the second is forced
    extras["search_value"][:, 0], extras["action_value"][:, 0] = (
        (0.2, 0, 0.3, 0.7, 0.1),
        (0.1, 0, 0.3, 0.5, 0),
    )
    fourth = 0.7 + 0.5 * (1 - 0.4 - 0.5)
    third = 0.3 + 0.5 * (fourth - 0.3)
    second = -third - 0.05
    first = 0.2 + 0.5 * (second - 0.1 - 0.1)
    np.testing.assert_allclose(
        model.compute_returns(rollout)[:, 0], [first, second, third, fourth, 0.1], atol=1e-6
    )


def test_the_buffer_keeps_the_latest_positions_and_no_policy_of_a_frozen_opponent(small):
    model = Spy(**small, league_share=1, league_size=0, opponents=["random"]).learn(300)
    rollout, buffer = model.rollout, model.buffer
    assert len(buffer) == 300
    assert (buffer["states"][-128:] == rollout.states.reshape(128, -1)).all()
    choices = rollout.learned.ravel() & (model.game.legal(buffer["states"][-128:]).counts > 1)
    assert 0 < choices.sum() < 128
    np.testing.assert_allclose(buffer["policies"][-128:].sum(1), choices, atol=0.01)
    assert model._n_updates == model.rollouts * model.replay_ratio * 128 / 64


@pytest.mark.parametrize(
    "changes",
    [
        ["game=chess", "heuristic_weight=0.3", "gamma=0.98"],
        [f"game=py:{ROOT / 'examples' / 'pig.py'}:Pig", "search.rule=puct"],
        ["search.rule=tilted", "threads=2"],
    ],
    ids=["chess", "pig", "throne"],
)
def test_the_recipe_trains_any_game_by_any_rule(cli, small, tmp_path, changes):
    keys = [f"{key}={json.dumps(value)}" for key, value in small.items() if key != "threads"]
    done = cli(
        "train", "alphazero", *keys, *changes, "total_timesteps=256", "eval_games=0", "--out", tmp_path
    )
    assert done.status == 0, done.err
    model = AlphaZero.load(RunFolder(tmp_path).checkpoint(256))
    assert (model.num_timesteps, model.buffer_size) == (256, 300)


def test_a_resumed_run_gives_the_same_bits_with_one_learner_or_two(small, followers, after, tmp_path):
    found = []
    for learners in 1, 2:
        config = small | {
            "algorithm": AlphaZero,
            "total_timesteps": 640,
            "eval_games": 0,
            "learners": learners,
        }
        whole, broken = tmp_path / f"whole-{learners}", tmp_path / f"broken-{learners}"
        with warnings.catch_warnings(action="error", category=TronoWarning):
            train(config, out=whole)
            with pytest.raises(KeyboardInterrupt):
                train(config, out=broken, callback=after(3, lambda _: signal.raise_signal(signal.SIGINT)))
            train(out=broken, resume=True)
        found += [RunFolder(run).checkpoint(640).read_bytes() for run in (whole, broken)]
    assert found[0] == found[1] != found[2] == found[3]
    assert [len(model.buffer) for model in followers] == [150] * 3


def test_a_device_gets_the_leaves_of_all_games_at_once_and_learns_the_same(small, as_device, monkeypatch):
    settings = small | {"precision": "float32", "batch_size": 256, "replay_ratio": 1}
    host, sizes = Spy(**settings).learn(1), []
    as_device()
    device = Spy(**settings)
    run = device.run_network
    monkeypatch.setattr(device, "run_network", lambda s, *rest: sizes.append(len(s)) or run(s, *rest))
    device.learn(1)
    assert (device.buffer["states"] == host.buffer["states"]).all()
    for name in ("policies", "values"):
        np.testing.assert_allclose(device.buffer[name], host.buffer[name], atol=2e-3)
    torch.testing.assert_close(
        *([w.grad for w in m.policy.parameters()] for m in (device, host)), atol=1e-4, rtol=1e-2
    )
    assert 8 < len(sizes) <= 8 * (2 + device.simulations) + 1  # and not 16 times that


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("search.c_scal=1", "did you mean 'c_scale'"),
        ("search.nodes=9", "its budget is the key simulations"),
        ("search.temperature=1", "does nothing with rule=gumbel"),
        ("simulations=0", "simulations cannot be 0"),
        ("clip_range=0.1", "unknown key"),
    ],
)
def test_a_bad_setting_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        load_config("alphazero", [change])


def test_the_search_starts_from_the_collectors_pass_and_finds_the_same(small):
    model = AlphaZero(**small | {"heuristic_weight": 0.5, "gamma": 0.9, "precision": "float32"})
    game = model.game
    states = game.training_starts(40, np.random.default_rng(0))
    states = states[game.legal(states).counts > 1]
    legal = game.legal(states).take(slice(None))
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.normal_(std=0.05)
        _, found = model.choose_actions(
            states, legal, model.run_network(states, legal), np.random.default_rng(1)
        )
    search = Search(game, model._evaluator(), search_settings({}), np.random.default_rng(1), "")
    afresh = search.run(states, legal, Budget(model.simulations, "simulations"))
    assert np.ptp(afresh.values) > 0.1
    np.testing.assert_allclose(found["search_value"], afresh.values, atol=1e-3)
    np.testing.assert_allclose(found["policy"], afresh.policy, atol=1e-2)
