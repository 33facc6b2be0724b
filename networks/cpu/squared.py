"""An NNUE's score from its input rows in one pass, for training.

In torch, a minibatch's activations would be written and read about ten times.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from .lanes import LANES, add, load, multiply, splat, total, where_positive
from .sparse import accumulate, run_kernel, sum_rows


class SquaredScores(torch.autograd.Function):
    """`outputs[bucket] · clip(sums, 0, 1)²`, plus the linear term of whoever decides, less the other's.

    `ids` has two rows for each position, as the two sides see it.
    """

    @staticmethod
    def forward(
        context: Any,
        table: Tensor,
        linear: Tensor,
        outputs: Tensor,
        ids: Array,
        counts: Array,
        buckets: Array,
    ) -> Tensor:
        sums = torch.empty(len(ids), table.shape[1])
        scores = torch.zeros(len(buckets))
        run_kernel(sum_rows, table, sums, ids, counts)
        run_kernel(_score, sums, linear, outputs, scores, ids, counts, buckets)
        context.inputs = len(table), ids, counts, buckets
        context.save_for_backward(sums, outputs)
        return scores

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        sums, outputs = context.saved_tensors
        rows, *inputs = context.inputs
        gradients = torch.zeros(rows, sums.shape[1]), torch.zeros(rows), torch.zeros(outputs.shape)
        run_kernel(_score_backward, sums, outputs, gradient, *gradients, *inputs)
        return *gradients, None, None, None


@kernel
def _room(sums: Any) -> Any:
    """`1 - sums`."""
    return add(splat(1.0), multiply(splat(-1.0), sums))


@kernel
def _squared(sums: Any) -> Any:
    room = _room(sums)
    clipped = where_positive(sums, _room(where_positive(room, room)))
    return multiply(clipped, clipped)


@kernel
def _score(
    sums: Array, linear: Array, outputs: Array, scores: Array, ids: Array, counts: Array, buckets: Array
) -> None:
    width = sums.shape[1]
    for row in range(len(ids)):
        position = row >> 1
        other = row & 1
        products = splat(0.0)
        for column in range(0, width, LANES):
            weights = load(outputs, buckets[position], other * width + column)
            products = add(products, multiply(weights, _squared(load(sums, row, column))))
        straight = np.float32(0)
        for slot in range(counts[row]):
            straight += linear[np.uint32(ids[row, slot])]
        scores[position] += total(products) + (-straight if other else straight)


@kernel
def _score_backward(
    sums: Array,
    outputs: Array,
    gradient: Array,
    table_gradient: Array,
    linear_gradient: Array,
    outputs_gradient: Array,
    ids: Array,
    counts: Array,
    buckets: Array,
) -> None:
    width = sums.shape[1]
    for row in range(len(ids)):
        slope = -gradient[row >> 1] if row & 1 else gradient[row >> 1]
        for slot in range(counts[row]):
            linear_gradient[np.uint32(ids[row, slot])] += slope
    for column in range(0, width, LANES):
        for row in range(len(ids)):
            position = row >> 1
            output = (row & 1) * width + column
            lanes = load(sums, row, column)
            accumulate(
                outputs_gradient,
                buckets[position],
                output,
                multiply(splat(gradient[position]), _squared(lanes)),
            )
            slopes = multiply(splat(2 * gradient[position]), load(outputs, buckets[position], output))
            slopes = where_positive(lanes, where_positive(_room(lanes), multiply(slopes, lanes)))
            for slot in range(counts[row]):
                accumulate(table_gradient, ids[row, slot], column, slopes)
