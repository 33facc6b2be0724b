"""A position as text."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, Protocol

from ..contract import GameContract
from ..grid import FILE_NAMES, SQUARE_NAME
from ..layout import DIE_FACES, Array


class Position(Protocol):
    """What is drawn of a `trono.envs.Position`, which in turn draws itself with this package."""

    @property
    def game(self) -> GameContract: ...
    @property
    def state(self) -> Array: ...
    @property
    def player(self) -> str: ...
    @property
    def outcome(self) -> Any: ...
    def piece_at(self, square: str) -> str | None: ...


def render_text(position: Position, last_action: str | None = None, dice: Sequence[int] = ()) -> str:
    """The board in plain ASCII, with the rest of the state beside it.

    `last_action` names the action that led here, and `dice` are those that it rolled.
    """
    notes = [headline(position)]
    if last_action:
        verb = "rolled" if position.game.die_faces == DIE_FACES else "drew"
        chance = f" ({verb} {', '.join(map(str, dice))})" if dice else ""
        notes.append(f"Last action: {last_action}{chance}")
    details = position.game.describe(position.state)
    for label, text in details.items():
        notes += text.splitlines() if "\n" in text else [f"{label}: {text}"]
    if not position.game.encoding.grid.ranks:
        return "\n".join(notes)
    board = _board_lines(position, named_squares(last_action))
    rows = itertools.zip_longest(board, notes, fillvalue="")
    return "\n".join(f"{left:{max(map(len, board)) + 3}}{right}".rstrip() for left, right in rows)


def _board_lines(position: Position, touched: list[str]) -> list[str]:
    grid = position.game.encoding.grid
    marked = position.game.marked_squares
    digits = len(str(grid.ranks))
    gap = " " * grid.hexagonal  # so that half a cell is a whole number of characters
    lines = []
    for rank in reversed(range(grid.ranks)):
        squares = [grid.names[square] for square in grid.squares[rank]]
        shown = {name: position.piece_at(name) or ("*" if name in marked else ".") for name in squares}
        cells = gap.join(
            f"[{letter}]" if name in touched else f" {letter} " for name, letter in shown.items()
        )
        number = f"{rank + 1:{digits}}"
        lines.append(f"{'  ' * rank}{number}  {cells}" if grid.hexagonal else f"{number} |{cells}|")
    files = " " * (digits + 3) + f"  {gap}".join(FILE_NAMES[: grid.files])
    edge = " " * digits + " +" + "---" * grid.files + "+"
    return [*lines, files] if grid.hexagonal else [edge, *lines, edge, files]


def headline(position: Position) -> str:
    """Who is to play, or how the game ended."""
    outcome = position.outcome
    if not outcome:
        return f"{position.player.title()} to play"
    result = f"{outcome.winner.title()} wins" if outcome.winner else "Draw"
    return f"{result}: {outcome.reason.replace('_', ' ')}"


def named_squares(action: str | None) -> list[str]:
    return re.findall(SQUARE_NAME, action or "")
