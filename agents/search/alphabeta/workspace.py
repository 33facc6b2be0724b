"""The scores of alpha-beta, and a thread's memory: one record, so that a call passes one pointer."""

from typing import Any

import numpy as np

from ....envs import Game
from ....envs.compiled.nodes import MAX_PAST
from ....networks.cpu.accumulators import LAYOUT, SUMS
from .parameters import METHODS, Margins

MAX_PLY = 127
MATE = 32_000  # less the plies that it takes
WON = MATE - 1000  # any score from here on is a mate
INFINITE = MATE + 1
UNKNOWN = MATE + 2

HISTORY_PLACES = 1 << 19
CORRECTION_PLACES = 1 << 16
MOST_TRIED = 32  # moves of one position whose history falls when a later one cuts off


def _record(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(fields), align=True)


#: One search of a batch.
FOUND = _record(
    ("salt", np.int64),  # decides its noise; the rest is its answer
    ("action", np.int64),
    ("score", np.int64),
    ("depth", np.int64),
    ("nodes", np.int64),
    ("quiet", np.bool_),  # the position is not in check, and the best move is no capture
)


def frame_type(game: Game, node: np.dtype[Any]) -> np.dtype[Any]:
    """One ply of the line that is being searched."""
    return _record(
        ("is_pv", np.bool_),
        ("was_pv", np.bool_),  # now, or in a search that the table remembers
        ("cut_node", np.bool_),  # some move is expected to reach beta
        ("improving", np.bool_),
        ("summed", np.bool_),  # `sums` are those of `node`
        ("raw_eval", np.int64),  # the network's score
        ("static_eval", np.int64),  # that, corrected and faded
        ("estimate", np.int64),  # that, as the table's score bounds it
        ("action", np.int64),  # the move being tried
        ("excluded", np.int64),  # one that a test of singularity leaves out
        ("cutoffs", np.int64),  # at this ply, since the position two plies up was entered
        # What the transposition table holds.
        ("table_move", np.int64),
        ("table_score", np.int64),
        ("table_depth", np.int64),
        ("table_bound", np.int64),
        # Where the histories are of moves that follow the last move, and the side's own last.
        ("after_last", np.int64),
        ("after_own", np.int64),
        # The move picker.
        ("stage", np.int64),
        ("skips_quiets", np.bool_),
        ("is_quiet", np.bool_),  # of the move that it gave last
        ("history", np.int64),  # of that move
        ("cursor", np.int64),
        ("listed", np.int64),
        ("bad_captures", np.int64),
        ("pv_length", np.int64),
        ("sums", SUMS),
        ("node", node),
        ("tried", np.int16, (MOST_TRIED,)),
        ("moves", np.int64, (game.max_legal,)),
        ("pv", np.int16, (MAX_PLY + 1,)),
    )


def work_type(game: Game, node: np.dtype[Any]) -> np.dtype[Any]:
    return _record(
        # What the caller sets.
        ("limit", np.int64),  # of nodes; another thread may lower it
        ("enough", np.int64),  # no depth starts after so many nodes
        ("noise", np.int64),
        ("forgets_table", np.bool_),  # at the start of each search
        ("forgets_history", np.bool_),
        ("restricted", np.bool_),  # the root has only the `allowed` moves
        ("uses", _record(*((method, np.bool_) for method in METHODS))),
        ("margins", _record(*((name, np.int64) for name in Margins._fields))),
        # The state of the search.
        ("done", np.bool_),
        ("verifying", np.bool_),  # a null move's cutoff
        ("salt", np.int64),
        ("age", np.int64),  # counts searches
        ("nodes", np.int64),
        ("depth", np.int64),  # the last that was finished
        ("selective_depth", np.int64),
        ("score", np.int64),
        ("best_share", np.int64),  # the per cent of that depth's nodes that the best move took
        ("pv_length", np.int64),
        # The addresses of the arrays that are not part of this record.
        ("table", np.int64),
        ("table_mask", np.int64),
        ("rows", np.int64),
        ("rows_length", np.int64),
        ("history_mask", np.int64),
        ("net", LAYOUT),
        ("frames", frame_type(game, node), (MAX_PLY + 3,)),
        ("keys", np.int64, (MAX_PAST + MAX_PLY + 2,)),  # of the game so far, and then of the line
        ("pv", np.int16, (MAX_PLY + 1,)),
        ("actions", np.int16, (game.max_legal,)),
        ("history", np.int16, (HISTORY_PLACES,)),
        ("corrections", np.int16, (CORRECTION_PLACES,)),
        ("allowed", np.uint8, (len(game.actions),)),
    )
