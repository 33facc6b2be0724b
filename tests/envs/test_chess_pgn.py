"""SAN, PGN and EPD, against python-chess and as other programs write them."""

import contextlib
import io
import random

import chess
import chess.pgn
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trono.envs import load_game
from trono.envs.presentation import PgnGame
from trono.runtime.errors import InputError

GAME = load_game("chess")
START = str(GAME.start())
SPANISH = ["e2e4", "e7e5", "g1f3", "b8c6", "f1b5", "a7a6", "e1g1"]
CLEAN = '[Event "Test"]\n[Result "1-0"]\n\n1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. O-O 1-0\n'
PROMOTING = "r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 20"


def read(text):
    return list(GAME.read_pgn(text))


def random_board(seed, fen=START, plies=120):
    board, rng = chess.Board(fen), random.Random(seed)
    while len(board.move_stack) < plies and any(board.legal_moves):
        board.push(rng.choice(list(board.legal_moves)))
    return board


@pytest.mark.parametrize(
    "fen",
    [
        PROMOTING,
        "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R b KQkq - 0 1",
        "1k6/8/8/8/4Q2Q/8/8/K6Q w - - 0 1",  # by file, by rank and by both
        "4k3/8/8/8/1b6/8/3N4/4K1N1 w - - 0 1",  # a pinned knight is no rival
        "6k1/5ppp/8/8/8/8/8/R3K3 w Q - 0 1",
    ],
)
def test_san_of_every_move(fen):
    position, board = GAME.parse(fen), chess.Board(fen)
    for move in board.legal_moves:
        assert position.san(move.uci()) == board.san(move)
        for spelling in (board.san(move), board.lan(move), move.uci()):
            assert position.parse_san(spelling) == move.uci()


@pytest.mark.parametrize(
    ("text", "move"),
    [("0-0-0", "e1c1"), ("b8Q", "b7b8q"), ("bxa8=n!?", "b7a8n"), ("exd6e.p.", "e5d6"), ("♖a2", "a1a2")],
)
def test_other_spellings(text, move):
    assert GAME.parse(PROMOTING).parse_san(text) == move


@pytest.mark.parametrize("text", ["b8", "d6", "Kg1", "e6=Q", "Nf3", "Ra9", ""])
def test_near_misses_are_not_guessed(text):
    with pytest.raises(InputError):
        GAME.parse(PROMOTING).parse_san(text)


@pytest.mark.parametrize("seed", range(6))
def test_games_pass_both_ways(seed):
    fen = [START, PROMOTING, PROMOTING.replace("w KQkq d6", "b KQkq -")][seed % 3]
    board = random_board(seed, fen)
    moves = [move.uci() for move in board.move_stack]
    (ours,) = read(str(chess.pgn.Game.from_board(board)))
    assert (ours.start, ours.actions) == (fen, moves)

    written = GAME.write_pgn(PgnGame({"White": "one"}, fen, moves))
    theirs = chess.pgn.read_game(io.StringIO(written))
    assert not theirs.errors
    assert theirs.end().board().fen() == board.fen()
    assert written.split("\n\n")[1].split()[:-1] == str(theirs.mainline_moves()).split()
    assert max(map(len, written.splitlines())) < 80


def test_export_form():
    game = PgnGame({"Round": "3", "Seed": "7"}, START, ["f2f3", "e7e5", "g2g4", "d8h4"])
    assert GAME.write_pgn(game) == (
        '[Event "?"]\n[Site "?"]\n[Date "????.??.??"]\n[Round "3"]\n[White "?"]\n[Black "?"]\n'
        '[Result "0-1"]\n[Seed "7"]\n\n1. f3 e5 2. g4 Qh4# 0-1\n\n'
    )


def test_awkward_tag_values_come_back():
    label = 'engine:"C:\\é x"] {1-0} \\'
    (game,) = read(GAME.write_pgn(PgnGame({"White": label, "Black": "a\nb"}, START, [])))
    assert (game.tags["White"], game.tags["Black"]) == (label, "a b")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  "),
        CLEAN.replace("Result", "RESULT").replace(" 1-0\n", ""),
        "1.e4 e5 2.Nf3 Nc6 3.Bb5 a6 4.0-0 1-0",
        "e4 e5 Nf3 Nc6 Bb5 a6 O-O 1-0",
        "1 e2-e4 e7-e5 2 Ng1-f3 Nb8-c6 3 Bf1-b5 a7-a6 4 O-O 1-0\x1a",
        '[Event "The "Big" one"][Variant "Standard"]1.e4! e5 2.Nf3 Nc6 3.Bb5 a6 4.O-O 1-0',
        "% escape\n{Intro} 1. e4 {[%clk 0:03:00] ; (\n\n[not a tag] 0-1} 1... e5 $1 2. Nf3 ; rest { of line\n"
        "(2. f4 {)} exf4 (2... d5 0-1) 3. -- Z0) 2. ... Nc6?! 3. Bb5 +/- a6 = 4. O-O 1-0 {White wins}",
    ],
)
def test_one_game_as_others_write_it(text):
    (game,) = read(text)
    assert (game.start, game.actions, game.tags["Result"]) == (START, SPANISH, "1-0")


def test_several_games_with_parts_missing():
    text = f'{CLEAN}\ufeff[Event "Bye"]\n\n[Event "Cut"]\n1. d4\n[Event "Next"] 1. c4 c5\n\n1. g3 ½-½ 1. b3 *'
    found = [(game.tags.get("Event"), len(game.actions), game.tags["Result"]) for game in read(text)]
    assert found == [
        ("Test", 7, "1-0"),
        ("Bye", 0, "*"),
        ("Cut", 1, "*"),
        ("Next", 2, "*"),
        (None, 1, "1/2-1/2"),
        (None, 1, "*"),
    ]
    assert read(" \n{only a comment}") == []


