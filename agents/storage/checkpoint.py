"""Checkpoint files: weights in safetensors, which describe themselves. Reading one needs no torch."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from ...envs import Game
from ...envs.layout import Array
from ...envs.registry import game_names, is_imported, load_known_game, register_code
from ...runtime.code.naming import Code, candidates, class_in
from ...runtime.errors import InputError, TronoError
from ...runtime.files import PathLike, write_atomically
from ...runtime.paths import with_portable_paths, without_absolute_paths
from .migrations import Carried, upgrade_checkpoint
from .run_folder import run_of

METADATA_KEY = "trono"  # one key, because safetensors writes several in any order


class NewerFormatError(InputError):
    """The file may well be whole, but a later Trono wrote it."""


class Header(pydantic.BaseModel):
    """The start of every safetensors file's description. A subclass's defaults say what it reads."""

    kind: str
    format: int


class PlayerHeader(Header):
    """The description of a stored player, which says what it plays."""

    game: str
    rules: dict[str, Any]
    env_version: int

    def load_game(self, path: PathLike) -> Game:
        try:
            game = load_known_game(self.game, **self.rules)
            if game.version != self.env_version:
                raise InputError(f"it was trained on {self.game}_v{self.env_version}, which this Trono lacks")
        except InputError as error:
            raise InputError(f"cannot use {path}: {error}") from error
        return game


class Probe(pydantic.BaseModel):
    """What a network said of one position."""

    position: str
    actions: list[int]
    logits: list[float]  # of those actions
    value: float


class CheckpointHeader(PlayerHeader):
    """It names the user's code, and holds none. Its probes tell whether what is found later is the same."""

    kind: str = "checkpoint"
    format: int = 1
    network: str  # a built-in name, or the name of a class
    network_kwargs: dict[str, Any] = {}
    step: int = 0
    config: dict[str, Any] = {}
    game_class: str | None = None  # the name of the user's own
    rules_digest: str | None = None  # of how that game went on from some positions
    probes: list[Probe] = []  # unless both the network and the game are ours
    #: What an older checkpoint holds beside all that. It is never written again.
    carried: pydantic.SkipValidation[Carried | None] = pydantic.Field(default=None, exclude=True, repr=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        return upgrade_checkpoint(fields) if isinstance(fields, dict) else fields

    @pydantic.model_serializer(mode="wrap")
    def _as_shared(self, dump: Any) -> dict[str, Any]:
        fields = dump(self)
        fields["config"] = without_absolute_paths(fields["config"])
        fields["network_kwargs"] = with_portable_paths(fields["network_kwargs"])
        return {key: value for key, value in fields.items() if value or key not in _OPTIONAL}

    @property
    def names_code(self) -> bool:
        """Whether its network is a class that loading must import."""
        return ":" in self.network

    def load_game(self, path: PathLike, trust_code: bool = False) -> Game:
        """Unless this process knows the game by name, its class is imported, if that is trusted."""
        if self.game_class and self.game.lower() not in game_names():
            name = self.game if is_imported(self.game) else "py:FILE:CLASS"
            need = f"{path} plays {self.game}, which needs --game {name}, or else the code of"
            require_trust(f"{need} {self.game_class}", trust_code)
            try:
                register_code(next(self.candidates("game", Path(path)))())
            except InputError as error:
                raise InputError(f"cannot use {path}: {error}") from error
        return super().load_game(path)

    def candidates(self, role: str, path: Path) -> Iterator[Callable[[], Code]]:
        """Ways to get the class of the `"network"` or the `"game"`, for this checkpoint at `path`."""
        name = self.network if role == "network" else str(self.game_class)
        if self.carried and role in self.carried.roles:
            return self.carried.candidates(role, name, path)
        run = run_of(path)
        return candidates(name, run.read_code().get(role)) if run else candidates(name, folders=[path.parent])

    def fingerprint(self, weights: dict[str, Array], game: Game, rules_digest: str | None) -> str:
        """The player's identity in `game`, whose digest is given if it is the user's own."""
        if self.carried:
            return fingerprint(self.carried.identity(game), weights)
        behaviour = "".join(probe.model_dump_json() for probe in self.probes)
        return fingerprint(class_in(self.network) + behaviour + (rules_digest or ""), weights)


_OPTIONAL = ("game_class", "rules_digest", "probes")

AnyHeader = TypeVar("AnyHeader", bound=Header)


def require_trust(reason: str, trust_code: bool) -> None:
    if not trust_code:
        raise InputError(f"{reason}; if you trust that, pass --trust-code (trust_code=True)")


def write_tensors(path: str | Path, header: Header, tensors: dict[str, Array]) -> None:
    if isinstance(header, CheckpointHeader):
        check_weights(tensors, path)
    text = json.dumps(header.model_dump(mode="json"), sort_keys=True)
    # safetensors writes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    write_atomically(path, safetensors.numpy.save(tensors, metadata={METADATA_KEY: text}))


def check_weights(weights: dict[str, Array], path: str | Path) -> None:
    """Before a write, which might replace a good file. An infinity may be meant, as in a mask."""
    damaged = next((name for name, array in weights.items() if np.isnan(array).any()), None)
    if damaged:
        raise TronoError(f"{path} was not written, because {damaged} holds NaN")


def read_header(path: str | Path, header_type: type[AnyHeader]) -> AnyHeader:
    if not os.path.isfile(path):
        raise InputError(f"there is no {header_type.model_fields['kind'].default} file {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged, or is no safetensors file: {error}") from error
    if text is None:
        raise InputError(f"{path} is a safetensors file, but Trono did not write it")
    return parse_header(text, header_type, path)


def parse_header(text: str, header_type: type[AnyHeader], path: str | Path) -> AnyHeader:
    kind = header_type.model_fields["kind"].default
    newest = header_type.model_fields["format"].default
    try:
        start = Header.model_validate_json(text)
        if start.kind != kind:
            raise InputError(f"{path} is a {start.kind} file, not a {kind} file")
        if start.format > newest:
            raise NewerFormatError(
                f"{path} has {kind} format {start.format}, and this Trono reads up to {newest}"
            )
        return header_type.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its description"
        raise InputError(f"{path} is damaged: {where}: {fault['msg']}") from error


def read_tensors(path: str | Path) -> dict[str, Array]:
    try:
        return safetensors.numpy.load(Path(path).read_bytes())
    except (safetensors.SafetensorError, OSError, KeyError) as error:
        raise InputError(f"cannot read the weights in {path}: {error}") from error


def fingerprint(network: str, tensors: dict[str, Array]) -> str:
    """A name for a network's behaviour, which copies of a checkpoint share."""
    digest = hashlib.sha256(network.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()[:24]
