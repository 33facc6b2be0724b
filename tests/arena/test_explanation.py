import json

import chess
import numpy as np
import pytest

from trono.agents import load_agent, solve
from trono.arena import explain
from trono.envs import load_game

SIEGE = "4q3/4K3/8/8/8/8/8/8 w 2 - - - 1"
STORM = "3qr3/3p1n2/4K3/3Q1N2/8/8/4P3/8 w 3 - - - 1"


def test_a_solution_gives_the_odds_that_the_dice_give_by_hand():
    position = load_game("throne", white_army="K", black_army="Q", max_turns=1).parse(SIEGE)
    found = explain(position, solve(position))
    # The king's 6 beats the queen's 5 with 21 of 36 rolls, and then it has one action left, to step in.
    assert found.actions[0] == ("e7xe8", 1, pytest.approx(2 * 21 / 36 - 1))
    assert [one.value for one in found.actions[1:]] == [-1] * 4
    assert [(step.side, step.action) for step in found.line] == [("white", "e7xe8"), ("white", "e7-e8")]
    assert found.value == pytest.approx(1 / 6)


def test_a_pieces_worth_is_what_its_side_loses_without_it(throne):
    champion = load_agent("champion")
    found = explain(throne.parse(STORM), champion)
    worths = {piece.square: piece.worth for piece in found.pieces}
    assert len(worths) == 8
    texts = STORM, STORM.replace("3qr3", "3q4")
    before, after = champion.values(np.array([throne.parse(text).state for text in texts]))
    assert worths["e8"] == pytest.approx(after - before, abs=1e-5)
    assert worths["e8"] > 0.1


def test_chess_gets_a_searched_line_that_python_chess_ends_in_mate():
    fen = "7k/8/8/8/8/8/R7/1R2K3 w - - 0 1"
    found = explain(load_game("chess").parse(fen), load_agent("champion", "chess"))
    board = chess.Board(fen)
    assert {one.action for one in found.actions} == {move.uci() for move in board.legal_moves}
    for step in found.line:
        board.push_uci(step.action)
    assert board.is_checkmate()
    assert len(found.line) == 3
    assert [piece.worth for piece in found.pieces if piece.piece in "Kk"] == [None, None]


def test_a_rook_that_may_castle_has_a_worth_too():
    found = explain(load_game("chess").start(), load_agent("search(nodes=100):champion", "chess"))
    worths = {piece.square: piece.worth for piece in found.pieces}
    assert worths["d1"] > worths["a1"] > worths["a2"]


@pytest.mark.parametrize(
    "agent", ["champion", "top:champion", "search(nodes=50):champion", "greedy", "random"]
)
def test_any_agent_gives_every_action_with_the_best_first(cli, throne, agent):
    told = json.loads(cli("explain", STORM, "--agent", agent, "--json").out)
    rows = told["actions"]
    assert sorted(row["action"] for row in rows) == sorted(throne.parse(STORM).legal_actions())
    assert sum(row["probability"] for row in rows) == pytest.approx(1, abs=1e-4)
    assert told["line"][0]["action"] == rows[0]["action"]
    if not agent.startswith("search"):
        assert rows[0]["value"] == pytest.approx(max(row["value"] for row in rows), abs=1e-6)


@pytest.mark.parametrize(
    ("game", "has_values"),
    [("open_spiel:tic_tac_toe", True), ("open_spiel:phantom_ttt", False), ("py:examples/pig.py:Pig", True)],
)
def test_other_games(cli, package, game, has_values):
    package("pyspiel")
    told = json.loads(cli("explain", "start", "--game", game, "--json").out)
    assert {row["value"] is not None for row in told["actions"]} == {has_values}
    assert bool(told["line"]) == has_values
    assert "probability" in cli("explain", "start", "--game", game).out


def test_a_finished_game_is_refused(cli):
    assert "the game is over" in cli("explain", "4K3/8/8/8/8/8/8/8 w 2 - - - 1").err
