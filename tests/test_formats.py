"""What version 1 of a run folder stored must open in every later release. The sample is frozen."""

import json
import lzma
import shutil
from pathlib import Path

import pytest

from trono.agents import load_agent
from trono.runtime import InputError
from trono.training import SelfPlayPPO, train

SAMPLES = Path(__file__).parent / "samples"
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
