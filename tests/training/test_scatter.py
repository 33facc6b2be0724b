"""Scattered pieces, against the holes in a policy."""

import numpy as np
import pytest

from trono.envs import load_game
from trono.envs.layout import SQUARES
from trono.envs.throne import Throne
from trono.envs.throne.state import ENTERING, GRAVEYARD, RESERVE, WHITE_KING, WOUNDED
from trono.training import SelfPlayPPO


class Watched(SelfPlayPPO):
    def train(self, rollout):
        vars(self).setdefault("seen", []).append(rollout)


def jumps(model):
    """For each rollout after the first, the games that did not go on from where they stood."""
    pairs = zip(model.seen, model.seen[1:], strict=False)
    return np.array([(a.reached[-1] != b.states[0]).any(1) & (a.endings[-1] == 0) for a, b in pairs])


@pytest.mark.parametrize(
    "rules", [{}, {"black_needs_king": True, "counterattack": True, "sacrifice": "swap"}]
)
def test_a_scattered_state_is_valid_and_unfinished(midgame, rules):
    game, states, rng = load_game("throne", **rules), midgame, np.random.default_rng(0)
    for _ in range(10):
        states = game.scatter(states, rng)
    assert not game.finished(states).any()
    for state in states:
        assert np.array_equal(game.parse_state(game.format_state(state)), state)
    assert game.legal(states).counts.all()


def test_only_the_board_and_the_reserve_change_and_never_during_a_choice(throne, midgame):
    before = midgame.copy()
    after = throne.scatter(midgame, np.random.default_rng(0))
    assert np.array_equal(midgame, before)
    assert np.array_equal(after[:, SQUARES : RESERVE + 1], before[:, SQUARES : RESERVE + 1])
    assert before[:, GRAVEYARD + 1 : RESERVE + 1].any()
    pending, changed = (before[:, ENTERING] > 0) | (before[:, WOUNDED] >= 0), (after != before).any(1)
    assert pending.any()
    assert not changed[pending].any()
    assert changed[~pending].mean() > 0.8


def test_pieces_land_anywhere_but_most_often_near_the_throne(throne):
    counts = (throne.scatter(throne.start_states(20_000), np.random.default_rng(0))[:, :SQUARES] > 0).sum(0)
    assert counts.min() > 0
    assert counts[52] / counts[4] == pytest.approx(np.exp(0.3 * 6), rel=0.25)  # e7 and e1


@pytest.mark.parametrize("rules", [{}, {"white_army": "KP", "black_army": "Q"}])
def test_aged_games_keep_each_army_whole_and_the_white_king_alive(rules):
    game = load_game("throne", **rules)
    start = game.start_state()
    states = game.age(game.start_states(2000), 1, np.random.default_rng(0))
    for code in range(1, 13):
        standing = (states[:, :SQUARES] == code).sum(1)
        owned = standing + states[:, GRAVEYARD + code] + states[:, RESERVE + code]
        assert (owned == start[RESERVE + code]).all()
    assert states[:, GRAVEYARD + 1 : RESERVE + 1].any()
    assert not states[:, GRAVEYARD + WHITE_KING].any()
    assert game.legal(states).counts.all()


def test_some_games_get_the_full_board_and_the_full_graveyard_of_a_siege(throne):
    states = throne.age(throne.start_states(20_000), 0.3, np.random.default_rng(0))
    black_dead = states[:, GRAVEYARD + 7 : RESERVE + 1].sum(1)
    # Of the 30% that are aged, Black loses each number of its 16 pieces equally often.
    assert (black_dead > 0).mean() == pytest.approx(0.3 * 16 / 17, abs=0.015)
    assert (black_dead > 8).mean() == pytest.approx(0.3 * 8 / 17, abs=0.015)
    assert ((states[:, :SQUARES] > 0).sum(1) >= 16).mean() > 0.005


def test_an_aged_state_is_valid_and_unfinished_and_no_choice_is_pending_in_it(throne, midgame):
    aged = throne.age(midgame, 1, np.random.default_rng(0))
    pending = (midgame[:, ENTERING] > 0) | (midgame[:, WOUNDED] >= 0)
    assert np.array_equal(aged[pending], midgame[pending])
    assert not throne.finished(aged).any()
    for state in aged:
        assert np.array_equal(throne.parse_state(throne.format_state(state)), state)


@pytest.mark.parametrize("ageing", [0, 1])
def test_training_meets_full_graveyards_only_with_ageing(throne, tiny, ageing):
    model = Watched(throne, seed=0, scatter_share=1, scatter_ageing=ageing, **tiny).learn(512)
    black_dead = model.seen[0].states[0, :, GRAVEYARD + 7 : RESERVE + 1].sum(1)
    assert black_dead.any() == bool(ageing)


def test_games_are_scattered_between_rollouts_and_left_out_of_the_statistics(throne, tiny):
    model = Watched(throne, seed=0, scatter_share=0.25, start_share=0, **tiny).learn(512 * 30)
    exposed = np.arange(32) % 4 == 3
    assert np.array_equal(jumps(model).any(0), exposed)
    assert 0.3 < jumps(model)[:, exposed].mean() < 0.55
    for rollout in model.seen:
        assert (rollout.regular == ~exposed).all()
        going = rollout.endings[:-1] == 0
        assert np.array_equal(rollout.reached[:-1][going], rollout.states[1:][going])


@pytest.mark.parametrize("settings", [{}, {"scatter_share": 1, "league_share": 1, "opponents": ["random"]}])
def test_none_is_by_default_or_against_the_league(throne, tiny, settings):
    assert not jumps(Watched(throne, seed=0, **settings, **tiny).learn(2048)).any()


def test_games_against_the_league_are_scattered_on_request(throne, tiny):
    league = {"league_share": 1, "opponents": ["random"], "scatter_league": True}
    model = Watched(throne, seed=0, scatter_share=0.25, start_share=0, **league, **tiny).learn(512 * 15)
    assert np.array_equal(jumps(model).any(0), np.arange(32) % 4 == 3)


def test_a_variant_with_other_rules_is_not_scattered_by_thrones(midgame):
    class Variant(Throne):
        name = "scatterless"

        def _apply(self, states, actions, dice):
            return super()._apply(states, actions, dice)

    assert np.array_equal(Variant().scatter(midgame, np.random.default_rng(0)), midgame)
