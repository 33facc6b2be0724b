import threading

import numpy as np
import pytest

from trono.agents import load_agent
from trono.agents.search import SearchAgent
from trono.agents.tree import NONE, Forest, Temper
from trono.envs import Legal, load_game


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


def test_chance_nodes_are_exact_and_a_node_is_worth_what_its_improved_policy_gets():
    temper = Temper(trust=np.log(3) / 0.6, power=1)
    forest = Forest(1, np.dtype(np.int16), 0.01, temper, temper)

    def add(values, parents, odds, actions):
        count = len(values)
        legal = Legal(np.zeros((count, 2), np.int16), np.full(count, actions, np.int16))
        signs, priors = np.ones(count), np.full((count, 2), 0.5)
        forest.add(
            np.zeros((count, 1)), signs, np.array(values), legal, priors, np.array(parents), np.array(odds)
        )

    add([0.1], [NONE], [1.0], actions=2)
    assert forest.select(np.array([0, 0, 0])).tolist() == [0, 1, NONE]
    add([1.0, -0.2, 0.7], [0, 0, 1], [0.25, 0.75, 1.0], actions=0)
    forest.back_up(np.array([0, 1]))
    assert forest.select(np.array([0])) == [1]
    forest.back_up(np.array([1]))
    np.testing.assert_allclose(forest.edges["value"][:2], [0.25 * 1.0 + 0.75 * -0.2, 0.7], atol=1e-6)
    # At this trust, a lead of 0.6 makes an action three times as likely.
    roots = Legal(np.zeros((1, 2), np.int16), np.array([2], np.int16))
    np.testing.assert_allclose(forest.improved_policy(roots), [[0.25, 0.75]], atol=1e-6)
    assert forest.nodes["value"][0] == pytest.approx((0.1 + 3 * (0.25 * 0.1 + 0.75 * 0.7)) / 4)
    assert forest.leads(np.array([0])) == [1]
    forest.nodes["sign"][0] = -1
    assert forest.select(np.array([0])) == [0]


def test_the_opponent_has_its_own_temper_however_deep_it_decides():
    forest = Forest(1, np.dtype(np.int16), 0.01, Temper(100, 0.5), Temper(7, 1))
    legal, policy = Legal(np.zeros((1, 2), np.int16), np.array([2], np.int16)), np.array([[0.9, 0.1]])
    for sign, parent in [(-1, NONE), (1, 0), (1, 2), (-1, 4)]:
        forest.add(
            np.zeros((1, 1)), np.array([sign]), np.zeros(1), legal, policy, np.array([parent]), np.ones(1)
        )
    assert forest.nodes["trust"][:4].tolist() == [100, 7, 7, 100]
    np.testing.assert_allclose(forest.edges["prior"][:8:2], [0.75, 0.9, 0.9, 0.75], atol=1e-6)


def test_a_batch_is_searched_as_its_positions_are_alone_and_no_die_is_drawn(throne, tiny_run, midgame):
    agent = load_agent(f"search(nodes=30):{tiny_run}", throne)
    before = agent.rng.bit_generator.state
    together = agent.act(midgame[-12:])
    assert (together == [agent.act(state[None])[0] for state in midgame[-12:]]).mean() > 0.9  # rounding
    assert agent.rng.bit_generator.state == before


def test_the_node_budget_is_kept(throne, tiny_run, midgame, monkeypatch):
    inner, seen = load_agent(tiny_run, throne), []
    evaluate = inner.evaluate_states
    monkeypatch.setattr(inner, "evaluate_states", lambda s, legal: seen.append(len(s)) or evaluate(s, legal))
    SearchAgent(inner, nodes=100).act(midgame[:1])
    assert 80 <= sum(seen) <= 130  # the results of the last round's dice may go over
    assert len(seen) < 50  # calls of the network


def test_thinking_ends_on_time_or_when_told(throne):
    agent, stop = load_agent("search(seconds=0.01):greedy", throne), threading.Event()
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
