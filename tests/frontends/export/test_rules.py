"""The rules in a bundle: rules.wasm under game.mjs, and under another language."""

import json
import random
import runpy
import subprocess
from pathlib import Path

import pytest

from trono.agents import load_agent
from trono.agents.network_agent import NetworkAgent
from trono.envs import load_game
from trono.envs.throne import Throne, rules
from trono.frontends.export import modules, writing
from trono.frontends.export.checking import played_states
from trono.networks.mlp import Mlp
from trono.runtime import InputError, TronoWarning
from trono.runtime.compile.wasm.store import digest_of

ROOT = Path(__file__).parents[3]
CHECK = runpy.run_path(str(ROOT / "scripts/check_wasm_rules.py"))
GAMES = pytest.mark.parametrize("name", ["throne", "chess"])
pytestmark = pytest.mark.xdist_group("export")


@pytest.fixture
def with_game(program, tmp_path):
    """Runs JavaScript with a game's rules as `game`, and returns what it returns."""

    def run(game, code):
        CHECK["write_rules"](game, tmp_path)
        (tmp_path / "test.mjs").write_text(
            'import { loadGame } from "./game.mjs"; const game = await loadGame();'
            "const tried = (work) => { try { return work(); } catch (error) { return error.message; } };"
            f"console.log(JSON.stringify(await (async () => {{ {code} }})()));"
        )
        return json.loads(subprocess.check_output([program("node"), tmp_path / "test.mjs"]))

    return run


def test_the_shipped_modules_are_built_from_todays_kernels():
    shipped = sorted(file.name for file in modules.SHIPPED.iterdir())
    assert shipped == sorted(modules.shipped_modules()), "run python scripts/build_wasm.py"


def test_a_changed_rule_makes_a_shipped_module_stale(throne, monkeypatch):
    before = digest_of(modules.rules_entries(throne))
    monkeypatch.setattr(rules, "ROOK_DEFENCE", 4)
    assert digest_of(modules.rules_entries(throne)) != before


@GAMES
def test_our_games_need_no_linker_and_their_rules_are_small(name, monkeypatch, tmp_path):
    agent = load_agent("champion", name)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("trono.runtime.compile.wasm.store.cache_root", lambda: tmp_path)
    assert 10_000 < len(modules.build_modules(agent).rules) < 200_000


