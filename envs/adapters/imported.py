"""What the games from other libraries share. Such a game is still a pure function of rows.

A row holds its history, from which the library's own state can be made again. It also holds what whoever
decides may know: the observation and the legal actions. So only a step needs the library, and a row without
its history is all that an agent gets of a game that hides information.
"""

import re
from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from ...runtime.code.naming import Code
from ...runtime.compile.kernels import kernel
from ...runtime.errors import InputError
from ..actions import Action, ActionTable
from ..dice import MAX_FACES
from ..game import Game
from ..layout import ENDING, HEADER, PLAYER, RESULT, STATE_DTYPE, Array
from ..squares import lowest
from .stored_planes import StoredPlanes, aligned

LENGTH = HEADER  # of the history, or CONCEALED
DEALING = HEADER + 1  # 1 where chance comes next, and the only action is DEAL
OBSERVATION = aligned(HEADER + 2)
CONCEALED = -1
DEAL, DEAL_NAME = 0, "deal"  # it borrows an index, so that the indices stay the library's own
BY_THE_RULES, LIMIT = 1, 2  # 1 + the ending's place in `endings`
CHANCE, OVER = -1, -4  # in place of a player, as OpenSpiel numbers them
NO_STEPS = "-"  # the text of the start
MAX_OBSERVATION = 100_000  # numbers

#: The library's actions and chance outcomes so far. Each is the character of 1 + its number, since NumPy
#: makes such strings of a whole batch in one call, and they are quick to hash and to cut.
History = str


class Sights(NamedTuple):
    """What a library says of some states."""

    players: Array  # who decides, or CHANCE or OVER
    observations: Array  # as the library gives them
    legal: Array  # int16: the legal actions of all states, one list after another
    counts: Array
    returns: dict[int, list[float]]  # of both players, by the row of each finished game


