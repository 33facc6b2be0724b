"""Symmetries, against positions that were turned by hand."""

from pathlib import Path

import numpy as np
import pytest

from trono.envs import check_game, load_game
from trono.envs.authoring import Symmetry
from trono.runtime import InputError

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.usefixtures("forgetful")


def example(file, name):
    return load_game(f"py:{ROOT}/{file}.py:{name}")


def declaring(game, *symmetries):
    return type("Declaring", (type(game),), {"symmetries": symmetries})()


def played(game, actions):
    position = game.start()
    for action in actions.split():
        position = position.play(action)
    return position


@pytest.mark.parametrize(
    ("file", "name", "actions", "turned_actions"),
    [
        ("examples/connect_four", "ConnectFour", "a a c", "g g e"),
        ("examples/hex", "Hex", "a1 c10 f6", "k11 i2 f6"),
        ("examples/breakthrough", "Breakthrough", "a2b3 c7c6 b3b4", "h2g3 f7f6 g3g4"),
    ],
)
def test_a_turned_game_is_the_turned_actions(file, name, actions, turned_actions):
    game, one = example(file, name), np.ones(1, int)
    position, turned = game.start(), game.start()
    for action, turned_action in zip(actions.split(), turned_actions.split(), strict=True):
        index = game.all_symmetries.actions(
            position.state[None], np.array([[position.action_index(action)]]), one
        )
        assert turned.action_name(index.item()) == turned_action
        position, turned = position.play(action), turned.play(turned_action)
        assert np.array_equal(game.all_symmetries.states(position.state[None], one)[0], turned.state)


def test_combinations_follow_and_marks_move_on_a_mirrored_board():
    game = declaring(
        example("tests/games/rows", "Rows"), Symmetry("files", np.fliplr), Symmetry("ranks", np.flipud)
    )
    assert len(game.all_symmetries) == 4
    turned = game.all_symmetries.states(played(game, "a1 c2").state[None].repeat(4, 0), np.arange(4))
    expected = [played(game, actions) for actions in ("a1 c2", "l1 j2", "a10 c9", "l10 j9")]
    assert list(map(game.position, turned)) == expected
    assert check_game(game, 8).games == 8


@pytest.mark.parametrize(
    ("file", "name", "symmetry", "cause"),
    [
        (
            "examples/connect_four",
            "ConnectFour",
            Symmetry("forgetful", np.fliplr),
            "'forgetful' is no symmetry",
        ),
        ("examples/hex", "Hex", Symmetry("mirror", np.fliplr), "do not turn out alike"),
        ("examples/connect_four", "ConnectFour", Symmetry("t", np.transpose), "does not turn a board of"),
        ("examples/connect_four", "ConnectFour", Symmetry("f", np.fliplr, [0] * 7), "each action index once"),
        ("examples/breakthrough", "Breakthrough", Symmetry("back", np.flipud), "give its `actions`"),
    ],
)
def test_a_false_symmetry_fails_the_check(file, name, symmetry, cause):
    with pytest.raises(InputError, match=cause):
        check_game(declaring(example(file, name), symmetry), 32)


def test_a_variant_with_other_rules_does_not_inherit_them():
    class Tilted(type(example("examples/connect_four", "ConnectFour"))):
        def _apply(self, states, actions, dice):
            return super()._apply(states, actions, dice)

    assert not Tilted.symmetries


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("othello", ["half a turn", "diagonal", "other diagonal"]),  # those of its four first discs
        ("hex(board_size=5)", ["half a turn"]),
        ("connect_four", ["left to right"]),
        ("y(board_size=5)", ["diagonal"]),
        ("breakthrough", []),
        ("backgammon", []),
        ("dark_hex(board_size=3)", []),
    ],
)
def test_an_open_spiel_games_symmetries_are_found(name, found):
    assert [symmetry.name for symmetry in load_game(f"open_spiel:{name}").symmetries] == found


@pytest.mark.parametrize(
    ("name", "actions", "turned_actions"),
    [
        ("othello", "d3 c5 f6", "e6 f4 c3"),
        ("hex(board_size=5)", "a1 a2 c3 e4", "e5 e4 c3 a2"),
        ("connect_four", "0 0 2", "6 6 4"),
    ],
)
def test_a_found_symmetry_gives_open_spiels_own_state(name, actions, turned_actions):
    game = load_game(f"open_spiel:{name}")
    turned = game.all_symmetries.states(played(game, actions).state[None], np.array([1]))
    assert np.array_equal(turned[0], played(game, turned_actions).state)


def test_a_board_whose_results_are_not_symmetric_gets_no_symmetry():
    # Each cell is as legal as its mirror image, but White joins two particular edges.
    names = [symmetry.name for symmetry in load_game("open_spiel:hex(board_size=2)").symmetries]
    assert names == ["half a turn"]
