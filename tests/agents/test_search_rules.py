"""What a search returns, its rules at the root, and its settings."""

import pickle

import numpy as np
import pytest
import torch
from scipy.special import softmax

from trono.agents import SearchAgent, load_agent
from trono.agents.network_agent import NetworkAgent
from trono.agents.search.mcts.settings import KEYS
from trono.envs import load_game
from trono.envs.layout import deciders_sign
from trono.networks.catalogue import build_network
from trono.networks.cpu.frozen import freeze_network
from trono.runtime import AgentError, InputError

CROWDED = "3q2n1/3KQ3/8/5k2/8/8/6P1/RNB2B1R b 1 npppp - - 30"


@pytest.fixture(scope="module")
def champion():
    return load_agent("champion-v1", "throne")


@pytest.fixture(scope="module")
def chess():
    """A new network, whose policy rules out no move."""
    torch.manual_seed(0)
    return NetworkAgent(game := load_game("chess"), build_network("relational", game).eval())


@pytest.mark.parametrize("rule", ["tilted", "puct", "gumbel"])
def test_a_result_tells_visits_values_and_policy(throne, champion, midgame, rule):
    won = throne.parse("8/4K3/8/8/8/8/8/8 w 1 - - - 9")
    states, agent = np.vstack([midgame[-40:], won.state]), SearchAgent(champion, simulations=24, rule=rule)
    found, legal = agent.search(states), throne.legal(states).mask(len(throne.actions)) > 0
    assert (found.actions == agent.act(states)).all()
    assert (found.policy == agent.probabilities(states)).all()
    np.testing.assert_allclose((found.policy * legal).sum(1), 1, atol=1e-5)
    searched = found.nodes > 0
    assert (np.isnan(found.action_values) == (found.visits == 0))[searched].all()
    assert not found.visits[~legal].any()
    assert found.visits.sum(1).max() == 24
    assert rule == "tilted" or set(found.visits[searched].sum(1)) == {24}
    assert (won.action_name(found.actions[-1]), found.values[-1], found.nodes[-1]) == ("e7-e8", 1, 0)
    assert agent.search(states[:0]).policy.shape == (0, len(throne.actions))


def test_one_visit_gives_the_exact_mean_over_the_dice_for_whoever_decides(throne, champion, midgame):
    found = SearchAgent(champion, simulations=2, rule="gumbel").search(states := midgame[-60:])
    rows, actions = np.nonzero(found.visits == 1)
    after = throne.transitions(states[rows], actions)
    won = throne.winning_actions(after.states) >= 0
    values = np.where(won, deciders_sign(after.states), champion.values(after.states))
    means = np.bincount(after.parents, after.probabilities * values) * deciders_sign(states)[rows]
    assert len(after.states) > len(rows) > 60
    np.testing.assert_allclose(found.action_values[rows, actions], means, atol=1e-5)


def test_the_tilted_policy_follows_its_equation_and_puct_follows_its_visits(throne, champion):
    position = throne.parse(CROWDED)
    found = SearchAgent(champion, nodes=60, root_trust=5).search(position)
    tried, prior = found.visits > 0, champion.probabilities(position.state[None]).clip(min=1e-8)
    expected = softmax(np.log(prior[tried]) + 5 * found.action_values[tried])
    np.testing.assert_allclose(found.policy[tried], expected, atol=1e-4)
    found = SearchAgent(champion, simulations=60, rule="puct").search(position)
    np.testing.assert_allclose(found.policy, found.visits / 60)
    assert found.visits[0, found.actions[0]] == found.visits.max()


@pytest.mark.parametrize(
    ("simulations", "considered", "visits"),
    [(8, 4, [3, 3, 1, 1]), (24, 8, [7, 7, 3, 3, 1, 1, 1, 1]), (3, 16, [1, 1, 1]), (5, 1, [5])],
)
def test_gumbel_halves_its_candidates_and_completes_their_values(chess, simulations, considered, visits):
    start = chess.game.start_states(1)
    found = SearchAgent(chess, simulations=simulations, rule="gumbel", considered=considered).search(start)
    counts, values, prior = found.visits[0], found.action_values[0], chess.probabilities(start)[0]
    tried, legal = counts > 0, prior > 0
    assert sorted(counts[tried], reverse=True) == visits
    assert prior[tried].min() >= prior[~tried].max()
    mixed = (chess.values(start) + simulations * np.average(values[tried], weights=prior[tried])) / (
        1 + simulations
    )
    merits = np.log(prior[legal]) + (50 + max(visits)) * np.where(tried, values, mixed)[legal] / 2
    np.testing.assert_allclose(found.policy[0, legal], softmax(merits), atol=1e-4)
    assert found.actions[0] == np.where(counts == max(visits), found.policy[0], 0).argmax()


@pytest.mark.parametrize("rescale", [False, True])
def test_gumbel_noise_samples_the_policy_and_the_search_improves_on_it(chess, rescale):
    states, noise = chess.game.start_states(1000), {"rule": "gumbel", "gumbel_scale": 1, "rescale": rescale}
    drawn, chosen = (SearchAgent(chess, simulations=n, **noise).act(states) for n in (1, 2))
    shares = np.bincount(drawn, minlength=len(chess.game.actions)) / len(states)
    np.testing.assert_allclose(shares, chess.probabilities(states[:1])[0], atol=0.05)
    before, after = (chess.values(chess.game.apply(states, actions)) for actions in (drawn, chosen))
    assert (after >= before - 1e-6).all()  # the same noise, so this is the paper's guarantee
    assert (after > before).any()


