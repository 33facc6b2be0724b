"""UCI against other people's programs: python-chess as the client, and Stockfish as the opponent."""

import os
import shutil
import subprocess
import sys
import time

import chess
import chess.engine
import psutil
import pytest

from trono.agents import load_agent
from trono.agents.loading import checkpoint_path
from trono.arena import match
from trono.envs import load_game
from trono.frontends.engine.loading import load_for_engine
from trono.runtime import AgentError

LIMITS = [
    chess.engine.Limit(time=0.01),
    chess.engine.Limit(nodes=8),
    chess.engine.Limit(white_clock=0.5, black_clock=0.5, white_inc=0.01, black_inc=0.01, remaining_moves=40),
]


@pytest.fixture(scope="module")
def engine():
    command = [sys.executable, "-m", "trono", "engine", "search(nodes=8):random", "--game", "chess"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=180) as engine:
        yield engine
        engine.quit()
        assert engine.returncode.result() == 0


def test_python_chess_plays_a_game_under_each_kind_of_limit(engine):
    assert engine.id["name"].startswith("Trono")
    board = chess.Board()
    while not board.is_game_over() and board.ply() < 60:
        move = engine.play(board, LIMITS[board.ply() % len(LIMITS)]).move
        assert move in board.legal_moves
        board.push(move)


@pytest.mark.parametrize("move", ["e1g1", "e1c1", "b7a8q", "b7b8n", "e5d6"])
def test_castling_promotion_and_en_passant_are_spelt_alike(engine, move):
    board, move = chess.Board("r3k3/1P6/8/3pP3/8/8/8/R3K2R w KQq d6 0 9"), chess.Move.from_uci(move)
    assert engine.play(board, LIMITS[1], root_moves=[move]).move == move
    board.push(move)
    assert engine.play(board, LIMITS[1]).move in board.legal_moves


def test_an_infinite_analysis_ends_on_stop_with_a_score(engine):
    board = chess.Board("4k3/8/8/8/8/8/8/QQ2K3 b - - 0 1")
    with engine.analysis(board) as analysis:
        analysis.stop()
        assert analysis.wait().move in board.legal_moves
        assert analysis.info["score"].white().score() > 100


@pytest.mark.parametrize("fen", ["4k3/8/8/8/8/8/8/4K3 w - - 0 1", "4k3/8/8/8/8/8/8/R3K3 w - - 120 99"])
def test_it_plays_on_where_trono_would_call_a_draw(engine, fen):
    assert engine.play(chess.Board(fen), LIMITS[1]).move in chess.Board(fen).legal_moves


def test_the_champion_honours_each_limit_and_tells_its_line():
    command = [sys.executable, "-m", "trono", "engine", "champion", "--game", "chess"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300) as engine:
        engine.configure({"Hash": 1})
        board = chess.Board()
        info = engine.analyse(board, chess.engine.Limit(depth=7))
        assert (info["depth"], len(info["pv"]) > 3, abs(info["score"].relative.score()) < 200) == (
            7,
            True,
            True,
        )
        assert engine.analyse(board, chess.engine.Limit(nodes=12_345))["nodes"] == 12_345
        assert engine.analyse(board, chess.engine.Limit(time=0.2))["time"] >= 0.16
        for limit in LIMITS:
            board.push(engine.play(board, limit).move)
        with engine.analysis(board) as analysis:
            next(info for info in analysis if info.get("depth") == 9)
            analysis.stop()
            assert analysis.wait().move == analysis.info["pv"][0]
        for fen, moves in [("7k/8/8/8/8/8/R7/1R2K3 w - -", 2), ("7k/R7/8/8/8/8/8/1R2K3 b - -", -1)]:
            assert (
                engine.analyse(chess.Board(fen), chess.engine.Limit(mate=2))["score"].relative.mate() == moves
            )


@pytest.fixture
def champion():
    command = [sys.executable, "-m", "trono", "engine", "champion", "--game", "chess"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300) as engine:
        yield engine


def test_it_takes_lichess_bots_options_and_gives_several_lines_with_chances(champion):
    options = {
        "Move Overhead": 100,
        "Threads": 4,
        "Hash": 512,
        "SyzygyPath": "./syzygy/",
        "UCI_ShowWDL": True,
    }
    champion.configure(options)
    board = chess.Board("6k1/5ppp/8/3q4/4P3/8/PPP5/1K5R w - - 0 1")
    best, second, third = champion.analyse(board, chess.engine.Limit(depth=8), multipv=3)
    assert best["pv"][0].uci() == "e4d5"
    assert len({line["pv"][0] for line in (best, second, third)}) == 3
    assert best["score"].relative > second["score"].relative >= third["score"].relative
    assert best["wdl"].relative.wins > 900 > second["wdl"].relative.wins
    assert best["wdl"].relative.total() == 1000


