"""Games from OpenSpiel and PettingZoo, step by step against the libraries themselves."""

import collections
import copy
import importlib
import pickle
import warnings
from pathlib import Path

import numpy as np
import pyspiel
import pytest
import torch
from pettingzoo.test import api_test
from scipy.stats import chisquare

from trono.envs import BatchEnv, load_game, registry
from trono.envs.adapters import from_pettingzoo, live_states
from trono.envs.adapters.aec import GameEnv
from trono.envs.render import render_image, render_text
from trono.networks.encoder import encoder_for
from trono.runtime import InputError
from trono.tests.conftest import random_states
from trono.training import train

GAMES = Path(__file__).parents[1] / "games"
GUESS = f"pettingzoo:{GAMES}/guess.py"
CONNECT_FOUR = "pettingzoo:pettingzoo.classic.connect_four_v3"
OPEN_SPIEL = [
    "othello",
    "hex(board_size=7)",
    "go(board_size=9)",
    "backgammon",
    "liars_dice",
    "einstein_wurfelt_nicht",
]

pytestmark = pytest.mark.usefixtures("forgetful")


def as_planes_first(observation, size):
    """The library's numbers, without the plane that may follow them."""
    return observation.transpose(2, 0, 1).ravel()[:size].tolist()


@pytest.mark.parametrize("kept", [8192, 3], ids=["cached", "forgotten"])
@pytest.mark.parametrize("name", OPEN_SPIEL)
def test_a_batch_goes_as_open_spiel_does(name, kept, monkeypatch):
    monkeypatch.setattr(live_states, "KEPT_STATES", kept)
    game, source = load_game(f"open_spiel:{name}"), pyspiel.load_game(name)
    see = "observation_tensor" if game.perfect_information else "information_state_tensor"
    batch, rng = BatchEnv(game, 6, seed=0), np.random.default_rng(0)
    step, states, ended = batch.reset(), [source.new_initial_state() for _ in range(6)], 0
    assert len(game.actions) == source.num_distinct_actions()
    while ended < 6:
        for row, state in enumerate(states):
            if state.is_chance_node():
                assert batch.position(row).legal_actions() == ["deal"]
                continue
            assert step.player[row] == state.current_player()
            assert step.action_mask[row].tolist() == state.legal_actions_mask()
            for side in range(2):
                theirs = getattr(state, see)(side)
                assert as_planes_first(game.observe(step.states[[row]], side)[0], len(theirs)) == theirs
        step = batch.step(actions := step.legal.sample(rng))
        for row, state in enumerate(states):
            if not state.is_chance_node():
                state.apply_action_with_legality_check(int(actions[row]))
            if state.is_chance_node():
                state.apply_action_with_legality_check(int(step.dice[row, 0]) - 1)
            assert game.format_state(step.reached[row]).split() == list(map(str, state.history()))
            assert step.done[row] == state.is_terminal()
            if state.is_terminal():
                assert step.rewards[row].tolist() == state.returns()
                states[row], ended = source.new_initial_state(), ended + 1


def test_backgammons_odds_are_open_spiels():
    game = load_game("open_spiel:backgammon")
    position = game.start().play("deal", [1])
    action = position.legal_indices()[0]
    odds = dict(game.state_of(position.state).child(action).chance_outcomes())
    found = {int(str(after).split()[-1]): p for p, after in position.transitions(action)}
    assert found == pytest.approx(odds)
    batch = BatchEnv(game, 4000, seed=0)
    batch.reset(position=position)
    counts = collections.Counter((batch.step([action] * 4000).dice[:, 0] - 1).tolist())
    assert (
        chisquare([counts[outcome] for outcome in odds], 4000 * np.array(list(odds.values()))).pvalue > 0.001
    )


def test_connect_four_goes_as_pettingzoo_does(monkeypatch):
    monkeypatch.setattr(from_pettingzoo, "KEPT_TABLES", 2)
    batch, rng = BatchEnv(CONNECT_FOUR, 4, seed=0), np.random.default_rng(0)
    envs = [importlib.import_module(CONNECT_FOUR.partition(":")[2]).env() for _ in range(4)]
    step, ended = batch.reset(), 0
    for env in envs:
        env.reset()
    while ended < 6:
        for row, env in enumerate(envs):
            seen = env.observe(env.agent_selection)
            assert np.array_equal(step.observation[row], seen["observation"])
            assert np.array_equal(step.action_mask[row], seen["action_mask"])
        step = batch.step(actions := step.legal.sample(rng))
        for row, env in enumerate(envs):
            env.step(int(actions[row]))
            assert step.rewards[row].tolist() == list(env.rewards.values())
            assert step.done[row] == all(env.terminations.values())
            if step.done[row]:
                env.reset()
                ended += 1


