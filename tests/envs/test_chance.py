"""Chance with odds of its own: `examples/twenty_one.py`, against the arithmetic of a deck of cards."""

import collections
import itertools
import json
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from scipy.stats import chisquare

from trono.agents import Agent, load_agent
from trono.arena import Record, match, read_records
from trono.envs import BatchEnv, load_game
from trono.envs.adapters.aec import GameEnv
from trono.envs.authoring import register_game
from trono.envs.dice import faces_drawn
from trono.envs.open_spiel import state_of
from trono.envs.render import render_image
from trono.runtime import InputError
from trono.training import SelfPlayPPO

TWENTY_ONE = f"py:{Path(__file__).parents[2]}/examples/twenty_one.py:TwentyOne"
DECK = [*range(1, 14)] * 2
#: The chance of each first two cards, by counting the ordered pairs of a real deck.
PAIRS = collections.Counter(itertools.permutations(DECK, 2))
LATE = "b 20 15 2222212112212"  # White stands on a 12 and an 8, and Black has drawn a 6 and a 9

pytestmark = pytest.mark.usefixtures("forgetful")


@pytest.fixture
def game():
    return load_game(TWENTY_ONE)


class Drawer(Agent):
    """Draws below a total."""

    def __init__(self, game, enough):
        super().__init__(game)
        self.enough, self.label = enough, f"to{enough}"

    def act(self, states, game_ids=None):
        return (self.game.observe(states)[:, 0, 0, 1] * 21 > self.enough - 0.5).astype(np.int64)


def assert_first_cards_fit_the_deck(pairs):
    counts = collections.Counter(map(tuple, pairs))
    assert counts.keys() <= PAIRS.keys()
    expected = np.array(list(PAIRS.values())) * len(pairs) / PAIRS.total()
    assert chisquare([counts[pair] for pair in PAIRS], expected).pvalue > 0.001


def test_transitions_are_those_of_a_deck(game):
    hands = collections.Counter()
    for pair, ways in PAIRS.items():
        hands[game.start().play("draw", pair)] += ways / PAIRS.total()
    assert {after: p for p, after in game.start().transitions("draw")} == pytest.approx(hands)
    assert {chance.position: chance.probability for chance in game.start().chances("draw")} == pytest.approx(
        hands
    )


def test_training_and_matches_draw_the_same_cards(game, tmp_path):
    batch = BatchEnv(game, 20_000, seed=0)
    batch.reset()
    assert_first_cards_fit_the_deck(batch.step(np.zeros(20_000, int)).dice.tolist())
    match(Drawer(game, 1), Drawer(game, 2), games=8000, record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))
    assert_first_cards_fit_the_deck([record.dice[0] for record in records[::2]])
    assert all(one.dice[0] == other.dice[0] for one, other in zip(records[::2], records[1::2], strict=True))


def test_a_fair_die_is_the_same_in_training_and_in_matches(tmp_path):
    @register_game
    class Cards(type(load_game(TWENTY_ONE.replace("twenty_one.py:TwentyOne", "pig.py:Pig")))):
        name = "cards"
        die_faces = 13

    game = Cards(goal=30)
    assert [p for p, _ in game.start().transitions("roll")] == pytest.approx([1 / 13] * 13)
    match("greedy", "random", game=game, games=400, record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))[::2]
    rated = [face for record in records for dice in record.dice for face in dice]
    for faces in (rated, game.roll(2000, np.random.default_rng(0)).ravel()):
        counts = np.bincount(faces)
        assert (len(counts), counts[0]) == (14, 0)
        assert chisquare(counts[1:]).pvalue > 0.001


def exact_score(white, black):
    """White's mean result, over every way in which the cards can fall."""
    game, score = white.game, 0
    states, odds = game.start_states(1), np.ones(1)
    while len(states):
        after = game.transitions(states, np.where(game.players(states), black.act(states), white.act(states)))
        odds, going = odds[after.parents] * after.probabilities, ~game.finished(after.states)
        score += odds @ game.results(after.states)
        states, odds = after.states[going], odds[going]
    return score


def test_a_judged_match_finds_the_exact_score(game):
    bold, shy = Drawer(game, 5), Drawer(game, 1)
    exact = 0.5 + (exact_score(bold, shy) - exact_score(shy, bold)) / 4
    judge = SelfPlayPPO(game, seed=0, num_envs=256, batch_size=512, threads=1).learn(20_000)
    raw, judged = (match(bold, shy, games=10_000, judge=one) for one in (None, judge))
    assert raw.low < exact < raw.high
    assert judged.low < exact < judged.high


def test_search_weighs_the_cards_that_are_left(game):
    found = load_agent("search(nodes=400,least_share=1,root_exploration=50):greedy", game).search(
        game.parse(LATE)
    )
    assert found.action_values[0, 1] == -1
    assert found.action_values[0, 0] == pytest.approx(best_value(game.parse(LATE), "draw"), abs=0.05)


def best_value(position, action):
    """Black's, by expectimax."""
    total = 0
    for p, after in position.transitions(action):
        over = after.outcome and [{"white": -1, "black": 1, None: 0}[after.outcome.winner]]
        total += p * max(over or [best_value(after, then) for then in after.legal_actions()])
    return total


def test_a_card_that_is_gone_is_refused_everywhere(game):
    position = game.start().play("draw", [1, 1])
    with pytest.raises(InputError, match=r"'draw' cannot roll \[1\]"):
        position.play("draw", [1])
    with pytest.raises(InputError, match="cannot roll"):
        game.apply(position.state[None], [0], [[1, 1]])
    with pytest.raises(InputError, match="from 1 to 13"):
        position.play("draw", [14])
    line = json.loads(Record(game.start(), ("draw", "draw"), ((1, 1), (13,))).to_line())
    assert Record.from_line(json.dumps(line)).positions()[-1] == position.play("draw", [13])
    with pytest.raises(InputError, match="action 2: 'draw' cannot roll"):
        Record.from_line(json.dumps(line | {"dice": [[1, 1], [1]]}))


def test_a_draw_never_lands_on_a_face_without_weight():
    odds = np.array([[0, 0.1, 0.2, 0, 0.7, 0]] * 3)
    assert faces_drawn(odds, np.array([0, 0.25, np.nextafter(1, 0)])).tolist() == [2, 3, 5]


def test_other_libraries_get_its_odds(game):
    state = state_of(game.parse(LATE))
    state.apply_action(0)
    assert dict(state.chance_outcomes()) == pytest.approx(
        {n: int(left) / 22 for n, left in enumerate(LATE[-13:])}
    )
    pyspiel.random_sim_test(state.get_game(), num_sims=5, serialize=False, verbose=False)
    env, batch = GameEnv(game), BatchEnv(game, 1, seed=3)
    env.reset(seed=3)
    env.step(0)
    batch.reset()
    assert np.array_equal(batch.step([0]).reached[0], env.position.state)
    assert (
        render_image(env.position, "draw", [13, 12]) != render_image(env.position, "draw", [13, 11])
    ).any()
