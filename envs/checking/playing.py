"""Random games, in which each call of the rules is watched, and none can write beyond its arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime.errors import InputError
from ..actions import NO_ACTION, Legal
from ..contract import GameContract
from ..game import Game
from ..layout import ENDING, PLAYER, RESULT, STATE_DTYPE, Array, fewer_if_wide

KEPT_STEPS = 65_536


class Fault(Exception):
    """A `fatal` one would give wrong results. Another only makes the game a poor one to learn."""

    def __init__(self, cause: str, fatal: bool = True) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fatal = fatal


class Steps(NamedTuple):
    before: Array
    actions: Array
    dice: Array  # with ones for those that were not rolled
    after: Array

    def take(self, rows: Array) -> "Steps":
        return Steps(*(column[rows] for column in self))

    def sample(self, most: int, rng: np.random.Generator) -> "Steps":
        """In another order, too."""
        return self.take(rng.permutation(len(self.actions))[:most])

    def joined(self, *others: "Steps") -> "Steps":
        return Steps(*map(np.concatenate, zip(self, *others, strict=True)))


class Played(NamedTuple):
    steps: Steps  # a sample of all
    last_steps: Steps  # of each game
    decisions: int
    longest: int
    most_legal: int
    circle: Fault | None

    @property
    def finals(self) -> Array:
        return self.last_steps.after


def play_at_random(game: Game, count: int, rng: np.random.Generator) -> Played:
    if type(game).roll is not GameContract.roll:
        raise Fault(
            "it replaces roll(), which matches and search do not call, so they would play another game than "
            f"training does from {shown(game, game.start_state())} on; "
            "declare die_faces, and _odds if they are uneven"
        )
    states = np.vstack([game.start_states(count - count // 4), game.training_starts(count // 4, rng)])
    check_rows(game, states, "a start")
    if game.finished(states).any():
        raise Fault(f"a game starts at its end, in {shown(game, states[game.finished(states)][0])}")
    kept: list[Steps] = []
    last_steps: list[Steps] = []
    circles = _Circles(game, count)
    games = np.arange(count)
    room = fewer_if_wide(KEPT_STEPS, game.width)
    decisions = longest = most_legal = held = 0
    while len(states):
        if longest >= game.max_decisions:
            raise Fault(
                f"a game never ends, or at least not within its max_decisions of {game.max_decisions:,}, and "
                f"goes on from {shown(game, states[0])}; give it a turn limit"
            )
        legal = watched_legal(game, states)
        step, needed = watched_step(game, states, legal.sample(rng), rng)
        over = game.finished(step.after)
        watched_legal(game, step.after[over])
        circles.add(games, step, needed)
        kept.append(step)
        last_steps.append(step.take(over))
        held += len(states)
        if held > 2 * room:
            kept = [kept[0].joined(*kept[1:]).sample(room, rng)]
            held = room
        decisions += len(states)
        longest += 1
        most_legal = max(most_legal, int(legal.counts.max()))
        states = step.after[~over]
        games = games[~over]
    steps = kept[0].joined(*kept[1:])
    return Played(steps, last_steps[0].joined(*last_steps[1:]), decisions, longest, most_legal, circles.fault)


class _Circles:
    """A position that comes back with no die rolled between can come back for ever."""

    def __init__(self, game: Game, count: int) -> None:
        self.fault: Fault | None = None
        self._game = game
        self._seen: list[set[int]] = [set() for _ in range(count)]

    def add(self, games: Array, step: Steps, needed: Array) -> None:
        if self.fault or self._game.steps_in_python:  # whose rows hold their histories
            return
        for number, before, after, rolled in zip(
            games.tolist(), step.before, step.after, needed, strict=True
        ):
            seen = self._seen[number]
            seen.add(hash(before.tobytes()))
            if rolled:
                seen.clear()
            elif hash(after.tobytes()) in seen:
                cause = f"play can come back to {shown(self._game, after)} for ever, so a game may never end"
                self.fault = Fault(f"{cause}; give it a turn limit", fatal=False)


def watched_legal(game: Game, states: Array) -> Legal:
    if not len(states):
        return Legal(np.zeros((0, game.max_legal), np.int16), np.zeros(0, np.int16))
    try:
        legal = _listed(game, states, game.max_legal)
    except Exception:  # NumPy refuses a list that is too long, where a kernel writes on
        legal = attempt(game, "_legal", lambda rows: _listed(game, rows, len(game.actions)), states)
        if legal.counts.max() <= game.max_legal:
            attempt(game, "_legal", lambda rows: _listed(game, rows, game.max_legal), states)
    row = legal.counts.argmax()
    if legal.counts[row] > game.max_legal:
        raise Fault(
            f"there are too many legal actions in {shown(game, states[row])}: {legal.counts[row]}, "
            f"where max_legal is {game.max_legal}"
        )
    listed = np.arange(legal.actions.shape[1]) < legal.counts[:, None]
    ordered = np.sort(legal.actions, axis=1)
    over = game.finished(states)
    problems = {
        "has no legal action, though the game goes on,": ~over & (legal.counts <= 0),
        "has legal actions, though the game is over,": over & (legal.counts != 0),
        "lists an index that is no action": (
            listed & ((legal.actions < 0) | (legal.actions >= len(game.actions)))
        ).any(1),
        "leaves something other than -1 after the last action": (~listed & (legal.actions != NO_ACTION)).any(
            1
        ),
        "lists an action twice": ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(1),
    }
    for problem, rows in problems.items():
        if rows.any():
            raise Fault(f"_legal {problem} in {shown(game, states[rows.argmax()])}")
    return legal


def _listed(game: Game, states: Array, width: int) -> Legal:
    """With spare memory after the last row, for a kernel that lists too many."""
    room = np.full(len(states) * width + 2 * len(game.actions), NO_ACTION, np.int16)
    legal = Legal(room[: len(states) * width].reshape(-1, width), np.zeros(len(states), np.int16))
    game._legal(states, *legal)
    return legal


def watched_step(game: Game, states: Array, actions: Array, rng: np.random.Generator) -> tuple[Steps, Array]:
    """A step with random dice, and how many of them each action rolled."""
    needed = np.asarray(attempt(game, "_dice_needed", game._dice_needed, states, actions))
    if needed.shape != actions.shape or needed.min() < 0 or needed.max() > game.max_dice:
        where = shown(game, states[needed.argmax() if needed.shape == actions.shape else 0])
        raise Fault(f"_dice_needed must give each row a number from 0 to max_dice, and does not in {where}")
    rolls = attempt(game, "_odds", game.settle, states, actions, game.roll(len(states), rng))
    dice = np.where(np.arange(game.max_dice) < needed[:, None], rolls, 1).astype(game.dice_dtype)
    return Steps(states, actions, dice, watched_apply(game, states, actions, dice)), needed


def watched_apply(game: Game, states: Array, actions: Array, dice: Array) -> Array:
    given = states.copy()
    after = attempt(game, "_apply", game._apply, given, actions, dice)
    changed = (given != states).any(1)
    if changed.any():
        raise Fault(
            f"_apply changes the states that it is given, such as {shown(game, states[changed.argmax()])}"
        )
    if not isinstance(after, np.ndarray) or (after.shape, after.dtype) != (states.shape, STATE_DTYPE):
        raise Fault(
            f"_apply must return int16 rows like those it is given, and does not in {shown(game, states[0])}"
        )
    problem = _problem_in(game, after)
    if problem:
        row, what = problem
        raise Fault(f"{step_in(game, states[row], actions[row])} leaves {what}")
    return after


def check_rows(game: Game, states: Array, source: str) -> None:
    if states.shape[1:] != (game.width,):
        raise Fault(f"{source} has {states.shape[-1]} columns, where width is {game.width}")
    problem = _problem_in(game, states)
    if problem:
        raise Fault(f"{source} has {problem[1]}")


def _problem_in(game: Game, states: Array) -> tuple[int, str] | None:
    """Kernels and tables index by these, so they come before all else."""
    board = game.encoding.grid.board(states)
    counts = states[:, game.encoding.count_columns.ravel()]
    problems = {
        "a PLAYER that is neither WHITE nor BLACK": (states[:, PLAYER] < 0) | (states[:, PLAYER] > 1),
        "an ENDING that `endings` lacks": (states[:, ENDING] < 0) | (states[:, ENDING] > len(game.endings)),
        "a RESULT other than a win, a draw or a loss: 1, 0 or -1": abs(states[:, RESULT]) > 1,
        "a RESULT in a game that goes on": (states[:, RESULT] != 0) & (states[:, ENDING] == 0),
        "a piece code that piece_letters lacks": ((board < 0) | (board >= len(game.piece_letters))).any(1)
        & bool(game.encoding.grid.ranks),
        "a negative number in the column of a Count": (counts < 0).any(1),
    }
    return next(((int(rows.argmax()), what) for what, rows in problems.items() if rows.any()), None)


def attempt(game: Game, method: str, call: Callable[..., Any], states: Array, *columns: Array) -> Any:
    """`call(states, *columns)`. If that raises, the fault names a row for which it does."""
    try:
        return call(states, *columns)
    except Exception as error:
        if isinstance(error, InputError) and game.steps_in_python:
            raise
        row = next((row for row in range(len(states)) if _fails(call, row, states, *columns)), 0)
        raise Fault(
            f"{method} raises {type(error).__name__} in {shown(game, states[row])}: {error}"
        ) from error


def _fails(call: Callable[..., Any], row: int, *columns: Array) -> bool:
    try:
        call(*(column[row : row + 1].copy() for column in columns))
    except Exception:
        return True
    return False


def shown(game: Game, state: Array) -> str:
    """A position for a message, even if its text is what is broken."""
    try:
        return repr(game.format_state(state))
    except Exception:
        return f"the row {state.tolist()}"


def step_in(game: Game, state: Array, action: int) -> str:
    return f"{game.actions.names[state[PLAYER]][action] or action!r} in {shown(game, state)}"
