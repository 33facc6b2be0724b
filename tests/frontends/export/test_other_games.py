"""Bundles of large boards, and of games from other libraries."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pyspiel
import pytest
import torch

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent
from trono.envs import load_game
from trono.frontends.export import export
from trono.networks import build_network
from trono.tests.conftest import random_states
from trono.tests.frontends.export.test_site import opened, serving, view

ROOT = Path(__file__).parents[3]

pytest_plugins = ["trono.tests.browsers"]
pytestmark = pytest.mark.usefixtures("forgetful")


def noisy_agent(name, network="mlp"):
    game = load_game(name)
    torch.manual_seed(0)
    module = build_network(network, game, {} if network == "resnet" else {"net_arch": [64]})
    for weights in module.parameters():
        torch.nn.init.normal_(weights, std=0.08)
    return NetworkAgent(game, module)


@pytest.mark.parametrize(
    ("name", "network", "needs_player"),
    [
        ("othello", "resnet", False),
        ("hex(board_size=5)", "patterns", False),
        ("connect_four", "relational", False),
        ("liars_dice", "mlp", False),
        ("breakthrough(rows=6,columns=5)", "mlp", True),
    ],
)
def test_the_model_takes_open_spiels_own_observation_and_mask(name, network, needs_player, tmp_path):
    agent = noisy_agent(f"open_spiel:{name}", network)
    game, source = agent.game, pyspiel.load_game(name)
    export(agent, tmp_path / "bot")
    rows = np.vstack([random_states(game, 8, steps, seed=5) for steps in (2, 3)])
    rows = rows[~game.dealing(rows)]
    states = list(map(game.state_of, rows))
    kind = "observation" if game.perfect_information else "information_state"
    shape = getattr(source, f"{kind}_tensor_shape")()
    inputs = {
        "observation": np.float32([getattr(state, f"{kind}_tensor")() for state in states]).reshape(
            -1, *shape
        ),
        "mask": np.int8([state.legal_actions_mask() for state in states]),
    }
    if needs_player:
        inputs["player"] = np.int32([state.current_player() for state in states])
    probabilities, _ = onnxruntime.InferenceSession(tmp_path / "bot" / "model.onnx").run(None, inputs)
    assert np.allclose(probabilities, agent.probabilities(rows), atol=1e-5)
    assert np.allclose(load_agent(tmp_path / "bot").values(rows), agent.values(rows), atol=1e-5)


def test_the_vectors_name_each_legal_action_as_open_spiel_does(tmp_path):
    name = "breakthrough(rows=5,columns=5)"
    export(noisy_agent(f"open_spiel:{name}"), tmp_path / "bot")
    cases = json.loads((tmp_path / "bot" / "vectors.json").read_text())["vectors"]
    assert len(cases) > 1
    for case in cases:
        state = pyspiel.load_game(name).new_initial_state()
        for action in case["position"].strip("-").split():
            state.apply_action(int(action))
        assert case["actions"] == {state.action_to_string(index): index for index in state.legal_actions()}


def test_pettingzoos_bundle_has_a_readme_that_runs(tmp_path, monkeypatch):
    export(noisy_agent("pettingzoo:pettingzoo.classic.tictactoe_v3"), tmp_path / "bot")
    monkeypatch.chdir(tmp_path / "bot")
    assert json.loads(Path("manifest.json").read_text())["inputs"]["observation"]["shape"] == [
        "batch",
        3,
        3,
        2,
    ]
    (tmp_path / "usage.py").write_text(re.search("(?s)```python\n(.*?)```", Path("README.md").read_text())[1])
    found = runpy.run_path(str(tmp_path / "usage.py"))
    assert np.allclose(found["probabilities"][0], found["case"]["probabilities"], atol=1e-4)


def test_a_hex_bundle_reads_its_positions_in_javascript(script, tmp_path):
    agent = noisy_agent(f"py:{ROOT}/examples/hex.py:Hex", "patterns")
    export(agent, tmp_path / "bot")
    position = agent.game.start().play("k11").play("a10").play("j1")
    options = {"legal": position.legal_actions()}
    found = script(
        tmp_path / "bot", f"return bot.evaluate({json.dumps(str(position))}, {json.dumps(options)})"
    )
    expected = agent.probabilities(position.state[None])[0, position.legal_indices()]
    assert np.allclose(found["probabilities"], expected, atol=1e-5)


def test_a_large_board_with_kernels_gets_its_rules_and_a_site(program, script, visit, tmp_path):
    program("wasm-ld")
    agent = noisy_agent(f"py:{ROOT}/tests/games/rows.py:Rows")
    folder = export(agent, tmp_path / "bot", site=True).path
    threatened = agent.game.start().play("l10").play("a1").play("k10")
    play = "bot.game.start().play('l10').play('a1').play('k10')"
    choose = "await bot.choose(p.play('c5'), { nodes: 20 })"
    found = script(folder, f"const p = {play}; return [String(p), p.pieceAt('k10'), {choose}]")
    assert found == [str(threatened), "X", "j10"]
    with serving(folder) as url:
        tab = opened(visit(url))
        tab.click("l10")
        shown = view(tab)
    assert shown["history"][0]["target"] == "l10"
    assert shown["position"]["board"]["l10"] == "X"
    assert len(tab.pieces()) == 2