def test_a_game_goes_on_past_a_draw_that_nobody_claimed():
    (game,) = read("Nf3 Nf6 Ng1 Ng8 " * 3 + "e4 *")
    assert len(game.actions) == 13
    assert read(GAME.write_pgn(game))[0].actions == game.actions


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1. e4 e5\n2. Nf3 Ke6", "line 6: black's move 2: illegal move 'Ke6'"),
        ("1. Nf3 a6 2. d3 a5 3. Nd2", "white's move 3: 'Nd2' is ambiguous.*b1d2 or f3d2"),
        ("1. e4 Sf6", "black's move 1: 'Sf6' is not a move"),
        ("1. e4 Nf9", "black's move 1: 'Nf9' is not a move"),
        ("1. e4 -- 2. d4", "black's move 1: '--' is not a move"),
        ("1. f3 e5 2. g4 Qh4# 3. a3", "move 3.*the game is over"),
        ('[Variant "Chess960"] *', "'Chess960' is not standard chess"),
        ('[FEN "8/8/8/8/8/8/8/8 w - - 0 1"] *', "the tag FEN.*one white king"),
        pytest.param("e4 " * 20_001, "20000 plies", id="long"),
    ],
)
def test_errors_name_the_game_and_the_place(text, message):
    with pytest.raises(InputError, match=f"^game 2, .*{message}"):
        read(CLEAN + text)


@pytest.mark.parametrize(
    "text",
    [
        "1. e4 e5 2. Nf3 Black resigns 1-0",
        "1. e4 ) e5 *",
        "1) e4, e5, 2) Nf3+- Nc6!?N *",
        "1.e4\xa0e5 2.Nf3 <diagram> Nc6 [#] 3.Bb5= 1-0 (time)",
        "1. e4 {oh\n e5",
        "1. e4 (1. d4 d5",
        "1. e4 " + "(" * 5000,
        "[Event Test]\n\n1. e4 *",
        '[White "open"\n[Black "b"]\n\n1. e4 *',
        '[White "a"]\n[White "b"]\n\n1. e4 *',
        '[Result "1-0"]\n\n1. e4 0-1',
        '[Result "1-0"]\n\n1. e4 1-0\n1-0',
        '[SetUp "1"]\n[Variant "Classical"]\n\n1. e4 *',
        '[FEN "4k3/8/8/8/8/8/8/4K1N1 w - - 0 1"]\n\n1. Nf3 Kd7 *',
        "1. e4\n\n1. d4\n\n1. c4 c5",
    ],
    ids=lambda text: text[:30],
)
def test_odd_games_read_as_in_python_chess(text):
    file = io.StringIO(text)
    theirs = [
        ([move.uci() for move in game.mainline_moves()], game.headers["White"], game.headers["Result"])
        for game in iter(lambda: chess.pgn.read_game(file), None)
    ]
    assert [(g.actions, g.tags.get("White", "?"), g.tags["Result"]) for g in read(text)] == theirs


NOISE = [
    "{a (b} ",
    "$3 ",
    "!? ",
    "; c\n",
    "\n",
    "and ",
    "+- ",
    "=",
    ") ",
    ", ",
    "[%clk 0:01:02] ",
    "(?) ",
    "12... ",
]


@given(st.integers(0, 99), st.lists(st.tuples(st.integers(1, 30), st.sampled_from(NOISE)), max_size=6))
def test_noise_between_moves_changes_nothing_here_or_in_python_chess(seed, noises):
    board = random_board(seed, plies=20)
    words = [f"{word} " for word in chess.Board().variation_san(board.move_stack).split()]
    for place, noise in dict(noises).items():
        words[place % len(words)] += noise
    (ours,), theirs = read("".join(words)), chess.pgn.read_game(io.StringIO("".join(words)))
    assert (
        ours.actions
        == [move.uci() for move in theirs.mainline_moves()]
        == [m.uci() for m in board.move_stack]
    )


@pytest.mark.parametrize(
    ("line", "counters"),
    [
        ("", "0 1"),
        (";", "0 1"),
        (" 4 9", "4 9"),
        (" 0 0", "0 1"),
        (" 4 9 ;D1 20 ;D2 400", "4 9"),
        (' bm e4 d4; id "hmvc 3; x";', "0 1"),
        (' hmvc 7; c0 "a;b"; fmvn 12;\r\n', "7 12"),
    ],
)
def test_openings_are_fen_or_epd(line, counters):
    fields = START.removesuffix(" 0 1")
    assert str(GAME.parse_opening(fields + line)) == f"{fields} {counters}"


@pytest.mark.parametrize(("line", "message"), [(" hmvc x;", "halfmove clock"), (" 4", "6 fields")])
def test_bad_openings(line, message):
    with pytest.raises(InputError, match=message):
        GAME.parse_opening(START.removesuffix(" 0 1") + line)


WORDS = [*CLEAN.split(), *START.split(), *'[]{}()"\\;%$*.\n', "[FEN", "e8=Q", "hmvc", "\x00", "²"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=20), st.sampled_from(["", " "]))
def test_only_our_errors_come_out(words, glue):
    text = glue.join(words)
    # Whatever is accepted must be sound to python-chess too.
    with contextlib.suppress(InputError):
        move = GAME.start().parse_san(text)
        assert move in GAME.start().legal_actions()
    with contextlib.suppress(InputError):
        position = GAME.parse_opening(text)
        assert chess.Board(str(position)).is_valid()
    with contextlib.suppress(InputError):
        for game in read(text):
            board = chess.Board(game.start)
            assert [board.push_uci(move).uci() for move in game.actions] == game.actions
