"""What a model's keywords stand for: its game, network, first weights and opponents."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ..agents import Agent
from ..agents.loading import AgentLike, Loader, expand_names
from ..agents.network_agent import NetworkAgent, get_weights, set_weights
from ..agents.probes import departure, probe, require_no_memory
from ..envs import Game
from ..envs.checking import require_sound
from ..envs.layout import Array
from ..envs.registry import as_game, register_game
from ..networks.catalogue import Network, build_network, describe_network, network_code
from ..networks.devices import find_device
from ..runtime.code.naming import Code
from ..runtime.errors import InputError, TronoWarning
from ..runtime.paths import with_home_expanded
from ..runtime.seeds import derive_seed


@dataclass(frozen=True)
class Parts:
    """No name in it is left to look up, so every learner builds the same from it."""

    game: Game
    network: str | Code  # a name of ours, or the user's class
    network_kwargs: dict[str, Any]
    first_weights: dict[str, Array] | None
    first_weights_of: str
    opponents: list[Agent]
    seed: int
    device: torch.device

    def build_network(self) -> nn.Module:
        network = self._draw_network("network")
        if isinstance(self.network, Code):
            require_no_memory(network, self.game)
            self._require_whole_state(network)
        if self.first_weights is not None:
            set_weights(network, self.first_weights, self.first_weights_of)
        return network.to(self.device)

    def _draw_network(self, purpose: str) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, purpose))
            return build_network(self.network, self.game, self.network_kwargs).eval()

    def _require_whole_state(self, network: nn.Module) -> None:
        """Or else every checkpoint would be refused, which is better known before training."""
        twin = self._draw_network("twin")
        twin.load_state_dict(network.state_dict())
        difference = departure(twin, self.game, probe(network, self.game))
        if difference:
            raise InputError(
                f"a second {type(network).__name__} with the same state_dict gives other outputs: "
                f"{difference}. Keep whatever it draws at random in a parameter or with register_buffer"
            )


def find_parts(
    game: Game | str,
    network: Network | None,
    default_network: str,
    network_kwargs: Mapping[str, Any],
    init: AgentLike | None,
    opponents: Sequence[Any],
    seed: int | None,
    device: str | torch.device,
    trust_code: bool,
) -> Parts:
    """Without a `network`, it is that of `init`, or else the default."""
    game = as_game(game)
    register_game(type(game))
    require_sound(game)
    loader = Loader(game, str(find_device(device)), trust_code)
    weights = None
    if init is not None and network is not None:
        weights = loader.weights_alone(init)
    if init is not None and weights is None:
        start = loader.load(init)
        if not isinstance(start, NetworkAgent) or start.header is None:
            raise InputError(f"init needs a checkpoint or a model, and {start.label} is neither")
        weights = get_weights(start.network)
        if network is None:
            network = start.code or start.header.network
            network_kwargs = with_home_expanded(start.header.network_kwargs) | dict(network_kwargs)
    network = network or default_network
    name, network_kwargs = describe_network(network, network_kwargs)
    return Parts(
        game=game,
        network=network_code(network) or name,
        network_kwargs=network_kwargs,
        first_weights=weights,
        first_weights_of=os.fspath(init) if isinstance(init, str | os.PathLike) else "init",
        opponents=[loader.load(one) for given in opponents for one in _expanded(given)],
        seed=derive_seed(None) if seed is None else seed,
        device=find_device(device),
    )


def warn_of_unsteady_layers(network: nn.Module) -> None:
    kinds = sorted({type(layer).__name__ for layer in network.modules() if _is_unsteady(layer)})
    if kinds:
        warnings.warn(
            f"the network has {' and '.join(kinds)}, which would make it learn "
            "as another policy than it plays; such layers do nothing, unless you pass train_mode=True",
            TronoWarning,
            stacklevel=2,
        )


def _is_unsteady(layer: nn.Module) -> bool:
    drops = isinstance(layer, nn.modules.dropout._DropoutNd) and layer.p > 0
    return drops or isinstance(layer, nn.modules.batchnorm._BatchNorm)


def _expanded(opponent: Any) -> list[Any]:
    return expand_names([opponent]) if isinstance(opponent, str) else [opponent]
