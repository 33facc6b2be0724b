"""A built-in network's whole pass as one kernel, for a search that asks about a few states at a time.

A pass through torch costs as much as some fifty states do here. Each state is computed alone, so its outputs
are the same bits in any batch.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...envs import Legal
from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from ..mlp import Mlp, list_inputs
from ..patterns import Patterns
from ..relational import Relational
from ..running import device_of, is_host
from ..sparse_layers import ReluLinear
from . import features
from .features import ACTION_FEATURES, PIECE_FEATURES, Tables
from .lanes import (
    FEW_LANES,
    LANES,
    add,
    add_few,
    load,
    multiply,
    rectify_few,
    splat,
    store,
    total_few,
    where_positive,
)
from .rectified import can_compile
from .sparse import legal_linear, score_actions, sum_rows
from .tuples import Reach, look_up

FIRST_ROW, INPUTS, OUTPUTS = range(3)  # the columns of the table of layers
Arrays = tuple[Array, ...]


def freeze_network(network: nn.Module, max_legal: int) -> "Frozen | None":
    """`None` for a network that only torch can run. A subclass may have changed anything, so it is one."""
    kind = {Relational: FrozenRelational, Mlp: FrozenMlp, Patterns: FrozenPatterns}.get(type(network))
    if not kind or not is_host(device_of(network)) or next(network.parameters()).dtype != torch.float32:
        return None
    linear_type = ReluLinear if kind is FrozenPatterns else nn.Linear
    if not can_compile(*network.get_submodule("body").modules(), linear_type=linear_type):
        return None
    with torch.no_grad():
        return kind(network, max_legal)


class Frozen:
    """For one thread, and for as long as the network's weights do not change."""

    def __init__(self, linear: Sequence[Any], last: Tensor, last_bias: Tensor) -> None:
        pairs = [*((layer.weight, layer.bias) for layer in linear), (last, last_bias)]
        blocks = [_in_blocks(*pair) for pair in pairs]
        firsts = np.cumsum([0, *map(len, blocks[:-1])])
        layers = np.column_stack([firsts, [(w.shape[1], len(w) + -len(w) % LANES) for w, _ in pairs]])
        widest = layers[:, INPUTS:].max()
        # Each layer's inputs, and the last one's outputs. torch aligns its memory for vector loads.
        activations = torch.zeros(len(layers) + 1, widest).numpy()
        self._dense = torch.cat(blocks).numpy(), layers, activations, np.empty(widest, np.uint32)

    def __call__(self, states: Array, legal: Legal) -> tuple[Array, Array]:
        """The probabilities of `legal.actions`, and the values for whoever decides.

        Slots beyond a row's count are left unset, and a finished game's value is 0.
        """
        policy = np.empty(legal.actions.shape, np.float32)
        values = np.zeros(len(states), np.float32)
        self._run(states, *legal, policy, values)
        return policy, values

    def _run(self, states: Array, *batch: Array) -> None:
        raise NotImplementedError


class _FrozenByPieces(Frozen):
    """One whose first layer sums a row for each piece, and a linear layer of the scalars."""

    def __init__(self, network: Relational | Mlp, last: Tensor, last_bias: Tensor) -> None:
        hidden = [layer for layer in network.body if isinstance(layer, nn.Linear)]
        super().__init__([network.scalars, *hidden], last, last_bias)
        self._planes = network.planes
        encoding = network.encoding
        inputs = np.empty((1, PIECE_FEATURES * encoding.grid.size + len(encoding.marks)), np.int32)
        self._inputs = inputs, np.empty(1, np.int16)


class FrozenRelational(_FrozenByPieces):
    def __init__(self, network: Relational, max_legal: int) -> None:
        heads = network.heads
        value = network.value
        super().__init__(
            network, torch.cat([heads.weight, value.weight]), torch.cat([heads.bias, value.bias])
        )
        cells = network.encoding.grid.size + 1
        board = np.empty((1, cells), np.uint8), np.empty(1, np.int64), np.empty(1, np.int64)
        pairs = np.empty((max_legal, ACTION_FEATURES), np.int32), np.empty(max_legal, bool)
        self._own = (
            network.tables,
            network.focus_code,
            not network.encoding.symmetric,
            _arrays(network.pieces, network.actions),
            (*board, *pairs),
        )

    def _run(self, states: Array, *batch: Array) -> None:
        _relational(*self._own, self._dense, self._inputs, (*self._planes.view(states), *batch))


