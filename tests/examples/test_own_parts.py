"""The examples of a researcher's own network, loss, bot and search, used as the manual says."""

import json

import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent
from trono.arena import match
from trono.envs import load_game
from trono.networks import build_network
from trono.runtime.plugins import load_object
from trono.training import SelfPlayPPO

BUDGET = ("total_timesteps=512", "num_envs=16", "n_steps=16", "batch_size=128", "threads=1", "eval_games=0")


def test_an_own_network_trains_and_plays_only_when_trusted(examples, cli, throne, tmp_path):
    network, run = f"{examples / 'own_network.py'}:RanksAndFiles", tmp_path / "run"
    done = cli("train", "smoke", f"network={network}", "network_kwargs.channels=4", *BUDGET, "--out", run)
    assert done.status == 0, done.err

    trained = load_agent(run, throne, trust_code=True).network.state_dict()
    fresh = SelfPlayPPO(throne, network=network, network_kwargs={"channels": 4}, seed=0, num_envs=1)
    for name, weight in fresh.policy.state_dict().items():
        assert 0 < (trained[name] - weight).abs().max() < 0.02, name  # four steps of Adam away

    assert "--trust-code" in cli("match", run, "random", "--games", 4).err
    assert json.loads(cli("match", run, "random", "--games", 4, "--trust-code", "--json").out)["games"] == 4


def test_an_own_loss_pulls_the_policy_towards_greedy(examples, throne, tiny, midgame):
    kickstarted = load_object(f"{examples / 'own_loss.py'}:Kickstarted")
    advice = throne.greedy(midgame, np.random.default_rng(0))

    def policy(algorithm, **keywords):
        model = algorithm(throne, seed=0, **tiny, **keywords).learn(8192)
        return NetworkAgent(throne, model.policy).probabilities(midgame)

    plain, pulled = policy(SelfPlayPPO), policy(kickstarted)
    rows = np.arange(len(midgame))
    assert pulled[rows, advice].mean() > plain[rows, advice].mean() + 0.1
    np.testing.assert_allclose(policy(kickstarted, imitation=0), plain, atol=1e-3)


def test_an_own_loss_is_named_on_the_command_line(examples, cli, tmp_path):
    algorithm = f"algorithm={examples / 'own_loss.py'}:Kickstarted"
    done = cli("train", "smoke", algorithm, "imitation=0.5", *BUDGET, "--out", tmp_path)
    assert done.status == 0, done.err
    assert any(b"train/imitation_loss" in log.read_bytes() for log in tmp_path.rglob("events.*"))


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("8/8/8/8/8/8/8/8 w 3 - - - 1", "summon"),
        ("8/8/8/8/4K3/8/8/8 w 3 - - - 1", "e4-e5"),
        ("4k3/4K3/8/8/8/8/8/8 w 3 - - - 1", "e7xe8"),
        ("8/8/8/8/8/8/4P3/4K3 w 3 - - - 1", "e2-d2"),
        ("8/8/8/3Pq3/4K3/8/8/8 b 1 - - - 2", "e5xe4"),
    ],
)
def test_an_own_bot_follows_its_script(examples, throne, text, action):
    marcher = load_object(f"{examples / 'own_bot.py'}:Marcher")
    assert marcher(throne, 0).choose(throne.parse(text)) == action


def test_an_own_bot_beats_random_as_white(examples, cli):
    done = cli(
        "match", f"py(timeout=none):{examples / 'own_bot.py'}:Marcher", "random", "--games", 20, "--json"
    )
    assert json.loads(done.out)["score_as_white"] > 0.8


@pytest.fixture(scope="module")
def network(tiny_run):
    return load_agent(tiny_run)


@pytest.fixture(scope="module")
def expectimax(examples):
    return load_object(f"{examples / 'own_search.py'}:Expectimax")


@pytest.mark.parametrize(
    "text",
    [
        "8/8/8/3Qr3/8/8/p7/8 w 2 - - - 9",  # Black may sacrifice in White's turn
        "8/8/8/4q3/4K3/8/8/8 b 1 - - - 2",  # the game may end, or the turn pass
    ],
)
def test_an_own_search_agrees_with_plain_recursion(expectimax, network, throne, text):
    def after(position, action, depth):
        return sum(chance * for_white(result, depth - 1) for chance, result in position.transitions(action))

    def for_white(position, depth):
        if position.outcome or not depth:
            return network.values(position.state[None])[0]
        best = max if position.player == "white" else min
        return best(after(position, action, depth) for action in position.legal_indices())

    start, search = throne.parse(text), expectimax(network, width=100)
    found = search.action_values(start.state[None], start.action_mask()[None], 2)[0, start.legal_indices()]
    expected = np.array([after(start, action, 2) for action in start.legal_indices()])
    np.testing.assert_allclose(found, expected if start.player == "white" else -expected, atol=1e-5)


def test_an_own_search_finds_a_win_and_enters_a_match(expectimax, network, throne):
    assert expectimax(network, width=100).choose(throne.parse("8/8/4K3/8/8/8/8/8 w 2 - - - 1")) == "e6-e7"
    assert expectimax(network).choose(throne.parse("8/4K3/8/8/8/8/8/8 w 1 - - - 1")) == "e7-e8"
    assert match(expectimax(network, depth=1), "random", games=2).games == 2


def test_an_own_search_is_a_py_agent_that_loads_its_network_once(examples, monkeypatch):
    short = load_game("throne", max_turns=4)
    network = NetworkAgent(short, build_network("relational", short))
    factory, loaded = f"{examples / 'own_search.py'}:on_champion", []
    monkeypatch.setitem(
        load_object(factory).__globals__, "load_agent", lambda name, game: loaded.append(name) or network
    )
    assert match(f"py(timeout=none):{factory}", "random", game=short, games=2).games == 2
    assert loaded == ["champion"]
