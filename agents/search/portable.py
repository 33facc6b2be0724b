"""The searches' kernels as WebAssembly modules export them, for the JavaScript in a bundle to drive."""

from typing import Any

import numpy as np

from ...envs import Game
from ...envs.layout import STATE_DTYPE
from ...runtime.compile.wasm.entries import ANY_LENGTH, Entries, Entry, Pointer
from .alphabeta.searcher import compiled_for
from .alphabeta.transpositions import ENTRY
from .alphabeta.workspace import FOUND, work_type
from .mcts import tree


def alphabeta_entries(game: Game) -> Entries:
    node, search_batch, _ = compiled_for(game)
    memory = Pointer(work_type(game, node), 1), Pointer(ENTRY, "entries"), Pointer(np.int16, ANY_LENGTH)
    return {
        "search": Entry(search_batch, (*memory, Pointer(STATE_DTYPE, 1, game.width), Pointer(FOUND, 1), int))
    }


def tree_entries(_: Game) -> Entries:
    """The same for every game, and for one tree at a time."""

    def rows(dtype: Any, *shape: int | str) -> Pointer:
        return Pointer(dtype, ANY_LENGTH, *shape)

    tables = Pointer(tree.TREE, 1), rows(tree.NODE), rows(tree.EDGE), rows(tree.BRANCH)
    states = rows(STATE_DTYPE, "width")
    index = Pointer(np.int32, "places")
    constants = rows(np.float32, 3)
    simulations = Pointer(np.int32, "simulations", tree.MAX_DEPTH)
    numbers = rows(np.int64)
    legal = rows(np.int16, "slots"), rows(np.int16), rows(np.float32, "slots"), rows(np.float32), numbers
    after = Pointer(np.int64, "results"), rows(np.float64), states
    by_slot = [Pointer(dtype, 1, ANY_LENGTH) for dtype in (np.int64, float, float, np.int64, float)]
    parameters: dict[str, tuple[Any, ...]] = {
        "plant": (states, index, Pointer(STATE_DTYPE, 1, "width")),
        "open": (int, int, constants, Pointer(STATE_DTYPE, "nodes", "width"), *legal),
        "allow": (int, float, int, Pointer(np.int64, 1)),
        "select": (
            constants,
            float,
            Pointer(np.int64, "simulations"),
            Pointer(np.int64, 0),
            simulations,
            numbers,
        ),
        "list_untried": (states, simulations, numbers, numbers, states, numbers),
        "branch": (states, index, int, int, bool, numbers, *after),
        "back_up": (bool, simulations, numbers),
        "read_roots": tuple(by_slot),
    }
    kernels: dict[str, Any] = vars(tree) | {"open": tree.open_nodes, "branch": tree.add_branches}
    return {name: Entry(kernels[name], (tables, *own)) for name, own in parameters.items()}


def offsets(record: np.dtype[Any]) -> dict[str, int]:
    """Where each field of a record starts, and the `size` of the whole, in bytes."""
    return {name: field[1] for name, field in (record.fields or {}).items()} | {"size": record.itemsize}
