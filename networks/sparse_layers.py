"""Layers that skip what is 0, for any network to use. docs/algorithms.md shows how.

On the CPU each runs as a kernel, in float32. On another device and in an export, it runs as the plain torch
that stands beside it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..envs import Game
from ..runtime.errors import InputError
from .cpu.lanes import FEW_LANES, LANES
from .cpu.rectified import MAX_WEIGHTS, relu_linear
from .cpu.tuples import TABLE_GAIN, LookUp, Reach
from .owners import plane_owners, spatial_planes
from .running import is_host

Shape = Sequence[tuple[int, int]]  # the (rows, columns) from a cell to each that it sees

LINES: list[Shape] = [
    [(step * up, step * right) for step in range(-3, 4)] for up, right in ((0, 1), (1, 0), (1, 1), (1, -1))
]
#: A cell with its neighbours, less two opposite corners. On hexagons, the first is the cell's whole ring.
RINGS: list[Shape] = [
    [(up, right) for up in (-1, 0, 1) for right in (-1, 0, 1) if up * right != corner] for corner in (1, -1)
]
MAX_SHAPE = 10  # cells, which have 59,049 patterns
_WINDOW: Shape = [(up, right) for up in (-1, 0, 1) for right in (-1, 0, 1)]


class PatternTables(nn.Module):
    """From observations to `(n, rows, columns, channels)`, as in an n-tuple network.

    For each of the `shapes` around a cell, the pattern of own, enemy and empty cells picks a row of a table
    that all cells share. To those it adds a 3 by 3 convolution of the planes, which tells kinds of piece
    apart, and a bias for the cell. Where the sides differ, each weight has a second part whose sign follows
    the side.

    Args:
        game: A game with a board.
        channels: The features of each cell, a multiple of 16.
        shapes: Each lists up to 10 `(rows, columns)` offsets from a cell.
    """

    owners: Tensor
    seen: Tensor
    worth: Tensor
    firsts: Tensor

    def __init__(self, game: Game, channels: int = 16, shapes: Sequence[Shape] = (*LINES, *RINGS)) -> None:
        super().__init__()
        if not game.encoding.has_board:
            raise InputError(f"patterns need a board, and {game.name} shows none; use the network mlp")
        if not isinstance(channels, int) or channels not in range(FEW_LANES, 257, FEW_LANES):
            raise InputError(f"channels must be a multiple of {FEW_LANES}, up to 256, not {channels!r}")
        if not shapes or not all(0 < len(shape) <= MAX_SHAPE for shape in shapes):
            raise InputError(f"there must be shapes, each of 1 to {MAX_SHAPE} cells")
        rows, columns, planes = game.encoding.shape
        self.spatial = spatial_planes(game)
        seen = _cells_seen(rows, columns, shapes)
        worth = np.tile(3 ** np.arange(seen.shape[2]), (*seen.shape[:2], 1))
        firsts = np.tile(np.cumsum([0, *(3 ** len(shape) for shape in shapes)]), (rows * columns, 1))
        size = firsts[0, -1]
        firsts = firsts[:, :-1]
        self.reach = Reach.of(seen, worth, firsts, _cells_seen(rows, columns, [_WINDOW])[:, 0])
        self.register_buffer("owners", torch.from_numpy(plane_owners(game)))
        for name, table in (("seen", seen), ("worth", worth), ("firsts", firsts)):
            self.register_buffer(name, torch.from_numpy(table.astype(np.int64)), persistent=False)

        # The first of the other planes, if there are any, is `is_black`.
        self.scalars = nn.Linear(planes - self.spatial, channels) if planes > self.spatial else None
        parts = 1 if game.encoding.symmetric and not game.encoding.same_for_both else 2
        shared = torch.eye(parts, 1)[..., None]  # the second part starts at 0
        self.table = nn.Parameter(0.05 / TABLE_GAIN * shared * torch.randn(size, channels))
        self.filters = nn.Parameter(0.05 * shared * torch.randn(self.spatial * len(_WINDOW), channels))
        self.places = nn.Parameter(0.05 * shared * torch.ones(rows * columns, channels))

    def forward(self, observation: Tensor) -> Tensor:
        if observation.requires_grad and torch.is_grad_enabled():
            raise InputError(
                "patterns are looked up, and so have no gradient for an observation; use resnet or mlp"
            )
        with torch.autocast(observation.device.type, enabled=False):
            count, rows, columns, _ = observation.shape
            scalars = observation[:, 0, 0, self.spatial :]
            sides = scalars[:, :1].sum(1).long()
            offsets = self.scalars(scalars) if self.scalars else scalars.new_zeros(count, self.table.shape[2])
            if _compiled(observation):
                weights = self.compiled_weights()
                features = LookUp.apply(
                    *weights, offsets, observation.flatten(1, 2), sides, self.owners, self.reach
                )
            else:
                features = self._in_torch(observation[..., : self.spatial], sides) + offsets[:, None]
            return features.view(count, rows, columns, -1)

    def compiled_weights(self) -> tuple[Tensor, Tensor, Tensor]:
        """The table, the filters and the cells' biases, as the kernel takes them."""
        return self.table.flatten(0, 1), _by_side(self.filters), _by_side(self.places)

    def _in_torch(self, planes: Tensor, sides: Tensor) -> Tensor:
        owners = self.owners[sides][:, None] * (planes.flatten(1, 2) > 0.5)
        codes = functional.pad(owners.amax(2), (0, 1))  # one more, for what lies off the board
        ids = self.firsts + (codes[:, self.seen] * self.worth).sum(3)
        parts = []
        for table, filters, places in zip(self.table, self.filters, self.places, strict=True):
            filters = filters.T.unflatten(1, (self.spatial, 3, 3))
            convolved = (
                functional.conv2d(planes.permute(0, 3, 1, 2), filters, padding=1).flatten(2).transpose(1, 2)
            )
            parts.append(TABLE_GAIN * functional.embedding(ids, table).sum(2) + convolved + places)
        return parts[0] if len(parts) == 1 else parts[0] + (1 - 2 * sides)[:, None, None] * parts[1]


