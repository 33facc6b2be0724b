"""`resume.safetensors`: all that training needs to go on as if it had never stopped."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydantic
import torch

from ...agents.restoring import require_same_outputs
from ...agents.storage.checkpoint import (
    CheckpointHeader,
    Header,
    NewerFormatError,
    read_header,
    read_tensors,
    write_tensors,
)
from ...agents.storage.migrations import state_of_format_1, state_of_format_2
from ...agents.storage.run_folder import RunFolder
from ...envs.layout import Array
from ...runtime.errors import InputError, TronoWarning
from ..sb3 import SelfPlayAlgorithm
from ..state_tree import flatten, unflatten


class ResumeHeader(Header):
    model_config = pydantic.ConfigDict(extra="allow")  # for the migrations

    kind: str = "resume"
    format: int = 3
    checkpoint: CheckpointHeader
    rollouts: int
    updates: int
    seconds: float


def save_resume(path: Path, model: SelfPlayAlgorithm) -> None:
    arrays: list[Array] = []
    tree = json.dumps(flatten(model.state_dict(), arrays))
    header = ResumeHeader(
        checkpoint=model.header(), rollouts=model.rollouts, updates=model._n_updates, seconds=model.seconds
    )
    numbered = {str(number): np.require(array, None, "C") for number, array in enumerate(arrays)}
    write_tensors(path, header, {"tree": np.frombuffer(tree.encode(), np.uint8)} | numbered)


def restore(path: Path, header: ResumeHeader, model: SelfPlayAlgorithm) -> None:
    tensors = read_tensors(path)
    try:
        if header.format == 1:
            state = state_of_format_1(header.model_dump(), tensors, model.state_dict(), torch.tensor)
        else:
            arrays = [tensors[str(number)] for number in range(len(tensors) - 1)]
            state = unflatten(json.loads(tensors["tree"].tobytes()), arrays, model.device)
        if header.format <= 2:
            state = state_of_format_2(state, header.checkpoint.config)
        model.load_state_dict(state)
    except (ValueError, TypeError, LookupError, RuntimeError, AttributeError) as error:
        cause = error if isinstance(error, InputError) else repr(error)
        raise InputError(f"{path} is damaged, or does not fit {type(model).__name__}: {cause}") from error
    require_same_outputs(model.saved_policy, header.checkpoint, model.game, path)


def reopen(
    folder: RunFolder, build: Callable[[CheckpointHeader | None], SelfPlayAlgorithm]
) -> SelfPlayAlgorithm:
    """`build` makes a model, with the network of a header if it is given one."""
    if not folder.resume.exists() and not folder.steps():
        return build(None)
    try:
        saved = read_header(folder.resume, ResumeHeader)
    except InputError as error:
        raise InputError(
            f"{error}; a new run can start from the last checkpoint, with init={folder.path}"
        ) from error
    model = build(saved.checkpoint)
    restore(folder.resume, saved, model)
    _set_aside_damaged(folder, model)
    return model


def _set_aside_damaged(folder: RunFolder, model: SelfPlayAlgorithm) -> None:
    """A damaged checkpoint would otherwise fail the closing tournament, after hours of training."""
    for step in folder.steps():
        path = folder.checkpoint(step)
        try:
            read_header(path, CheckpointHeader)
        except NewerFormatError:
            raise
        except InputError as error:
            aside = path.replace(path.with_suffix(".damaged"))
            warnings.warn(f"{error}; it is now {aside.name}, and the run goes on", TronoWarning, 2)
            if step == model.num_timesteps:
                model.save(path)
