"""What an algorithm of one's own gets from `SelfPlayAlgorithm`."""

import collections
import json
import signal
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from trono.agents.storage.run_folder import RunFolder
from trono.arena import match
from trono.envs import load_game
from trono.networks.mlp import Mlp
from trono.runtime import InputError, TronoWarning
from trono.training import SelfPlayAlgorithm, SelfPlayPPO, check_resume, sweep, train
from trono.training.runs.planning import load_config
from trono.training.runs.resume import save_resume
from trono.training.state_tree import flatten, unflatten


def last_checkpoint(path):
    return RunFolder(path).checkpoint(RunFolder(path).steps()[-1]).read_bytes()


class Watcher(SelfPlayAlgorithm):
    def train(self, rollout):
        self.rollout = rollout


class Headed(nn.Module):
    """Has a further output, and whatever layer it is given."""

    def __init__(self, game, layer="Identity"):
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Linear(game.encoding.shape[-1], 8), getattr(nn, layer)(*[8] * ("Norm" in layer))
        )
        self.out, self.pieces, self.passes = nn.Linear(8, len(game.actions) + 1), nn.Linear(8, 1), 0

    def forward(self, observation):
        self.passes += torch.is_grad_enabled()
        hidden = self.trunk(observation.mean((1, 2)))
        return self.out(hidden)[:, 1:], self.out(hidden)[:, 0].tanh(), {"pieces": self.pieces(hidden)[:, 0]}


class WithProbe(SelfPlayPPO):
    def __init__(self, game, register=True, **keywords):
        super().__init__(game, **keywords)
        self.probe = nn.Parameter(torch.zeros(1))
        if register:
            self.optimizer.add_param_group({"params": [self.probe], "lr": 0.25})

    def loss(self, batch):
        return super().loss(batch) + (self.probe - 9).square().sum()


def test_the_base_knows_nothing_of_ppo(tiny):
    assert not {"gamma", "clip_range", "ent_coef", "average_dice"} & set(Watcher.Settings.model_fields)
    with pytest.raises(InputError, match="unknown key 'clip_range'"):
        Watcher(clip_range=0.1, **tiny)


def test_the_dqn_example_is_short_and_learns_to_walk_to_the_throne(dqn):
    lines = Path(dqn.train.__code__.co_filename).read_text(encoding="utf-8").splitlines()
    assert len(lines) <= 80
    assert [line for line in lines if "import" in line and "trono" in line] == [
        "from trono.training import ReplayBuffer, SelfPlayAlgorithm"
    ]
    # A game of one turn each, from training starts, is learned in a second.
    game = load_game("throne", max_turns=1)
    settings = {"num_envs": 128, "batch_size": 256, "learning_rate": 0.005, "start_share": 1, "threads": 1}
    model = dqn(game, seed=0, network_kwargs={"net_arch": [64]}, **settings).learn(40_000)
    position = game.parse("8/3K4/8/8/8/8/8/8 w 2 - - - 1")
    action, _ = model.predict(position.observation(), action_masks=position.action_mask(), deterministic=True)
    assert position.action_name(action) in ("d7-d8", "d7-e7")


def test_an_algorithms_settings_reach_configs_sweeps_checkpoints_and_tables(dqn, dqn_config, tmp_path):
    with pytest.raises(InputError, match="unknown key 'epsilom'; did you mean 'epsilon'"):
        load_config(dqn_config, ["epsilom=1"])
    with pytest.raises(InputError, match="epsilon cannot be 'high'"):
        load_config(dqn_config, ["epsilon=high"])
    grid = ["epsilon=0.1,0.5", "total_timesteps=512", "rules.max_turns=4"]
    result = sweep(dqn_config, grid, seeds=1, games=2, workers=1, out=tmp_path)
    assert {row["group"] for row in result.to_json()["groups"]} == {"epsilon=0.1", "epsilon=0.5"}
    assert dqn.load(RunFolder(tmp_path / "epsilon=0.5" / "seed-0").checkpoint(512)).epsilon == 0.5
    assert "| `epsilon` | `0.1` | The chance of a random action. |" in dqn.Settings.table()


def test_the_dqn_example_resumes_bit_for_bit_with_no_warning(dqn_config, after, tmp_path):
    config = dqn_config | {"league_share": 0.5, "league_interval": 600}
    with warnings.catch_warnings(action="error", category=TronoWarning):
        train(config, out=tmp_path / "whole")
        with pytest.raises(KeyboardInterrupt):
            train(
                config,
                out=tmp_path / "broken",
                callback=after(5, lambda _: signal.raise_signal(signal.SIGINT)),
            )
        train(config, out=tmp_path / "broken", resume=True)
    assert last_checkpoint(tmp_path / "whole") == last_checkpoint(tmp_path / "broken")


