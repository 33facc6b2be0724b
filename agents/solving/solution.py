"""A solved game, which plays perfectly and knows each position's exact value."""

from pathlib import Path
from typing import Any

import numpy as np

from ...envs import Game, Legal, Position
from ...envs.actions import NO_ACTION
from ...envs.layout import Array
from ...runtime.errors import InputError, TronoError
from ...runtime.files import Kind, PathLike
from ..agent import FAST, Agent
from ..lookahead import action_values
from ..policy import sample_slots
from ..rule_probes import rules_digest
from ..storage.checkpoint import PlayerHeader, read_header, read_tensors, write_tensors
from .graph import Report, explore
from .induction import Induction
from .keys import keys_of

TOLERANCE = 2e-7  # within which two actions are equally good, since values are kept in float32
SOLUTION = Kind("a solution", rb'(?s).{8}\{"__metadata__":.*\\"kind\\": \\"solution\\"')


class SolutionHeader(PlayerHeader):
    kind: str = "solution"
    format: int = 1
    rules_digest: str | None = None  # of the user's own game


class Solution(Agent):
    """It takes any of the best actions, at random, in the positions that can follow from `start`."""

    fingerprint = "perfect-v1"
    batch_pace = FAST

    def __init__(self, start: Position, keys: Array, values: Array, seed: int | None = 0) -> None:
        super().__init__(start.game, seed)
        self.label = "perfect"
        self.start = start
        self.nbytes = keys.nbytes + values.nbytes
        self._keys = keys  # ascending
        self._values = values

    @property
    def value(self) -> float:
        """What White can expect from `start`, from -1 to 1."""
        return float(self.values(self.start.state[None])[0])

    @property
    def positions(self) -> int:
        """With the finished ones."""
        return len(self._keys)

    def values(self, states: Array) -> Array:
        states = self.game.check_states(states)
        keys = keys_of(states)
        places = np.searchsorted(self._keys, keys).clip(max=self.positions - 1)
        unknown = self._keys[places] != keys
        if unknown.any():
            position = self.game.format_state(states[unknown.argmax()])
            raise InputError(
                f"{self.label} has not solved {position!r}, which cannot follow from {str(self.start)!r}; "
                "solve it with --position"
            )
        return self._values[places]

    def act(self, states: Array, game_ids: Array | None = None) -> Array:
        states = self.game.check_states(states, unfinished=True)
        legal = self.game.legal(states).take(slice(None))
        slots = sample_slots(self.policy(states, legal), legal.counts, self.rng)
        return legal.actions[np.arange(len(states)), slots].astype(np.int64)

    def probabilities(self, states: Array) -> Array:
        states = self.game.check_states(states)
        legal = self.game.legal(states).take(slice(None))
        return legal.spread(self.policy(states, legal), len(self.game.actions))

    def policy(self, states: Array, legal: Legal) -> Array:
        """The probabilities of `legal.actions`, slot by slot."""
        values = action_values(self.game, states, legal, self.values)
        best = values.max(1, keepdims=True, initial=-np.inf)
        is_best = (legal.actions != NO_ACTION) & (values >= best - TOLERANCE)
        return (is_best / is_best.sum(1, keepdims=True).clip(min=1)).astype(np.float32)

    def save(self, path: PathLike) -> None:
        """Write a file that `load_agent` reads.

        Args:
            path: By convention it ends in `.safetensors`.
        """
        game = self.game
        header = SolutionHeader(
            game=game.name, rules=game.rules, env_version=game.version, rules_digest=rules_digest(game)
        )
        write_tensors(
            Path(path), header, {"start": self.start.state, "keys": self._keys, "values": self._values}
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "game": self.game.name,
            "rules": self.game.rules,
            "position": str(self.start),
            "value": self.value,
            "positions": self.positions,
            "best_actions": self.best_actions(),
        }

    def best_actions(self) -> list[str]:
        """Those at `start`."""
        shares = self.probabilities(self.start.state[None])[0]
        return [self.start.action_name(int(index)) for index in np.flatnonzero(shares)]


def solve(
    start: Game | Position, *, max_positions: int | None = None, report: Report | None = None
) -> Solution:
    """Find the exact values of a game with perfect information, chance included.

    Args:
        start: A game, or the position to solve from.
        max_positions: The most to list, by default 25 million.
        report: Is called now and then with the count of positions so far.

    Returns:
        An agent that plays perfectly, whose `value` is White's at the start.

    Raises:
        InputError: The game has more than `max_positions`.
    """
    if not isinstance(start, Game | Position):
        raise InputError(f"solve() takes a game or a position, as from load_game(name), not {start!r}")
    start = start.start() if isinstance(start, Game) else start
    graph = explore(start, max_positions, report)
    values = Induction(graph).values().astype(np.float32)
    keys = keys_of(graph.states)
    del graph  # which is most of the memory
    order = np.argsort(keys)
    keys = keys[order]
    if (keys[1:] == keys[:-1]).any():  # about one game in 60,000, at the usual limit
        raise TronoError("two positions have the same 64-bit key, so their values cannot be kept apart")
    return Solution(start, keys, values[order])


def home_game(path: Path) -> Game:
    return read_header(path, SolutionHeader).load_game(path)


def load(path: Path, game: Game, seed: int | None) -> Solution:
    header = read_header(path, SolutionHeader)
    solved = header.load_game(path)
    if solved != game:
        raise InputError(f"{path} solves {solved!r}, and says nothing of {game!r}")
    if header.rules_digest != rules_digest(game):
        raise InputError(f"the rules of {game.name} have changed since {path} was solved; solve it again")
    tensors = read_tensors(path)
    if tensors.keys() != {"start", "keys", "values"} or tensors["keys"].shape != tensors["values"].shape:
        raise InputError(f"{path} is damaged: it lacks some of its values")
    return Solution(game.position(tensors["start"]), tensors["keys"], tensors["values"], seed)
