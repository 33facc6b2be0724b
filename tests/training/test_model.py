"""A model's settings, its updates, and what Stable-Baselines3's tools expect of it."""

import copy
import pickle
import signal

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback, LogEveryNTimesteps
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import KVWriter, Logger
from torch import nn

from trono.agents import VsBotVecEnv
from trono.agents.storage.run_folder import RunFolder
from trono.envs import load_game
from trono.runtime import InputError, TronoError
from trono.training import AlphaZero, SelfPlayNNUE, SelfPlayPPO, train
from trono.training.selfplay.rollout import SELF_PLAY


class Convolution(nn.Module):
    def __init__(self, game, last=True):
        super().__init__()
        self.squares, self.out = nn.Conv2d(game.encoding.shape[-1], 3, 3), nn.Linear(3, len(game.actions) + 1)
        if last:
            self.to(memory_format=torch.channels_last)
            self.out.weight.data = self.out.weight.data.T.contiguous().T

    def forward(self, observation):
        out = self.out(self.squares(observation.permute(0, 3, 1, 2)).mean((2, 3)))
        return out[:, 1:], out[:, 0].tanh()


def test_weights_in_any_layout_get_the_same_updates_also_after_a_resume(tiny):
    settings = tiny | {
        "network": Convolution,
        "seed": 0,
        "precision": "float32",
        "learning_rate_final_scale": 1,
    }
    plain, last, resumed = (
        SelfPlayPPO(**settings | {"network_kwargs": {"last": last}}) for last in (False, True, True)
    )
    resumed.load_state_dict(plain.learn(512).state_dict())
    plain.learn(512, reset_num_timesteps=False)
    resumed.learn(512, reset_num_timesteps=False)
    for model in (last.learn(1024), resumed):
        assert not model.policy.squares.weight.is_contiguous()
        torch.testing.assert_close(model.policy.state_dict(), plain.policy.state_dict(), atol=2e-4, rtol=0)


def test_a_checkpoint_keeps_schedules_and_later_changes(tiny, tmp_path):
    model = SelfPlayPPO(learning_rate=lambda _: 1e-5, clip_range=lambda left: left**2 / 4, **tiny)
    model.gamma, model.ent_coef, model.league_size = 0.5, [0.1, 0.3, 0], 3
    model.save(tmp_path / "model")
    loaded = SelfPlayPPO.load(tmp_path / "model")
    assert (loaded.gamma, loaded.league_size) == (0.5, 3)
    for left, entropy in ((1, 0.1), (0.75, 0.2), (0.005, 0.003)):
        loaded._current_progress_remaining = left
        found = [loaded.current(name) for name in ("learning_rate", "clip_range", "ent_coef")]
        assert found == pytest.approx([1e-5, left**2 / 4, entropy], rel=1e-6, abs=1e-5)
        assert found[0] == 1e-5


def test_a_change_of_a_setting_takes_effect_or_is_refused(tiny, after):
    model = SelfPlayPPO(seed=0, **tiny).learn(512)
    model.league_share, model.league_interval, model.curriculum_timesteps = 1, 1, 0
    model.learn(1024, reset_num_timesteps=False)
    assert (model.curriculum, len(model.league.members)) == (0, model.rollouts - 1)
    assert (model.games.opponents != SELF_PLAY).all()
    model.league_share, model.league_size, model.learner_side = 0.25, 1, "black"
    model.learn(1, reset_num_timesteps=False)
    seated = model.games.opponents != SELF_PLAY
    assert (seated.mean(), len(model.league.members)) == (0.25, 1)
    assert (model.games.learner_sides[seated] == 1).all()
    for name, value, message in (("gamma", 2, "cannot be 2"), ("num_envs", 8, "cannot change")):
        with pytest.raises(InputError, match=f"{name} {message}"):
            setattr(model, name, value)
    with pytest.raises(InputError, match="not within one"):
        model.learn(1024, after(model.rollouts + 1, lambda model: setattr(model, "threads", 2)))
    assert model.learn(1).threads == 2


