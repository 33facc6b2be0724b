"""Help, completion, progress and the closing table."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import trono.cli
from trono.agents.storage.run_folder import RunFolder
from trono.cli import COMMANDS, app

NAMES = [name for summaries in COMMANDS.values() for name in summaries]


def test_the_help_lists_every_command_whole_and_train_first(cli):
    modules = Path(trono.cli.__file__).parent.glob("*.py")
    assert set(NAMES) == {path.stem for path in modules if "def command(" in path.read_text()}
    printed = cli("--help").out
    assert re.findall(r"(?m)^  ([a-z]+)  ", printed) == NAMES
    assert NAMES[0] == "train"
    assert all(summary in printed for summaries in COMMANDS.values() for summary in summaries.values())


@pytest.mark.parametrize("name", NAMES)
def test_each_command_shows_examples_whose_options_exist(cli, name):
    examples = re.findall(r"(?m)^ +trono (.*)", cli(name, "--help").out.partition("Examples:")[2])
    assert any(example.split()[0] == name for example in examples)
    commands = typer.main.get_command(app).commands
    for command, *words in map(shlex.split, examples):
        known = {flag for parameter in commands[command].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_help_lists_what_other_commands_take(cli):
    assert re.search(r"(?m)^  imitate +Learn from recorded games", cli("help", "recipes").out)
    assert re.search(r"(?m)^  simulations=3 +MCTS", cli("help", "keys", "board").out)
    assert "max_turns" in cli("help", "games").out
    assert "did you mean 'quick'" in cli("help", "keys", "quik").err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tr", ["train"]),
        ("train nnue", ["nnue", "nnue-champion"]),
        ("match champion gr", ["greedy", "great-run"]),
        ("rate great-run@b", ["great-run@best"]),
        ("play --game ch", ["chess"]),
    ],
)
def test_the_shell_completes(typed, offered, tmp_path):
    (tmp_path / "great-run").mkdir()
    asked = {
        "_TRONO_COMPLETE": "complete_bash",
        "COMP_WORDS": f"trono {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    command = sys.executable, "-m", "trono"
    done = subprocess.run(command, env=os.environ | asked, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == offered


def test_a_log_shows_learning_and_the_closing_table_fits_and_leads_on(cli, tmp_path):
    out = tmp_path / "a run with a very long name, in a folder that lies deep"
    sizes = "num_envs=32", "total_timesteps=2048", "checkpoint_interval=1024", "eval_games=10"
    done = cli("train", "smoke", *sizes, "rules.max_turns=20", "--out", out)
    assert re.search(r"scores [\d.]+% against greedy, entropy [\d.]+, policy loss .*, value loss", done.err)
    *table, step, _ = done.out.splitlines()
    assert max(map(len, table)) <= 100

    # The row of the last checkpoint has the score that the tournament stored.
    ratings = json.loads(RunFolder(out).ratings.read_text())
    (pairing,) = [one for one in ratings["pairings"] if {one["a"][-5:], one["b"][-5:]} == {"@2048", "reedy"}]
    as_white = pairing["score_as_white"] if pairing["b"] == "greedy" else 1 - pairing["score_as_black"]
    (row,) = [line for line in table if line.startswith("@2048")]
    assert row.split()[-2] == f"{as_white:.1%}"
    assert shlex.split(step.partition(": ")[2])[:3] == ["trono", "match", str(out)]
