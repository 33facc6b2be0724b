import contextlib
import io
import itertools
import math
import re
import sys
from pathlib import Path

import chess
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trono.agents import load_agent
from trono.agents.baselines import RandomAgent
from trono.envs import Position, load_game
from trono.frontends.engine.server import MAX_LINE, Server
from trono.runtime import InputError

START = "8/8/8/8/8/8/8/8 w 3 - - - 1"
FIGHT = "8/p3r3/4Q3/8/8/8/8/8 w 3 - - - 5"


def talk(*lines, game="throne", agent=None):
    """The answers to `lines`, less the scores."""
    output = io.BytesIO()
    source = b"\n".join(line if isinstance(line, bytes) else line.encode() for line in lines)
    load = agent or (lambda game: load_agent("random", game))
    Server(load, "random", load_game(game), 0, output).serve(io.BytesIO(source))
    return [line for line in output.getvalue().decode().splitlines() if not line.startswith("info depth")]


def budgets(*lines):
    """The nodes and seconds that an agent is given by each `go`."""
    seen = []

    class Spy(RandomAgent):
        def think(self, position, *, nodes=None, seconds=None, stop=None):
            seen.append((nodes, seconds))
            return self.choose(position)

    talk(*lines, agent=Spy)
    return seen


def test_the_greeting_names_the_game_and_offers_its_rules():
    lines = talk("tei", "isready")
    assert lines[0] == "id name Trono random"
    assert "id game throne" in lines
    assert "option name max_turns type spin default 100 min 1 max 10000" in lines
    assert "option name on_limit type combo default black var black var draw" in lines
    assert lines[-2:] == ["teiok", "readyok"]


def test_a_frontend_needs_no_rules():
    assert talk("legal", "apply summon/6", f"position fen {FIGHT}", "apply e6xe7/6,1", "legal", "status") == [
        "legal summon hold regroup",
        "applied summon/6 player white fen 8/8/8/8/8/8/8/4K3 w 2 - - - 1",
        "applied e6xe7/6,1 player black fen 8/p3r3/4Q3/8/8/8/8/8 w 2 - - xe7 5",
        "legal accept sacrifice:a7",
        "status player black fen 8/p3r3/4Q3/8/8/8/8/8 w 2 - - xe7 5",
    ]


def test_apply_rolls_dice_that_follow_the_seed_and_can_be_replayed():
    def rolls(seed):
        return talk(f"setoption name Seed value {seed}", *["position startpos", "apply summon"] * 40)

    assert rolls(1) == rolls(1) != rolls(2)
    assert {line.split()[1] for line in rolls(1)} == {f"summon/{face}" for face in range(1, 7)}
    _, step, description = rolls(1)[0].split(" ", 2)
    assert talk(f"position startpos moves {step}", "status") == [f"status {description}"]


def test_a_rule_can_be_set_and_a_finished_game_has_no_move():
    assert talk("setoption name max_turns value 1", "apply hold", "legal", "go") == [
        "applied hold winner black reason limit fen 8/8/8/8/8/8/8/8 b 3 - w - 2",
        "legal",
        "bestmove (none)",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("legl", "did you mean 'legal'"),
        ("uci", "plays throne, and speaks tei"),
        ("position", "startpos"),
        ("position fen 8/8 w", "7 fields"),
        ("position startpos moves hold e2-e3", "move 2: illegal action 'e2-e3'"),
        ("position startpos moves summon", "move 1: 'summon' takes 1 die"),
        ("apply", "one action"),
        ("apply end", "illegal action 'end'"),
        ("apply summon/7", "from 1 to 6"),
        ("apply summon/x", "dice are written"),
        ("apply hold/1", "no dice"),
        ("go movetime soon", "movetime needs a whole number"),
        ("go movtime 5", "did you mean 'movetime'"),
        ("go searchmoves end", "illegal action 'end'"),
        ("setoption name max_turns value 0", "from 1 to 10000"),
        ("setoption name Seed value -1", "Seed must be"),
        ("setoption name Hash value 1", "unknown option"),
        ("setoption", "name NAME"),
        (b"\xff\xfe\x00", "unknown command"),
        pytest.param("x" * (3 * MAX_LINE), "bytes at most", id="huge"),
    ],
)
def test_a_bad_line_gets_one_error_and_changes_nothing(line, cause):
    error, status = talk(line, "status")
    assert error.startswith("error ")
    assert cause in error
    assert status == f"status player white fen {START}"


