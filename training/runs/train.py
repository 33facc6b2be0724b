"""A training run: from a config to a folder of checkpoints and their Elo table."""

import collections
import contextlib
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from rich.console import Group
from stable_baselines3.common.type_aliases import MaybeCallback

from ...agents.storage.checkpoint import read_header
from ...arena import Standings
from ...arena.terminal import plain
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import Executor, open_executor
from ...runtime.notices import notify
from ..parallel.machine import choose_team
from ..parallel.team import LearnerLostError
from ..sb3 import SelfPlayAlgorithm, as_callback
from ..selfplay.monitor import ProgressBar
from .checkpointing import Keeper
from .closing import warn_of_collapse
from .config import Config
from .folders import discard_start, hold
from .interruption import saving_first
from .manifest import fitted_keys
from .plan import Plan
from .planning import plan_run
from .recipes import Overrides, Source
from .resume import ResumeHeader, reopen
from .writing import fitted_config, tell_of_code

RESTARTS = 2  # from one save, after a learner has died


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    steps: int
    seconds: float
    standings: Standings | None  # None with `eval_games=0`
    held_out: dict[str, float] = field(default_factory=dict)  # of an algorithm that learns from records

    @property
    def run(self) -> str:
        """`path`, as the JSON has it."""
        return str(self.path)

    def to_json(self) -> dict[str, Any]:
        facts = {"run": self.run, "steps": self.steps, "seconds": self.seconds, "held_out": self.held_out}
        return facts | (self.standings.to_json() if self.standings else {"ratings": []})

    def __rich__(self) -> Group:
        lines = [plain(f"{self.path}: {self.steps:,} steps in {self.seconds / 60:.1f} minutes", "bold")]
        if self.held_out:
            figures = (f"{name.replace('_', ' ')} {number:.3f}" for name, number in self.held_out.items())
            lines.append(plain(f"On held-out games: {', '.join(figures)}"))
        return Group(*lines, *filter(None, [self.standings]))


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

    `config` is a recipe's name, a YAML file, a run to repeat, or a mapping of keys, which go on top of the
    default recipe as `key=value` does. `game`, `algorithm` and `network` may be classes there, and `init` and
    `opponents` models or agents.
    """
    plan = plan_run(config, overrides, out, resume, trust_code)
    return train_in(plan, callback=callback, ray=ray, progress=progress)


def train_in(
    plan: Plan,
    *,
    callback: MaybeCallback = None,
    ray: str | None = None,
    progress: bool = False,
    in_sweep: bool = False,
    until: float = 1.0,
) -> Run:
    """A sweep tells the user of its runs' code itself, once. The run pauses at `until` of its budget."""
    folder = plan.folder
    is_new = not folder.config.exists()
    model = plan.build() if is_new else None  # so that a bad setting is refused before anything is made
    with open_executor(ray=ray, device=plan.config.device) as executor, hold(folder.path):
        if is_new and folder.config.exists():
            raise InputError(f"another process has just started a run in {folder.path}")
        model = model or reopen(folder, plan.build)
        model.team_shape = choose_team(model, plan.config.budget, executor)
        if progress:
            notify(_first_line(plan, model))
        if not in_sweep:
            tell_of_code([plan], folder.code, stacklevel=3)
            if plan.original:
                plan.original.warn_of_obstacle()
        try:
            keeper = _learn_with_restarts(plan, model, callback, executor, progress, until)
        except Exception:
            if is_new and not (model.seconds or folder.steps()):
                discard_start(folder)
            raise
        confirmation = plan.original and plan.original.confirm(folder)
        if confirmation and progress:
            notify(confirmation)
        standings = keeper.rate_checkpoints(ray, progress) if plan.config.eval_games else None
        warn_of_collapse(keeper.learner)
    model = keeper.learner
    config = fitted_config(plan, model)
    return Run(folder.path, config, model.num_timesteps, model.seconds, standings, model.held_out_figures())


def _first_line(plan: Plan, model: SelfPlayAlgorithm) -> str:
    verb = f"Resuming at step {model.num_timesteps:,}" if model.num_timesteps else "Training"
    network = model.network_code.class_name if model.network_code else model.header().network
    size = sum(weight.numel() for weight in model.policy.parameters())
    learners, threads, actors = model.team_shape
    beside = f" and {actors} actor{'s' * (actors > 1)}" if actors else ""
    team = f"{learners} learner{'s' * (learners > 1)}{beside} of {threads} thread{'s' * (threads > 1)}"
    precision = fitted_keys(model)["precision"]
    return (
        f"{verb} in {plan.folder.path}: recipe {plan.recipe}, {type(model).__name__} on {model.game.name}, "
        f"network {network} with {size:,} weights, {team}, {precision} on {model.device}"
    )


def _learn_with_restarts(
    plan: Plan,
    model: SelfPlayAlgorithm,
    callback: MaybeCallback,
    executor: Executor,
    progress: bool,
    until: float,
) -> Keeper:
    folder = plan.folder
    shape = model.team_shape
    losses = collections.Counter[int]()  # by the step that was resumed from
    while True:
        try:
            return _learn(Keeper(plan, model), callback, executor, progress, until)
        except LearnerLostError as error:
            step = read_header(folder.resume, ResumeHeader).checkpoint.step if folder.resume.exists() else 0
            losses[step] += 1
            if losses[step] > RESTARTS:
                kept = f"; the run is saved at step {step:,}" if step else ""
                raise TronoError(f"{error}, {losses[step]} times{kept}") from None
            warnings.warn(f"{error}; going back to the save at step {step:,}", TronoWarning, 2)
        model = reopen(folder, plan.build)
        model.team_shape = shape


def _learn(
    keeper: Keeper, callback: MaybeCallback, executor: Executor, progress: bool, until: float
) -> Keeper:
    plan = keeper.plan
    model = keeper.learner
    with contextlib.closing(model.league), _out_of_memory_explained(keeper), saving_first() as interruption:
        with contextlib.closing(keeper):
            watchers = [keeper, interruption, *([ProgressBar()] if progress else [])]
            try:
                model.learn_until(
                    plan.config.budget, executor, watchers, as_callback(model, callback), pause_at=until
                )
            except LearnerLostError:
                interruption.deliver()  # whoever asked the run to stop does not want it started again
                raise
            keeper.save_checkpoint()
        if interruption.signal_number and progress:
            outsiders = any(agent.can_forfeit for agent in model.league.agents().values())
            trust = " --trust-code" if plan.codes or plan.trust_code or outsiders else ""
            again = f"trono train --out {shlex.quote(str(plan.folder.path))} --resume{trust}"
            notify(f"Saved at step {model.num_timesteps:,}. To go on: {again}")
    return keeper


@contextlib.contextmanager
def _out_of_memory_explained(keeper: Keeper) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # On the CPU and on mps, torch has no error class for this.
        says_so = re.search("allocate|bad_alloc|out of memory", str(error))
        if not (says_so or isinstance(error, torch.OutOfMemoryError)):
            raise
        step = keeper.learner.num_timesteps
        if not step:
            raise TronoError(
                "torch ran out of memory; a smaller batch_size or num_envs needs less"
            ) from error
        kept = "--resume goes on from the last save"
        with contextlib.suppress(TronoError, RuntimeError, MemoryError):
            keeper.save_weights()  # the rest of the state is in mid-rollout
            kept += f", and init={keeper.folder.path} from the weights of this step"
        advice = "a smaller batch_size or num_envs needs less"
        raise TronoError(f"torch ran out of memory at step {step:,}; {advice}; {kept}") from error
