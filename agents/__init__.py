"""Players: baselines, networks, search, and everything else that `load_agent` can name."""

from .agent import Agent
from .loading import load_agent

__all__ = ["Agent", "load_agent"]