def test_any_line_ends_and_stray_spaces_are_read():
    assert talk(b"\xef\xbb\xbfisready\r", "\r", " \tposition  startpos\tmoves hold \rstatus\r") == [
        "readyok",
        "status player black fen 8/8/8/8/8/8/8/8 b 3 - w - 2",
    ]


def test_an_endless_search_answers_only_when_stopped():
    assert talk("go infinite searchmoves hold", "isready", "stop", "stop", "isready") == [
        "readyok",
        "bestmove hold",
        "readyok",
    ]


def test_the_end_of_input_stops_a_search_and_quit_ends_the_talk():
    assert talk("go infinite searchmoves hold") == ["bestmove hold"]
    assert talk("quit", "isready") == []


def test_a_game_that_is_sent_again_with_more_moves_costs_only_those(monkeypatch):
    played, play = [], Position.play
    monkeypatch.setattr(Position, "play", lambda *given: played.append(given[1]) or play(*given))
    lines = ["e2e4", "e2e4 e7e5 g1f3", "e2e4 e7e5 g1f3 a1a8", "e2e4 e7e5 g1f3", "e2e4", "d2d4 d7d5"]
    commands = [[f"position startpos moves {line}", "status"] for line in lines]
    answers = talk(*itertools.chain(*commands), game="chess")
    assert played == ["e2e4", "e7e5", "g1f3", "a1a8", "e2e4", "d2d4", "d7d5"]
    assert "error move 4: " in answers.pop(2)
    assert answers.pop(2) == answers[1]
    assert answers == [talk(*pair, game="chess")[0] for pair in commands[:2] + commands[3:]]


def test_a_game_that_is_sent_again_is_played_by_the_rules_of_the_moment():
    game, shorter = "position startpos moves hold hold hold hold", "setoption name max_turns value 1"
    assert talk(game, shorter, game, "status") == talk(shorter, game, "status") != talk(game, "status")


def test_limits_become_the_agents_budget():
    clocks = "go wtime 60000 btime 3000 winc 1000 binc 0"
    assert budgets("go", "go nodes 50 movetime 200", "go infinite", "go wtime -5") == [
        (None, None),
        (50, 0.2),
        (None, math.inf),
        (None, 0.001),
    ]
    assert budgets(clocks, "go wtime 1000 winc 5000 movestogo 1", "apply hold", clocks) == [
        (None, pytest.approx(seconds)) for seconds in (2.39, 0.49, 0.07)
    ]
    assert budgets("setoption name Move Overhead value 400", clocks) == [(None, pytest.approx(2))]


def test_pondering_answers_only_after_the_hit():
    assert talk("go ponder wtime 900 searchmoves hold", "isready", "ponderhit") == [
        "readyok",
        "bestmove hold",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Threads value 0", "Threads must be"),
        ("MultiPV", "MultiPV must be"),
        ("Ponder value 2", "true or false"),
    ],
)
def test_a_bad_option_of_uci_is_named(line, cause):
    (error,) = talk(f"setoption name {line}", game="chess")
    assert error.startswith("info string error")
    assert cause in error


def test_an_agent_that_crashes_is_reported_and_go_is_still_answered():
    class Broken(RandomAgent):
        def act(self, states, game_ids=None):
            raise KeyError("oops")

    assert talk("go", "legal", agent=Broken) == [
        "error Broken failed: KeyError: 'oops'",
        "bestmove (none)",
        "legal summon hold regroup",
    ]


WORDS = (
    "tei uci teinewgame ucinewgame isready setoption name value Seed max_turns position startpos fen moves "
    "go stop legal apply status infinite ponder nodes movetime wtime movestogo searchmoves "
    "0 -1 7 1e999 summon summon/6 hold e2e4 / /, ٣"
)


@pytest.mark.parametrize("game", ["throne", "chess"])
@given(st.lists(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=5), max_size=6), max_size=8))
def test_no_input_stops_the_engine(game, lines):
    # Hypothesis also draws words from the source, and this one is meant to stop it.
    lines = [words for words in lines if "quit" not in " ".join(words)]
    answers = talk(*map(" ".join, lines), "stop", "isready", game=game)
    assert answers[-1] == "readyok"
    assert not any(" failed: " in answer for answer in answers)


