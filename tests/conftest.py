import gc
import importlib.util
import os
import re
import shutil
import signal
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

from trono.cli import main
from trono.envs import BatchEnv, load_game

settings.register_profile("trono", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("trono")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves
os.environ["OMP_NUM_THREADS"] = "1"  # the workers have a core each, and idle threads would spin
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts its background jobs deaf to Ctrl-C
gc.set_threshold(50_000)  # imports make many objects and no garbage


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    gc.freeze()  # spares a last collection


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
        out, err = capfd.readouterr()
        return Result(stop.value.code, out, re.sub("Compiling Trono's kernels.*\n", "", err))

    return run


def needed(name, found):
    """Without it a test skips, except in CI, where it fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


@pytest.fixture(scope="session")
def program():
    """Finds an outside program."""
    return lambda name: needed(name, shutil.which(name) or shutil.which(name, path="/usr/games"))


@pytest.fixture(scope="session")
def package():
    """Asks for a package that no extra installs."""
    return lambda name: needed(name, importlib.util.find_spec(name))


@pytest.fixture(scope="session")
def tiny():
    """Settings under which a rollout and its update take milliseconds."""
    return {
        "num_envs": 32,
        "n_steps": 16,
        "batch_size": 256,
        "threads": 1,
        "network_kwargs": {"net_arch": [64]},
    }


@pytest.fixture(scope="session")
def tiny_run(tiny, tmp_path_factory):
    """A finished, rated run with checkpoints at steps 512, 1024 and 1536. Tests must not change it."""
    from trono.training import train

    budget = {"total_timesteps": 1536, "checkpoint_interval": 512, "eval_games": 10}
    return train(tiny | budget, out=tmp_path_factory.mktemp("runs") / "tiny").path


@pytest.fixture
def midgame(throne):
    """States from random play, with both colours deciding and both kinds of pending choice."""
    batch, rng = BatchEnv(throne, 256, seed=0), np.random.default_rng(0)
    step = batch.reset()
    for _ in range(90):
        step = batch.step(throne.greedy(step.states, rng) if rng.random() < 0.3 else step.legal.sample(rng))
    choices = ["8/8/8/3Qr3/8/8/p7/4K3 w 1 - b xe5 9", "4k3/8/8/8/8/8/8/8 b 2 P - @n 4"]
    return np.vstack([step.states, *(throne.parse(text).state for text in choices)])


@pytest.fixture
def forgetful(monkeypatch):
    """Makes the registry as it is in a new process, and gives a function that does so again."""
    from trono.envs import registry

    monkeypatch.setattr(registry, "_remembered", {})
    return registry._remembered.clear


def random_states(game, count=64, steps=12, seed=0):
    """Unfinished states, after some steps of random play."""
    batch, rng = BatchEnv(game, count, seed=seed), np.random.default_rng(seed)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step(step.legal.sample(rng))
    return step.states
