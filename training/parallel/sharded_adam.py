"""Adam's step, shared out among the learners of one machine.

Each learner owns some blocks of the weights. It adds up all learners' gradients for those, steps them, and
passes the new weights on, as in ZeRO (Rajbhandari et al., 2020). Most rows of an embedding table have no
gradient in a minibatch, so blocks of zeros are neither passed nor added.

Muon needs its matrices whole, so for those the owners pass on the sums, and every learner takes the step.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from ...envs.layout import Array
from ...networks.running import is_host
from ...runtime.compile.kernels import kernel
from ..muon import MuonWithAdamW
from ..optimizers import trained_weights
from .team import Team

BLOCK = 128  # numbers
RUN = 16  # neighbouring blocks with one owner
_VARIANTS = ("weight_decay", "amsgrad", "maximize")
# A moment below this moves no weight. Left alone it would end as a denormal, and its block would never rest.
_NOTHING = np.float32(1e-24)
_LEAST_EPSILON = 1e-8


def can_shard(optimizer: Optimizer) -> bool:
    plain = all(
        group.get("eps", 0) >= _LEAST_EPSILON and not any(map(group.get, _VARIANTS))
        for group in optimizer.param_groups
    )
    return (
        type(optimizer) in (Adam, MuonWithAdamW)
        and plain
        and all(
            is_host(w.device) and w.dtype == torch.float32 and w.is_contiguous() and w.grad is not None
            for w in trained_weights(optimizer)
        )
    )


class ShardedAdam:
    """A learner writes only its own row of the shared `board`, and marks the blocks that hold something.

    Where another learner owns the block, that is a gradient. Where it does itself, it is a result.
    """

    def __init__(self, optimizer: Optimizer, team: Team) -> None:
        self._optimizer = optimizer
        self._team = team
        self._weights = trained_weights(optimizer)
        self._muon = optimizer if isinstance(optimizer, MuonWithAdamW) else None
        self._matrices = set(optimizer.param_groups[0]["params"] if self._muon else ())
        self._whole = True  # whether the moments of the blocks that others own are up to date
        *self._firsts, blocks = np.cumsum([0, *(-(-w.numel() // BLOCK) for w in self._weights)]).tolist()
        self._board = team.exchange.share_memory(team.size, blocks * BLOCK).numpy()
        self._marks = team.exchange.share_memory(team.size, blocks).numpy()

    def serves(self, optimizer: Optimizer) -> bool:
        return optimizer is self._optimizer and set(trained_weights(optimizer)) == set(self._weights)

    def step(self, max_norm: float) -> float:
        """Step by the learners' mean gradient, clipped. Returns its norm. An infinite one moves nothing."""
        gradients = [_flat(weight.grad) for weight in self._weights]
        for gradient, place in zip(gradients, self._places(), strict=True):
            _post(gradient, *place, False)
        self._team.gather(None, "an update")
        squares = np.zeros(BLOCK, np.float32)
        for gradient, place in zip(gradients, self._places(), strict=True):
            _add_up(gradient, *place, squares)
        norm = (
            math.sqrt(sum(self._team.gather(float(squares.sum(dtype=float)), "an update"))) / self._team.size
        )
        if not math.isfinite(norm):
            return norm
        scale = min(1, max_norm / (norm + 1e-6)) / self._team.size
        self._whole = False
        groups = {weight: group for group in self._optimizer.param_groups for weight in group["params"]}
        for weight, gradient, place in zip(self._weights, gradients, self._places(), strict=True):
            if weight in self._matrices:
                gradient *= np.float32(scale)
                _post(gradient, *place, True)
                continue
            state = self._state(weight)
            first, second = groups[weight]["betas"]
            steps = state["step"].add_(1).item()
            rate = groups[weight]["lr"] / (1 - first**steps)
            unbias = (1 - second**steps) ** -0.5
            constants = scale, first, 1 - first, second, 1 - second, rate, unbias, groups[weight]["eps"]
            means = _flat(state["exp_avg"])
            squares = _flat(state["exp_avg_sq"])
            _adam(_flat(weight), gradient, means, squares, np.array(constants, np.float32), *place)
        self._team.gather(None, "an update")
        for weight, gradient, place in zip(self._weights, gradients, self._places(), strict=True):
            is_matrix = weight in self._matrices
            _fetch(gradient if is_matrix else _flat(weight), *place, is_matrix)
        if self._muon:
            self._muon.step_matrices()
        return norm

    def share_moments(self) -> None:
        """Make every learner's optimiser whole again, so that any of them can be stored or stepped."""
        if self._whole:
            return
        self._whole = True
        for name in ("exp_avg", "exp_avg_sq"):
            for stage in (_post, _fetch):
                self._team.gather(None, "the end of the updates")
                for weight, place in zip(self._weights, self._places(), strict=True):
                    if weight not in self._matrices:
                        stage(_flat(self._state(weight)[name]), *place, True)
        self._team.gather(None, "the end of the updates")

    def _places(self) -> Iterator[tuple[Array, Array, int, int]]:
        return ((self._board, self._marks, first, self._team.rank) for first in self._firsts)

    def _state(self, weight: Tensor) -> dict[str, Tensor]:
        if not (state := self._optimizer.state[weight]):
            state.update(
                step=torch.zeros(()), exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight)
            )
        return state


