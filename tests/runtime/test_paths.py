import os
from pathlib import Path

import pytest

from trono.runtime.paths import (
    has_absolute_path,
    with_home_expanded,
    with_portable_paths,
    without_absolute_paths,
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "ada" / "work").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    monkeypatch.chdir(tmp_path / "ada" / "work")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("HERE/runs/a@best", "runs/a@best"),
        ("me=search(nodes=8):HERE/lr=0.1,n=2/seed-0", "me=search(nodes=8):lr=0.1,n=2/seed-0"),
        ("HERE/a b/c beats HERE/d, HERE/e.", "a b/c beats d, e."),
        ("/out/sweep/seed-0", "sweep/seed-0"),
        ("/home/Ada Lovelace/run", "…8/run"),
        ("engine:/usr/games/stockfish -x", "engine:…8/stockfish -x"),
        ("py:C:\\Users\\ada\\bot.py:Bot", "py:…8/bot.py:Bot"),
        ("8/8/4K3/8/8/8/8/8 w", "8/8/4K3/8/8/8/8/8 w"),
        ("white / black, 1/2-1/2, https://example.org/a", "white / black, 1/2-1/2, https://example.org/a"),
    ],
)
def test_a_path_in_a_text_becomes_relative_or_loses_its_folder(text, shown):
    (found,) = without_absolute_paths([text.replace("HERE", os.getcwd())], "/out/ladders/ladder.sqlite")
    before, elided, after = found.partition("…")
    assert before + (elided and "…8") + after[8:] == shown
    assert not has_absolute_path(found)


def test_hidden_folders_stay_apart_and_a_working_directory_above_home_shows_no_name(tmp_path, monkeypatch):
    assert len(set(without_absolute_paths(["/a/x/seed-0", "/b/x/seed-0"]))) == 2
    monkeypatch.chdir(tmp_path)
    assert "ada" not in without_absolute_paths(str(tmp_path / "ada" / "run"))


def test_a_path_that_a_network_needs_still_leads_to_its_file(tmp_path):
    files = {"at home": tmp_path / "ada" / "table.npy", "elsewhere": tmp_path / "table.npy"}
    for file in files.values():
        file.touch()
    stored = with_portable_paths({name: str(file) for name, file in files.items()})
    assert stored == {"at home": "~/table.npy", "elsewhere": "../../table.npy"}
    assert {name: Path(text).resolve() for name, text in with_home_expanded(stored).items()} == files
