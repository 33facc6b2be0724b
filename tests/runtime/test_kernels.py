"""The kernel cache, seen from new processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NOTICE = "Compiling Trono's kernels"
HEADER = "from trono.runtime.compile.kernels import kernel\n"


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


def test_a_users_file_may_be_imported_under_another_name(tmp_path):
    """As a run's copy of a game is. A stored kernel names its module, which the next process may lack."""
    environment = {**os.environ, "TRONO_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "own.py").write_text(f"{HEADER}@kernel\ndef answer(): return 42")
    for name in ("first", "second"):
        script = (
            "import importlib.util, sys\n"
            f"spec = importlib.util.spec_from_file_location({name!r}, 'own.py')\n"
            "module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)\n"
            "spec.loader.exec_module(module)\n"
            "print(module.answer())"
        )
        done = subprocess.run(
            [sys.executable, "-B", "-c", script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.stdout == "42\n", done.stderr


WAYS = {
    "absolute": ("from toy.numbers import N", "N"),
    "module": ("import toy.numbers", "toy.numbers.N"),
    "exported": ("from toy import N as M", "M"),
    "starred": ("from toy import *", "N"),
    "in_a_block": ("if True:\n    from .numbers import (\n        N,\n    )", "N"),
    "computed": ("import numpy, toy\nTABLE = numpy.full(3, toy.N)", "TABLE[1]"),
    "in_a_helper": ("from toy import helper", "helper()"),
    "from_data": ("N = int(open('toy/numbers.py').read().split()[-1])", "N"),
    "enum": ("import enum, toy\nKind = enum.IntEnum('Kind', {'A': toy.N})", "Kind.A.value"),
}


def test_a_change_is_seen_however_it_reaches_a_kernel(package, tmp_path):
    (package / "__init__.py").write_text(
        "import numba\nfrom .numbers import N\n@numba.njit\ndef helper(): return N"
    )
    for name, (setup, value) in WAYS.items():
        (package / f"way_{name}.py").write_text(f"{HEADER}{setup}\n@kernel\ndef get(): return {value}")
    (package / "outer.py").write_text(
        f"from . import {', '.join(f'way_{name}' for name in WAYS)}\n"
        f"def answer(): return {' + '.join(f'str(way_{name}.get())' for name in WAYS)}"
    )
    assert run(package, tmp_path / "cache") == (int("2" * len(WAYS)), 1)
    assert run(package, tmp_path / "cache") == (int("2" * len(WAYS)), 0)
    (package / "numbers.py").write_text("N = 3")
    assert run(package, tmp_path / "cache") == (int("3" * len(WAYS)), 1)


def test_each_kind_of_processor_has_its_own_folders(package, tmp_path, monkeypatch):
    run(package, tmp_path / "cache")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.nbi")}
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert run(package, tmp_path / "cache") == (42, 1)
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*.nbi")}
    assert len(contents) == 2 * len(before) > 0
    assert before.items() < contents.items()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_kernels_run_when_the_disk_fills_as_they_are_stored(package, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    (package / "__init__.py").write_text(limit)
    assert run(package, tmp_path / "cache") == (42, 1)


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
