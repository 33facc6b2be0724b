"""Layers that touch only the pieces on the board and the legal actions, compiled for the CPU.

Each has a plain-torch twin in the network that uses it, which serves other devices and export.
Gradients are summed in a fixed order, so training repeats bit for bit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...envs import Legal
from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from .features import ACTION_FEATURES, SOURCE_FEATURES
from .lanes import LANES, add, load, multiply, splat, store, total, where_positive

ILLEGAL_LOGIT = -1e9  # finite, so that 0 * log 0 comes out as 0


def run_kernel(compiled: Callable[..., None], *arguments: Any) -> None:
    """Call a kernel, which sees each tensor as an array in the same memory."""
    compiled(*(a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments))


class SumRows(torch.autograd.Function):
    """For each `i`, the sum of the table's rows `ids[i, :counts[i]]`."""

    @staticmethod
    def forward(context: Any, table: Tensor, ids: Array, counts: Array) -> Tensor:
        context.inputs = table.shape, ids, counts
        sums = torch.empty(len(ids), table.shape[1])
        run_kernel(sum_rows, table, sums, ids, counts)
        return sums

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        shape, ids, counts = context.inputs
        table_gradient = torch.zeros(shape)
        run_kernel(_sum_rows_backward, gradient, table_gradient, ids, counts)
        return table_gradient, None, None


class LegalLinear(torch.autograd.Function):
    """A linear layer's outputs at the legal actions only, slot by slot."""

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, legal: Legal) -> Tensor:
        context.legal = legal
        context.save_for_backward(hidden, weight, bias)
        logits = torch.full(legal.actions.shape, ILLEGAL_LOGIT)
        run_kernel(legal_linear, hidden, weight, bias, logits, *legal)
        return logits

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs = context.saved_tensors
        gradients = [torch.zeros(tensor.shape) for tensor in inputs]
        run_kernel(_legal_linear_backward, *inputs[:2], gradient, *gradients, *context.legal)
        return *gradients, None


class ScoreActions(torch.autograd.Function):
    """A small network for each legal action: `weights · relu(offsets + its rows of the table)`.

    A row of `heads` is one state's offsets and then its weights. `ids` has a row for each legal action.
    The rows that depend on its source alone are summed only where `fresh` says that the source is new.
    """

    @staticmethod
    def forward(context: Any, heads: Tensor, table: Tensor, ids: Array, fresh: Array, legal: Legal) -> Tensor:
        context.inputs = table.shape, ids, fresh, legal.counts
        logits = torch.full(legal.actions.shape, ILLEGAL_LOGIT)
        hidden = torch.empty(len(ids) if any(context.needs_input_grad) else 0, table.shape[1])
        run_kernel(score_actions, heads, table, hidden, logits, ids, fresh, legal.counts)
        context.save_for_backward(heads, hidden)
        return logits

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (heads, hidden) = context.saved_tensors
        (shape, *inputs) = context.inputs
        gradients = torch.zeros(heads.shape), torch.zeros(shape)
        run_kernel(_score_actions_backward, heads, hidden, gradient, *gradients, *inputs)
        return *gradients, None, None, None


@kernel
def accumulate(matrix: Array, row: int, column: int, lanes: Any) -> None:
    store(matrix, row, column, add(load(matrix, row, column), lanes))


@kernel
def sum_rows(table: Array, sums: Array, ids: Array, counts: Array) -> None:
    for column in range(0, table.shape[1], LANES):
        for row in range(len(ids)):
            lanes = splat(0.0)
            for slot in range(counts[row]):
                lanes = add(lanes, load(table, ids[row, slot], column))
            store(sums, row, column, lanes)


@kernel
def _sum_rows_backward(gradient: Array, table_gradient: Array, ids: Array, counts: Array) -> None:
    for column in range(0, gradient.shape[1], LANES):
        for row in range(len(ids)):
            lanes = load(gradient, row, column)
            for slot in range(counts[row]):
                accumulate(table_gradient, ids[row, slot], column, lanes)


@kernel
def legal_linear(
    hidden: Array, weight: Array, bias: Array, logits: Array, actions: Array, counts: Array
) -> None:
    for row in range(len(counts)):
        for slot in range(counts[row]):
            action = actions[row, slot]
            lanes = splat(0.0)
            for column in range(0, weight.shape[1], LANES):
                lanes = add(lanes, multiply(load(hidden, row, column), load(weight, action, column)))
            logits[row, slot] = total(lanes) + bias[action]


@kernel
def _legal_linear_backward(
    hidden: Array,
    weight: Array,
    gradient: Array,
    hidden_gradient: Array,
    weight_gradient: Array,
    bias_gradient: Array,
    actions: Array,
    counts: Array,
) -> None:
    for row in range(len(counts)):
        for slot in range(counts[row]):
            bias_gradient[actions[row, slot]] += gradient[row, slot]
    for column in range(0, hidden.shape[1], LANES):
        for row in range(len(counts)):
            inputs = load(hidden, row, column)
            lanes = splat(0.0)
            for slot in range(counts[row]):
                action = actions[row, slot]
                slope = splat(gradient[row, slot])
                lanes = add(lanes, multiply(slope, load(weight, action, column)))
                accumulate(weight_gradient, action, column, multiply(slope, inputs))
            store(hidden_gradient, row, column, lanes)


@kernel
def score_actions(
    heads: Array, table: Array, hidden: Array, logits: Array, ids: Array, fresh: Array, counts: Array
) -> None:
    """Keeps the activations in `hidden`, unless that is empty."""
    width = table.shape[1]
    for column in range(0, width, LANES):
        pair = np.uint64(0)
        shared = splat(0.0)
        for row in range(len(counts)):
            for slot in range(counts[row]):
                if fresh[pair]:
                    shared = load(heads, row, column)
                    for feature in range(SOURCE_FEATURES):
                        shared = add(shared, load(table, ids[pair, feature], column))
                lanes = shared
                for feature in range(SOURCE_FEATURES, ACTION_FEATURES):
                    lanes = add(lanes, load(table, ids[pair, feature], column))
                lanes = where_positive(lanes, lanes)
                if len(hidden):
                    store(hidden, pair, column, lanes)
                logit = total(multiply(lanes, load(heads, row, width + column)))
                logits[row, slot] = logits[row, slot] + logit if column else logit
                pair += np.uint64(1)


@kernel
def _score_actions_backward(
    heads: Array,
    hidden: Array,
    gradient: Array,
    heads_gradient: Array,
    table_gradient: Array,
    ids: Array,
    fresh: Array,
    counts: Array,
) -> None:
    width = hidden.shape[1]
    for column in range(0, width, LANES):
        pair = np.uint64(0)
        shared = splat(0.0)
        for row in range(len(counts)):
            for slot in range(counts[row]):
                lanes = load(hidden, pair, column)
                slope = splat(gradient[row, slot])
                accumulate(heads_gradient, row, width + column, multiply(slope, lanes))
                slope = where_positive(lanes, multiply(slope, load(heads, row, width + column)))
                for feature in range(SOURCE_FEATURES, ACTION_FEATURES):
                    accumulate(table_gradient, ids[pair, feature], column, slope)
                shared = add(shared, slope)
                following = pair + np.uint64(1)
                if following == len(ids) or fresh[following]:
                    accumulate(heads_gradient, row, column, shared)
                    for feature in range(SOURCE_FEATURES):
                        accumulate(table_gradient, ids[pair, feature], column, shared)
                    shared = splat(0.0)
                pair = following