def test_what_an_agent_prints_stays_out_of_the_protocol(cli, tmp_path, monkeypatch):
    bot = tmp_path / "bot.py"
    bot.write_text(
        "print('loading')\n"
        "class Bot:\n"
        "    def __init__(self, game, seed): pass\n"
        "    def choose(self, position): print('hmm'); return 'hold'\n"
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"go\n")))
    status, out, err = cli("engine", f"py:{bot}:Bot")
    assert (status, [line.split()[0] for line in out.splitlines()]) == (0, ["info", "bestmove"])
    assert "hmm" in err


def test_an_unknown_agent_is_one_line(cli):
    assert cli("engine", "gredy") == (2, "", "error: unknown agent 'gredy'; did you mean 'greedy'?\n")


def test_uci_ignores_what_it_does_not_know():
    lines = ("xyzzy", "setoption name Hash value 64", "joho isready", "go wibble 3 searchmoves e2e4 0000")
    assert talk(*lines, game="chess") == ["readyok", "bestmove e2e4"]


def test_uci_reports_a_bad_position_as_information():
    (error,) = talk("position startpos moves e2e5", game="chess")
    assert error.startswith("info string error move 1: illegal action 'e2e5'")


ROOKS = "r3k2r/8/8/8/8/8/8/R3K2R"


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (f"{ROOKS} b Kq - 3 0", f"{ROOKS} b Kq - 3 1"),
        (f"{ROOKS} b Kq - 3 99999", f"{ROOKS} b Kq - 3 32767"),
        (f"{ROOKS} b Kq - 3 8; +0+0", f"{ROOKS} b Kq - 3 8"),
        (f"{ROOKS} b Kq - 3", f"{ROOKS} b Kq - 3 1"),
        (f"{ROOKS} b Kq - -1 -1", f"{ROOKS} b Kq - 0 1"),
        (f'{ROOKS} b Kq - bm Ke7; id "a b";', f"{ROOKS} b Kq - 0 1"),
        (f"{ROOKS} b Kq", f"{ROOKS} b Kq - 0 1"),
        (f"{ROOKS}/ b", f"{ROOKS} b - - 0 1"),
        (f"{ROOKS} w HAha e6 0 1", f"{ROOKS} w KQkq - 0 1"),
        (f"{ROOKS} w KQ-- e3 0 1", f"{ROOKS} w KQ - 0 1"),
        ("r3k3/8/44/8/8/8/8/R4RK1 w KQkq - 0 1", "r3k3/8/8/8/8/8/8/R4RK1 w q - 0 1"),
        ("4k3/8/8/3pP3/8/8/8/4K3 w KQ d6", "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 1"),
        ("8/P3k3/8/8/8/8/8/4K3 w - - 0 1 moves a7a8R", "R7/4k3/8/8/8/8/8/4K3 b - - 0 1"),
    ],
)
def test_uci_takes_positions_as_guis_write_them(sent, meant):
    status, answer = talk(f"position fen {sent}", "status", "go", game="chess")
    assert status.endswith(f" fen {meant}")
    assert chess.Move.from_uci(answer.split()[1]) in chess.Board(meant).legal_moves


@pytest.mark.parametrize(
    ("game", "position", "action"),
    [
        ("chess", "startpos moves d2d4 d7d4", "e2e4"),
        ("chess", "fen 8/8/8/8/8/8/8/4K3 w - - 0 1", "e2e4"),
        ("chess", "fen nrkbqrbn/pppppppp/8/8/8/8/PPPPPPPP/NRKBQRBN w KQkq - 0 1", "e2e4"),  # Chess960
        pytest.param("chess", "startpos moves" + " g1f3" * MAX_LINE, "e2e4", id="huge"),
        ("throne", "startpos moves summon", "hold"),
    ],
)
def test_go_never_answers_for_the_position_before_a_refused_one(game, position, action):
    lines = ("position startpos", f"position {position}", "go infinite searchmoves a1", "isready", "stop")
    refusal, cause, *rest = talk(*lines, "position startpos", f"go searchmoves {action}", game=game)
    assert "error" in refusal
    assert cause.endswith("error there is no position to search, since the last one was refused")
    assert rest == ["readyok", "bestmove (none)", f"bestmove {action}"]


