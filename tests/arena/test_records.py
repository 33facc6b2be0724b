import contextlib
import json
from pathlib import Path

import chess.pgn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from trono.arena import Record, match, read_decisions, read_records
from trono.arena.records.writer import RecordWriter
from trono.envs import Outcome
from trono.envs.render import render_image
from trono.runtime import InputError

SAMPLE = Path(__file__).parents[1] / "samples" / "records-v1.jsonl"
LINE = SAMPLE.read_text().splitlines()[0]


def changed(**fields):
    return json.dumps({**json.loads(LINE), **fields})


def test_the_frozen_sample_reads_and_is_written_the_same():
    records = list(read_records(SAMPLE))
    assert [record.result for record in records] == [("white", "throne"), ("black", "forfeit"), None]
    assert records[0].positions()[-1].piece_at("e8") == "K"
    assert [record.to_line() for record in records] == SAMPLE.read_text().splitlines()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(tmp_path, encoding):
    (tmp_path / "é x.jsonl").write_bytes(SAMPLE.read_text().replace("\n", " \r\n\r\n").encode(encoding))
    assert list(read_records(tmp_path / "é x.jsonl")) == list(read_records(SAMPLE))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (changed(version=2, actions=None), "record version 2, and this Trono reads up to 1"),
        (changed(actions=["summon", "e1-e3"], dice=[[6], []]), "action 2: illegal action 'e1-e3' in"),
        (changed(actions=["summon"], dice=[[7]]), r"action 1: 'summon' rolls 1 die from 1 to 6, not \[7\]"),
        (changed(actions=["hold"], dice=[[1]]), "'hold' rolls no dice"),
        (changed(dice=[[6]]), "actions, but dice for 1"),
        (
            changed(result={"winner": "black", "reason": "regicide"}),
            r"by the rules it is white wins \(throne",
        ),
        (changed(result={"winner": "black", "reason": "forfeit"}), "by the rules it is white wins"),
        (changed(result=None), "given as unfinished"),
        (changed(actions=[], dice=[]), "by the rules it is unfinished"),
        (changed(rules={"max_turns": 2}), "the game is over"),
        (changed(rules={"knight_turns": 1}), "knight_turns must be"),
        (changed(game="py:nowhere.py:Game"), "unknown game"),
        (changed(start="8/8"), "invalid position"),
        (changed(dice=[["6"]]), "dice.0.0: Input should be a valid integer"),
        (LINE[:-20], "no game record: Invalid JSON"),
        ("[" * 100_000, "no game record"),
        (" " * 2**22 + LINE, "a line may have"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, line, message):
    (tmp_path / "games.jsonl").write_text(f"{LINE}\n\n{line}\n")
    with pytest.raises(InputError, match=f"games.jsonl, line 3: .*{message}"):
        list(read_records(tmp_path / "games.jsonl"))


_texts = st.text("summon-e1/8 \0é", max_size=8)
_values = st.recursive(st.none() | st.booleans() | st.integers() | _texts, st.lists, max_leaves=6)


@given(st.sampled_from(list(json.loads(LINE))), _values | st.dictionaries(_texts, _values))
def test_only_our_own_errors_come_out(key, value):
    with contextlib.suppress(InputError):
        record = Record.from_line(changed(**{key: value}))
        assert Record.from_line(record.to_line()) == record


def test_arrays_are_those_of_each_position(tmp_path):
    match("greedy", "random", games=4, record=tmp_path / "games.jsonl")
    decisions, row = read_decisions(tmp_path / "games.jsonl"), 0
    for number, record in enumerate(read_records(tmp_path / "games.jsonl")):
        position = record.start
        for action, dice in zip(record.actions, record.dice, strict=True):
            assert np.array_equal(decisions.observations[row], position.observation())
            assert np.array_equal(decisions.masks[row], position.action_mask())
            assert (decisions.actions[row], decisions.games[row]) == (position.action_index(action), number)
            assert decisions.results[row] == (1 if position.player == record.result.winner else -1)
            assert np.array_equal(decisions.states[row], position.state)
            assert decisions.labels[row] == getattr(record, position.player)
            assert record.actions[decisions.plies[row]] == action
            position, row = position.play(action, dice), row + 1
    assert row == len(decisions.actions)
    assert np.isnan(read_decisions(list(read_records(SAMPLE))[2:]).results).all()
    with pytest.raises(InputError, match=r"line 2: this is a game of .*max_turns=60"):
        read_decisions(SAMPLE)