class FrozenMlp(_FrozenByPieces):
    def __init__(self, network: Mlp, max_legal: int) -> None:
        super().__init__(network, network.value.weight, network.value.bias)
        weights = _arrays(network.board, network.policy.weight, network.policy.bias)
        self._own = network.encoding.num_spatial, weights

    def _run(self, states: Array, *batch: Array) -> None:
        _mlp(*self._own, self._dense, self._inputs, (*self._planes.view(states), *batch))


class FrozenPatterns(Frozen):
    def __init__(self, network: Patterns, max_legal: int) -> None:
        super().__init__(list(network.body), network.value.weight, network.value.bias)
        tables = network.tables
        rows, columns, _ = network.planes.encoding.shape
        channels = tables.table.shape[2]
        self._planes = network.planes
        no_scalars = torch.zeros(0, channels), torch.zeros(channels)
        scalars = (tables.scalars.weight.T, tables.scalars.bias) if tables.scalars else no_scalars
        lookup = _arrays(*tables.compiled_weights(), tables.owners, scalars[0], scalars[1][None])
        policy = _arrays(network.policy.weight, network.policy.bias)
        local = _arrays(
            network.cell_policy.weight, network.cell_policy.bias, network.readings, network.placed
        )
        cells, offsets, whole = (torch.zeros(count, channels).numpy() for count in (rows * columns, 1, 1))
        room = cells, offsets, whole, np.empty(1, np.int64), np.empty_like(tables.reach.firsts)
        stride = columns if network.by_column else 0
        self._own = tables.reach, network.summary_channels, stride, lookup, policy, local, room

    def _run(self, states: Array, *batch: Array) -> None:
        observations = self._planes.encoding.observe(states)
        if self._planes.mask is not None:
            observations *= self._planes.kept
        count, rows, columns, planes = observations.shape
        _patterns(*self._own, self._dense, (observations.reshape(count, rows * columns, planes), *batch))


def _arrays(*weights: Tensor) -> Arrays:
    return tuple(weight.detach().contiguous().numpy() for weight in weights)


def _in_blocks(weight: Tensor, bias: Tensor) -> Tensor:
    """For each `LANES` outputs of a layer: a row of their weights for each input, and a row of biases."""
    whole = nn.functional.pad(torch.column_stack([weight, bias]), (0, 0, 0, -len(weight) % LANES))
    return whole.unflatten(0, (-1, LANES)).transpose(1, 2).reshape(-1, LANES)


@kernel
def _relational(
    tables: Tables,
    focus: int,
    turns: bool,
    weights: Arrays,
    room: Arrays,
    dense: Arrays,
    inputs: Arrays,
    batch: Arrays,
) -> None:
    pieces, marks, scalars, actions, counts, policy, values = batch
    (piece_table, action_table) = weights
    (board, frame, foci, ids, fresh) = room
    activations = dense[2]
    flags = scalars.shape[1]
    for row in range(len(counts)):
        if not counts[row]:
            continue
        one = slice(row, row + 1)
        frame[0] = turns and scalars[row, 0] > 0
        features.read_boards(tables, pieces[one], frame, focus, board, foci)
        features.list_pieces(tables, board, marks[one], frame, foci, *inputs)
        for flag in range(flags):
            activations[0, frame[0] * flags + flag] = scalars[row, flag]
            activations[0, (1 - frame[0]) * flags + flag] = 0
        _trunk(piece_table, inputs, dense)
        values[row] = math.tanh(activations[-1, 2 * action_table.shape[1]]) * (1 - 2 * frame[0])
        features.list_actions(tables, board, frame, foci, actions[one], counts[one], ids, fresh)
        score_actions(activations[-1:], action_table, activations[:0], policy[one], ids, fresh, counts[one])
        _softmax(policy[row], counts[row])


@kernel
def _mlp(planes: int, weights: Arrays, dense: Arrays, inputs: Arrays, batch: Arrays) -> None:
    pieces, marks, scalars, actions, counts, policy, values = batch
    (board_table, policy_weight, policy_bias) = weights
    activations = dense[2]
    for row in range(len(counts)):
        if not counts[row]:
            continue
        one = slice(row, row + 1)
        list_inputs(pieces[one], marks[one], planes, *inputs)
        for flag in range(scalars.shape[1]):
            activations[0, flag] = scalars[row, flag]
        _trunk(board_table, inputs, dense)
        values[row] = math.tanh(activations[-1, 0])
        legal_linear(activations[-2:-1], policy_weight, policy_bias, policy[one], actions[one], counts[one])
        _softmax(policy[row], counts[row])


