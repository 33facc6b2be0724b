"""The solved ending of bishop and knight, against python-chess's rules and the published figures."""

import random

import chess
import numpy as np
import pytest

from trono.agents import load_agent
from trono.envs import load_game
from trono.envs.chess.bishop_and_knight import NEVER, solve

CHESS = load_game("chess")
FAR_FROM_MATE = "8/8/7N/8/8/8/8/K1k1B3 w - - 0 1"


def moves_left(board):
    """With Black's bare king to move."""
    if not (board.bishops and board.knights):
        return NEVER
    pieces = (board.pieces(kind, chess.WHITE).pop() for kind in (chess.KING, chess.BISHOP, chess.KNIGHT))
    return int(solve()[(*pieces, board.king(chess.BLACK))])


def after_each_move(board):
    for move in board.legal_moves:
        after = board.copy()
        after.push(move)
        yield after


def test_the_longest_mate_takes_the_33_moves_that_endgame_tables_give():
    table = solve()
    assert table[table != NEVER].max() == 33


def test_each_distance_follows_from_those_after_the_moves_that_python_chess_allows():
    rng = random.Random(0)
    table = solve()
    placements = [rng.sample(range(64), 4) for _ in range(200)]
    for distance in (0, 1, 2, 10, 33):
        placements += rng.sample(np.argwhere(table == distance).tolist(), 30)
    seen = set()
    for squares in placements:
        board = chess.Board(None)
        board.set_piece_map(dict(zip(squares, map(chess.Piece.from_symbol, "KBNk"), strict=True)))
        board.turn = chess.BLACK
        if board.was_into_check():
            continue
        by_reply = [
            min(map(moves_left, after_each_move(reply)), default=NEVER) for reply in after_each_move(board)
        ]
        expected = min(1 + max(by_reply, default=NEVER), NEVER)
        assert moves_left(board) == (0 if board.is_checkmate() else expected), board.fen()
        seen.add(moves_left(board))
    assert {0, 1, 28, 33, NEVER} <= seen


@pytest.mark.parametrize("fen", [FAR_FROM_MATE, chess.Board(FAR_FROM_MATE).mirror().fen()])
def test_a_search_against_the_clock_mates_with_either_colour(fen):
    champion = load_agent("champion", CHESS)
    position = CHESS.parse(fen)
    board = chess.Board(fen)
    while not board.is_game_over(claim_draw=True):
        attacks = len(board.move_stack) % 2 == 0
        action = champion.think(position, **({"seconds": 0.001} if attacks else {"nodes": 2000}))
        position = position.play(action)
        board.push_uci(action)
    assert board.is_checkmate()
    assert len(board.move_stack) <= 2 * 33 - 1


@pytest.mark.parametrize(
    "fen",
    [
        chess.STARTING_FEN,
        FAR_FROM_MATE.replace(" w ", " b "),
        FAR_FROM_MATE.replace("8/8/7N", "8/p7/7N"),
        "K7/8/8/8/8/8/6kB/7N w - - 99 90",
    ],
)
def test_nothing_is_said_of_other_positions_or_of_one_that_is_about_to_be_drawn(fen):
    assert CHESS.fastest_wins(CHESS.parse(fen).state) == []
