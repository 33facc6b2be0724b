import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from trono.agents import SearchAgent, load_agent
from trono.agents.search.mcts.forest import Forest
from trono.envs import Legal, Transitions, load_game
from trono.envs.layout import HEADER, PLAYER


def play_turn(agent, position):
    """Follows every roll of the turn, and returns all the positions in which it can end."""
    if position.outcome or position.mover != "white":
        return [position]
    choices = [agent.choose(position)] if position.player == "white" else position.legal_actions()
    return [
        end
        for action in choices
        for _, after in position.transitions(action)
        for end in play_turn(agent, after)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "8/8/8/4K3/8/8/8/8 w 3 - - - 9",  # three steps
        "4P3/4K3/8/8/8/8/8/8 w 2 - - - 9",  # an own piece must make way
        "4r3/8/4K3/8/8/8/8/8 w 3 R - - 9",  # convert the guard, and place the rook
        "4p3/4K3/8/8/8/8/p7/8 w 3 - w - 9",  # holding makes the kill certain, through one sacrifice
    ],
)
def test_a_certain_win_is_never_missed_however_small_the_budget(throne, tiny_run, text):
    agent = load_agent(f"search(nodes=1):{tiny_run}", throne)
    assert {end.outcome for end in play_turn(agent, throne.parse(text))} == {("white", "throne")}


def test_search_finds_the_best_odds_of_regicide(throne):
    # The king walks in next turn. Three attacks kill it 62% of the time, and a charge only 58%.
    position = throne.parse("8/3qK3/8/8/8/8/8/8 b 3 - - - 10")
    assert load_agent("search(nodes=3000):random", throne).choose(position) in ("d7xe7", "d7-d8")


def test_search_decides_for_the_defender_out_of_turn(throne):
    # If the guard on the throne dies, the king steps in with its last action.
    position = throne.parse("4r3/4K3/8/8/8/8/p7/8 w 1 - - xe8 9")
    assert load_agent("search(nodes=50):random", throne).choose(position) == "sacrifice:a2"


def open_nodes(forest, values, policy):
    """Give each new node an action for every entry of `policy`."""
    count, actions = len(values), len(policy)
    legal = Legal(np.tile(np.arange(actions, dtype=np.int16), (count, 1)), np.full(count, actions, np.int16))
    assert forest.open(legal, np.tile(np.float32(policy), (count, 1)), np.float32(values), np.full(count, -1))


def distinct(players):
    states = np.zeros((len(players), HEADER), np.int16)
    states[:, 0], states[:, PLAYER] = np.arange(len(players)), players
    return states


@pytest.mark.parametrize(
    ("by_visits", "mean"), [(False, 0.25 * 0.1 + 0.75 * 0.7), (True, (0.1 + 2 * 0.7) / 3)]
)
def test_chance_nodes_are_exact_and_a_node_is_worth_what_its_improved_policy_gets(by_visits, mean):
    # At this trust, a lead of 0.6 makes an action three times as likely.
    states = distinct([0, 0, 0, 0])
    forest = Forest(states[:1], [[np.log(3) / 0.6, 1, 0.01]] * 3, 0.01, by_visits, True)
    open_nodes(forest, [0.1], [0.5, 0.5])
    walks = forest.select(np.array([0, 0, 0]))
    assert (walks.depths.tolist(), walks.actions.tolist()) == ([1, 1, 0], [0, 1])
    forest.branch(walks.untried, Transitions(np.array([0, 0, 1]), np.array([0.25, 0.75, 1.0]), states[1:]))
    open_nodes(forest, [1.0, -0.2, 0.7], [])
    forest.back_up(walks)
    forest.back_up(forest.select(np.array([0])))
    roots = forest.roots(3)
    np.testing.assert_allclose(roots.action_values, [[0.25 * 1.0 + 0.75 * -0.2, 0.7, np.nan]], atol=1e-6)
    assert roots.visits.tolist() == [[1, 2, 0]]
    assert roots.values[0] == pytest.approx((0.1 + 3 * mean) / 4)
    assert forest.trees.tolist() == [(4, 4)]  # spent, and nodes
    forest.nodes["sign"][0] = -1
    assert forest.select(np.array([0])).edges[0, 0] == 0


