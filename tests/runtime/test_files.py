import errno
import os

import pytest

from trono.runtime import TronoError
from trono.runtime.files import write_atomically


def test_it_makes_folders_replaces_and_writes_utf8(tmp_path):
    path = tmp_path / "a b" / "café.txt"
    write_atomically(path, b"old")
    write_atomically(path, "é\n")
    assert path.read_bytes() == b"\xc3\xa9\n"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), TronoError),
        (KeyboardInterrupt("No space"), KeyboardInterrupt),
    ],
)
def test_a_failed_write_keeps_the_old_content_and_leaves_nothing(tmp_path, monkeypatch, failure, raised):
    path = tmp_path / "file"
    path.write_text("old")

    def fail(_):
        assert path.read_text() == "old"  # the new content is complete by now, but elsewhere
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised, match="No space"):
        write_atomically(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_path_that_cannot_be_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "file" / "below"):
        with pytest.raises(TronoError, match=f"cannot write .*{path.name}"):
            write_atomically(path, "text")
