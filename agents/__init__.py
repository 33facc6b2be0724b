"""Players: baselines, networks, search, and everything else that `load_agent` can name."""

from typing import TYPE_CHECKING, Any

from .agent import Agent
from .loading import load_agent
from .search.mcts.agent import SearchAgent
from .search.mcts.growing import SearchResult
from .search.mcts.tree import Roots

if TYPE_CHECKING:
    from .versus.vec_env import VsBotVecEnv

__all__ = ["Agent", "Roots", "SearchAgent", "SearchResult", "VsBotVecEnv", "load_agent"]


def __getattr__(name: str) -> Any:
    if name == "VsBotVecEnv":  # on demand, because Stable-Baselines3 imports torch
        from .versus.vec_env import VsBotVecEnv

        return VsBotVecEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
