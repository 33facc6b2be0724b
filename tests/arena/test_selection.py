"""The tags of records, and choosing games by them."""

import io
import json

import chess.pgn
import pytest

from trono.arena import Record, read_records
from trono.arena.records.writer import RecordWriter
from trono.runtime import InputError

GAMES = [
    ("Ada", "Byron, G.", "1-0", {"WhiteElo": "2400", "Date": "2020.05.01", "Event": "Rapid, day 1"}),
    ("Byron, G.", "Ada", "1-0", {"WhiteElo": "950", "Date": "????.??.??", "Event": "Blitz"}),
    ("Ada", "007", "1/2-1/2", {"WhiteElo": "?", "Date": "2019.12.31", "Event": "Blitz"}),
    ("007", "Ada", "0-1", {"Round": "4"}),
]


@pytest.fixture
def pgn(tmp_path):
    texts = []
    for number, (white, black, result, tags) in enumerate(GAMES):
        tags = {"White": white, "Black": black, "Result": result, "Site": str(number)} | tags
        texts.append("".join(f'[{name} "{value}"]\n' for name, value in tags.items()) + f"\n1. e4 {result}\n")
    (path := tmp_path / "games.pgn").write_text("\n".join(texts))
    return path


def test_tags_survive_json_lines_and_pgn(pgn, tmp_path):
    for name in ("copy.jsonl", "copy.pgn"):
        records = list(read_records(pgn))
        RecordWriter(pgn := tmp_path / name, records[0].game).write(records)
    text = io.StringIO(pgn.read_text())
    for white, black, result, tags in GAMES:
        found = dict(chess.pgn.read_game(text).headers)
        assert found.items() >= ({"White": white, "Black": black, "Result": result} | tags).items()


@pytest.mark.parametrize("tags", [["mine"], None, 3, {"nested": {}}])
def test_a_users_own_key_of_that_name_still_does_no_harm(pgn, tags):
    record = next(read_records(pgn))
    again = Record.from_line(json.dumps(json.loads(record.to_line()) | {"tags": tags}))
    assert (again, again.tags) == (record, {})


@pytest.mark.parametrize(
    ("choice", "numbers"),
    [
        ({"player": "Byron, G."}, [0, 1]),
        ({"player": ["007", "nobody"]}, [2, 3]),
        ({"result": "1-0"}, [0, 1]),
        ({"result": "draw,0-1"}, [2, 3]),
        ({"player": "Ada", "result": "Win"}, [0, 3]),
        ({"where": "WhiteElo>=1000"}, [0]),  # as numbers, and not as text
        ({"where": "whiteelo < 1e3"}, [1]),
        ({"where": "WhiteElo!=950"}, [0, 2, 3]),
        ({"where": "WhiteElo=?"}, [2]),
        ({"where": "Date>=2020.01.01"}, [0]),  # an unknown date is not a late one
        ({"where": "Event=Rapid, day 1, WhiteElo>2000"}, [0]),
        ({"where": 'Event=="Blitz" and White=Ada'}, [2]),
        ({"where": ["Event=Blitz", "Black=007"]}, [2]),
    ],
)
def test_games_are_chosen_by_player_result_and_tag(pgn, choice, numbers):
    assert [int(record.tags["Site"]) for record in read_records(pgn, **choice)] == numbers


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"where": "WhiteElo"}, "put it in quotes"),
        ({"where": "WhiteElo=>2000"}, "should read like"),
        ({"where": "WhiteElo>="}, "should read like"),
        ({"result": "won"}, "did you mean 'win'"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(pgn, choice, message):
    with pytest.raises(InputError, match=message):
        read_records(pgn, **choice)
