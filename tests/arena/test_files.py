"""Files as users have them, and outputs that must spare them."""

import contextlib
import errno
import io
import json
import os
import tracemalloc
import warnings
from pathlib import Path

import chess.pgn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trono.arena import match, rate, read_records
from trono.arena.games import books, referee
from trono.arena.records.files import list_games, read_entries
from trono.arena.records.writer import RecordWriter
from trono.envs import load_game
from trono.runtime import InputError, TronoError, TronoWarning, text

CHESS = load_game("chess")
LINES = (Path(__file__).parents[1] / "samples" / "records-v1.jsonl").read_text()
REAL = '[Event "Club"]\n[White "Müller"]\n[Black "Peña"]\n[Result "0-1"]\n\n1. f3 {é} e5 2. g4 Qh4# 0-1\n\n'
ODD = REAL + '[Variant "Crazyhouse"]\n\n1. e4 *\n\n1. d4 -- 2. c4 *\n\n1. c4 1-0\n1-0\n'
QUICK = "greedy", "random", "--games", 2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "cp1252"])
@pytest.mark.parametrize("block", [6, 64, text.BLOCK])
def test_bytes_and_files_read_alike_wherever_their_blocks_end(monkeypatch, encoding, block):
    monkeypatch.setattr(text, "BLOCK", block)
    content = (REAL * 3).replace("\n", "\r\n").encode(encoding)
    Path("a.pgn").write_bytes(content)
    entries = list(list_games(content))
    assert [(entry.white, entry.black, entry.result) for entry in entries] == [("Müller", "Peña", "0-1")] * 3
    assert [entry.read() for entry in entries] == list(read_records("a.pgn"))
    assert [entry.written.line for entry in entries] == [1, 8, 15]
    assert [entry.result for entry in list_games(LINES.encode(encoding))] == ["1-0", "0-1", "*"]


@pytest.mark.parametrize("stray", [b"\xe9", b"\x93", b"\x81", b"\xff\xfe"])
def test_a_stray_byte_garbles_nothing_else(stray):
    game = '[White "Réti"]\n[Black "丁立人"]\n\n1. e4 *\n\n'.encode()
    content = game * 3 + b'[White "Pe\xf1a"]\n\n1. d4 {' + stray + b"} *\n\n" + game * 9000
    names = {(entry.white, entry.black) for entry in list_games(content)}
    assert names == {("Réti", "丁立人"), ("Peña", "?")}


def test_listing_plays_no_move_and_finds_no_game_in_other_text():
    (entry,) = list_games(b'[White "x"]\n\n1. e5 *', "mine")
    with pytest.raises(InputError, match=r"mine, game 1, line 3: .*e5"):
        entry.read()
    assert [list(list_games(content)) for content in (b"", b"1 2 3 4", b"some notes\n1-0")] == [[]] * 3


def test_odd_games_are_skipped_and_keep_their_numbers(cli):
    Path("a.pgn").write_text(ODD, "utf-8")
    with pytest.warns(
        TronoWarning, match="skipped 2 of 4 games; the first is a.pgn, game 2, line 8: the variant"
    ):
        assert json.loads(cli("replay", "a.pgn", "--check", "--json").out)["games"] == 2
    Path("a.pgn").write_text(ODD + "1. e4 Ke7 *", "utf-8")
    with pytest.warns(TronoWarning, match="skipped 3 of 5"):
        assert "Game 4: ? (White)" in cli("replay", "a.pgn", "--number", 4).out
    assert "Crazyhouse" in cli("replay", "a.pgn", "--number", 2).err
    status, _, err = cli("replay", "a.pgn", "--check")
    assert (status, "game 5, line 16" in err) == (2, True)
    Path("a.jsonl").write_text(LINES.replace('"summon"', '"hold"', 1) + "{oh\n" + LINES)
    with pytest.warns(TronoWarning, match="skipped 2 of 7 games; the first is a.jsonl, line 1: action"):
        assert len(list(read_records("a.jsonl", strict=False))) == 5


@pytest.mark.parametrize(
    ("written", "doubt"),
    [
        ('[Result "1-0"]\n1. e4 0-1\n\n', "the moves end with 0-1, but the tag Result says 1-0"),
        ("1. e4 {oh\n\n", "a comment is never closed"),
        ("1. e4 (1. d4\n\n", "a variation is never closed"),
        ('[White "a"]\n[Black b]\n1. e4 *\n\n', "Black b' does not read"),
    ],
)
def test_a_doubtful_game_is_named_and_spares_the_next(written, doubt):
    Path("a.pgn").write_text(written + REAL, "utf-8")
    with pytest.warns(TronoWarning, match=f"game 1: .*{doubt}"):
        assert [len(record.actions) for record in read_records("a.pgn")] == [1, 4]


