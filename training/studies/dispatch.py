"""Training many runs side by side, on this machine's cores or a cluster's."""

import dataclasses
import math
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.shipping import ship_agents
from ...agents.storage.run_folder import RunFolder
from ...runtime.cluster import cargo
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import Executor, usable_cores
from ...runtime.files import PathLike
from ...runtime.gpus import gpus_to_share
from ...runtime.notices import notify
from ..runs.defaults import DEFAULT_RECIPE
from ..runs.folders import RUNS
from ..runs.plan import Plan
from ..runs.recipes import BUDGET, Source
from ..runs.train import train_in
from ..settings import OBJECT


def study_folder(kind: str, source: Source, out: PathLike | None) -> Path:
    """The folder that holds all runs of a study of this `kind`."""
    recipe = "run" if isinstance(source, Mapping) else Path(source or DEFAULT_RECIPE).stem.lower()
    root = Path(out) if out is not None else RUNS / f"{kind}-{recipe}"
    if RunFolder(root).config.exists():
        raise InputError(f"{root} holds a run, not a {kind}; choose another --out")
    return root


def usual_workers(runs: list[Plan]) -> int:
    """As many runs as the cores can take, or one for each GPU."""
    configs = [run.config for run in runs]
    cores = max(((one.learners or 1) + (one.actors or 0)) * (one.threads or 1) for one in configs)
    workers = max(1, usable_cores() // cores)
    device = configs[0].device.lower()
    gpus = len(gpus_to_share(device))
    if gpus:
        return min(workers, gpus)
    return workers if device in ("cpu", "auto") else 1


def align(plans: list[Plan]) -> list[Plan]:
    """Runs that are compared must be alike, so new ones take the code and agents of those that have begun."""
    earlier: dict[tuple[str, str], Any] = {}
    for plan in (plan for plan in plans if plan.before):
        _check_budget(plan)
        earlier |= {_setting(plan, key): kept for key, kept in (plan.codes | plan.agents).items()}

    def like_earlier(plan: Plan, own: dict[str, Any]) -> dict[str, Any]:
        return own if plan.before else {key: earlier.get(_setting(plan, key), own[key]) for key in own}

    return [
        dataclasses.replace(
            plan, codes=like_earlier(plan, plan.codes), agents=like_earlier(plan, plan.agents)
        )
        for plan in plans
    ]


def _setting(plan: Plan, key: str) -> tuple[str, str]:
    return key, str(getattr(plan.config, key))


def _check_budget(plan: Plan) -> None:
    for key in BUDGET:
        had = getattr(plan.before, key)
        has = getattr(plan.config, key)
        if (has or math.inf) < (had or math.inf):
            raise InputError(
                f"{plan.folder.path} was trained with {key}={had}, and cannot stand for a run with "
                f"{key}={has}; choose another --out"
            )
        if has != had:
            message = f"the runs that had {key}={had} go on, on other schedules than runs begun with {has}"
            warnings.warn(message, TronoWarning, 4)


class Job(NamedTuple):
    plan: Plan
    until: float = 1.0  # the share of its budget at which the run pauses
    then: Callable[[Plan], Any] | None = None  # which its worker calls once it has trained


class Done(NamedTuple):
    job: Job
    failure: str | None  # its cause
    result: Any  # of `then`


class Dispatcher:
    """Keeps an executor's workers busy. On a cluster, a run's folder travels to its worker and back."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._running: dict[Future[Any], Job] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._executor.size

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self, job: Job) -> None:
        executor = self._executor
        plan = job.plan
        if executor.cluster:
            names = plan.agents["opponents"] + ([] if plan.folder.resume.exists() else plan.agents["init"])
            ship_agents(executor, [name for name in names if not name.startswith(OBJECT)])
            self._running[executor.submit(_work_away, _pack(plan.folder), job)] = job
        else:
            self._running[executor.submit(_work, job)] = job

    def next_done(self) -> Done:
        future = next(iter(wait(self._running, return_when=FIRST_COMPLETED).done))
        job = self._running.pop(future)
        outcome = future.result()
        if self._executor.cluster:
            contents, outcome = outcome
            cargo.unpack(contents, job.plan.folder.path)
        return Done(job, *outcome)

    def run_all(self, jobs: Iterable[Job]) -> Iterator[Done]:
        for job in jobs:
            self.start(job)
            if not self.has_room:
                yield self.next_done()
        while self.is_busy:
            yield self.next_done()


def train_all(executor: Executor, runs: list[Plan], progress: bool) -> dict[Path, str]:
    """A run that fails does not stop the others. Returns the cause of each failure, by the run's folder."""
    if progress:
        notify(f"Training {len(runs)} runs, {min(executor.size, len(runs))} at a time")
    failures = {}
    for count, done in enumerate(Dispatcher(executor).run_all(map(Job, runs)), start=1):
        path = done.job.plan.folder.path
        if done.failure:
            failures[path] = done.failure
        if progress:
            notify(f"[{count}/{len(runs)}] {path}: {done.failure or 'done'}")
    order = (run.folder.path for run in runs)
    return {path: failures[path] for path in order if path in failures}


def _work(job: Job) -> tuple[str | None, Any]:
    try:
        train_in(job.plan, in_sweep=True, until=job.until)
    except TronoError as error:
        return str(error), None
    except Exception as error:  # in the user's own code, most likely
        notify(traceback.format_exc())
        return f"{type(error).__name__}: {error}", None
    return None, job.then and job.then(job.plan)


def _work_away(contents: cargo.Contents, job: Job) -> tuple[cargo.Contents, tuple[str | None, Any]]:
    with tempfile.TemporaryDirectory(prefix="trono-run-") as scratch:
        folder = RunFolder(scratch)
        cargo.unpack(contents, folder.path)
        outcome = _work(job._replace(plan=dataclasses.replace(job.plan, folder=folder)))
        return _pack(folder), outcome


def _pack(folder: RunFolder) -> cargo.Contents:
    def place(file: Path) -> int:
        """Stored in this order, the folder can be resumed wherever the storing is cut short."""
        first = (folder.manifest, folder.code, folder.opponents, folder.init, folder.config, folder.resume)
        return next((place for place, path in enumerate(first) if file.is_relative_to(path)), len(first))

    files = (file for file in folder.path.rglob("[!.]*") if file.is_file())
    return cargo.pack(folder.path, sorted(files, key=place))