def test_the_root_and_each_side_have_their_own_constants():
    states = distinct([1, 0, 0, 1])
    forest = Forest(states[:1], [[200, 0, 4], [100, 0.5, 1], [7, 1, 1]], 0.01, False, True)
    open_nodes(forest, [0], [0.9, 0.1])
    forest.branch(
        forest.select(np.array([0])).untried, Transitions(np.zeros(3, int), np.ones(3) / 3, states[1:])
    )
    open_nodes(forest, [0, 0, 0], [0.9, 0.1])
    assert forest.nodes["value_scale"][:4].tolist() == [200, 7, 7, 100]
    np.testing.assert_allclose(forest.edges["prior"][:8:2], [0.5, 0.9, 0.9, 0.75], atol=1e-6)


def test_untried_actions_are_taken_from_the_likeliest_down():
    forest = Forest(distinct([0]), np.ones((3, 3)), 0.01, False, True)
    open_nodes(forest, [0], [0.2, 0.1, 0.4, 0.3])
    assert forest.select(np.zeros(4, int)).actions.tolist() == [2, 3, 0, 1]
    np.testing.assert_allclose(np.exp(forest.roots(4).logits), [[0.2, 0.1, 0.4, 0.3]], atol=1e-6)


def test_a_state_is_evaluated_once_in_each_tree(throne, tiny_run, monkeypatch):
    inner, seen = load_agent(tiny_run, throne), Counter()
    evaluate = inner.evaluate_states
    monkeypatch.setattr(
        inner, "evaluate_states", lambda s, legal: seen.update(map(bytes, s)) or evaluate(s, legal)
    )
    SearchAgent(inner, nodes=300).act(throne.start_states(2))
    assert set(seen.values()) == {2}


def test_search_finds_a_saving_action_that_the_policy_all_but_rules_out(throne):
    # The king walks in next turn, unless it dies now. The policy would rather convert a pawn.
    position = throne.parse("3q2n1/3KQ3/8/5k2/8/8/6P1/RNB2B1R b 1 npppp - - 30")
    assert load_agent("top:champion-v1", throne).choose(position) == "convert:g2"
    assert load_agent("search(nodes=100):champion-v1", throne).choose(position) == "d8xd7"


def test_a_batch_is_searched_as_its_positions_are_alone_and_no_die_is_drawn(throne, tiny_run, midgame):
    agent = load_agent(f"search(nodes=30):{tiny_run}", throne)
    before = agent.rng.bit_generator.state
    together = agent.act(midgame[-12:])
    assert together.tolist() == [agent.act(state[None])[0] for state in midgame[-12:]]
    assert agent.rng.bit_generator.state == before


def test_the_node_budget_is_kept(throne, tiny_run, midgame, monkeypatch):
    inner, seen = load_agent(tiny_run, throne), []
    evaluate = inner.evaluate_states
    monkeypatch.setattr(inner, "evaluate_states", lambda s, legal: seen.append(len(s)) or evaluate(s, legal))
    SearchAgent(inner, nodes=100).act(midgame[:1])
    assert 70 <= sum(seen) <= 130  # the results of the last round's dice may go over
    assert len(seen) < 50  # calls of the network


@pytest.mark.parametrize("rule", ["tilted", "puct", "gumbel"])
def test_thinking_ends_on_time_or_when_told(throne, rule):
    agent, stop = load_agent(f"search(seconds=0.01,rule={rule}):greedy", throne), threading.Event()
    assert agent.fingerprint is None
    assert agent.choose(throne.start()) in throne.start().legal_actions()
    stop.set()
    assert agent.think(throne.start(), seconds=float("inf"), stop=stop) in throne.start().legal_actions()


def test_search_mates_in_two_at_chess():
    chess = load_game("chess")
    agent, position = (
        load_agent("search(nodes=3000):random", chess),
        chess.parse("7k/8/8/8/8/8/R7/1R2K3 w - - 0 1"),
    )
    position = position.play(agent.choose(position))
    for reply in position.legal_actions():
        after = position.play(reply)
        assert after.play(agent.choose(after)).outcome.winner == "white"


def test_a_bundle_guides_a_search_that_reaches_the_end_of_the_game():
    agent = load_agent(f"search(nodes=200):{Path(__file__).parents[1] / 'samples' / 'bundle-v1'}")
    position = agent.game.parse("8/3qK3/8/8/8/8/8/8 b 1 - - - 10")
    assert agent.probabilities(position.state[None]).sum() == pytest.approx(1)
    assert agent.choose(position) == "d7xe7"
