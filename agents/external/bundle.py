"""An exported bundle as a player. It runs on ONNX Runtime, and never imports torch."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pydantic

from ...envs import Game, Legal
from ...envs.layout import FULL_BOARD, Array
from ...runtime.errors import InputError, TronoError, import_extra
from ...runtime.text import read_text
from ..policy import PolicyAgent
from ..storage.checkpoint import PlayerHeader, parse_header
from . import BUNDLE_MANIFEST
from .bundle_inputs import counter_columns, model_inputs

MODEL_FILE = "model.onnx"
NETWORK_FILE = "network.safetensors"  # a checkpoint, in a bundle that searches by alpha-beta
FIRST_FILES = [
    "README.md",
    "bot.d.mts",
    "bot.mjs",
    BUNDLE_MANIFEST,
    MODEL_FILE,
    "position.mjs",
    "vectors.json",
]
MAX_MANIFEST_BYTES = 16 << 20
MAX_MODEL_BYTES = 2 << 30  # protobuf's own limit
MAX_BATCH = 512  # rows in one run, which bounds the memory that dense masks take

# ONNX Runtime otherwise stores a device id and sends usage reports. It reads this once, as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Counter(pydantic.BaseModel):
    name: str
    meaning: str
    default: int | None = None
    column: int | None = None  # in a state


class Port(pydantic.BaseModel):
    """An input or an output of the model."""

    type: str
    shape: list[int | str]
    meaning: str


class ModelFile(pydantic.BaseModel):
    file: str
    sha256: str
    ir_version: int
    opset: int


class Source(pydantic.BaseModel):
    """Where the weights came from."""

    agent: str
    fingerprint: str
    network: str
    step: int | None
    versions: dict[str, str]


class Wasm(pydantic.BaseModel):
    """What a program needs to call the rules."""

    file: str
    width: int
    max_legal: int
    max_dice: int
    flags: list[int]
    start: list[int]
    endings: list[str]


class Manifest(PlayerHeader):
    kind: str = "bundle"
    format: int = 1
    protocol: str  # the word that greets an engine for this game
    source: Source
    model: ModelFile
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    sampling: str
    board: tuple[int, int] = FULL_BOARD  # ranks and files
    piece_letters: str
    counters: list[Counter]
    num_actions: int
    actions: dict[str, dict[str, int]]  # by side, and then by name
    wasm: Wasm | None = None
    search: str | None = None  # "tree" or "alphabeta", in a bundle that holds rules
    files: list[str] = FIRST_FILES  # which were a bundle's own before it listed them
    digests: dict[str, str] | None = None  # of `files` as written, by which an export knows an edited one


class Model:
    """An ONNX Runtime session that can be pickled."""

    def __init__(self, content: bytes) -> None:
        runtime = import_extra("onnxruntime", "export")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the batches are small, and idle threads would spin
        options.log_severity_level = 4  # failures are raised as well
        self.content = content
        self.session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Model, (self.content,)


class BundleAgent(PolicyAgent):
    def __init__(self, game: Game, model: Model, columns: list[int], seed: int | None = 0) -> None:
        super().__init__(game, seed)
        self.model = model
        self.columns = columns
        self.inputs = [port.name for port in model.session.get_inputs()]

    def evaluate(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        observations, masks = self.check_batch(observations, masks)
        legal = Legal.from_mask(masks)
        probabilities, values = self.evaluate_states(self.game.states_showing(observations), legal)
        return legal.spread(probabilities, masks.shape[1]), values

    def evaluate_states(self, states: Array, legal: Legal) -> tuple[Array, Array]:
        states = self.game.check_states(states)
        probabilities = np.empty(legal.actions.shape, np.float32)
        values = np.empty(len(states), np.float32)
        for start in range(0, len(states), MAX_BATCH):
            rows = slice(start, start + MAX_BATCH)
            part = Legal(legal.actions[rows], legal.counts[rows])
            inputs = model_inputs(self.game, self.inputs, states[rows], part, self.columns)
            dense, values[rows] = self.model.session.run(["probabilities", "value"], inputs)
            probabilities[rows] = dense[np.arange(len(dense))[:, None], part.actions] * (part.actions >= 0)
        return self.check_outputs(probabilities, values, legal.counts)


def read_manifest(path: Path) -> Manifest:
    file = path / BUNDLE_MANIFEST
    return parse_header(read_text(file, MAX_MANIFEST_BYTES), Manifest, file)


def home_game(path: Path) -> Game:
    """The game and rules that the bundle was exported for. Damage shows here, long before any loading."""
    manifest = read_manifest(path)
    game = manifest.load_game(path)
    _read_model(path / MODEL_FILE, manifest)
    return game


def load(path: Path, game: Game, seed: int | None) -> PolicyAgent:
    manifest = read_manifest(path)
    file = path / MODEL_FILE
    content = _read_model(file, manifest)
    columns = {counter.name: counter.column for counter in counter_columns(game)}
    names = [counter.name for counter in manifest.counters]
    if sorted(names) != sorted(columns):
        raise InputError(f"the counters in {path / BUNDLE_MANIFEST} are not those of {game.name}")
    try:
        agent = BundleAgent(game, Model(content), [columns[name] for name in names], seed)
        agent.values(game.start_states(1))
    except TronoError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise InputError(f"ONNX Runtime cannot play {game.name} with {file}: {error}") from error
    agent.fingerprint = f"bundle:{manifest.model.sha256[:24]}"
    agent.step = manifest.source.step
    return agent


def _read_model(file: Path, manifest: Manifest) -> bytes:
    try:
        if file.stat().st_size > MAX_MODEL_BYTES or not file.is_file():
            raise InputError(f"{file} must be a plain file of at most {MAX_MODEL_BYTES:,} bytes")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if hashlib.sha256(content).hexdigest() != manifest.model.sha256:
        raise InputError(f"{file} is damaged, or is not the model that its manifest describes")
    return content