def test_decisions_count_their_rows_and_build_the_large_arrays_late():
    record = Record.from_line(LINE)
    decisions = read_decisions([record, record])
    assert len(decisions) == 2 * len(record.actions)
    assert not {"observations", "masks"} & set(vars(decisions))
    assert decisions.masks[np.arange(len(decisions)), decisions.actions].all()
    assert decisions.results.tolist() == (1 - 2 * decisions.players).tolist()


def test_appending_drops_a_half_written_line_and_keeps_a_whole_one(throne, tmp_path):
    for tail, games in ((LINE[:50], 2), (LINE, 3)):
        (tmp_path / "games.jsonl").write_text(f"{LINE}\n{tail}")
        RecordWriter(tmp_path / "games.jsonl", throne, append=True).write([Record.from_line(LINE)])
        assert (tmp_path / "games.jsonl").read_text() == f"{LINE}\n" * games


def test_a_mistaken_command_spares_the_old_record(cli, tmp_path):
    (tmp_path / "games.jsonl").write_text(LINE)
    assert cli("match", "greedy", "randm", "--record", tmp_path / "games.jsonl").status == 2
    assert (tmp_path / "games.jsonl").read_text() == LINE


def test_chess_as_pgn_is_read_by_python_chess_and_by_us(tmp_path):
    (tmp_path / "starts.epd").write_text('4k3/P7/8/8/8/8/7p/4K3 b - - id "promotions";\n')
    for name in ("games.pgn", "games.jsonl"):
        match(
            "greedy",
            "random",
            game="chess",
            games=4,
            openings=tmp_path / "starts.epd",
            record=tmp_path / name,
        )
    records = list(read_records(tmp_path / "games.jsonl"))
    assert list(read_records(tmp_path / "games.pgn")) == records
    with (tmp_path / "games.pgn").open() as file:
        for record in records:
            theirs = chess.pgn.read_game(file)
            assert tuple(move.uci() for move in theirs.mainline_moves()) == record.actions
            assert theirs.headers["White"] == record.white


def test_pgn_from_other_programs(tmp_path):
    through_a_repetition = "1. Nf3 Nf6 2. Ng1 Ng8 3. Nf3 Nf6 4. Ng1 Ng8 5. e4 0-1"
    (tmp_path / "games.PGN").write_bytes(
        f'[White "Réti"]\r\n\r\n{through_a_repetition}\r\n'.encode("latin-1")
    )
    (record,) = read_records(tmp_path / "games.PGN")
    assert (record.white, len(record.actions), record.result) == ("Réti", 9, Outcome("black", "declared"))
    for text, message in (("1. f3 e5 2. g4 Qh4# 1-0", "by the rules it is black wins"), ("1. e5 *", "e5")):
        (tmp_path / "games.PGN").write_text(text)
        with pytest.raises(InputError, match=f"games.PGN.* game 1.*{message}"):
            list(read_records(tmp_path / "games.PGN"))


def test_replay_shows_every_position_of_one_game(cli):
    status, out, _ = cli("replay", SAMPLE)
    assert (status, out.count("a  b  c")) == (0, len(json.loads(LINE)["actions"]) + 1)
    assert "Game 1: greedy (White) against random (Black): white wins (throne)" in out
    assert "a  b  c" not in cli("replay", SAMPLE, "--check").out
    assert json.loads(cli("replay", SAMPLE, "--json").out)["results"]["unfinished"] == 1
    assert "has no game 4" in cli("replay", SAMPLE, "--number", 4).err


def test_a_gif_has_a_frame_for_each_position(cli, tmp_path):
    record = Record.from_line(LINE)
    assert cli("replay", SAMPLE, "--gif", tmp_path / "game.gif").status == 0
    with Image.open(tmp_path / "game.gif") as image:
        assert image.n_frames == len(record.actions) + 1
        image.seek(len(record.actions))
        expected = render_image(record.positions()[-1], record.actions[-1])
        assert np.abs(np.array(image.convert("RGB"), int) - expected).mean() < 2
