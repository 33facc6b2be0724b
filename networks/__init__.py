"""Policy-and-value networks. Any module with `forward(observation) -> (logits, value)` is one."""

from .catalogue import build_network as build_network
from .running import forward_legal as forward_legal
from .running import forward_values as forward_values
from .sparse_layers import LINES, RINGS, PatternTables, ReluLinear

__all__ = ["LINES", "RINGS", "PatternTables", "ReluLinear"]