@kernel
def _patterns(
    reach: Reach,
    kept: int,
    stride: int,
    lookup: Arrays,
    policy_head: Arrays,
    local_head: Arrays,
    room: Arrays,
    dense: Arrays,
    batch: Arrays,
) -> None:
    boards, actions, counts, policy, values = batch
    table, filters, places, owners, scalar_weights, scalar_bias = lookup
    policy_weight, policy_bias = policy_head
    cells, offsets, whole, side, ids = room
    activations = dense[2]
    spatial = owners.shape[1]
    for row in range(len(counts)):
        if not counts[row]:
            continue
        one = slice(row, row + 1)
        side[0] = boards[row, 0, spatial] if len(scalar_weights) else 0
        _clear(offsets)
        for column in range(0, cells.shape[1], FEW_LANES):
            add_few(offsets, 0, column, scalar_bias, 0, 1)
            for scalar in range(len(scalar_weights)):
                add_few(offsets, 0, column, scalar_weights, scalar, boards[row, 0, spatial + scalar])
        _clear(cells)
        look_up(table, filters, places, offsets, cells, boards[one], side, owners, ids, reach, False)
        _summarise(cells, kept, whole, activations[0])
        _pass_layers(dense, False)
        values[row] = math.tanh(activations[-1, 0])
        legal_linear(activations[-2:-1], policy_weight, policy_bias, policy[one], actions[one], counts[one])
        for slot in range(counts[row]):
            policy[row, slot] += _local_logit(cells, local_head, stride, actions[row, slot])
        _softmax(policy[row], counts[row])


@kernel
def _clear(matrix: Array) -> None:
    numbers = matrix.reshape(matrix.size)
    for place in range(len(numbers)):
        numbers[place] = 0


@kernel
def _summarise(cells: Array, kept: int, whole: Array, summary: Array) -> None:
    """Centre and rectify `cells`. The summary has `kept` channels of each, and then a sum of all."""
    area, channels = cells.shape
    share = np.float32(area**-0.5)
    _clear(whole)
    for cell in range(area):
        mean = np.float32(0)
        for column in range(0, channels, FEW_LANES):
            mean += total_few(cells, cell, column)
        mean /= np.float32(channels)
        for column in range(0, channels, FEW_LANES):
            rectify_few(cells, cell, column, mean)
            add_few(whole, 0, column, cells, cell, share)
        part = summary[cell * kept :]
        for channel in range(kept):
            part[channel] = cells[cell, channel]
    for channel in range(channels):
        summary[area * kept + channel] = whole[0, channel]


@kernel
def _local_logit(cells: Array, head: Arrays, stride: int, action: int) -> float:
    """Read at the action's cell, or with a `stride` along its column."""
    weight, bias, readings, placed = head
    if not (stride or placed[action]):
        return 0.0
    first, sort = (action, 0) if stride else divmod(readings[action], len(bias))
    logit = bias[sort]
    for cell in range(first, len(cells), stride or len(cells)):
        for channel in range(cells.shape[1]):
            logit += weight[sort, channel] * cells[cell, channel]
    return logit


@kernel
def _trunk(table: Array, inputs: Arrays, dense: Arrays) -> None:
    """From the scalars in the first row of the activations, and the rows of `table` that `inputs` lists."""
    sum_rows(table, dense[2][1:2], *inputs)
    _pass_layers(dense, True)


@kernel
def _pass_layers(dense: Arrays, has_sums: bool) -> None:
    """From the first row of the activations to the last. With `has_sums`, the second holds a term already."""
    weights, layers, activations, active = dense
    for layer in range(len(layers)):
        first = layers[layer, FIRST_ROW]
        width = layers[layer, INPUTS]
        last = layer == len(layers) - 1
        count = 0
        for unit in range(width):  # after a ReLU most inputs are 0, and their weights need not be read
            active[count] = unit
            count += activations[layer, unit] != 0
        for column in range(0, layers[layer, OUTPUTS], LANES):
            lanes = load(weights, first + width, 0)
            if layer == 0 and has_sums:
                lanes = add(lanes, load(activations, 1, column))
            for unit in active[:count]:
                lanes = add(lanes, multiply(splat(activations[layer, unit]), load(weights, first + unit, 0)))
            store(activations, layer + 1, column, lanes if last else where_positive(lanes, lanes))
            first += width + 1


@kernel
def _softmax(logits: Array, count: int) -> None:
    most = logits[0]
    total = np.float32(0)
    for slot in range(count):
        most = max(most, logits[slot])
    for slot in range(count):
        logits[slot] = math.exp(logits[slot] - most)
        total += logits[slot]
    for slot in range(count):
        logits[slot] /= total
