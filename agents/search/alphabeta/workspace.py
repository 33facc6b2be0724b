"""The scores of alpha-beta, and its memory: one record, so that a call passes one pointer."""

from typing import Any

import numpy as np

from ....envs import Game
from ....envs.compiled.nodes import MAX_PAST
from ....networks.cpu.accumulators import LAYOUT, SUMS

MAX_PLY = 127
MATE = 32_000  # less the plies that it takes
WON = MATE - 1000  # any score from here on is a mate
INFINITE, UNKNOWN = MATE + 1, MATE + 2

# Moves are tried by rank: the table's, captures that do not lose, quiet moves by history, the rest.
TABLE_RANK, CAPTURE_RANK, QUIET_RANK = 1 << 24, 1 << 20, 1 << 16  # no history reaches the last

REPLIES, CORRECTIONS = 1 << 18, 1 << 15  # places in the hashed tables

#: What is added to plain iterative deepening. Each can be switched off, to measure what it is worth.
METHODS = (
    "quiescence",
    "table",
    "capture_order",
    "exchanges",
    "history",
    "null_window",
    "aspiration",
    "null_move",
    "reverse_futility",
    "futility",
    "late_move_pruning",
    "reductions",
    "extensions",
    "corrections",
)


def _record(numbers: str, flags: str, *others: Any) -> np.dtype[Any]:
    fields = [(name, np.int64) for name in numbers.split()] + [(name, np.bool_) for name in flags.split()]
    return np.dtype([*fields, *others], align=True)


#: One search of a batch. `salt` decides its noise, and the rest is its answer.
#: It is `quiet` if the position is not in check, and the best move is no capture.
FOUND = _record("salt action score depth nodes", "quiet")


def work_type(game: Game, node: np.dtype[Any]) -> np.dtype[Any]:
    # A frame is one ply of the line being searched. `raw` is the network's score, `static` that after
    # correcting and fading, and `estimate` that as the table bounds it. `hint` is the table's move, `action`
    # the one being tried, and `excluded` one that must not be. It `cuts` if some move should reach beta.
    frame = _record(
        "raw static estimate hint action excluded answering continuing length",
        "principal cuts improving summed",
        ("node", node),
        ("sums", SUMS),
        ("moves", np.int64, (game.max_legal,)),
        ("line", np.int16, (MAX_PLY + 1,)),
    )
    # The search stops at `limit` nodes, which another thread may lower, and starts no depth after `enough`.
    return _record(
        "limit enough noise salt age mask nodes depth score length",
        "done forgets restricted",
        ("uses", _record("", " ".join(METHODS))),
        ("net", LAYOUT),
        ("frames", frame, (MAX_PLY + 3,)),
        ("keys", np.int64, (MAX_PAST + MAX_PLY + 2,)),  # of the game so far, and then of the line
        ("line", np.int16, (MAX_PLY + 1,)),
        ("actions", np.int16, (game.max_legal,)),
        ("history", np.int16, (2 * len(game.actions),)),  # by action and side
        ("replies", np.int16, (REPLIES,)),  # the same, by an earlier move too
        ("corrections", np.int16, (CORRECTIONS,)),
        ("allowed", np.uint8, (len(game.actions),)),  # at the root, if that is `restricted`
    )
