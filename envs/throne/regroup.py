"""Regrouping: a side's pieces go back to their home squares."""

from ...runtime.compile.kernels import kernel
from ..layout import EMPTY, NO_SQUARE, SQUARES, Array
from ..pieces import oriented, owns
from .state import HOME, HOME_SQUARES


@kernel
def regroup(before: Array, side: int, state: Array) -> None:
    """Write the board of `before`, after `side` has regrouped, into `state`."""
    lifted = 0  # a bit for each square
    for square in range(SQUARES):
        if owns(side, before[square]) and HOME[square] != before[square]:
            lifted |= 1 << square
    # A stranded piece stays where it is. That may be another's home, so everyone starts again.
    while True:
        stranded = _send_home(before, side, lifted, state)
        if stranded == NO_SQUARE:
            return
        lifted &= ~(1 << stranded)


@kernel
def _send_home(before: Array, side: int, lifted: int, state: Array) -> int:
    """Returns the square of the first piece that finds no home, or NO_SQUARE."""
    for square in range(SQUARES):
        state[square] = EMPTY if lifted >> square & 1 else before[square]
    for place in range(SQUARES):
        square = oriented(int(side), place)  # uncompiled, an int16 would overflow the shift
        if lifted >> square & 1:
            home = _nearest_home(state, side, before[square], square & 7)
            if home == NO_SQUARE:
                return square
            state[home] = before[square]
    return NO_SQUARE


@kernel
def _nearest_home(state: Array, side: int, code: int, file: int) -> int:
    nearest = NO_SQUARE
    least = 8
    for place in range(HOME_SQUARES):  # from file a, which therefore wins ties
        square = oriented(side, place)
        gap = abs((square & 7) - file)
        if HOME[square] == code and state[square] == EMPTY and gap < least:
            nearest = square
            least = gap
    return nearest
