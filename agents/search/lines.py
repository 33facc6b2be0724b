"""What a search can tell of its thinking. Frontends import this, and so load no network."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...envs import Game, Position

DEFAULT_HASH, MAX_HASH = 16, 65_536  # megabytes
MAX_DEPTH = 100
MAX_THREADS = 256


class Line(NamedTuple):
    """The best play that a search has found. Its figures are for whoever decides."""

    actions: tuple[str, ...]  # the move to play, and then the replies that it expects
    score: int  # on Elo's scale
    value: float  # the same, from -1 to 1
    mate: int | None  # plies to the end of a won game, or minus those of a lost one
    depth: int
    nodes: int
    seconds: float
    rank: int = 1  # among the lines of one search
    selective_depth: int = 0  # of the longest line that was searched
    fullness: int = 0  # of the transposition table, in thousandths

    @property
    def moves_to_mate(self) -> int | None:
        """`mate` in moves of both sides, as chess players count."""
        return self.mate and ((self.mate + 1) // 2 if self.mate > 0 else self.mate // 2)


class Clock:
    """The seconds for one move. A search starts no depth after about `soft`, and is cut off at `hard`.

    While it is `pondering`, the time is the opponent's. That counts toward `soft`, and ends nothing.
    """

    def __init__(self, soft: float = math.inf, hard: float = math.inf, pondering: bool = False) -> None:
        self.soft = soft
        self.hard = hard
        self.pondering = pondering
        self._began = time.monotonic()
        self._deadline = self._began + hard
        self._had_enough = False

    def start(self) -> None:
        """Ends the pondering."""
        self._deadline = time.monotonic() + (0 if self._had_enough else self.hard)
        self.pondering = False

    def left(self) -> float:
        return math.inf if self.pondering else self._deadline - time.monotonic()

    def is_enough(self, scale: float) -> bool:
        """Asked after each depth, with a `scale` that is the larger, the more the best move is in doubt."""
        self._had_enough = time.monotonic() - self._began >= scale * self.soft
        return self._had_enough and not self.pondering


@runtime_checkable
class Analyst(Protocol):
    hash_megabytes: int
    threads: int

    @property
    def nodes(self) -> int | None:
        """The most that it takes for a move of its own."""

    def limited(self, **limits: Any) -> Any: ...

    def analyse(self, position: Position, **options: Any) -> Line: ...

    def best_lines(
        self,
        position: Position,
        count: int,
        *,
        nodes: int | None = None,
        seconds: float | Clock | None = None,
        depth: int | None = None,
        mate: int | None = None,
        among: Sequence[str] = (),
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> list[Line]: ...


def can_search(game: Game) -> bool:
    """Whether alpha-beta can."""
    return not (game.max_dice or game.encoding.grid.large) and game.kernels() is not None
