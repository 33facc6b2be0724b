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
        if (key := (root, *files)) not in self._sent:
            self._sent[key] = uuid.uuid4().hex, self.share(cargo.pack(root, files))
        self.parcels[text] = cargo.Parcel(*self._sent[key], (before, after))

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._send(functools.partial(function, *args, **kwargs))

    @contextlib.contextmanager
    def beside_us(self, work: Sequence[Callable[[], Any]]) -> Iterator[list[Future[Any]]]:
        """Runs all of `work` at once, and never twice, while this process keeps a core of its node."""
        if (needed := len(work) + 1) > self.size:
            raise InputError(
                f"learners={needed} needs as many {self._units}, and the cluster has {self.size}"
            )
        ours = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(self.here()[0], soft=False)
        earlier = set(self._running)
        has_room = self._node()["Resources"].get("GPU" if self._gpus else "CPU")
        seat = None
        if has_room:
            seat = _Seat.options(num_gpus=self._gpus, scheduling_strategy=ours).remote()  # type: ignore[attr-defined]
        try:
            if seat:  # first, or else Ray would give our core away; if others hold it, we share it with them
                ray.wait([seat.__ray_ready__.remote()], timeout=SEAT_SECONDS)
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

        reference = _task.options(num_gpus=self._gpus, **options).remote(job)
        self._running.add(reference)
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def settle(done: Future[Any]) -> None:
            self._running.discard(reference)
            if error := done.exception():
                future.set_exception(_as_ours(error))
            else:
                future.set_result(done.result())

        reference.future().add_done_callback(settle)
        return future


def _as_ours(error: BaseException) -> BaseException:
    if cause := getattr(error, "cause", None):  # which an error inside the task has
        return cause if isinstance(cause, TronoError) else error
    return TronoError(f"Ray could not finish a task: {type(error).__name__}: {str(error)[:400]}")


@ray.remote(num_cpus=1, max_retries=RETRIES)
def _task(job: Callable[[], Any]) -> Any:
    return contextvars.copy_context().run(job)


@ray.remote(num_cpus=1)
class _Seat:
    """Holds a core, and does nothing."""
