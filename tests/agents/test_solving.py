import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest

from trono.agents import load_agent, solve
from trono.agents.solving.keys import keys_of
from trono.arena import exploitability, match, read_records
from trono.arena.analysis.judging import review
from trono.envs import load_game
from trono.runtime import InputError
from trono.training import SelfPlayPPO

PIG = Path(__file__).parents[2] / "examples" / "pig.py"
DUEL = {"white_army": "K", "black_army": "Q", "max_turns": 7}
DUEL_OPTIONS = [word for rule, value in DUEL.items() for word in ("--rule", f"{rule}={value}")]
SPIEL_GAMES = [
    "nim(pile_sizes=1;2;3)",
    "nim(pile_sizes=1;2;2,is_misere=false)",
    "pig(horizon=6,winscore=6,diceoutcomes=3)",
    "hex(num_rows=2,num_cols=3)",
]


@pytest.fixture(scope="module")
def duel():
    return solve(load_game("throne", **DUEL))


@pytest.fixture(scope="module")
def file(duel, tmp_path_factory):
    duel.save(path := tmp_path_factory.mktemp("solutions") / "duel.safetensors")
    return path


def expectimax(start, frozen=None, side=None):
    """White's value, by every single roll and the positions' texts. It shares nothing with the solver."""
    game = start.game

    @functools.cache
    def value(text):
        position = game.parse(text)
        if position.outcome:
            return {"white": 1, "black": -1, None: 0}[position.outcome.winner]
        means = {}
        for action in position.legal_actions():
            rolls = 1 + np.array(list(np.ndindex(*[6] * position.dice_needed(action))), int)
            means[action] = np.mean([value(str(position.play(action, list(roll)))) for roll in rolls])
        if position.player == side:
            shares = frozen.probabilities(position.state[None])[0]
            return sum(shares[position.action_index(action)] * mean for action, mean in means.items())
        return (max if position.player == "white" else min)(means.values())

    return value(str(start)), value.cache_info().currsize


@pytest.mark.parametrize(
    ("rules", "text"),
    [
        ({"white_army": "K", "black_army": "Q", "max_turns": 3}, "4q3/8/4K3/8/8/8/8/8 w 3 - - - 1"),
        ({"white_army": "KQ", "black_army": "RP", "max_turns": 1}, "3Qr3/p3K3/8/8/8/8/8/8 w 3 - - - 1"),
        (
            {"white_army": "K", "black_army": "R", "max_turns": 3, "on_limit": "draw", "counterattack": True},
            "4r3/4K3/8/8/8/8/8/8 w 2 - - - 1",
        ),
    ],
)
def test_it_agrees_with_plain_expectimax(rules, text):
    start = load_game("throne", **rules).parse(text)
    solution = solve(start)
    value, positions = expectimax(start)
    assert -1 < value < 1
    assert (solution.value, solution.positions) == (pytest.approx(value, abs=1e-6), positions)


def test_best_responses_to_a_network_agree_with_plain_expectimax():
    game = load_game("throne", white_army="K", black_army="Q", max_turns=3)
    start = game.parse("4q3/8/4K3/8/8/8/8/8 w 3 - - - 1")
    agent = SelfPlayPPO(game, network="mlp", num_envs=4, seed=0).as_agent()
    (found,) = exploitability([agent], solve(start))
    assert found.scores["white"] == pytest.approx((1 + expectimax(start, agent, "black")[0]) / 2, abs=1e-5)
    assert found.scores["black"] == pytest.approx((1 - expectimax(start, agent, "white")[0]) / 2, abs=1e-5)


@pytest.mark.parametrize("name", SPIEL_GAMES)
def test_it_agrees_with_open_spiel(name, package):
    package("pyspiel")
    import pyspiel
    from open_spiel.python import policy
    from open_spiel.python.algorithms import minimax

    theirs = pyspiel.load_game(name)
    solution = solve(load_game(f"open_spiel:{name}"))
    value, _ = minimax.expectiminimax(theirs.new_initial_state(), 100, None, 0)
    assert solution.value == pytest.approx(value, abs=1e-6)
    if not name.startswith("pig"):  # which has no information states, as their best response needs
        (found,) = exploitability([load_agent("random", solution.game)], solution)
        uniform = policy.python_policy_to_pyspiel_policy(policy.TabularPolicy(theirs))
        assert found.exploitability == pytest.approx(pyspiel.exploitability(theirs, uniform), abs=1e-6)


def test_keys_stay_those_of_stored_solutions():
    assert keys_of(np.array([[1, 0], [-1, 300]], np.int16)).tolist() == [
        0x48218226FF3CD4BF,
        0x06F075CA72FBCD54,
    ]