def test_a_module_of_the_users_deals_by_its_seed():
    game = load_game(GUESS)
    assert (game.name, game.start().legal_actions()) == ("pettingzoo:guess", ["deal"])
    states = random_states(game, 900, steps=1)
    cards = game.observe(states)[:, 0, 0, :4].argmax(1)
    assert chisquare(np.bincount(cards)[1:]).pvalue > 0.001
    position = game.position(states[0]).play("2")
    assert position.legal_actions() == ["1", "2", "3"]
    assert position.play(str(cards[0])).outcome.winner == "black"
    assert pickle.loads(pickle.dumps(game)) == game


@pytest.mark.parametrize("name", ["open_spiel:hex(board_size=5)", "open_spiel:backgammon", CONNECT_FOUR])
def test_it_is_a_game_like_any_other(name):
    game = load_game(name)
    states = random_states(game, 8)
    assert np.array_equal(encoder_for(game)(torch.from_numpy(states)), game.observe(states))
    position = game.position(states[0])
    assert game.parse(str(position)) == position == pickle.loads(pickle.dumps(position))
    assert copy.deepcopy(game) == game == registry.load_known_game(game.name)
    assert render_image(position).shape == render_image(game.start()).shape
    with warnings.catch_warnings(action="ignore"):
        api_test(GameEnv(game), num_cycles=20)


def test_actions_have_open_spiels_words_and_its_numbers():
    game = load_game("open_spiel:othello")
    assert game.start().legal_actions() == ["d3", "c4", "f5", "e6"]
    assert game.start().play("d3") == game.start().play("19") == game.start().play(19) == game.parse("d3")
    assert str(game.parse("19, c3")) == "19 18"
    assert "3 - - - x - - - - 3" in render_text(game.parse("19"))
    with pytest.raises(InputError, match="its step 2, '19', is no legal action"):
        game.parse("19 19")


def test_names_that_mean_the_same_game_are_one():
    for given, plain in {
        "OPEN_SPIEL:Othello()": "open_spiel:othello",
        "open_spiel:hex(board_size=11)": "open_spiel:hex",
        "open_spiel: go( komi=5.5, board_size=9 )": "open_spiel:go(board_size=9,komi=5.5)",
        "pettingzoo:connect_four_v3": CONNECT_FOUR,
    }.items():
        assert load_game(given).name == plain
        assert type(load_game(given)) is type(load_game(plain))
    assert load_game("open_spiel:hex(board_size=9,num_cols=11)").encoding.shape[:2] in [(9, 11), (11, 9)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("open_spiel:hearts", "has 4 players"),
        ("open_spiel:2048", "has 1 player;"),
        ("open_spiel:matrix_rps", "has simultaneous moves"),
        ("open_spiel:kuhn_poker", "has results from -2 to 2"),
        ("open_spiel:bargaining", "not zero-sum"),
        ("open_spiel:otello", "did you mean 'othello'"),
        ("open_spiel:hex(size=9)", "Unknown parameter 'size'"),
        ("open_spiel:hex(board_size=999)", "998,001 actions"),
        ("pettingzoo:pettingzoo.classic.rps_v2", "has simultaneous moves"),
        ("pettingzoo:no_such_module", "cannot import no_such_module"),
        ("pettingzoo:json", "unknown name in json: 'env'"),
        ("othello", "name open_spiel:othello"),
        ("connect_four_v3", f"name {CONNECT_FOUR}"),
    ],
)
def test_what_trono_cannot_take_is_refused_by_name(name, cause, cli, tmp_path):
    done = cli("train", "--game", name, "--out", tmp_path / "run")
    assert (done.status, done.err.count("\n")) == (2, 1), done.err
    assert cause in done.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("prize = 1", "prize = 5", r"pays \[-?5.0, -?5.0\] after"),
        ('"guesser"]  #', '"guesser", "third"]  #', "has 3 players"),
        ("default_rng(seed)", "default_rng()", "goes differently with the same seed"),
        ("return spaces.Discrete(4)", "return spaces.Box(0, 1)", "takes a Discrete space"),
    ],
)
def test_so_is_an_environment_of_the_users(old, new, cause, tmp_path):
    (tmp_path / "odd.py").write_text((GAMES / "guess.py").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        train({"game": f"pettingzoo:{tmp_path}/odd.py"}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_stored_name_imports_no_module_and_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    for name in ("pettingzoo:trap", f"pettingzoo:{tmp_path}/trap.py", "open_spiel:efg_game(filename=x)"):
        with pytest.raises(InputError, match="only where a command names it"):
            registry.load_known_game(name)
    assert not (tmp_path / "ran").exists()


def test_the_cache_of_live_states_is_bounded(monkeypatch):
    monkeypatch.setattr(live_states, "KEPT_STATES", 100)
    game = load_game("open_spiel:pig(winscore=20)")
    random_states(game, 32, steps=200)
    assert len(game._live._young) + len(game._live._old) <= 2 * (100 + 32)
