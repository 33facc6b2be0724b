"""Throne positions as text, such as `8/8/8/8/8/8/8/8 w 3 - - - 1`."""

import re

import numpy as np

from ...runtime.errors import InputError
from ..grid import format_board, parse_board
from ..layout import (
    BLACK,
    EMPTY,
    ENDING,
    NO_SQUARE,
    SQUARE_NAMES,
    SQUARES,
    STATE_DTYPE,
    WHITE,
    Array,
)
from ..pieces import KINDS
from .rules import judge
from .state import (
    ACTIONS_LEFT,
    ACTIONS_PER_TURN,
    ENTERING,
    GRAVEYARD,
    HOLDING,
    HOME,
    KING,
    LETTERS,
    MOVER,
    RESERVE,
    TURNS_LEFT,
    WIDTH,
    WOUNDED,
    can_be_saved,
)

START = "8/8/8/8/8/8/8/8 w 3 - - - 1"
_SIDE_LETTERS = ("w", "b")
_HOLDING = ("-", "w", "b", "wb")  # by White's flag + 2 * Black's
_LISTING_ORDER = [[LETTERS.index(letter) for letter in letters] for letters in ("KQRBNP", "kqrbnp")]


def format_state(state: Array, max_turns: int) -> str:
    row = state.tolist()
    fields = (
        format_board(row, LETTERS),
        _SIDE_LETTERS[row[MOVER]],
        row[ACTIONS_LEFT],
        list_pieces(row, GRAVEYARD, WHITE) + list_pieces(row, GRAVEYARD, BLACK) or "-",
        _HOLDING[row[HOLDING] + 2 * row[HOLDING + 1]],
        format_pending(row) or "-",
        max_turns + 1 - row[TURNS_LEFT],
    )
    return " ".join(map(str, fields))


def list_pieces(row: list[int], place: int, side: int) -> str:
    """A letter for each of a side's pieces in `GRAVEYARD` or in `RESERVE`."""
    return "".join([LETTERS[code] * row[place + code] for code in _LISTING_ORDER[side]])


def format_pending(row: list[int]) -> str | None:
    if row[ENTERING]:
        return "@" + LETTERS[KINDS * row[MOVER] + row[ENTERING]]
    return None if row[WOUNDED] == NO_SQUARE else "x" + SQUARE_NAMES[row[WOUNDED]]


def parse_state(text: str, rules: Array, max_turns: int, armies: str) -> Array:
    """`armies` has a letter for each piece that a side owns, in that side's case."""
    fields = text.split()
    if len(fields) != 7:
        raise InputError(f"it needs 7 fields, as in {START!r}, and has {len(fields)}")
    board, mover, actions_left, graveyards, holding, pending, turn = fields
    state = np.zeros(WIDTH, STATE_DTYPE)
    state[:SQUARES] = parse_board(board, LETTERS)
    state[MOVER] = _choice("the side whose turn it is", mover, _SIDE_LETTERS)
    state[ACTIONS_LEFT] = _choice("actions left", actions_left, ("0", "1", "2", "3"))
    state[HOLDING + 1], state[HOLDING] = divmod(_choice("holding", holding, _HOLDING), 2)
    state[TURNS_LEFT] = max_turns + 1 - _turn_number(turn, int(state[MOVER]), max_turns)
    _read_pending(state, pending)
    _count_pieces(state, "" if graveyards == "-" else graveyards, armies)
    judge(rules, state)
    if pending != "-":
        _check_pending(state, pending)
    elif state[ACTIONS_LEFT] == 0 and not state[ENDING]:
        raise InputError("actions left can be 0 only with a choice pending or the game over")
    return state


def _choice(field: str, text: str, choices: tuple[str, ...]) -> int:
    if text not in choices:
        raise InputError(f"{field} must be {', '.join(choices[:-1])} or {choices[-1]}, not {text[:20]!r}")
    return choices.index(text)


def _turn_number(text: str, mover: int, max_turns: int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= max_turns + 1:
        raise InputError(f"the turn must be from 1 to {max_turns + 1} (max_turns + 1), not {text[:20]!r}")
    if int(text) % 2 == mover:
        raise InputError(f"turn {text} cannot be {_SIDE_LETTERS[mover]}'s: White has the odd turns")
    return int(text)


def _read_pending(state: Array, text: str) -> None:
    state[WOUNDED] = NO_SQUARE
    if re.fullmatch(r"x[a-h][1-8]", text):
        state[WOUNDED] = SQUARE_NAMES.index(text[1:])
    elif re.fullmatch(f"@[{LETTERS[1:]}]", text):
        side, kind = divmod(LETTERS.index(text[1]) - 1, KINDS)
        if side != state[MOVER]:
            raise InputError(f"the entering piece {text} is not the mover's")
        state[ENTERING] = kind + 1
    elif text != "-":
        raise InputError(f"the pending choice must be -, or like @N or xe7, not {text[:20]!r}")


def _count_pieces(state: Array, graveyards: str, armies: str) -> None:
    strays = set(graveyards) - set(LETTERS[1:])
    if strays:
        raise InputError(f"the graveyards hold {min(strays)!r}, which is no piece")
    board = state[:SQUARES].tolist()
    for code, letter in enumerate(LETTERS[1:], start=1):
        side = (code - 1) // KINDS
        kind = (code - 1) % KINDS + 1
        dead = graveyards.count(letter)
        used = board.count(code) + dead + int(side == state[MOVER] and kind == state[ENTERING])
        owned = armies.count(letter)
        if used > owned:
            raise InputError(f"too many {letter}: there are {used}, and that side has {owned}")
        state[GRAVEYARD + code] = dead
        state[RESERVE + code] = owned - used


def _check_pending(state: Array, text: str) -> None:
    if state[ENDING]:
        raise InputError(f"the choice {text} cannot be pending in a finished game")
    if state[ACTIONS_LEFT] == ACTIONS_PER_TURN:
        raise InputError(f"the choice {text} cannot be pending with three actions left")
    if state[ENTERING]:
        if (state[:SQUARES][LETTERS.index(text[1]) == HOME] == EMPTY).sum() < 2:
            raise InputError(f"the pending choice {text} needs two empty home squares to choose from")
        return
    code = int(state[state[WOUNDED]])
    side = (code - 1) // KINDS
    kind = (code - 1) % KINDS + 1
    if code == EMPTY or kind == KING or side == state[MOVER]:
        found = "no piece" if code == EMPTY else "a king" if kind == KING else "one of the mover's pieces"
        raise InputError(f"the pending choice {text} names a square that holds {found}")
    if not can_be_saved(state, int(state[WOUNDED])):
        raise InputError(f"the pending choice {text} needs a pawn on another square to choose from")