def test_uci_keeps_a_position_that_came_just_before_the_new_game():
    lines = ("position startpos moves e2e4", "ucinewgame", "go searchmoves e7e5")
    assert talk(*lines, "ucinewgame", "go searchmoves d2d4", game="chess") == [
        "bestmove e7e5",
        "bestmove d2d4",
    ]


FEN = "r3k2r/1P3ppp/8/3pP3/8/8/5PPP/R3K2R w KQkq d6 4 9"
SLIPS = st.tuples(st.integers(0, len(FEN)), st.integers(0, 3), st.sampled_from(["", *"kKRrPpQH018/ -b;e٣²"]))


@settings(max_examples=300)
@given(st.lists(SLIPS, max_size=3))
def test_a_mistyped_fen_is_refused_or_read_as_python_chess_reads_it(slips):
    text = FEN
    for place, lost, added in slips:
        text = text[:place] + added + text[place + lost :]
    *errors, status, answer = talk(f"position fen {text}", "status", "go", game="chess")
    if errors:
        assert answer == "bestmove (none)"
        return
    board = chess.Board(status.partition(" fen ")[2])
    assert chess.Move.from_uci(answer.split()[1]) in board.legal_moves
    with contextlib.suppress(ValueError):  # we take more than python-chess does
        assert set(chess.Board(text).legal_moves) == set(board.legal_moves)


def test_the_greeting_and_options_come_before_the_agent_is_loaded():
    loaded = []

    def load(game):
        loaded.append(game.rules["max_turns"])
        return RandomAgent(game)

    assert "teiok" in talk("tei", "setoption name Seed value 3", "teinewgame", "legal", "quit", agent=load)
    assert not loaded
    talk("tei", "setoption name max_turns value 7", "isready", "go", "isready", agent=load)
    assert loaded == [7]


def test_a_seed_that_is_set_before_loading_counts():
    def moves(seed, *first):
        return talk(*first, f"setoption name Seed value {seed}", *["go"] * 8, game="chess")[-8:]

    assert moves(1) == moves(1, "isready") != moves(2)


@pytest.mark.parametrize("typed", [b"", b"tei\nisready\nlegal\n"])
def test_an_agent_that_cannot_load_ends_the_engine_and_says_why(throne, typed):
    output = io.BytesIO()
    server = Server(lambda game: load_agent("py(timeout=none):gone.py:Bot", game), "bot", throne, 0, output)
    with pytest.raises(InputError, match="no file gone"):
        server.serve(io.BytesIO(typed))
    assert output.getvalue().endswith(b"teiok\nerror there is no file gone.py\n") == bool(typed)


def test_uci_plays_on_through_a_repetition_but_not_through_mate():
    repeated = "position startpos moves" + " g1f3 g8f6 f3g1 f6g8" * 2
    status, answer = talk(repeated, "status", "go searchmoves e2e4", game="chess")
    assert status.startswith("status winner none")
    assert answer == "bestmove e2e4"
    assert talk(repeated + " e2e4", "go searchmoves e7e5", game="chess") == ["bestmove e7e5"]
    assert talk("position startpos moves f2f3 e7e5 g2g4 d8h4", "go", game="chess") == ["bestmove (none)"]


def test_the_manuals_conversation_is_true():
    manual = (Path(__file__).parents[2] / "docs" / "engines.md").read_text(encoding="utf-8")
    lines = re.search("```text\n(.*?)```", manual, re.DOTALL)[1].splitlines()
    asked = [line[2:] for line in lines if line.startswith("> ")]
    answers = talk(*asked, agent=lambda game: load_agent("greedy", game))
    assert answers == [line for line in lines if not line.startswith("> ")]


@pytest.mark.parametrize(
    ("after", "grace", "answers"),
    [
        (["ucinewgame", "stop"], math.inf, 1),
        (["position startpos", "quit"], math.inf, 1),
        ([], 0, 1),
        (["go depth 90", "stop"], 0, 2),
    ],
)
def test_a_long_search_is_ended_from_behind_other_commands(monkeypatch, after, grace, answers):
    monkeypatch.setattr("trono.frontends.engine.server.GRACE_SECONDS", grace)
    said = talk("go depth 90", *after, game="chess", agent=lambda game: load_agent("champion", game))
    assert [line.split()[0] for line in said] == ["bestmove"] * answers
