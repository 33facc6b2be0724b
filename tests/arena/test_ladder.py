import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from trono.arena import rate, read_records
from trono.arena.games import referee, tasks
from trono.runtime import InputError, TronoError, TronoWarning

SAMPLE = Path(__file__).parents[1] / "samples" / "ladder-v1.sqlite"


@pytest.fixture
def ladder(tmp_path):
    return tmp_path / "my ladder é?.db"


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def test_only_missing_games_are_played(ladder, sloppy):
    first = rate(["greedy", "random"], games=20, ladder=ladder)
    again = rate(["random", "renamed=greedy"], games=20, ladder=ladder, seed=5)
    assert (first.new_games, again.new_games, again.ratings[0].elo) == (20, 0, first.ratings[0].elo)
    assert rate(["greedy", "random", sloppy(0.3)], games=20, ladder=ladder).new_games == 40


def test_a_newcomer_to_a_large_ladder_plays_only_its_own_opponents(ladder, sloppy):
    agents = [sloppy(share / 30) for share in range(12)]
    rate(agents, games=10, opponents=4, ladder=ladder)
    assert rate(agents, games=10, opponents=4, ladder=ladder).new_games == 0
    assert rate([*agents, sloppy(0.15)], games=10, opponents=4, ladder=ladder).new_games == 40


def test_a_top_up_plays_new_pairs_and_adds_to_the_record(ladder, tmp_path):
    for games in (20, 40):
        table = rate(["greedy", "random"], games=games, ladder=ladder, record=tmp_path / "games.jsonl")
    assert (table.new_games, table.pairings[0].distinct_games) == (20, 40)
    assert len(set(read_records(tmp_path / "games.jsonl"))) == 40


def test_other_rules_and_other_openings_never_mix(ladder, tmp_path):
    (tmp_path / "starts.txt").write_text("8/8/8/8/8/8/4K3/8 b 3 - - - 2")
    settings = [
        {"rules": {"max_turns": 30}},
        {"rules": {"max_turns": 40}},
        {"openings": tmp_path / "starts.txt"},
    ]
    for games, setting in zip((10, 20, 30), settings, strict=True):
        assert rate(["greedy", "random"], games=games, ladder=ladder, **setting).new_games == games
    assert rate(ladder=ladder, rules={"max_turns": 40}).games == 20
    with pytest.raises(InputError, match="choose with --game and --rule"):
        rate(ladder=ladder)


def test_an_interruption_loses_no_finished_game(ladder, sloppy, monkeypatch):
    agents, play, started = ["greedy", "random", sloppy(0.3)], referee.play, []

    def interrupted(task):
        started.append(task)
        if len(started) == 3:
            raise KeyboardInterrupt
        return play(task)

    monkeypatch.setattr(tasks, "TASK_PAIRS", 10)
    monkeypatch.setattr(referee, "play", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rate(agents, games=20, ladder=ladder)
    assert rate(agents, games=20, ladder=ladder).new_games == 20
    assert execute(ladder, "SELECT count(*) FROM pairs") == [(30,)]


def test_a_sweeps_usual_comparison_keeps_its_games_long_before_its_end(ladder, sloppy, monkeypatch):
    def terminated(task):
        if execute(ladder, "SELECT count(*) FROM pairs") != [(0,)]:
            raise SystemExit(143)
        return play(task)

    play = referee.play
    monkeypatch.setattr(referee, "play", terminated)
    with pytest.raises(SystemExit):
        rate([sloppy(share / 10) for share in range(1, 7)], games=1000, ladder=ladder)
    assert 0 < execute(ladder, "SELECT count(*) FROM pairs")[0][0] <= 15 * 500 / 3


def test_an_agent_without_a_version_is_never_stored(ladder, sloppy):
    changing = sloppy(0.3)
    changing.fingerprint = None
    for expected in (30, 20):
        with pytest.warns(TronoWarning, match="keeps no results of sloppy-0.30"):
            assert rate(["greedy", "random", changing], games=10, ladder=ladder).new_games == expected


def test_a_ladder_alone_ranks_only_those_that_are_linked(ladder, sloppy):
    rate(["greedy", "random"], games=10, ladder=ladder)
    rate([sloppy(0.1), sloppy(0.2)], games=10, ladder=ladder)
    assert rate(ladder=ladder).unrated == ["sloppy-0.10", "sloppy-0.20"]
    assert rate(ladder=ladder, anchor="sloppy-0.10").unrated == ["greedy", "random"]


def test_the_frozen_sample_opens_and_can_be_topped_up(ladder):
    shutil.copy(SAMPLE, ladder)
    (pairing,) = rate(ladder=ladder).pairings
    assert (pairing.a, pairing.games, pairing.score) == ("greedy", 20, 0.95)
    assert rate(["greedy", "random"], games=22, ladder=ladder).new_games == 2


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "has ladder format 2"),
        ("PRAGMA application_id = 7", "not a ladder that Trono wrote"),
        ("UPDATE pairs SET result1 = 9", "is damaged"),
        ("UPDATE pairs SET length1 = NULL", "is damaged"),
        ("UPDATE settings SET rules = '['", "is damaged"),
        ("UPDATE settings SET game = 'py:nowhere.py:Game'", "unknown game"),
        ("DROP TABLE agents", "no such table"),
    ],
)
def test_a_changed_ladder_is_refused(ladder, statement, message):
    shutil.copy(SAMPLE, ladder)
    execute(ladder, statement)
    with pytest.raises(TronoError, match=message):
        rate(ladder=ladder)


def test_another_kind_of_file_is_left_alone(cli, ladder):
    assert "there is no ladder" in cli("rate", "--ladder", ladder).err
    ladder.write_text("notes\n" * 100)
    status, _, err = cli("rate", "greedy", "random", "--ladder", ladder)
    assert (status, ladder.read_text()) == (2, "notes\n" * 100)
    assert "is no ladder" in err
