"""An efficiently updatable network (NNUE): one wide, sparse layer for each side, and a score from both."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..envs import Game, Legal
from ..envs.layout import EMPTY, PLAYER, SQUARES, Array
from ..runtime.compile.kernels import kernel
from ..runtime.errors import InputError
from ..runtime.values import whole_number
from .cpu.accumulators import FRACTION_BITS, LAYOUT, LINEAR_BITS, MAX_CODES, SCALE, VIEWS, Quantized
from .cpu.lanes import LANES
from .cpu.short_lanes import ONE, SQUARED_ONE
from .cpu.sparse import LegalLinear, SumRows
from .cpu.squared import SquaredScores
from .factors import FactoredWeights
from .layers import check_whole_pieces, check_widths
from .running import device_of, is_host, to_device

MAX_WEIGHT = 1.98  # in the first layer, so that 64 pieces and a bias cannot overflow 16 bits
LEAST_WORTH = 10
NO_CODE = -1


class Nnue(nn.Module):
    """It reads the pieces alone. Each side sees them from its own end, through the same weights.

    With `flip`, in a game that has a `focus`, a side also sees the files in reverse while its own such piece
    is on the right. The count of pieces picks one of `buckets` output layers. A small policy rides on the
    first layer, for whatever plays without search.
    """

    inputs: Tensor
    far_files: Tensor
    focus: Tensor
    codes: Tensor
    squares: Tensor
    ends: Tensor
    biases: Tensor
    bucket_of: Tensor

    def __init__(self, game: Game, width: int = 128, flip: bool = True, buckets: int = 1) -> None:
        super().__init__()
        check_widths("width", [width])
        encoding = game.encoding
        kinds = len(game.encoding.pieces)
        codes = max(len(game.piece_letters), encoding.piece_table.shape[1])
        if encoding.grid.large:
            raise InputError(f"an NNUE reads a board of up to 8 by 8, and {game.name} has a larger one")
        if not kinds or codes > MAX_CODES:
            raise InputError(
                f"an NNUE reads 1 to {MAX_CODES - 1} kinds of piece, and {game.name} has {kinds}"
            )
        self.encoding = encoding
        self.kinds = kinds
        self.start = game.start_state()[: PLAYER + 1]
        self.first = FactoredWeights(kinds, width)
        self.linear = FactoredWeights(kinds, 1, spread=0)
        self.bias = nn.Parameter(torch.full((1 if encoding.symmetric else 2, width), 0.25))
        output = 0.1 * torch.randn(2, width // SQUARES, SQUARES) / width**0.5
        # A filter's units start with one say in the score, or their lessons for it would cancel.
        output[:, : self.first.filters] = 0.02 * torch.randn(2, self.first.filters, 1)
        self.output = nn.Parameter(output.flatten())
        self.buckets = whole_number("buckets", buckets, 1, SQUARES)
        if self.buckets > 1:  # what each has beside the shared output layer
            self.by_bucket = nn.Parameter(torch.zeros(self.buckets, 2 * width))
        self.tempo = nn.Parameter(torch.zeros(()))

        self.plan = nn.Linear(2 * width, LANES)
        self.policy = nn.Linear(LANES, len(game.actions))
        self.trades = nn.Parameter(torch.zeros((1 + kinds) ** 2))  # by the pieces on a move's two squares
        nn.init.zeros_(self.policy.weight)
        nn.init.zeros_(self.policy.bias)

        self.blank = kinds * SQUARES  # the row of zeros, after which the biases come
        flips = flip and encoding.focus is not None
        most_pieces = int(np.count_nonzero(self.start[:SQUARES])) or math.prod(encoding.board)
        bucket_of = (np.arange(SQUARES + 1) - 1) * self.buckets // most_pieces  # by the count of pieces
        tables = {
            "bucket_of": bucket_of.clip(0, self.buckets - 1),
            "inputs": _input_rows(game, codes, self.blank),
            "far_files": np.arange(SQUARES) % 8 >= encoding.board[1] / 2,
            "focus": np.array(encoding.focus[::-1] if flips and encoding.focus else [NO_CODE] * 2),
            "biases": self.blank + 1 + np.arange(2) % len(self.bias),
            "codes": encoding.piece_codes.astype(np.float32),
            "squares": encoding.squares,
            "ends": np.stack([game.actions.sources, game.actions.targets]).astype(np.int64) % (SQUARES + 1),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        ranks, files, _ = self.encoding.shape
        sides = observation[:, 0, 0, self.encoding.num_spatial].long()
        planes = observation[..., : self.kinds]
        check_whole_pieces(self, planes)
        planes = functional.pad(planes, (0, 0, 0, 8 - files, 0, 8 - ranks)).flatten(1, 2)
        seen = (planes * functional.embedding(sides, self.codes)[:, None]).sum(2).long()
        boards = seen.gather(1, functional.embedding(sides, self.squares))
        hidden, scores = self._dense_layers(boards, sides)
        pieces = (planes * torch.arange(1, 1 + self.kinds, device=planes.device)).sum(2).long()
        ends = [functional.pad(pieces, (0, 1)).index_select(1, squares) for squares in self.ends]
        return self.policy(self._plan(hidden)) + self._trades(*ends), scores.tanh()

    def forward_states(self, states: Array, legal: Legal | None) -> tuple[Tensor | None, Tensor]:
        inputs = self._list_inputs(states)
        table, linear = self._tables()
        scores = SquaredScores.apply(table, linear, self._outputs(), *inputs) + self.tempo
        if legal is None:
            return None, scores.tanh()
        hidden = self._activated(SumRows.apply(table.detach(), *inputs[:2]))
        pieces = functional.pad(torch.from_numpy(self.encoding.view(states).pieces).long(), (0, 1))
        ends = [pieces.gather(1, torch.from_numpy(squares[legal.actions])) for squares in self.ends.numpy()]
        logits = LegalLinear.apply(self._plan(hidden).float(), self.policy.weight, self.policy.bias, legal)
        return logits + self._trades(*ends), scores.tanh()

    def scores(self, states: Array) -> Tensor:
        """`atanh` of the values for whoever decides. Only the columns up to `PLAYER` are read."""
        if is_host(device := device_of(self)):
            inputs = self._list_inputs(states)
            return SquaredScores.apply(*self._tables(), self._outputs(), *inputs) + self.tempo
        rows = to_device(states, device).long()
        return self._dense_layers(rows[:, :SQUARES], rows[:, PLAYER])[1]

    @torch.no_grad()
    def decay(self, rate: float) -> None:
        """One step of decoupled weight decay."""
        self.first.decay(rate)
        if self.buckets > 1:
            self.by_bucket.mul_(math.exp(-rate))

    @torch.no_grad()
    def quantize(self) -> Quantized:
        """The network as the search runs it. Its scores are `SCALE` times those of `scores`."""
        table, linear, output = (part.cpu().double().numpy() for part in (*self._tables(), self._outputs()))
        width = table.shape[1]
        inputs = self.inputs.cpu().numpy()
        codes = self.inputs.shape[1]
        # As fine as it can be, while the sum over all units fits 32 bits and each weight 16.
        steps = (2**16 - 2 * width) / max(np.abs(output).sum(1).max(), 2.1 * np.abs(output).max(), 1.0)
        layout = np.zeros((), LAYOUT)
        layout["width"] = width
        layout["focus"] = self.focus.cpu().numpy()
        layout["inputs"][:, :codes] = width * inputs
        layout["biases"] = width * self.biases.cpu().numpy()
        layout["linear"][:, :codes] = np.rint(SCALE * 2**LINEAR_BITS * linear[inputs])
        layout["outputs"] = table.size + 2 * width * self.bucket_of.cpu().numpy()
        layout["far_files"] = np.packbits(self.far_files.cpu().numpy(), bitorder="little").view("<i8")[0]
        layout["factor"] = round(SCALE * 2**FRACTION_BITS / (SQUARED_ONE * steps))
        layout["tempo"] = round(SCALE * 2**LINEAR_BITS * float(self.tempo))
        layout["worth"][:codes] = self.piece_worth()
        first = (ONE * table).clip(-(2**15), 2**15 - 1).ravel()
        return Quantized(layout, np.rint(np.concatenate([first, steps * output.ravel()])).astype(np.int16))

    @torch.no_grad()
    def piece_worth(self) -> Array:
        """By piece code: how far the score at the start moves without one such piece, on average."""
        codes = self.inputs.shape[1]
        squares = np.flatnonzero(self.start[:SQUARES])
        states = np.tile(self.start, (2, 1 + len(squares), 1))
        states[1, :, PLAYER] = 1 - states[0, :, PLAYER]
        states[:, 1 + np.arange(len(squares)), squares] = EMPTY
        scores = SCALE * self.scores(states.reshape(-1, PLAYER + 1)).cpu().numpy().reshape(2, -1)
        # Whose move it is cancels out, between the two rows.
        moved = np.abs(np.diff(scores[:, 1:] - scores[:, :1], axis=0)[0]) / 2
        counts = np.bincount(self.start[squares], minlength=codes).clip(min=1)
        worth = (np.bincount(self.start[squares], moved, codes) / counts).clip(LEAST_WORTH, 10 * SCALE)
        return np.rint(worth * (np.arange(codes) != EMPTY)).astype(np.int32)

    def _tables(self) -> tuple[Tensor, Tensor]:
        """The first layer and the linear term, by input row."""
        first = functional.hardtanh(self.first(), -MAX_WEIGHT, MAX_WEIGHT).flatten(0, 1)
        rows = (first, torch.zeros_like(self.bias[:1]), self.bias)
        linear = self.linear().flatten()
        return torch.cat(rows), functional.pad(linear, (0, 1 + len(self.bias)))

    def _outputs(self) -> Tensor:
        """The output layer of each bucket."""
        return self.output + self.by_bucket if self.buckets > 1 else self.output[None]

    def _list_inputs(self, states: Array) -> tuple[Array, Array, Array]:
        """Two rows of inputs for each state, the first for whoever decides; their lengths; the buckets."""
        ids = np.empty((2 * len(states), 1 + SQUARES), np.int32)
        counts = np.empty(2 * len(states), np.int16)
        tables = self.inputs.numpy(), self.biases.numpy(), self.focus.numpy(), self.far_files.numpy()
        _list_inputs(np.ascontiguousarray(states, np.int16), *tables, ids, counts)
        return ids, counts, self.bucket_of.numpy()[counts[::2] - 1]  # one input is the bias

    def _dense_layers(self, boards: Tensor, deciders: Tensor) -> tuple[Tensor, Tensor]:
        """The activations and the scores, in plain torch."""
        buckets = self.bucket_of[(boards != EMPTY).long().sum(1)]
        sides = torch.stack([deciders, 1 - deciders], 1).flatten()
        boards = torch.stack([boards, boards], 1).flatten(0, 1)
        flipped = ((boards == self.focus[sides][:, None]) & self.far_files).long().amax(1)
        places = ((2 * sides + flipped)[:, None] * self.inputs.shape[1] + boards) * SQUARES
        ids = self.inputs.flatten()[places + torch.arange(SQUARES, device=boards.device)]
        table, linear = self._tables()
        active = table.new_zeros(ids.shape[0], len(table))
        active = active.scatter(1, torch.cat([ids, self.biases[sides][:, None]], 1), 1.0)
        with torch.autocast(boards.device.type, enabled=False):
            hidden = self._activated(active @ table)
            linear = (active * linear).sum(1).reshape(-1, 2)
            scores = (hidden @ self._outputs().T).gather(1, buckets[:, None])[:, 0]
        return hidden, scores + linear[:, 0] - linear[:, 1] + self.tempo

    def _activated(self, sums: Tensor) -> Tensor:
        return functional.hardtanh(sums, 0.0, 1.0).reshape(-1, len(self.output)).square()

    def _plan(self, hidden: Tensor) -> Tensor:
        return self.plan(hidden.detach()).relu()  # the score has the first layer to itself

    def _trades(self, movers: Tensor, victims: Tensor) -> Tensor:
        pairs = movers * (1 + self.kinds) + victims
        return self.trades.index_select(0, pairs.flatten()).reshape(pairs.shape)


def _input_rows(game: Game, codes: int, blank: int) -> Array:
    """By view, piece code and square: the row of the first layer."""
    encoding = game.encoding
    squares = np.arange(SQUARES)
    reverse = squares - squares % 8 + (encoding.board[1] - 1 - squares) % 8
    rows = np.full((VIEWS, codes, SQUARES), blank)
    for view in range(VIEWS):
        side, flipped = divmod(view, 2)
        seen = encoding.squares[side, reverse if flipped else squares]
        rows[view, encoding.piece_codes[side]] = SQUARES * np.arange(len(encoding.pieces))[:, None] + seen
    return rows


@kernel
def _list_inputs(
    states: Array, inputs: Array, biases: Array, focus: Array, far_files: Array, ids: Array, counts: Array
) -> None:
    for row in range(len(ids)):
        state = states[row >> 1]
        side = (state[PLAYER] ^ row) & 1
        flipped = False
        count = 1
        for square in range(SQUARES):
            flipped |= (state[square] == focus[side]) & far_files[square]
        ids[row, 0] = biases[side]
        rows = inputs[2 * side + flipped]
        for square in range(SQUARES):
            ids[row, np.uint16(count)] = rows[np.uint16(state[square]), square]
            count += state[square] != EMPTY
        counts[row] = count
