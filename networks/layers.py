"""Parts that the built-in networks share."""

import fnmatch
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..envs.adapters.stored_planes import StoredPlanes
from ..envs.encoding import Encoding, View
from ..envs.layout import NO_SQUARE, Array
from ..runtime.errors import InputError, unknown
from .cpu.lanes import LANES


class Planes(nn.Module):
    """A network's input. The planes named in `without`, where `*` is a wildcard, read as zero."""

    def __init__(self, encoding: Encoding, without: Sequence[str] | str) -> None:
        super().__init__()
        if not isinstance(without, Sequence):
            raise InputError(f"without must list names of planes, not {without!r}")
        self.encoding = encoding
        self.kept = np.ones(len(encoding.names), np.float32)
        for pattern in [without] if isinstance(without, str) else without:
            if not any(found := [fnmatch.fnmatchcase(name, str(pattern)) for name in encoding.names]):
                raise unknown("plane", pattern, encoding.names)
            self.kept[found] = 0
        self.mask: Tensor | None
        self.register_buffer("mask", torch.tensor(self.kept) if without else None, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        return observation if self.mask is None else observation * self.mask

    def split(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """The spatial planes by square, and one copy of each plane that is the same everywhere.

        Of another library's planes nothing is known, so all of their numbers count as the latter.
        """
        observation = self(observation)
        spatial = self.encoding.num_spatial
        grid = self.encoding.grid
        if isinstance(self.encoding, StoredPlanes):
            return observation.new_zeros(observation.shape[0], grid.size, 0), observation.flatten(1)
        ranks, files, _ = self.encoding.shape
        if (ranks, files) != grid.frame:
            observation = functional.pad(
                observation, (0, 0, 0, grid.frame[1] - files, 0, grid.frame[0] - ranks)
            )
        return observation[..., :spatial].flatten(1, 2), observation[:, 0, 0, spatial:]

    def view(self, states: Array) -> View:
        """The same input in compact form, for the sparse kernels."""
        view = self.encoding.view(states)
        if self.mask is not None:
            pieces, marks, scalars = np.split(
                self.kept, [len(self.encoding.pieces), self.encoding.num_spatial]
            )
            view.pieces[np.append(1, pieces)[view.pieces] == 0] = 0
            view.marks[:, marks == 0] = NO_SQUARE
            view.scalars[:] *= np.resize(scalars, self.encoding.num_scalars)
        return view


class ValueHead(nn.Linear):
    """A value from -1 to 1, always in float32: advantages are differences too small for bfloat16."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1)
        nn.init.normal_(self.weight, std=0.1 / width**0.5)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return torch.tanh(super().forward(input.float())).squeeze(-1)


def hidden_layers(widths: Sequence[int]) -> nn.Sequential:
    """ReLU in place on an input of the first width, and then a ReLU layer for each further one."""
    layers: list[nn.Module] = [nn.ReLU(inplace=True)]
    for inputs, outputs in itertools.pairwise(widths):
        layer = nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
        layers += [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def check_widths(name: str, widths: Sequence[int]) -> None:
    if not isinstance(widths, Sequence) or not 1 <= len(widths) <= 16 or not all(map(_is_width, widths)):
        raise InputError(f"{name} must list up to 16 multiples of {LANES}, none above 4096, not {widths!r}")


def _is_width(width: object) -> bool:
    return isinstance(width, int) and 0 < width <= 4096 and width % LANES == 0


def check_whole_pieces(network: nn.Module, pieces: Tensor) -> None:
    """For a network that looks pieces up by their squares, and so is no smooth function of their planes."""
    if torch.compiler.is_compiling() or pieces.is_meta:
        return
    reads = f"{type(network).__name__} reads each square as one piece or none"
    remedy = "compare positions with and without a piece, or use network=resnet or mlp"
    if pieces.requires_grad and torch.is_grad_enabled():
        raise InputError(f"{reads}, so it has no gradient for an observation; {remedy}")
    if (pieces * pieces != pieces).any() or (pieces.sum(-1) > 1).any():
        raise InputError(f"{reads}, and this observation has parts of pieces, or two on a square; {remedy}")
