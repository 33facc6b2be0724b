"""Training many runs side by side, on this machine's cores or a cluster's."""

import dataclasses
import math
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from ...agents.shipping import ship_agents
from ...agents.storage.run_folder import RunFolder
from ...runtime.cluster import cargo
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import Executor, results_in_order
from ...runtime.notices import notify
from ..runs.plan import Plan
from ..runs.recipes import BUDGET
from ..runs.train import train_in
from ..settings import OBJECT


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


def train_all(executor: Executor, runs: list[Plan], progress: bool) -> dict[Path, str]:
    """A run that fails does not stop the others. Returns the cause of each failure, by the run's folder."""
    if progress:
        notify(f"Training {len(runs)} runs, {min(executor.size, len(runs))} at a time")
    if executor.cluster:
        results = _train_on_cluster(executor, runs)
    elif executor.size > 1:
        results = results_in_order(executor, _train_one, runs, ahead=len(runs))
    else:
        results = map(_train_one, runs)
    failures = {}
    for done, (path, failure) in enumerate(results, start=1):
        if failure:
            failures[path] = failure
        if progress:
            notify(f"[{done}/{len(runs)}] {path}: {failure or 'done'}")
    return failures


def _train_one(plan: Plan) -> tuple[Path, str | None]:
    try:
        train_in(plan, in_sweep=True)
    except TronoError as error:
        return plan.folder.path, str(error)
    except Exception as error:  # in the user's own code, most likely
        notify(traceback.format_exc())
        return plan.folder.path, f"{type(error).__name__}: {error}"
    return plan.folder.path, None


def _train_on_cluster(executor: Executor, runs: list[Plan]) -> Iterator[tuple[Path, str | None]]:
    """Each run's folder travels to its worker as it stands, and comes back when the run ends."""
    for plan in runs:
        names = plan.agents["opponents"] + ([] if plan.folder.resume.exists() else plan.agents["init"])
        ship_agents(executor, [name for name in names if not name.startswith(OBJECT)])
    waiting = runs[::-1]
    running: dict[Future[Any], RunFolder] = {}
    while waiting or running:
        while waiting and len(running) <= executor.size:
            plan = waiting.pop()
            running[executor.submit(_train_away, _pack(plan.folder), plan)] = plan.folder
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            folder = running.pop(future)
            contents, failure = future.result()
            cargo.unpack(contents, folder.path)
            yield folder.path, failure


def _train_away(contents: cargo.Contents, plan: Plan) -> tuple[cargo.Contents, str | None]:
    with tempfile.TemporaryDirectory(prefix="trono-run-") as scratch:
        folder = RunFolder(scratch)
        cargo.unpack(contents, folder.path)
        _, failure = _train_one(dataclasses.replace(plan, folder=folder))
        return _pack(folder), failure


def _pack(folder: RunFolder) -> cargo.Contents:
    def place(file: Path) -> int:
        """Stored in this order, the folder can be resumed wherever the storing is cut short."""
        first = (folder.manifest, folder.code, folder.opponents, folder.init, folder.config, folder.resume)
        return next((place for place, path in enumerate(first) if file.is_relative_to(path)), len(first))

    files = (file for file in folder.path.rglob("[!.]*") if file.is_file())
    return cargo.pack(folder.path, sorted(files, key=place))
