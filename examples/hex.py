"""Hex: a large board, of hexagons. White joins the bottom to the top, and Black the left to the right.

trono play --game py:examples/hex.py:Hex
"""

import numpy as np
from scipy import ndimage

from trono.envs.authoring import (
    BLACK,
    EMPTY,
    ENDING,
    PLAYER,
    RESULT,
    STATE_DTYPE,
    WHITE,
    Action,
    ActionTable,
    Encoding,
    Game,
    Grid,
    InputError,
    Legal,
    Piece,
    Symmetry,
    format_board,
    parse_board,
)

GRID = Grid(11, 11, hexagonal=True)
CELLS = GRID.squares.ravel()  # by action index
COLUMNS = GRID.columns.ravel()
WHITE_STONE = 1
BLACK_STONE = 2
# A cell's six neighbours, by rank and file. The first axis is the batch, whose boards must not touch.
TOUCHING = np.pad([[[0, 1, 1], [1, 1, 1], [1, 1, 0]]], [(1, 1), (0, 0), (0, 0)])


def joins_ranks(stones):
    """For each board of booleans, whether a chain leads from its first rank to its last."""
    chains, count = ndimage.label(stones, TOUCHING)
    on_first_rank = np.zeros(1 + count, bool)
    on_first_rank[chains[:, 0]] = True
    return (on_first_rank[chains[:, -1]] & stones[:, -1]).any(1)


def judge(states):
    boards = states[:, GRID.columns]
    white = joins_ranks(boards == WHITE_STONE)
    black = joins_ranks(boards.swapaxes(1, 2) == BLACK_STONE)
    states[:, ENDING] = white | black
    states[:, RESULT] = white.astype(int) - black
    return states


class Hex(Game):
    name = "hex"
    width = GRID.end
    piece_letters = ".Xo"
    endings = ("connection",)
    actions = ActionTable([Action((GRID.names[cell],) * 2, "place", cell, cell) for cell in CELLS])
    max_legal = len(CELLS)
    encoding = Encoding(
        pieces=[Piece("own", (WHITE_STONE, BLACK_STONE)), Piece("enemy", (BLACK_STONE, WHITE_STONE))],
        board=GRID,
        symmetric=False,  # the sides join different edges
    )
    symmetries = (Symmetry("half turn", np.flip),)

    def start_state(self):
        return np.zeros(self.width, STATE_DTYPE)

    def parse_state(self, text):
        fields = text.split()
        if len(fields) != 2 or fields[1] not in ("w", "b"):
            raise InputError("it should be a board as in FEN, then w or b")
        state = self.start_state()
        GRID.board(state)[:] = parse_board(fields[0], self.piece_letters, GRID)
        state[PLAYER] = WHITE if fields[1] == "w" else BLACK
        return judge(state[None])[0]

    def format_state(self, state):
        return f"{format_board(GRID.board(state).tolist(), self.piece_letters, GRID)} {'wb'[state[PLAYER]]}"

    def describe(self, state):
        return {"White joins": "bottom and top", "Black joins": "left and right"}

    def _legal(self, states, actions, counts):
        legal = Legal.from_mask((states[:, COLUMNS] == EMPTY) & (states[:, [ENDING]] == 0))
        actions[:, : legal.actions.shape[1]], counts[:] = legal

    def _apply(self, states, actions, dice):
        after = states.copy()
        after[np.arange(len(states)), COLUMNS[actions]] = WHITE_STONE + states[:, PLAYER]
        after[:, PLAYER] ^= 1
        return judge(after)
