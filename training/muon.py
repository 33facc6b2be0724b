"""Muon for a network's hidden matrices, with AdamW for its other weights.

Jordan et al., *Muon: An optimizer for hidden layers in neural networks* (2024), with the scale of Liu et al.,
*Muon is Scalable for LLM Training* (2025). torch's own takes no convolution, and works in bfloat16, which is
slow on a CPU.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # the coefficients of its polynomial
ITERATIONS = 5
ADAMW_RMS = 0.2  # of a typical step of AdamW's at a rate of 1. Muon's are as large, so one rate serves both


class MuonWithAdamW(Optimizer):
    """The first group is Muon's."""

    def __init__(
        self, matrices: list[Tensor], weights: Sequence[Tensor], momentum: float, adamw: dict[str, Any]
    ) -> None:
        for_muon = set(matrices)
        rest = [weight for weight in weights if weight not in for_muon]
        groups: list[dict[str, Any]] = [
            {"params": matrices, "momentum": momentum, "ns_steps": ITERATIONS},
            {"params": rest},
        ]
        super().__init__(groups, AdamW([torch.zeros(1)], **adamw).defaults)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is not None:
                self._step_matrix(weight, weight.grad, group)
        # Loading a state replaces both of these.
        self._adamw.param_groups = self.param_groups[1:]
        self._adamw.state = self.state
        self._adamw.step()

    @functools.cached_property
    def _adamw(self) -> AdamW:
        return AdamW(self.param_groups[1:])

    def _step_matrix(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(weight)
        mean = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
        nesterov = gradient.lerp(mean, group["momentum"]).flatten(1)  # a convolution's filters are its rows
        step = orthogonalised(nesterov, group["ns_steps"]).reshape(weight.shape)
        if group["weight_decay"]:
            weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.add_(step, alpha=-group["lr"] * ADAMW_RMS * max(nesterov.shape) ** 0.5)


def orthogonalised(matrix: Tensor, iterations: int) -> Tensor:
    """`matrix` with its singular values brought near 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    is_tall = len(matrix) > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide = wide / wide.norm().clamp(min=1e-7)
    for _ in range(iterations):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if is_tall else wide


def hidden_matrices(network: nn.Module, actions: int) -> list[Tensor]:
    """Muon suits neither embeddings nor the layers that put out the logits or the value."""
    layers = (layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d))
    weights = dict.fromkeys(layer.weight for layer in layers if isinstance(layer.weight, nn.Parameter))
    return [
        weight for weight in weights if weight.requires_grad and len(weight) not in (1, actions, actions + 1)
    ]