@pytest.mark.filterwarnings("ignore::trono.runtime.TronoWarning")
@pytest.mark.parametrize("name", ["a.jsonl", "a.pgn"])
def test_wherever_a_writer_is_killed_the_whole_games_stay(name):
    Path("book.epd").write_text("7k/8/5K2/8/8/8/8/6Q1 w - -")
    match("greedy", "greedy", game="chess", games=4, openings="book.epd", record=name)
    content, records = Path(name).read_bytes(), list(read_records(name))
    last = content.rindex(b"[Event" if name == "a.pgn" else b'{"version')
    for size in range(last + 1, len(content.rstrip()), 5):
        Path(name).write_bytes(content[:size])
        assert list(read_records(name)) == records[:3]
        RecordWriter(name, CHESS, append=True).write(records[3:])
        assert Path(name).read_bytes() == content


def test_a_half_written_game_gets_a_warning():
    Path("a.jsonl").write_text(LINES + LINES[:70] + "\0\0")
    with pytest.warns(TronoWarning, match="skipped 1 of 4 games.*line 4: the file ends in the middle"):
        assert len(list(read_records("a.jsonl"))) == 3


def test_two_tournaments_on_one_ladder_record_each_game_once(monkeypatch):
    play, settings = referee.play, {"games": 6, "ladder": "ladder.db", "record": "a.jsonl"}

    def overtaken(task):
        monkeypatch.setattr(referee, "play", play)
        rate(["greedy", "random"], **settings | {"games": 4})
        return play(task)

    monkeypatch.setattr(referee, "play", overtaken)
    rate(["greedy", "random"], **settings)
    records = list(read_records("a.jsonl"))
    assert len(records) == len(set(records)) == rate(ladder="ladder.db").games == 6


def test_two_matches_cannot_write_one_record(throne):
    with RecordWriter("a.jsonl", throne).reserved(), pytest.raises(InputError, match="another command"):
        match("greedy", "random", games=2, record="a.jsonl")


@pytest.mark.parametrize(
    "command",
    [
        ("rate", *QUICK, "--pgn", "out.pgn"),
        ("rate", *QUICK, "--csv", "out.csv"),
        ("rate", *QUICK, "--ladder", "ladder.db", "--record", "out.jsonl"),
        ("match", *QUICK, "--report", "out.html"),
        ("match", *QUICK, "--record", "out.jsonl"),
        ("match", *QUICK, "--game", "chess", "--record", "out.pgn"),
        ("replay", "short.pgn", "--gif", "out.gif"),
    ],
    ids=lambda command: command[0] + command[-2] + command[-1],
)
def test_an_output_replaces_its_own_kind_and_nothing_else(cli, command):
    Path("short.pgn").write_text("1. e4 *")
    out, unnamed = Path(command[-1]), f"{chess.pgn.read_game(io.StringIO('1. e4 *'))}\n\n"
    for mine in (
        '[White "a"]\n[Black "b"]\n[Result "1-0"]\n\n1. d4 1-0\n',
        unnamed,
        '{"a": 1}',
        "GIF89a",
        "agent,elo\n",
    ):
        out.write_text(mine)
        status, _, err = cli(*command)
        assert (status, "as Trono wrote it" in err, out.read_text()) == (2, True, mine)
    out.write_text("")
    assert cli(*command).status == 0
    first = out.read_bytes()
    holds_games = "--record" in command and "--ladder" not in command
    assert cli(*command).status == (2 if holds_games else 0)
    assert out.read_bytes() == first or not holds_games
    if out.suffix in (".pgn", ".jsonl"):
        out.write_bytes(out.read_bytes() + REAL.encode())
        assert cli(*command).status == 2
    out.write_text("mine")
    Path("ladder.db").unlink(missing_ok=True)
    assert cli(*command, "--force").status == 0
    assert out.read_bytes()[:8] == first[:8]


def test_ratings_that_a_spreadsheet_has_saved_are_the_users(cli):
    assert cli("rate", *QUICK, "--csv", "elo.csv").status == 0
    saved = Path("elo.csv").read_bytes().replace(b"False", b"FALSE").replace(b"True", b"TRUE")
    Path("elo.csv").write_bytes(saved)
    assert "would be lost" in cli("rate", *QUICK, "--csv", "elo.csv").err


def test_a_record_outlives_a_replacement_that_cannot_be_written(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    match("greedy", "random", games=2, record="games.jsonl")
    before = Path("games.jsonl").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TronoError, match="No space left"):
        match("random", "random", games=2, record="games.jsonl", force=True)
    assert (Path("games.jsonl").read_bytes(), os.listdir()) == (before, ["games.jsonl"])


