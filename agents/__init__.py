"""Players: baselines, networks, search, and everything else that `load_agent` can name."""

from typing import TYPE_CHECKING, Any

from .agent import Agent
from .loading import load_agent
from .search.mcts.agent import SearchAgent
from .search.mcts.forest import Roots
from .search.mcts.growing import SearchResult
from .solving.solution import Solution, solve

if TYPE_CHECKING:
    from .versus.vec_env import VsBotVecEnv

__all__ = ["Agent", "Roots", "SearchAgent", "SearchResult", "Solution", "VsBotVecEnv", "load_agent", "solve"]


def __getattr__(name: str) -> Any:
    if name == "VsBotVecEnv":  # on demand, because Stable-Baselines3 imports torch
        from .versus.vec_env import VsBotVecEnv

        return VsBotVecEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
