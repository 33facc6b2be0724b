"""A game's observations, made in torch: for a device other than the CPU, and for export."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..envs import Game
from ..envs.adapters.stored_planes import StoredPlanes
from ..envs.layout import BLACK, PLAYER


class Encoder(nn.Module):
    """`game.observe` for a tensor of state rows, from the same tables. They are indexed by who decides."""

    squares: Tensor
    planes: Tensor
    marks: Tensor
    columns: Tensor
    values: Tensor
    scales: Tensor
    is_flag: Tensor

    def __init__(self, game: Game) -> None:
        super().__init__()
        encoding = game.encoding
        self.grid = game.encoding.shape[:2]
        self.first = encoding.grid.first
        # `is_black` is one more flag. A flag's scale and a count's value are never used.
        flags = 1 + len(encoding.flags)
        values = np.column_stack([[BLACK] * 2, encoding.flag_values, 0 * encoding.count_columns])
        one_hot = np.eye(1 + len(encoding.pieces), dtype=np.float32)[:, 1:]
        tables = {
            "squares": encoding.cell_columns,  # their columns
            "planes": one_hot[encoding.piece_table.T.ravel()],  # by 2 * piece code + side
            "marks": encoding.mark_columns,
            "columns": np.column_stack([[PLAYER] * 2, encoding.flag_columns, encoding.count_columns]),
            "values": values.astype(np.float32),
            "scales": np.concatenate([np.ones(flags, np.float32), encoding.count_scales]),
            "is_flag": np.arange(encoding.num_scalars) < flags,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, states: Tensor) -> Tensor:
        states = states.long()
        side = states[:, PLAYER]
        squares = functional.embedding(side, self.squares)
        parts = []
        if self.planes.numel():
            parts.append(functional.embedding(2 * states.gather(1, squares) + side[:, None], self.planes))
        if self.marks.numel():
            marked = self.first + states.index_select(1, self.marks)
            parts.append((marked[:, None] == squares[..., None]).float())
        read = states.gather(1, functional.embedding(side, self.columns)).float()
        raised = (read == functional.embedding(side, self.values)).float()
        scalars = torch.where(self.is_flag, raised, torch.minimum(read, self.scales) / self.scales)
        return torch.cat([*parts, scalars[:, None].expand(-1, squares.shape[1], -1)], 2).unflatten(
            1, self.grid
        )


class StoredEncoder(nn.Module):
    """The same for a game from another library, whose rows hold their observations."""

    def __init__(self, planes: StoredPlanes) -> None:
        super().__init__()
        self.planes = planes
        self.dtype = torch.from_numpy(np.zeros(0, planes.dtype)).dtype

    def forward(self, states: Tensor) -> Tensor:
        numbers = states[:, self.planes.span].contiguous().view(self.dtype)
        return numbers[:, : self.planes.num_scalars].float().unflatten(1, self.planes.shape)


def encoder_for(game: Game) -> nn.Module:
    return StoredEncoder(game.encoding) if isinstance(game.encoding, StoredPlanes) else Encoder(game)
