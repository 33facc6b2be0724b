"""The learners of one run, as each of them sees the others.

Every message passes through the first learner, so that it notices at once when another dies, fails or takes
another branch. Only gradients, which are large, go another way.
"""

import os
import pickle
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import torch
from torch import Tensor

from ...runtime.errors import TronoError
from .exchange import Exchange

PATIENCE_SECONDS = 0.5  # between checks that a silent learner still lives
AWAKE_SECONDS = 0.01  # of waiting without sleep, since a core that has slept wakes late and with cold caches
FAILURE = "failure"

_give_way = getattr(os, "sched_yield", int)  # to any other process that wants this core


class LearnerLostError(TronoError):
    """A learner's process or machine is gone."""


class Team:
    """`rank` counts from 0 to `size` - 1. All learners must make the same calls, in the same order."""

    def __init__(
        self,
        rank: int = 0,
        size: int = 1,
        links: Sequence[Connection] = (),
        place: tuple[str, str] = ("", ""),
        lives: Callable[[int], bool] = lambda rank: True,
    ) -> None:
        """The first learner has a link to each other one. `place` is a machine's name and address."""
        self.rank = rank
        self.size = size
        self._links = links
        self._lives = lives
        self.exchange = Exchange(rank, place, self.gather)

    def gather(self, value: Any, purpose: str = "gather") -> list[Any]:
        """Every learner's value, by rank."""
        values = self.hand_in(value, purpose)
        if self.rank:
            return self.listen()
        self.tell(values)
        return values

    def hand_out(self, value_for: Callable[[int], Any]) -> Any:
        """What the first learner's `value_for` gives for this one's rank."""
        if self.rank:
            return self.listen()
        for link in range(self.size - 1):
            self._send(link, cloudpickle.dumps(value_for(link + 1)))
        return value_for(0)

    def hand_in(self, value: Any, purpose: str) -> list[Any]:
        """In the first learner, every learner's value. The others get none, and do not wait."""
        if self.rank:
            self._send(0, cloudpickle.dumps((purpose, value)))
            return []
        values = [value]
        for link in range(self.size - 1):
            theirs, value = self._receive(link)
            if theirs == FAILURE:
                raise value
            if theirs != purpose:
                raise TronoError(
                    f"the learners took different branches: the first is at {purpose!r}, and number "
                    f"{link + 1} at {theirs!r}; steer updates only by what they share, such as team.mean(...)"
                )
            values.append(value)
        return values

    def mean(self, number: float | Tensor) -> float:
        return sum(self.gather(float(number), "mean")) / self.size

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the learners. All get the very same bits."""
        if self.size > 1 and tensors:
            self.exchange.average(tensors)

    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by the first learner's."""
        plain = all(tensor.dtype == torch.float32 for tensor in tensors)
        if plain and self.exchange.on_one_machine(tensors[0].device):
            self.exchange.copy_from_first(tensors)
        elif self.rank:
            for tensor, values in zip(tensors, self.listen(), strict=True):
                tensor.copy_(values)
        else:
            self.tell([tensor.cpu() for tensor in tensors])

    def tell(self, message: Any) -> None:
        """From the first learner to all others, which `listen`."""
        packed = cloudpickle.dumps(message) if self._links else b""
        for link in range(len(self._links)):
            self._send(link, packed)

    def listen(self) -> Any:
        return self._receive(0)

    def report(self, error: BaseException) -> None:
        """Have the first learner raise this learner's error."""
        try:
            packed = cloudpickle.dumps((FAILURE, error))
            pickle.loads(packed)
        except Exception:  # not every error can travel
            packed = cloudpickle.dumps((FAILURE, TronoError(f"learner {self.rank} failed with {error!r}")))
        self._send(0, packed)

    def close(self) -> None:
        for link in self._links:
            link.close()
        self.exchange.close()

    def _send(self, link: int, packed: bytes) -> None:
        try:
            self._links[link].send_bytes(packed)
        except OSError:
            raise self._lost(link) from None

    def _receive(self, link: int) -> Any:
        try:
            awake = time.perf_counter() + AWAKE_SECONDS
            while not self._links[link].poll() and time.perf_counter() < awake:
                _give_way()
            while not self._links[link].poll(PATIENCE_SECONDS):
                if not self._lives(link + 1):  # a machine that loses power closes no socket
                    raise EOFError
            return self._links[link].recv()
        except (EOFError, OSError):
            raise self._lost(link) from None

    def _lost(self, link: int) -> LearnerLostError:
        return LearnerLostError(
            f"learner {0 if self.rank else link + 1} of {self.size} died: it was killed, ran out of memory, "
            "or lost its machine"
        )