def test_a_state_dict_is_a_copy_from_which_another_model_goes_on_alike(dqn, tiny, same):
    settings = tiny | {
        "updates": 2,
        "learning_rate_final_scale": 1,
        "league_share": 0.5,
        "league_interval": 1,
    }
    first = dqn(seed=0, **settings).learn(1024)
    second = dqn(**settings)
    second.load_state_dict(first.state_dict())
    for model in (first, second):
        model.learn(1024, reset_num_timesteps=False)
    assert same(first, second)
    with pytest.raises(InputError, match="not num_envs=8 games"):
        dqn(**settings | {"num_envs": 8}).load_state_dict(first.state_dict())


@pytest.mark.parametrize("forgets", ["the target", "a count"])
def test_check_resume_finds_state_that_a_subclass_leaves_out(dqn, forgets):
    class Forgetful(dqn):
        count = 0
        if forgets == "the target":
            load_state_dict = SelfPlayAlgorithm.load_state_dict

        def train(self, rollout):
            self.count += forgets == "a count"
            for _ in range(1 + self.count):
                super().train(rollout)

    settings = {"updates": 1, "target_interval": 1, "network_kwargs": {"net_arch": [64]}}
    check_resume(dqn, **settings)
    with pytest.raises(AssertionError, match=r"Forgetful ends with other weights.*load_state_dict"):
        check_resume(Forgetful, **settings)


def test_what_a_state_holds_comes_back_as_it_was(tiny, tmp_path):
    model = Watcher(seed=0, **tiny).learn(1)
    rng = np.random.default_rng(1)
    state = {
        (1, "key"): [np.arange(6).reshape(2, 3).T, np.float32(0.1), b"bytes", None, float("inf"), {2}],
        "queue": collections.deque([torch.ones(2, dtype=torch.bfloat16), torch.tensor(3)], 5),
        "rng": rng,
        "rollout": model.rollout,
    }
    back = unflatten(json.loads(json.dumps(flatten(state, arrays := []))), arrays, torch.device("cpu"))
    assert back.pop("rng").random() == state.pop("rng").random()
    assert repr(back) == repr(state)
    model.state_dict = lambda: {"mine": {"net": nn.Linear(1, 1)}}
    with pytest.raises(InputError, match=r"\['mine'\]\['net'\] is a Linear.*its own state_dict"):
        save_resume(tmp_path / "resume", model)


@pytest.mark.parametrize("gradient_share", [1, 0.5])
def test_a_surrogate_objective_replaces_the_clipping_and_nothing_else(throne, tiny, gradient_share):
    class Unclipped(SelfPlayPPO):
        def surrogate_objective(self, batch, ratio):
            return batch.advantages * ratio

    def weights(algorithm, clip_range):
        keys = tiny | {"seed": 0, "n_epochs": 3, "gradient_share": gradient_share, "clip_range": clip_range}
        return algorithm(throne, **keys).learn(256).policy.state_dict()

    unclipped = weights(Unclipped, 0.001)
    torch.testing.assert_close(unclipped, weights(SelfPlayPPO, 1e9))
    with pytest.raises(AssertionError):
        torch.testing.assert_close(unclipped, weights(SelfPlayPPO, 0.001))


def test_an_added_parameter_is_trained_at_its_own_rate_and_kept(throne, tiny):
    model = WithProbe(throne, seed=0, **tiny).learn(512)
    assert model.probe.item() == pytest.approx(2 * 0.25, rel=0.01)  # Adam's first steps are of its rate
    other = WithProbe(throne, **tiny)
    other.load_state_dict(model.state_dict())
    assert other.probe.item() == model.probe.item()
    check_resume(WithProbe)
    with pytest.warns(TronoWarning, match=r"not trained, of shape \(1,\).*add_param_group"):
        WithProbe(throne, register=False, **tiny).learn(1)


def test_an_algorithm_chooses_its_actions_and_records_more(throne, tiny):
    class Last(Watcher):
        def choose_actions(self, states, legal, outputs, rng):
            policy = outputs.logits.softmax(1)
            return legal.actions[np.arange(len(states)), legal.counts - 1], {
                "policy": policy,
                "n": legal.counts,
            }

    rollout = Last(throne, seed=0, **tiny | {"threads": 2}).learn(1).rollout
    states, actions = rollout.states.reshape(-1, throne.width), rollout.actions.ravel()
    legal = throne.legal(states)
    assert (actions == legal.actions[np.arange(512), legal.counts - 1]).all()
    assert (rollout.extras["n"].ravel() == legal.counts).all()
    policy = rollout.extras["policy"].reshape(512, -1)
    assert policy.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.exp(rollout.log_probs.ravel()) == pytest.approx(
        policy[np.arange(512), legal.counts - 1], rel=1e-4
    )
    going = rollout.endings[:-1] == 0
    assert (rollout.reached[:-1][going] == rollout.states[1:][going]).all()


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        (lambda legal: np.full(len(legal.counts), 5), "choose_actions chose the illegal action"),
        (lambda legal: legal.actions[:, 0] / 1, "actions must be whole numbers"),
        (lambda legal: (legal.actions[:, 0], {"mine": 1.0}), "'mine' with a row for each state"),
    ],
)
def test_a_bad_choice_is_named(tiny, chosen, message):
    model = Watcher(**tiny)
    model.choose_actions = lambda states, legal, outputs, rng: chosen(legal)
    with pytest.raises(InputError, match=message):
        model.learn(1)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_networks_further_outputs_come_from_the_same_pass(throne, tiny, precision):
    class Counting(SelfPlayPPO):
        def loss(self, batch):
            guess, pieces = self.forward(batch).extras["pieces"], (batch.states[:, :64] > 0).sum(1)
            return super().loss(batch) + (guess - self.tensor(pieces)).square().mean()

    settings = tiny | {"network": Headed, "network_kwargs": {}, "num_envs": 30, "precision": precision}
    model = Counting(throne, seed=0, **settings)
    before = model.policy.pieces.weight.clone()
    assert model.learn(1).policy.passes == 2
    assert not torch.equal(before, model.policy.pieces.weight)
    assert match(model.as_agent(), "random", rules={"max_turns": 100}, games=2).games == 2


