"""The engine and the frontend that the Node example makes of a bundle."""

import shlex
import subprocess
import sys

import pytest

from trono.agents import load_agent
from trono.arena import match
from trono.envs import load_game
from trono.frontends.engine.commands import parse_step

pytestmark = pytest.mark.xdist_group("export")


@pytest.mark.parametrize(
    ("name", "rules"), [("throne", {"max_turns": 40, "counterattack": True}), ("chess", {})]
)
def test_the_node_engine_plays_a_repeatable_match(bundles, engine, name, rules):
    game = load_game(name, **rules)
    with load_agent(f"engine:{shlex.join(engine(bundles / name))}", game) as player:
        first, again = (match(player, "random", game=game, games=2) for _ in range(2))
    # The engine's seed follows its command, and so the folder's name: a game may be short by chance.
    endings = first.to_json()["endings"]
    assert sum(endings.get(ending, 0) for ending in game.endings) == 2  # neither is a forfeit
    assert first.pairs.tobytes() == again.pairs.tobytes()


@pytest.mark.parametrize(
    "typed",
    [
        "position fen 7k/R7/8/8/8/8/8/1R2K3 w - - 0 0\ngo depth 200",
        "setoption name SEED value 3\nposition fen 7k/R7/8/8/8/8/8/1R2K3 w - - 0 1\ngo nodes 0",
    ],
)
def test_the_node_engine_takes_what_chess_programs_send(champion, engine, typed):
    said = subprocess.check_output(engine(champion), input=f"{typed}\n", text=True, timeout=60)
    assert "error" not in said
    assert said.endswith("bestmove b1b8\n")


def test_the_node_engine_hears_stop_behind_another_command(champion, engine):
    said = subprocess.check_output(
        engine(champion), input="go depth 90\nucinewgame\nstop\n", text=True, timeout=60
    )
    assert "bestmove" in said


@pytest.mark.parametrize("referee", ["trono", "node"])
def test_the_node_frontend_plays_a_whole_game_with_an_engine_as_referee(bundles, node, engine, referee):
    command = [sys.executable, "-m", "trono", "engine", "random"]
    command = engine(bundles / "throne") if referee == "node" else command
    *steps, end = node("play.mjs", bundles / "throne", *command).splitlines()
    position = load_game("throne", max_turns=30).start()
    for player, step in map(str.split, steps):
        assert player == position.player
        position = position.play(*parse_step(step))
    assert end == f"winner {position.outcome.winner} reason {position.outcome.reason} fen {position}"
