"""Where `trono export` writes, what it keeps there, and what a failure leaves behind."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent
from trono.envs import load_game
from trono.frontends.export import export, staging, writing
from trono.runtime import InputError, TronoError, TronoWarning

SAMPLE = Path(__file__).parents[2] / "samples/bundle-v1"
pytestmark = pytest.mark.xdist_group("export")


@pytest.fixture
def files(bundles):
    return sorted(file.name for file in (bundles / "throne").iterdir())


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture
def same_model(bundles, monkeypatch):
    """Spares an export its slow part: it gets the Throne bundle's model, whatever its agent."""
    monkeypatch.setattr(writing, "build_model", lambda *_: (bundles / "throne/model.onnx").read_bytes())
    monkeypatch.setattr(writing, "played_states", lambda agent, *_: agent.game.start_states(2))
    return bundles / "throne.safetensors"


def test_the_command_exports_into_a_new_folder_or_over_a_bundle(cli, same_model, files, tmp_path):
    out = tmp_path / "new" / "bot"
    status, text, errors = cli("export", same_model, "--out", out, "--json")
    assert (status, errors) == (0, "")
    assert json.loads(text)["probability_error"] < 1e-4
    (out / "notes.txt").write_text("mine")
    (out / "bot.mjs").write_text("edited")
    assert "bot.mjs was edited, and would be lost" in cli("export", same_model, "--out", out).err
    assert (out / "bot.mjs").read_text() == "edited"
    with pytest.warns(TronoWarning, match="trained under other rules"):
        assert "Exported" in cli("export", same_model, "--out", out, "--rule", "max_turns=60", "--force").out
    assert sorted(file.name for file in out.iterdir()) == sorted([*files, "notes.txt"])
    assert "loadBot" in (out / "bot.mjs").read_text()
    assert load_agent(out).game.rules["max_turns"] == 60
    assert list(out.parent.iterdir()) == [out]


def test_a_model_that_differs_from_torch_leaves_nothing_behind(
    bundles, same_model, files, tiny_checkpoint, tmp_path
):
    other = tiny_checkpoint(tmp_path / "other.safetensors", load_game("throne"), "relational", seed=1)
    old = shutil.copytree(bundles / "chess", tmp_path / "old")
    for out in (tmp_path / "new", old):
        with pytest.raises(TronoError, match="differs from torch"):
            export(other, out)
    assert sorted(tmp_path.iterdir()) == [old, other]
    assert sorted(file.name for file in old.iterdir()) == files
    assert load_agent(old).game.name == "chess"


def test_the_command_refuses_what_it_cannot_export_and_where_it_must_not(cli, same_model, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    for agent, out, cause in (
        ("greedy", tmp_path / "bot", "only a torch network"),
        (f"top:{same_model}", tmp_path / "bot", "only a torch network"),
        (same_model, tmp_path, "neither empty nor a bundle"),
        (same_model, tmp_path / "manifest.json", "cannot export to"),
        (same_model, tmp_path / "manifest.json" / "bot", "cannot write"),
    ):
        status, _, errors = cli("export", agent, "--out", out)
        assert (status, errors.count("\n")) == (2, 1)
        assert cause in errors
    assert [file.name for file in tmp_path.iterdir()] == ["manifest.json"]


def test_exporting_over_a_released_bundle_keeps_the_users_files_and_drops_its_own(
    same_model, files, tmp_path
):
    out = shutil.copytree(SAMPLE, tmp_path / "bot")
    (out / "package.json").write_text("from npm install")
    (tmp_path / "outside.txt").write_text("mine")
    with pytest.warns(TronoWarning, match="package.json of your own"):
        export(same_model, out)
    manifest = read_json(out / "manifest.json")
    assert manifest["files"] == [name for name in files if name != "package.json"]
    (out / "static/games").mkdir(parents=True)
    (out / "static/games/old.js").touch()
    manifest["files"] += ["static/games/old.js", "../outside.txt"]
    manifest["digests"]["static/games/old.js"] = staging.digest_of(out / "static/games/old.js")
    (out / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"manifest\.json was edited"):
        export(same_model, out)
    manifest["digests"]["manifest.json"] = staging.digest_of(out / "manifest.json")
    (out / "manifest.json").write_text(json.dumps(manifest))
    with pytest.warns(TronoWarning, match="package.json of your own"):
        export(same_model, out)
    assert sorted(file.name for file in out.iterdir()) == files
    assert (out / "package.json").read_text() == "from npm install"
    assert (tmp_path / "outside.txt").exists()


@pytest.mark.parametrize("has_digests", [True, False])
def test_an_export_keeps_a_site_and_what_was_edited_in_it(same_model, program, tmp_path, has_digests):
    program("npm")
    out = export(same_model, tmp_path / "site", site=True).path
    if not has_digests:  # as a release before them wrote it, an hour ago
        (out / "manifest.json").write_text(json.dumps(read_json(out / "manifest.json") | {"digests": None}))
        for file in out.rglob("*.*"):
            os.utime(file, (time.time() - 3600,) * 2)
    for name in ("README.md", "index.html"):
        (out / name).write_text("mine")
    for _ in range(2):
        with pytest.warns(TronoWarning, match="README.md and a index.html of your own"):
            assert export(same_model, out).site
    assert [(out / name).read_text() for name in ("README.md", "index.html")] == ["mine"] * 2
    assert (out / "static/main.js").exists()
    export(same_model, out, force=True)
    assert "Throne" in (out / "README.md").read_text().title()
    assert not (out / "static").exists()


def test_an_export_clears_up_after_one_that_was_killed(same_model, files, tmp_path):
    out = export(same_model, tmp_path / "bot").path
    killed = "import os, sys, pathlib; from trono.frontends.export.staging import staged\n"
    killed += "with staged(pathlib.Path(sys.argv[1]), []) as folder: (folder / 'half').touch(); os._exit(1)"
    subprocess.run([sys.executable, "-c", killed, out], check=False)
    assert len(list(out.glob(".*/half"))) == 1
    export(same_model, out)
    assert sorted(file.name for file in out.iterdir()) == files


def test_a_network_that_torch_cannot_trace_is_named(throne, tmp_path, monkeypatch):
    class Moody(torch.nn.Module):
        def forward(self, observation):
            logits = torch.zeros(observation.shape[0], len(throne.actions))
            return (logits if observation.sum() > 0 else -logits), logits[:, 0]

    monkeypatch.setattr(writing, "played_states", lambda *_: throne.start_states(2))
    with pytest.raises(InputError, match="cannot turn Moody into ONNX"):
        export(NetworkAgent(throne, Moody()), tmp_path / "bot")
    assert not list(tmp_path.iterdir())
