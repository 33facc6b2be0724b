"""What a bundle holds, and its model in ONNX Runtime and in Node."""

import functools
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from trono.agents import load_agent
from trono.agents.external.bundle_inputs import counter_columns
from trono.agents.network_agent import NetworkAgent
from trono.envs import Position, load_game
from trono.envs.throne import Throne
from trono.frontends.export import export, package
from trono.frontends.export.checking import played_states, vectors
from trono.frontends.export.package import position_reader
from trono.networks.mlp import Mlp
from trono.runtime import InputError
from trono.runtime.plugins import load_object

EXAMPLE = Path(__file__).parents[3] / "examples" / "node"
FILES = [
    *("README.md", "bot.d.mts", "bot.mjs", "common.mjs", "game.d.mts", "game.mjs", "manifest.json"),
    *(
        "model.onnx",
        "package.json",
        "position.mjs",
        "rules.wasm",
        "search.mjs",
        "search.wasm",
        "vectors.json",
        "vite-game.jsx",
        "vite.jsx",
    ),
]
GAMES = pytest.mark.parametrize("name", ["throne", "chess"])
pytestmark = pytest.mark.xdist_group("export")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def run_model(bundle, board, counters, mask):
    session = onnxruntime.InferenceSession(bundle / "model.onnx")
    return session.run(
        None, {"board": np.int32(board), "counters": np.int32(counters), "mask": np.int8(mask)}
    )


@GAMES
def test_a_bundle_is_one_pinned_model_and_says_where_it_came_from(bundles, name):
    assert sorted(file.name for file in (bundles / name).iterdir()) == FILES
    manifest, checkpoint = (
        read_json(bundles / name / "manifest.json"),
        load_agent(bundles / f"{name}.safetensors"),
    )
    assert (manifest["format"], manifest["game"], manifest["rules"]) == (1, name, checkpoint.game.rules)
    assert (manifest["source"]["fingerprint"], manifest["source"]["step"]) == (checkpoint.fingerprint, 77)
    model = onnx.load(bundles / name / "model.onnx", load_external_data=False)
    assert (model.ir_version, [(used.domain, used.version) for used in model.opset_import]) == (8, [("", 18)])
    for port in (*model.graph.input, *model.graph.output):
        assert port.type.tensor_type.shape.dim[0].dim_param == "batch"
    assert b".py" not in b"".join(node.SerializeToString() for node in model.graph.node)


@GAMES
def test_the_manifest_is_enough_to_play_the_test_vectors(bundles, name):
    manifest, cases = (
        read_json(bundles / name / "manifest.json"),
        read_json(bundles / name / "vectors.json")["vectors"],
    )
    game = load_agent(bundles / name).game
    assert {case["counters"][0] for case in cases} == {0, 1}
    mask = np.zeros((len(cases), manifest["num_actions"]))
    for row, case in zip(mask, cases, strict=True):
        actions = manifest["actions"][game.parse(case["position"]).player]
        assert [actions[action] for action in case["legal"]] == case["indices"]
        row[case["indices"]] = 1
    inputs = ([case[key] for case in cases] for key in ("board", "counters"))
    probabilities, values = run_model(bundles / name, *inputs, mask)
    assert np.allclose(
        probabilities[mask == 1], np.concatenate([case["probabilities"] for case in cases]), atol=1e-5
    )
    assert not probabilities[mask == 0].any()
    assert np.allclose(values, [case["value"] for case in cases], atol=1e-5)


def test_the_vectors_hold_pending_choices_and_the_table_holds_promotions(bundles):
    pending = {
        case["position"].split()[5][0] for case in read_json(bundles / "throne/vectors.json")["vectors"]
    }
    assert pending == set("-@x")
    actions = read_json(bundles / "chess/manifest.json")["actions"]
    assert actions["white"]["e2e4"] == actions["black"]["e7e5"] == 2421
    assert actions["white"]["e7e8q"] == actions["white"]["e7e8"] != actions["white"]["e7e8n"]


def test_what_fen_leaves_out_is_optional(bundles):
    last = read_json(bundles / "chess/manifest.json")["counters"][-1]
    assert (last["name"], last["default"]) == ("repetitions", 0)
    case = read_json(bundles / "chess/vectors.json")["vectors"][0]

    def value(counters):
        return run_model(bundles / "chess", [case["board"]], [counters], np.ones((1, 4672)))[1][0]

    required = case["counters"][:-1]
    assert value(required) == value([*required, 0]) != value([*required, 2])


