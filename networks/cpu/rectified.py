"""A ReLU and the linear layer after it, compiled for the CPU.

Two thirds of a trained layer's inputs are 0, and their weights are never read. Each row is computed alone, in
float32, so its outputs are the same bits in any batch.
"""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor, nn

from ...envs.layout import Array
from ...runtime.compile.kernels import kernel
from .lanes import LANES, load, multiply, multiply_add, positive, splat, store, total
from .sparse import run_kernel

MAX_WEIGHTS = 400_000  # more would not stay in a core's cache, and torch's products are then faster


def can_compile(*modules: Any, linear_type: type[nn.Linear] = nn.Linear) -> bool:
    """Whether these are linear layers and ReLUs, small, and with no hook that the kernels would pass by."""
    hooked = (
        m._forward_hooks or m._forward_pre_hooks or m._backward_hooks or m._backward_pre_hooks
        for m in modules
    )
    linear = [module for module in modules if type(module) not in (nn.ReLU, nn.Sequential)]
    return (
        not any(hooked)
        and all(type(m) is linear_type and m.bias is not None and m.out_features % LANES == 0 for m in linear)
        and sum(module.in_features * module.out_features for module in linear) <= MAX_WEIGHTS
    )


def relu_linear(layer: nn.Module, inputs: Tensor) -> Tensor:
    """`layer(inputs.relu())`. The inputs are padded with zeros to a multiple of `LANES`."""
    return _ReluLinear.apply(inputs, layer.weight, layer.bias)


class _ReluLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        table = weight.T.contiguous()
        outputs = torch.empty(len(inputs), len(weight))
        run_kernel(_forward, inputs, table, bias[None], outputs)
        context.save_for_backward(inputs, table)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, table = context.saved_tensors
        inputs_gradient = torch.zeros(inputs.shape)
        table_gradient = torch.zeros(table.shape)
        run_kernel(_backward, inputs, table, gradient, inputs_gradient, table_gradient)
        return inputs_gradient, table_gradient.T, gradient.sum(0)


# Both go through the weights in tiles of `LANES` by `LANES`, which stay in the nearest cache.


@kernel
def _forward(inputs: Array, table: Array, bias: Array, outputs: Array) -> None:
    for column in range(0, outputs.shape[1], LANES):
        for first in range(0, inputs.shape[1], LANES):
            for row in range(len(inputs)):
                lanes = load(outputs, row, column) if first else load(bias, 0, column)
                active = positive(load(inputs, row, first))
                while active:
                    unit = np.uint64(first + trailing_zeros(active))
                    active = active & active - 1
                    lanes = multiply_add(splat(inputs[row, unit]), load(table, unit, column), lanes)
                store(outputs, row, column, lanes)


@kernel
def _backward(
    inputs: Array, table: Array, gradient: Array, inputs_gradient: Array, table_gradient: Array
) -> None:
    for column in range(0, gradient.shape[1], LANES):
        for first in range(0, inputs.shape[1], LANES):
            for row in range(len(inputs)):
                slopes = load(gradient, row, column)
                active = positive(load(inputs, row, first))
                while active:
                    unit = np.uint64(first + trailing_zeros(active))
                    active = active & active - 1
                    inputs_gradient[row, unit] += total(multiply(slopes, load(table, unit, column)))
                    lanes = multiply_add(splat(inputs[row, unit]), slopes, load(table_gradient, unit, column))
                    store(table_gradient, unit, column, lanes)
