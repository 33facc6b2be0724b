"""Training by self-play. The names load on first use, so that a worker imports only what it needs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .algorithms.alphazero import AlphaZero
    from .algorithms.imitation import Imitation
    from .algorithms.nnue import SelfPlayNNUE
    from .algorithms.ppo import SelfPlayPPO
    from .algorithms.replay import ReplayBuffer
    from .runs.train import train
    from .sb3 import SelfPlayAlgorithm
    from .selfplay.minibatch import Minibatch
    from .selfplay.rollout import Rollout
    from .studies.exploiters import exploit
    from .studies.sweeps import sweep
    from .studies.tuning.search import tune
    from .testing import check_resume

__all__ = [
    "AlphaZero",
    "Imitation",
    "Minibatch",
    "ReplayBuffer",
    "Rollout",
    "SelfPlayAlgorithm",
    "SelfPlayNNUE",
    "SelfPlayPPO",
    "check_resume",
    "exploit",
    "sweep",
    "train",
    "tune",
]

_HOMES = {
    "AlphaZero": "algorithms.alphazero",
    "Imitation": "algorithms.imitation",
    "Minibatch": "selfplay.minibatch",
    "ReplayBuffer": "algorithms.replay",
    "Rollout": "selfplay.rollout",
    "SelfPlayAlgorithm": "sb3",
    "SelfPlayNNUE": "algorithms.nnue",
    "SelfPlayPPO": "algorithms.ppo",
    "check_resume": "testing",
    "exploit": "studies.exploiters",
    "sweep": "studies.sweeps",
    "train": "runs.train",
    "tune": "studies.tuning.search",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
