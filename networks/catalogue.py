"""Networks by name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from ..envs import Game
from ..runtime.code.naming import Code, code_of
from ..runtime.errors import InputError, unknown
from .mlp import Mlp
from .nnue import Nnue
from .patterns import Patterns
from .relational import Relational
from .resnet import ResNet

Network = str | Code | Callable[..., nn.Module]

BUILT_IN: dict[str, Callable[..., nn.Module]] = {
    "relational": Relational,
    "mlp": Mlp,
    "patterns": Patterns,
    "resnet": ResNet,
    "nnue": Nnue,
}


def build_network(network: Network, game: Game, kwargs: Mapping[str, Any] | None = None) -> nn.Module:
    """`network(game, **kwargs)`, for a class, a built-in name, or `FILE_OR_MODULE:CLASS`."""
    make = _resolve(network)
    name = getattr(make, "__name__", network)
    try:
        inspect.signature(make).bind(game, **(kwargs or {}))
    except TypeError as error:
        known = list(inspect.signature(make).parameters)[1:]
        strays = [key for key in kwargs or {} if key not in known]
        if strays:
            raise unknown("key in network_kwargs", strays[0], known) from error
        raise InputError(f"a network is built as {name}(game, **network_kwargs): {error}") from error
    try:
        module = make(game, **(kwargs or {}))
    except RuntimeError as error:
        if "allocate" not in str(error):  # on the CPU, torch has no error class for this
            raise
        raise InputError(f"the network {name} with {kwargs} does not fit in memory") from error
    if not isinstance(module, nn.Module):
        raise InputError(f"the network {name} is not a torch.nn.Module")
    return module


def network_code(network: Network) -> Code | None:
    """`None` for one of ours."""
    make = _resolve(network)
    return None if make in BUILT_IN.values() else code_of(network)


def describe_network(network: Network, kwargs: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A name and arguments that rebuild the network, even after our defaults change."""
    code = network_code(network)
    if code:
        return code.name, dict(kwargs)
    make = _resolve(network)
    name = next(name for name, built_in in BUILT_IN.items() if built_in is make)
    parameters = list(inspect.signature(make).parameters.values())[1:]
    defaults = {one.name: one.default for one in parameters if one.name != "without"}
    return name, defaults | dict(kwargs)


def takes_keyword(network: Network, key: str) -> bool:
    parameters = inspect.signature(_resolve(network)).parameters
    return key in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def _resolve(network: Network) -> Any:
    if isinstance(network, Code):
        return network.target
    if not isinstance(network, str):
        if isinstance(network, nn.Module) or not callable(network):
            raise InputError(f"a network is a name or a class, not a {type(network).__name__} object")
        return network
    if ":" in network:
        return code_of(network).target
    if network.lower() not in BUILT_IN:
        raise unknown("network", network, BUILT_IN)
    return BUILT_IN[network.lower()]