def test_a_resume_keeps_what_a_callback_changed(tiny, after, tmp_path):
    def change(model):
        model.gae_lambda = 0.3

    config = tiny | {"total_timesteps": 2048, "checkpoint_interval": 2048, "eval_games": 0}
    train(config, out=tmp_path / "whole", callback=after(1, change))
    stop = after(1, lambda model: (change(model), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        train(config, out=tmp_path / "broken", callback=stop)
    train(out=tmp_path / "broken", resume=True)
    whole, broken = (RunFolder(tmp_path / name).checkpoint(2048) for name in ("whole", "broken"))
    assert whole.read_bytes() == broken.read_bytes()
    assert SelfPlayPPO.load(broken).gae_lambda == 0.3


@pytest.mark.parametrize("rate", [1e30, 1e38])
def test_weights_that_diverge_in_the_last_update_are_never_stored(tiny, tmp_path, rate):
    config = tiny | {"batch_size": 512, "checkpoint_interval": 512, "learning_rate": rate, "network": "mlp"}
    with pytest.raises(TronoError, match="NaN or infinity; try a lower learning_rate"):
        train(config | {"total_timesteps": 512}, out=tmp_path)
    assert RunFolder(tmp_path).steps() == []


@pytest.mark.parametrize("name", ["clip_range", "clip_range_vf", "max_grad_norm", "target_kl"])
def test_a_limit_beyond_float32_is_no_limit(tiny, same, name):
    assert same(*(SelfPlayPPO(seed=0, **tiny, **{name: limit}).learn(512) for limit in (1e300, 1e9)))


def test_stable_baselines_evaluates_logs_and_reloads_a_model(tiny, same, tmp_path):
    game, steps = load_game("throne", max_turns=3), []

    class Steps(KVWriter):
        def write(self, key_values, key_excluded, step=0):
            steps.append((step, "eval/mean_reward" in key_values))

    model, env = SelfPlayPPO(game, seed=0, **tiny), VsBotVecEnv(game, 4, "random", seat="black")
    model.set_logger(Logger(None, [Steps()]))
    evaluation = EvalCallback(env, eval_freq=32, best_model_save_path=str(tmp_path), verbose=0)
    model.learn(1024, [evaluation, LogEveryNTimesteps(600), CheckpointCallback(32, str(tmp_path))], None)
    assert steps == [(608, False), (1024, True)]
    assert evaluate_policy(model, env, deterministic=False) == (1, 0)  # nobody reaches the throne so soon

    saved, other = SelfPlayPPO.load(tmp_path / "rl_model_1024_steps"), SelfPlayPPO(game, **tiny)
    other.set_parameters(str(tmp_path / "best_model.zip"))
    assert same(saved, other)
    other.set_parameters(model.get_parameters())
    assert same(model, other)
    with pytest.raises(InputError, match="do not fit"):
        SelfPlayPPO(game, network="mlp").set_parameters(tmp_path / "best_model")
    assert np.isfinite(evaluation.best_mean_reward)


@pytest.mark.parametrize("algorithm", [SelfPlayPPO, AlphaZero, SelfPlayNNUE])
def test_each_setting_is_a_real_attribute_with_a_declared_type(algorithm):
    model = algorithm(num_envs=2)
    declared = {name for owner in algorithm.__mro__ for name in vars(owner).get("__annotations__", ())}
    assert set(algorithm.Settings.model_fields) <= declared & set(vars(model))
    assert not hasattr(model, "gama")
    model.n_steps = 2.0
    assert (type(model.n_steps), model.settings.n_steps) == (int, 2)


def test_a_model_can_be_copied_and_the_copy_goes_on_alike(tiny, same):
    model = SelfPlayPPO(seed=0, **tiny).learn(512)
    twins = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    model.learn(512)
    assert all(same(model, twin.learn(512)) for twin in twins)
