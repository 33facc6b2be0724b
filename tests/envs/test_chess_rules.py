"""Chess's rules, FEN, action indices and observation."""

import contextlib
import runpy
from pathlib import Path

import chess
import numpy as np
import pettingzoo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trono.envs import load_game
from trono.runtime.errors import IllegalActionError, InputError

CHECKS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "chess_rules.py"))
GAME = load_game("chess")
START = str(GAME.start())
CASTLES = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1"
KNIGHTS_OUT_AND_BACK = "g1f3 g8f6 f3g1 f6g8 "


def play(moves, fen=START):
    position = GAME.parse(fen)
    for move in moves.split():
        position = position.play(move)
    return position


def planes(position, side=None):
    return dict(zip(GAME.encoding.names, position.observation(side).transpose(2, 0, 1), strict=True))


@pytest.mark.parametrize("name", CHECKS["PERFT"])
def test_perft(name):
    fen, counts = CHECKS["PERFT"][name]
    assert CHECKS["perft"](GAME, GAME.parse(fen).state[None], 4) == counts[3]


def test_random_games_beside_python_chess():
    rng = np.random.default_rng(0)
    starts = [*(fen for fen, _ in CHECKS["PERFT"].values()), *["7k/8/5K2/8/8/8/8/1Q4Q1 w - - 0 1"] * 10]
    starts += ["k7/8/8/p1p1p1p1/P1P1P1P1/8/8/K7 w - - 0 1"] * 6
    endings = {CHECKS["play_beside"](GAME.parse(fen), rng)[0] for fen in starts}
    assert endings == set(GAME.endings)


def test_the_most_moves_that_a_position_has():
    assert len(GAME.parse("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1").legal_actions()) == 218


@pytest.mark.parametrize(
    ("board", "castlings"),
    [
        ("4k3/8/8/8/8/8/8/R3K2R", {"e1g1", "e1c1"}),
        ("1k2r3/8/8/8/8/8/8/R3K2R", set()),  # out of check
        ("3rkr2/8/8/8/8/8/8/R3K2R", set()),  # through check
        ("2r1k1r1/8/8/8/8/8/8/R3K2R", set()),  # into check
        ("1r2k2r/8/8/8/8/8/8/R3K2R", {"e1g1", "e1c1"}),  # the rook may be attacked, and so may b1
        ("4k3/8/8/8/8/8/8/RN2K2R", {"e1g1"}),
    ],
)
def test_when_castling_is_legal(board, castlings):
    assert set(GAME.parse(f"{board} w KQ - 0 1").legal_actions()) & {"e1g1", "e1c1"} == castlings


@pytest.mark.parametrize(
    ("fen", "moves", "after"),
    [
        (CASTLES, "e1g1 e8c8", "2kr3r/8/8/8/8/8/8/R4RK1 w - - 2 2"),
        (CASTLES, "a1a8", "R3k2r/8/8/8/8/8/8/4K2R b Kk - 0 1"),
        (CASTLES, "h1h2 e8e7 h2h1", "r6r/4k3/8/8/8/8/8/R3K2R b Q - 3 2"),
        ("4k3/3p4/8/4P3/8/8/8/4K3 b - - 5 1", "d7d5", "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2"),
        ("4k3/3p4/8/4P3/8/8/8/4K3 b - - 5 1", "d7d5 e5d6", "4k3/8/3P4/8/8/8/8/4K3 b - - 0 2"),
        (
            "4k3/3p4/8/K3P2r/8/8/8/8 b - - 0 1",
            "d7d5",
            "4k3/8/8/K2pP2r/8/8/8/8 w - - 0 2",
        ),  # both pawns shield
        *(
            ("4k3/8/8/8/8/8/p7/1R2K3 b - - 0 1", f"a2b1{k}", f"4k3/8/8/8/8/8/8/1{k}2K3 w - - 0 2")
            for k in "qrbn"
        ),
    ],
)
def test_special_moves(fen, moves, after):
    assert str(play(moves, fen)) == after


