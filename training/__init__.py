"""Training by self-play. The names load on first use, so that a bad config is refused before torch is."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .ppo import SelfPlayPPO
    from .rollout import Minibatch, Rollout

_HOMES = {"Minibatch": "rollout", "Rollout": "rollout", "SelfPlayPPO": "ppo"}

__all__ = ["Minibatch", "Rollout", "SelfPlayPPO"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