@pytest.mark.parametrize("layer", ["Dropout", "BatchNorm1d"])
def test_train_mode_lets_dropout_and_batch_norm_act_and_still_repeats(throne, tiny, same, layer):
    settings = tiny | {"network": Headed, "network_kwargs": {"layer": layer}, "seed": 0}
    with warnings.catch_warnings(action="error", category=TronoWarning):
        first, second = (SelfPlayPPO(throne, train_mode=True, **settings).learn(1024) for _ in range(2))
    with pytest.warns(TronoWarning, match=f"{layer}.*train_mode=True"):
        plain = SelfPlayPPO(throne, **settings).learn(1024)
    assert same(first, second)
    assert not same(first, plain)
    assert not first.policy.training
    with pytest.raises(InputError, match="train_mode needs threads=1"):
        SelfPlayPPO(throne, train_mode=True, threads=2)


def test_a_live_model_plays_as_its_checkpoint_and_starts_or_opposes_another(tiny, same, tmp_path):
    class Local(Mlp):
        pass

    game = load_game("throne", max_turns=6)
    model = SelfPlayPPO(game, seed=0, **tiny).learn(512)
    model.save(tmp_path / "now")
    agent, results = model.as_agent(), []
    for player in (model, agent, tmp_path / "now.safetensors"):
        results.append(match(player, "greedy", games=20).pairs.tobytes())
        model.learn(1)
    assert len(set(results)) == 1
    own = SelfPlayPPO(game, network=Local, **tiny)
    assert same(own, SelfPlayPPO(game, init=own))
    league = SelfPlayPPO(
        game, opponents=[model, agent, "random"], league_share=1, league_size=0, **tiny
    ).learn(1)
    assert len(league.league.members) == 3
    league.save(tmp_path / "league")
    with pytest.warns(TronoWarning, match="pass opponents="):
        assert SelfPlayPPO.load(tmp_path / "league", trust_code=True).opponents == []


class Recurrent(nn.Module):
    def __init__(self, game, silent=False):
        super().__init__()
        self.cell, self.out = nn.GRUCell(game.encoding.shape[-1], 4), nn.Linear(4, len(game.actions) + 1)
        self.hidden = None
        if silent:
            nn.init.zeros_(self.out.weight)

    def forward(self, observation):
        fits = self.hidden is not None and len(self.hidden) == len(observation)
        hidden = self.cell(observation.mean((1, 2)), self.hidden if fits else None)
        self.hidden = hidden.detach().float()
        return self.out(hidden)[:, 1:], self.out(hidden)[:, 0]


@pytest.mark.filterwarnings("ignore:.*defined in a script")
@pytest.mark.parametrize("silent", [False, True], ids=["at once", "behind a last layer of zeros"])
def test_a_network_that_keeps_a_state_between_calls_is_refused_and_leaves_no_folder(tiny, tmp_path, silent):
    config = tiny | {"network": Recurrent, "network_kwargs": {"silent": silent}, "precision": "float32"}
    with pytest.raises(InputError, match=r"Recurrent gives other outputs when it is asked again.*all games"):
        train(config, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_network_that_its_state_dict_does_not_describe_is_refused_before_it_trains():
    class Projecting(Headed):
        def __init__(self, game, kept):
            super().__init__(game)
            self.register_buffer("projection", torch.randn(game.encoding.shape[-1]), persistent=kept)

        def forward(self, observation):
            return super().forward(observation * self.projection + 1e-3 * torch.randn_like(observation))

    assert SelfPlayPPO(network=Projecting, network_kwargs={"kept": True}, num_envs=1).as_agent().header.probes
    with pytest.raises(InputError, match=r"same state_dict gives other outputs.*register_buffer"):
        SelfPlayPPO(network=Projecting, network_kwargs={"kept": False}, num_envs=1)


def test_dropout_of_nothing_gets_no_warning():
    class Plain(Headed):
        def __init__(self, game):
            super().__init__(game)
            self.trunk.append(nn.Dropout(0.0))

    with warnings.catch_warnings(action="error", category=TronoWarning):
        assert SelfPlayPPO(network=Plain, num_envs=1).policy.trunk[-1].p == 0
