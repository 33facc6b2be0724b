"""`trono check`: each kind of unsound game is found, with a position, before training or rating."""

import json
import re
from pathlib import Path

import pytest

from trono.arena import match
from trono.envs import check_game, load_game
from trono.runtime import InputError, TronoWarning
from trono.training import SelfPlayPPO

EXAMPLES = Path(__file__).parents[2] / "examples"
CLASSES = {
    "pig": "Pig",
    "connect_four": "ConnectFour",
    "breakthrough": "Breakthrough",
    "hex": "Hex",
    "twenty_one": "TwentyOne",
}
EVEN_TRANSITIONS = """    def _transitions(self, states, actions):
        found = super()._transitions(states, actions)
        return found._replace(probabilities=1 / np.bincount(found.parents)[found.parents])

    def _odds("""
OWN_ROLL = """    def roll(self, count, rng):
        return rng.integers(1, 14, (count, 1))

    def _dice_needed("""

#: An example, an edit that spoils it, and what the message must say.
FATAL = {
    "own chance": (
        "pig",
        "dice[:, 0]",
        "np.random.randint(1, 7, len(states))",
        "_apply draws chance for itself",
    ),
    "rare own chance": (
        "pig",
        "dice[:, 0]",
        "np.where(states[:, STAKE] > 15, np.random.default_rng(0).integers(1, 7, len(states)), dice[:, 0])",
        "_apply draws chance for itself",
    ),
    "own roll": ("pig", "    def _dice_needed(", OWN_ROLL, "replaces roll.*die_faces"),
    "undeclared die": ("pig", "(actions == ROLL).astype(int)", "0 * actions", "reads more dice than"),
    "transitions": ("twenty_one", "    def _odds(", EVEN_TRANSITIONS, "_transitions disagrees with _apply"),
    "odds": (
        "twenty_one",
        "return states[:, DECK:] - (",
        "return states[:, DECK:] - 3 * (",
        "no distribution",
    ),
    "kernel's list": ("breakthrough", " and target != own", "", "list_moves disagrees with _legal"),
    "kernel's play": (
        "breakthrough",
        "if TARGETS[action] >= 56 or not",
        "if not",
        "play disagrees with _apply",
    ),
    "text": ("pig", "map(str, state[HEADER:])", "map(str, state[HEADER:] // 2 * 2)", "does not read back"),
    "refused text": ("pig", "[0-9]{1,3}){4}", "[0-9]){3} [0-9]+", "does not read back: it should be"),
    "too many": ("breakthrough", "max_legal = 16 * 3", "max_legal = 22", "too many legal actions"),
    "stuck": (
        "connect_four",
        "    return states\n",
        "    states[:, RESULT] = states[:, ENDING] = 0\n    return states\n",
        "no legal action",
    ),
    "never ends": (
        "pig",
        "        after[:, TURNS_LEFT] -= passes\n        return self._judge(after)",
        "        after[:, HEADER : HEADER + 2] %= 9\n        return after",
        "never ends",
    ),
    "result": ("pig", "white.astype(int) - black", "2 * white - black", "RESULT other than a win"),
    "in place": ("pig", "after = states.copy()", "after = states", "changes the states that it is given"),
    "crash": (
        "pig",
        "        passes = (",
        "        assert states[:, STAKE].max() < 9\n        passes = (",
        "raises AssertionError in '. \\d+ \\d+ (9|\\d\\d) ",
    ),
}
DOUBTFUL = {
    "hidden stake": (
        "pig",
        '            Count("stake", STAKE, MAX_GOAL),\n',
        "",
        "planes hide what the rules read",
    ),
    "hidden piece": (
        "connect_four",
        ', Piece("enemy", (BLACK_DISC, WHITE_DISC))',
        "",
        "planes hide what the rules",
    ),
    "hidden score": (
        "pig",
        'Count("own_score", (WHITE_SCORE, BLACK_SCORE), MAX_GOAL),',
        "",
        "planes hide what the",
    ),
    "circle": ("pig", "after[:, TURNS_LEFT] -= passes", "pass", "come back to .* for ever"),
}

pytestmark = pytest.mark.usefixtures("forgetful")


def edited(folder, example, old, new):
    source = (EXAMPLES / f"{example}.py").read_text()
    assert old in source
    (folder / "game.py").write_text(source.replace(old, new, 1))
    return f"py:{folder}/game.py:{CLASSES[example]}"


def assert_names_a_position(message, reference):
    game = load_game(reference)
    start = str(game.start())
    quoted = re.findall("'([^']*)'", message)
    assert any(len(text.split()) == len(start.split()) for text in quoted), message


@pytest.mark.parametrize(
    "name", ["throne", "chess", *(f"py:{EXAMPLES}/{file}.py:{kind}" for file, kind in CLASSES.items())]
)
def test_our_games_are_sound(name, cli):
    done = cli("check", name, "--games", 32, "--json")
    assert done.status == 0, done.err
    found = json.loads(done.out)
    assert found["white_wins"] + found["draws"] + found["black_wins"] == 32


@pytest.mark.parametrize("fault", FATAL)
def test_a_fault_that_spoils_results_stops_everything(fault, cli, tmp_path):
    *edit, cause = FATAL[fault]
    reference = edited(tmp_path, *edit)
    for command in (
        ["check", reference, "--games", 32],
        ["train", "smoke", "--game", reference, "--out", tmp_path / "out"],
        ["match", "random", "greedy", "--game", reference, "--record", tmp_path / "out"],
    )[: 2 if fault == "never ends" else 3]:
        done = cli(*command)
        assert done.status == 2
        assert re.search(cause, done.err), done.err
        assert_names_a_position(done.err, reference)
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("fault", DOUBTFUL)
def test_a_fault_that_only_hinders_learning_fails_the_check_and_warns_elsewhere(fault, tmp_path):
    *edit, cause = DOUBTFUL[fault]
    reference = edited(tmp_path, *edit)
    with pytest.raises(InputError, match=cause) as caught:
        check_game(reference, 32)
    assert_names_a_position(str(caught.value), reference)
    with pytest.warns(TronoWarning, match=cause):
        assert match("random", "greedy", game=reference, games=2).games == 2


def test_a_kernel_that_lists_too_many_writes_over_nothing(throne):
    class Cramped(type(throne)):
        name = "cramped"
        max_legal = 5

    with pytest.raises(InputError, match=r"too many legal actions in '.*': \d+, where max_legal is 5"):
        SelfPlayPPO(Cramped())
