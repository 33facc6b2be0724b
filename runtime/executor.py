"""Where independent tasks run: in this process, in a pool of others, or on a Ray cluster."""

import collections
import contextlib
import functools
import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from .cluster.connection import connect
from .code.tasks import Packer
from .errors import TronoError
from .gpus import VISIBLE, gpus_to_share
from .limits import usable_cores
from .processes import guard, kill_tree
from .values import whole_number

if TYPE_CHECKING:
    from .cluster.ray_executor import RayExecutor

MAX_WORKERS = 1024
STOP_SECONDS = 20

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor(Protocol):
    size: int  # tasks at a time

    @property
    def cluster(self) -> "RayExecutor | None":
        """This executor, if its workers are on a cluster, where they share no disk with us."""

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]: ...


class PoolExecutor(ProcessPoolExecutor):
    """Its workers never run the user's script. What they need of it comes with each task."""

    cluster = None

    def __init__(self, size: int, guards: contextlib.ExitStack, gpus: Sequence[str] = ()) -> None:
        """The workers take the `gpus` in turn."""
        threads = max(1, usable_cores() // size)
        context = multiprocessing.get_context("spawn")
        started = context.Value("i", 0) if gpus else None
        super().__init__(size, context, _start_worker, (threads, gpus, started))
        self.size = size
        self._guards = guards
        self._guarded = set[int]()
        self._packer = Packer()

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        task = self._packer.pack(functools.partial(function, *args, **kwargs))
        with _script_hidden():
            future = super().submit(task)  # which may start a worker
        for pid in self._processes.keys() - self._guarded:  # there is no public way to them
            self._guarded.add(pid)
            guard(pid, self._guards)
        return future

    def stop(self) -> None:
        """End the workers, with time for those that train to save."""
        workers = list(self._processes.values())
        deadline = time.monotonic() + STOP_SECONDS
        try:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join(max(deadline - time.monotonic(), 0))
        finally:
            for worker in workers:
                if worker.pid and worker.is_alive():
                    kill_tree(worker.pid)


class InProcessExecutor:
    """Runs each task as it is submitted."""

    size = 1
    cluster = None

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextlib.contextmanager
def open_executor(workers: int = 1, ray: str | None = None, device: str = "cpu") -> Iterator[Executor]:
    """An executor for `workers` tasks at a time. With more than one, tasks and results must pickle.

    With `ray`, a cluster's address or `"local"`, it runs a task on each of its cores instead,
    or on each of its GPUs if that is the tasks' `device`.
    Leaving the block by an exception stops the tasks that still run.
    """
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if ray is not None:
        with connect(ray, usable_cores()):
            from .cluster.ray_executor import RayExecutor

            with RayExecutor(device.lower()) as cluster:
                yield cluster
        return
    if workers == 1:
        yield InProcessExecutor()
        return
    pool = PoolExecutor(workers, guards := contextlib.ExitStack(), gpus_to_share(device))
    try:
        yield pool
    except BaseException as error:
        pool.stop()
        if isinstance(error, BrokenExecutor):
            raise TronoError("a worker process died: it ran out of memory, or was killed") from error
        raise
    finally:
        with guards:
            pool.shutdown(cancel_futures=True)


def results_in_order(
    executor: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], ahead: int
) -> Generator[Result, None, None]:
    """Like `executor.map`, but it submits only `ahead` tasks beyond the one that it waits for."""
    pending: collections.deque[Future[Result]] = collections.deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextlib.contextmanager
def _script_hidden() -> Iterator[None]:
    """multiprocessing has each new worker run the main module again, if that has a file."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _start_worker(threads: int, gpus: Sequence[str], started: Any) -> None:
    if gpus:
        with started.get_lock():
            os.environ[VISIBLE] = gpus[started.value % len(gpus)]
            started.value += 1
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # torch reads it on import
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops us
    signal.signal(signal.SIGTERM, lambda *_: kill_tree(os.getpid()))  # with any engines that we started
    gc.set_threshold(50_000)  # the imports to come make many objects, and no garbage
