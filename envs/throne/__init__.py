"""Throne: a dice game played with chess pieces, created by Jotun Raivoso."""

from .game import Throne
from .position import ThronePosition

__all__ = ["Throne", "ThronePosition"]
