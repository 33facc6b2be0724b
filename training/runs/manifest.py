"""`run.json`: what a run has to remember beside its config."""

import datetime
import json
import platform
from importlib import metadata
from typing import Any

import pydantic

from ...agents.storage.run_folder import RunFolder
from ...runtime.errors import InputError
from ...runtime.files import write_atomically
from ..sb3 import SelfPlayAlgorithm
from .recipes import BUDGET

FORMAT = 1

_PACKAGES = ("trono", "torch", "numpy", "numba", "stable-baselines3")


class Manifest(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")  # for the migrations

    format: int = FORMAT
    seed: int = 0
    recipe: str | None = None
    #: The keys that were left to the machine. The config has the values that they got at the latest start.
    open: list[str] = []
    #: What the config's "init" and "opponents" stood for at the first start.
    agents: dict[str, list[str]] | None = None
    #: A digest of each folder in `code/`.
    copies: dict[str, str] = {}
    starts: list[dict[str, Any]]


def read_manifest(folder: RunFolder) -> Manifest:
    if not folder.manifest.exists():
        return Manifest(starts=[])
    try:
        values = json.loads(folder.manifest.read_bytes())
        if values["format"] <= FORMAT:
            return Manifest.model_validate(values)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder.manifest} is damaged: {error!r:.200}") from error
    raise InputError(f"{folder.path} has run format {values['format']}, and this Trono reads {FORMAT}")


def write_manifest(folder: RunFolder, manifest: Manifest) -> None:
    write_atomically(folder.manifest, json.dumps(manifest.model_dump(), indent=2) + "\n")


def fitted_keys(model: SelfPlayAlgorithm) -> dict[str, Any]:
    """The values that this machine gives to the keys which a config may leave open."""
    return model.team_shape._asdict() | {"precision": "bfloat16" if model.bfloat16 else "float32"}


def describe_start(model: SelfPlayAlgorithm) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}
    return {
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "step": model.num_timesteps,
        **{key: model.config[key] for key in BUDGET},
        **fitted_keys(model),
        "device": str(model.device),
        "platform": platform.platform(),
        "versions": versions,
    }
