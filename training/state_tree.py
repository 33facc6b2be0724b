"""A model's `state_dict` as JSON and arrays, so that opening it runs no code."""

import collections
import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..envs import Legal
from ..envs.layout import Array
from ..runtime.errors import InputError
from .selfplay.rollout import Rollout


def flatten(value: Any, arrays: list[Array], path: str = "state_dict()") -> Any:
    """Plain data. Whatever JSON lacks becomes `[kind, ...]`, and arrays go to the end of `arrays`."""

    def inner(part: Any, key: object = None) -> Any:
        return flatten(part, arrays, path if key is None else f"{path}[{key!r}]")

    if isinstance(value, np.ndarray | np.generic | bytes):
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
        if array.dtype.kind in "biuf":
            arrays.append(array)
            return [
                type(value).__name__ if isinstance(value, np.ndarray | bytes) else "scalar",
                len(arrays) - 1,
            ]
    elif isinstance(value, bool | int | float | str | None):
        return value
    elif isinstance(value, torch.Tensor):
        numbers = value.detach().cpu()
        numbers = numbers.float() if value.dtype == torch.bfloat16 else numbers
        return [
            "Tensor",
            inner(numbers.numpy()),
            str(value.dtype).removeprefix("torch."),
            value.device.type != "cpu",
        ]
    elif isinstance(value, collections.Counter):
        return ["Counter", inner(dict(value))]
    elif isinstance(value, Mapping):
        return ["dict", [[inner(key), inner(part, key)] for key, part in value.items()]]
    elif isinstance(value, collections.deque):
        return ["deque", inner(list(value)), value.maxlen]
    elif isinstance(value, np.random.Generator):
        return ["Generator", inner(value.bit_generator.state)]
    elif type(value) is Rollout:
        return [
            "Rollout",
            inner({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}),
        ]
    elif type(value) in (list, tuple, set, Legal, torch.Size):
        kind = "tuple" if isinstance(value, torch.Size) else type(value).__name__
        return [kind, [inner(part, place) for place, part in enumerate(value)]]
    hint = (
        "its own state_dict()"
        if hasattr(value, "state_dict")
        else "tensors, arrays, numbers, text, lists and dicts"
    )
    raise InputError(f"{path} is a {type(value).__name__}, which a run cannot store; give {hint} instead")


def unflatten(tree: Any, arrays: list[Array], device: torch.device) -> Any:
    """The inverse of `flatten`. A tensor that was on a device goes to `device`."""
    if not isinstance(tree, list):
        return tree

    def inner(part: Any) -> Any:
        return unflatten(part, arrays, device)

    match tree:
        case ["ndarray", number]:
            return np.require(arrays[number], None, "W")
        case ["scalar", number]:
            return arrays[number].reshape(())[()]
        case ["bytes", number]:
            return arrays[number].tobytes()
        case ["Tensor", numbers, dtype, on_device]:
            return torch.from_numpy(inner(numbers)).to(device if on_device else "cpu", getattr(torch, dtype))
        case ["dict", pairs]:
            return {inner(key): inner(part) for key, part in pairs}
        case ["Counter", counts]:
            return collections.Counter(inner(counts))
        case ["deque", parts, longest]:
            return collections.deque(inner(parts), longest)
        case ["Generator", state]:
            return _generator(inner(state))
        case ["Rollout", columns]:
            return Rollout(**inner(columns))
        case ["Legal", parts]:
            return Legal(*map(inner, parts))
        case ["list" | "tuple" | "set" as kind, parts]:
            return {"list": list, "tuple": tuple, "set": set}[kind](map(inner, parts))
    raise ValueError(f"it holds something of the unknown kind {tree[:1]}")


def same_state(one: Any, other: Any) -> bool:
    """Whether a run would store the two alike."""
    ours: list[Array] = []
    theirs: list[Array] = []
    if json.dumps(flatten(one, ours)) != json.dumps(flatten(other, theirs)):
        return False
    return all(np.array_equal(*pair, equal_nan=True) for pair in zip(ours, theirs, strict=True))


def _generator(state: dict[str, Any]) -> np.random.Generator:
    source = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}[
        state["bit_generator"]
    ]()
    source.state = state
    return np.random.Generator(source)
