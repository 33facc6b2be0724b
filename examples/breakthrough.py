"""Breakthrough, as a game that plugs into Trono. Its rules are plain numpy, with kernels for search.

A pawn steps forward, straight or diagonally, and captures diagonally. A side wins by reaching the
far rank, or by capturing every enemy pawn.

    trono train smoke game=py:examples/breakthrough.py:Breakthrough --out checkpoints/breakthrough
    trono rate checkpoints/breakthrough greedy random --game py:examples/breakthrough.py:Breakthrough
"""

from typing import ClassVar

import numpy as np

from trono.envs.authoring import (
    EMPTY,
    ENDING,
    HEADER,
    MIRROR,
    PLAYER,
    RESULT,
    SQUARE_NAMES,
    SQUARES,
    STATE_DTYPE,
    WHITE,
    Action,
    ActionTable,
    Encoding,
    Game,
    InputError,
    Kernels,
    Legal,
    Option,
    Piece,
    Symmetry,
    format_board,
    kernel,
    parse_board,
)

WHITE_PAWN = 1
BLACK_PAWN = 2


def move(source, target):
    """Squares are as the mover sees them, so one index is a2a3 for White and a7a6 for Black."""
    names = tuple(SQUARE_NAMES[source ^ mirror] + SQUARE_NAMES[target ^ mirror] for mirror in (0, MIRROR))
    return Action(names, "move", source, target)


MOVES = ActionTable(
    [move(s, s + 8 + step) for s in range(56) for step in (-1, 0, 1) if 0 <= s % 8 + step < 8]
)
DIAGONAL = MOVES.targets - MOVES.sources != 8


def judge(states):
    """Ends the games that are won."""
    boards = states[:, :SQUARES]
    white_won = (boards[:, -8:] == WHITE_PAWN).any(1) | ~(boards == BLACK_PAWN).any(1)
    black_won = (boards[:, :8] == BLACK_PAWN).any(1) | ~(boards == WHITE_PAWN).any(1)
    states[:, ENDING] = white_won | black_won  # 1 + the ending's place in `endings`
    states[:, RESULT] = white_won.astype(int) - black_won
    return states


# Optional: the same rules for one state at a time, which alpha-beta search and `trono train nnue` need.
SOURCES = MOVES.sources
TARGETS = MOVES.targets
FIRST_MOVE = np.searchsorted(SOURCES, np.arange(SQUARES + 1))  # by source


@kernel
def list_moves(state, actions):
    count = 0
    own = WHITE_PAWN + state[PLAYER]
    mirror = MIRROR * state[PLAYER]
    for source in range(SQUARES):
        if state[source ^ mirror] == own:
            for action in range(FIRST_MOVE[source], FIRST_MOVE[source + 1]):
                target = state[TARGETS[action] ^ mirror]
                if target == EMPTY or (DIAGONAL[action] and target != own):
                    actions[count] = action
                    count += 1
    return count


@kernel
def play(state, action):
    side = state[PLAYER]
    enemies = 0
    state[SOURCES[action] ^ MIRROR * side] = EMPTY
    state[TARGETS[action] ^ MIRROR * side] = WHITE_PAWN + side
    state[PLAYER] = 1 - side
    for square in range(SQUARES):
        enemies += state[square] == BLACK_PAWN - side
    if TARGETS[action] >= 56 or not enemies:
        state[ENDING] = 1
        state[RESULT] = 1 - 2 * side


@kernel
def is_capture(state, action):
    """A step to the last rank is as urgent."""
    return TARGETS[action] >= 56 or state[TARGETS[action] ^ MIRROR * state[PLAYER]] != EMPTY


class Breakthrough(Game):
    name = "breakthrough"
    options: ClassVar = {"ranks": Option(1, (1, 2))}  # of pawns, for each side
    width = HEADER  # the board and the shared columns are all that this game needs
    piece_letters = ".Pp"
    endings = ("breakthrough",)
    actions = MOVES
    max_legal = 16 * 3
    encoding = Encoding(
        pieces=[Piece("own_pawn", (WHITE_PAWN, BLACK_PAWN)), Piece("enemy_pawn", (BLACK_PAWN, WHITE_PAWN))]
    )
    symmetries = (Symmetry("left to right", np.fliplr),)

    def start_state(self):
        state = np.zeros(self.width, STATE_DTYPE)
        pawns = np.arange(16 - 8 * self.rules["ranks"], 16)
        state[pawns] = WHITE_PAWN
        state[pawns ^ MIRROR] = BLACK_PAWN
        return state

    def parse_state(self, text):
        fields = text.split()
        if len(fields) != 2 or fields[1] not in ("w", "b"):
            raise InputError("it should be a board as in FEN, then w or b")
        if max(map(fields[0].count, "Pp")) > 16:
            raise InputError("a side has more than 16 pawns")
        state = np.zeros(self.width, STATE_DTYPE)
        state[:SQUARES] = parse_board(fields[0], self.piece_letters)
        state[PLAYER] = "wb".index(fields[1])
        return judge(state[None])[0]

    def format_state(self, state):
        return f"{format_board(state.tolist(), self.piece_letters)} {'wb'[state[PLAYER]]}"

    def _legal(self, states, actions, counts):
        side = states[:, [PLAYER]]
        boards = np.where(side == WHITE, states[:, :SQUARES], states[:, np.arange(SQUARES) ^ MIRROR])
        own = WHITE_PAWN + side
        sources = boards[:, MOVES.sources]
        targets = boards[:, MOVES.targets]
        allowed = (sources == own) & np.where(DIAGONAL, targets != own, targets == EMPTY)
        legal = Legal.from_mask(allowed & (states[:, [ENDING]] == 0))
        actions[:, : legal.actions.shape[1]], counts[:] = legal

    def _apply(self, states, actions, dice):
        after = states.copy()
        rows = np.arange(len(states))
        side = states[:, PLAYER]
        after[rows, MOVES.sources[actions] ^ MIRROR * side] = EMPTY
        after[rows, MOVES.targets[actions] ^ MIRROR * side] = WHITE_PAWN + side
        after[:, PLAYER] = 1 - side
        return judge(after)

    def kernels(self):
        return Kernels(list_moves, play, is_capture)

    def _heuristic(self, states):
        """Optional. With it, `greedy` captures when it can, and search has something to go by."""
        boards = states[:, :SQUARES]
        return (((boards == WHITE_PAWN).sum(1) - (boards == BLACK_PAWN).sum(1)) / 16).astype(np.float32)
