import gc
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from trono.agents import load_agent
from trono.arena import Record, analyse, explore, match, read_records, terminal
from trono.arena.analysis import judging
from trono.envs import Outcome, load_game
from trono.runtime import InputError, TronoWarning

SAMPLE = Path(__file__).parents[1] / "samples" / "records-v1.jsonl"


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    path = tmp_path_factory.mktemp("games") / "games.jsonl"
    return path, match("greedy", "random", games=6, judge="greedy", record=path)


def test_each_figure_is_that_of_the_positions_one_by_one(throne, games):
    def chance(position, side, certain=False):
        won = certain and throne.winning_actions(position.state[None])[0] >= 0
        white = (position.player == "white") if won else (1 + throne.heuristic(position.state[None])[0]) / 2
        return white if side == "white" else 1 - white

    record = next(read_records(games[0]))
    (found,), positions = judging.review([record], load_agent("greedy")), record.positions()
    assert found.curve == pytest.approx([chance(position, "white") for position in positions])
    for row, before, after in zip(found.decisions, positions, positions[1:], strict=False):
        side = before.player
        means = {
            a: sum(p * chance(to, side, True) for p, to in before.transitions(a))
            for a in before.legal_actions()
        }
        mean = sum(p * chance(to, side) for p, to in before.transitions(row.action))
        best = max(means.values())
        expected = chance(before, side), best - means[row.action], chance(after, side) - mean, best
        assert (row.chance, row.loss, row.luck, means[row.best]) == pytest.approx(expected, abs=1e-5)
        assert (row.player, row.action) == (getattr(record, side), record.actions[row.ply])
    assert len(found.decisions) == len(record.actions)


def test_the_tables_add_up_and_agree_with_the_match(games):
    path, result = games
    found = analyse(path, blunders=2)
    better, worse = found.players
    assert (better["player"], worse["player"], better["games"]) == ("greedy", "random", 6)
    chosen = [row for row in found.decisions if row["player"] == "random" and row["choices"] > 1]
    assert worse["error_rate"] == pytest.approx(np.mean([row["loss"] for row in chosen]))
    for table in (found.kinds, found.phases):
        parts = [row["decisions"] * row["error_rate"] for row in table if row["player"] == "random"]
        assert sum(parts) == pytest.approx(worse["error_rate"] * len(chosen))
    worst = [row["loss"] for row in found.blunders if row["player"] == "random"]
    assert worst == sorted((row["loss"] for row in chosen), reverse=True)[:2]
    luck = {row["player"]: row["luck"] for row in analyse(path, judge="greedy").players}
    assert (
        luck["greedy"]
        == -luck["random"]
        == pytest.approx((result.pairs["luck"][..., 0] * (1, -1)).mean(), abs=1e-5)
    )


def test_a_lost_queen_and_an_allowed_mate_are_blunders_in_chess(tmp_path):
    (tmp_path / "a.pgn").write_text(
        '[White "rash"]\n1. e4 e5 2. Qh5 Nc6 3. Qxe5+ Nxe5 0-1\n[Variant "Atomic"]\n1. e4 *\n'
        '[White "fool"]\n1. f3 e5 2. g4 Qh4# 0-1\n'
    )
    with pytest.warns(TronoWarning, match="skipped 1 of 3"):
        found = analyse(tmp_path / "a.pgn", judge="greedy")
    assert [(row["game"], row["ply"], row["action"]) for row in found.blunders] == [
        (2, 2, "g2g4"),
        (0, 4, "h5e5"),
    ]
    assert found.blunders[0]["position"].startswith("rnbqkbnr/pppp1ppp/8/4p3/8/5P2/PPPPP1PP/RNBQKBNR w")
    assert (found.curves[2][-1], {row["luck"] for row in found.decisions}) == (0, {0})
    assert "Game 3, action 3: g2g4 lost" in str(found)


def reviewed(moves, tmp_path):
    (tmp_path / "game.pgn").write_text(f"{moves} *")
    [found] = judging.review(read_records(tmp_path / "game.pgn"), load_agent("champion", "chess"))
    return found


@pytest.mark.parametrize(
    ("moves", "blunders"),
    [
        ("1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7 6. Re1 b5 7. Bb3 d6 8. c3 O-O 9. h3", []),
        (
            "1. d4 d5 2. c4 e6 3. Nc3 Nf6 4. cxd5 exd5 5. Bg5 Nbd7 6. Nxd5 Nxd5 7. Bxd8 Bb4+ 8. Qd2 Bxd2+",
            ["c3d5"],
        ),
        ("1. e4 c6 2. d4 d5 3. Nc3 dxe4 4. Nxe4 Nd7 5. Qe2 Ngf6 6. Nd6#", ["g8f6"]),
    ],
    ids=["the Spanish main line", "the elephant trap", "a smothered mate"],
)
def test_the_chess_champion_marks_what_the_books_do(moves, blunders, tmp_path):
    found = reviewed(moves, tmp_path)
    assert [decision.action for decision in found.blunders()] == blunders
    steps = np.diff(found.curve) * [-1 if row.side == "white" else 1 for row in found.decisions]
    assert [row.loss for row in found.decisions] == pytest.approx(steps)