def _cells_seen(rows: int, columns: int, shapes: Sequence[Shape]) -> np.ndarray:
    """By cell, shape and place in it. One more than the last cell stands for none."""
    seen = np.full((rows * columns, len(shapes), max(map(len, shapes))), rows * columns)
    for cell, (row, column) in enumerate(np.ndindex(rows, columns)):
        for number, shape in enumerate(shapes):
            for place, (up, right) in enumerate(shape):
                if 0 <= row + up < rows and 0 <= column + right < columns:
                    seen[cell, number, place] = (row + up) * columns + column + right
    return seen


class ReluLinear(nn.Linear):
    """`nn.Linear` after a ReLU, which reads no weight of an input that is 0 or less.

    The kernel takes widths that are multiples of 64, and a layer that fits in a core's cache.

    Args:
        in_features: The last dimension of the input.
        out_features: The last dimension of the output.
    """

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features)
        nn.init.kaiming_normal_(self.weight)
        nn.init.zeros_(self.bias)
        self._fits = in_features % LANES == out_features % LANES == 0 and self.weight.numel() <= MAX_WEIGHTS

    def forward(self, input: Tensor) -> Tensor:
        if not (self._fits and _compiled(input)):
            return super().forward(input.relu())
        outputs = relu_linear(self, input.float().reshape(-1, self.in_features))
        return outputs.view(*input.shape[:-1], self.out_features)


def _compiled(tensor: Tensor) -> bool:
    return is_host(tensor.device) and tensor.dtype != torch.float64 and not torch.compiler.is_compiling()


def _by_side(parts: Tensor) -> Tensor:
    """From a shared part and any signed one to White's rows and then Black's."""
    return parts[0] if len(parts) == 1 else torch.cat([parts[0] + parts[1], parts[0] - parts[1]])