@pytest.mark.parametrize(
    ("fen", "moves", "outcome"),
    [
        (START, "f2f3 e7e5 g2g4 d8h4", ("black", "checkmate")),
        ("7k/8/8/8/8/8/8/K5Q1 w - - 0 1", "g1g6", (None, "stalemate")),
        ("7k/8/6K1/8/8/8/8/R7 w - - 98 80", "a1a2", None),
        ("7k/8/6K1/8/8/8/8/R7 w - - 99 80", "a1a2", (None, "fifty_moves")),
        ("7k/8/6K1/8/8/8/8/R7 w - - 99 80", "a1a8", ("white", "checkmate")),
        ("7k/8/8/8/8/8/8/KN6 w - - 0 1", "", (None, "insufficient_material")),
        ("2b4k/8/8/8/8/8/8/KB1B4 w - - 0 1", "", (None, "insufficient_material")),
        ("1b5k/8/8/8/8/8/8/KB6 w - - 0 1", "", None),
        ("1n5k/8/8/8/8/8/8/KB6 w - - 0 1", "", None),
        ("7k/8/8/8/8/8/8/KNN5 w - - 0 1", "", None),
        (START, KNIGHTS_OUT_AND_BACK * 2, (None, "threefold_repetition")),
    ],
)
def test_endings(fen, moves, outcome):
    position = play(moves, fen)
    assert position.outcome == outcome
    assert bool(position.legal_actions()) == (outcome is None)


@pytest.mark.parametrize(
    ("fen", "moves", "repetitions"),
    [
        (START, KNIGHTS_OUT_AND_BACK, 1),
        (CASTLES, "h1h2 h8h7 h2h1 h7h8", 0),  # rights were lost
        (START, "e2e4 g8f6 g1f3 f6g8 f3g1", 1),  # no capture en passant was possible
        (START, "e2e4 a7a6 e4e5 d7d5 " + KNIGHTS_OUT_AND_BACK, 0),  # one was
        ("7k/8/8/8/8/8/8/KR6 w - - 0 1", "b1b2 h8g8 b2b3 g8h8 b3b1", 0),  # the other side is to move
        ("7k/8/8/8/8/8/8/KRR5 w - - 0 1", "b1b2 h8g8 c1b1 g8h8 b2c2 h8g8 c2c1 g8h8", 1),  # two rooks swap
        ("7k/8/8/8/8/8/8/KRQ5 w - - 0 1", "b1b2 h8g8 c1b1 g8h8 b2c2 h8g8 c2c1 g8h8", 0),  # a rook and a queen
        ("7k/8/8/1R6/8/3r4/8/K7 w - - 0 1", "b5b3 d3d5 b3d3 d5b5", 0),  # rooks of two colours
    ],
)
def test_which_positions_are_the_same(fen, moves, repetitions):
    assert play(moves, fen).repetitions == repetitions


def test_a_pawn_move_leaves_no_stale_history():
    position = play(KNIGHTS_OUT_AND_BACK + "e2e4")
    assert position == GAME.parse(str(position))


def test_history_rebuilds_the_state():
    position = play("e2e4 g8f6 g1f3 f6g8 f3g1 b8c6")
    fen, moves = GAME.history(position.state)
    assert (fen, len(moves)) == (str(play("e2e4")), 5)
    assert play(" ".join(moves), fen) == position != GAME.parse(str(position))


def test_play_goes_on_through_draws_but_not_through_mate():
    position, board = GAME.start(), chess.Board()
    for move in (KNIGHTS_OUT_AND_BACK * 30).split():
        position = GAME.position(GAME.reopen(position.state[None])[0]).play(move)
        board.push_uci(move)
    assert (str(position), position.outcome.reason) == (board.fen(), "fifty_moves")
    assert len(GAME.history(position.state)[1]) == 100
    stuck = np.array(
        [
            play("f2f3 e7e5 g2g4 d8h4").state,
            GAME.parse("k7/8/1K6/8/8/8/8/8 w - - 0 1").state,
            GAME.parse("k7/2K5/8/8/3B4/8/8/8 b - - 0 1").state,  # stalemate as well
        ]
    )
    assert GAME.finished(GAME.reopen(stuck)).tolist() == [True, False, True]
    assert GAME.finished(stuck).all()


def test_action_indices_are_pettingzoos():
    source = Path(pettingzoo.__file__).parent / "classic" / "chess" / "chess_utils.py"
    theirs = runpy.run_path(str(source))  # importing its package would need pygame
    assert (len(GAME.actions), GAME.start().action_index("e2e4")) == (4672, 2421)
    for index, name in enumerate(GAME.actions.names[0]):
        if name:
            theirs["make_move_mapping"](name)
            assert theirs["moves_to_actions"][name] == index
    for fen in ("r3k2r/1P6/8/8/8/8/1p6/R1N1K2R w KQkq - 0 1", "r3k2r/1P6/8/8/8/8/1p6/R1N1K2R b KQkq - 0 1"):
        position, board = GAME.parse(fen), chess.Board(fen)
        assert position.legal_indices() == sorted(theirs["legal_moves"](board))
        for index in position.legal_indices():
            assert position.action_name(index) == theirs["action_to_move"](board, index, not board.turn).uci()