def test_a_game_counts_once_for_a_player_of_both_sides():
    found = analyse([chess_record("e2e4 e7e5", None, "me", "me")] * 3, judge="greedy")
    assert [(row["player"], row["games"]) for row in found.players] == [("me", 3)]


def test_a_log_gets_the_progress_that_a_terminal_would(games, monkeypatch, capfd):
    monkeypatch.setattr(terminal, "LOG_SECONDS", 0)
    analyse(games[0], judge="greedy", progress=True)
    assert capfd.readouterr().err.splitlines()[-1] == "Analysing: 6 of 6 games"


def test_the_command_streams_what_python_gives(cli, games):
    printed = cli("analyze", games[0], "--judge", "greedy", "--json").out
    assert json.loads(printed) == analyse(games[0], judge="greedy").to_json()
    status, out, _ = cli("analyse", SAMPLE, "--judge", "greedy")  # whose games differ in their rules
    assert (status, "Games: 3." in out) == (0, True)


def test_memory_does_not_grow_with_the_games(monkeypatch, request):
    def copies(count):
        for _ in range(count):
            gc.collect()  # which empties Python's lists of spare tuples, that would count as growth
            yield record

    monkeypatch.setattr(judging, "_GAMES_AT_ONCE", 4)
    record, peaks = next(read_records(SAMPLE)), []
    gc.freeze()  # so that collecting is quick
    request.addfinalizer(gc.unfreeze)
    for count in (8, 8, 120):
        tracemalloc.start()
        analyse(copies(count), judge="greedy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 112 * len(record.actions) * 100  # a row would take several times that


def test_mistakes(cli, games, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    for arguments, message in [
        ((tmp_path / "empty.jsonl",), "no games"),
        ((tmp_path / "missing.jsonl",), "cannot read"),
        ((games[0], "--blunders", -1), "blunders must be"),
    ]:
        status, out, err = cli("analyse", *arguments, "--json")
        assert (status, out, message in err) == (2, "", True)
    with pytest.raises(InputError, match="greedy was loaded for"):
        analyse(games[0], judge=load_agent("greedy", "chess"))


def chess_record(moves, winner, white="a", black="b"):
    actions = tuple(moves.split())
    return Record(
        load_game("chess").start(), actions, ((),) * len(actions), white, black, Outcome(winner, "declared")
    )


def test_the_explorer_counts_each_sides_own_decisions():
    records = [
        chess_record("e2e4 e7e5 g1f3", "white"),
        chess_record("e2e4 c7c5 g1f3", None, "c"),
        chess_record("e2e4 e7e5 f2f4", "black"),
        chess_record("d2d4", "white"),
    ]
    found = [
        (r["side"], r["line"], r["games"], r["share"], r["score"]) for r in explore(records, most=2).lines
    ]
    assert found == [
        ("white", "e2e4", 3, 0.75, 0.5),
        ("white", "d2d4", 1, 0.25, 1),
        ("white", "e2e4 g1f3", 2, 0.5, 0.75),
        ("white", "e2e4 f2f4", 1, 0.25, 0),
        ("black", "e7e5", 2, 0.5, 0.5),
        ("black", "c7c5", 1, 0.25, 0.5),
    ]
    assert [(row["line"], row["share"]) for row in explore(records, depth=1, player="c").lines] == [
        ("e2e4", 1)
    ]
    assert "e4 Nf3" in str(explore(records))
    with pytest.raises(InputError, match="unknown player"):
        explore(records, player="d")


def test_the_explorers_interval_takes_a_pair_as_one():
    def width(players):
        records = [
            chess_record("e2e4", winner, *names) for winner in ("white", "black") * 50 for names in players
        ]
        (row,) = explore(records).lines
        return row["high"] - row["low"]

    assert width(["ab", "cd"]) == pytest.approx(1.96 / 202**0.5, rel=1e-3)
    assert width(["ab", "ba"]) == pytest.approx(1.96 / 101**0.5, rel=1e-2)


def test_the_explorer_as_a_command(cli, games):
    assert (
        json.loads(cli("openings", games[0], "--depth", 2, "--json").out)
        == explore(games[0], depth=2).to_json()
    )
    assert "summon summon" in cli("openings", games[0]).out
