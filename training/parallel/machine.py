"""Fitting training to the machine: learners, threads, precision and memory."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import torch

from ...envs import Game
from ...networks.running import is_host, torch_threads
from ...runtime.errors import InputError, TronoWarning
from ...runtime.executor import Executor
from ...runtime.limits import usable_cores
from ...runtime.memory import keep_freed_memory, require_memory
from ..settings import Budget, SelfPlaySettings
from .packing import pack

MAX_DEFAULT_THREADS = 4  # beyond this they mostly wait for the interpreter's lock
# With smaller shares, a learner's fixed costs and the exchange of gradients outweigh its work.
LEAST_GAMES = 128
LEAST_ROWS = 256
# Below these, starting more processes takes longer than they save.
LEAST_STEPS = 500_000
LEAST_SECONDS = 20

Result = TypeVar("Result")


class TeamShape(NamedTuple):
    learners: int
    threads: int  # in each


def choose_team(model: Any, budget: Budget, executor: Executor) -> TeamShape:
    """The learners and threads that the model's settings leave open. Only a run takes more cores unasked."""
    offered = 1
    if executor.cluster and not model.threads:
        offered = executor.size
    elif model.config and _gains_from_cores(model, budget):
        offered = usable_cores()
    shape = shape_team(model.settings, model.game, model.device, offered, bool(executor.cluster))
    if executor.cluster and shape.learners == 1 and executor.size > 1:
        message = "one learner trains on this machine alone; pass learners=N to train on the cluster"
        warnings.warn(message, TronoWarning, 3)
    return shape


def _gains_from_cores(model: Any, budget: Budget) -> bool:
    is_open = model.threads is None and model.learners is None
    long_enough = budget.steps >= LEAST_STEPS and budget.seconds >= LEAST_SECONDS
    outsiders = any(agent.can_forfeit for agent in model.league.agents().values())
    if not (is_open and long_enough and model.many_learners and is_host(model.device)) or outsiders:
        return False
    try:
        return bool(pack(model._origin.blueprint, []))
    except InputError:
        return False


def shape_team(
    settings: SelfPlaySettings, game: Game, device: torch.device, offered: int = 1, on_cluster: bool = False
) -> TeamShape:
    """What the settings ask for, or else the fastest use of this machine and of `offered` learners."""
    most = min(settings.num_envs, settings.batch_size)
    worthwhile = min(offered, settings.num_envs // LEAST_GAMES, settings.batch_size // LEAST_ROWS)
    learners = settings.learners or max(1, worthwhile)
    if learners > most:
        raise InputError(f"learners={learners} is more than num_envs or batch_size, which they share")
    cores_each = usable_cores() if on_cluster else usable_cores() // learners
    single_threaded = settings.train_mode or game.steps_in_python or (learners > 1 and is_host(device))
    usual_threads = 1 if single_threaded else max(1, min(cores_each, MAX_DEFAULT_THREADS))
    return TeamShape(learners, min(settings.threads or usual_threads, most // learners))


@functools.cache
def use_bfloat16(precision: str, device: torch.device) -> bool:
    """`auto` takes bfloat16 only where the hardware has it, since emulating it is slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return device.type == "cpu" and any(getattr(torch.cpu, probe, bool)() for probe in probes)


def check_memory(game: Game, settings: SelfPlaySettings) -> None:
    decisions = settings.num_envs * settings.n_steps
    for_rollout = 3 * decisions * (4 * game.width + 64)  # it is held three times while its parts are joined
    for_network = 16_000 * max(settings.num_envs, min(settings.batch_size, decisions))
    require_memory(for_rollout + for_network, f"num_envs={settings.num_envs} with n_steps={settings.n_steps}")


class Threads:
    """Each takes a whole share of the games or of a minibatch, kernels and all.

    torch's own threads could split only its large operations, and would compete for the cores.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[int], Result], shares: Iterable[int]) -> list[Result]:
        """Outside of `running`, this thread takes the shares in turn."""
        shares = list(shares)
        if self._pool is None or not shares:
            return list(map(function, shares))
        others = [self._pool.submit(function, share) for share in shares[1:]]
        return [function(shares[0]), *(other.result() for other in others)]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        keep_freed_memory()
        self._pool = ThreadPoolExecutor(
            max(self.count - 1, 1), initializer=torch.set_num_threads, initargs=(1,)
        )
        try:
            with torch_threads(1), self._pool:
                yield
        finally:
            self._pool = None
