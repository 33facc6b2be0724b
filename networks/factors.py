"""Weights for each piece on each square, as sums of terms that many squares share.

A square's own term sees few positions, so it is mostly noise unless shared ones carry what they can. The sum
is a plain table, so playing pays nothing for this.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ..envs.layout import SQUARES, Array

OFFSETS = 15 * 15  # from one square to another
FILTER_FREEDOM = 0.3  # how fast a filter's units learn anything but the filter
# The more squares share a term, the less of it is noise. These are beside the decay of a square's own.
REGIONAL_DECAY = 0.4
BOARD_DECAY = 0.12
REGION_WEIGHT = 0.5
PATCH_VARIANCE = 2.25
_RANKS, _FILES = np.divmod(np.arange(SQUARES), 8)


class FactoredWeights(nn.Module):
    """Its call gives `(kinds, SQUARES, width)`. Half of the units, in whole boards, are a convolution."""

    regions: Tensor
    offsets: Tensor
    freedom: Tensor

    def __init__(self, kinds: int, width: int, spread: float = 1.0) -> None:
        super().__init__()
        regions = _regions()
        self.filters = width // (2 * SQUARES)
        plain = torch.arange(width) >= self.filters * SQUARES
        self.placed = nn.Parameter(0.02 * spread * plain * torch.randn(kinds, SQUARES, width))
        self.anywhere = nn.Parameter(0.05 * spread * plain * torch.randn(kinds, 1, width))
        self.regional = nn.Parameter(torch.zeros(kinds, regions.shape[1], width))
        if self.filters:  # each has a unit for every square, and starts out looking at that square alone
            around = 0.02 * torch.randn(OFFSETS, kinds, self.filters)
            around[OFFSETS // 2] *= 15
            self.around = nn.Parameter(spread * around)
        offsets = 15 * (_RANKS[:, None] - _RANKS) + _FILES[:, None] - _FILES + OFFSETS // 2
        self.register_buffer("regions", torch.tensor(regions, dtype=torch.float32), persistent=False)
        self.register_buffer("offsets", torch.tensor(offsets.ravel()), persistent=False)
        self.register_buffer("freedom", torch.where(plain, 1.0, FILTER_FREEDOM), persistent=False)

    def forward(self) -> Tensor:
        with torch.autocast(self.placed.device.type, enabled=False):
            weights = self.freedom * (self.placed + self.anywhere + self.regions @ self.regional)
        if not self.filters:
            return weights
        around = self.around.index_select(0, self.offsets).unflatten(0, (SQUARES, SQUARES))
        shared = around.permute(2, 0, 3, 1).flatten(2)
        return weights + nn.functional.pad(shared, (0, weights.shape[2] - shared.shape[2]))

    @torch.no_grad()
    def decay(self, rate: float) -> None:
        """Shrinks a square's own term most, which leaves to the shared ones all that they can hold."""
        self.placed.mul_(math.exp(-rate))
        self.regional.mul_(math.exp(-REGIONAL_DECAY * rate))
        self.anywhere.mul_(math.exp(-BOARD_DECAY * rate))
        if self.filters:
            self.around.mul_(math.exp(-BOARD_DECAY * rate))


def _regions() -> Array:
    """How far each square belongs to each rank, each file, and sixteen patches that overlap."""
    near = np.exp(-((np.arange(8)[:, None] - np.arange(0.5, 8, 2)) ** 2) / (2 * PATCH_VARIANCE))
    return REGION_WEIGHT * np.hstack([np.eye(8)[_RANKS], np.eye(8)[_FILES], np.kron(near, near)])
