"""Running any network on a batch of states, by the fastest way that it offers."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..envs import Game, Legal
from ..envs.layout import Array
from ..runtime.errors import InputError
from ..runtime.limits import usable_cores
from .cpu.sparse import ILLEGAL_LOGIT
from .encoder import encoder_for

HOST = "cpu"  # the kind of device whose memory the kernels can reach
ROW_BLOCK = 32
THREADED_ROWS = 512  # from here on, torch's threads speed up a dense network


@dataclass(frozen=True)
class Outputs:
    """What one pass of a network gives. It unpacks as `logits, values`."""

    logits: Tensor  # (n, slots): of `legal.actions`, slot by slot
    values: Tensor  # (n,): for whoever decides
    extras: Mapping[str, Tensor] = field(default_factory=dict)  # further outputs that the network named

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.logits, self.values))


def forward_legal(network: nn.Module, game: Game, states: Array, legal: Legal) -> Outputs:
    """On a device, only the states and the legal lists are sent, and nothing waits for it."""
    rows = _padded_rows(len(states))
    if rows is not None:
        padded = forward_legal(network, game, states[rows], Legal(*(part[rows] for part in legal)))
        extras = {name: extra[: len(states)] for name, extra in padded.extras.items()}
        return Outputs(padded.logits[: len(states)], padded.values[: len(states)], extras)
    fast = _fast_path(network)
    if fast:
        return Outputs(*fast(states, legal))
    device = device_of(network)
    if is_host(device):
        return forward_observations(network, game, game.observe(states), legal)
    return _forward_dense(network, game, _encoder(game, device)(to_device(states, device)), legal)


def forward_values(network: nn.Module, game: Game, states: Array) -> Tensor:
    """The values alone, for whoever decides."""
    fast = _fast_path(network)
    if fast:
        rows = _padded_rows(len(states))
        return fast(states if rows is None else states[rows], None)[1][: len(states)]
    one_action = Legal(np.zeros((len(states), 1), np.int16), np.ones(len(states), np.int16))
    return forward_legal(network, game, states, one_action).values


def forward_observations(network: nn.Module, game: Game, observations: Array, legal: Legal) -> Outputs:
    """`forward_legal`, for a caller that has observations and no states."""
    return _forward_dense(network, game, to_device(observations, device_of(network)), legal)


def is_host(device: torch.device) -> bool:
    return device.type == HOST


def to_device(array: Array, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU joins its queue, and the CPU goes on meanwhile."""
    tensor = torch.from_numpy(np.require(array, None, "W"))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def _forward_dense(network: nn.Module, game: Game, observations: Tensor, legal: Legal) -> Outputs:
    device = observations.device
    actions = to_device(legal.actions, device).long()
    by_action = shortcut(network, "forward_actions")
    if by_action:
        # A list of the legal pairs, since most slots are padding. Its length is known without waiting.
        counts = to_device(legal.counts, device).long()
        pairs = int(legal.counts.sum())
        rows = torch.repeat_interleave(counts, output_size=pairs)
        slots = torch.arange(pairs, device=device) - (counts.cumsum(0) - counts)[rows]
        scores, values, *extras = by_action(observations, rows, actions[rows, slots])
        all_illegal = torch.full(actions.shape, ILLEGAL_LOGIT, device=device)
        logits = all_illegal.index_put((rows, slots), scores.float())
    else:
        logits, values, *extras = _checked(network(observations), len(actions), len(game.actions))
        logits = logits.gather(1, actions.clamp(min=0)).float().masked_fill(actions < 0, ILLEGAL_LOGIT)
    return Outputs(logits, values.float().reshape(-1), *extras)


@functools.lru_cache(maxsize=16)
def _encoder(game: Game, device: torch.device) -> nn.Module:
    return encoder_for(game).to(device)


@contextlib.contextmanager
def torch_threads(most: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(min(most, usual))
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def threads_for(network: nn.Module, rows: int) -> contextlib.AbstractContextManager[None]:
    """Threads gain nothing on small products, and beside a busy core each product waits for the slowest."""
    return torch_threads(usable_cores() if rows >= THREADED_ROWS and not _fast_path(network) else 1)


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device


def _padded_rows(count: int) -> Array | None:
    """On the CPU, each new shape of a bfloat16 product costs a millisecond and a place in a cache."""
    if count % ROW_BLOCK == 0 or not torch.is_autocast_enabled("cpu"):
        return None
    return np.arange(count + -count % ROW_BLOCK) % count


def _fast_path(network: nn.Module) -> Any:
    return shortcut(network, "forward_states") if is_host(device_of(network)) else None


def shortcut(network: nn.Module, name: str) -> Any:
    """A faster method, unless a subclass has changed `forward` and so left that method behind."""
    for owner in type(network).__mro__:
        if name in vars(owner):
            return getattr(network, name)
        if "forward" in vars(owner):
            break
    return None


def _checked(output: Any, count: int, actions: int) -> Any:
    parts = list(output) if isinstance(output, tuple | list) else [output]
    extras = parts.pop() if len(parts) == 3 and isinstance(parts[2], Mapping) else {}
    shapes = [tuple(getattr(part, "shape", ())) for part in parts]
    if shapes not in ([(count, actions), (count,)], [(count, actions), (count, 1)]):
        raise InputError(
            f"a network must return logits {(count, actions)} and values {(count,)}, "
            f"and may add a dict of further outputs, not {shapes}"
        )
    for name, extra in extras.items():
        if not isinstance(extra, Tensor) or extra.shape[:1] != (count,):
            raise InputError(
                f"the network's output {name!r} must be a tensor with a row for each observation"
            )
    return output