def test_a_finished_game_has_no_probabilities(bundles):
    agent = load_agent(bundles / "throne")
    over = agent.game.parse("4K3/8/8/8/8/8/8/8 w 2 - - - 9").state[None]
    assert not agent.probabilities(over).any()
    assert agent.values(over) == [1]


def test_todays_module_plays_a_released_manifest_and_model(bundles, node, tmp_path):
    shutil.copytree(bundles / "throne", tmp_path, dirs_exist_ok=True)
    shutil.copytree(EXAMPLE.parents[1] / "tests/samples/bundle-v1", tmp_path, dirs_exist_ok=True)
    assert json.loads(node("check.mjs", tmp_path))["probability_error"] < 1e-4


def test_the_chess_champions_bundle_is_the_same_player_in_trono(champion):
    position = load_game("chess").start().play("e2e4")
    ours, theirs = (load_agent(name, "chess").analyse(position) for name in ("champion", champion))
    assert ours[:6] == theirs[:6]


@GAMES
def test_the_vectors_hold_each_actions_transitions(bundles, name):
    game, rolled = load_agent(bundles / name).game, 0
    for case in read_json(bundles / name / "vectors.json")["vectors"]:
        position = game.parse(case["position"])
        assert list(case["transitions"]) == case["legal"]
        for action, results in case["transitions"].items():
            expected = {str(after): odds for odds, after in position.transitions(action)}
            assert {result["position"]: result["probability"] for result in results} == pytest.approx(
                expected
            )
            assert all(str(position.play(action, r["rolls"][-1])) == r["position"] for r in results)
            rolled += len(results) > 1
    assert bool(rolled) == (name == "throne")


def test_a_bundle_is_an_npm_package_with_sound_types(bundles, example, program, tmp_path):
    npm = [program("npm"), "--no-audit", "--loglevel=error"]
    subprocess.run([*npm, "pack", bundles / "throne"], cwd=tmp_path, check=True)
    install = ["install", "--offline", "--legacy-peer-deps", "--prefix", ".", "trono-throne-bot-1.0.0.tgz"]
    subprocess.run([*npm, *install], cwd=tmp_path, check=True)
    assert sorted(file.name for file in (tmp_path / "node_modules/trono-throne-bot").iterdir()) == FILES
    (tmp_path / "use.mts").write_text(
        """
        import { loadBot } from "trono-throne-bot";
        import { loadGame } from "trono-throne-bot/game";
        const position = (await loadGame()).start().play("summon", [6]);
        const later = async () => position.play(await (await loadBot()).choose(position, { nodes: 9 }));
        // @ts-expect-error: a game may go on
        const winner = () => position.outcome.winner;
        console.log(String(position), position.transitions("e1-e2")[0].probability);
        """
    )
    compiler = [example / "node_modules/typescript/bin/tsc", "--strict", "--module", "nodenext", "use.mts"]
    subprocess.run([program("node"), *compiler], cwd=tmp_path, check=True)
    printed = subprocess.check_output([program("node"), "use.mjs"], cwd=tmp_path, text=True)
    assert printed == "8/8/8/8/8/8/8/4K3 w 2 - - - 1 1\n"


def test_a_plug_in_game_gets_numbered_counters_and_may_bring_its_reader():
    class Variant(Throne):
        name = "variant"
        plain_columns = ()

    names = [counter.name for counter in counter_columns(Variant())]
    assert names[:3] == ["player", "column_67", "column_68"]
    assert position_reader(Variant()).name == "no-reader.mjs"
    breakthrough = load_object(f"{EXAMPLE.parent / 'breakthrough.py'}:Breakthrough")()
    assert position_reader(breakthrough).samefile(EXAMPLE.parent / "breakthrough.mjs")


@GAMES
def test_onnxruntime_web_matches_torch_from_a_positions_text(bundles, node, name, tmp_path):
    agent = load_agent(bundles / f"{name}.safetensors")
    states = played_states(load_agent("random", agent.game), 300, seed=5)
    cases = read_json(bundles / name / "vectors.json")["vectors"] + vectors(agent, states)
    (tmp_path / "cases.json").write_text(json.dumps({"tolerance": 1e-4, "vectors": cases}))
    found = json.loads(node("check.mjs", bundles / name, tmp_path / "cases.json"))
    assert found["positions"] == len(cases) > 300
    assert max(found["probability_error"], found["value_error"]) < 1e-4


