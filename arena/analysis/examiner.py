"""How a judge that searches goes through a game. The site's examiner.js takes the same steps."""

from typing import NamedTuple

from ...agents.search.lines import Analyst
from ...envs import Position
from ...runtime.errors import InputError

EFFORT = 2.5  # the nodes of a first look, for each node of the judge's own moves
USUAL_NODES = 10_000  # of a first look, if the judge counts none
SECOND_LOOK = 10  # times the nodes of the first
SUSPECT = 0.06  # of the chance of winning; a move that seems to lose this gets a second look
KEPT_SEARCHES = 2**10


class Choice(NamedTuple):
    action: str
    value: float  # White's, from -1 to 1


class Examiner:
    """It remembers its searches, so a game that has grown by a move, or a common opening, costs little."""

    def __init__(self, judge: Analyst, nodes: int | None = None) -> None:
        self.abandoned = False  # another thread may set it
        self._judge = judge
        self._nodes = nodes or (round(EFFORT * judge.nodes) if judge.nodes else USUAL_NODES)
        self._known: dict[tuple[Position, str | None, int], Choice | None] = {}

    def examine(self, positions: list[Position], actions: list[str]) -> tuple[list[float], list[str]]:
        """White's value in each position, and the best action in each but the last.

        A played move is worth what the position after it is. So its cost is the step in the curve.
        """
        if len(self._known) > KEPT_SEARCHES + 2 * len(positions):
            self._known.clear()
        searcher = self._judge.limited(noise=0)  # whose memory is freed afterwards
        doubted: set[int] = set()
        while True:
            values, best = self._backwards(searcher, positions, actions, doubted)
            suspects = [
                ply for ply in range(len(actions)) if abs(values[ply] - values[ply + 1]) / 2 >= SUSPECT
            ]
            wanted = {*suspects, *(ply + 1 for ply in suspects)}
            if wanted <= doubted:
                return values, best
            doubted |= wanted

    def _backwards(
        self, searcher: Analyst, positions: list[Position], actions: list[str], doubted: set[int]
    ) -> tuple[list[float], list[str]]:
        """From the end, so that what a game went on to show is known where it began."""

        def best_other(ply: int, played: str | None) -> Choice | None:
            nodes = self._nodes * (SECOND_LOOK if ply in doubted else 1)
            question = positions[ply], played, nodes
            if self.abandoned:
                raise InputError("the game was closed during its review")
            if question not in self._known:
                self._known[question] = _best_other(searcher, *question)
            return self._known[question]

        last = best_other(len(actions), None)
        value = last.value if last else _result(positions[-1])
        values = [value]
        best = []
        for ply, action in reversed(list(enumerate(actions))):
            other = best_other(ply, action)
            if other and _sign(positions[ply].player) * (other.value - value) > 0:
                action, value = other
            values.append(value)
            best.append(action)
        return values[::-1], best[::-1]


def _best_other(searcher: Analyst, position: Position, played: str | None, nodes: int) -> Choice | None:
    """The best action but `played`, if there is any."""
    others = [action for action in position.legal_actions() if action != played]
    if not others:
        return None
    line = searcher.analyse(position, nodes=nodes, among=others if played else ())
    return Choice(line.actions[0], _sign(position.player) * line.value)


def _result(finished: Position) -> float:
    return float(finished.game.results(finished.state[None])[0])


def _sign(side: str | None) -> int:
    return 1 if side == "white" else -1
