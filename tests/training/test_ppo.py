import numpy as np
import pytest
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.logger import KVWriter, Logger
from torch import nn

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent, get_weights
from trono.envs import Legal, load_game
from trono.envs.layout import PLAYER
from trono.runtime import InputError, TronoError, TronoWarning
from trono.training import Minibatch, SelfPlayPPO


class Spy(SelfPlayPPO):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.seen, self.batches = [], []

    def compute_advantages(self, rollout):
        self.seen.append(rollout)
        return super().compute_advantages(rollout)

    def loss(self, batch):
        self.batches.append(batch)
        return super().loss(batch)


def same_weights(first, second):
    first, second = get_weights(first.policy), get_weights(second.policy)
    return all(np.array_equal(first[name], second[name]) for name in first)


def logged(model, steps):
    rows = []

    class Rows(KVWriter):
        def write(self, key_values, key_excluded, step=0):
            rows.append(dict(key_values))

    model.set_logger(Logger(None, [Rows()]))
    model.learn(steps)
    return rows


def test_the_loss_is_ppos_by_hand(throne, tiny):
    model = SelfPlayPPO(throne, clip_range=0.2, vf_coef=0.5, ent_coef=0.1, **tiny)
    policy = torch.tensor([[0.75, 0.25], [0.5, 0.5], [0.5, 0.5], [0.9, 0.1]])
    model.forward = lambda batch: (policy.log(), torch.tensor([0.5, 0.0, 0.0, -1.0]))
    batch = Minibatch(
        states=None,
        legal=None,
        slots=torch.tensor([0, 1, 0, 0]),
        learned=torch.tensor([1.0, 1.0, 1.0, 0.0]),  # the last is a frozen opponent's
        old_log_probs=torch.tensor([0.5, 1.0, 0.25, 0.01]).log(),  # ratios of 1.5, 0.5 and 2
        old_values=torch.zeros(4),
        advantages=torch.tensor([2.0, -1.0, -1.0, 100.0]),
        returns=torch.tensor([1.0, 0.0, 0.0, 1.0]),
    )
    gain = (1.2 * 2 - 0.8 - 2) / 3
    entropy = (-0.75 * np.log(0.75) - 0.25 * np.log(0.25) + 2 * np.log(2)) / 3
    assert model.loss(batch).item() == pytest.approx(-gain + 0.5 * (0.25 + 4) / 4 - 0.1 * entropy)
    model.clip_range_vf = 0.25
    assert model.loss(batch).item() == pytest.approx(-gain + 0.5 * (0.75**2 + 1.25**2) / 4 - 0.1 * entropy)


@pytest.mark.parametrize("network", ["relational", "mlp", "resnet"])
def test_the_ratio_is_one_before_the_first_update(throne, tiny, network):
    settings = tiny | {
        "network": network,
        "network_kwargs": {},
        "precision": "float32",
        "learning_rate": 0.01,
    }
    model = Spy(throne, seed=0, **settings).learn(1024)
    kls = [batch.stats["approx_kl"].item() for batch in model.batches]
    assert max(kls[0], kls[2]) < 1e-7
    assert kls[1] > 1e-6


def test_it_learns_to_walk_the_king_to_the_throne(tiny):
    game = load_game("throne", max_turns=1)
    model = Spy(game, seed=0, start_share=1, **tiny | {"num_envs": 128, "learning_rate": 0.01}).learn(60_000)
    assert (model.seen[-1].rewards > 0).sum() > 3 * (model.seen[0].rewards > 0).sum()
    position = game.parse("8/3K4/8/8/8/8/8/8 w 2 - - - 1")
    action, _ = model.predict(position.observation(), action_masks=position.action_mask(), deterministic=True)
    assert position.action_name(action) in ("d7-d8", "d7-e7")


def test_luck_has_mean_zero_and_comes_from_dice_only(tiny):
    game = load_game("throne", max_turns=20)
    model = Spy(game, seed=0, **tiny | {"num_envs": 256, "n_steps": 64, "precision": "float32"})
    model.policy.value.weight.data *= 30
    rollout = model.learn(1).seen[0]
    rolled = game.dice_needed(rollout.states.reshape(-1, game.width), rollout.actions.ravel()) > 0
    luck = rollout.luck.ravel()
    assert not luck[~rolled].any()
    assert luck[rolled].std() > 0.02
    assert abs(luck[rolled].mean()) < 4 * luck[rolled].std() / rolled.sum() ** 0.5


