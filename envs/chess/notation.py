"""Chess positions as FEN."""

import contextlib
import re

import numpy as np

from ...runtime.errors import InputError
from ..grid import format_board, parse_board
from ..layout import (
    EMPTY,
    NO_SQUARE,
    PLAYER,
    SIDES,
    SQUARE_NAMES,
    SQUARES,
    STATE_DTYPE,
    WHITE,
    Array,
)
from ..pieces import KINDS
from .bitboards import checkers, other_side
from .rules import judge
from .state import (
    CAPTURED,
    CASTLING,
    CASTLING_LETTERS,
    CLOCK,
    EN_PASSANT,
    HISTORY,
    KING,
    KING_FROM,
    LETTERS,
    MAX_COUNT,
    MOVE_NUMBER,
    PAWN,
    QUEEN,
    ROOK,
    ROOK_FROM,
    WIDTH,
    WINGS,
    unpack_move,
)

START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
_SIDE_LETTERS = ("w", "b")
_SHREDDER_RIGHTS = str.maketrans("HAha", CASTLING_LETTERS, "-")  # which names each rook's file


def format_state(state: Array) -> str:
    row = state[:HISTORY].tolist()
    # A row that has been edited may have lost a rook, and kept its right.
    rights = [right for right in range(4) if row[CASTLING + right] and _may_castle(row, right)]
    fields = (
        format_board(row, LETTERS),
        _SIDE_LETTERS[row[PLAYER]],
        "".join([CASTLING_LETTERS[right] for right in rights]) or "-",
        "-" if row[EN_PASSANT] == NO_SQUARE else SQUARE_NAMES[row[EN_PASSANT]],
        row[CLOCK],
        row[MOVE_NUMBER],
    )
    return " ".join(map(str, fields))


def list_captured(row: list[int], side: int) -> str:
    """A letter for each piece that a side has lost, from the queen down."""
    kinds = range(QUEEN, EMPTY, -1)
    return "".join([LETTERS[KINDS * side + kind] * row[CAPTURED + QUEEN * side + kind] for kind in kinds])


def opening_to_fen(line: str) -> str:
    """The FEN on a line of FEN or EPD. Of EPD's operations, only the two counters matter."""
    head, _, tail = re.sub(r'"[^"]*"', "", line.lstrip("\ufeff")).partition(";")
    words = head.split()
    fields = words[:4]
    rest = words[4:]
    if rest and not rest[0][0].isalpha():
        counters = rest[:2]
    else:
        operations = {
            part[0]: " ".join(part[1:]) for part in (rest, *map(str.split, tail.split(";"))) if part
        }
        counters = [operations.get("hmvc", "0"), operations.get("fmvn", "1")] if len(fields) == 4 else []
    for place, count in enumerate(counters):
        if re.fullmatch("[0-9]{1,18}", count):  # some programs count moves from 0
            counters[place] = str(min(max(int(count), place), MAX_COUNT))
    if len(fields) == 4:
        with contextlib.suppress(InputError):  # `parse_state` will say what is wrong with the board
            fields = _tidy(*fields)
    return " ".join(fields + counters)


def _tidy(text: str, side: str, castling: str, en_passant: str) -> list[str]:
    """Board editors leave castling rights and en passant squares that the board rules out."""
    board = parse_board(text.removesuffix("/"), LETTERS)
    claimed = set(castling.translate(_SHREDDER_RIGHTS))
    kept = [letter for right, letter in enumerate(CASTLING_LETTERS) if _may_castle(board, right)]
    stale = "".join(sorted(claimed.difference(kept)))
    # In Chess960 both kings castle from between two rooks elsewhere. That must not pass for chess.
    chess960 = re.fullmatch("[KQ]+[kq]+", stale) and re.fullmatch(
        "[^/]*r[^/]*k[^/]*r.*R[^/]*K[^/]*R[^/]*", text
    )
    if claimed <= set(CASTLING_LETTERS) and not chess960:
        castling = "".join([letter for letter in kept if letter in claimed]) or "-"
    if en_passant in SQUARE_NAMES and not _was_passed(board, side == "w", SQUARE_NAMES.index(en_passant)):
        en_passant = "-"
    return [format_board(board, LETTERS), side, castling, en_passant]


