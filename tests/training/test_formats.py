"""What a release has stored must open, play and resume in every later one. The samples are frozen."""

import json
import lzma
import os
import shutil
import sqlite3
import sys
import tarfile
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from stable_baselines3.common.callbacks import BaseCallback

from trono.agents import load_agent
from trono.agents.storage.checkpoint import read_tensors
from trono.agents.storage.run_folder import RunFolder
from trono.arena import match, rate
from trono.envs import registry
from trono.frontends.export import export
from trono.runtime import InputError, TronoWarning
from trono.runtime.code import naming
from trono.training import SelfPlayPPO, train
from trono.training.runs.planning import load_config

SAMPLES = Path(__file__).parents[1] / "samples"
SECOND = SAMPLES / "b78d1db"
EXPECTED = json.loads((SECOND / "expected.json").read_text())
POSITION = "4k3/3q4/4K3/8/8/8/P7/8 b 2 Np w - 12"


@pytest.mark.parametrize("network", ["mlp", "relational", "resnet"])
def test_a_version_1_checkpoint_plays_as_it_did(network, tmp_path):
    path = tmp_path / "agent.safetensors"
    path.write_bytes(lzma.decompress((SAMPLES / "checkpoints-v1" / f"{network}.safetensors.xz").read_bytes()))
    expected = json.loads((SAMPLES / "checkpoints-v1" / "outputs.json").read_text())[network]
    agent = load_agent(path)
    position = agent.game.parse(POSITION)
    probabilities, values = agent.evaluate(position.observation()[None], position.action_mask()[None])
    assert probabilities[0, position.legal_indices()] == pytest.approx(expected["probabilities"], abs=1e-5)
    assert values[0] == pytest.approx(expected["value"], abs=1e-5)
    assert SelfPlayPPO.load(path).game == agent.game


def test_a_version_1_run_folder_opens_and_resumes(tmp_path):
    run = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    assert load_agent(f"{run}@best").step == 16
    resumed = train(None, ["total_timesteps=17"], out=run, resume=True)
    assert resumed.steps > 16
    assert (resumed.config.seed, resumed.config.rules["max_turns"], resumed.config.network) == (
        5,
        20,
        "resnet",
    )


def test_a_newer_run_folder_is_refused_by_name(tmp_path):
    run = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    (run / "run.json").write_text('{"format": 2, "starts": []}')
    with pytest.raises(InputError, match="run format 2"):
        train(out=run, resume=True)


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """In a folder that holds the samples of b78d1db. Each call forgets their code, as a new process would."""

    def restart():
        monkeypatch.setattr(naming, "_known", {})
        monkeypatch.setattr(registry, "_remembered", {})

    for sample in SECOND.iterdir():
        if sample.suffix == ".xz":
            with tarfile.open(sample) as archive:
                archive.extractall(tmp_path, filter="data")
        else:
            shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    restart()
    with warnings.catch_warnings(action="error", category=TronoWarning):
        yield restart


def leaks(*places):
    files = (file for place in map(Path, places) for file in (place, *place.rglob("*")) if file.is_file())
    secrets = b"not-for-sharing", b"/home/someone", b"nn.Linear"
    return [str(file) for file in files if any(secret in file.read_bytes() for secret in secrets)]


@pytest.mark.parametrize("name", EXPECTED["agents"])
def test_what_b78d1db_stored_plays_as_it_did_and_keeps_its_identity(name, restart):
    expected = EXPECTED["agents"][name]
    agent = load_agent(name, trust_code=True)
    position = agent.game.parse(expected["position"])
    probabilities, values = agent.evaluate(position.observation()[None], position.action_mask()[None])
    assert probabilities[0, position.legal_indices()] == pytest.approx(expected["probabilities"], abs=1e-5)
    assert values[0] == pytest.approx(expected["value"], abs=1e-5)
    # An NNUE keeps its network's identity, under a later search.
    assert agent.fingerprint == expected["fingerprint"].replace("alphabeta-v1(", "alphabeta-v2(")
    if "file" in name or "script" in name:
        with pytest.raises(InputError, match="--trust-code"):
            load_agent(name)


@pytest.mark.parametrize("name", [name for name in EXPECTED["agents"] if name.startswith("run-")])
def test_a_run_of_b78d1db_resumes_again_and_again_and_stores_no_more_code(name, restart, followers):
    for steps in (48, 64):
        restart()
        assert train(None, {"total_timesteps": steps}, out=name, resume=True, trust_code=True).steps == steps
    restart()
    assert rate([f"{name}@32", name], games=2, trust_code=True).games == 2
    assert leaks(RunFolder(name).checkpoint(64), RunFolder(name).resume) == []


@pytest.mark.parametrize(("name", "columns"), [("run-alphazero", 3), ("run-nnue", 2)])
def test_both_learners_buffers_of_b78d1db_reach_a_single_learner(name, columns, restart):
    stored = read_tensors(RunFolder(name).resume)
    tree = dict(json.loads(stored["tree"].tobytes())[1])
    learners = [tree, dict(tree["other_learners"][1][0][1])]
    last = [own["buffer"][1][-1] if "buffer" in own else own["targets"] for own in learners]
    targets = np.concatenate([stored[str(number)] for _, number in last])
    found = {}

    class Look(BaseCallback):
        def _on_training_start(self):
            found.update(self.model.buffer.state_dict())

        def _on_step(self):
            return True

    train(None, {"total_timesteps": 48, "learners": 1}, out=name, resume=True, callback=Look())
    assert (len(found), len(targets) > 8) == (columns, True)
    assert sorted([*found.values()][-1]) == sorted(targets)


