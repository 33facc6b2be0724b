"""All that takes a game's name, with games from OpenSpiel and PettingZoo."""

import json
import shutil
from pathlib import Path

import pyspiel
import pytest
from open_spiel.python.algorithms import minimax

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.arena import Record, analyse, match, rate, read_records
from trono.envs import load_game
from trono.tests.conftest import random_states
from trono.training import AlphaZero, SelfPlayPPO, check_resume, exploit, sweep, train

GAMES = Path(__file__).parents[1] / "games"
PERFECT = [
    f"open_spiel:{name}" for name in ("othello", "hex(board_size=7)", "go(board_size=9)", "backgammon")
]
HIDDEN = ["open_spiel:liars_dice", "pettingzoo:pettingzoo.classic.tictactoe_v3"]
SMALL = {"num_envs": 16, "n_steps": 8, "batch_size": 64, "network_kwargs": {"net_arch": [64]}}

pytestmark = pytest.mark.usefixtures("forgetful")


def last_weights(run):
    return load_agent(run, trust_code=True).fingerprint


@pytest.mark.parametrize("name", PERFECT + HIDDEN)
def test_it_trains_resumes_rates_and_replays(name, cli, tmp_path, forgetful):
    config = SMALL | {"game": name, "total_timesteps": 512, "checkpoint_interval": 512, "eval_games": 2}
    run = train(config, out=tmp_path / "run")
    assert "random" in [rating.agent for rating in run.standings.ratings]
    check_resume(SelfPlayPPO, name, rollouts=2)
    ladder, record = tmp_path / "ladder.sqlite", tmp_path / "games.jsonl"
    for command in (
        ["rate", run.path, "random", "--games", 2, "--ladder", ladder, "--record", record],
        ["rate", "--ladder", ladder],
        ["replay", record, "--check"],
        ["openings", record],
    ):
        forgetful()
        done = cli(*command)
        assert done.status == 0, done.err


@pytest.mark.parametrize("name", PERFECT)
def test_with_perfect_information_it_gets_search_and_a_judge(name, tmp_path):
    model = AlphaZero(name, seed=0, simulations=2, buffer_size=256, **SMALL).learn(128)
    model.save(path := tmp_path / "model.safetensors")
    result = match(f"search(nodes=4):{path}", "greedy", games=2, judge=path, record=tmp_path / "games.jsonl")
    assert result.judged_games == 2 * bool(model.game.max_dice)
    record = next(read_records(tmp_path / "games.jsonl"))
    opening = Record(record.start, record.actions[:6], record.dice[:6])
    assert len(analyse([opening], judge=path).decisions) == 6


def test_a_record_replays_in_open_spiel_itself(tmp_path):
    match("greedy", "random", game="open_spiel:backgammon", games=2, record=tmp_path / "games.jsonl")
    for record in read_records(tmp_path / "games.jsonl"):
        state = pyspiel.load_game("backgammon").new_initial_state()
        for number in str(record.positions()[-1]).split():
            state.apply_action_with_legality_check(int(number))
        assert state.returns()[0] == (1 if record.result.winner == "white" else -1)


def test_search_keeps_the_value_that_open_spiels_minimax_finds():
    game = load_game("open_spiel:tic_tac_toe")
    states = random_states(game, 24, steps=3)
    chosen = load_agent("search(nodes=3000,least_share=1,exploration=1):greedy", game).act(states)

    def value(state):
        return minimax.alpha_beta_search(game.source, state, maximizing_player_id=0)[0]

    for row, action in zip(states, chosen.tolist(), strict=True):
        assert value(game.state_of(row).child(action)) == value(game.state_of(row))


def test_alphazero_resumes_to_the_same_bits():
    check_resume(AlphaZero, "open_spiel:pig(winscore=10)", rollouts=2, simulations=2, buffer_size=256)


@pytest.mark.parametrize("network", ["relational", "mlp", "resnet"])
def test_each_network_learns_a_game_whose_observation_is_the_same_for_both(network):
    sizes = {"num_envs": 128, "n_steps": 16, "batch_size": 256, "ent_coef": 0.02, "vf_coef": 1}
    model = SelfPlayPPO("open_spiel:tic_tac_toe", network=network, seed=0, **sizes).learn(40_000)
    assert match(model, "random", games=400).low > 0.62


@pytest.mark.parametrize("name", ["open_spiel:hex(board_size=4)", "open_spiel:liars_dice"])
def test_sweeps_exploiters_and_reports(name, tmp_path):
    config = SMALL | {"game": name, "total_timesteps": 256, "checkpoint_interval": 256}
    found = sweep(config, ["gamma=0.9,1"], seeds=1, games=4, workers=1, out=tmp_path / "sweep")
    assert len(found.standings[0].groups) == 2
    run = tmp_path / "sweep" / "gamma=1" / "seed-0"
    keys = {"num_envs": 16, "n_steps": 8, "batch_size": 64, "total_timesteps": 128}
    assert len(exploit(str(run), keys, games=4, out=tmp_path / "exploit").exploiters) == 6
    rate([run, "random"], games=4, report=tmp_path / "report.html")
    assert name in (tmp_path / "report.html").read_text()


def test_the_users_module_is_kept_and_trusted_as_other_code_is(cli, tmp_path, monkeypatch, forgetful):
    monkeypatch.chdir(tmp_path)
    shutil.copy(GAMES / "guess.py", "my_guess.py")
    keys = ["num_envs=16", "n_steps=8", "batch_size=64", "eval_games=0", "learning_rate_final_scale=1"]
    keys += ["ent_coef_final_scale=1", "--game", "pettingzoo:my_guess"]
    assert cli("train", *keys, "total_timesteps=512", "--out", "whole").status == 0
    assert cli("train", *keys, "total_timesteps=256", "--out", "run").status == 0
    assert (RunFolder("run").code / "game" / "my_guess.py").exists()
    alone = cli("match", "run", "random", "--games", 8, "--json")
    assert alone.out == cli("match", "run", "random", "--games", 8, "--json", "--workers", 2).out
    assert json.loads(alone.out)["game"] == "pettingzoo:my_guess"

    Path("my_guess.py").unlink()
    forgetful()
    for command in (
        ["match", "run", "random", "--games", 2],
        ["train", "total_timesteps=512", "--out", "run", "--resume"],
    ):
        refused = cli(*command)
        assert (refused.status, "--trust-code" in refused.err) == (2, True)
        trusted = cli(*command, "--trust-code")
        assert trusted.status == 0, trusted.err
    assert last_weights("run") == last_weights("whole")
