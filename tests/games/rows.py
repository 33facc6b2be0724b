"""Three in a row on a rank: a large board that is not square, with kernels, a mark and a mirror."""

import numpy as np

from trono.envs.authoring import (
    ENDING,
    NO_SQUARE,
    PLAYER,
    RESULT,
    STATE_DTYPE,
    Action,
    ActionTable,
    Encoding,
    Game,
    Grid,
    InputError,
    Kernels,
    Mark,
    Piece,
    PlainColumn,
    format_board,
    kernel,
    parse_board,
)

GRID = Grid(10, 12)
FIRST, SIZE, FILES, LAST = GRID.first, GRID.size, GRID.files, GRID.end
SEEN = np.stack([GRID.squares.ravel(), GRID.squares[::-1].ravel()])  # by side


@kernel
def list_moves(state, actions):
    count = 0
    for action in range(SIZE):
        if not state[FIRST + SEEN[state[PLAYER], action]]:
            actions[count] = action
            count += 1
    return count


@kernel
def play(state, action):
    side = state[PLAYER]
    square = SEEN[side, action]
    state[FIRST + square] = 1 + side
    state[LAST] = square
    state[PLAYER] = 1 - side
    run = empty = 0
    for file in range(FILES):
        run = run + 1 if state[FIRST + square // FILES * FILES + file] == 1 + side else 0
        if run == 3:
            state[ENDING], state[RESULT] = 1, 1 - 2 * side
    for other in range(SIZE):
        empty += state[FIRST + other] == 0
    if not empty:
        state[ENDING] = 1


class Rows(Game):
    name = "rows"
    width = LAST + 1
    piece_letters = ".Xo"
    endings = ("over",)
    actions = ActionTable(
        [Action((GRID.names[own], GRID.names[other]), "place", own, own) for own, other in SEEN.T]
    )
    max_legal = SIZE
    encoding = Encoding(
        pieces=[Piece("own", (1, 2)), Piece("enemy", (2, 1))], marks=[Mark("last", LAST)], board=GRID
    )
    plain_columns = (PlainColumn("last", LAST, "the square of the last stone"),)

    def start_state(self):
        return self.parse_state(f"{'/'.join(['12'] * 10)} w {NO_SQUARE} 0 0")

    def parse_state(self, text):
        board, side, *numbers = text.split()
        if len(numbers) != 3:
            raise InputError("it should be a board, w or b, the last square, the ending and the result")
        state = np.zeros(self.width, STATE_DTYPE)
        GRID.board(state)[:] = parse_board(board, self.piece_letters, GRID)
        state[[PLAYER, LAST, ENDING, RESULT]] = ["wb".index(side), *numbers]
        return state

    def format_state(self, state):
        board = format_board(GRID.board(state).tolist(), self.piece_letters, GRID)
        return f"{board} {'wb'[state[PLAYER]]} {state[LAST]} {state[ENDING]} {state[RESULT]}"

    def _legal(self, states, actions, counts):
        for row in np.flatnonzero(states[:, ENDING] == 0):
            counts[row] = list_moves(states[row], actions[row])

    def _apply(self, states, actions, dice):
        after = states.copy()
        for state, action in zip(after, actions, strict=True):
            play(state, action)
        return after

    def kernels(self):
        return Kernels(list_moves, play)
