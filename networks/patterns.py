"""A network that sees local patterns, for any board. It is built of the public layers alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..envs import Game
from ..envs.adapters.stored_planes import StoredPlanes
from ..envs.layout import NO_SQUARE, Array
from ..runtime.errors import unknown
from .cpu.lanes import LANES
from .layers import Planes, ValueHead, check_widths
from .sparse_layers import LINES, RINGS, PatternTables, ReluLinear

SHAPES = {"lines": LINES, "rings": RINGS, "both": [*LINES, *RINGS]}
MOST_SUMMARY_CHANNELS = 16  # of each cell, that the layers over the whole board read one by one
MOST_SUMMARY_INPUTS = 1536


class Patterns(nn.Module):
    """Tables of patterns give each cell its features, which go on to layers over the whole board.

    An action's logit is the sum of one from those layers, and one from its own cells, if it has any.
    """

    readings: Tensor
    placed: Tensor

    def __init__(
        self,
        game: Game,
        net_arch: Sequence[int] = (128, 128),
        channels: int = 16,
        shapes: str = "both",
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        check_widths("net_arch", net_arch)
        if shapes not in SHAPES:
            raise unknown("kind of shapes", shapes, SHAPES)
        rows, columns, _ = game.encoding.shape
        self.planes = Planes(game.encoding, without)
        self.tables = PatternTables(game, channels, SHAPES[shapes])

        self.summary_channels = min(MOST_SUMMARY_CHANNELS, MOST_SUMMARY_INPUTS // (rows * columns))
        inputs = rows * columns * self.summary_channels + channels
        self.padding = -inputs % LANES  # for the kernel
        self.body = nn.Sequential(*map(ReluLinear, [inputs + self.padding, *net_arch], net_arch))
        self.value = ValueHead(net_arch[-1])
        self.policy = _quiet(nn.Linear(net_arch[-1], len(game.actions)))

        cells, sorts = _action_cells(game)
        # One action for each column, and none with a cell of its own: they are taken to be the columns'.
        self.by_column = len(game.actions) == columns and bool((sorts < 0).all())
        sort_count = 1 + int(sorts.max(initial=0))
        self.cell_policy = _quiet(nn.Linear(channels, sort_count))
        readings = torch.from_numpy(cells * sort_count + sorts).clamp(min=0)
        self.register_buffer("readings", readings, persistent=False)
        self.register_buffer("placed", torch.from_numpy(sorts >= 0).float(), persistent=False)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(
            observation.device.type, enabled=False
        ):  # casts cost more than its small products
            return self._forward(observation)

    def _forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        sums = self.tables(self.planes(observation))
        features = (sums - sums.mean(3, keepdim=True)).relu_()  # centred, so that they can never all die
        by_column = features.sum(1)
        whole = by_column.sum(1) * (features.shape[1] * features.shape[2]) ** -0.5
        padding = whole.new_zeros(whole.shape[0], self.padding)
        hidden = self.body(
            torch.cat([features[..., : self.summary_channels].flatten(1), whole, padding], 1)
        ).relu()
        if self.by_column:
            local = self.cell_policy(by_column).flatten(1)
        else:
            local = self.placed * self.cell_policy(features).flatten(1).index_select(1, self.readings)
        return self.policy(hidden) + local, self.value(hidden)


@torch.no_grad()
def _quiet(layer: nn.Linear) -> nn.Linear:
    """So that a new policy is nearly even."""
    layer.weight *= 0.01
    layer.bias.zero_()
    return layer


def _action_cells(game: Game) -> tuple[Array, Array]:
    """Each action's cell, and its sort: one for each kind and displacement, or -1 without a cell."""
    actions = game.actions
    rows, columns, _ = game.encoding.shape
    if isinstance(game.encoding, StoredPlanes):
        # A library does not say, but nearly always numbers its actions cell by cell, and any others last.
        each = len(actions) // (rows * columns)
        indices = np.arange(len(actions))
        cells, sorts = np.divmod(indices, max(each, 1))
        placed = indices < each * rows * columns
        return cells * placed, np.where(placed, sorts, -1)
    squares = np.where(actions.sources == NO_SQUARE, actions.targets, actions.sources)
    placed = squares != NO_SQUARE
    moves = np.column_stack(
        [actions.kinds, np.where(actions.targets == NO_SQUARE, 0, actions.targets - squares)]
    )
    sorts = np.full(len(actions), -1)
    sorts[placed] = np.unique(moves[placed], axis=0, return_inverse=True)[1].ravel()
    return np.searchsorted(game.encoding.cells, squares) * placed, sorts
