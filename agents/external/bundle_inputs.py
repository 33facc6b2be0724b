"""What an exported model takes: piece codes and a row of counters, or another library's observation."""

from collections.abc import Sequence

import numpy as np

from ...envs import Game, Legal
from ...envs.adapters.stored_planes import StoredPlanes
from ...envs.layout import PLAYER, Array
from ...envs.presentation import PlainColumn

_PLAYER = PlainColumn("player", PLAYER, "who decides now: 0 for White, 1 for Black")


def counter_columns(game: Game) -> list[PlainColumn]:
    """The counters in their order: the player first, and those with a default last."""
    if isinstance(game.encoding, StoredPlanes):
        return []
    named = [_PLAYER, *game.plain_columns]
    grid = game.encoding.grid
    unnamed = game.encoding.columns - {counter.column for counter in named}
    others = sorted(column for column in unnamed if not grid.first <= column < grid.first + grid.size)
    numbered = [PlainColumn(f"column_{n}", n, f"column {n} of the game's state") for n in others]
    return sorted([*named, *numbered], key=lambda counter: counter.default is not None)


def model_inputs(
    game: Game, names: Sequence[str], states: Array, legal: Legal, counters: Sequence[int] = ()
) -> dict[str, Array]:
    """The inputs of these `names`. `counters` are the columns of that input."""
    inputs = {"mask": legal.mask(len(game.actions))}
    if isinstance(game.encoding, StoredPlanes):
        inputs["observation"] = game.encoding.own(states)
        inputs["player"] = states[:, PLAYER].astype(np.int32)
    else:
        inputs["board"] = game.encoding.grid.board(states).astype(np.int32)
        inputs["counters"] = states.take(counters, axis=1).astype(np.int32)
    return {name: inputs[name] for name in names}
