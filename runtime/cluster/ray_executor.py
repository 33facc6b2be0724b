"""The executor on a Ray cluster. Ray schedules, moves the data, and runs again what a failure cut short."""

import contextlib
import contextvars
import functools
import gc
import socket
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import ray

from ..code.naming import code_folders
from ..code.tasks import Packer
from ..errors import InputError, TronoError
from ..gpus import gpu_name
from ..plugins import look_in
from . import cargo
from .connection import build_id, check_build

RETRIES = 5
SEAT_SECONDS = 10
PARTING_SECONDS = 10


class RayExecutor(Executor):
    """Tasks may run twice, so they must have no effect but their result, which arrives once."""

    def __init__(self, device: str = "cpu") -> None:
        """Each task asks for a core, and for a GPU if it is to use one."""
        resources = ray.cluster_resources()
        self._gpus = int(device.startswith("cuda") or (device == "auto" and "GPU" in resources))
        if self._gpus and "GPU" not in resources:
            raise InputError(f"the device {device} needs a GPU, and the Ray cluster has none")
        self._own_gpu = gpu_name(int(device.partition(":")[2] or 0)) if self._gpus else None
        self.size = max(1, int(resources.get("GPU" if self._gpus else "CPU", 0)))
        self.cluster = self
        self._units = "GPUs" if self._gpus else "cores"
        self.parcels: dict[str, cargo.Parcel] = {}
        self._sent: dict[tuple[Path, ...], tuple[str, Callable[[], cargo.Contents]]] = {}
        self._running: set[Any] = set()
        self._packer = Packer()

    def share(self, value: Any) -> Callable[[], Any]:
        """Stores `value` once. The result is small, and fetches it when a worker calls it."""
        reference = ray.put(value)
        return lambda: ray.get(reference)

    def carry(self, text: str, root: Path, files: Sequence[Path], before: str, after: str) -> None:
        """Send `files`, so that a worker reads `text` as `before`, its copy of `root`, and `after`."""
        key = (root, *files)
        if key not in self._sent:
            self._sent[key] = uuid.uuid4().hex, self.share(cargo.pack(root, files))
        self.parcels[text] = cargo.Parcel(*self._sent[key], (before, after))

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._send(functools.partial(function, *args, **kwargs))

    @contextlib.contextmanager
    def beside_us(self, work: Sequence[Callable[[], Any]]) -> Iterator[list[Future[Any]]]:
        """Runs all of `work` at once, and never twice, while this process keeps a core of its node."""
        needed = len(work) + 1
        if needed > self.size:
            raise InputError(
                f"{needed} learners and actors need as many {self._units}, and the cluster has {self.size}"
            )
        earlier = set(self._running)
        seat = None
        try:
            seat = self._take_seat()  # first, or else Ray would give our core away
            yield [self._send(one, max_retries=0) for one in work]
        finally:
            if seat:
                ray.kill(seat)
            # Cancelling a task just as it ends can abort this process, so each gets time to end by itself.
            left = list(self._running - earlier)
            for reference in (
                ray.wait(left, num_returns=len(left), timeout=PARTING_SECONDS)[1] if left else ()
            ):
                ray.cancel(reference)

    def _take_seat(self) -> Any:
        """Hold a core of this node, and the very GPU that this process uses. If it is taken, we share it."""
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(self.here()[0], soft=False)
        seats = []
        ours = None
        try:
            # Ray takes no wish for one GPU, so seats are added until one has got it.
            for _ in range(int(self._node()["Resources"].get("GPU" if self._gpus else "CPU", 0))):
                wanted = {"num_gpus": self._gpus, "num_cpus": 1 - self._gpus, "scheduling_strategy": here}
                seats.append(_Seat.options(**wanted).remote())  # type: ignore[attr-defined]
                seated, _ = ray.wait([seats[-1].gpus.remote()], timeout=SEAT_SECONDS)
                if not (seated and self._gpus) or self._own_gpu in ray.get(seated[0]):
                    ours = seats.pop()
                    break
        finally:
            for seat in seats:
                ray.kill(seat)
        return ours

    @staticmethod
    def here() -> tuple[str, str]:
        """This node's name and address."""
        node = RayExecutor._node()
        return node["NodeID"], node["NodeManagerAddress"]

    @staticmethod
    def _node() -> dict[str, Any]:
        return next(n for n in ray.nodes() if n["NodeID"] == ray.get_runtime_context().get_node_id())

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for reference in list(self._running):
            ray.cancel(reference)

    def _send(self, work: Callable[[], Any], **options: Any) -> Future[Any]:
        folders = {f"code in {folder}": folder for folder in code_folders()}
        for text, folder in folders.items():
            if text not in self.parcels and (modules := cargo.list_folder(folder, ".py")):
                self.carry(text, folder, modules, "", "")
        modules_sent = [text for text in folders if text in self.parcels]
        build = build_id()
        parcels = self.parcels
        fetch = self.share(self._packer.pack(work))

        def job() -> Any:
            check_build(build_id(), build, socket.gethostname())  # a node may have joined since the start
            gc.set_threshold(50_000)  # imports make many objects and no garbage
            cargo.delivered.set(parcels)
            for text in modules_sent:
                look_in(Path(cargo.locate(text)))
            return fetch()()

        reference = (_gpu_task if self._gpus else _task).options(**options).remote(job)
        self._running.add(reference)
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def settle(done: Future[Any]) -> None:
            self._running.discard(reference)
            error = done.exception()
            if error:
                future.set_exception(_as_ours(error))
            else:
                future.set_result(done.result())

        reference.future().add_done_callback(settle)
        return future


def _as_ours(error: BaseException) -> BaseException:
    cause = getattr(error, "cause", None)
    if cause:  # which an error inside the task has
        return cause if isinstance(cause, TronoError) else error
    return TronoError(f"Ray could not finish a task: {type(error).__name__}: {str(error)[:400]}")


def _run(job: Callable[[], Any]) -> Any:
    return contextvars.copy_context().run(job)


_task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run)
# CUDA reads its GPU's name once in a process, so a worker that took a second task would stay on the first's.
_gpu_task = ray.remote(num_cpus=1, num_gpus=1, max_calls=1, max_retries=RETRIES)(_run)


@ray.remote
class _Seat:
    """Holds a core or a GPU, and does nothing."""

    def gpus(self) -> list[str]:
        return list(map(str, ray.get_gpu_ids()))