def test_luck_is_the_value_reached_less_the_mean_over_all_rolls(tiny):
    game = load_game("throne", max_turns=4)
    model = Spy(game, seed=0, learning_rate=0, precision="float32", **tiny | {"num_envs": 8})
    model.policy.value.weight.data *= 30
    rollout, agent = model.learn(1).seen[0], NetworkAgent(game, model.policy)
    for step, row in zip(*np.nonzero(rollout.luck), strict=True):
        after = game.transitions(rollout.states[step, [row]], rollout.actions[step, [row]])
        reached = rollout.rewards[step, row] if rollout.endings[step, row] else rollout.values[step + 1, row]
        expected = after.probabilities @ agent.values(after.states)
        assert rollout.luck[step, row] == pytest.approx(reached - expected, abs=1e-5)
    assert rollout.luck[rollout.endings != 0].any()


def test_the_curriculum_fades_out(throne, tiny):
    game = load_game("throne", max_turns=2)
    model = Spy(game, seed=0, start_share=0.8, curriculum_timesteps=1024, **tiny).learn(2048)
    helped = [1 - rollout.regular[rollout.endings != 0].mean() for rollout in model.seen]
    assert helped[0] > 0.65 > helped[1] > 0.3
    assert helped[3] == 0


def test_a_frozen_opponents_decisions_are_neither_learned_nor_counted(throne, tiny):
    league = {"opponents": ["greedy"], "league_share": 1, "league_size": 0, "learner_side": "black"}
    model = Spy(throne, seed=0, **league, **tiny).learn(1)
    rollout = model.seen[0]
    assert (rollout.learned == (rollout.states[..., PLAYER] == 1)).all()
    assert model.num_timesteps == rollout.learned.sum() < rollout.learned.size
    assert throne.legal(rollout.states.reshape(-1, throne.width)).allows(rollout.actions.ravel()).all()
    batch = model.batches[0]
    own = batch.advantages[batch.learned == 1].numpy()
    assert (own.mean(), own.std()) == pytest.approx((0, 1), abs=1e-4)
    before = model.loss(batch).item()
    batch.advantages[batch.learned == 0] += 100
    assert model.loss(batch).item() == before


@pytest.mark.parametrize("threads", [1, 2])
def test_a_seed_fixes_the_weights_and_neighbouring_seeds_share_no_games(throne, tiny, threads):
    first, second, other = (
        Spy(throne, seed=seed, **tiny | {"threads": threads}).learn(1024) for seed in (0, 0, 1)
    )
    assert same_weights(first, second)
    games = [{column.tobytes() for column in m.seen[0].states.swapaxes(0, 1)} for m in (first, other)]
    assert len(games[0]) == 32
    assert not games[0] & games[1]