@pytest.mark.parametrize(
    ("source", "has_reader"), [("connect_four.py:ConnectFour", True), ("pig.py:Pig", False)]
)
def test_a_game_without_kernels_gets_a_bundle_without_rules(
    node, script, engine, source, has_reader, tmp_path, monkeypatch
):
    """These have a smaller board or none, and the network has a further output."""

    class Talkative(Mlp):
        def forward(self, observation):
            return *super().forward(observation), {"fullness": observation.mean((1, 2, 3))}

    game = load_object(str(EXAMPLE.parent / source))()
    agent, reader = NetworkAgent(game, Talkative(game, [64])), position_reader(game)
    with pytest.raises(InputError, match=r"a site needs the rules.*(no kernels|rolls dice)"):
        export(agent, tmp_path, site=True)
    if not has_reader:
        monkeypatch.setattr(package, "position_reader", lambda _: package.NO_READER)
    assert export(agent, tmp_path).search is None
    assert not list(tmp_path.glob("*.wasm"))
    assert run_readme(node, tmp_path).split()[0] in game.start().legal_actions()
    shutil.copy(reader, tmp_path / "position.mjs")
    assert json.loads(node("check.mjs", tmp_path))["value_error"] < 1e-4
    assert "holds no rules" in script(tmp_path, "return bot.choose('any').catch((error) => error.message)")
    with load_agent(f"engine:{shlex.join(engine(tmp_path))}", game) as player:
        assert player.choose(game.start()) in game.start().legal_actions()


def test_the_module_reads_fens_as_other_programs_write_them(bundles, script):
    game = load_game("chess")
    texts = [
        "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq e3 0 1",  # nothing can capture there
        "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2",
        "4k3/8/8/K2pP2r/8/8/8/3R4 w - d6 0 2",  # the pawn is pinned
        "  QQQ5/7P/6k1/8/8/8/8/4K2R   w K -\r\n",
    ]
    positions = [game.parse(text) for text in texts]
    queries = [
        [text, {"legal": position.legal_actions()}] for text, position in zip(texts, positions, strict=True)
    ]
    found = script(bundles / "chess", f"return {json.dumps(queries)}.map((query) => bot.encode(...query))")
    for inputs, position in zip(found, positions, strict=True):
        assert inputs["counters"] == [position.state[counter.column] for counter in counter_columns(game)]
        assert inputs["indices"] == position.legal_indices()


def test_the_module_samples_its_policy_and_names_bad_input(bundles, script):
    code = """
        const start = "8/8/8/8/8/8/8/8 w 3 - - - 1", legal = ["summon", "hold", "regroup"];
        const counts = [0, 0, 0], errors = [];
        for (let i = 0; i < 100; i++) {
          counts[legal.indexOf(await bot.choose(start, { legal, random: () => i / 100 }))]++;
        }
        for (const [text, list, options] of [
          ["8/8 w", legal], [start.replace("8 w", "7 w"), legal], [start.replace("8 w", "KK6 w"), legal],
          [start.replace("- 1", "- 31"), legal], [start, []], [start, ["constructor"]],
          [start, ["hold", "hold"]], [start, legal, { rules: { turns: 5 } }],
          [start, legal, { temperature: -1 }], [null, legal],
        ]) await bot.choose(text, { legal: list, ...options }).catch((error) => errors.push(error.message));
        await bot.choose(start, legal).catch((error) => errors.push(error.message));
        return [counts, await bot.choose(start, { legal, temperature: 0 }), errors];
    """
    counts, top, errors = script(bundles / "throne", code)
    agent = load_agent(bundles / "throne.safetensors")
    expected = agent.probabilities(agent.game.start_states(1))[0, :3]
    assert np.allclose(counts, 100 * expected, atol=1)
    assert top == ["summon", "hold", "regroup"][expected.argmax()]
    causes = ("7 fields", "7 squares", "too many K", "1 to 30", "list of legal", "not an action", "twice")
    causes += ("unknown rule", "temperature", "its text", "such as { legal")
    for cause, error in zip(causes, errors, strict=True):
        assert cause in error


def run_readme(node, bundle):
    code = re.search("```js(.*?)```", (bundle / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    return node("--input-type=module", "--eval", code.replace("./bot.mjs", (bundle / "bot.mjs").as_uri()))


def test_the_example_in_a_bundles_readme_plays_a_whole_game(bundles, node):
    *actions, outcome = run_readme(node, bundles / "chess").splitlines()
    position = functools.reduce(Position.play, actions, load_game("chess").start())
    assert position.outcome.reason in outcome
