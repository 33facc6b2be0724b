"""The relational network's inputs: which rows of its tables each piece and each action looks up.

`piece_features` and `action_features` use only indexing and arithmetic, so the same lines run on single
numbers inside the kernels below, and on whole tensors in torch.
"""

from typing import Any, NamedTuple

import numpy as np

from ...envs import Game
from ...envs.layout import NO_SQUARE, Array
from ...runtime.compile.kernels import kernel

PIECE_FEATURES = 2
ACTION_FEATURES = 13
SOURCE_FEATURES = 5  # the first of those, which all actions from one square share

# The (ranks, files) to the four neighbours that an action sees of its source, and to the four of its target.
_AROUND_SQUARES = 2 * ((1, 0), (-1, 0), (0, 1), (0, -1))
# Where a stone is placed, source and target are one cell, and between them see all six.
_AROUND_HEXAGONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1))


class Tables(NamedTuple):
    """Lookup tables for one game.

    Where the sides have different goals, the network always looks from White's side, so that what it
    learns of a position serves both. `frame` is 1 where the decider's view must be turned round for that.
    One more square than the board's stands for nowhere: beyond the edge, or where an absent piece is.
    """

    codes: Any  # [frame, the view's code] -> the network's code; the last code stands for nowhere
    squares: Any  # [frame, the view's square] -> the network's square
    sources: Any  # [frame, action] -> square
    targets: Any  # [frame, action] -> square
    kinds: Any  # [action]
    offsets: Any  # [focus square, square]
    neighbours: Any  # [square, direction]
    every_offset: Any  # only its length counts: one for each offset, and a last for those of nowhere


def build_tables(game: Game) -> Tables:
    planes = game.encoding.piece_table.astype(np.int64)
    codes = np.tile(np.arange(len(game.encoding.pieces) + 2), (2, 1))
    codes[1, planes[1]] = planes[0]
    grid = game.encoding.grid
    nowhere = grid.size
    squares = np.column_stack([game.encoding.squares, [nowhere] * 2])
    ranks, files = np.divmod(np.arange(grid.size), grid.stride)
    ups = ranks - ranks[:, None] + grid.frame[0] - 1
    rights = files - files[:, None] + grid.frame[1] - 1
    offsets = np.pad((2 * grid.stride - 1) * ups + rights, (0, 1))
    offsets[nowhere] = offsets[:, nowhere] = offsets.max() + 1
    directions = _AROUND_HEXAGONS if grid.hexagonal else _AROUND_SQUARES
    neighbours = np.full((grid.size + 1, len(directions)), nowhere)
    for direction, (up, right) in enumerate(directions):
        inside = np.isin(ranks + up, range(grid.ranks)) & np.isin(files + right, range(grid.files))
        neighbours[:nowhere, direction] = np.where(
            inside, grid.stride * (ranks + up) + files + right, nowhere
        )
    actions = game.actions  # NO_SQUARE is -1, which picks nowhere from the end of `squares`
    sources = squares[:, actions.sources]
    targets = squares[:, actions.targets]
    tables = (
        codes,
        squares,
        sources,
        targets,
        actions.kinds,
        offsets,
        neighbours,
        np.arange(offsets.max() + 1),
    )
    # Unsigned, so that numba need not test what they hold for being a negative index.
    return Tables(*(np.ascontiguousarray(table, np.uint32) for table in tables))


def count_piece_rows(tables: Tables, marks: int) -> int:
    squares = len(tables.offsets) - 1
    return (tables.codes.shape[1] - 2) * (squares + len(tables.every_offset)) + marks * squares


def count_action_rows(tables: Tables) -> int:
    codes = tables.codes.shape[1]
    kinds = int(tables.kinds.max()) + 1
    block = 2 * len(tables.every_offset) + len(tables.offsets) + 8 * codes
    return codes * block + 2 * len(tables.kinds) + kinds * codes * codes


