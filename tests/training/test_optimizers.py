"""The optimiser is the user's. Steps are held against torch's own, taken by a plain loop."""

import copy

import pytest
import torch
from torch import nn

from trono.runtime import InputError, TronoWarning
from trono.training import SelfPlayAlgorithm, SelfPlayPPO, check_resume, train
from trono.training.runs.planning import load_config


class Small(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.squares = nn.Conv2d(game.encoding.shape[-1], 4, 3)
        self.hidden = nn.Linear(4, 8)
        self.out = nn.Linear(8, len(game.actions) + 1)

    def forward(self, observation):
        out = self.out(self.hidden(self.squares(observation.permute(0, 3, 1, 2)).mean((2, 3))).tanh())
        return out[:, 1:], out[:, 0]


class Summed(nn.Module):
    """Autograd gives `a` and `b` one tensor, and `c` a view of it."""

    def __init__(self, game):
        super().__init__()
        shape = game.encoding.shape[-1], len(game.actions) + 1
        self.a, self.b = (nn.Parameter(0.1 * torch.randn(shape)) for _ in range(2))
        self.c = nn.Parameter(torch.zeros(shape).flatten())

    def forward(self, observation):
        out = observation.mean((1, 2)) @ (self.a + self.b + self.c.view_as(self.a))
        return out[:, 1:], out[:, 0]


class Fitting(SelfPlayAlgorithm):
    def train(self, rollout):
        self.states = rollout.states[-1]
        for _ in range(3):
            self.compute_gradients(self.loss, self.states)
            self.apply_gradients()

    def loss(self, states, network=None):
        return (self.run_network(states, network=network).values - 1).square().mean()


def fitting(algorithm=Fitting, **settings):
    usual = {"network": Small, "num_envs": 16, "threads": 1, "precision": "float32", "seed": 0}
    return algorithm(**usual | {"learning_rate": 0.01, "max_grad_norm": 0.5} | settings)


def assert_steps_are_those_of(make_optimizers, model):
    twin = copy.deepcopy(model.policy)
    model.learn(1)
    optimizers = make_optimizers(twin)
    for _ in range(3):
        for weight in twin.parameters():  # left at None, two weights could get one tensor here too
            weight.grad = torch.zeros_like(weight) if weight.requires_grad else None
        model.loss(model.states, twin).backward()
        nn.utils.clip_grad_norm_(twin.parameters(), model.max_grad_norm)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(model.policy.state_dict(), twin.state_dict(), atol=2e-6, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "kind", "keywords"),
    [
        ({}, "Adam", {"betas": (0.9, 0.99), "eps": 1e-6}),
        ({"adam_betas": [0.5, 0.7], "adam_epsilon": 0.01}, "Adam", {"betas": (0.5, 0.7), "eps": 0.01}),
        ({"weight_decay": 0.3}, "Adam", {"betas": (0.9, 0.99), "eps": 1e-6, "weight_decay": 0.3}),
        (
            {"optimizer": "AdamW", "weight_decay": 2},
            "AdamW",
            {"betas": (0.9, 0.99), "eps": 1e-6, "weight_decay": 2},
        ),
        ({"optimizer": "sgd"}, "SGD", {}),
        (
            {"optimizer": "sgd", "momentum": 0.9, "weight_decay": 1},
            "SGD",
            {"momentum": 0.9, "weight_decay": 1},
        ),
    ],
)
def test_the_keys_give_torchs_optimiser(settings, kind, keywords):
    make = getattr(torch.optim, kind)
    assert_steps_are_those_of(lambda net: [make(net.parameters(), 0.01, **keywords)], fitting(**settings))


def test_muon_takes_the_hidden_matrices_and_adamw_the_rest(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)  # so that torch's works in float32 too

    class Flat(Small):
        def __init__(self, game):
            super().__init__(game)
            self.squares.requires_grad_(False)  # torch's Muon, by itself, takes no convolution

    def make(net):
        rest = [net.hidden.bias, *net.out.parameters()]
        return [
            torch.optim.Muon([net.hidden.weight], 0.01, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, 0.01, (0.9, 0.99), 1e-6, weight_decay=0.5),
        ]

    assert_steps_are_those_of(make, fitting(optimizer="muon", weight_decay=0.5, network=Flat))
    model = fitting(optimizer="muon")
    before = model.policy.squares.weight.clone()
    step = (model.learn(1).policy.squares.weight - before).flatten(1)
    assert [weight.ndim for weight in model.optimizer.param_groups[0]["params"]] == [4, 2]
    assert step.square().mean().sqrt() > 0.001
    assert type(fitting(optimizer="muon", network=Summed).optimizer) is torch.optim.AdamW


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon"])
def test_each_optimiser_resumes_and_keeps_learners_alike(tiny, followers, same, optimizer):
    settings = {"optimizer": optimizer, "momentum": 0.9, "weight_decay": 0.1}
    check_resume(SelfPlayPPO, **settings)
    assert same(SelfPlayPPO(learners=2, **tiny, **settings).learn(1024), *followers)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_weights_that_get_one_tensor_from_autograd_each_get_their_gradient_once(threads):
    model = fitting(network=Summed, optimizer="sgd", threads=threads)
    assert_steps_are_those_of(lambda net: [torch.optim.SGD(net.parameters(), 0.01)], model)


