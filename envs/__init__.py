"""The games, and the environments that drive them. Nothing here imports torch."""

from . import chess_v0, throne_v0
from .actions import Legal
from .adapters.env_ids import register_envs as _register_envs
from .batch import BatchEnv, Step
from .checking import check_game
from .contract import Transitions
from .game import Game, Outcome, Position
from .registry import load_game

__all__ = [
    "BatchEnv",
    "Game",
    "Legal",
    "Outcome",
    "Position",
    "Step",
    "Transitions",
    "check_game",
    "chess_v0",
    "load_game",
    "throne_v0",
]

_register_envs()
