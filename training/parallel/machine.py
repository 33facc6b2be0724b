"""Fitting training to the machine: learners, threads, precision and memory."""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import torch

from ...envs import Game
from ...networks.running import is_host, torch_threads
from ...runtime.errors import InputError, TronoWarning
from ...runtime.executor import Executor
from ...runtime.limits import full_cores, usable_cores
from ...runtime.memory import keep_freed_memory, require_memory
from ..settings import Budget, SelfPlaySettings
from .packing import pack

MAX_DEFAULT_THREADS = 4  # beyond this they mostly wait for the interpreter's lock
# With smaller shares, a learner's fixed costs and the exchange of gradients outweigh its work.
LEAST_GAMES = 128
LEAST_ROWS = 256
LEAST_ACTOR_GAMES = 16
# Below these, starting more processes takes longer than they save.
LEAST_STEPS = 500_000
LEAST_SECONDS = 20

Result = TypeVar("Result")


class TeamShape(NamedTuple):
    learners: int
    threads: int  # in each process
    actors: int = 0

    @property
    def processes(self) -> int:
        return self.learners + self.actors


def choose_team(model: Any, budget: Budget, executor: Executor) -> TeamShape:
    """The processes and threads that the model's settings leave open. Only a run takes more cores unasked."""
    offered = 1
    if executor.cluster and not model.threads:
        offered = executor.size
    elif model.config and _gains_from_cores(model, budget):
        offered = full_cores()
    settings = model.settings
    if settings.learners is None and settings.actors is None and _suits_actors(model):
        useful = math.ceil(1 / checked_learning_share(model)) - 1  # more would only wait for the learner
        actors = min(offered - 1, useful, settings.num_envs // LEAST_ACTOR_GAMES)
        settings = settings.model_copy(update={"actors": actors, "learners": 1})
    shape = shape_team(settings, model.game, model.device, offered, bool(executor.cluster))
    if executor.cluster and shape.processes == 1 and executor.size > 1:
        message = "one learner trains on this machine alone; pass learners=N to train on the cluster"
        warnings.warn(message, TronoWarning, 3)
    return shape


def checked_learning_share(model: Any) -> float:
    share = model.learning_share()
    if not 0 < share < 1:
        raise InputError(f"learning_share() must give a number between 0 and 1, not {share!r}")
    return share


def _suits_actors(model: Any) -> bool:
    """A subclass that plays in a way of its own may rely on more than actors are sent, so it must say so."""
    for owner in type(model).__mro__:
        if "learns_from_buffer" in vars(owner):
            return model.learns_from_buffer
        if vars(owner).keys() & {"choose_actions", "complete_rollout", "collect_rollout", "run_network"}:
            break
    return False


def _gains_from_cores(model: Any, budget: Budget) -> bool:
    is_open = model.threads is None and model.learners is None
    long_enough = budget.steps >= LEAST_STEPS and budget.seconds >= LEAST_SECONDS
    outsiders = any(agent.can_forfeit for agent in model.league.agents().values())
    can_share = model.many_learners or (model.actors is None and _suits_actors(model))
    if not (is_open and long_enough and can_share and is_host(model.device)) or outsiders:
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
    actors = settings.actors or 0
    learners = settings.learners or (1 if actors else max(1, worthwhile))
    processes = learners + actors
    if learners > most:
        raise InputError(f"learners={learners} is more than num_envs or batch_size, which they share")
    if actors and learners > 1:
        raise InputError("actors play for a single learner, so give actors or learners, and not both")
    if processes > settings.num_envs:
        raise InputError(f"actors={actors} needs more games than num_envs={settings.num_envs}")
    cores_each = usable_cores() if on_cluster else usable_cores() // processes
    single_threaded = settings.train_mode or game.steps_in_python or (processes > 1 and is_host(device))
    usual_threads = (
        1 if single_threaded or not takes_threads(device) else min(cores_each, MAX_DEFAULT_THREADS)
    )
    return TeamShape(learners, max(1, min(settings.threads or usual_threads, most // processes)), actors)


def takes_threads(device: torch.device) -> bool:
    """torch crashes if two threads use Apple's GPU at once."""
    return device.type != "mps"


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

    def __init__(self, count: int, at_once: bool = True) -> None:
        self.count = count
        self._at_once = at_once
        self._pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[int], Result], shares: Iterable[int]) -> list[Result]:
        """Outside of `running`, and unless they run `at_once`, this thread takes the shares in turn."""
        shares = list(shares)
        if self._pool is None or not (shares and self._at_once):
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