@pytest.mark.parametrize("name", ["run-quick", "run-file"])
def test_a_run_of_b78d1db_is_repeated(name, restart):
    with warnings.catch_warnings(
        action="ignore", category=TronoWarning
    ):  # another processor rounds otherwise
        train(name, out="again", trust_code=True)
    first, again = (read_tensors(RunFolder(run).checkpoint(32)) for run in (name, "again"))
    for key, weights in first.items():
        np.testing.assert_allclose(again[key], weights, atol=2e-4)
    assert leaks("again/checkpoints", "again/config.yaml", "again/run.json") == []


@pytest.mark.parametrize("name", ["file.safetensors", "script.safetensors"])
def test_what_is_made_from_a_checkpoint_that_carried_code_carries_none(name, restart):
    assert leaks(name) == [name]
    agent = load_agent(name, trust_code=True)
    keys = {"num_envs": 4, "n_steps": 2, "total_timesteps": 1, "eval_games": 2, "league_share": 0.5}
    with warnings.catch_warnings(action="ignore", category=TronoWarning):
        SelfPlayPPO.load(name, trust_code=True, opponents=[]).save("saved")
        train(keys | {"init": name, "opponents": [agent]}, out="tuned", trust_code=True)
        train(keys | {"init": name, "opponents": [agent]}, out="tuned", resume=True, trust_code=True)
    export(agent, "exported")
    match(name, "random", games=2, report="report.html", trust_code=True)
    assert leaks("saved.safetensors", "exported", "report.html") == []
    assert leaks("tuned") == ["tuned/code/network/mine.py"] * (name == "file.safetensors")


def test_a_judged_ladder_of_b78d1db_is_added_to_and_loses_its_paths(restart):
    stored = {Path(row.agent).name: row.elo for row in rate([], ladder="ladder.sqlite").ratings}
    assert stored == pytest.approx(EXPECTED["ladder"], abs=1e-3)
    assert leaks("ladder.sqlite") == ["ladder.sqlite"]
    agents = ["file.safetensors", "script.safetensors", "greedy"]
    rate(agents, games=10, judge="champion-v2", ladder="ladder.sqlite", trust_code=True)
    ladder = sqlite3.connect("ladder.sqlite")
    counts = [
        ladder.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in ("agents", "pairs", "luck")
    ]
    ladder.close()
    assert counts == [4, 6 * 4 + 3, 6 * 4 + 3]
    assert leaks("ladder.sqlite") == []


def with_header(source, target, change):
    with safetensors.safe_open(source, "numpy") as file:
        header = json.loads(file.metadata()["trono"])
    change(header)
    safetensors.numpy.save_file(read_tensors(source), target, {"trono": json.dumps(header)})


def test_a_carried_script_neither_trains_nor_reads_the_loaders_arguments(restart, monkeypatch):
    def change(header):
        header["code"]["network"]["files"]["__main__.py"] += (
            "\nimport argparse\nparser = argparse.ArgumentParser()\n"
            "parser.add_argument('--gain', type=float, default=5)\n"
            "CONFIG['gain'] = parser.parse_args().gain\n"
            "from trono.training import train\nfor CONFIG['seed'] in (1, 2):\n    train('smoke', out='ran')\n"
        )

    with_header("script.safetensors", "looping.safetensors", change)
    monkeypatch.setattr(sys, "argv", ["trono", "match", "--gain", "99"])
    with pytest.warns(TronoWarning, match="read its command line|while it trained") as caught:
        agent = load_agent("looping.safetensors", trust_code=True)
    assert len(caught) == 2
    states = agent.game.start_states(1)
    assert agent.values(states) == load_agent("script.safetensors", trust_code=True).values(states)
    assert not os.path.exists("ran")


def test_a_checkpoint_that_named_its_file_by_a_full_path_follows_that_file(restart, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copytree("run-file/code/network", "old/project")
    reference = f"{tmp_path}/old/project/mine.py:Net"
    with_header(
        "file.safetensors", "first.safetensors", lambda h: (h.pop("code"), h.update(network=reference))
    )
    identity = load_agent("first.safetensors", trust_code=True).fingerprint
    os.utime("old/project/mine.py", (2**32, 2**32))
    with pytest.warns(TronoWarning, match="is newer than"):
        load_agent("first.safetensors", trust_code=True)
    restart()
    os.rename("old/project/mine.py", "mine.py")
    assert load_agent("first.safetensors", trust_code=True).fingerprint == identity
    del sys.modules["knobs"]


def test_a_config_with_a_constructors_keywords_under_their_own_key_opens(restart):
    text = RunFolder("run-file").config.read_text()
    assert "algorithm_kwargs:\n  bonus: 0.5" in text
    Path("own.py").write_text(
        "from trono.training import SelfPlayPPO\n"
        "class Mine(SelfPlayPPO):\n"
        "    def __init__(self, game, bonus, **keywords): ..."
    )
    Path("recipe.yaml").write_text("algorithm: own.py:Mine\nalgorithm_kwargs:\n  bonus: 0.5\n")
    assert load_config("recipe.yaml").bonus == 0.5
