"""All that is known of what earlier releases stored. Each function turns that into today's plain data.

It lies here, below training, since playing a checkpoint needs it too.
"""

import ast
import datetime
import functools
import hashlib
import importlib.util
import io
import json
import tokenize
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import pydantic

from ...envs import Game
from ...envs.layout import Array
from ...envs.registry import CODE_PREFIX, game_code
from ...runtime.code.naming import Code, candidates, class_in
from ...runtime.code.sources import SCRIPT, Sources
from ...runtime.errors import TronoWarning
from ...runtime.paths import below
from ..names import innermost, parse_name, renamed

_EXCERPT = f"{SCRIPT}.py"  # the statements of a script or a notebook that a class needed
_TRAINING_CALLS = {"train", "sweep", "exploit", "learn"}
_PARSING_CALLS = {"parse_args", "parse_known_args"}

Fields = dict[str, Any]


# Checkpoints. They named a class by its absolute path, and later held its source.


class _CarriedCode(pydantic.BaseModel):
    reference: str
    module: str
    files: dict[str, str] = {}
    origins: dict[str, str] = {}


class _StoredCode(pydantic.BaseModel):
    code: dict[str, _CarriedCode]


@dataclass(frozen=True)
class Carried:
    """What an older checkpoint says of the user's code. It has no probes, so only this can vouch for it."""

    network: str  # as it was stored
    code: dict[str, _CarriedCode]

    @property
    def roles(self) -> set[str]:
        return set(self.code) | ({"network"} if ":" in self.network else set())

    def sources(self, role: str) -> Sources:
        if role not in self.code:
            return Sources()
        files = {file: _encoded(text) for file, text in self.code[role].files.items()}
        return Sources(files, dict(self.code[role].origins))

    def candidates(self, role: str, name: str, path: Path) -> Iterator[Callable[[], Code]]:
        if role in self.code:
            return candidates(name, _made_safe(self.sources(role), path))
        original = Path(self.network.rpartition(":")[0])
        if original.is_file() and original.stat().st_mtime > path.stat().st_mtime:
            doubt = f"{original} is newer than {path}, which cannot tell whether it still plays as it did"
            warnings.warn(doubt, TronoWarning, 2)
        return candidates(name, folders=[original.parent, path.parent])

    def identity(self, game: Game) -> str:
        """What its fingerprint was made from, so that it keeps its results in ladders."""
        network = _stored_digest(self.code["network"]) if "network" in self.code else self.network
        playing = game_code(type(game))
        if "game" not in self.code or playing is None:
            return network
        stored = _stored_digest(self.code["game"])
        if not playing.sources or playing.sources.files == self.sources("game").files:
            return network + stored
        files = {file: importlib.util.decode_source(text) for file, text in playing.sources.files.items()}
        current = _digest(self.code["game"].module, playing.class_name, files)
        if current != stored:
            warnings.warn(f"the code of {game.name} has changed since an agent was trained", TronoWarning, 2)
        return network + current


def upgrade_checkpoint(fields: Fields) -> Fields:
    fields = fields | {"carried": None}
    code = _StoredCode(code=fields.get("code", {})).code
    network = fields.get("network")
    if not isinstance(network, str) or not (code or (":" in network and "probes" not in fields)):
        return fields
    fields["carried"] = Carried(network, code)
    fields["network"] = _name_of(code["network"]) if "network" in code else _without_folder(network)
    if "game" in code:
        fields["game_class"] = _name_of(code["game"])
    return fields


def _name_of(code: _CarriedCode) -> str:
    source = code.module
    file = f"{code.module}.py"
    if file in code.files and file != _EXCERPT:
        source = below(Path(code.origins.get(file, file)), Path.cwd()) or file
    return f"{source}:{class_in(code.reference).rpartition('.')[2]}"


def _without_folder(reference: str) -> str:
    source, colon, name = reference.rpartition(":")
    return PureWindowsPath(source).name + colon + name  # which splits at either kind of slash


def _stored_digest(code: _CarriedCode) -> str:
    return _digest(code.module, class_in(code.reference), code.files)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _encoded(source: str) -> bytes:
    """In the encoding that it declares."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode(errors="replace")).readline)
    return source.encode(encoding, errors="replace")


def _made_safe(sources: Sources, owner: Path) -> Sources:
    """An excerpt of a script may train, or read the arguments of whoever loads it. This one does neither."""
    if _EXCERPT not in sources.files:
        return sources
    excerpt, doubts = _without_effects(sources.files[_EXCERPT])
    for doubt in doubts:
        message = f"{owner} holds a part of a script that {doubt}, so it may not play as it was trained"
        warnings.warn(message, TronoWarning, 2)
    return sources | Sources({_EXCERPT: excerpt})


@functools.cache
def _without_effects(excerpt: bytes) -> tuple[bytes, list[str]]:
    try:
        statements = ast.parse(excerpt).body
    except (SyntaxError, ValueError):  # importing it will say so
        return excerpt, []
    kept = []
    doubts = []
    for statement in statements:
        calls = {node: _called_name(node) for node in ast.walk(statement) if isinstance(node, ast.Call)}
        defines = isinstance(statement, ast.ClassDef | ast.FunctionDef)
        if not defines and _TRAINING_CALLS.intersection(calls.values()):
            doubts.append("set its variables while it trained, which is not done again")
            continue
        for call, name in calls.items():
            if name in _PARSING_CALLS and not (call.args or call.keywords):
                call.args = [ast.List([], ast.Load())]
                doubts.append("read its command line, for which the defaults stand in")
        kept.append(statement)
    return "\n\n".join(map(ast.unparse, kept)).encode() if doubts else excerpt, doubts


def _called_name(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


# Run folders and configs.


def upgrade_copies(copies: dict[str, Sources], run: Path) -> dict[str, Sources]:
    """Each role had its own excerpt of a script. One that holds another stands for both."""
    excerpts = [copy.files[_EXCERPT] for copy in copies.values() if _EXCERPT in copy.files]

    def widest(own: bytes) -> bytes:
        statements = set(own.strip().split(b"\n\n"))
        return max((one for one in excerpts if statements <= set(one.strip().split(b"\n\n"))), key=len)

    return {
        role: _made_safe(copy | Sources({_EXCERPT: widest(copy.files[_EXCERPT])}), run)
        if _EXCERPT in copy.files
        else copy
        for role, copy in copies.items()
    }


def upgrade_config(values: Mapping[str, Any]) -> Fields:
    """A constructor's own keywords stood under a key of their own."""
    upgraded: Fields = {}
    for key, value in values.items():
        outer, dot, inner = str(key).partition(".")
        if outer.lower() != "algorithm_kwargs" or not (dot or isinstance(value, Mapping | None)):
            upgraded[key] = value
        else:
            upgraded |= {inner: value} if dot else value or {}
    return upgraded


