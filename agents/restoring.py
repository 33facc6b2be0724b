"""Between a network and its checkpoint. What is loaded must behave as it did when it was saved."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import nn

from ..envs import Game
from ..envs.layout import Array
from ..envs.registry import game_code
from ..networks.catalogue import Network, build_network, network_code
from ..networks.devices import find_device
from ..runtime.errors import InputError, TronoWarning
from ..runtime.paths import with_home_expanded
from .network_agent import NetworkAgent, get_weights, set_weights
from .probes import departure, probe
from .rule_probes import rules_digest
from .storage.checkpoint import CheckpointHeader, read_tensors
from .storage.run_folder import run_of


def load(path: Path, header: CheckpointHeader, game: Game, seed: int | None, device: str) -> NetworkAgent:
    """This runs the code that the checkpoint names."""
    weights = read_tensors(path)
    home = header.load_game(path)
    found, network = find_network(path, header, weights, home)
    if game != home:  # a network may read the rules, and its probes are of its own
        network = _built(found, header, weights, game, path)
    agent = NetworkAgent(game, network.to(find_device(device)).eval().requires_grad_(False), seed)
    agent.header = header
    agent.code = network_code(found)
    agent.step = header.step
    agent.fingerprint = header.fingerprint(weights, game, rules_digest(game) if header.game_class else None)
    run = run_of(path)
    agent.run = str(run.path) if run else None
    if header.rules_digest not in (None, rules_digest(home)):
        warnings.warn(f"the code of {home.name} has changed since {path} was trained", TronoWarning, 2)
    return agent


def described(agent: NetworkAgent, header: CheckpointHeader) -> NetworkAgent:
    """Gives `agent` the header and the identity of a checkpoint that is saved now."""
    agent.header = with_probes(header, agent.network, agent.game)
    agent.step = header.step
    weights = get_weights(agent.network)
    agent.fingerprint = agent.header.fingerprint(weights, agent.game, agent.header.rules_digest)
    return agent


def with_probes(header: CheckpointHeader, network: nn.Module, game: Game) -> CheckpointHeader:
    """`header`, with what it takes to know the user's network or game again."""
    own_game = game_code(type(game))
    behaviour = {
        "game": game.name,
        "rules": game.rules,
        "game_class": own_game.name if own_game else None,
        "rules_digest": rules_digest(game),
        "probes": probe(network, game) if own_game or header.names_code else [],
        "carried": None,
    }
    return header.model_copy(update=behaviour)


def find_network(
    path: Path, header: CheckpointHeader, weights: dict[str, Array], game: Game
) -> tuple[Network, nn.Module]:
    """The class that gives the checkpoint's outputs, and its network."""
    candidates: Iterable[Callable[[], Network]] = [lambda: header.network]
    if header.names_code:
        candidates = header.candidates("network", path)
    faults = []
    for candidate in candidates:
        try:
            found = candidate()
        except InputError as error:
            faults.append(InputError(f"cannot load {path}: {error}"))
        else:
            try:
                network = _built(found, header, weights, game, path)
                require_same_outputs(network, header, game, path)
                return found, network
            except InputError as error:
                faults.append(error)
        if not header.probes:  # nothing would tell another version from the right one
            break
    raise faults[0]


def require_same_outputs(network: nn.Module, header: CheckpointHeader, game: Game, path: Path) -> None:
    try:
        difference = departure(network, game, header.probes)
    except InputError as error:
        difference = str(error)
    if difference:
        suspects = " or ".join(
            filter(None, [header.network if header.names_code else None, header.game_class])
        )
        raise InputError(
            f"the network of {path} no longer gives the outputs that it gave: {difference}. "
            f"The code of {suspects or 'its network'} has changed, or a global or a file that it reads"
        )


def _built(
    found: Network, header: CheckpointHeader, weights: dict[str, Array], game: Game, path: Path
) -> nn.Module:
    try:
        with torch.random.fork_rng(devices=[]):  # building draws weights, and must not move the user's stream
            network = build_network(found, game, with_home_expanded(header.network_kwargs))
    except OSError as error:
        raise InputError(f"cannot build the network of {path}: {error}") from error
    set_weights(network, weights, path)
    return network
