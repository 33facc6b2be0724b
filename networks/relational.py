"""The default network. It sees pieces and actions in relation to the focus piece and their neighbours."""

import inspect
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..envs import Game, Legal
from ..envs.layout import Array, sign
from .cpu import features
from .cpu.features import ACTION_FEATURES, PIECE_FEATURES, Tables
from .cpu.lanes import LANES
from .cpu.rectified import can_compile, relu_linear
from .cpu.sparse import ScoreActions, SumRows
from .layers import Planes, ValueHead, check_whole_pieces, check_widths, hidden_layers

# The same lines as the kernels run, before numba compiled them.
_piece_features = inspect.unwrap(features.piece_features)
_action_features = inspect.unwrap(features.action_features)


class Relational(nn.Module):
    """A trunk sums an embedding for each piece, and steers a small network that scores each action.

    What it learns about a step towards the king, or an attack on a rook, then holds all over the board.
    """

    def __init__(
        self,
        game: Game,
        net_arch: Sequence[int] = (128, 128, 64),
        action_width: int = 64,
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        check_widths("net_arch", net_arch)
        check_widths("[action_width]", [action_width])
        self.encoding = encoding = game.encoding
        self.planes = Planes(encoding, without)
        self.tables = features.build_tables(game)
        for name, table in self.tables._asdict().items():
            self.register_buffer(name, torch.from_numpy(table.astype(np.int64)), persistent=False)
        self.focus_code = int(encoding.piece_table[0, encoding.focus[0]]) if encoding.focus else -1

        piece_rows = features.count_piece_rows(self.tables, len(encoding.marks))
        self.pieces = nn.Parameter(0.05 * torch.randn(piece_rows, net_arch[0]))
        self.scalars = nn.Linear(2 * encoding.num_scalars, net_arch[0])
        self.body = hidden_layers(net_arch)
        self.value = ValueHead(net_arch[-1])
        self.actions = nn.Parameter(0.05 * torch.randn(features.count_action_rows(self.tables), action_width))
        self.heads = nn.Linear(net_arch[-1], 2 * action_width)
        with torch.no_grad():
            self.heads.weight[action_width:] *= 0.3

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        check_whole_pieces(self, observation[..., : len(self.encoding.pieces)])
        count = observation.shape[0]
        actions = len(self.tables.kinds)
        device = observation.device
        rows = torch.arange(count, device=device)[:, None]
        return self.forward_actions(observation, rows, torch.arange(actions, device=device)[None])

    def forward_actions(self, observation: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of `actions` in the observations `rows`, which broadcast together, and every value."""
        tables = Tables(*(getattr(self, name) for name in Tables._fields))
        planes, scalars = self.planes.split(observation)
        frames = scalars[:, 0].long() * int(not self.encoding.symmetric)
        size = nowhere = self.encoding.grid.size
        boards = frames.new_zeros(frames.shape[0], size)
        foci = frames.new_full(frames.shape, nowhere)
        sums = scalars.new_zeros(())
        spatial = self.encoding.num_spatial
        if spatial:
            planes = planes.gather(1, tables.squares[frames, :size, None].expand(-1, -1, spatial))
        pieces = len(self.encoding.pieces)
        if pieces:
            seen = (planes[..., :pieces] * torch.arange(1, pieces + 1, device=planes.device)).sum(-1).long()
            boards = tables.codes[frames[:, None], seen]
            squares = torch.arange(size, device=planes.device)
            foci = nowhere - ((boards == self.focus_code) * (nowhere - squares)).sum(1)
            ids = torch.stack(_piece_features(tables, boards.clamp(min=1), squares, foci[:, None]), 1)
            sums = (functional.embedding(ids, self.pieces).sum(1) * (boards > 0)[..., None]).sum(1)
        marks = spatial - pieces
        if marks:
            sums = sums + planes[..., pieces:].transpose(1, 2).flatten(1) @ self.pieces[-marks * size :]
        hidden, value = self._trunk(sums, scalars, frames)

        boards = functional.pad(boards, (0, 1), value=tables.codes.shape[1] - 1)
        found = _action_features(tables, boards, rows, frames[rows], foci[rows], actions)
        offsets, weights = functional.embedding(rows, self.heads(hidden).float()).chunk(2, -1)
        for ids in found:
            offsets = offsets + functional.embedding(ids, self.actions)
        return (offsets.relu() * weights).sum(-1), value

    def forward_states(self, states: Array, legal: Legal | None) -> tuple[Tensor | None, Tensor]:
        count = len(states)
        view = self.planes.view(states)
        frames = view.scalars[:, 0].astype(np.int64) * (not self.encoding.symmetric)
        size = self.encoding.grid.size
        boards = np.empty((count, size + 1), np.uint8)
        foci = np.empty(count, np.int64)
        features.read_boards(self.tables, view.pieces, frames, self.focus_code, boards, foci)
        ids = np.empty((count, PIECE_FEATURES * size + view.marks.shape[1]), np.int32)
        counts = np.empty(count, np.int16)
        features.list_pieces(self.tables, boards, view.marks, frames, foci, ids, counts)
        sums = SumRows.apply(self.pieces, ids, counts)
        compiled = self._can_compile()
        if compiled:
            width = self.scalars.in_features
            counters = np.zeros((count, width + -width % LANES), np.float32)  # up to a whole vector
            features.place_by_frame(view.scalars, frames, counters)
            hidden = relu_linear(self.scalars, torch.from_numpy(counters)).add_(sums)
            for layer in list(self.body)[1::2]:
                hidden = relu_linear(layer, hidden)
            value = self.value(hidden.relu()) * torch.from_numpy(sign(frames))
        else:
            hidden, value = self._trunk(sums, torch.from_numpy(view.scalars), torch.from_numpy(frames))
        if legal is None:
            return None, value
        heads = relu_linear(self.heads, hidden) if compiled else self.heads(hidden).float()
        pairs = legal.counts.sum()
        ids = np.empty((pairs, ACTION_FEATURES), np.int32)
        fresh = np.empty(pairs, bool)
        features.list_actions(self.tables, boards, frames, foci, *legal, ids, fresh)
        return ScoreActions.apply(heads, self.actions, ids, fresh, legal), value

    def _can_compile(self) -> bool:
        """A subclass may have changed the layers. The first one's kernel would drop a negative input."""
        if self.encoding.signed:
            return False
        kinds = list(map(type, self.body.children()))
        usual = kinds == [nn.ReLU, *[nn.Linear, nn.ReLU] * (len(kinds) // 2)]
        return usual and can_compile(self.scalars, self.heads, self.body, *self.body.children())

    def _trunk(self, sums: Tensor, scalars: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        # "Own" and "enemy" swap their meaning with the frame, so each frame has its own weights for them.
        turned = scalars * frames[:, None]
        counters = self.scalars(torch.cat([scalars - turned, turned], 1))
        hidden = self.body(counters.add_(sums))
        return hidden, self.value(hidden) * sign(frames)