def test_threads_sum_to_the_gradient_of_one(throne, tiny):
    settings = tiny | {"batch_size": 512, "precision": "float32"}
    rollout = Spy(throne, seed=0, **settings).learn(1).seen[0]
    gradients = []
    for threads in (1, 2):
        model = SelfPlayPPO(throne, seed=0, **settings | {"threads": threads})
        model.set_logger(Logger(None, []))
        model.train(rollout)
        gradients.append([weight.grad for weight in model.policy.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)


def test_a_minibatch_of_one_gives_no_nan(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, **tiny | {"num_envs": 1, "n_steps": 3, "batch_size": 2, "threads": 2})
    assert all(weight.isfinite().all() for weight in model.learn(6).policy.parameters())


def test_overrides_of_the_loss_and_the_advantages_take_effect(throne, tiny):
    class Idle(SelfPlayPPO):
        def loss(self, batch):
            batch.stats["mine"] = 7
            return 0 * super().loss(batch)

    class Indifferent(SelfPlayPPO):
        def compute_advantages(self, rollout):
            return tuple(0 * part for part in super().compute_advantages(rollout))

    fresh, idle = SelfPlayPPO(throne, seed=0, **tiny), Idle(throne, seed=0, **tiny)
    assert logged(idle, 512)[0]["train/mine"] == 7
    assert same_weights(fresh, idle)
    assert same_weights(fresh, Indifferent(throne, seed=0, ent_coef=0, vf_coef=0, **tiny).learn(512))


def test_a_loss_that_reads_the_logits_costs_no_second_pass(throne, tiny):
    class Curious(SelfPlayPPO):
        def loss(self, batch):
            batch.stats["shared"] = self.forward(batch).logits is self.forward(batch).logits
            return super().loss(batch)

    assert logged(Curious(throne, **tiny), 512)[0]["train/shared"] == 1


def test_a_nan_loss_stops_training_before_it_reaches_the_weights(throne, tiny):
    class Broken(SelfPlayPPO):
        def loss(self, batch):
            return super().loss(batch) * float("nan")

    model = Broken(throne, seed=0, **tiny)
    with pytest.raises(TronoError, match="NaN"):
        model.learn(512)
    assert same_weights(model, SelfPlayPPO(throne, seed=0, **tiny))


def test_schedules_and_target_kl(throne, tiny):
    scales = {"learning_rate_final_scale": 0.2, "ent_coef_final_scale": 0}
    model = SelfPlayPPO(
        throne, learning_rate=1e-3, ent_coef=0.1, clip_range=lambda left: left / 4, **scales, **tiny
    )
    row = logged(model, 1024)[1]
    assert [row[f"train/{name}"] for name in ("learning_rate", "ent_coef", "clip_range")] == pytest.approx(
        [6e-4, 0.05, 0.125]
    )
    assert model.optimizer.param_groups[0]["lr"] == pytest.approx(6e-4)
    cautious = SelfPlayPPO(
        throne, target_kl=1e-6, n_epochs=5, learning_rate=0.01, precision="float32", **tiny
    )
    assert logged(cautious, 512)[0]["train/n_updates"] == 1


def test_stable_baselines_callbacks_work(throne, tiny, tmp_path):
    class Stop(BaseCallback):
        def _on_step(self):
            assert self.training_env.num_envs == 32
            return self.n_calls < 20

    model = SelfPlayPPO(throne, seed=0, **tiny)
    assert isinstance(model, BaseAlgorithm)
    model.learn(10**6, callback=[CheckpointCallback(16, str(tmp_path)), Stop()])
    assert model.num_timesteps == 20 * 32
    assert [load_agent(path).step for path in tmp_path.iterdir()] == [512]


def test_learning_can_go_on_or_start_its_count_again(throne, tiny):
    model = SelfPlayPPO(throne, seed=0, **tiny).learn(512)
    assert model.learn(512, reset_num_timesteps=False).num_timesteps == 1024
    assert model.learn(512).num_timesteps == 512
    assert model.learn(max_minutes=1e-9).num_timesteps == 512


def test_predict_keeps_to_the_mask(throne, tiny, midgame):
    model, legal = SelfPlayPPO(throne, seed=0, **tiny), throne.legal(midgame)
    masks = legal.mask(len(throne.actions))
    assert Legal.from_mask(masks).allows(model.predict(throne.observe(midgame), action_masks=masks)[0]).all()
    start = throne.start()
    action, _ = model.predict({"observation": start.observation(), "action_mask": start.action_mask()})
    assert action.shape == ()
    assert action in start.legal_indices()
    assert legal.allows(model.predict(throne.observe(midgame))[0]).all()


def test_save_load_and_init_keep_the_weights(tiny, tmp_path):
    game = load_game("throne", max_turns=30)
    model = SelfPlayPPO(game, seed=3, gamma=0.9, network="mlp", **tiny).learn(512)
    model.save(tmp_path / "new" / "agent")
    loaded = SelfPlayPPO.load(tmp_path / "new" / "agent")
    assert same_weights(model, loaded)
    assert (loaded.game, loaded.gamma, loaded.num_timesteps) == (game, 0.9, 512)
    started = SelfPlayPPO(game, init=tmp_path / "new" / "agent.safetensors")
    assert same_weights(model, started)
    assert started.num_timesteps == 0
    with pytest.raises(InputError, match="init needs a checkpoint"):
        SelfPlayPPO(game, init="greedy")


def test_a_loaded_model_does_not_replay_its_first_games(throne, tiny, tmp_path):
    model = Spy(throne, seed=0, learning_rate=0, start_share=0, **tiny).learn(512)
    model.save(tmp_path / "agent")
    loaded = Spy.load(tmp_path / "agent").learn(512)
    assert same_weights(model, loaded)
    assert not np.array_equal(model.seen[0].states, loaded.seen[0].states)


def test_a_network_with_dropout_gets_a_warning_and_a_ratio_of_one(throne, tiny):
    class Noisy(nn.Module):
        def __init__(self, game):
            super().__init__()
            self.layers = nn.Sequential(
                nn.Dropout(), nn.Linear(game.encoding.shape[-1], len(game.actions) + 1)
            )

        def forward(self, observation):
            out = self.layers(observation.mean((1, 2)))
            return out[:, 1:], out[:, :1]

    with pytest.warns(TronoWarning, match="Dropout"):
        model = Spy(throne, network=Noisy, **tiny | {"network_kwargs": {}, "precision": "float32"})
    assert model.learn(512).batches[0].stats["approx_kl"] < 1e-7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rte": 1}, "did you mean 'learning_rate'"),
        ({"gamma": 2}, "gamma cannot be 2"),
        ({"num_envs": 10**10}, "GB of memory"),
        ({"seed": -1}, "a seed is a whole number"),
        ({"opponents": ["greedy"]}, "need a league_share"),
    ],
)
def test_bad_settings_are_refused(throne, settings, message):
    with pytest.raises(InputError, match=message):
        SelfPlayPPO(throne, **{"league_share": 0} | settings)