@kernel
def piece_features(tables: Tables, code: Any, square: Any, focus: Any) -> tuple[Any, Any]:
    """A piece's rows: where it is on the board, and where it is as seen from the focus piece."""
    squares = tables.offsets.shape[0] - 1
    first = (code - 1) * (squares + tables.every_offset.shape[0])
    return first + square, first + squares + tables.offsets[focus, square]


@kernel
def action_features(
    tables: Tables, boards: Any, row: Any, frame: Any, focus: Any, action: Any
) -> tuple[Any, ...]:
    codes = tables.codes.shape[1]
    actions = tables.kinds.shape[0]
    cells = tables.offsets.shape[0]
    offsets = tables.every_offset.shape[0]
    source = tables.sources[frame, action]
    target = tables.targets[frame, action]
    mover = boards[row, source]
    victim = boards[row, target]
    # Each kind of moving piece has a block of rows to itself.
    block = 2 * offsets + cells + 8 * codes
    own = mover * block
    near = own + 2 * offsets + cells
    return (
        own + tables.offsets[focus, source],
        near + boards[row, tables.neighbours[source, 0]],
        near + boards[row, tables.neighbours[source, 1]] + codes,
        near + boards[row, tables.neighbours[source, 2]] + 2 * codes,
        near + boards[row, tables.neighbours[source, 3]] + 3 * codes,
        near + boards[row, tables.neighbours[target, 4]] + 4 * codes,
        near + boards[row, tables.neighbours[target, 5]] + 5 * codes,
        near + boards[row, tables.neighbours[target, 6]] + 6 * codes,
        near + boards[row, tables.neighbours[target, 7]] + 7 * codes,
        own + offsets + tables.offsets[focus, target],
        own + 2 * offsets + target,
        codes * block + frame * actions + action,
        codes * block + 2 * actions + (tables.kinds[action] * codes + mover) * codes + victim,
    )


@kernel
def read_boards(
    tables: Tables, pieces: Array, frames: Array, focus_code: int, boards: Array, foci: Array
) -> None:
    """Turn views into the network's boards, and find the focus piece on each."""
    nowhere = pieces.shape[1]
    for row in range(len(pieces)):
        frame = frames[row]
        foci[row] = nowhere
        for square in range(nowhere):
            boards[row, square] = tables.codes[frame, pieces[row, tables.squares[frame, square]]]
            if boards[row, square] == focus_code:
                foci[row] = square
        boards[row, nowhere] = tables.codes.shape[1] - 1


@kernel
def place_by_frame(scalars: Array, frames: Array, inputs: Array) -> None:
    """Each frame has a stretch of the first layer's inputs to itself."""
    width = scalars.shape[1]
    for row in range(len(scalars)):
        for column in range(width):
            inputs[row, frames[row] * width + column] = scalars[row, column]


@kernel
def list_pieces(
    tables: Tables, boards: Array, marks: Array, frames: Array, foci: Array, ids: Array, counts: Array
) -> None:
    squares = boards.shape[1] - 1
    first_mark = (tables.codes.shape[1] - 2) * (squares + len(tables.every_offset))
    for row in range(len(boards)):
        count = 0
        for square in range(squares):  # an empty square's rows are written over, which spares a branch
            ids[row, count], ids[row, count + 1] = piece_features(
                tables, boards[row, square], square, foci[row]
            )
            count += PIECE_FEATURES * (boards[row, square] != 0)
        for mark in range(marks.shape[1]):
            if marks[row, mark] != NO_SQUARE:
                ids[row, count] = first_mark + mark * squares + tables.squares[frames[row], marks[row, mark]]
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
        frame = np.uint64(frames[row])
        focus = np.uint64(foci[row])
        last = boards.shape[1]
        for slot in range(counts[row]):
            action = np.uint64(actions[row, slot])
            features = action_features(tables, boards, np.uint64(row), frame, focus, action)
            for feature in range(ACTION_FEATURES):
                ids[pair, feature] = features[feature]
            source = tables.sources[frame, action]
            fresh[pair] = source != last
            last = source
            pair += np.uint64(1)
