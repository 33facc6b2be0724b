"""Games and agents that are given as objects, of which a config holds only the names."""

import copy
import os
from collections.abc import Mapping
from typing import Any

from ...agents.loading import as_source
from ...agents.network_agent import NetworkAgent
from ...agents.restoring import described
from ...envs import Game
from ..settings import OBJECT
from .recipes import Overrides, Source, Values, changed, merge, parse_overrides


def changes_of(source: Source, overrides: Overrides) -> tuple[Values, dict[str, Any]]:
    """All keys that a call gives beside any recipe, and the agents behind their `object:` names."""
    agents: dict[str, Any] = {}
    keys = _named(source, agents) if isinstance(source, Mapping) else {}
    return changed(merge({}, keys), _named(parse_overrides(overrides), agents)), agents


def label_of(value: Any) -> str:
    """A short name for a value, whether or not it is an object."""
    if isinstance(value, list | tuple):
        return str([one if isinstance(one, str | int | float) else label_of(one) for one in value])
    if hasattr(value, "as_agent") and not isinstance(value, type):
        value = value.as_agent()
    return str(getattr(value, "__name__", None) or getattr(value, "label", value))


def storable(agent: Any) -> Any:
    """One from an older checkpoint gets the header and the identity that it will have when it is stored."""
    if isinstance(agent, NetworkAgent) and agent.header and agent.header.carried:
        return described(copy.copy(agent), agent.header)
    return agent


def _named(values: Mapping[Any, Any], agents: dict[str, Any]) -> Values:
    rules = {}
    named = {}
    # `init` comes last, so that the opponents' names are the same in a resume that lacks it.
    for key, value in sorted(values.items(), key=lambda item: item[0] == "init"):
        role = str(key).strip().lower()
        if role == "game" and isinstance(value, Game):
            rules = {f"rules.{rule}": setting for rule, setting in value.rules.items()}
            value = type(value)
        elif role == "init":
            value = _name_agent(value, agents)
        elif role == "opponents":
            value = [
                _name_agent(one, agents) for one in (value if isinstance(value, list | tuple) else [value])
            ]
        named[key] = value
    return {key: value for key, value in rules.items() if key not in named} | named


def _name_agent(agent: Any, agents: dict[str, Any]) -> Any:
    if isinstance(agent, os.PathLike):
        return os.fspath(agent)
    if isinstance(agent, str | int | float | None):
        return agent
    agent = agent if isinstance(agent, type) else as_source(agent)
    stem = OBJECT + label_of(agent)
    names = (stem, *(f"{stem}#{number}" for number in range(2, len(agents) + 2)))
    name = next(name for name in names if name not in agents)
    agents[name] = storable(agent)
    return name