def test_the_optimiser_has_its_rate_outside_of_learn():
    model = fitting(optimizer="sgd", learning_rate=0.25)
    for rate in (0.25, 0.5):
        before = model.policy.out.bias[0].item()
        model.optimizer.zero_grad()
        model.policy.out.bias[0].backward()
        model.optimizer.step()
        assert model.policy.out.bias[0].item() == pytest.approx(before - rate)
        model.learning_rate = 0.5


def test_the_optimiser_follows_its_settings_when_they_are_assigned():
    model = fitting(optimizer="sgd")
    model.momentum, model.weight_decay = 0.5, 0.25
    assert_steps_are_those_of(
        lambda net: [torch.optim.SGD(net.parameters(), 0.01, 0.5, weight_decay=0.25)], model
    )


@pytest.mark.filterwarnings("ignore:.*defined in a script")
def test_a_constructor_that_names_a_key_keeps_its_own_default_and_meaning_in_a_run(tiny, tmp_path):
    class Own(SelfPlayPPO):
        def __init__(self, game, optimizer="RMSprop", weight_decay=0.125, vf_coef=2, **keywords):
            super().__init__(game, vf_coef=vf_coef, **keywords)
            self.weight_decay = weight_decay
            kind = getattr(torch.optim, optimizer)
            self.optimizer = kind(self.policy.parameters(), 1e-4, weight_decay=weight_decay)
            built.append((kind.__name__, self.optimizer.defaults["weight_decay"], self.vf_coef))

    built = []
    for keys in ({}, {"optimizer": "Adagrad", "weight_decay": 0.5}):
        config = tiny | keys | {"algorithm": Own, "total_timesteps": 1, "eval_games": 0}
        train(config, out=tmp_path / str(len(keys)))
    assert built == [("RMSprop", 0.125, 2), ("Adagrad", 0.5, 2)]


@pytest.mark.parametrize(
    ("recipe", "changes", "decay"),
    [
        ("quick", [], 0.1),
        ("quick", ["optimizer=AdamW"], 0.1),
        ("quick", ["optimizer=adam"], 0),
        ("champion", ["optimizer=sgd"], 0),
        ("quick", ["algorithm=AlphaZero"], 0),
        ("quick", ["optimizer=adam", "weight_decay=1e-4"], 1e-4),
    ],
)
def test_a_recipes_decoupled_decay_never_joins_the_gradient(recipe, changes, decay):
    assert load_config(recipe, changes).weight_decay == decay


def test_a_replaced_optimiser_keeps_its_rate():
    model = fitting()
    model.optimizer = torch.optim.SGD(model.policy.parameters(), lr=0.05)
    assert_steps_are_those_of(lambda net: [torch.optim.SGD(net.parameters(), 0.05)], model)
    assert model.learn(1000).optimizer.param_groups[0]["lr"] == 0.05


def two_optimizers(net):
    body = [*net.squares.parameters(), *net.hidden.parameters()]
    return [
        torch.optim.RMSprop(body, 0.003, eps=1e-3),
        torch.optim.SGD(net.out.parameters(), 0.2, momentum=0.5),
    ]


@pytest.mark.parametrize("form", ["list", "attributes"])
def test_an_algorithm_brings_several_optimisers(form, followers, same):
    class Two(Fitting):
        def __init__(self, game="throne", **keywords):
            super().__init__(game, **keywords)
            if form == "list":
                self.optimizer = two_optimizers(self.policy)
            else:
                self.optimizer, self.for_head = two_optimizers(self.policy)

    assert_steps_are_those_of(two_optimizers, fitting(Two))
    check_resume(Two, network=Small)
    assert same(fitting(Two, learners=2).learn(1000), *followers)


def test_an_optimiser_that_is_assigned_from_outside_steps_every_learner(followers, same):
    model = fitting(learners=2)
    model.policy.squares.requires_grad_(False)
    model.optimizer = two_optimizers(model.policy)
    before = copy.deepcopy(model.policy)
    assert same(model.learn(1000), *followers)
    assert torch.equal(model.policy.squares.weight, before.squares.weight)
    assert not torch.equal(model.policy.out.weight, before.out.weight)


def test_a_further_optimiser_steps_only_for_a_loss_that_reaches_it():
    class WithCritic(Fitting):
        def __init__(self, game="throne", **keywords):
            super().__init__(game, **keywords)
            self.critic = nn.Parameter(torch.zeros(()))
            self.for_critic = torch.optim.SGD([self.critic], 0.125, momentum=0.9)

        def train(self, rollout):
            self.compute_gradients(lambda: 0.25 * self.critic)
            self.apply_gradients()
            super().train(rollout)

    assert fitting(WithCritic).learn(1).critic.item() == -0.125 * 0.25


def test_an_optimiser_that_would_never_step_is_told_of(tiny):
    model = SelfPlayPPO(**tiny)
    model.mine = torch.optim.SGD(model.policy.parameters(), 0.1)
    with pytest.warns(TronoWarning, match=r"self\.mine takes no step.*make it self\.optimizer"):
        model.learn(1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("optimizer=lion", "optimizer cannot be 'lion': it should be 'adam', 'adamw', 'sgd' or 'muon'"),
        ("adam_betas=[0.9,1]", "adam_betas cannot be 1"),
        ("adam_betas=[0.9]", r"adam_betas cannot be \[0.9\]"),
        ("adam_epsilon=0", "adam_epsilon cannot be 0"),
        ("weight_decay=-1", "weight_decay cannot be -1"),
        ("betas=[0.9,0.9]", "did you mean 'adam_betas'"),
    ],
)
def test_a_bad_key_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        load_config("quick", [change])
