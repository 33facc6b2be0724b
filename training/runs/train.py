"""A training run: from a config to a folder of checkpoints and their Elo table."""

import collections
import contextlib
import math
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Group
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.type_aliases import MaybeCallback

from ...agents.storage.checkpoint import read_header
from ...arena import Standings
from ...arena.terminal import plain
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import open_executor
from ...runtime.notices import notify
from ..selfplay.monitor import ProgressBar
from ..selfplay.team import LearnerLostError
from .checkpointing import Keeper
from .config import Config, Overrides
from .folders import hold
from .interruption import saving_first
from .planning import Plan, plan_run
from .recipes import Source
from .resume import ResumeHeader, reopen

RESTARTS = 2  # from one save, after a learner has died


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    steps: int
    seconds: float
    standings: Standings | None  # None with `eval_games=0`

    def to_json(self) -> dict[str, Any]:
        facts = {"run": str(self.path), "steps": self.steps, "seconds": self.seconds}
        return facts | (self.standings.to_json() if self.standings else {"ratings": []})

    def __rich__(self) -> Group:
        summary = plain(f"{self.path}: {self.steps:,} steps in {self.seconds / 60:.1f} minutes", "bold")
        return Group(summary, *filter(None, [self.standings]))


def train(
    config: Source = None,
    overrides: Overrides = (),
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    callback: MaybeCallback = None,
    ray: str | None = None,
    progress: bool = False,
    trust_code: bool = False,
) -> Run:
    """What `trono train` does. Ctrl-C and SIGTERM save the run before they end the program.

    A config's `game`, `algorithm` and `network` may be classes, and `init` and `opponents` models or agents.
    """
    plan = plan_run(config, overrides, out, resume, trust_code)
    return train_in(plan, callback=callback, ray=ray, progress=progress)


def train_in(
    plan: Plan, *, callback: MaybeCallback = None, ray: str | None = None, progress: bool = False
) -> Run:
    folder, config, fresh = plan.folder, plan.config, not plan.folder.config.exists()
    with contextlib.ExitStack() as stack:
        stack.enter_context(plan.using_its_code())
        model = plan.build() if fresh else None  # a bad setting must leave no folder behind
        stack.enter_context(open_executor(ray=ray, device=config.device))  # one connection serves all
        stack.enter_context(hold(folder.path))
        if fresh and folder.config.exists():
            raise InputError(f"another process has just started a run in {folder.path}")
        losses = collections.Counter[int]()  # by the step that was resumed from
        while True:
            model = model or reopen(folder, plan.build)
            try:
                keeper = _learn(Keeper(plan, model), callback, ray, progress)
                break
            except LearnerLostError as error:
                losses[step := read_header(folder.resume, ResumeHeader).checkpoint.step] += 1
                if losses[step] > RESTARTS:
                    raise TronoError(
                        f"{error}, {losses[step]} times; the run is saved at step {step:,}"
                    ) from None
                warnings.warn(f"{error}; going back to the save at step {step:,}", TronoWarning, 2)
                model = None
        standings = keeper.rate_checkpoints(ray, progress) if config.eval_games else None
    return Run(folder.path, config, model.num_timesteps, model.seconds, standings)


def _learn(keeper: Keeper, callback: MaybeCallback, ray: str | None, progress: bool) -> Keeper:
    path, config, model = keeper.folder.path, keeper.config, keeper.learner
    with contextlib.closing(model.league), _out_of_memory_explained(keeper), saving_first() as interruption:
        with contextlib.closing(keeper), open_executor(ray=ray, device=config.device) as executor:
            if progress:
                verb = f"Resuming at step {model.num_timesteps:,}" if model.num_timesteps else "Training"
                notify(f"{verb} in {path}")
            own = model._init_callback(list(callback) if isinstance(callback, tuple) else callback)
            callbacks = [keeper, interruption, own, ProgressBar() if progress else None]
            limits = config.total_timesteps or math.inf, 60 * (config.max_minutes or math.inf)
            try:
                model.learn_until(*limits, CallbackList([one for one in callbacks if one]), executor)
            except LearnerLostError:
                interruption.deliver()  # whoever asked the run to stop does not want it started again
                raise
            keeper.save_checkpoint()
        if interruption.signal_number and progress:
            again = f"trono train --out {shlex.quote(str(path))} --resume"
            notify(f"Saved at step {model.num_timesteps:,}. To go on: {again}")
    return keeper


@contextlib.contextmanager
def _out_of_memory_explained(keeper: Keeper) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # On the CPU and on mps, torch has no error class for this.
        if not isinstance(error, torch.OutOfMemoryError) and not re.search(
            "allocate|bad_alloc|out of memory", str(error)
        ):
            raise
        step, kept = keeper.learner.num_timesteps, "--resume goes on from the last save"
        with contextlib.suppress(TronoError, RuntimeError, MemoryError):
            keeper.save_weights()  # the rest of the state is in mid-rollout
            kept += f", and init={keeper.folder.path} from the weights of this step"
        advice = "a smaller batch_size or num_envs needs less"
        raise TronoError(f"torch ran out of memory at step {step:,}; {advice}; {kept}") from error
