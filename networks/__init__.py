"""Policy-and-value networks. Any module with `forward(observation) -> (logits, value)` is one."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .catalogue import build_network as build_network
    from .running import forward_legal as forward_legal
    from .running import forward_values as forward_values
    from .sparse_layers import LINES, RINGS, PatternTables, ReluLinear

__all__ = ["LINES", "RINGS", "PatternTables", "ReluLinear"]

_HOMES = {"build_network": "catalogue", "forward_legal": "running", "forward_values": "running"}
_HOMES |= dict.fromkeys(__all__, "sparse_layers")


def __getattr__(name: str) -> Any:
    """On demand, because they import torch, which an engine that searches by `cpu/` can start without."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
