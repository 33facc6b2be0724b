"""The relational network's inputs: which rows of its tables each piece and each action looks up.

`piece_features` and `action_features` use only indexing and arithmetic, so the same lines run on single
numbers inside the kernels below, and on whole tensors in torch.
"""

from typing import Any, NamedTuple

import numpy as np

from ...envs import Game
from ...envs.layout import NO_SQUARE, SQUARES, Array
from ...runtime.compile.kernels import kernel

NOWHERE = SQUARES  # a 65th square: beyond the edge, or where an absent piece is
CELLS = SQUARES + 1
OFFSETS = 15 * 15 + 1  # from one square to another, or to or from nowhere
PIECE_FEATURES = 2
ACTION_FEATURES = 13
SOURCE_FEATURES = 5  # the first of those, which all actions from one square share


class Tables(NamedTuple):
    """Lookup tables for one game.

    Where the sides have different goals, the network always looks from White's side, so that what it
    learns of a position serves both. `frame` is 1 where the decider's view must be turned round for that.
    """

    codes: Any  # [frame, the view's code] -> the network's code; the last code stands for nowhere
    squares: Any  # [frame, the view's square] -> the network's square
    sources: Any  # [frame, action] -> square
    targets: Any  # [frame, action] -> square
    kinds: Any  # [action]
    offsets: Any  # [focus square, square]
    neighbours: Any  # [square, direction]


def build_tables(game: Game) -> Tables:
    planes = game.encoding.piece_table.astype(np.int64)
    codes = np.tile(np.arange(len(game.encoding.pieces) + 2), (2, 1))
    codes[1, planes[1]] = planes[0]
    squares = np.column_stack([game.encoding.squares, [NOWHERE] * 2])
    ranks, files = np.divmod(np.arange(SQUARES), 8)
    offsets = np.full((CELLS, CELLS), OFFSETS - 1)
    offsets[:SQUARES, :SQUARES] = 15 * (ranks - ranks[:, None] + 7) + files - files[:, None] + 7
    neighbours, (height, width) = np.full((CELLS, 4), NOWHERE), game.encoding.board
    for direction, (up, right) in enumerate(((1, 0), (-1, 0), (0, 1), (0, -1))):
        inside = np.isin(ranks + up, range(height)) & np.isin(files + right, range(width))
        neighbours[:SQUARES, direction] = np.where(inside, np.arange(SQUARES) + 8 * up + right, NOWHERE)
    actions = game.actions  # NO_SQUARE is -1, which picks NOWHERE from the end of `squares`
    sources, targets = squares[:, actions.sources], squares[:, actions.targets]
    tables = codes, squares, sources, targets, actions.kinds, offsets, neighbours
    # Unsigned, so that numba need not test what they hold for being a negative index.
    return Tables(*(np.ascontiguousarray(table, np.uint32) for table in tables))


def count_piece_rows(tables: Tables, marks: int) -> int:
    return (tables.codes.shape[1] - 2) * (SQUARES + OFFSETS) + marks * SQUARES


def count_action_rows(tables: Tables) -> int:
    codes, kinds = tables.codes.shape[1], int(tables.kinds.max()) + 1
    return codes * (2 * OFFSETS + CELLS + 8 * codes) + 2 * len(tables.kinds) + kinds * codes * codes


@kernel
def piece_features(tables: Tables, code: Any, square: Any, focus: Any) -> tuple[Any, Any]:
    """A piece's rows: where it is on the board, and where it is as seen from the focus piece."""
    first = (code - 1) * (SQUARES + OFFSETS)
    return first + square, first + SQUARES + tables.offsets[focus, square]


@kernel
def action_features(
    tables: Tables, boards: Any, row: Any, frame: Any, focus: Any, action: Any
) -> tuple[Any, ...]:
    codes, actions = tables.codes.shape[1], tables.kinds.shape[0]
    source, target = tables.sources[frame, action], tables.targets[frame, action]
    mover, victim = boards[row, source], boards[row, target]
    # Each kind of moving piece has a block of rows to itself.
    block = 2 * OFFSETS + CELLS + 8 * codes
    own = mover * block
    near = own + 2 * OFFSETS + CELLS
    return (
        own + tables.offsets[focus, source],
        near + boards[row, tables.neighbours[source, 0]],
        near + boards[row, tables.neighbours[source, 1]] + codes,
        near + boards[row, tables.neighbours[source, 2]] + 2 * codes,
        near + boards[row, tables.neighbours[source, 3]] + 3 * codes,
        near + boards[row, tables.neighbours[target, 0]] + 4 * codes,
        near + boards[row, tables.neighbours[target, 1]] + 5 * codes,
        near + boards[row, tables.neighbours[target, 2]] + 6 * codes,
        near + boards[row, tables.neighbours[target, 3]] + 7 * codes,
        own + OFFSETS + tables.offsets[focus, target],
        own + 2 * OFFSETS + target,
        codes * block + frame * actions + action,
        codes * block + 2 * actions + (tables.kinds[action] * codes + mover) * codes + victim,
    )


@kernel
def read_boards(
    tables: Tables, pieces: Array, frames: Array, focus_code: int, boards: Array, foci: Array
) -> None:
    """Turn views into the network's boards, and find the focus piece on each."""
    for row in range(len(pieces)):
        frame, foci[row] = frames[row], NOWHERE
        for square in range(SQUARES):
            boards[row, square] = tables.codes[frame, pieces[row, tables.squares[frame, square]]]
            if boards[row, square] == focus_code:
                foci[row] = square
        boards[row, NOWHERE] = tables.codes.shape[1] - 1


@kernel
def list_pieces(
    tables: Tables, boards: Array, marks: Array, frames: Array, foci: Array, ids: Array, counts: Array
) -> None:
    first_mark = (tables.codes.shape[1] - 2) * (SQUARES + OFFSETS)
    for row in range(len(boards)):
        count = 0
        for square in range(SQUARES):  # an empty square's rows are written over, which spares a branch
            ids[row, count], ids[row, count + 1] = piece_features(
                tables, boards[row, square], square, foci[row]
            )
            count += PIECE_FEATURES * (boards[row, square] != 0)
        for mark in range(marks.shape[1]):
            if marks[row, mark] != NO_SQUARE:
                ids[row, count] = first_mark + mark * SQUARES + tables.squares[frames[row], marks[row, mark]]
                count += 1
        counts[row] = count


@kernel
def list_actions(
    tables: Tables,
    boards: Array,
    frames: Array,
    foci: Array,
    actions: Array,
    counts: Array,
    ids: Array,
    fresh: Array,
) -> None:
    """Each legal action's rows, and in `fresh` whether its source differs from that of the one before."""
    pair = np.uint64(0)
    for row in range(len(boards)):
        frame, focus, last = np.uint64(frames[row]), np.uint64(foci[row]), CELLS
        for slot in range(counts[row]):
            action = np.uint64(actions[row, slot])
            features = action_features(tables, boards, np.uint64(row), frame, focus, action)
            for feature in range(ACTION_FEATURES):
                ids[pair, feature] = features[feature]
            fresh[pair], last = tables.sources[frame, action] != last, tables.sources[frame, action]
            pair += np.uint64(1)
