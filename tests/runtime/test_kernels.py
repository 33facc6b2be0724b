"""The kernel cache, seen from new processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NOTICE = "Compiling Trono's kernels"
HEADER = "from trono.runtime.kernels import kernel\n"


@pytest.fixture
def package(tmp_path):
    """A kernel that builds in a kernel of a second file, which builds in a constant of a third."""
    folder = tmp_path / "toy"
    folder.mkdir()
    (folder / "outer.py").write_text(f"{HEADER}from .inner import add\n@kernel\ndef answer(): return add(40)")
    (folder / "inner.py").write_text(
        f"{HEADER}from . import numbers\n@kernel\ndef add(x): return x + numbers.N"
    )
    (folder / "numbers.py").write_text("N = 2")
    return folder


def run(package, cache):
    """The kernel's answer, and how often the process said that it was compiling."""
    command = [sys.executable, "-B", "-c", "from toy.outer import answer; print(answer())"]
    environment = {**os.environ, "TRONO_CACHE_DIR": str(cache)}
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.count(NOTICE)


def test_the_cache_is_reused_until_an_imported_file_changes(package, tmp_path):
    assert run(package, tmp_path / "cache") == (42, 1)
    assert run(package, tmp_path / "cache") == (42, 0)
    (package / "numbers.py").write_text("N = 3")
    assert run(package, tmp_path / "cache") == (43, 1)


def test_kernels_run_where_nothing_is_writable(package, tmp_path):
    (tmp_path / "file").touch()  # no folder can be made below a file, even by root
    before = set(tmp_path.rglob("*"))
    assert run(package, tmp_path / "file" / "cache") == (42, 1)
    assert set(tmp_path.rglob("*")) == before


def test_the_rules_also_run_uncompiled_as_in_a_debugger():
    rules = Path(__file__).parents[1] / "envs" / "test_throne_rules.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", rules]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
