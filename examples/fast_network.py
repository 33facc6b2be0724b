"""A network of your own that is fast on a CPU, because it is built of Trono's sparse layers.

trono train board game=py:examples/hex.py:Hex network=examples/fast_network.py:Bridges
"""

from torch import Tensor, nn

from trono.envs import Game
from trono.networks import RINGS, PatternTables, ReluLinear

# On hexagons: a cell, one that is two steps away, and the two between them.
BRIDGES = [
    [(0, 0), (1, 1), (1, 0), (0, 1)],
    [(0, 0), (2, -1), (1, 0), (1, -1)],
    [(0, 0), (-1, 2), (0, 1), (-1, 1)],
]


class Bridges(nn.Module):
    """For a game with one action for each cell."""

    def __init__(self, game: Game, channels: int = 64) -> None:
        super().__init__()
        self.tables = PatternTables(game, channels, shapes=[RINGS[0], *BRIDGES])
        self.cells = ReluLinear(channels, 64)
        self.actor = ReluLinear(64, 1)
        self.critic = nn.Linear(64, 1)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.cells(self.tables(observation)).flatten(1, 2)
        return self.actor(cells)[..., 0], self.critic(cells.relu().mean(1)).tanh()[:, 0]
