import threading
from pathlib import Path

import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback

from trono.networks import running
from trono.runtime.plugins import load_object
from trono.training.parallel import starting
from trono.training.parallel.blueprint import Blueprint

DQN = f"{Path(__file__).parents[2] / 'examples' / 'own_algorithm.py'}:SelfPlayDQN"


@pytest.fixture
def dqn():
    return load_object(DQN)


@pytest.fixture
def dqn_config(tiny):
    budget = {"total_timesteps": 3072, "checkpoint_interval": 1024, "eval_games": 0}
    return tiny | budget | {"algorithm": DQN, "updates": 2, "buffer_size": 1500, "target_interval": 4}


@pytest.fixture
def same():
    """Whether two models' networks have the very same bits."""

    def compare(first, second):
        pairs = zip(first.policy.state_dict().values(), second.policy.state_dict().values(), strict=True)
        return all(torch.equal(*pair) for pair in pairs)

    return compare


@pytest.fixture
def after():
    """A callback that calls `act(model)` once, when so many rollouts have been played."""

    def make(rollouts, act):
        waiting = [act]

        def callback(local, _):
            if local["self"].rollouts == rollouts and waiting:
                waiting.pop()(local["self"])
            return True

        return ConvertCallback(callback)

    return make


@pytest.fixture
def followers(monkeypatch):
    """Runs each further learner on a thread, over real sockets and shared memory. Gives their models."""
    models, build = [], Blueprint.build

    class Threaded(threading.Thread):
        def __init__(self, _, follow, rank):
            super().__init__(target=follow, args=(rank, starting.LOOPBACK, rank))
            self.process, self.close = self, self.join
            self.start()

        def poll(self):
            return None if self.is_alive() else 0

    monkeypatch.setattr(starting, "PythonChild", Threaded)
    monkeypatch.setattr(Blueprint, "build", lambda *given: models.append(model := build(*given)) or model)
    return models


@pytest.fixture
def as_device(monkeypatch):
    """From the call on, the CPU counts as a device, and no observation may be built on the host."""

    def switch():
        monkeypatch.setattr(running, "HOST", "none")
        monkeypatch.setattr("trono.envs.encoding.Encoding.view", None)

    return switch
