"""A training run: from a config to a folder of checkpoints and their Elo table."""

import collections
import contextlib
import os
import re
import shlex
import warnings
from collections.abc import Iterator

import torch
from stable_baselines3.common.type_aliases import MaybeCallback

from ...agents.storage.checkpoint import read_header
from ...runtime.errors import InputError, TronoError, TronoWarning
from ...runtime.executor import Executor, open_executor
from ...runtime.notices import notify
from ..parallel.machine import choose_team
from ..parallel.team import LearnerLostError
from ..progress import ProgressBar
from ..sb3 import SelfPlayAlgorithm, as_callback
from .checkpointing import Checkpointer
from .closing import warn_of_collapse
from .folders import discard_start, hold
from .interruption import saving_first
from .manifest import fitted_keys
from .plan import Plan
from .planning import plan_run
from .recipes import Overrides, Source
from .result import Run
from .resume import ResumeHeader, reopen
from .writing import fitted_config, tell_of_code

RESTARTS = 2  # from one save, after a learner has died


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
    """Train in a run folder, as `trono train` does. Ctrl-C and SIGTERM save the run first.

    Args:
        config: A recipe's name, a YAML file, a run to repeat, or a mapping of keys for the default recipe.
        overrides: Keys that go on top, as a mapping or as `KEY=VALUE` texts. In a mapping, `game`,
            `algorithm` and `network` may be classes, and `init` and `opponents` models or agents.
        out: The run's folder. By default the first free one of `checkpoints/RECIPE`, `RECIPE-2` and so on.
        resume: Go on with the run in that folder, or start it if there is none.
        callback: A callback of Stable-Baselines3, a list of them, or a function.
        ray: The address of a Ray cluster for further learners, or `"local"`.
        progress: Show progress on standard error.
        trust_code: Let a stored run or agent run the code that it names.

    Returns:
        The finished run, which prints as its closing table.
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
            checkpointer = _learn_with_restarts(plan, model, callback, executor, progress, until)
        except Exception:
            if is_new and not (model.seconds or folder.steps()):
                discard_start(folder)
            raise
        confirmation = plan.original and plan.original.confirm(folder)
        if confirmation and progress:
            notify(confirmation)
        standings = checkpointer.rate_checkpoints(ray, progress) if plan.config.eval_games else None
        warn_of_collapse(checkpointer.learner)
    model = checkpointer.learner
    config = fitted_config(plan, model)
    needs_trust = not plan.codes.keys().isdisjoint({"game", "network"})
    return Run(
        folder.path,
        config,
        model.num_timesteps,
        model.seconds,
        standings,
        model.held_out_figures(),
        needs_trust,
    )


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
) -> Checkpointer:
    folder = plan.folder
    shape = model.team_shape
    losses = collections.Counter[int]()  # by the step that was resumed from
    while True:
        try:
            return _learn(Checkpointer(plan, model), callback, executor, progress, until)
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
    checkpointer: Checkpointer, callback: MaybeCallback, executor: Executor, progress: bool, until: float
) -> Checkpointer:
    plan = checkpointer.plan
    model = checkpointer.learner
    with (
        contextlib.closing(model.league),
        _out_of_memory_explained(checkpointer),
        saving_first() as interruption,
    ):
        with contextlib.closing(checkpointer):
            watchers = [checkpointer, interruption, *([ProgressBar()] if progress else [])]
            try:
                model.learn_until(
                    plan.config.budget, executor, watchers, as_callback(model, callback), pause_at=until
                )
            except LearnerLostError:
                interruption.deliver()  # whoever asked the run to stop does not want it started again
                raise
            checkpointer.save_checkpoint()
        if interruption.signal_number and progress:
            outsiders = any(agent.can_forfeit for agent in model.league.agents().values())
            trust = " --trust-code" if plan.codes or plan.trust_code or outsiders else ""
            again = f"trono train --out {shlex.quote(str(plan.folder.path))} --resume{trust}"
            notify(f"Saved at step {model.num_timesteps:,}. To go on: {again}")
    return checkpointer


@contextlib.contextmanager
def _out_of_memory_explained(checkpointer: Checkpointer) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # On the CPU and on mps, torch has no error class for this.
        says_so = re.search("allocate|bad_alloc|out of memory", str(error))
        if not (says_so or isinstance(error, torch.OutOfMemoryError)):
            raise
        step = checkpointer.learner.num_timesteps
        if not step:
            raise TronoError(
                "torch ran out of memory; a smaller batch_size or num_envs needs less"
            ) from error
        kept = "--resume goes on from the last save"
        with contextlib.suppress(TronoError, RuntimeError, MemoryError):
            checkpointer.save_weights()  # the rest of the state is in mid-rollout
            kept += f", and init={checkpointer.folder.path} from the weights of this step"
        advice = "a smaller batch_size or num_envs needs less"
        raise TronoError(f"torch ran out of memory at step {step:,}; {advice}; {kept}") from error
