"""Chess's kernels as a WebAssembly module exports them."""

from ...runtime.compile.kernels import kernel
from ..compiled.diceless import diceless_entries
from ..compiled.portable import Portable
from ..layout import Array
from . import rules
from .actions import MAX_LEGAL
from .bitboards import checkers, read_boards
from .legal import list_moves
from .state import MOVE_NUMBER, WIDTH


@kernel
def judge(flags: Array, state: Array) -> None:
    rules.judge(state)


@kernel
def in_check(flags: Array, state: Array) -> bool:
    return checkers(read_boards(state)) != 0


@kernel
def reopen(flags: Array, state: Array) -> None:
    rules.reopen(state)


PORTABLE = Portable(
    diceless_entries(
        list_moves, rules.play, WIDTH, MAX_LEGAL, judge=(judge,), in_check=(in_check,), reopen=(reopen,)
    ),
    any_rules=True,
    columns={"fullmove_number": MOVE_NUMBER},
)