def test_its_file_plays_perfectly_and_takes_the_luck_out(duel, file):
    assert -1 < duel.value < 1
    (found,) = exploitability([load_agent(file)], duel)
    assert found.exploitability < 1e-6
    judged = match(file, file, games=400, judge=file)
    assert judged.score_as_white == pytest.approx((1 + duel.value) / 2, abs=1e-3)
    played = match(file, file, games=4000)
    assert played.score_as_white == pytest.approx((1 + duel.value) / 2, abs=0.04)


def test_exact_regret_and_luck_add_up_to_the_result(duel, file, tmp_path):
    match(file, "random", games=20, record=tmp_path / "games.jsonl")
    regrets = dict.fromkeys([str(file), "random"], 0.0)
    for game in review(read_records(tmp_path / "games.jsonl"), duel):
        changes = [(one.luck - one.loss) * (1 if one.side == "white" else -1) for one in game.decisions]
        assert game.curve[0] + sum(changes) == pytest.approx(game.curve[-1], abs=1e-4)
        for one in game.decisions:
            regrets["random" if one.player == "random" else str(file)] += one.loss
    assert regrets[str(file)] == 0 < regrets["random"]


def test_the_commands(cli, duel, tmp_path):
    out = tmp_path / "duel.safetensors"
    for _ in range(2):  # a solution may replace another
        told = json.loads(cli("solve", *DUEL_OPTIONS, "--out", out, "--json").out)
    assert (told["value"], told["positions"], told["best_actions"]) == (
        duel.value,
        duel.positions,
        ["summon"],
    )
    told = json.loads(cli("exploit", "random", "--judge", out, "--json").out)
    assert told["score_as_white"] > told["perfect"]["white"] == (1 + duel.value) / 2
    assert "+1.000000" in cli("solve", "small", "--position", "8/4K3/8/8/8/8/8/8 w 3 - - - 11").out
    assert "-1.000000" in cli("solve", "--position", "8/8/8/8/8/8/8/8 w 3 K - - 1").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["solve"], r"too large.* [\d,]{7} positions so far, and random games show"),
        (["solve", "--game", "chess"], r"too large.* [\d,]{7} positions so far"),
        (["solve", *DUEL_OPTIONS, "--max-positions", 100], "more than max_positions=100"),
        (["solve", "--rule", "white_army=Q"], "must have a K"),
        (["solve", *DUEL_OPTIONS, "--out", __file__], "is not a solution"),
        (["match", "FILE", "random", "--rule", "max_turns=9"], "says nothing of"),
        (["exploit", "greedy", "--judge", "FILE"], "greedy cannot give"),
        (["exploit", "random", "ent_coef=0", "--judge", "FILE"], "nothing is trained, so leave out ent_coef"),
    ],
)
def test_refusals(cli, file, arguments, cause):
    result = cli(*(file if word == "FILE" else word for word in arguments))
    assert result.status == 2
    assert re.search(cause, result.err)


def test_a_position_that_cannot_follow_from_the_start_is_named(duel):
    with pytest.raises(InputError, match="has not solved '8/8/8/3K4"):
        duel.choose(duel.game.parse("8/8/8/3K4/8/8/8/8 w 3 - - - 1"))


def test_a_game_that_is_too_large_for_the_memory_is_refused(duel, monkeypatch):
    monkeypatch.setattr("trono.agents.solving.graph.usable_memory", lambda: 10**5)
    with pytest.raises(InputError, match="positions so far, which take"):
        solve(duel.game)


def test_hidden_information_is_refused(package):
    package("pyspiel")
    with pytest.raises(InputError, match="a solver would have to see the whole state"):
        solve(load_game("open_spiel:phantom_ttt"))


@pytest.mark.filterwarnings("ignore:sow is unsound")
def test_a_users_game_that_has_changed_or_never_ends_is_refused(cli, tmp_path):
    source = tmp_path / "sow.py"
    source.write_text(text := PIG.read_text().replace('"pig"', '"sow"'))
    game = ["--game", f"py:{source}:Pig", "--rule", "goal=4"]
    assert cli("solve", *game, "--out", tmp_path / "sow").status == 0
    assert cli("match", tmp_path / "sow", "random", "--games", 2, *game).status == 0
    game[1] = f"py:{tmp_path / 'endless.py'}:Pig"
    (tmp_path / "endless.py").write_text(text.replace("after[:, TURNS_LEFT] -= passes", ""))
    assert "have changed since" in cli("match", tmp_path / "sow", "random", *game).err
    assert "can go on for ever" in cli("solve", *game).err
