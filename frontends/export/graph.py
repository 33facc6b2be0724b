"""The ONNX graph: the game's encoder, the network, and the masking."""

import contextlib
import copy
import gc
import itertools
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ...agents.external.bundle_inputs import counter_columns, model_inputs
from ...envs import Game
from ...envs.layout import Array
from ...networks.cpu.sparse import ILLEGAL_LOGIT
from ...networks.encoder import Encoder
from ...networks.running import shortcut
from ...runtime.errors import InputError, import_extra

# onnxruntime-web rejects versions that Python's onnx would choose, so both are pinned, and low.
IR_VERSION = 8
OPSET = 18


class Masked(nn.Module):
    """From an observation and a mask to probabilities and a value."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).float().cpu()
        self.by_action = shortcut(network, "forward_actions") is not None

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        allowed = mask.bool()
        if self.by_action:  # scoring only the legal actions is many times less work
            # Some builds of ONNX Runtime fail on an empty list, so the first action is always scored.
            rows, actions = (allowed | (torch.arange(mask.shape[1]) == 0)).nonzero().unbind(1)
            scores, value, *_ = self.network.forward_actions(observation, rows, actions)  # type: ignore[operator]
            logits = torch.full(mask.shape, ILLEGAL_LOGIT).index_put((rows, actions), scores)
        else:
            logits, value, *_ = self.network(observation)
        logits = torch.where(allowed, logits, ILLEGAL_LOGIT)
        return logits.softmax(1) * allowed, value.reshape(mask.shape[0])


class Player(nn.Module):
    """The same from the plain state."""

    def __init__(self, game: Game, network: nn.Module) -> None:
        super().__init__()
        self.encoder = Encoder(game)
        self.masked = Masked(network)
        counters = counter_columns(game)
        grid = game.encoding.grid
        self.defaults = torch.tensor([[c.default for c in counters if c.default is not None]]).int()
        # Each state column's place among the inputs. One that is no input is never read.
        self.places = (torch.arange(game.width) - grid.first).clamp(0, grid.size)
        self.places[[counter.column for counter in counters]] = grid.size + torch.arange(len(counters))

    def forward(self, board: Tensor, counters: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        # The defaults stand in for counters that were left out, and else fall off the end.
        spare = [self.defaults.expand(board.shape[0], -1)] if self.defaults.numel() else []
        states = torch.cat([board, counters, *spare], 1).index_select(1, self.places)
        return self.masked(self.encoder(states), mask)


def build_model(game: Game, network: nn.Module) -> bytes:
    """The content of one ONNX file, weights included."""
    counters = counter_columns(game)
    states = game.start_states(3)  # a batch of 1 would become a constant
    columns = [counter.column for counter in counters]
    inputs = model_inputs(game, ["board", "counters", "mask"], states, game.legal(states), columns)
    required = sum(counter.default is None for counter in counters)
    least_widths = {"counters": required} if required < len(counters) else {}
    return to_onnx(Player(game, network), inputs, type(network).__name__, least_widths)


def to_onnx(
    player: nn.Module, inputs: dict[str, Array], network_name: str, least_widths: dict[str, int] | None = None
) -> bytes:
    """`inputs` are examples. Those in `least_widths` may be given with fewer columns."""
    onnx = import_extra("onnx", "export")
    import_extra("onnxscript", "export")
    batch = torch.export.Dim("batch")
    shapes = {name: {0: batch} for name in inputs}
    for name, least in (least_widths or {}).items():
        shapes[name][1] = torch.export.Dim(name, min=least)
    try:
        with _quiet():
            program = torch.onnx.export(
                player.eval(),
                tuple(map(torch.from_numpy, inputs.values())),
                input_names=list(inputs),
                output_names=["probabilities", "value"],
                dynamic_shapes=tuple(shapes.values()),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot turn {network_name} into ONNX: {cause}") from error
    assert program
    model: Any = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    parts = graph.node, graph.input, graph.output, graph.initializer, graph.value_info
    for part in itertools.chain((model, graph), *parts):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's remarks are about its own insides, and the result is checked anyway."""
    usual = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    gc.disable()  # tracing makes millions of objects, and each sweep over them frees next to nothing
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(usual)
        gc.enable()