def rewind(state: Array) -> tuple[str, list[str]]:
    """The FEN at which a state's history starts, and the moves since."""
    state = state.copy()
    moves = []
    for entry in np.trim_zeros(state[HISTORY:], "b").tolist():
        _, source, target = unpack_move(entry)
        moves.append(SQUARE_NAMES[source] + SQUARE_NAMES[target])
        state[source] = state[target]
        state[target] = EMPTY
        state[MOVE_NUMBER] -= state[PLAYER] == WHITE
        state[CLOCK] -= 1
        state[PLAYER] ^= 1
    return format_state(state), moves[::-1]


def parse_state(text: str) -> Array:
    """Reads a FEN, whose two counters may be left out together."""
    fields = text.split()
    if len(fields) not in (4, 6):
        raise InputError(f"a FEN needs 6 fields, or its first 4, and this has {len(fields)}")
    board, side, castling, en_passant, clock, move_number = (*fields, "0", "1")[:6]
    state = np.zeros(WIDTH, STATE_DTYPE)
    state[:SQUARES] = _read_board(board)
    if side not in _SIDE_LETTERS:
        raise InputError(f"the side to move must be w or b, not {side[:20]!r}")
    state[PLAYER] = _SIDE_LETTERS.index(side)
    _read_castling(state, castling)
    state[EN_PASSANT] = _read_en_passant(state, en_passant)
    state[CLOCK] = _read_count("the halfmove clock", clock, 0)
    state[MOVE_NUMBER] = _read_count("the fullmove number", move_number, 1)
    boards = judge(state)
    for colour, name in enumerate(SIDES):
        if state[CAPTURED + QUEEN * colour + PAWN] < 0:
            raise InputError(f"the board has more than 8 {name} pawns and promoted pieces")
    if checkers(other_side(boards)):
        waiting = SIDES[1 - state[PLAYER]]
        raise InputError(f"the side to move is {side}, but the board has the {waiting} king in check")
    return state


def _read_board(text: str) -> list[int]:
    board = parse_board(text, LETTERS)
    digits = re.search("[0-9]{2}", text)
    if digits:
        raise InputError(f"the board has two digits in a row: {digits[0]}")
    for side, name in enumerate(SIDES):
        kings = board.count(KINDS * side + KING)
        if kings != 1:
            raise InputError(f"the board needs one {name} king, and has {kings}")
    for square in (*range(8), *range(SQUARES - 8, SQUARES)):
        if board[square] in (PAWN, KINDS + PAWN):
            raise InputError(f"the board has a pawn on {SQUARE_NAMES[square]}, where none can stand")
    return board


def _read_castling(state: Array, text: str) -> None:
    if text == "-":
        return
    if not set(text) <= set(CASTLING_LETTERS) or len(set(text)) < len(text):
        raise InputError(f"the castling rights must be -, or some of {CASTLING_LETTERS}, not {text[:20]!r}")
    for right in map(CASTLING_LETTERS.index, text):
        side = right // WINGS
        king = KING_FROM[right]
        rook = ROOK_FROM[right]
        if not _may_castle(state, right):
            raise InputError(
                f"the castling right {CASTLING_LETTERS[right]} needs the {SIDES[side]} king on "
                f"{SQUARE_NAMES[king]} and its rook on {SQUARE_NAMES[rook]}"
            )
        state[CASTLING + right] = 1


def _read_en_passant(state: Array, text: str) -> int:
    if text == "-":
        return NO_SQUARE
    rank = "6" if state[PLAYER] == WHITE else "3"
    if not re.fullmatch(f"[a-h]{rank}", text):
        raise InputError(f"the en passant square must be -, or on rank {rank}, not {text[:20]!r}")
    if not _was_passed(state, state[PLAYER] == WHITE, square := SQUARE_NAMES.index(text)):
        raise InputError(f"the en passant square is {text}, which no pawn has just passed")
    return square


def _may_castle(board: Array | list[int], right: int) -> bool:
    own = KINDS * (right // WINGS)
    return bool(board[KING_FROM[right]] == own + KING and board[ROOK_FROM[right]] == own + ROOK)


def _was_passed(board: Array | list[int], white_moves: bool, square: int) -> bool:
    rank, forward, victim = (5, 8, KINDS + PAWN) if white_moves else (2, -8, PAWN)
    return square // 8 == rank and [board[square + step] for step in (-forward, 0, forward)] == [
        victim,
        EMPTY,
        EMPTY,
    ]


def _read_count(field: str, text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not least <= int(text) <= MAX_COUNT:
        raise InputError(f"{field} must be a whole number from {least} to {MAX_COUNT}, not {text[:20]!r}")
    return int(text)
