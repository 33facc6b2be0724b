"""A residual convolutional network, without BatchNorm, which would unsettle PPO's probability ratio."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..envs import Game
from ..envs.layout import NO_SQUARE
from ..runtime.values import whole_number
from .layers import Planes, ValueHead


class ResNet(nn.Module):
    """Each action's logit is read from its source square's own features."""

    def __init__(self, game: Game, channels: int = 32, blocks: int = 2, without: Sequence[str] = ()) -> None:
        super().__init__()
        channels = whole_number("channels", channels, 1, 1024)
        blocks = whole_number("blocks", blocks, 0, 64)
        self.planes = Planes(game.encoding, without)
        cells = game.encoding.cells
        area = game.encoding.shape[0] * game.encoding.shape[1]
        self.stem = nn.Conv2d(game.encoding.shape[-1], channels, 3, padding=1)
        self.blocks = nn.Sequential(*(_Block(channels) for _ in range(blocks)))
        self.summary = nn.Sequential(nn.Flatten(), nn.Linear(area * channels, 4 * channels), nn.ReLU())
        self.broadcast = nn.Linear(4 * channels, channels)
        self.value = ValueHead(4 * channels)

        # Actions of one kind and one displacement share an output plane. The rest come from the summary.
        actions = game.actions
        placed = actions.sources != NO_SQUARE
        moves = zip(actions.kinds[placed], (actions.targets - actions.sources)[placed], strict=True)
        planes: dict[tuple[int, int], int] = {}
        plane = torch.tensor([planes.setdefault(move, len(planes)) for move in moves], dtype=torch.long)
        self.square_policy = nn.Linear(channels, max(len(planes), 1))
        self.plain_policy = nn.Linear(4 * channels, max(int((~placed).sum()), 1))
        order = torch.empty(len(actions), dtype=torch.long)
        order[placed] = (
            torch.from_numpy(np.searchsorted(cells, actions.sources[placed])) * len(planes) + plane
        )
        order[~placed] = area * self.square_policy.out_features + torch.arange(int((~placed).sum()))
        self.order: Tensor
        self.register_buffer("order", order, persistent=False)
        for head in (self.square_policy, self.plain_policy):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.zeros_(head.bias)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        planes = self.blocks(self.stem(self.planes(observation).permute(0, 3, 1, 2)).relu())
        squares = planes.permute(0, 2, 3, 1).flatten(1, 2)
        summary = self.summary(squares)
        squares = (squares + self.broadcast(summary)[:, None]).relu()
        logits = torch.cat([self.square_policy(squares).flatten(1), self.plain_policy(summary)], 1)
        return logits.index_select(1, self.order), self.value(summary)


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        nn.init.zeros_(self.second.weight)  # so that each block starts as the identity

    def forward(self, planes: Tensor) -> Tensor:
        return (planes + self.second(self.first(planes).relu())).relu()
