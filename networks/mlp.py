"""A plain multilayer perceptron."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..envs import Game, Legal
from ..envs.layout import NO_SQUARE, Array
from ..runtime.compile.kernels import kernel
from .cpu.sparse import LegalLinear, SumRows
from .layers import Planes, ValueHead, check_widths, hidden_layers


class Mlp(nn.Module):
    """Its input is the spatial planes, and one copy of each plane that is the same everywhere."""

    def __init__(self, game: Game, net_arch: Sequence[int] = (256, 256), without: Sequence[str] = ()) -> None:
        super().__init__()
        check_widths("net_arch", net_arch)
        self.encoding = game.encoding
        self.planes = Planes(game.encoding, without)
        spatial_inputs = self.encoding.grid.size * self.encoding.num_spatial
        self.board = nn.Parameter(0.1 * torch.randn(spatial_inputs, net_arch[0]))
        self.scalars = nn.Linear(self.encoding.num_scalars, net_arch[0])
        self.body = hidden_layers(net_arch)
        self.policy = nn.Linear(net_arch[-1], len(game.actions))
        self.value = ValueHead(net_arch[-1])
        nn.init.normal_(self.policy.weight, std=0.01 / net_arch[-1] ** 0.5)
        nn.init.zeros_(self.policy.bias)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        board, scalars = self.planes.split(observation)
        sums = board.flatten(1) @ self.board if self.encoding.num_spatial else 0
        hidden = self.body(sums + self.scalars(scalars))
        return self.policy(hidden), self.value(hidden)

    def forward_states(self, states: Array, legal: Legal | None) -> tuple[Tensor | None, Tensor]:
        view = self.planes.view(states)
        ids = np.empty((len(states), view.pieces.shape[1] + view.marks.shape[1]), np.int32)
        counts = np.empty(len(states), np.int16)
        list_inputs(view.pieces, view.marks, self.encoding.num_spatial, ids, counts)
        scalars = self.scalars(torch.from_numpy(view.scalars))
        hidden = self.body(SumRows.apply(self.board, ids, counts).to(scalars.dtype) + scalars).float()
        logits = legal and LegalLinear.apply(hidden, self.policy.weight, self.policy.bias, legal)
        return logits, self.value(hidden)


@kernel
def list_inputs(pieces: Array, marks: Array, planes: int, ids: Array, counts: Array) -> None:
    """The spatial inputs that are 1."""
    for row in range(len(pieces)):
        count = 0
        for square in range(pieces.shape[1]):
            ids[row, count] = square * planes + pieces[row, square] - 1
            count += pieces[row, square] != 0
        for mark in range(marks.shape[1]):
            ids[row, count] = (marks[row, mark] + 1) * planes - marks.shape[1] + mark
            count += marks[row, mark] != NO_SQUARE
        counts[row] = count