def test_an_endless_game_is_passed_over_unread():
    content = ("1. " + "Nf3 Nf6 Ng1 Ng8 " * 250_000 + "*\n\n" + REAL).encode()
    tracemalloc.start()
    endless, sound = list_games(content)
    with pytest.raises(InputError, match="20000 plies at most"):
        endless.read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(content)
    assert (sound.read().white, sound.written.moves) == ("Müller", [])


def test_an_output_goes_through_a_link_or_to_a_device(cli):
    os.symlink("real.csv", "link.csv")
    os.symlink(os.devnull, "nowhere")
    assert cli("rate", *QUICK, "--csv", "link.csv", "--record", "nowhere").status == 0
    assert (Path("link.csv").is_symlink(), Path("real.csv").read_text()[:5]) == (True, "agent")


def test_files_are_written_even_if_nobody_reads_the_output(monkeypatch):
    from trono.cli import app, rate

    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr(rate, "show", closed)
    with pytest.raises(BrokenPipeError):
        app(
            ["rate", "greedy", "random", "--games", "2", "--csv", "a.csv", "--pgn", "a.pgn"],
            standalone_mode=False,
        )
    assert Path("a.csv").stat().st_size > 0 < Path("a.pgn").stat().st_size


@pytest.mark.parametrize("name", ["book.pgn", "book.txt"])
def test_a_pgn_book_gives_the_positions_that_python_chess_reaches(name):
    book = '1. e4 c5 2. Nf3 *\n\n[FEN "4k3/8/8/8/8/8/4P3/4K3 b - - 0 9"]\n\n9... Kd7 1/2-1/2\n\n'
    book += "1. d4 {x} d5 (1... f5)\n\n"
    Path(name).write_text(book + "1. f3 e5 2. g4 Qh4# 0-1\n\n1. e5 *")
    with pytest.warns(TronoWarning, match="skipped 2 of 5 openings.*game 4: the game is already over"):
        found = books.read_openings(name, CHESS)
    file = io.StringIO(book)
    theirs = [game.end().board().fen() for game in iter(lambda: chess.pgn.read_game(file), None)]
    assert sorted(map(CHESS.format_state, found)) == sorted(theirs)


def test_a_vast_book_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(books, "MAX_OPENINGS", 20)
    monkeypatch.setattr(books, "SAMPLED_OPENINGS", 8)
    Path("book.epd").write_text("".join(f"4k3/8/8/8/8/8/8/R3K3 w - - 0 {n}\n" for n in range(1, 51)))
    with pytest.warns(TronoWarning, match="holds 50 openings; games start from 7 of them"):
        found = books.read_openings("book.epd", CHESS)
    assert [CHESS.position(state).fullmove_number for state in found] == list(range(1, 51, 8))


def test_each_opening_gets_its_score():
    won, open_ = "8/4K3/8/8/8/8/8/8 w 3 - - - 1", "8/8/8/8/8/8/4K3/8 b 3 - - - 2"
    Path("book.txt").write_text(f"{won}\nnonsense\n{open_}\n")
    with pytest.warns(TronoWarning, match="skipped 1 of 3 openings; the first is book.txt, line 2"):
        result = match("random", "greedy", games=42, openings="book.txt", record="a.jsonl")
    for row in result.to_json()["openings"]:
        records = [record for record in read_records("a.jsonl") if str(record.start) == row["opening"]]
        points = [getattr(record, record.result.winner) == "random" for record in records]
        assert (row["games"], row["score"]) == (len(points), sum(points) / len(points))
        assert row["low"] <= row["score"] < row["high"]
        assert row["opening"] in str(result)
    assert {row["opening"] for row in result.openings} == {won, open_}
    with pytest.warns(TronoWarning):
        balance = rate(["random", "greedy"], games=42, openings="book.txt").openings
    assert {r["opening"]: r["white_score"] for r in balance} == {
        r["opening"]: r["white_score"] for r in result.openings
    }


SEEDS = [
    ODD.encode(),
    ODD.encode("utf-16"),
    LINES.encode(),
    b'4k3/8/8/8/8/8/8/R3K3 w Q - bm Ra8; id "x";\n' * 3,
]


@given(
    st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.binary(max_size=3)))
)
def test_only_our_own_errors_come_out_of_damaged_files(content, edits):
    for place, length, new in edits:
        content = content[:place] + new + content[place + length :]
    Path("fuzzed").write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TronoWarning)
        with contextlib.suppress(InputError):
            for _, record in read_entries(list_games(content), strict=False):
                assert len(record.positions()) == len(record.actions) + 1
        with contextlib.suppress(InputError):
            assert not CHESS.finished(books.read_openings("fuzzed", CHESS)).any()
