"""Positions to train from. Weak players seldom mate from the real start, so their games teach nothing."""

from collections.abc import Callable

import numpy as np

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, ENDING, MIRROR, NO_SQUARE, PLAYER, SQUARES, STATE_DTYPE, Array
from ..pieces import KINDS
from .actions import MAX_LEGAL
from .bitboards import checkers, other_side, read_boards
from .greedy import choose
from .legal import list_moves
from .rules import judge, play
from .state import CHECKMATE, EN_PASSANT, KING, LETTERS, MOVE_NUMBER, PAWN, WIDTH
from .value import CENTRALITY, lead

ENDGAME_SHARE = 0.5
FINISH_SHARE = 0.5
ENDING_PIECES = 3  # at most, beside the kings
DEFENDERS_SHARE = 0.2  # of them
MAX_PLIES = 60  # of random play before a middlegame, and of scripted play toward a mate

# What stands beside the kings, with the winning side in capitals.
_ARMIES = "Q R QQ QR RR QRR QB QN RB RN QP RP PP PPP Qp Rp QRp RRpp QRn QRb QQr QPPpp RRPpp"
_ARMY_CODES = np.array([[LETTERS.index(letter) for letter in army.ljust(5, ".")] for army in _ARMIES.split()])
_CORNERED = 0.4**CENTRALITY / (0.4**CENTRALITY).sum()  # 85% on an edge, and 38% in a corner
_OTHER_COLOUR = np.array([LETTERS.index(letter) for letter in LETTERS.swapcase()], STATE_DTYPE)


def draw_starts(start: Array, count: int, rng: np.random.Generator) -> Array:
    """Won endgames and lopsided middlegames, of which some are played on until just before the mate."""
    endgames = rng.random(count) < ENDGAME_SHARE
    states = np.empty((count, WIDTH), STATE_DTYPE)
    states[endgames] = _playable(lambda n: _endgames(n, rng), int(endgames.sum()), rng)
    states[~endgames] = _playable(lambda n: _middlegames(start, n, rng), int((~endgames).sum()), rng)
    finishes = rng.random(count) < FINISH_SHARE
    states[finishes] = _finishes(states[finishes], rng)
    return states


def draw_endings(count: int, rng: np.random.Generator) -> Array:
    """The kings and a few pieces of any kinds, on random squares. No knowledge of their worth goes in."""
    return _playable(lambda n: _random_endings(n, rng), count, rng)


def _random_endings(count: int, rng: np.random.Generator) -> Array:
    sizes = rng.integers(1, ENDING_PIECES, count, endpoint=True)
    kinds = rng.integers(PAWN, KING, (count, ENDING_PIECES))
    codes = kinds + KINDS * (rng.random(kinds.shape) < DEFENDERS_SHARE)
    return _placed(np.where(np.arange(ENDING_PIECES) < sizes[:, None], codes, EMPTY), rng)


def _finishes(states: Array, rng: np.random.Generator) -> Array:
    """Half of these have a mate in one, a quarter are a move earlier, and so on."""
    plies_left = 2 * rng.geometric(0.5, len(states)) - 1
    noise = rng.random((MAX_PLIES, MAX_LEGAL), np.float32)
    trail = np.empty((MAX_PLIES + 1, WIDTH), STATE_DTYPE)
    work = np.empty((2, WIDTH), STATE_DTYPE)
    _approach_mate(states, plies_left, noise, trail, np.empty((2, MAX_LEGAL), np.int16), work)
    return states


