"""Connect Four: a smaller board, which Black must not see mirrored, since discs fall the same way for both.

trono train smoke game=py:examples/connect_four.py:ConnectFour --out checkpoints/connect_four
"""

import numpy as np

from trono.envs.authoring import (
    EMPTY,
    ENDING,
    HEADER,
    PLAYER,
    RESULT,
    SQUARES,
    STATE_DTYPE,
    Action,
    ActionTable,
    Encoding,
    Game,
    InputError,
    Legal,
    Piece,
    Symmetry,
    format_board,
    parse_board,
)

BOARD = RANKS, FILES = 6, 7
WHITE_DISC = 1
BLACK_DISC = 2
FOUR, FULL = 1, 2  # 1 + the ending's place in `endings`
GRID = 8 * np.arange(RANKS)[:, None] + np.arange(FILES)  # a square is 8 * rank + file on any board
STEPS = np.array([[1], [7], [8], [9]], np.uint64)  # to a line's next square. The eighth file stays empty


def has_four(states, disc):
    """On bitboards, which have a bit for each square."""
    discs = np.packbits(states[:, :SQUARES] == disc, axis=1, bitorder="little").view("<u8")[:, 0]
    pairs = discs & (discs >> STEPS)
    return (pairs & (pairs >> 2 * STEPS)).any(0)


def judge(states):
    white = has_four(states, WHITE_DISC)
    black = has_four(states, BLACK_DISC)
    states[:, ENDING] = np.where(white | black, FOUR, FULL * states[:, GRID[-1]].all(1))
    states[:, RESULT] = white.astype(int) - black
    return states


class ConnectFour(Game):
    name = "connect_four"
    width = HEADER
    piece_letters = ".Xo"
    endings = ("four", "full")
    actions = ActionTable([Action((file, file), "drop") for file in "abcdefg"])
    max_legal = FILES
    encoding = Encoding(
        pieces=[Piece("own", (WHITE_DISC, BLACK_DISC)), Piece("enemy", (BLACK_DISC, WHITE_DISC))],
        board=BOARD,
        mirror=False,
    )
    symmetries = (Symmetry("left to right", np.fliplr, actions=range(FILES)[::-1]),)

    def start_state(self):
        return np.zeros(self.width, STATE_DTYPE)

    def parse_state(self, text):
        fields = text.split()
        if len(fields) != 2 or fields[1] not in ("w", "b"):
            raise InputError("it should be a board as in FEN, then w or b")
        state = self.start_state()
        state[:SQUARES] = parse_board(fields[0], self.piece_letters, BOARD)
        state[PLAYER] = "wb".index(fields[1])
        if state[GRID[1:]][state[GRID[:-1]] == EMPTY].any():
            raise InputError("a disc floats above an empty square")
        return judge(state[None])[0]

    def format_state(self, state):
        return f"{format_board(state.tolist(), self.piece_letters, BOARD)} {'wb'[state[PLAYER]]}"

    def _legal(self, states, actions, counts):
        legal = Legal.from_mask((states[:, GRID[-1]] == EMPTY) & (states[:, [ENDING]] == 0))
        actions[:, : legal.actions.shape[1]], counts[:] = legal

    def _apply(self, states, actions, dice):
        after = states.copy()
        rows = np.arange(len(states))
        heights = np.count_nonzero(states[rows, GRID[:, actions]], axis=0)
        after[rows, GRID[heights, actions]] = WHITE_DISC + states[:, PLAYER]
        after[:, PLAYER] ^= 1
        return judge(after)
