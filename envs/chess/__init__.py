"""Chess under FIDE's rules, with automatic draws."""

from .game import Chess
from .position import ChessPosition

__all__ = ["Chess", "ChessPosition"]