@pytest.mark.parametrize(
    ("fen", "score"), [("R5k1/5ppp/8/8/8/8/8/4K3 b - -", "#-0"), ("7k/5Q2/8/8/8/8/8/4K3 b - -", "0")]
)
def test_a_finished_position_gets_a_score(champion, fen, score):
    assert str(champion.analyse(chess.Board(fen), chess.engine.Limit(depth=5))["score"].relative) == score


def test_it_ponders_on_the_reply_that_it_expects(champion):
    board = chess.Board()
    limit = chess.engine.Limit(white_clock=2, black_clock=2)
    process = psutil.Process(champion.transport.get_pid())
    for hits in True, False, True:
        played = champion.play(board, limit, ponder=True, info=chess.engine.INFO_PV, game="one")
        assert [played.move, played.ponder] == played.info["pv"][:2]
        spent = process.cpu_times().user
        while process.cpu_times().user < spent + 0.4:  # longer than its clock would let it think
            time.sleep(0.02)
        board.push(played.move)
        board.push(next(move for move in board.legal_moves if (move == played.ponder) == hits))
    assert champion.play(board, limit, info=chess.engine.INFO_BASIC, game="one").move in board.legal_moves


def test_one_file_is_the_engine_from_any_folder_and_needs_no_torch(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(checkpoint_path("champion", load_game("chess")), "it's é.safetensors")
    for _ in range(2):  # it may replace an earlier one
        assert cli("engine", "Mine=search(noise=0):it's é.safetensors", "--out", "my engine")[0] == 0
    scope = {"PYTHONPROFILEIMPORTTIME": "1", "HOME": "/nowhere"}
    typed = "uci\nisready\ngo nodes 3000\n"
    done = subprocess.run(
        tmp_path / "my engine", input=typed, capture_output=True, text=True, cwd=os.sep, env=scope
    )
    expected = load_agent("search(noise=0):champion", "chess").analyse(load_game("chess").start(), nodes=3000)
    assert done.stdout.startswith("id name Trono Mine\n")
    assert done.stdout.endswith("bestmove {} ponder {}\n".format(*expected.actions))
    assert "numba" in done.stderr
    assert "torch" not in done.stderr
    assert "Compiling" not in done.stderr


def test_that_file_replaces_no_other(cli, tmp_path):
    (notes := tmp_path / "notes").write_text("#!/bin/sh\n")
    status, _, error = cli("engine", "greedy", "--out", notes)
    assert (status, "would be lost" in error, notes.read_text()) == (2, True, "#!/bin/sh\n")


def test_a_damaged_cache_of_the_network_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("trono.frontends.engine.loading.cache_root", lambda: tmp_path)
    fresh = load_for_engine("champion", load_game("chess"), 0, "cpu", False).quantized()
    (cached,) = tmp_path.glob("networks/*")
    cached.write_bytes(cached.read_bytes()[:5000])
    for _ in range(2):
        found = load_for_engine("champion", load_game("chess"), 0, "cpu", False).quantized()
        assert [part.tobytes() for part in found] == [part.tobytes() for part in fresh]


def test_stockfish_beats_random_in_a_match_and_is_gone_afterwards(program):
    program("stockfish")
    result = match("engine(nodes=300,Hash=1):stockfish", "random", game="chess", games=4)
    assert result.score == 1
    assert "stockfish" not in [child.name() for child in psutil.Process().children()]


def test_stockfish_sees_the_repetition_that_fen_leaves_out(program):
    position = load_game("chess").parse("1n4k1/8/8/8/8/8/Q7/R3K3 b - - 0 1").play("g8h8")
    for move in ["e1e2", "b8c6", "e2e1", "c6b8", "e1e2", "b8c6", "e2e1"]:
        position = position.play(move)
    assert position.play("c6b8").outcome.reason == "threefold_repetition"
    with load_agent(f"engine(depth=8,Hash=1):{program('stockfish')}", "chess") as stockfish:
        assert stockfish.choose(position) == "c6b8"
        assert stockfish.choose(position.game.parse(str(position))) != "c6b8"


def test_stockfish_is_refused_for_throne_at_once(program):
    with pytest.raises(AgentError, match="does not speak tei"):
        load_agent(f"engine:{program('stockfish')}", "throne")
