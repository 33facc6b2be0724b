"""The searches in a bundle, beside Python's, and the engine that Node makes of them."""

import json
import time

import chess
import chess.engine
import pytest

from trono.agents import SearchAgent, load_agent
from trono.frontends.export.checking import played_states

pytestmark = pytest.mark.xdist_group("export")
MATE_IN_TWO = "7k/8/8/8/8/8/R7/1R2K3 w - - 0 1"


def test_alpha_beta_finds_exactly_pythons_lines(champion, script):
    agent = load_agent("champion", "chess").limited(nodes=3000, noise=0)
    states = played_states(load_agent("random", agent.game), 40, seed=3)
    code = f"""
        const search = (state) => bot.analyse(bot.game.position(state), {{ nodes: 3000, noise: 0 }});
        return Promise.all({states.tolist()}.map(search));
    """
    for state, found in zip(states, script(champion, code), strict=True):
        line = agent.analyse(agent.game.position(state))._asdict()
        assert found == {
            key: list(line[key]) if key == "actions" else pytest.approx(line[key]) for key in found
        }


def test_alpha_beta_leaves_its_callers_thread_free_and_can_be_stopped(champion, script):
    code = f"""
        const [start, stopper, depths] = [bot.game.start(), new AbortController(), []];
        const report = (line) => depths.push(line.depth);
        let ticks = 0;
        const timer = setInterval(() => depths.length > 2 && ++ticks === 3 && stopper.abort(), 1);
        const stopped = await bot.analyse(start, {{ seconds: Infinity, signal: stopper.signal, report }});
        clearInterval(timer);
        const errors = [{{ nodes: 0 }}, {{ seconds: "1" }}, {{ depth: 1.5 }}, {{ noise: -1 }}];
        return [
          stopped.depth === depths.at(-1), await bot.analyse("{MATE_IN_TWO}", {{ depth: 8 }}),
          await bot.choose(String(start), {{ legal: ["a2a3"] }}),
          (await bot.analyse(start, {{ seconds: 0.05 }})).depth,
          await Promise.all(errors.map((bad) => bot.choose(start, bad).catch((error) => error.message))),
        ];
    """
    stopped, mate, forced, depth, errors = script(champion, code)
    assert (stopped, mate["mate"], forced) == (True, 3, "a2a3")
    assert depth >= 1
    assert [error.split()[0] for error in errors] == ["nodes", "seconds", "depth", "noise"]


@pytest.mark.parametrize("name", ["throne", "chess"])
def test_tree_search_finds_what_pythons_does(bundles, script, name):
    agent = SearchAgent(load_agent(bundles / name), nodes=60)
    states = played_states(load_agent("random", agent.game), 30, seed=3)
    code = f"""
        const found = [];
        for (const state of {states.tolist()}) {{
          found.push(await bot.analyse(bot.game.position(state), {{ nodes: 60 }}));
        }}
        return found;
    """
    ours, same = agent.search(states), 0
    for row, found in enumerate(script(bundles / name, code)):
        expected = [agent.game.action_name(states[row], ours.actions[row])], ours.nodes[row]
        same += (found["actions"], found["nodes"]) == expected and abs(
            found["value"] - ours.values[row]
        ) < 1e-4
    assert same >= 27  # the runtimes round differently, and a tie may fall either way


def test_tree_search_copes_with_a_round_that_finds_only_finished_games(bundles, script):
    code = 'return bot.analyse("4k3/8/8/8/8/8/8/K7 w 1 - - - 29", { nodes: 400, rules: { max_turns: 29 } })'
    assert script(bundles / "throne", code)["value"] < -0.9  # every action ends the last turn


def test_the_bot_needs_no_list_of_actions_and_takes_certain_wins_if_asked(bundles, script):
    near = "8/8/8/4K3/8/8/8/8 w 3 - - - 9"
    code = f"""
        const near = bot.game.parse("{near}"), rarest = {{ random: () => 0 }};
        const refused = (...query) => bot.choose(...query).catch((error) => error.message);
        const {{ loadBot }} = await import({json.dumps((bundles / "throne/bot.mjs").as_uri())});
        const model = fs.readFileSync({json.dumps(str(bundles / "throne/model.onnx"))});
        const old = await loadBot(await import("onnxruntime-web"), {{ manifest: bot.manifest, model }});
        return [
          await bot.choose(near, rarest), await bot.choose("{near}", {{ nodes: 5 }}),
          await bot.choose(near, {{ ...rarest, certainWins: true }}),
          await old.choose("{near}", {{ ...rarest, legal: near.legalActions() }}),
          await bot.choose(near, {{ legal: ["hold"], nodes: 5 }}),
          await refused("4K3/8/8/8/8/8/8/8 w 2 - - - 9"), await refused(near, {{ depth: 2 }}),
        ];
    """
    *actions, over, depth = script(bundles / "throne", code)
    assert actions == ["summon", "e5-e6", "e5-e6", "summon", "hold"]
    assert "the game is over" in over
    assert "for alpha-beta" in depth


def test_the_node_engine_speaks_uci_to_python_chess(champion, engine):
    with chess.engine.SimpleEngine.popen_uci(engine(champion), timeout=120) as player:
        assert (
            player.analyse(chess.Board(MATE_IN_TWO), chess.engine.Limit(depth=8))["score"].white().mate() == 2
        )
        board = chess.Board()
        for move in ["g1f3", "g8f6", "f3g1", "f6g8"] * 2:  # a draw that nobody has claimed
            board.push_uci(move)
        assert player.analyse(board, chess.engine.Limit(nodes=500))["nodes"] == 500
        only = [chess.Move.from_uci("h2h4")]
        assert player.play(board, chess.engine.Limit(time=0.01), root_moves=only).move == only[0]
        assert (
            player.play(board, chess.engine.Limit(white_clock=0.5, black_clock=0.5)).move in board.legal_moves
        )
        with player.analysis(board) as endless:
            time.sleep(0.2)
            endless.stop()
            assert endless.wait().move in board.legal_moves