class ImportedGame(Game):
    """A subclass for each game is made as it is loaded, and `declare` lays out its rows."""

    endings = ("rules", "limit")
    steps_in_python = True
    encoding: ClassVar[StoredPlanes]
    code: ClassVar[Code | None] = None  # of the user's own module
    observation_source: ClassVar[str]  # the call that gives one, in the library's words
    longest: ClassVar[int]  # history, at which a game is drawn
    _legal_bits: ClassVar[slice]
    _steps: ClassVar[slice]

    @classmethod
    def declare(cls, planes: StoredPlanes, num_actions: int, longest: int) -> None:
        cls.encoding = planes
        cls.actions = ActionTable([Action((str(index),) * 2, "action") for index in range(num_actions)])
        cls.max_legal = num_actions
        cls.longest = longest
        cls._legal_bits = slice(planes.span.stop, planes.span.stop + -(-num_actions // 16))
        cls._steps = slice(cls._legal_bits.stop, cls._legal_bits.stop + longest + cls.max_dice)
        cls.width = aligned(cls._steps.stop)

    def __init__(self, **rules: object) -> None:
        for rule, value in rules.items():
            example = f"{self.name.partition('(')[0]}({rule}={value})"
            raise InputError(
                f"{self.name} has no rule options; its parameters go in its name, as in {example}"
            )
        super().__init__()

    # What a library's adapter writes.

    @abstractmethod
    def _look(self, histories: list[History], observers: Array, keep: bool) -> Sights:
        """`observers` are those who look where nobody decides. `keep` says that play moves on to there."""

    @abstractmethod
    def _observation(self, history: History, side: int) -> Array:
        """One observation, as the library gives it."""

    @abstractmethod
    def _play_text(self, words: list[str]) -> tuple[History, int]:
        """The history that a position's words give, and who made its last decision."""

    # Rows.

    def histories(self, states: Array) -> list[History]:
        lengths = states[:, LENGTH]
        if lengths.min(initial=0) == CONCEALED:
            raise InputError(
                f"an agent gets only its own view of {self.name}, and cannot look ahead from it or see the "
                "other side's: the game hides information, or cannot tell that it does not"
            )
        longest = int(lengths.max(initial=1))
        steps = states[:, self._steps.start : self._steps.start + longest].astype(np.uint32, order="C")
        return steps.view(f"U{longest}")[:, 0].tolist()

    def dealing(self, states: Array) -> Array:
        """Whether chance comes next in each state, so that its only action is `deal`."""
        return states[:, DEALING] != 0

    def renumbered(self, states: Array, indices: Array) -> Array:
        """Copies whose histories and legal actions go through a row of `indices` each, which ends in -1."""
        rows = np.arange(len(states))[:, None]
        legal = self.legal(states)
        actions = indices[rows, legal.actions]
        copies = states.copy()
        copies[:, self._steps] = 1 + indices[rows, states[:, self._steps] - 1]
        listed = actions[np.arange(actions.shape[1]) < legal.counts[:, None]]
        _write_legal(copies, self._legal_bits.start, self._legal_bits.stop, listed, legal.counts.astype(int))
        return copies

    def _append(self, states: Array, steps: Array, where: Array) -> None:
        """Add a step, by the library's number, to the histories of the rows `where` is true."""
        rows = np.flatnonzero(where)
        states[rows, self._steps.start + states[rows, LENGTH]] = 1 + steps[rows]
        states[rows, LENGTH] += 1

    def _complete(self, states: Array, keep: bool = True) -> Array:
        """Fill in all that follows from the histories. Where nobody decides, `PLAYER` stays."""
        sights = self._look(self.histories(states), states[:, PLAYER], keep)
        over = sights.players == OVER
        cut = ~over & (states[:, LENGTH] >= self.longest)
        states[:, PLAYER] = np.where(sights.players < 0, states[:, PLAYER], sights.players)
        states[:, DEALING] = (sights.players == CHANCE) & ~cut
        states[:, ENDING] = BY_THE_RULES * over + LIMIT * cut
        for row, returns in sights.returns.items():
            states[row, RESULT] = self._result(returns, states[row])
        self.encoding.fill(self.encoding.stored(states), sights.observations, states[:, PLAYER])
        _write_legal(states, self._legal_bits.start, self._legal_bits.stop, sights.legal, sights.counts)
        return states

    def _result(self, returns: list[float], state: Array) -> int:
        if returns not in ([1, -1], [-1, 1], [0, 0]):
            raise refusal(self.name, f"pays {returns} after {self.format_state(state)!r}", RESULTS)
        return int(returns[0])

    def _row(self, history: History, player: int) -> Array:
        state = np.zeros(self.width, STATE_DTYPE)
        state[PLAYER] = player
        state[LENGTH] = len(history)
        state[self._steps][: len(history)] = list(map(ord, history))
        return self._complete(state[None])[0]

    # The contract.

    @cached_property
    def _start(self) -> Array:
        return self._row("", 0)

    @property
    def max_decisions(self) -> int:
        return self.longest

    def start_state(self) -> Array:
        return self._start.copy()

    def parse_state(self, text: str) -> Array:
        words = [] if text.strip() == NO_STEPS else re.findall(r"[^\s,]+", text)
        if len(words) > self.longest + self.max_dice:
            raise InputError(f"a game has {self.longest:,} steps at most")
        return self._row(*self._play_text(words))

    def format_state(self, state: Array) -> str:
        if state[LENGTH] == CONCEALED:
            return "concealed"
        return " ".join(map(str, (state[self._steps][: state[LENGTH]] - 1).tolist())) or NO_STEPS

    def _legal(self, states: Array, actions: Array, counts: Array) -> None:
        _read_legal(states, self._legal_bits.start, self._legal_bits.stop, actions, counts)

    def as_seen(self, states: Array) -> Array:
        if self.perfect_information:
            return states
        seen = states.copy()
        seen[:, LENGTH] = CONCEALED
        seen[:, self._steps] = 0
        return seen

    def _observe(self, states: Array, sides: Array) -> Array:
        observations = self.encoding.observe(states)
        others = np.flatnonzero(sides != states[:, PLAYER])
        for row, history in zip(others, self.histories(states[others]), strict=True):
            own = self._observation(history, int(sides[row]))
            self.encoding.fill(observations[row : row + 1], own[None], sides[row : row + 1])
        return observations

    def observe_one(self, state: Array, side: int) -> Array:
        return self._observe(state[None], np.array([side]))[0]

    def action_name(self, state: Array, index: int) -> str:
        return DEAL_NAME if state[DEALING] and index == DEAL else super().action_name(state, index)

    def action_index(self, state: Array, name: str) -> int:
        return DEAL if state[DEALING] and name == DEAL_NAME else super().action_index(state, name)

    def lineage(self) -> list[str]:
        return [self.name]


PLAYERS = "Trono takes games for two players"
TURNS = "Trono takes games in which one player decides at a time"
RESULTS = "Trono takes games that end in a win, a draw or a loss, paid as 1, 0 and -1"


def refusal(name: str, fact: str, limit: str) -> InputError:
    return InputError(f"{name} {fact}; {limit}")


def check_sizes(name: str, num_actions: int, observation_size: int) -> None:
    if num_actions >= MAX_FACES:
        raise refusal(name, f"has {num_actions:,} actions", f"Trono takes fewer than {MAX_FACES:,}")
    if observation_size > MAX_OBSERVATION:
        fact = f"has observations of {observation_size:,} numbers"
        raise refusal(name, fact, f"Trono takes up to {MAX_OBSERVATION:,}")


def step_of(number: int) -> History:
    return chr(1 + number)


@kernel
def _write_legal(states: Array, first: int, end: int, legal: Array, counts: Array) -> None:
    place = 0
    for row in range(len(states)):
        bits = states[row, first:end]
        bits[:] = 0
        if states[row, DEALING]:
            bits[0] = 1 << DEAL
        elif not states[row, ENDING]:
            for action in legal[place : place + counts[row]]:
                bits[action >> 4] |= 1 << (action & 15)
        place += counts[row]


@kernel
def _read_legal(states: Array, first: int, end: int, actions: Array, counts: Array) -> None:
    for row in range(len(states)):
        count = 0
        for word in range(end - first):
            bits = states[row, first + word] & 0xFFFF
            while bits:
                actions[row, count] = 16 * word + lowest(bits)
                bits &= bits - 1
                count += 1
        counts[row] = count
