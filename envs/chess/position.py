"""What a chess position holds beyond its board."""

from ..layout import parse_side
from ..position import Position
from .bitboards import checkers, read_boards
from .state import CAPTURED, CLOCK, KINDS, LETTERS, MOVE_NUMBER, QUEEN, REPETITIONS


class ChessPosition(Position):
    __slots__ = ()

    @property
    def in_check(self) -> bool:
        return checkers(read_boards(self._states[0])) != 0

    @property
    def halfmove_clock(self) -> int:
        """Plies since the last capture or pawn move."""
        return int(self._states[0, CLOCK])

    @property
    def fullmove_number(self) -> int:
        return int(self._states[0, MOVE_NUMBER])

    @property
    def repetitions(self) -> int:
        """How often this position has stood before. At 2 the game is drawn."""
        return int(self._states[0, REPETITIONS])

    def captured(self, side: str) -> str:
        """A letter for each piece that a side has lost: `"QPP"`, or `"qpp"` for Black."""
        colour = parse_side(side)
        counts = self._states[0, CAPTURED + QUEEN * colour :].tolist()
        return "".join(LETTERS[KINDS * colour + kind] * counts[kind] for kind in range(QUEEN, 0, -1))
