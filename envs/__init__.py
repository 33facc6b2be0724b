"""The games, and the environments that drive them. Nothing here imports torch."""

from .actions import Legal
from .batch import BatchEnv, Step
from .game import Game, Transitions
from .position import Outcome, Position
from .registry import load_game

__all__ = [
    "BatchEnv",
    "Game",
    "Legal",
    "Outcome",
    "Position",
    "Step",
    "Transitions",
    "load_game",
]
