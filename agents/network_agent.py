"""A torch network as a player."""

import numpy as np
import torch
from torch import nn

from ..envs import Game, Legal
from ..envs.layout import Array
from ..networks.cpu.frozen import freeze_network
from ..networks.running import forward_legal, forward_observations, forward_values, threads_for
from ..runtime.code.naming import Code
from ..runtime.errors import InputError
from ..runtime.files import PathLike
from .policy import Evaluator, PolicyAgent
from .storage.checkpoint import CheckpointHeader


class NetworkAgent(PolicyAgent):
    """Plays in float32, so that a checkpoint is the same player on every processor."""

    header: CheckpointHeader | None = None
    code: Code | None = None  # of its network, if that is the user's own

    def __init__(self, game: Game, network: nn.Module, seed: int | None = 0) -> None:
        super().__init__(game, seed)
        self.network = network
        self.nbytes = sum(weights.nbytes for weights in network.parameters())

    @torch.no_grad()
    def evaluate(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        observations, masks = self.check_batch(observations, masks)
        legal = Legal.from_mask(masks)
        with threads_for(self.network, len(masks)):
            logits, values = forward_observations(self.network, self.game, observations, legal)
            probabilities = legal.spread(logits.softmax(1).cpu().numpy(), masks.shape[1])
        return self.check_outputs(probabilities, values.cpu().numpy())

    @torch.no_grad()
    def evaluate_states(self, states: Array, legal: Legal) -> tuple[Array, Array]:
        narrow = legal.take(slice(None))
        probabilities = np.zeros(legal.actions.shape, np.float32)
        with threads_for(self.network, len(states)):
            logits, values = forward_legal(self.network, self.game, self.game.check_states(states), narrow)
            probabilities[:, : logits.shape[1]] = logits.softmax(1).cpu().numpy()
        return self.check_outputs(probabilities, values.cpu().numpy(), legal.counts)

    def evaluator(self) -> Evaluator:
        replaced = getattr(self.evaluate_states, "__func__", None) is not NetworkAgent.evaluate_states
        return (not replaced and freeze_network(self.network, self.game.max_legal)) or self.evaluate_states

    @torch.no_grad()
    def values(self, states: Array) -> Array:
        with threads_for(self.network, len(states)):
            values = forward_values(self.network, self.game, self.game.check_states(states)).cpu().numpy()
        return self.game.for_white(states, self.check_outputs(np.zeros((len(values), 0)), values)[1])


def get_weights(network: nn.Module) -> dict[str, Array]:
    """A copy of a network's parameters and buffers."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def set_weights(network: nn.Module, weights: dict[str, Array], source: PathLike) -> None:
    expected = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    for name in sorted(expected.keys() | weights.keys()):
        found = weights[name].shape if name in weights else "missing"
        if found != expected.get(name):
            wanted = expected.get(name, "no such weight")
            raise InputError(
                f"the weights of {source} do not fit: {name} is {found}, and the network has {wanted}"
            )
        if np.isnan(weights[name]).any():
            raise InputError(f"the weights of {source} are damaged: {name} holds NaN")
    network.load_state_dict({name: torch.from_numpy(np.require(w, None, "W")) for name, w in weights.items()})
