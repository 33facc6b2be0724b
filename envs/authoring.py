"""All that the author of a new game needs, in one place. `docs/adding-a-game.md` explains it."""

from ..runtime.compile.kernels import kernel
from ..runtime.errors import InputError
from .actions import Action, ActionTable, Legal
from .compiled.nodes import Kernels
from .contract import Transitions
from .encoding import Count, Encoding, Flag, Mark, Piece
from .game import Game
from .grid import Grid, format_board, parse_board
from .layout import (
    BLACK,
    EMPTY,
    ENDING,
    HEADER,
    MIRROR,
    NO_SQUARE,
    PLAYER,
    RESULT,
    SQUARE_NAMES,
    SQUARES,
    STATE_DTYPE,
    WHITE,
)
from .options import Option
from .presentation import PlainColumn
from .registry import register_game
from .symmetry import Symmetry

__all__ = [
    "BLACK",
    "EMPTY",
    "ENDING",
    "HEADER",
    "MIRROR",
    "NO_SQUARE",
    "PLAYER",
    "RESULT",
    "SQUARES",
    "SQUARE_NAMES",
    "STATE_DTYPE",
    "WHITE",
    "Action",
    "ActionTable",
    "Count",
    "Encoding",
    "Flag",
    "Game",
    "Grid",
    "InputError",
    "Kernels",
    "Legal",
    "Mark",
    "Option",
    "Piece",
    "PlainColumn",
    "Symmetry",
    "Transitions",
    "format_board",
    "kernel",
    "parse_board",
    "register_game",
]