def _flat(tensor: Any) -> Array:
    return tensor.detach().numpy().reshape(-1)


# In each kernel, `first` is the number on the board of the tensor's first block.


@kernel
def _owner(block: int, board: Array) -> int:
    return block // RUN % len(board)


@kernel
def _block(number: int) -> slice:
    return slice(number * BLOCK, (number + 1) * BLOCK)


@kernel
def _holds_anything(values: Array) -> bool:
    found = 0
    for place in range(len(values)):
        found += values[place] != 0
    return found > 0


@kernel
def _copy(source: Array, target: Array) -> None:
    for place in range(min(len(source), len(target))):
        target[place] = source[place]


@kernel
def _post(values: Array, board: Array, marks: Array, first: int, rank: int, own: bool) -> None:
    """Write the blocks that this learner owns to the board, or else those that it does not."""
    for number in range(-(-len(values) // BLOCK)):
        if (_owner(first + number, board) == rank) == own:
            marks[rank, first + number] = marked = _holds_anything(values[_block(number)])
            if marked:
                _copy(values[_block(number)], board[rank][_block(first + number)])


@kernel
def _fetch(values: Array, board: Array, marks: Array, first: int, rank: int, clear: bool) -> None:
    """Read the other owners' results. An unmarked block is left as it is, or else cleared."""
    for number in range(-(-len(values) // BLOCK)):
        owner = _owner(first + number, board)
        ours = values[_block(number)]
        if owner != rank and marks[owner, first + number]:
            _copy(board[owner][_block(first + number)], ours)
        elif owner != rank and clear:
            ours[:] = 0


@kernel
def _add_up(gradient: Array, board: Array, marks: Array, first: int, rank: int, squares: Array) -> None:
    for number in range(-(-len(gradient) // BLOCK)):
        if _owner(first + number, board) == rank:
            ours = gradient[_block(number)]
            for other in range(len(board)):
                if other != rank and marks[other, first + number]:
                    theirs = board[other][_block(first + number)]
                    for place in range(len(ours)):
                        ours[place] += theirs[place]
            marks[rank, first + number] = marked = _holds_anything(ours)
            for place in range(len(ours) if marked else 0):
                squares[place] += ours[place] * ours[place]


@kernel
def _adam(
    weight: Array,
    gradient: Array,
    means: Array,
    squares: Array,
    constants: Array,
    board: Array,
    marks: Array,
    first: int,
    rank: int,
) -> None:
    scale, keep_mean, take_mean, keep_square, take_square, rate, unbias, epsilon = constants
    for number in range(-(-len(weight) // BLOCK)):
        if _owner(first + number, board) != rank:
            continue
        values = weight[_block(number)]
        slopes = gradient[_block(number)]
        mean = means[_block(number)]
        square = squares[_block(number)]
        if marks[rank, first + number] or _holds_anything(mean):
            for place in range(len(values)):
                slope = scale * slopes[place]
                mean[place] = moment = _flushed(keep_mean * mean[place] + take_mean * slope)
                square[place] = spread = _flushed(keep_square * square[place] + take_square * slope * slope)
                values[place] -= rate * moment / (np.sqrt(spread) * unbias + epsilon)
            marks[rank, first + number] = True
            _copy(values, board[rank][_block(first + number)])
        else:
            for place in range(len(square)):
                square[place] = _flushed(keep_square * square[place])


@kernel
def _flushed(moment: np.float32) -> np.float32:
    return np.float32(0) if abs(moment) < _NOTHING else moment
