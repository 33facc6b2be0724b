"""A network of your own: any module that maps observations to logits and a value.

trono train smoke network=examples/own_network.py:RanksAndFiles --out checkpoints/own-network
trono match checkpoints/own-network random --trust-code
"""

import torch
from torch import Tensor, nn

from trono.envs import Game


class RanksAndFiles(nn.Module):
    """Sees each square's neighbours, and keeps only the strongest features of each rank and each file."""

    def __init__(self, game: Game, channels: int = 16, width: int = 128) -> None:
        super().__init__()
        ranks, files, planes = game.encoding.shape
        self.squares = nn.Conv2d(planes, channels, 3, padding=1)
        self.trunk = nn.Sequential(nn.Linear(channels * (ranks + files), width), nn.ReLU())
        self.actor = nn.Linear(width, len(game.actions))
        self.critic = nn.Linear(width, 1)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for all actions, which Trono masks, and the value for whoever decides."""
        squares = self.squares(observation.permute(0, 3, 1, 2)).relu()  # the planes come last
        hidden = self.trunk(torch.cat([squares.amax(2), squares.amax(3)], 2).flatten(1))
        return self.actor(hidden), self.critic(hidden).tanh()[:, 0]
