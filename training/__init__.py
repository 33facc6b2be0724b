"""Training by self-play. The names load on first use, so that a bad config is refused before torch loads."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .exploiters import exploit
    from .ppo import SelfPlayPPO
    from .rollout import Minibatch, Rollout
    from .run import train
    from .sweeps import sweep

__all__ = ["Minibatch", "Rollout", "SelfPlayPPO", "exploit", "sweep", "train"]

_HOMES = dict(zip(__all__, ("rollout", "rollout", "ppo", "exploiters", "sweeps", "run"), strict=True))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