@pytest.mark.parametrize("noise", [{}, {"dirichlet_share": 0.5, "dirichlet_alpha": 1e-5}, {"temperature": 1}])
def test_noise_alone_varies_the_play_and_repeats_with_its_seed(chess, noise):
    agents = [SearchAgent(chess, seed=seed, rule="puct", simulations=12, **noise) for seed in (0, 0, 1)]
    agents[1] = pickle.loads(pickle.dumps(agents[1]))
    first, again, other = (agent.act(agent.game.start_states(40)).tolist() for agent in agents)
    assert first == again
    assert (first != other) == bool(noise)


def test_a_function_may_choose_at_the_root(throne, champion, midgame):
    def evenly(roots):
        np.testing.assert_allclose(roots.priors.sum(1), 1, atol=1e-5)
        assert (np.isfinite(roots.logits) == (roots.actions >= 0)).all()
        return -roots.visits

    agent, states = SearchAgent(champion, simulations=30, rule=evenly), midgame[-8:]
    for visits, legal in zip(
        agent.search(states).visits, throne.legal(states).mask(len(throne.actions)), strict=True
    ):
        assert np.ptp(visits[legal > 0]) <= 1 <= visits.max()
    assert agent.fingerprint is None
    for rule, cause in (lambda roots: roots.action_values, "NaN"), (lambda roots: roots.values, "of shape"):
        with pytest.raises(InputError, match=cause):
            SearchAgent(champion, rule=rule).act(states)


def test_every_setting_changes_the_search_and_its_fingerprint(champion, midgame):
    gumbel = {"considered": 3, "gumbel_scale": 1, "c_visit": 1, "c_scale": 9, "rescale": True}
    others = {"rule": "puct", "backup": "visits", "dirichlet_share": 0.9, "least_share": 1, "max_walks": 1}
    others |= {"leaf_wins": False}
    for key in KEYS:
        base = {"rule": "gumbel"} if key in gumbel else {"dirichlet_share": 0.5} if "alpha" in key else {}
        change = {key: (gumbel | others).get(key, 3)}
        agents = [SearchAgent(champion, nodes=60, **base | settings) for settings in ({}, change)]
        states = midgame if key == "leaf_wins" else midgame[-12:]  # few have a certain win within reach
        one, other = (np.hstack([(r := agent.search(states)).actions, r.values]) for agent in agents)
        assert (one != other).any(), key
        assert agents[0].fingerprint != agents[1].fingerprint
    usual = load_agent("search(nodes=60,rule=tilted,trust=300):champion-v1").fingerprint
    assert usual == f"search-v3(nodes=60):{champion.fingerprint}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("rule=gumble", "did you mean 'gumbel'"),
        ("c_scal=1", "did you mean 'c_scale'"),
        ("c_scale=1", "c_scale needs rule=gumbel"),
        ("rule=gumbel,temperature=1", "temperature does nothing with rule=gumbel"),
        ("rule=gumbel,rescale=2", "true or false"),
        ("nodes=9,simulations=9", "not both"),
        ("simulations=0", "whole number"),
        ("trust=-1", "from 0 to"),
        ("fpu=nan", "from 0 to"),
        ("dirichlet_share=2", "from 0 to 1,"),
        ("least_share=0", "above 0"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        load_agent(f"search({options}):greedy")


@pytest.mark.parametrize("game", ["throne", "chess"])
@pytest.mark.parametrize(
    ("network", "kwargs"),
    [
        ("relational", {"net_arch": [64], "action_width": 128}),
        ("relational", {"without": ["is_black"]}),
        ("mlp", {"net_arch": [128, 64]}),
    ],
)
def test_a_frozen_network_gives_what_torch_gives(midgame, game, network, kwargs):
    game, rng = load_game(game), np.random.default_rng(0)
    states = midgame if game.name == "throne" else game.training_starts(40, rng)
    agent, legal = NetworkAgent(game, build_network(network, game, kwargs)), game.legal(states)
    for weight in agent.network.parameters():
        weight.detach().numpy()[:] += 0.03 * rng.standard_normal(weight.shape)
    policy, values = freeze_network(agent.network, game.max_legal)(states, legal)
    expected = agent.evaluate_states(states, legal)
    np.testing.assert_allclose(policy[legal.actions >= 0], expected[0][legal.actions >= 0], atol=1e-5)
    np.testing.assert_allclose(values, expected[1], atol=1e-5)


def test_a_search_sees_new_weights_and_refuses_those_that_have_diverged(throne):
    network = build_network("relational", throne, {"net_arch": [64]}).requires_grad_(False)
    agent = SearchAgent(NetworkAgent(throne, network), nodes=9)
    agent.choose(throne.start())
    network.scalars.bias[0] = np.nan
    with pytest.raises(AgentError, match="NaN"):
        agent.choose(throne.start())
    assert freeze_network(type("Mine", (type(network),), {})(throne), throne.max_legal) is None
