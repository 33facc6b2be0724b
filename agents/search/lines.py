"""What a search can tell of its thinking. Frontends import this, and so load no network."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...envs import Game, Position

DEFAULT_HASH, MAX_HASH = 16, 65_536  # megabytes
MAX_DEPTH = 100


class Line(NamedTuple):
    """The best play that a search has found. Its figures are for whoever decides."""

    actions: tuple[str, ...]  # the move to play, and then the replies that it expects
    score: int  # on Elo's scale
    value: float  # the same, from -1 to 1
    mate: int | None  # plies to the end of a won game, or minus those of a lost one
    depth: int
    nodes: int
    seconds: float

    @property
    def moves_to_mate(self) -> int | None:
        """`mate` in moves of both sides, as chess players count."""
        return self.mate and ((self.mate + 1) // 2 if self.mate > 0 else self.mate // 2)


@runtime_checkable
class Analyst(Protocol):
    hash_megabytes: int

    @property
    def nodes(self) -> int | None:
        """The most that it takes for a move of its own."""

    def limited(self, **limits: Any) -> Any: ...

    def analyse(
        self,
        position: Position,
        *,
        nodes: int | None = None,
        seconds: float | None = None,
        depth: int | None = None,
        among: Sequence[str] = (),
        stop: threading.Event | None = None,
        report: Callable[[Line], None] | None = None,
    ) -> Line: ...


def can_search(game: Game) -> bool:
    """Whether alpha-beta can."""
    return not (game.max_dice or game.encoding.grid.large) and game.kernels() is not None