#: Keys whose defaults have changed the method, with the values that keep to it in a run from before them.
LATER_KEYS: Fields = {"random_starts": 0.0, "random_plies": None, "symmetries": False, "actors": 0}


def upgrade_run(manifest: Fields, values: Fields) -> Fields:
    """A run's config, with the names that lead to the copies in `code/`. `manifest` is its `run.json`."""
    values = dict(values)
    for role, stored in manifest.get("code", {}).items():
        code = _CarriedCode(**stored | {"files": dict.fromkeys(stored["files"], "")})
        if values.get(role) is not None:
            values[role] = CODE_PREFIX * (role == "game") + _name_of(code)
    return values


def pinned_at_first(name: str, manifest: Fields, split_run: Callable[[str], Any]) -> list[str]:
    """For a run that kept no names: what an opponent's `name` meant when the run began."""
    parsed = parse_name(name)
    inner = innermost(parsed)
    if inner.text.lower() == "champion":
        return [renamed(parsed, "champion-v1")]
    run = None if inner.prefix else split_run(inner.text)
    if not (run and run[0].steps() and manifest["starts"]) or run[1].lower() not in ("last", "all"):
        return [name]
    folder, which = run
    began = datetime.datetime.fromisoformat(manifest["starts"][0]["time"]).timestamp() + 1
    steps = [step for step in folder.steps() if folder.checkpoint(step).stat().st_mtime <= began]
    steps = steps or folder.steps()
    if which.lower() == "last":
        return [renamed(parsed, f"{folder.path}@{steps[-1]}")]
    return [f"{parsed.text[: -len(which)]}{step}" for step in steps]


# Resume files.


def state_of_format_1(header: Fields, arrays: dict[str, Array], fresh: Fields, as_tensor: Any) -> Fields:
    """The state of format 2. Format 1 held only what every model has, so the rest is as in a `fresh` one."""

    def section(name: str) -> dict[str, Array]:
        prefix = f"{name}/"
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    def tensors(name: str) -> Fields:
        return {key: as_tensor(array) for key, array in section(name).items()}

    weights = sorted({int(PurePosixPath(key).parts[0]) for key in section("optimizer")})
    moments = {weight: tensors(f"optimizer/{weight}") for weight in weights}
    members = {
        int(number): {"step": step, "points": points, "games": games, "weights": section(f"league/{number}")}
        for number, (step, points, games) in header["league"]["members"].items()
    }
    counters = {
        "num_timesteps": header["checkpoint"]["step"],
        "rollouts": header["rollouts"],
        "_n_updates": header["updates"],
        "seconds": header["seconds"],
    }
    optimizer = fresh["optimizers"]["optimizer"]
    return fresh | {
        "policy": tensors("weights"),
        "optimizer": optimizer["state"] | {"state": moments},
        "added_weights": optimizer["added_weights"],
        "games": section("games"),
        "league": {"next_id": header["league"]["next_id"], "members": members},
        "counters": counters,
    }


def state_of_format_2(state: Fields, config: Mapping[str, Any]) -> Fields:
    """Today's state. Format 2 had one optimiser, and AlphaZero and the NNUE each kept a buffer of its own."""

    def with_buffers(own: Fields) -> Fields:
        own = dict(own)
        buffers = {}
        if "simulations" in config and "buffer_size" in config and "buffer" in own:
            buffers["buffer"] = dict(zip(("states", "policies", "values"), own.pop("buffer"), strict=True))
        elif "opening_squares" in config and "positions" in own:
            buffers["buffer"] = {"positions": own.pop("positions"), "targets": own.pop("targets")}
        return own | {"buffers": buffers}

    state = with_buffers(state)
    state["other_learners"] = [with_buffers(own) for own in state["other_learners"]]
    optimizer = {"state": state.pop("optimizer"), "added_weights": state.pop("added_weights")}
    for group in optimizer["state"]["param_groups"]:
        if not group["lr"]:  # before the first update, that meant the scheduled rate
            group.setdefault("own_lr", None)
    return state | {"optimizers": {"optimizer": optimizer}}
