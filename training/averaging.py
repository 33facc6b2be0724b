"""The exponential moving average of a network's weights, which the key `ema` asks for."""

import contextlib
import copy
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .optimizers import trained_weights


class WeightAverage:
    """Each weight's mean over its optimiser's steps, in which a step counts `decay` times the next one.

    The mean is normalised as Adam's moments are, so the untrained weights have no part in it.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self._means: dict[str, Tensor] = {}
        self._steps: dict[str, int] = {}
        self._network: nn.Module | None = None  # which holds the means, until they next change

    @contextlib.contextmanager
    def following(self, network: nn.Module, optimizers: Iterable[Optimizer]) -> Iterator[None]:
        """Within the block, every step of these optimisers is averaged, whoever calls it."""
        with contextlib.ExitStack() as hooks:
            for optimizer in optimizers:
                stepped = set(trained_weights(optimizer))
                weights = {name: weight for name, weight in network.named_parameters() if weight in stepped}
                hooks.enter_context(optimizer.register_step_post_hook(functools.partial(self._add, weights)))
            yield

    def applied_to(self, network: nn.Module) -> nn.Module:
        """A copy of `network` with the means. Its buffers and its frozen weights are as they are now."""
        if not self._means:
            return network
        if self._network is None:
            self._network = copy.deepcopy(network).eval().requires_grad_(False)
            self._network.zero_grad()
            for name, weight in self._network.named_parameters():
                weight.copy_(self._means.get(name, weight))
        return self._network

    def forget(self) -> None:
        self.load_state_dict({})

    def state_dict(self) -> dict[str, Any]:
        return {name: (mean.clone(), self._steps[name]) for name, mean in self._means.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._means = {name: mean.clone() for name, (mean, _) in state.items()}
        self._steps = {name: steps for name, (_, steps) in state.items()}
        self._network = None

    @torch.no_grad()
    def _add(self, weights: Mapping[str, Tensor], *_: Any) -> None:
        self._network = None
        for name, weight in weights.items():
            if name not in self._means:
                self._means[name] = weight.detach().clone()
                self._steps[name] = 0
            self._steps[name] += 1
            share = (1 - self.decay) / (1 - self.decay ** self._steps[name])
            self._means[name].lerp_(weight, share)
