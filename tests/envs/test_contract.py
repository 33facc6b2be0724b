"""What every game promises, checked on states from seeded games."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest

from trono.envs import load_game
from trono.envs.dice import roll_dice
from trono.envs.registry import game_names
from trono.runtime import IllegalActionError, InputError

THRONE_VARIANT = {
    "max_turns": 41,
    "on_limit": "draw",
    "failed_summon": "action",
    "sacrifice": "swap",
    "convert_range": "adjacent",
    "knight_turns": False,
    "counterattack": True,
    "black_needs_king": True,
    "white_army": "KQRBNPP",
    "black_army": "KQRBBNPPP",
}


@pytest.fixture(params=[*game_names(), "throne-variant"])
def game(request):
    return load_game("throne", **THRONE_VARIANT) if "-" in request.param else load_game(request.param)


@pytest.fixture
def states(game, sample_states):
    return sample_states(game)


def every_action(game, states):
    actions = game.legal(states).actions
    rows, slots = np.nonzero(actions >= 0)
    return states[rows], actions[rows, slots]


def test_the_notation_round_trips(game, states):
    for state in states:
        text, actions = game.history(state)
        position = game.parse(text)
        assert str(position) == text
        if not actions:
            assert position == game.position(state)


def test_the_mask_equals_the_legal_list(game, states):
    legal = game.legal(states)
    masks = legal.mask(len(game.actions))
    assert np.array_equal(masks.sum(1), legal.counts)  # so no action is listed twice
    assert np.array_equal(legal.counts == 0, game.finished(states))
    for state, mask in zip(states[::5], masks[::5], strict=True):
        position = game.position(state)
        assert np.array_equal(position.action_mask(), mask)
        assert [position.action_index(name) for name in position.legal_actions()] == mask.nonzero()[
            0
        ].tolist()


def test_every_action_index_has_a_name_of_its_own(game):
    for names in game.actions.names:
        named = [name for name in names if name is not None]
        assert len(set(named)) == len(named) > 0


def test_probabilities_sum_to_one(game, states):
    before, actions = every_action(game, states[::2])
    after = game.transitions(before, actions)
    assert (after.probabilities > 0).all()
    assert np.allclose(np.bincount(after.parents, after.probabilities, len(actions)), 1, rtol=0, atol=1e-12)


def test_transitions_equal_brute_force_over_all_rolls(game, states):
    before, actions = every_action(game, states[::4])
    chosen = (game.dice_needed(before, actions) > 0) | (np.arange(len(actions)) % 50 == 0)
    before, actions = before[chosen], actions[chosen]
    rolls, expected = list(itertools.product(range(1, 7), repeat=game.max_dice)), Counter()
    for roll in rolls:
        results = game.apply(before, actions, np.tile(np.array(roll, int), (len(actions), 1)))
        expected.update(enumerate(map(bytes, results)))
    after = game.transitions(before, actions)
    found = zip(
        zip(after.parents.tolist(), map(bytes, after.states), strict=True), after.probabilities, strict=True
    )
    assert sorted((key, round(odds * len(rolls), 9)) for key, odds in found) == sorted(expected.items())


def test_positions_that_differ_have_different_observations(game, states):
    states = states[~game.finished(states)]
    texts = [game.format_state(state) for state in states]
    for side in (0, 1):
        observations = game.observe(states, side)
        assert 0 <= observations.min() < observations.max() <= 1
        seen = {}
        for text, observation in zip(texts, observations, strict=True):
            # The last field counts moves, on which not every game's rules depend.
            assert seen.setdefault(observation.tobytes(), text).split()[:-1] == text.split()[:-1]


def test_an_observation_gives_the_legal_actions(game, states):
    states = states[~game.finished(states)][::4]
    found, count = game.legal_in(game.observe(states)), len(game.actions)
    assert np.array_equal(found.mask(count), game.legal(states).mask(count))
    for junk in (0.7, np.inf):
        with pytest.raises(InputError, match="observation 0 shows no position"):
            game.legal_in(np.full((1, *game.encoding.shape), junk))


def test_the_batched_functions_leave_their_input_alone(game, states):
    states, rng = states[~game.finished(states)][:200], np.random.default_rng(0)
    kept, actions = states.copy(), game.greedy(states, rng)
    game.apply(states, actions, game.roll(len(states), rng))  # this also checks that greedy's are legal
    game.transitions(states, actions), game.observe(states), game.winning_actions(states)
    assert np.array_equal(states, kept)


def test_the_heuristic_is_bounded_and_exact_at_the_end(game, states):
    values, over = game.heuristic(states), game.finished(states)
    assert over.any()
    assert abs(values).max() <= 1
    assert np.array_equal(values[over], game.results(states)[over])


def test_training_starts_are_valid_and_unfinished(game):
    for state in game.training_starts(100, np.random.default_rng(0)):
        assert game.parse(game.format_state(state)).legal_actions()


@pytest.mark.parametrize("dice", [0, 2, 4, 5])
@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_single_roll_is_numpys_own(dice, bits):
    ours, theirs = (np.random.Generator(bits(0)) for _ in range(2))
    for _ in range(1000):
        assert roll_dice(1, dice, ours).tolist() == theirs.integers(1, 7, (1, dice), np.int8).tolist()
    assert ours.random() == theirs.random()


def test_positions_are_immutable_values(game):
    start = game.start()
    start.state[:] = 1
    start.legal_indices().clear()
    assert {start, game.start(), pickle.loads(pickle.dumps(start))} == {game.parse(str(start))}
    assert start.transitions(start.legal_actions()[0])[0][1] != start == game.start()


def test_nothing_misshapen_reaches_a_kernel(game):
    states = game.start_states(2)
    for bad in (states[0], states[:, 1:], states.tolist()):
        with pytest.raises(InputError, match="shape"):
            game.legal(bad)
    for action in (-1, len(game.actions), game.start().action_mask().argmin()):
        with pytest.raises(IllegalActionError, match=str(action)):
            game.transitions(states, [action, action])
    with pytest.raises(InputError, match="observers"):
        game.observe(states, [0, 2])
    assert game.observe(states[:0]).shape == (0, *game.encoding.shape)
