"""Every position that can follow from one, with the actions and the chances between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...envs import Game, Position
from ...envs.actions import NO_ACTION
from ...envs.layout import STATE_DTYPE, Array, fewer_if_wide
from ...runtime.compile.kernels import kernel
from ...runtime.errors import InputError
from ...runtime.limits import usable_memory
from ...runtime.seeds import generator
from ...runtime.values import whole_number
from .keys import keys_of

USUAL_POSITIONS = 25_000_000
MAX_POSITIONS = 200_000_000  # so that 32 bits count their outcomes
MEMORY_SHARE = 0.7
POSITIONS_AT_ONCE = 2048

# So many random games would hardly all be in different positions, if the game were small enough.
PROBE_AFTER = 100_000  # positions
PROBE_MEETINGS = 20  # the pairs of games that would share a position, on average and at least
PROBE_DECISIONS = 60

Report = Callable[[int], None]  # gets the count of positions so far


class Graph(NamedTuple):
    """Position `p` has the actions from `first_actions[p]` to `first_actions[p + 1]`, as `legal` lists them.

    Action `a` has the outcomes from `first_outcomes[a]` to `first_outcomes[a + 1]`. The start is position 0.
    """

    game: Game
    states: Array
    first_actions: Array
    first_outcomes: Array
    children: Array  # by outcome
    probabilities: Array


def explore(start: Position, max_positions: int | None = None, report: Report | None = None) -> Graph:
    """A breadth-first search. It raises `InputError` for a game that is too large."""
    game = start.game
    game.require_perfect_information("a solver")
    limit = whole_number("max_positions", max_positions or USUAL_POSITIONS, 1, MAX_POSITIONS)
    room = int(MEMORY_SHARE * usable_memory())
    known = _Positions(game.width, min(limit, room // start.state.nbytes))
    known.number(start.state[None])
    # These grow in place, where arrays would be copied.
    action_counts, outcome_counts, children, probabilities = (bytearray() for _ in range(4))
    expanded = 0
    is_probed = False
    while expanded < known.count:
        states = known.states[expanded : known.count][: fewer_if_wide(POSITIONS_AT_ONCE, game.width)]
        expanded += len(states)
        legal = game.legal(states).take(slice(None))
        rows, slots = np.nonzero(legal.actions != NO_ACTION)
        action_counts += legal.counts.astype(np.uint16).data
        for first in range(0, len(rows), game.transitions_at_once):
            some = slice(first, first + game.transitions_at_once)
            outcomes = game.transitions(
                states[rows[some]], legal.actions[rows[some], slots[some]], check=False
            )
            outcome_counts += np.bincount(outcomes.parents).astype(np.uint16).data
            children += known.number(outcomes.states).data
            probabilities += outcomes.probabilities.astype(np.float64).data

        used = known.count * start.state.nbytes + len(children) + len(probabilities) + 3 * len(outcome_counts)
        if known.count > limit:
            raise _too_large(game, known.count, f"which is more than max_positions={limit:,}")
        if known.is_full or used > room or len(children) // 4 > 2**31:
            raise _too_large(game, known.count, f"which take {used / 1e9:.1f} GB")
        if known.count >= PROBE_AFTER and not is_probed:
            is_probed = True
            if _random_games_never_meet(start, limit):
                raise _too_large(
                    game, known.count, f"and random games show more than max_positions={limit:,}"
                )
        if report:
            report(known.count)
    return Graph(
        game,
        known.states[: known.count],
        _starts(action_counts),
        _starts(outcome_counts),
        np.frombuffer(children, np.int32),
        np.frombuffer(probabilities, np.float64),
    )


class _Positions:
    """Numbers the states in the order in which they are first seen. Whole rows are compared, not keys."""

    def __init__(self, width: int, most: int) -> None:
        # The system gives memory only to the part of these that is written.
        self.states = np.empty((most + 1, width), STATE_DTYPE)
        self._table = np.zeros(2 << most.bit_length(), np.int32)  # 1 + a state's number, or 0
        self.count = 0

    @property
    def is_full(self) -> bool:
        return self.count == len(self.states)

    def number(self, states: Array) -> Array:
        states = np.require(states, STATE_DTYPE, ("C", "W"))
        numbers = np.zeros(len(states), np.int32)
        places = (keys_of(states) % np.uint64(len(self._table))).astype(np.int64)
        self.count = _number(self.states, self.count, self._table, states, places, numbers)
        return numbers


@kernel
def _number(known: Array, count: int, table: Array, states: Array, places: Array, numbers: Array) -> int:
    """Linear probing. Returns the new count of known states."""
    for row in range(len(states)):
        state = states[row]
        place = places[row]
        while table[place] and _differ(known[table[place] - 1], state):
            place = (place + 1) % len(table)
        if not table[place]:
            if count == len(known):
                break
            for column in range(len(state)):
                known[count, column] = state[column]
            count += 1
            table[place] = count
        numbers[row] = table[place] - 1
    return count


@kernel
def _differ(one: Array, other: Array) -> bool:
    differs = False
    for column in range(len(one)):
        differs |= one[column] != other[column]
    return differs


def _random_games_never_meet(start: Position, limit: int) -> bool:
    """The birthday bound: among `limit` positions, `n` games share one in `n² / (2 limit)` pairs or more."""
    game = start.game
    rng = generator(0, "probe")
    needed = int(np.sqrt(2 * PROBE_MEETINGS * limit))
    states = np.tile(start.state, (needed + needed // 4, 1))
    for _ in range(PROBE_DECISIONS):
        states = game.apply(states, game.legal(states).sample(rng), game.roll(len(states), rng), check=False)
        states = states[~game.finished(states)]
        if len(states) < needed:
            return False
        if len(np.unique(keys_of(states))) == len(states):
            return True
    return False


def _starts(counts: bytearray) -> Array:
    starts = np.zeros(len(counts) // 2 + 1, np.uint32)
    starts[1:] = np.frombuffer(counts, np.uint16)
    return np.cumsum(starts, out=starts)


def _too_large(game: Game, count: int, cause: str) -> InputError:
    return InputError(
        f"{game!r} is too large to solve from there: it has {count:,} positions so far, {cause}; "
        "try a later position, or rules that make the game smaller"
    )