@pytest.mark.parametrize("move", ["a7a8", "h7h8q", "h7h8n", "a7a8k", "a7a8qq", "a7a8nq", "e1e3", "O-O", ""])
def test_only_a_pawn_promotes_and_it_must(move):
    with pytest.raises(IllegalActionError, match=f"illegal action '{move}'"):
        GAME.parse("8/P6R/8/4k3/8/8/8/4K3 w - - 0 1").play(move)


def test_the_observation_shows_all_that_the_rules_read():
    position = play("e2e4 d7d5 e4d5 e8d7 h2h4 a7a6 h1h3 c7c5")
    white, black = planes(position), planes(position, "black")
    assert white["own_rook"][2, 7] == black["enemy_rook"][5, 7] == 1
    assert np.argwhere(white["en_passant"]).tolist() == [[5, 2]]
    everywhere = {name: plane[0, 0] for name, plane in white.items() if plane.all()}
    assert everywhere == {"own_turn": 1, "own_queenside_castling": 1, "enemy_pawn_captured": 1 / 8}
    everywhere = {name: plane[0, 0] for name, plane in black.items() if plane.all()}
    assert everywhere == {"is_black": 1, "enemy_queenside_castling": 1, "own_pawn_captured": 1 / 8}
    again = planes(play(KNIGHTS_OUT_AND_BACK))
    assert (again["repetitions"][0, 0], again["halfmove_clock"][0, 0]) == pytest.approx((0.5, 0.04))


def test_a_promoted_pawn_is_not_a_captured_one():
    position = play("b7a8q", "rnbqkbnr/pP2pppp/8/8/8/8/PPPP1PPP/RNBQKBNR w KQkq - 0 5")
    assert (position.captured("white"), position.captured("black")) == ("", "rppp")


@pytest.mark.parametrize(
    ("fen", "message"),
    [
        ("", "6 fields"),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0", "6 fields"),
        ("4k3/8/8/8/8/8/4K3 w - - 0 1", "board needs 8 ranks"),
        ("4k3/8/8/8/8/8/8/4K4 w - - 0 1", "rank 1 has 9 squares"),
        ("4k3/8/8/44/8/8/8/4K3 w - - 0 1", "two digits"),
        ("4k3/8/8/8/8/8/8/4X3 w - - 0 1", "'X'"),
        ("8/8/8/8/8/8/8/4K3 w - - 0 1", "one black king"),
        ("4k2P/8/8/8/8/8/8/4K3 w - - 0 1", "pawn on h8"),
        ("4k3/8/8/8/8/8/PPPPPPPP/QQ2K3 w - - 0 1", "more than 8 white pawns"),
        ("4k3/8/8/8/8/8/8/K3R3 w - - 0 1", "black king in check"),
        ("8/8/8/8/8/8/8/Kk6 w - - 0 1", "in check"),
        ("4k3/8/8/8/8/8/8/4K3 x - - 0 1", "side to move"),
        ("4k3/8/8/8/8/8/8/4K2R w KK - 0 1", "castling rights"),
        ("4k3/8/8/8/8/8/8/4K2R w Q - 0 1", "castling right Q needs .* a1"),
        ("4k3/8/8/8/8/8/8/4K3 w - e3 0 1", "en passant square .* rank 6"),
        ("4k3/8/8/8/8/8/8/4K3 w - d6 0 1", "no pawn has just passed"),
        ("4k3/8/8/8/8/8/8/4K3 w - - -1 1", "halfmove clock"),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0 0", "fullmove number"),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0 40000", "fullmove number"),
    ],
)
def test_a_bad_fen_names_its_field(fen, message):
    with pytest.raises(InputError, match=message):
        GAME.parse(fen)


def test_fen_as_other_programs_write_it():
    assert GAME.parse(" " + START.replace("KQkq - 0 1", "kqKQ  -\r\n")) == GAME.start()
    assert GAME.parse(str(play("e2e4")).replace(" - ", " e3 ")) == play("e2e4")


@settings(max_examples=300)
@given(
    st.integers(0, 70), st.integers(0, 2), st.text("kKqQpPrR/18 -wbe36²", max_size=2) | st.text(max_size=2)
)
def test_a_damaged_fen_is_refused_or_agrees_with_python_chess(place, length, insert):
    fen = CHECKS["PERFT"]["kiwipete"][0]
    text = fen[:place] + insert + fen[place + length :]
    with contextlib.suppress(InputError):
        position = GAME.parse(text)
        assert set(position.legal_actions()) == {move.uci() for move in chess.Board(text).legal_moves}
