"""Whole states as 64-bit keys. Stored solutions hold them, so they must never change."""

import numpy as np

from ...envs.layout import Array
from ...runtime.compile.kernels import kernel

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_GAMMA, _FIRST, _SECOND = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def keys_of(states: Array) -> Array:
    weights = _mixed(_GAMMA * np.arange(1, states.shape[1] + 1, dtype=np.uint64))
    sums = np.empty(len(states), np.int64)
    _weigh(states, weights.view(np.int64), sums)
    return _mixed(sums.view(np.uint64))


def _mixed(numbers: Array) -> Array:
    numbers = (numbers ^ numbers >> 30) * _FIRST
    numbers = (numbers ^ numbers >> 27) * _SECOND
    return numbers ^ numbers >> 31


@kernel
def _weigh(states: Array, weights: Array, sums: Array) -> None:
    for row in range(len(states)):
        total = 0
        for column in range(len(weights)):
            total += states[row, column] * weights[column]
        sums[row] = total