def _playable(draw_boards: Callable[[int], Array], count: int, rng: np.random.Generator) -> Array:
    """Unfinished, valid states from boards on which White is ahead, with half of them mirrored."""
    found = np.empty((0, WIDTH), STATE_DTYPE)
    while missing := count - len(found):
        boards = draw_boards(missing + missing // 4 + 2)
        mirrored = rng.random(len(boards)) < 0.5
        boards[mirrored] = _OTHER_COLOUR[boards[mirrored][:, np.arange(SQUARES) ^ MIRROR]]
        states = np.zeros((len(boards), WIDTH), STATE_DTYPE)
        states[:, :SQUARES] = boards
        states[:, PLAYER] = rng.integers(2, size=len(boards))
        states[:, EN_PASSANT] = NO_SQUARE
        states[:, MOVE_NUMBER] = 1
        playable = np.empty(len(states), np.bool_)
        _judge_batch(states, playable)
        found = np.concatenate([found, states[playable][:missing]])
    return found


def _endgames(count: int, rng: np.random.Generator) -> Array:
    return _placed(_ARMY_CODES[rng.integers(len(_ARMY_CODES), size=count)], rng)


def _placed(armies: Array, rng: np.random.Generator) -> Array:
    """Boards with each row's pieces and the kings, of which Black's is most often on an edge."""
    count = len(armies)
    boards = np.zeros((count, SQUARES), STATE_DTYPE)
    rows = np.arange(count)
    for codes in armies.T:
        margin = np.where((codes == PAWN) | (codes == KINDS + PAWN), 8, 0)
        squares = rng.integers(margin, SQUARES - margin)
        boards[rows, squares] = np.where(codes == EMPTY, boards[rows, squares], codes)
    cornered = rng.choice(SQUARES, count, p=_CORNERED)
    boards[rows, cornered] = KINDS + KING
    boards[rows, (cornered + rng.integers(1, SQUARES, count)) % SQUARES] = KING
    return boards


def _middlegames(start: Array, count: int, rng: np.random.Generator) -> Array:
    """Random play, after which White loses a few pieces and Black many."""
    states = np.tile(start, (count, 1))
    plies = rng.integers(MAX_PLIES, size=count)
    choices = rng.random((count, MAX_PLIES))
    _wander(states, plies, choices, np.empty(MAX_LEGAL, np.int16), np.empty(WIDTH, STATE_DTYPE))
    boards = states[:, :SQUARES]
    white_keeps = rng.uniform(0.5, 1, (count, 1))
    keeps = np.where(boards > KINDS, white_keeps * rng.uniform(0, 0.8, (count, 1)), white_keeps)
    kings = (boards == KING) | (boards == KINDS + KING)
    return boards * (kings | (rng.random(boards.shape) < keeps))


@kernel
def _wander(states: Array, plies: Array, choices: Array, moves: Array, after: Array) -> None:
    for row in range(len(states)):
        state = states[row]
        for ply in range(plies[row]):
            if state[ENDING]:
                break
            play(state, moves[int(choices[row, ply] * list_moves(state, moves))], after)
            _copy(after, state)


@kernel
def _approach_mate(
    states: Array, plies_left: Array, noise: Array, trail: Array, lists: Array, work: Array
) -> None:
    """Lets `greedy` play for whoever leads and chance for the other, then steps back from the mate."""
    actions = lists[0]
    moves = lists[1]
    for row in range(len(states)):
        _copy(states[row], trail[0])
        for ply in range(MAX_PLIES):
            state = trail[ply]
            after = trail[ply + 1]
            count = list_moves(state, actions)
            if lead(state, read_boards(state)) > 0:
                play(state, choose(state, actions, count, noise[ply], moves, work), after)
            else:
                play(state, actions[int(noise[ply, row % MAX_LEGAL] * count)], after)
            if after[ENDING] == CHECKMATE:
                _copy(trail[max(ply + 1 - plies_left[row], 0)], states[row])
            if after[ENDING]:
                break


@kernel
def _copy(state: Array, copy: Array) -> None:
    for column in range(WIDTH):
        copy[column] = state[column]


@kernel
def _judge_batch(states: Array, playable: Array) -> None:
    for row in range(len(states)):
        boards = judge(states[row])
        playable[row] = not states[row, ENDING] and not checkers(other_side(boards))