@GAMES
def test_random_steps_and_perft_counts_are_pythons_under_each_rule(name, program, tmp_path):
    program("node")
    game, endings = load_game(name), set()
    CHECK["write_rules"](game, tmp_path)
    perfts = [(text, depth - 1) for text, depth in CHECK["PERFTS"][name]]
    for changes in (variants := CHECK["variants"](game)):
        found, seen, counts = CHECK["compare"](game, tmp_path, 6000 // len(variants), perfts, changes)
        assert not found, changes
        endings |= set(seen)
    assert {"threefold_repetition", "limit"} & endings
    assert name == "throne" or counts == [8902, 2039, 9467]


def test_the_comparison_sees_other_rules(throne, program, tmp_path):
    program("node")
    CHECK["write_rules"](load_game("throne", failed_summon="action"), tmp_path)
    assert CHECK["compare"](throne, tmp_path, 600, [])[0]["results"]


@GAMES
def test_a_text_is_refused_exactly_when_python_refuses_it(name, with_game):
    game, rng = load_game(name), random.Random(0)
    texts = list(map(game.format_state, played_states(load_agent("random", game), 150, seed=1)))
    texts += ["r3k2r/8/8/3pP3/8/8/8/R3K2R w KQkq d6 0 2", "4k3/8/8/3q4/3Q4/8/1P6/4K3 b 1 - - xd4 2"] * 20
    fields = list(
        zip(*(text.split() for text in texts if len(text.split()) == len(texts[0].split())), strict=True)
    )
    for text in texts * 10:
        place, words = rng.randrange(len(text)), text.split()
        field = rng.randrange(min(len(words), len(fields)))
        words[field] = rng.choice([*fields[field], "0", "101", "102", "40000", "KK"])
        texts += [" ".join(words), text[:place] + rng.choice("KkPpQq1380w-@x /") + text[place + 1 :]]

    def expected(text):
        try:
            return game.parse(text).state.tolist()
        except InputError:
            return None

    found = with_game(
        game, f"return {json.dumps(texts)}.map((text) => tried(() => [...game.parse(text).state]))"
    )
    refused = [answer for answer in found if isinstance(answer, str)]
    assert 500 < len(refused) < len(texts) - 500
    assert all(answer.startswith("invalid position") for answer in refused)
    wrong = [t for t, f in zip(texts, found, strict=True) if expected(t) != (None if f in refused else f)]
    assert wrong == []


def test_bad_input_names_its_cause_and_a_bundle_keeps_its_rules(with_game):
    code = """
        const start = game.start(), over = game.parse("4K3/8/8/8/8/8/8/8 w 2 - - - 9");
        const faces = new Set(Array.from({ length: 300 }, () => String(start.play("summon"))));
        const empty = loadGame(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
        return [game.rules.max_turns, start.counters.turns_left, faces.size, over.outcome, [
          () => start.play("e1-e2"), () => over.play("end"), () => start.play(null),
          () => start.play("summon", []), () => start.play("summon", [7]), () => start.play("hold", [1]),
          () => start.transitions(9999), () => game.parse(5), () => game.parse("8/8/8/8/8/8/8/8 b 3 - - - 1"),
          () => game.position([1]), () => game.withRules({ turns: 5 }),
          () => game.withRules({ max_turns: 0 }), () => game.withRules({ on_limit: "white" }),
        ].map(tried), await empty.catch((error) => error.message)];
    """
    *facts, errors, empty = with_game(load_game("throne", max_turns=60), code)
    assert facts == [60, 60, 6, {"winner": "white", "reason": "throne"}]
    causes = (
        *('illegal action "e1-e2"', "the game is over", "a name or an index", "takes 1 die", "from 1 to 6"),
        *("no dice", "illegal action 9999", "as text", "odd turns", "numbers", "unknown rule", "from 1 to"),
        '"black" or "draw"',
    )
    for cause, error in zip(causes, errors, strict=True):
        assert cause in error
    assert "not a bundle's rules.wasm" in empty


def test_armies_are_checked_and_ordered_as_in_python(throne, with_game):
    code = """
        const small = game.withRules({ white_army: "pKp", black_army: "q" });
        const refused = ["QP", "KK", "KX", "", 6].map((army) => () => game.withRules({ white_army: army }));
        return [small.rules, [...small.start().state], refused.map(tried)];
    """
    rules, start, errors = with_game(throne, code)
    small = throne.with_rules({"white_army": "pKp", "black_army": "q"})
    assert (rules, start) == (small.rules, small.start_state().tolist())
    assert "must have a K" in errors[0]
    assert all("must be some of the letters" in error for error in errors[1:])


def test_a_variant_that_changes_a_rule_does_not_get_the_old_one(throne):
    class Renamed(Throne):
        name = "renamed"

    class Changed(Renamed):
        def _legal(self, states, actions, counts):
            super()._legal(states, actions, counts)

    assert Renamed()._portable() is throne._portable()
    assert Changed()._portable() is None


def test_a_plugged_in_game_with_kernels_gets_its_rules_from_a_linker(program, tmp_path, monkeypatch):
    program("node"), program("wasm-ld")
    game = load_game(f"py:{ROOT}/examples/breakthrough.py:Breakthrough", ranks=2)
    agent = NetworkAgent(game, Mlp(game, [64]))
    monkeypatch.setattr("trono.runtime.compile.wasm.store.cache_root", lambda: tmp_path / "cache")
    with monkeypatch.context() as bare:
        bare.setenv("PATH", "")
        with pytest.warns(TronoWarning, match="holds no rules.*wasm-ld"):
            assert writing._modules(agent, site=False) is None
    assert writing._modules(agent, site=True).method == "tree"
    CHECK["write_rules"](game, tmp_path)
    found, endings, _ = CHECK["compare"](game, tmp_path, 1000, [(str(game.start()), 3)])
    assert (found, list(endings)) == ({}, ["breakthrough"])


@GAMES
def test_lua_plays_a_whole_game_through_wasmtime_and_onnx_runtime(bundles, name, program, package):
    folders = (Path(package(runtime).origin).parent for runtime in ("wasmtime", "onnxruntime"))
    libraries = [next(folder.rglob(f"*lib{folder.name}.*")) for folder in folders]
    command = [program("luajit"), ROOT / "examples/lua/play.lua", bundles / name, *libraries, "1"]
    *steps, end = (line.split("\t") for line in subprocess.check_output(command, text=True).splitlines())
    position = load_agent(bundles / name).game.start()
    for player, index, action, dice in steps:
        assert (player, action) == (position.player, position.action_name(int(index)).removesuffix("q"))
        position = position.play(int(index), json.loads(f"[{dice}]"))
    assert end == ["winner", position.outcome.winner or "none", position.outcome.reason]
