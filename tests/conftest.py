import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import settings

from trono.cli import main
from trono.envs import load_game

settings.register_profile("trono", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("trono")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def throne():
    return load_game("throne")


@pytest.fixture
def cli(capfd):
    """Runs `trono ...` in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def program():
    """Finds an outside program. Without it a test skips, except in CI, where it fails."""

    def find(name):
        found = shutil.which(name) or shutil.which(name, path="/usr/games")
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find
